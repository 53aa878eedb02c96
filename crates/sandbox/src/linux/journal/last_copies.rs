//! Keeping what an undone step wrote over a file, when that may be all that is left of a file that can't come back.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::databases::files_of;
use super::file::{Attributes, Held};
use super::recorder::Recorder;
use super::spare_names::spare_names;
use crate::Policy;

/// Copies a file, and its logs if it is a database, to a name that is free for all of them.
pub fn copy_beside(place: &Path, recorder: &mut Recorder, policy: &Policy) -> io::Result<()> {
    let parent = place.parent().ok_or(ErrorKind::InvalidInput)?;
    let is_free = |copy: &PathBuf| files_of(copy).all(|file| Held::at(&file).is_err());
    let free = spare_names(place, "undone").find(is_free);
    let (free, folder) = (free.ok_or(ErrorKind::AlreadyExists)?, Held::at(parent)?);
    for (source, target) in files_of(place).zip(files_of(&free)) {
        let Some(held) = Held::at(&source).ok().filter(|held| held.status.is_file()) else { continue };
        // The copy must not show R a file that it may not read.
        if !policy.can_read(&source) || policy.check_replace(&target).is_err() {
            return Err(ErrorKind::PermissionDenied.into());
        }
        // Going through the store keeps to its limits, and the undo needs that copy anyway.
        let kept = recorder.reserve(&held, false).ok_or(ErrorKind::QuotaExceeded)?;
        kept.copy_to(&folder.link().join(target.file_name().ok_or(ErrorKind::InvalidInput)?))?;
        let result = Held::at(&target)?.set_attributes(&Attributes::of(&held.status));
        recorder.made(&target, None);
        result?;
    }
    Ok(())
}
