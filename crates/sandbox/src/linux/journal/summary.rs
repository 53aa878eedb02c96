//! What a set comes to, path by path.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::change_set::{ChangeSet, Entry, State};
use super::databases::is_index;
use crate::{FileReply, JournalSettings, Reason};

/// What was at a path before the set, and what is there after it.
#[derive(Default)]
struct Ends<'a> {
    before: Option<&'a Entry>,
    after: Option<&'a Entry>,
}

pub fn of(set: &ChangeSet, settings: &JournalSettings) -> FileReply {
    let mut reply = list_changes(set, settings, false);
    let has_changed = |id| set.entries.get(id).is_some_and(|entry| !entry.is_unchanged());
    let not_kept = set.changes.iter().filter(|(id, change)| !change.is_kept() && has_changed(id));
    let places: BTreeSet<&Path> = not_kept.map(|(_, change)| change.place()).collect();
    reply.not_kept = places.into_iter().take(settings.most_names).map(|place| name(place, false)).collect();
    reply.is_incomplete = set.is_full;
    reply.holds_files = set.has_open_files();
    let shared =
        set.entries.values().filter(|entry| entry.is_shared && !entry.is_unchanged() && !is_index(&entry.place));
    let places: BTreeSet<&Path> = shared.map(|entry| &*entry.place).collect();
    reply.shared = places.into_iter().take(settings.most_names).map(|place| name(place, false)).collect();
    if let Some(background) = &set.background {
        let theirs = of(background, settings);
        reply.replaced_in_background = [&*theirs.overwritten, &*theirs.deleted].concat();
        reply.has_changes |= theirs.has_changes;
        reply.is_incomplete |= theirs.is_incomplete;
        for (list, more) in [
            (&mut reply.made, theirs.made),
            (&mut reply.overwritten, theirs.overwritten),
            (&mut reply.deleted, theirs.deleted),
            (&mut reply.not_kept, theirs.not_kept),
        ] {
            list.extend(more);
            list.sort_unstable();
            list.dedup();
        }
    }
    reply
}

pub fn of_revert(
    inverse: &ChangeSet,
    left: &BTreeMap<PathBuf, Reason>,
    is_incomplete: bool,
    settings: &JournalSettings,
) -> FileReply {
    let left_for = |reason| {
        let places = left.iter().filter(|(_, why)| **why == reason);
        places.take(settings.most_names).map(|(place, _)| name(place, false)).collect()
    };
    FileReply {
        changed_since: left_for(Reason::ChangedSince),
        not_kept: left_for(Reason::NotKept),
        failed: left_for(Reason::Failed),
        is_incomplete,
        ..list_changes(inverse, settings, true)
    }
}

fn list_changes(set: &ChangeSet, settings: &JournalSettings, lists_new_folders: bool) -> FileReply {
    let mut reply = FileReply { has_changes: set.is_full, ..FileReply::default() };
    let mut paths: BTreeMap<&Path, Ends> = BTreeMap::new();
    let mut entries: Vec<_> = set.entries.iter().filter(|(_, entry)| !entry.is_unchanged()).collect();
    entries.sort_unstable_by_key(|(id, _)| **id);
    for (_, entry) in entries {
        reply.has_changes = true;
        if let Some((origin, _)) = &entry.origin {
            let ends = paths.entry(origin).or_default();
            // The set may have made a file that someone else changed, and gone on from their version.
            // A file that it made under another name, and then moved over this one, is no such case.
            let was_made_here = ends.after.is_some_and(|after| after.state == State::TakenOver || !after.is_moved);
            ends.before = ends.before.or(Some(entry).filter(|_| !was_made_here));
        }
        if entry.state != State::Removed {
            paths.entry(&entry.place).or_default().after = Some(entry);
        } else if let Some(ends) = paths.get_mut(entry.place.as_path()) {
            ends.after = ends.after.filter(|after| after.state != State::TakenOver);
        }
    }

    let mut paths = paths.into_iter().filter(|(path, _)| !path.starts_with(&settings.temp_root)).peekable();
    while let Some((path, Ends { before, after })) = paths.next() {
        let (list, entry) = match (before, after) {
            (None, Some(entry)) if entry.is_folder && entry.origin.is_none() && !lists_new_folders => continue,
            (None, Some(entry)) => (&mut reply.made, entry),
            (Some(entry), None) => (&mut reply.deleted, entry),
            (Some(_), Some(_)) if is_index(path) => continue,
            // The change may not be the workspace's at all.
            (Some(old), Some(new)) if new.is_shared && std::ptr::eq(old, new) => continue,
            (Some(old), Some(new)) if !new.is_folder && (!std::ptr::eq(old, new) || new.is_rewritten) => {
                (&mut reply.overwritten, new)
            }
            (Some(_), Some(entry)) if entry.has_kept_attributes => (&mut reply.touched, entry),
            _ => continue,
        };
        let holds_next = paths.peek().is_some_and(|(next, _)| next.starts_with(path));
        if list.len() < settings.most_names && !(entry.is_folder && holds_next && !entry.is_moved) {
            list.push(name(path, entry.is_folder));
        }
    }
    reply
}

fn name(path: &Path, is_folder: bool) -> String {
    format!("{}{}", path.to_string_lossy(), if is_folder { "/" } else { "" })
}
