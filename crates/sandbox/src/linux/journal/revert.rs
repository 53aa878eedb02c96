//! Taking a set's changes back, last first. That is itself recorded as a set, so reverting twice is a redo.
//!
//! This runs with the guard's rights, on folders that R could write. So it follows no link, acts only where the
//! policy lets R act, and replaces nothing but the very files that it has checked.
//!
//! It removes or overwrites only what it has kept. And once a file that the set destroyed can't come back, the files that
//! the set made stay, since one of them may be all that is left of it. For the same reason, what the set wrote over
//! other files is then copied before they are put back.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use super::change_set::{Change, ChangeSet, Content, Entry, Id, Removed, State};
use super::databases::{database_of, files_of, index_of, is_index, is_log};
use super::file::{self, Attributes, Held, Inode, Stamp};
use super::last_copies;
use super::recorder::{Edit, Recorder};
use crate::{Policy, Reason};

struct Revert<'a> {
    recorder: Recorder<'a>,
    policy: &'a Policy,
    /// The entries that are as the set left them, or as this has put them, each with its inode.
    live: HashMap<Id, Inode>,
    /// Nothing is taken from these places or put there, so that a file is never half taken back.
    frozen: HashSet<PathBuf>,
    /// The entries whose earlier changes stay.
    stopped: HashSet<Id>,
    /// The removed files that someone has since changed through another name.
    altered: HashSet<Id>,
    /// Why a file that the set deleted or overwrote can't come back, if there is one.
    loss: Option<Reason>,
    /// The moves of folders that stay, last first, each from one place to another.
    stuck: Vec<(PathBuf, PathBuf)>,
    /// By where each file now is.
    left: BTreeMap<PathBuf, Reason>,
}

/// Returns the files that were left alone, and the loss: the one that was given, or else the set's own.
pub fn run(
    set: &ChangeSet,
    loss: Option<Reason>,
    recorder: Recorder,
    policy: &Policy,
) -> (BTreeMap<PathBuf, Reason>, Option<Reason>) {
    let (live, frozen, stopped, altered, stuck, left) = Default::default();
    let mut revert = Revert { recorder, policy, live, frozen, stopped, altered, loss, stuck, left };
    revert.check(set);
    revert.check_removed(set);
    revert.check_room_for_databases(set);
    revert.foresee_loss(set);
    // A file that took another's place must go for that one to come back, and a log must go with its database.
    let origins = set.entries.values().filter_map(|entry| entry.origin.as_ref());
    let replaced: HashSet<PathBuf> = origins.map(|(place, _)| database_of(place)).collect();
    let is_added = |entry: &Entry| {
        let is_there = entry.state != State::Removed;
        entry.origin.is_none() && is_there && !entry.is_folder && !replaced.contains(&database_of(&entry.place))
    };
    let mut has_copied = false;
    for (id, change) in set.changes.iter().rev() {
        if revert.stopped.contains(id) {
            continue;
        }
        if let Some(loss) = revert.loss.filter(|_| !has_copied) {
            let is_written = |entry: &Entry| entry.is_rewritten || (entry.origin.is_none() && !is_added(entry));
            revert.copy_written(set, is_written, loss);
            has_copied = true;
        }
        let entry = &set.entries[id];
        let outcome = match revert.loss {
            Some(reason) if is_added(entry) => Err(Some(reason)),
            _ => revert.take_back(*id, change),
        };
        match (outcome, change) {
            (Ok(()), Change::Moved { from, to }) if entry.is_folder => revert.follow_folder(to, from),
            (Ok(()), _) => {}
            (Err(reason), _) => revert.stop(*id, entry, change, reason),
        }
    }
    (revert.left, revert.loss)
}

/// A change that stays with no reason needs no mention, or has had one.
type Outcome = Result<(), Option<Reason>>;

impl Revert<'_> {
    fn check(&mut self, set: &ChangeSet) {
        let mut latest_times = HashMap::new();
        for (id, entry) in set.entries.iter().filter(|(_, entry)| entry.state != State::Removed) {
            let found = Held::at(&entry.place).ok();
            let is_index = is_index(&entry.place) && entry.stamp().is_some();
            match found {
                Some(held) if is_index || (!entry.is_shared && entry.stamp() == Some(held.stamp())) => {
                    self.live.insert(*id, held.inode());
                    if !entry.is_folder {
                        let latest = latest_times.entry(database_of(&entry.place)).or_insert(set.began);
                        *latest = if is_index { *latest } else { held.stamp().modified.max(*latest) };
                    }
                }
                // Someone has removed what the set made, which is all that there was to do.
                None if entry.origin.is_none() => _ = self.stopped.insert(*id),
                _ => {
                    self.stopped.insert(*id);
                    self.left.insert(entry.place.clone(), Reason::ChangedSince);
                    self.note_loss(entry, Reason::ChangedSince);
                    // If R went on from someone else's version, that version comes back.
                    if entry.state != State::TakenOver || entry.is_shared {
                        self.freeze(&entry.place);
                    }
                }
            }
        }
        for (id, change) in set.changes.iter().filter(|(_, change)| !change.is_kept()) {
            self.note_loss(&set.entries[id], Reason::NotKept);
            self.left.insert(change.place().to_owned(), Reason::NotKept);
            self.freeze(change.place());
        }
        let shared = set.entries.values().filter(|entry| entry.is_shared && entry.state != State::Removed);
        let shared: HashSet<_> =
            shared.filter(|entry| !is_index(&entry.place)).map(|entry| database_of(&entry.place)).collect();
        for entry in set.entries.values().filter(|entry| entry.state != State::Removed && !is_index(&entry.place)) {
            if !shared.is_empty() && shared.contains(&database_of(&entry.place)) {
                self.left.entry(entry.place.clone()).or_insert(Reason::ChangedSince);
            }
        }
        // Someone may have changed a database through a file of it that the set never touched.
        let ours: HashSet<Inode> = self.live.values().copied().collect();
        for (database, latest) in latest_times {
            let is_newer = |held: Held| !ours.contains(&held.inode()) && held.stamp().modified > latest;
            if files_of(&database).any(|place| Held::at(&place).is_ok_and(is_newer)) {
                self.freeze(&database);
                self.left.entry(database).or_insert(Reason::ChangedSince);
            }
        }
    }

    /// A removed file may have been changed through another name by the set itself, which then has the file's last stamp.
    fn check_removed(&mut self, set: &ChangeSet) {
        for (id, entry) in set.entries.iter().filter(|(_, entry)| entry.is_shared && entry.state == State::Removed) {
            // A log is removed once its changes are in the database, so those may be someone else's too.
            if is_log(&entry.place) {
                self.freeze(&entry.place);
                self.left.entry(database_of(&entry.place)).or_insert(Reason::ChangedSince);
            }
            self.altered.insert(*id);
        }
        let removals = set.changes.iter().filter_map(|(id, change)| match change {
            Change::Removed(_, Removed::File(kept, Some(stamp))) => Some((*id, kept, *stamp)),
            _ => None,
        });
        let last_stamps = set.entries.values().filter_map(|entry| Some((entry.inode, entry.stamp()?)));
        let known: HashSet<_> =
            removals.clone().map(|(id, _, stamp)| (set.entries[&id].inode, stamp)).chain(last_stamps).collect();
        for (id, kept, _) in removals {
            let status = kept.path().and_then(fs::symlink_metadata);
            if status.is_ok_and(|status| !known.contains(&(file::inode_of(&status), Stamp::of(&status)))) {
                self.altered.insert(id);
            }
        }
    }

    /// A database must not turn out to be too large to keep after its log has been taken back.
    fn check_room_for_databases(&mut self, set: &ChangeSet) {
        let files = || set.entries.iter().filter(|(_, entry)| !entry.is_folder && !is_index(&entry.place));
        let logs = files().map(|(_, entry)| &entry.place).filter(|place| is_log(place));
        let databases: HashSet<PathBuf> = logs.map(|place| database_of(place)).collect();
        let mut reserved = Vec::new();
        for (id, entry) in files().filter(|(_, entry)| databases.contains(&database_of(&entry.place))) {
            let Ok(held) = self.find(*id, &entry.place) else { continue };
            if entry.origin.is_some() && entry.kept_from.is_none() {
                continue;
            }
            match self.recorder.reserve(&held, entry.origin.is_none()) {
                Some(kept) => reserved.push(kept),
                None => {
                    self.left.insert(entry.place.clone(), Reason::NotKept);
                    self.freeze(&entry.place);
                }
            }
        }
    }

    /// The set may have destroyed a file before it made another, and then the loss would be met too late.
    fn foresee_loss(&mut self, set: &ChangeSet) {
        let ours: HashSet<Inode> = self.live.values().copied().collect();
        let (mut moved, mut removed) = (HashSet::<&Path>::new(), HashSet::<&Path>::new());
        for (id, change) in set.changes.iter().rev() {
            let entry = &set.entries[id];
            match change {
                Change::Moved { from, to } | Change::Exchanged(from, to, _) => moved.extend([&**from, &**to]),
                Change::Removed(place, Removed::Folder(_)) => _ = removed.insert(place),
                Change::Removed(place, _) | Change::Edited(place, ..) if self.frozen.contains(place) => {
                    self.note_loss(entry, self.reason_at(place));
                }
                // What is at a place in a folder that has moved since says nothing of what will be there.
                Change::Removed(place, _) if !place.ancestors().skip(1).any(|folder| moved.contains(folder)) => {
                    let is_taken = Held::at(place).is_ok_and(|held| !ours.contains(&held.inode()));
                    let is_gone = |folder: &Path| !removed.contains(folder) && Held::at(folder).is_err();
                    if is_taken || place.parent().is_some_and(is_gone) {
                        self.note_loss(entry, Reason::ChangedSince);
                    }
                }
                _ => {}
            }
        }
    }

    /// Copies the files that are still as the set wrote them, and would lose that. One that can't be copied stays.
    fn copy_written(&mut self, set: &ChangeSet, is_written: impl Fn(&Entry) -> bool, loss: Reason) {
        let is_at_risk = |(id, entry): &(&Id, &Entry)| {
            let is_as_written = |held: Held| held.status.is_file() && entry.stamp() == Some(held.stamp());
            is_written(entry)
                && !is_index(&entry.place)
                && !self.stopped.contains(id)
                && self.find(**id, &entry.place).is_ok_and(is_as_written)
        };
        let files: BTreeSet<_> =
            set.entries.iter().filter(is_at_risk).map(|(_, entry)| database_of(&entry.place)).collect();
        for file in files {
            if last_copies::copy_beside(&file, &mut self.recorder, self.policy).is_err() {
                self.freeze(&file);
                self.left.entry(file).or_insert(loss);
            }
        }
    }

    /// For an entry that stays as it is.
    fn note_loss(&mut self, entry: &Entry, reason: Reason) {
        let is_destroyed = entry.state == State::Removed || entry.is_rewritten;
        if is_destroyed && entry.origin.is_some() && !entry.is_folder && !is_index(&entry.place) {
            self.loss.get_or_insert(reason);
        }
    }

    /// Why a place is frozen.
    fn reason_at(&self, place: &Path) -> Reason {
        files_of(&database_of(place)).find_map(|file| self.left.get(&file).copied()).unwrap_or(Reason::ChangedSince)
    }

    /// Leaves the entry as this change left it, and names it where it now is.
    fn stop(&mut self, id: Id, entry: &Entry, change: &Change, reason: Option<Reason>) {
        self.stopped.insert(id);
        self.note_loss(entry, reason.unwrap_or_else(|| self.reason_at(change.place())));
        let (place, reason) = match change {
            Change::Moved { from, to } => (&**to, reason.or_else(|| Some(self.reason_at(from)))),
            _ => (change.place(), reason),
        };
        if let Some(reason) = reason.filter(|_| !is_index(place)) {
            let follow = |place: PathBuf, (from, to): &(PathBuf, PathBuf)| moved(&place, from, to).unwrap_or(place);
            self.left.entry(self.stuck.iter().rev().fold(place.to_owned(), follow)).or_insert(reason);
        }
        if let (Change::Moved { from, to }, true) = (change, entry.is_folder) {
            self.stuck.push((from.clone(), to.clone()));
        }
    }

    /// What has been left alone in a folder has moved with it.
    fn follow_folder(&mut self, from: &Path, to: &Path) {
        let follow = |(place, reason): (PathBuf, Reason)| (moved(&place, from, to).unwrap_or(place), reason);
        self.left = std::mem::take(&mut self.left).into_iter().map(follow).collect();
        let frozen: Vec<_> = self.frozen.iter().filter_map(|place| moved(place, from, to)).collect();
        self.frozen.extend(frozen);
    }

    /// A database and its logs are only sound together.
    fn freeze(&mut self, place: &Path) {
        let database = database_of(place);
        self.frozen.extend(files_of(&database).chain([index_of(&database)]));
    }

    fn take_back(&mut self, id: Id, change: &Change) -> Outcome {
        match change {
            Change::Made(place) => self.remove(id, place),
            Change::Removed(place, removed) => self.put_back(id, place, removed),
            Change::Moved { from, to } => {
                self.find(id, to)?;
                let (source, target) = self.slots_for_move(to, from)?;
                let rename = || rename(&source.path, &target.path, RenameFlags::RENAME_NOREPLACE);
                self.recorder.rename(to, from, rename).map_err(explain)
            }
            Change::Exchanged(first, second, other) => {
                self.find(id, second).and(self.find(*other, first)).inspect_err(|_| _ = self.stopped.insert(*other))?;
                let (one, another) = self.slots_for_move(first, second)?;
                let exchange = || rename(&one.path, &another.path, RenameFlags::RENAME_EXCHANGE);
                self.recorder.exchange(first, second, exchange).map_err(explain)
            }
            Change::Edited(place, attributes, content) => {
                let mut held = self.find(id, place)?;
                self.policy.check_write(place).map_err(|_| Reason::Failed)?;
                if let Some(Content::End(start) | Content::Bytes(start, _)) = content {
                    held = self.keep_for_edit(id, place, held, *start)?;
                }
                self.edit(place, &held, attributes, content.as_ref()).map_err(|_| Some(Reason::Failed))
            }
        }
    }

    fn remove(&mut self, id: Id, place: &Path) -> Outcome {
        let is_folder = self.find(id, place)?.status.is_dir();
        let slot = self.slot(place)?;
        let remove = || if is_folder { fs::remove_dir(&slot.path) } else { fs::remove_file(&slot.path) };
        self.recorder.remove_if_kept(place, remove).map_err(|error| match error.kind() {
            // What is in the folder is someone else's, or has been named.
            ErrorKind::DirectoryNotEmpty => None,
            ErrorKind::QuotaExceeded => Some(Reason::NotKept),
            _ => Some(Reason::Failed),
        })
    }

    fn put_back(&mut self, id: Id, place: &Path, removed: &Removed) -> Outcome {
        let slot = self.slot(place)?;
        let path = slot.path.as_path();
        let (made, attributes) = match removed {
            Removed::NotKept => return Err(Some(Reason::NotKept)),
            // A folder that has been made again will do, since all that was in it is put back by itself.
            Removed::Folder(_) if Held::at(place).is_ok_and(|held| held.status.is_dir()) => return Err(None),
            Removed::Folder(attributes) => (fs::create_dir(path), Some(attributes)),
            Removed::Link(target, attributes) => (symlink(target, path), Some(attributes)),
            Removed::Copy(kept, attributes) => (kept.copy_to(path), Some(attributes)),
            Removed::File(kept, _) => (kept.path().and_then(|kept| fs::hard_link(kept, path)), None),
        };
        made.map_err(explain)?;
        let held = Held::at(place).map_err(explain)?;
        let result = attributes.map_or(Ok(()), |attributes| held.set_attributes(attributes));
        self.recorder.made(place, None);
        self.live.insert(id, held.inode());
        // The file is back, but the changes before its removal must not be taken back over someone else's.
        if self.altered.contains(&id) { Err(Some(Reason::ChangedSince)) } else { result.map_err(explain) }
    }

    /// Returns the file to edit. One that is too large to copy is kept as it is, and an empty one takes its place.
    fn keep_for_edit(&mut self, id: Id, place: &Path, held: Held, start: u64) -> Result<Held, Option<Reason>> {
        if self.recorder.keep_from(place, &held, start) {
            return Ok(held);
        }
        if start > 0 || self.slot(place).is_err() || !self.recorder.replace_with_empty(place, held.handle) {
            return Err(Some(Reason::NotKept));
        }
        let empty = Held::at(place).map_err(explain)?;
        self.live.insert(id, empty.inode());
        Ok(empty)
    }

    /// The file keeps its inode, since its other names and the descriptors that are open on it must see the change.
    fn edit(
        &mut self,
        place: &Path,
        held: &Held,
        attributes: &Attributes,
        content: Option<&Content>,
    ) -> io::Result<()> {
        match content {
            // The file was cut after it had been removed, which no set records.
            Some(Content::End(start) | Content::Bytes(start, _)) if held.status.len() < *start => {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            None => self.recorder.edit_held(place, held, Edit::Attributes),
            Some(Content::NotKept) => return Err(ErrorKind::NotFound.into()),
            Some(Content::End(size)) => {
                self.recorder.edit_held(place, held, Edit::ReplaceFrom(*size));
                held.open_to_write()?.set_len(*size)?;
            }
            Some(Content::Bytes(start, kept)) => {
                let mut source = File::open(kept.path()?)?;
                self.recorder.edit_held(place, held, Edit::ReplaceFrom(*start));
                file::write_from(&mut source, &mut held.open_to_write()?, *start)?;
            }
        }
        held.set_attributes(attributes)
    }

    fn find(&self, id: Id, place: &Path) -> Result<Held, Option<Reason>> {
        if self.frozen.contains(place) {
            return Err(None);
        }
        let held = Held::at(place).ok().filter(|held| self.live.get(&id) == Some(&held.inode()));
        held.ok_or(Some(Reason::ChangedSince))
    }

    fn slot(&self, place: &Path) -> Result<Slot, Option<Reason>> {
        if self.frozen.contains(place) {
            return Err(None);
        }
        self.policy.check_replace(place).map_err(|_| Reason::Failed)?;
        let (parent, name) = place.parent().zip(place.file_name()).ok_or(Reason::Failed)?;
        let folder = Held::at(parent).ok().filter(|held| held.status.is_dir()).ok_or(Reason::ChangedSince)?;
        Ok(Slot { path: folder.link().join(name), _folder: folder })
    }

    fn slots_for_move(&self, from: &Path, to: &Path) -> Result<(Slot, Slot), Option<Reason>> {
        let slots = (self.slot(from)?, self.slot(to)?);
        if self.policy.find_protected_in_move(from, to).is_some() { Err(Some(Reason::Failed)) } else { Ok(slots) }
    }
}

/// A name in a folder that was reached through no link. The path leads through the folder's descriptor.
struct Slot {
    path: PathBuf,
    _folder: Held,
}

fn explain(error: io::Error) -> Option<Reason> {
    Some(if error.kind() == ErrorKind::AlreadyExists { Reason::ChangedSince } else { Reason::Failed })
}

fn rename(from: &Path, to: &Path, flags: RenameFlags) -> io::Result<()> {
    match renameat2(AT_FDCWD, from, AT_FDCWD, to, flags) {
        // NFS takes no flags.
        Err(Errno::EINVAL) if flags == RenameFlags::RENAME_NOREPLACE => match fs::symlink_metadata(to) {
            Ok(_) => Err(ErrorKind::AlreadyExists.into()),
            Err(_) => fs::rename(from, to),
        },
        result => Ok(result?),
    }
}

/// Where a place is after a folder has moved, if it is in that folder.
fn moved(place: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(place.strip_prefix(from).ok()?).collect())
}
