//! Undoing a step during which a program from an earlier step changed files.
//!
//! Such a program may be a worker that the step gave a task to, or a job that has nothing to do with the step, and nothing
//! tells the two apart. So all that it wrote stays, and what it destroyed comes back too, under another name if need be.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::change_set::{Change, ChangeSet, Content, Removed, State};
use super::file::Held;
use super::recorder::Recorder;
use super::revert::{copy_out, is_index, is_log};
use crate::{Policy, Reason};

/// It goes in front of the name, so that the file keeps its ending and a database keeps its log.
const PREFIX: &str = "recovered-";
const MOST_NAMES: usize = 1000;

/// Returns the files that stay as the programs left them.
pub fn give_back(set: &ChangeSet, mut recorder: Recorder, policy: &Policy) -> BTreeMap<PathBuf, Reason> {
    let mut first_copies = HashMap::new();
    for (id, change) in set.changes.iter().filter(|(_, change)| holds_whole_file(change)) {
        first_copies.entry(*id).or_insert(change);
    }
    let mut entries: Vec<_> = set.entries.iter().filter(|(_, entry)| !entry.is_folder).collect();
    entries.sort_unstable_by_key(|(id, _)| **id);

    let (mut left, mut seen) = (BTreeMap::new(), HashSet::new());
    for (id, entry) in entries.into_iter().filter(|(_, entry)| !is_index(&entry.place)) {
        if entry.state != State::Removed {
            left.entry(entry.place.clone()).or_insert(Reason::ChangedSince);
        }
        // Only the first version at a place is from before the step.
        let place = entry.origin.as_ref().map_or(&entry.place, |(origin, _)| origin);
        let is_destroyed = entry.origin.is_some() && (entry.state == State::Removed || entry.is_rewritten);
        if let (true, true, Some(change)) = (seen.insert(place), is_destroyed, first_copies.get(id)) {
            if !change.is_kept() {
                left.insert(place.clone(), Reason::NotKept);
            } else if put_near(place, change, &mut recorder, policy).is_err() {
                left.insert(place.clone(), Reason::Failed);
            }
        }
    }
    left
}

fn holds_whole_file(change: &Change) -> bool {
    matches!(change, Change::Removed(..) | Change::Edited(_, _, Some(Content::Bytes(0, _) | Content::NotKept)))
}

fn put_near(place: &Path, change: &Change, recorder: &mut Recorder, policy: &Policy) -> io::Result<()> {
    let (parent, name) = place.parent().zip(place.file_name()).ok_or(ErrorKind::InvalidInput)?;
    let folder = find_or_make_folder(parent, recorder, policy)?;
    // An old log under its own name would be played into the database as it now is.
    for attempt in usize::from(is_log(place))..MOST_NAMES {
        let mut free = OsString::from(match attempt {
            0 => String::new(),
            1 => PREFIX.to_owned(),
            _ => format!("{PREFIX}{attempt}-"),
        });
        free.push(name);
        let (place, path) = (parent.join(&free), folder.link().join(&free));
        policy.check_replace(&place).map_err(|_| ErrorKind::PermissionDenied)?;
        let (made, attributes) = match change {
            Change::Removed(_, Removed::File(kept, _)) => (fs::hard_link(kept.path()?, &path), None),
            Change::Removed(_, Removed::Link(target, attributes)) => (symlink(target, &path), Some(attributes)),
            Change::Removed(_, Removed::Copy(kept, attributes))
            | Change::Edited(_, attributes, Some(Content::Bytes(_, kept))) => (copy_out(kept, &path), Some(attributes)),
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
