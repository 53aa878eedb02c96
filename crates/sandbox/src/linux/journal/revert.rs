//! Taking a set's changes back, last first. That is itself recorded as a set, so reverting twice is a redo.
//!
//! This runs with the guard's rights, on folders that R has had the run of. So it follows no link, acts only where the
//! policy lets R act, and replaces nothing but the very files that it has checked.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use super::change_set::{Change, ChangeSet, Content, Id, Removed, State};
use super::file::{self, Attributes, Held, Inode, Stamp};
use super::recorder::{Edit, Recorder};
use super::store::Kept;
use crate::Policy;

/// SQLite and DuckDB keep a database's latest changes in a file of its name with one of these endings.
const LOG_ENDINGS: [&str; 3] = ["-wal", "-journal", ".wal"];
/// SQLite's index of its log. A reader changes it too, and it holds no one's work.
pub const INDEX_ENDING: &str = "-shm";

/// Why a file was left alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    ChangedSince,
    NotKept,
    Failed,
}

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
    left: BTreeMap<PathBuf, Reason>,
}

pub fn run(set: &ChangeSet, recorder: Recorder, policy: &Policy) -> BTreeMap<PathBuf, Reason> {
    let (live, frozen, stopped, altered, left) = Default::default();
    let mut revert = Revert { recorder, policy, live, frozen, stopped, altered, left };
    revert.check(set);
    revert.check_removed(set);
    for (id, change) in set.changes.iter().rev() {
        if revert.stopped.contains(id) {
            continue;
        }
        if let Err(reason) = revert.take_back(*id, change) {
            revert.stopped.insert(*id);
            let place = if let Change::Moved { to, .. } = change { to } else { change.place() };
            if let Some(reason) = reason.filter(|_| !place.to_string_lossy().ends_with(INDEX_ENDING)) {
                revert.left.entry(place.to_owned()).or_insert(reason);
            }
        }
    }
    revert.left
}

/// A change that stays with no reason needs no mention, or has had one.
type Outcome = Result<(), Option<Reason>>;

impl Revert<'_> {
    fn check(&mut self, set: &ChangeSet) {
        let mut latest_times = HashMap::new();
        for (id, entry) in set.entries.iter().filter(|(_, entry)| entry.state != State::Removed) {
            let found = Held::at(&entry.place).ok();
            let is_index = entry.place.to_string_lossy().ends_with(INDEX_ENDING) && entry.stamp().is_some();
            match found {
                Some(held) if is_index || entry.stamp() == Some(held.stamp()) => {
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
                    // If R went on from someone else's version, that version comes back.
                    if entry.state != State::TakenOver {
                        self.freeze(&entry.place);
                    }
                }
            }
        }
        for (_, change) in set.changes.iter().filter(|(_, change)| !change.is_kept()) {
            self.left.insert(change.place().to_owned(), Reason::NotKept);
            self.freeze(change.place());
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

    /// A database and its logs are only sound together.
    fn freeze(&mut self, place: &Path) {
        let database = database_of(place);
        self.frozen.extend(files_of(&database).chain([with_ending(&database, INDEX_ENDING)]));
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
                let held = self.find(id, place)?;
                self.policy.check_write(place).map_err(|_| Reason::Failed)?;
                self.edit(place, &held, attributes, content.as_ref()).map_err(|_| Some(Reason::Failed))
            }
        }
    }

    fn remove(&mut self, id: Id, place: &Path) -> Outcome {
        let is_folder = self.find(id, place)?.status.is_dir();
        let slot = self.slot(place)?;
        let remove = || if is_folder { fs::remove_dir(&slot.path) } else { fs::remove_file(&slot.path) };
        self.recorder.remove(place, remove).map_err(|error| match error.kind() {
            // What is in the folder is someone else's, or has been named.
            ErrorKind::DirectoryNotEmpty => None,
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
            Removed::Copy(kept, attributes) => (copy_out(kept, path), Some(attributes)),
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

fn copy_out(kept: &Kept, path: &Path) -> io::Result<()> {
    let mut source = File::open(kept.path()?)?;
    let mut target = File::options().write(true).create_new(true).mode(0o600).open(path)?;
    file::write_from(&mut source, &mut target, 0).inspect_err(|_| drop(fs::remove_file(path)))
}

fn database_of(place: &Path) -> PathBuf {
    let strip = |ending: &&str| place.to_str()?.strip_suffix(ending).filter(|rest| !rest.ends_with('/'));
    LOG_ENDINGS.iter().chain(&[INDEX_ENDING]).find_map(strip).map_or_else(|| place.to_owned(), PathBuf::from)
}

fn files_of(database: &Path) -> impl Iterator<Item = PathBuf> {
    [""].into_iter().chain(LOG_ENDINGS).map(|ending| with_ending(database, ending))
}

fn with_ending(place: &Path, ending: &str) -> PathBuf {
    let mut name = place.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
