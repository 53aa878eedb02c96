//! Adding a change to a set. Each method is given the change as a closure, and records it only if that succeeds.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::fcntl::readlinkat;
use nix::fcntl::{PosixFadviseAdvice, posix_fadvise};
use nix::unistd::geteuid;

use super::change_set::{Change, ChangeSet, Content, Id, Removed, State};
use super::file::{self, Attributes, Held, Inode};
use super::processes::Owner;
use super::store::{Kept, Store};
use super::writers::Writers;

/// A smaller file is copied before it is emptied, and so keeps its inode.
const LEAST_REPLACED_BYTES: u64 = 1 << 20;

/// What is about to be done to a file where it is.
#[derive(Clone, Copy, PartialEq)]
pub enum Edit {
    Attributes,
    Append,
    /// It is opened for writing anywhere.
    Write,
    /// All that it holds from an offset on is replaced.
    ReplaceFrom(u64),
}

pub struct Recorder<'a> {
    set: &'a mut ChangeSet,
    store: &'a mut Store,
    /// What [`Recorder::keep_from`] has copied for the next edit.
    copied: Option<Kept>,
    /// Only a step's own changes need this. An undo is brief, and takes nothing away from a program of an earlier step.
    writers: Option<(&'a mut Writers, &'a Owner)>,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(set: &'a mut ChangeSet, store: &'a mut Store) -> Self {
        Self { set, store, copied: None, writers: None }
    }

    pub(super) fn watching(self, writers: &'a mut Writers, owner: &'a Owner) -> Self {
        Self { writers: Some((writers, owner)), ..self }
    }

    /// Call just before opening the file for writing, once that has been recorded.
    pub fn expect_opening(&mut self, place: &Path) {
        let watch = self.set.places.get(place).and_then(|id| self.set.entries[id].watch);
        if let Some(((writers, owner), (watch, _))) = self.writers.as_mut().zip(watch) {
            writers.expect_opening(owner, watch);
        }
    }

    /// For an entry that has just been made. `file` is the new file, if it was opened too.
    pub fn made(&mut self, place: &Path, file: Option<File>) {
        let is_opened = file.is_some();
        let Ok(held) = file.map_or_else(|| Held::at(place), Held::new) else { return };
        let id = self.set.add(place, &held, true);
        let entry = self.set.entry(id);
        entry.is_new_file = is_opened || held.status.is_symlink();
        // A new name may be for a file that is open, as one from `O_TMPFILE` is.
        if held.status.is_file() {
            entry.state = State::Writing;
            self.watch(id, &held, is_opened);
        }
        self.set.changes.push((id, Change::Made(place.to_owned())));
    }

    pub fn remove<Error>(&mut self, place: &Path, remove: impl FnOnce() -> Result<(), Error>) -> Result<(), Error> {
        self.remove_or_refuse(place, None, remove)
    }

    /// Fails with `QuotaExceeded`, and removes nothing, if the entry can't be kept.
    pub(super) fn remove_if_kept(&mut self, place: &Path, remove: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        self.remove_or_refuse(place, Some(ErrorKind::QuotaExceeded.into()), remove)
    }

    fn remove_or_refuse<Error>(
        &mut self,
        place: &Path,
        refusal: Option<Error>,
        remove: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        // Each rename comes through here too, for what is at its target.
        self.writers.iter_mut().for_each(|(writers, _)| writers.forget_last_folder());
        let Ok(held) = Held::at(place) else { return remove() };
        let id = self.set.follow(place, &held);
        // Another name of a new file needs what this one would have put back.
        let is_transient =
            self.set.entry(id).is_new_file && held.status.nlink() == 1 || held.status.is_dir() && self.is_last_made(id);
        let removed = (!is_transient).then(|| self.keep_entry(id, &held));
        let refusal = refusal.filter(|_| matches!(removed, Some(Removed::NotKept)));
        refusal.map_or_else(remove, Err).inspect_err(|_| self.drop_if_unused(id))?;
        self.set.places.remove(place);
        match removed {
            None => drop(self.set.entries.remove(&id)),
            Some(removed) => {
                self.set.entry(id).state = State::Removed;
                self.set.changes.push((id, Change::Removed(place.to_owned(), removed)));
            }
        }
        Ok(())
    }

    pub fn rename<Error>(
        &mut self,
        from: &Path,
        to: &Path,
        rename: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let Ok(held) = Held::at(from) else { return rename() };
        // Renaming a file to another of its own names does nothing.
        if Held::at(to).is_ok_and(|target| target.inode() == held.inode()) {
            return rename();
        }
        self.remove(to, rename)?;
        let id = self.set.follow(from, &held);
        self.set.entry(id).is_moved = true;
        for moved in self.set.lift(from, to) {
            self.set.put(moved);
        }
        self.set.changes.push((id, Change::Moved { from: from.to_owned(), to: to.to_owned() }));
        Ok(())
    }

    pub fn exchange<Error>(
        &mut self,
        first: &Path,
        second: &Path,
        exchange: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let held = Held::at(first).ok().zip(Held::at(second).ok()).filter(|(one, other)| one.inode() != other.inode());
        exchange()?;
        self.writers.iter_mut().for_each(|(writers, _)| writers.forget_last_folder());
        let Some((one, other)) = held else { return Ok(()) };
        let ids = [self.set.follow(first, &one), self.set.follow(second, &other)];
        for id in ids {
            // Neither entry can cancel out now, since the change needs both.
            let entry = self.set.entry(id);
            (entry.is_moved, entry.is_new_file) = (true, false);
        }
        for moved in [self.set.lift(first, second), self.set.lift(second, first)].concat() {
            self.set.put(moved);
        }
        self.set.changes.push((ids[0], Change::Exchanged(first.to_owned(), second.to_owned(), ids[1])));
        Ok(())
    }

    /// Call before the edit. A file that is open but has been removed is no longer at its place, and is not followed.
    pub fn edit(&mut self, place: &Path, inode: Inode, edit: Edit) {
        let is_it = |held: &Held| held.inode() == inode && (edit == Edit::Attributes || held.status.is_file());
        if let Some(held) = Held::at(place).ok().filter(is_it) {
            self.edit_held(place, &held, edit);
        }
    }

    /// For a file that is about to be emptied. A large one is kept as it is, and an empty one with the same attributes
    /// takes its place, which saves the copy. Returns whether that was done.
    pub fn replace_with_empty(&mut self, place: &Path, file: File) -> bool {
        let Ok(held) = Held::new(file) else { return false };
        let status = &held.status;
        let is_kept = |id: &Id| self.set.entries[id].is_new_file || self.set.entries[id].kept_from == Some(0);
        if !status.is_file()
            || status.len() < LEAST_REPLACED_BYTES
            || (status.nlink(), status.uid()) != (1, geteuid().as_raw())
            || self.set.places.get(place).is_some_and(is_kept)
        {
            return false;
        }
        let open = File::open(held.link()).ok().filter(file::is_replaceable);
        let Some(open) = open else { return false };
        let Some(stand_in) = self.store.make_stand_in(&held, &open) else { return false };
        // Truncating would have freed the old content's pages for the new content, and getting others can be far slower.
        let _ = posix_fadvise(&open, 0, 0, PosixFadviseAdvice::POSIX_FADV_DONTNEED);
        drop(open);
        let mut replace = || {
            let path = stand_in.path().ok()?;
            let empty = Held::new(File::open(&path).ok()?).ok()?;
            empty.set_attributes(&Attributes::of(status)).ok()?;
            (empty.handle.metadata().ok()?.gid() == status.gid()).then_some(())?;
            let folder = Held::at(place.parent()?).ok()?;
            let target = folder.link().join(place.file_name()?);
            self.remove_if_kept(place, || fs::rename(path, target)).ok()?;
            self.made(place, Some(empty.handle));
            Some(())
        };
        replace().is_some()
    }

    /// Keeps what an edit from `start` on would replace, and returns whether it could. That edit must come next.
    pub(super) fn keep_from(&mut self, place: &Path, held: &Held, start: u64) -> bool {
        let entry = self.set.places.get(place).map(|id| &self.set.entries[id]);
        let is_kept = entry.is_some_and(|entry| entry.is_new_file || entry.kept_from.is_some_and(|kept| kept <= start));
        if is_kept || start >= held.status.len() {
            return true;
        }
        self.copied = self.store.copy(held, start, self.set.floor);
        self.copied.is_some()
    }

    /// Takes the room that removing or overwriting the file will need. A copy is then used by the edit that needs it.
    pub(super) fn reserve(&mut self, held: &Held, is_to_be_removed: bool) -> Option<Kept> {
        if is_to_be_removed && let Some(kept) = self.store.link(held, self.set.floor) {
            return Some(kept);
        }
        let kept = self.store.copy(held, 0, self.set.floor)?;
        self.store.add_spare(held.inode(), held.stamp(), kept.clone());
        Some(kept)
    }

    pub(super) fn edit_held(&mut self, place: &Path, held: &Held, edit: Edit) {
        let (id, size) = (self.set.follow(place, held), held.status.len());
        if held.status.is_file() {
            self.watch(id, held, false);
        }
        // Each name of a file has the file's one stamp.
        if held.has_other_names() {
            let watch = self.set.entry(id).watch;
            let is_other_name = |stamp, inode| (stamp, inode) == (Some(held.stamp()), held.inode());
            for entry in self.set.entries.values_mut().filter(|entry| is_other_name(entry.stamp(), entry.inode)) {
                entry.state = State::Writing;
                entry.watch = entry.watch.or(watch);
            }
        }
        let (floor, is_background, copied) = (self.set.floor, self.set.is_background, self.copied.take());
        let entry = self.set.entry(id);
        entry.note_writes(&held.stamp());
        entry.state = State::Writing;
        entry.is_rewritten |= matches!(edit, Edit::ReplaceFrom(start) if start < size);
        let start = match edit {
            Edit::Attributes => None,
            Edit::Append => Some(size),
            Edit::Write => Some(0),
            // What a program from an earlier step replaces comes back as a file of its own, so all of it is needed.
            Edit::ReplaceFrom(start) if is_background && start < size => Some(0),
            Edit::ReplaceFrom(start) => Some(start.min(size)),
        };
        let start = start.filter(|start| entry.kept_from.is_none_or(|kept| *start < kept));
        // A folder's mode decides what can be done in it, so each change of it is taken back in its turn.
        let needs_attributes = !entry.has_kept_attributes || entry.is_folder;
        if entry.is_new_file || (start.is_none() && !needs_attributes) {
            return;
        }

        let content = start.map(|start| match start == size {
            true => Content::End(size),
            false => copied
                .or_else(|| self.store.copy(held, start, floor))
                .map_or(Content::NotKept, |kept| Content::Bytes(start, kept)),
        });
        let entry = self.set.entry(id);
        if let (Some(Content::Bytes(0, kept)), false) = (&content, entry.has_kept_attributes) {
            entry.copy = Some(kept.clone());
            entry.needs_comparing = held.stamp().is_recent();
        }
        entry.kept_from = start.or(entry.kept_from);
        entry.has_kept_attributes = true;
        self.set.changes.push((id, Change::Edited(place.to_owned(), Attributes::of(&held.status), content)));
    }

    fn watch(&mut self, id: Id, held: &Held, is_new: bool) {
        let entry = self.set.entry(id);
        if let (Some((writers, owner)), None) = (&mut self.writers, entry.watch) {
            entry.watch = Some((writers.watch(owner, &entry.place, held, is_new), Some(held.stamp())));
        }
    }

    fn keep_entry(&mut self, id: Id, held: &Held) -> Removed {
        let (attributes, floor) = (Attributes::of(&held.status), self.set.floor);
        if held.status.is_dir() {
            return Removed::Folder(attributes);
        }
        if held.status.is_symlink() {
            return readlinkat(&held.handle, "").map_or(Removed::NotKept, |to| Removed::Link(to.into(), attributes));
        }
        if let Some(kept) = self.store.link(held, floor) {
            // What is written to an open file from here on is taken back with the edit that opened it.
            let is_open = !matches!(self.set.entry(id).state, State::Stamped(_)) && !held.has_other_names();
            return Removed::File(kept, (!is_open).then(|| held.stamp()));
        }
        let copy = held.status.is_file().then(|| self.store.copy(held, 0, floor)).flatten();
        copy.map_or(Removed::NotKept, |kept| Removed::Copy(kept, attributes))
    }

    /// Whether making this entry is the last change that has not cancelled out, so that no other change relies on it.
    fn is_last_made(&mut self, id: Id) -> bool {
        while self.set.changes.pop_if(|(last, _)| !self.set.entries.contains_key(last)).is_some() {}
        matches!(self.set.changes.last(), Some((last, Change::Made(_))) if *last == id)
    }

    fn drop_if_unused(&mut self, id: Id) {
        let entry = &self.set.entries[&id];
        if entry.origin.is_some() && !entry.is_moved && !entry.has_kept_attributes {
            self.set.places.remove(&entry.place);
            self.set.entries.remove(&id);
        }
    }
}
