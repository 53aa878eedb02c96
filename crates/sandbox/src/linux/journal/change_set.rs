//! What one workspace did to files in one stretch of time.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use nix::sys::inotify::WatchDescriptor;

use super::file::{self, Attributes, Held, Inode, Stamp};
use super::processes::WrittenFile;
use super::store::{Kept, Store};
use super::writers::Watch;

pub type Id = usize;

pub struct ChangeSet {
    /// In the order in which they were made. Those of an entry that is no longer in `entries` have cancelled out.
    pub changes: Vec<(Id, Change)>,
    pub entries: HashMap<Id, Entry>,
    /// Where the entries that still exist are.
    pub places: BTreeMap<PathBuf, Id>,
    pub workspace: String,
    /// In the form of a stamp's time.
    pub began: (i64, i64),
    /// The store's files from this number on are this set's own.
    pub floor: u64,
    /// Whether R is running a request.
    pub is_active: bool,
    /// Further changes have gone unrecorded.
    pub is_full: bool,
    /// What programs from earlier steps did meanwhile.
    pub background: Option<Box<ChangeSet>>,
    pub is_background: bool,
    next_id: Id,
    /// How many files the store had dropped when the set last looked, and the set's own that have been reported.
    known_drops: (u64, HashSet<Id>),
}

/// Each place is the one that the entry had at the time of the change.
pub enum Change {
    Made(PathBuf),
    Removed(PathBuf, Removed),
    Moved {
        from: PathBuf,
        to: PathBuf,
    },
    /// The entry at the first place and that at the second changed places.
    Exchanged(PathBuf, PathBuf, Id),
    Edited(PathBuf, Attributes, Option<Content>),
}

pub enum Removed {
    Folder(Attributes),
    Link(PathBuf, Attributes),
    /// The file itself, and its stamp when it was removed. It has none if only R can go on writing to it.
    File(Kept, Option<Stamp>),
    Copy(Kept, Attributes),
    NotKept,
}

/// What a file held from an offset on.
pub enum Content {
    /// It ended there.
    End(u64),
    Bytes(u64, Kept),
    NotKept,
}

/// One name of a file, folder or link, followed through its moves.
pub struct Entry {
    /// Where it was and how, unless the set made it.
    pub origin: Option<(PathBuf, Stamp)>,
    /// Where it is, or last was.
    pub place: PathBuf,
    pub inode: Inode,
    pub is_folder: bool,
    pub state: State,
    /// The set made the inode too, so nothing that it has held needs keeping.
    pub is_new_file: bool,
    /// Its bytes from this offset on have been kept.
    pub kept_from: Option<u64>,
    pub has_kept_attributes: bool,
    pub is_rewritten: bool,
    pub is_moved: bool,
    /// A copy from the start of the set, if the file can change without its stamp showing that.
    pub copy: Option<Kept>,
    pub needs_comparing: bool,
    /// From when it is opened until the set has learned who else had it open meanwhile, with its stamp at the start.
    pub watch: Option<(Watch, Option<Stamp>)>,
    /// It changed while someone else may have had it open for writing too, so the changes may be theirs.
    pub is_shared: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    /// It is open for writing, and what happens to it is the workspace's doing unless it turns out to be shared.
    Writing,
    /// It is open for writing, but R is idle.
    Paused(Stamp),
    Stamped(Stamp),
    Removed,
    /// Someone else has changed or replaced it.
    TakenOver,
}

impl Change {
    pub fn is_kept(&self) -> bool {
        let never = matches!(self, Self::Removed(_, Removed::NotKept) | Self::Edited(_, _, Some(Content::NotKept)));
        !never && !self.is_dropped()
    }

    fn is_dropped(&self) -> bool {
        self.kept().is_some_and(|kept| !kept.is_there())
    }

    /// What the change put in the store.
    pub fn kept(&self) -> Option<&Kept> {
        match self {
            Self::Removed(_, Removed::File(kept, _) | Removed::Copy(kept, _))
            | Self::Edited(_, _, Some(Content::Bytes(_, kept))) => Some(kept),
            _ => None,
        }
    }

    /// Where the entry was before the change, or where it was made.
    pub fn place(&self) -> &Path {
        match self {
            Self::Made(place) | Self::Removed(place, _) | Self::Exchanged(place, ..) | Self::Edited(place, ..) => place,
            Self::Moved { from, .. } => from,
        }
    }
}

impl Entry {
    pub fn stamp(&self) -> Option<Stamp> {
        match self.state {
            State::Paused(stamp) | State::Stamped(stamp) => Some(stamp),
            _ => None,
        }
    }

    /// Whether it has only been opened for writing, or given the attributes that it had.
    pub fn is_unchanged(&self) -> bool {
        let is_as_found = |(_, before): &(PathBuf, Stamp)| !before.is_folder() && self.stamp() == Some(*before);
        !self.is_moved && !self.is_rewritten && self.origin.as_ref().is_some_and(is_as_found)
    }

    /// Call whenever the file is seen, since its times can be set back afterwards.
    pub fn note_writes(&mut self, now: &Stamp) {
        let has_other_content = self.origin.as_ref().is_some_and(|(_, before)| !before.has_same_content(now));
        self.is_rewritten |= self.kept_from.is_some() && has_other_content;
    }

    fn take_stamp(&mut self, state: fn(Stamp) -> State) {
        // One call is enough for a stamp, however the path leads to the file, and a step can write thousands of files.
        let status = fs::symlink_metadata(&self.place).ok().filter(|status| file::inode_of(status) == self.inode);
        let Some(stamp) = status.as_ref().map(Stamp::of) else { return self.state = State::TakenOver };
        self.note_writes(&stamp);
        if self.needs_comparing && !self.is_rewritten {
            let Some(held) = Held::at(&self.place).ok().filter(|held| held.inode() == self.inode) else {
                return self.state = State::TakenOver;
            };
            let compare = |copy: &Kept| file::have_same_bytes(File::open(held.link())?, File::open(copy.path()?)?);
            self.is_rewritten = self.copy.as_ref().is_some_and(|copy| !compare(copy).unwrap_or(false));
        }
        self.state = state(stamp);
    }
}

impl ChangeSet {
    pub fn new(workspace: String, floor: u64) -> Self {
        let (changes, entries, places, known_drops) = Default::default();
        Self {
            changes,
            entries,
            places,
            workspace,
            began: file::now(),
            floor,
            known_drops,
            is_active: true,
            is_full: false,
            background: None,
            is_background: false,
            next_id: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.changes.len() + self.background.as_ref().map_or(0, |set| set.len())
    }

    pub fn background(&mut self) -> &mut Self {
        let make = || Box::new(Self { is_background: true, ..Self::new(self.workspace.clone(), self.floor) });
        self.background.get_or_insert_with(make)
    }

    /// A set that is full stamps all of its files, so that what it doesn't record looks like someone else's work.
    pub fn has_room(&mut self, most: usize) -> bool {
        if !self.is_full && self.changes.len() >= most {
            self.changes.retain(|(id, _)| self.entries.contains_key(id));
            // A set that is nearly full would be swept again for every few changes.
            self.is_full = self.changes.len() >= most - most / 10;
            if self.is_full {
                self.stamp_closed(&[]);
            }
        }
        !self.is_full
    }

    /// Begins to follow the entry at a place.
    pub fn add(&mut self, place: &Path, held: &Held, is_made: bool) -> Id {
        let id = self.next_id;
        self.next_id += 1;
        let is_written = |entry: &Entry| entry.inode == held.inode() && entry.state == State::Writing;
        let is_open = held.has_other_names() && self.entries.values().any(is_written);
        let entry = Entry {
            origin: (!is_made).then(|| (place.to_owned(), held.stamp())),
            place: place.to_owned(),
            inode: held.inode(),
            is_folder: held.status.is_dir(),
            state: if is_open { State::Writing } else { State::Stamped(held.stamp()) },
            is_new_file: false,
            kept_from: None,
            has_kept_attributes: false,
            is_rewritten: false,
            is_moved: false,
            copy: None,
            needs_comparing: false,
            watch: None,
            is_shared: false,
        };
        self.entries.insert(id, entry);
        self.put(id);
        id
    }

    /// Returns the entry at a place. If someone else has changed it, the set begins anew from their version.
    pub fn follow(&mut self, place: &Path, held: &Held) -> Id {
        let is_ours = |entry: &Entry| {
            entry.inode == held.inode() && (entry.state == State::Writing || entry.stamp() == Some(held.stamp()))
        };
        match self.places.get(place) {
            Some(id) if is_ours(&self.entries[id]) => *id,
            _ => self.add(place, held, false),
        }
    }

    pub fn entry(&mut self, id: Id) -> &mut Entry {
        self.entries.get_mut(&id).expect("an entry is in the set for as long as it has a place")
    }

    /// Takes the entries at and under a place out of `places`, and gives them their places under another.
    pub fn lift(&mut self, from: &Path, to: &Path) -> Vec<Id> {
        let inside = self.places.range(from.to_owned()..).take_while(|(place, _)| place.starts_with(from));
        let ids: Vec<Id> = inside.map(|(_, id)| *id).collect();
        for id in &ids {
            let entry = self.entries.get_mut(id).expect("a place has an entry");
            self.places.remove(&entry.place);
            entry.place = to.iter().chain(entry.place.iter().skip(from.iter().count())).collect();
        }
        ids
    }

    /// Puts an entry in `places`. One that was there has been removed by someone else.
    pub fn put(&mut self, id: Id) {
        if let Some(replaced) = self.places.insert(self.entries[&id].place.clone(), id) {
            self.entry(replaced).state = State::TakenOver;
        }
    }

    pub fn is_writing(&self) -> bool {
        self.entries.values().any(|entry| entry.state == State::Writing)
    }

    pub fn has_open_files(&self) -> bool {
        self.entries.values().any(|entry| matches!(entry.state, State::Writing | State::Paused(_)))
    }

    /// A write to a mapped page that is already dirty doesn't change the file's time.
    pub fn note_mapped(&mut self, open: &[WrittenFile]) {
        for written in open.iter().filter(|written| written.is_mapped) {
            if let Some(id) = self.places.get(&written.place).copied() {
                self.entry(id).needs_comparing = true;
            }
        }
    }

    pub fn stamp_closed(&mut self, open: &[WrittenFile]) {
        for entry in self.entries.values_mut().filter(|entry| entry.state == State::Writing) {
            if !open.iter().any(|written| written.inode == entry.inode) {
                entry.take_stamp(State::Stamped);
            }
        }
    }

    /// A program that writes its output in the background goes on doing so, however idle R is.
    pub fn pause(&mut self, open: &[WrittenFile]) {
        self.note_mapped(open);
        self.stamp_closed(open);
        for entry in self.entries.values_mut().filter(|entry| entry.state == State::Writing) {
            let is_background = open.iter().any(|written| written.inode == entry.inode && written.is_background_output);
            entry.take_stamp(if is_background { |_| State::Writing } else { State::Paused });
        }
    }

    pub fn resume(&mut self) {
        self.is_active = true;
        for entry in self.entries.values_mut() {
            if let State::Paused(stamp) = entry.state {
                let is_as_left = Held::at(&entry.place).is_ok_and(|held| held.stamp() == stamp);
                entry.state = if is_as_left { State::Writing } else { State::Stamped(stamp) };
                entry.watch = entry.watch.filter(|_| is_as_left).map(|(watch, _)| (watch, Some(stamp)));
            }
        }
    }

    /// Call after stamping, so that each write is either in a stamp's time or after it.
    pub fn note_shared(&mut self, shared: &HashSet<WatchDescriptor>) {
        for entry in self.entries.values_mut() {
            let Some((watch, before)) = entry.watch else { continue };
            if !matches!(watch, Watch::On(file) if !shared.contains(&file)) {
                let now = entry.stamp().or_else(|| Some(Held::at(&entry.place).ok()?.stamp()));
                let was_written = entry.is_new_file || entry.kept_from.is_some();
                entry.is_shared |= was_written && (before.is_none() || now != before);
            }
            entry.watch = match entry.state {
                State::Writing => entry.watch,
                State::Paused(stamp) => Some((watch, Some(stamp))),
                _ => None,
            };
        }
    }

    pub fn watched_files(&self) -> HashSet<WatchDescriptor> {
        let watches = self.entries.values().filter_map(|entry| entry.watch);
        watches.filter_map(|(watch, _)| if let Watch::On(file) = watch { Some(file) } else { None }).collect()
    }

    /// Returns the places whose kept files the store has dropped since the last call.
    pub fn take_dropped(&mut self, drop_count: u64, most: usize) -> Vec<String> {
        let (known_count, reported) = &mut self.known_drops;
        if std::mem::replace(known_count, drop_count) == drop_count {
            return Vec::new();
        }
        let dropped = self.changes.iter().filter(|(id, change)| change.is_dropped() && reported.insert(*id));
        let mut places: Vec<_> = dropped.map(|(_, change)| change.place().to_string_lossy().into_owned()).collect();
        places.truncate(most);
        places
    }

    /// Stamps every file, and drops those that have not changed.
    pub fn end(&mut self, store: &mut Store) {
        self.background.iter_mut().for_each(|set| set.end(store));
        self.stamp_closed(&[]);
        self.places.clear();
        self.entries.retain(|_, entry| {
            let (copy, is_unchanged) = (entry.copy.take(), entry.is_unchanged());
            if let Some((copy, stamp)) = copy.zip(entry.stamp()).filter(|_| is_unchanged) {
                store.add_spare(entry.inode, stamp, copy);
            }
            !is_unchanged
        });
        self.changes.retain(|(id, _)| self.entries.contains_key(id));
    }
}
