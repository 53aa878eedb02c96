//! Undoing a step during which a program from an earlier step changed files.
//!
//! Such a program may be a worker that the step gave a task to, or a job that has nothing to do with the step, and nothing
//! tells the two apart. So all that it wrote stays, and what it destroyed comes back too, under another name if need be.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::change_set::{Change, ChangeSet, Content, Removed, State};
use super::databases::{is_index, is_log};
use super::file::Held;
use super::recorder::Recorder;
use super::spare_names::spare_names;
use super::store::Kept;
use crate::{Policy, Reason};

/// Call once `step` has been reverted. `left` has the files that stay as they are, and gets those that the programs wrote.
pub fn give_back(step: &ChangeSet, left: &mut BTreeMap<PathBuf, Reason>, mut recorder: Recorder, policy: &Policy) {
    let Some(set) = &step.background else { return };
    let mut versions = destroyed_versions(set);
    // The step may have replaced a file before a program went on with it, and then only the step has the old version.
    let touched: HashSet<&Path> = set.entries.values().map(|entry| &*entry.place).collect();
    for (place, change) in destroyed_versions(step) {
        let number = |change: &Change| change.kept().map(Kept::number);
        let is_first = versions.get(place).is_none_or(|other| number(change) < number(other));
        if is_first && change.is_kept() && touched.contains(place) && left.contains_key(place) {
            versions.insert(place, change);
        }
    }

    for entry in set.entries.values().filter(|entry| !entry.is_folder && !is_index(&entry.place)) {
        if entry.state != State::Removed {
            left.entry(entry.place.clone()).or_insert(Reason::ChangedSince);
        }
    }
    for (place, change) in versions {
        if !change.is_kept() {
            left.insert(place.to_owned(), Reason::NotKept);
        } else if put_near(place, change, &mut recorder, policy).is_err() {
            left.insert(place.to_owned(), Reason::Failed);
        }
    }
}

/// For each place, the change that holds the first file which the set deleted or overwrote there.
fn destroyed_versions(set: &ChangeSet) -> BTreeMap<&Path, &Change> {
    let mut versions = BTreeMap::new();
    for (id, change) in set.changes.iter().filter(|(_, change)| holds_whole_file(change)) {
        let entry = &set.entries[id];
        let is_destroyed = entry.state == State::Removed || entry.is_rewritten;
        if let Some((place, _)) = entry.origin.as_ref().filter(|_| is_destroyed && !entry.is_folder)
            && !is_index(place)
        {
            versions.entry(&**place).or_insert(change);
        }
    }
    versions
}

fn holds_whole_file(change: &Change) -> bool {
    matches!(change, Change::Removed(..) | Change::Edited(_, _, Some(Content::Bytes(0, _) | Content::NotKept)))
}

fn put_near(place: &Path, change: &Change, recorder: &mut Recorder, policy: &Policy) -> io::Result<()> {
    let folder = find_or_make_folder(place.parent().ok_or(ErrorKind::InvalidInput)?, recorder, policy)?;
    // An old log under its own name would be played into the database as it now is.
    let own_name = (!is_log(place)).then(|| place.to_owned());
    for place in own_name.into_iter().chain(spare_names(place, "recovered")) {
        let path = folder.link().join(place.file_name().ok_or(ErrorKind::InvalidInput)?);
        policy.check_replace(&place).map_err(|_| ErrorKind::PermissionDenied)?;
        let (made, attributes) = match change {
            Change::Removed(_, Removed::File(kept, _)) => (fs::hard_link(kept.path()?, &path), None),
            Change::Removed(_, Removed::Link(target, attributes)) => (symlink(target, &path), Some(attributes)),
            Change::Removed(_, Removed::Copy(kept, attributes))
            | Change::Edited(_, attributes, Some(Content::Bytes(_, kept))) => (kept.copy_to(&path), Some(attributes)),
            _ => return Err(ErrorKind::NotFound.into()),
        };
        if made.as_ref().is_err_and(|error| error.kind() == ErrorKind::AlreadyExists) {
            continue;
        }
        made?;
        let result = attributes.map_or(Ok(()), |attributes| Held::at(&place)?.set_attributes(attributes));
        recorder.made(&place, None);
        return result;
    }
    Err(ErrorKind::AlreadyExists.into())
}

fn find_or_make_folder(place: &Path, recorder: &mut Recorder, policy: &Policy) -> io::Result<Held> {
    match (Held::at(place), place.parent().zip(place.file_name())) {
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => {
            policy.check_replace(place).map_err(|_| ErrorKind::PermissionDenied)?;
            fs::create_dir(find_or_make_folder(parent, recorder, policy)?.link().join(name))?;
            recorder.made(place, None);
            Held::at(place)
        }
        (Ok(held), _) if !held.status.is_dir() => Err(ErrorKind::NotADirectory.into()),
        (found, _) => found,
    }
}
