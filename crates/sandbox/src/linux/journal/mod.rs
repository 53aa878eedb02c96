//! The journal of what confined processes do to files, by which their owner can take that back.
//!
//! The supervisor tells the journal of each change before it makes it. The journal adds the change to the current
//! *change set* of the workspace that the caller belongs to, and puts what the change would destroy in the *store*.
//!
//! The supervisor sees a file being opened, but not the writes that follow. So a file is kept when it is opened for
//! writing, and again at the start of each set for as long as it stays open. Once R has finished with a file, the file's
//! *stamp* is noted. A file that no longer has that stamp holds someone else's work, and is never reverted.
//! Nor is one that changed while someone else had it open for writing too.

mod background;
mod change_set;
mod databases;
mod file;
mod last_copies;
mod processes;
mod recorder;
mod revert;
mod spare_names;
mod store;
mod summary;
mod writers;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::time::Duration;

use nix::unistd::Pid;

use crate::{FileOrder, FileReply, JournalSettings, Policy, Reason};
use change_set::ChangeSet;
use processes::{Owner, Processes, Start};
pub use recorder::{Edit, Recorder};
pub use store::EMPTY_FOLDER;
use store::Store;
use writers::Writers;

/// How often the journal looks at what has been closed and at the disk, while files are being written and otherwise.
const BUSY_LOOK: Duration = Duration::from_millis(200);
const QUIET_LOOK: Duration = Duration::from_millis(500);
/// The sets that have ended may together have as many changes as this many full sets.
const MOST_FULL_SETS: usize = 4;

pub struct Journal {
    settings: JournalSettings,
    store: Store,
    processes: Processes,
    writers: Writers,
    workspaces: HashMap<String, Workspace>,
    /// By id, and so oldest first.
    ended: BTreeMap<u64, ChangeSet>,
}

struct Workspace {
    owner: Owner,
    id: u64,
    set: ChangeSet,
    /// False if its processes had no file open for writing at the last look, and have opened none since.
    may_hold_files: bool,
}

impl Journal {
    pub fn new(settings: JournalSettings) -> Self {
        let store = Store::new(&settings);
        Self {
            settings,
            store,
            processes: Processes::default(),
            writers: Writers::default(),
            workspaces: HashMap::new(),
            ended: BTreeMap::new(),
        }
    }

    pub fn add_stores(&mut self, paths: &[std::path::PathBuf]) {
        self.store.add_folders(paths);
    }

    /// Returns what records the thread's change to these places, unless none of them is in the journal.
    pub fn recorder(&mut self, policy: &Policy, thread: Pid, places: &[&Path]) -> Option<Recorder<'_>> {
        if self.workspaces.is_empty() || !places.iter().any(|place| covers(policy, place)) {
            return None;
        }
        let Some(mark) = self.processes.owner_of(thread, self.workspaces.values().map(|known| &known.owner)) else {
            // The thread may be of a copy that is about to take a worker's place.
            self.workspaces.values_mut().for_each(|workspace| workspace.may_hold_files = true);
            return None;
        };
        let workspace = self.workspaces.get_mut(mark)?;
        workspace.may_hold_files = true;
        if self.processes.is_earlier(thread, &workspace.owner) {
            // Its temp files are its own business.
            if places.iter().all(|place| place.starts_with(&self.settings.temp_root)) {
                return None;
            }
            let set = workspace.set.background();
            return set.has_room(self.settings.most_changes).then(|| Recorder::new(set, &mut self.store));
        }
        let Workspace { set, owner, .. } = workspace;
        let has_room = set.has_room(self.settings.most_changes);
        has_room.then(|| Recorder::new(set, &mut self.store).watching(&mut self.writers, owner))
    }

    /// Call after each of the supervisor's calls.
    pub fn after_call(&mut self) {
        self.writers.after_call();
    }

    pub fn obey(&mut self, order: FileOrder, policy: &Policy) -> FileReply {
        match order {
            FileOrder::Begin { workspace: mark, worker, set } => {
                let owner = Owner { mark, worker: Pid::from_raw(worker), since: Start::now() };
                return self.begin(owner, set, policy);
            }
            FileOrder::End { workspace } => {
                let reply = self.end(&workspace);
                self.writers.keep_only(&workspace, &HashSet::new());
                return reply;
            }
            FileOrder::Pause { workspace } => {
                if let Some(workspace) = self.workspaces.get_mut(&workspace) {
                    workspace.set.is_active = false;
                    if workspace.set.has_open_files() {
                        let open = self.processes.written_files(&workspace.owner, policy);
                        workspace.may_hold_files = !open.is_empty();
                        workspace.set.pause(&open);
                    }
                    workspace.check_writers(&mut self.writers);
                    workspace.set.background.iter_mut().for_each(|set| set.stamp_closed(&[]));
                    self.store.give_way();
                    let mut reply = summary::of(&workspace.set, &self.settings);
                    for set in self.ended.values_mut().filter(|set| set.workspace == workspace.owner.mark) {
                        reply.dropped.extend(set.take_dropped(self.store.drop_count(), self.settings.most_names));
                    }
                    return reply;
                }
            }
            FileOrder::Resume { workspace } => {
                if let Some(workspace) = self.workspaces.get_mut(&workspace) {
                    workspace.check_writers(&mut self.writers);
                    workspace.set.resume();
                }
            }
            FileOrder::Revert { set, loss } => return self.revert(set, loss, policy),
            FileOrder::Forget { set } => drop(self.ended.remove(&set)),
        }
        FileReply::default()
    }

    /// How long until [`Journal::look`] is due.
    pub fn time_to_next_look(&self) -> Option<Duration> {
        if self.workspaces.values().any(|workspace| workspace.set.is_active) {
            return Some(BUSY_LOOK);
        }
        // A program in the background can write at any time.
        (!self.workspaces.is_empty() || !self.ended.is_empty()).then_some(QUIET_LOOK)
    }

    /// Stamps the files that have been closed, so that a person's edit during a long step is not taken for R's.
    pub fn look(&mut self, policy: &Policy) {
        for workspace in self.workspaces.values_mut().filter(|workspace| workspace.set.is_writing()) {
            workspace.set.stamp_closed(&self.processes.written_files(&workspace.owner, policy));
            workspace.check_writers(&mut self.writers);
        }
        self.writers.catch_up();
        self.store.give_way();
    }

    /// Removes the store.
    pub fn close(&mut self) {
        self.store.close();
        self.workspaces.clear();
        self.ended.clear();
    }

    fn begin(&mut self, owner: Owner, id: u64, policy: &Policy) -> FileReply {
        let previous = self.workspaces.get(&owner.mark);
        let may_hold_files = previous.is_none_or(|known| known.may_hold_files || known.owner.worker != owner.worker);
        let mut reply = self.end(&owner.mark);
        let mut set = ChangeSet::new(owner.mark.clone(), self.store.next_number());
        let open = if may_hold_files { self.processes.written_files(&owner, policy) } else { Vec::new() };
        for written in &open {
            let edit = if written.only_appends { Edit::Append } else { Edit::Write };
            Recorder::new(&mut set, &mut self.store).watching(&mut self.writers, &owner).edit(
                &written.place,
                written.inode,
                edit,
            );
        }
        set.note_mapped(&open);
        self.writers.keep_only(&owner.mark, &set.watched_files());
        self.writers.catch_up();
        reply.holds_files = !open.is_empty();
        self.workspaces.insert(owner.mark.clone(), Workspace { owner, id, set, may_hold_files: !open.is_empty() });
        reply
    }

    fn end(&mut self, mark: &str) -> FileReply {
        self.processes.forget_owners();
        let Some(Workspace { id, mut set, owner, .. }) = self.workspaces.remove(mark) else {
            return FileReply::default();
        };
        set.stamp_closed(&[]);
        set.note_shared(&self.writers.take_shared(&owner));
        set.end(&mut self.store);
        let reply = summary::of(&set, &self.settings);
        if reply.has_changes {
            self.ended.insert(id, set);
        }
        while self.ended.values().map(ChangeSet::len).sum::<usize>() > MOST_FULL_SETS * self.settings.most_changes {
            self.ended.pop_first();
        }
        reply
    }

    fn revert(&mut self, id: u64, loss: Option<Reason>, policy: &Policy) -> FileReply {
        let Some(set) = self.ended.remove(&id) else {
            return FileReply { is_incomplete: true, ..FileReply::default() };
        };
        // Nothing gives way to this set, since the older sets may be the next to be reverted.
        let mut inverse = ChangeSet::new(set.workspace.clone(), 0);
        let (mut left, loss) = revert::run(&set, loss, Recorder::new(&mut inverse, &mut self.store), policy);
        background::give_back(&set, &mut left, Recorder::new(&mut inverse, &mut self.store), policy);
        inverse.end(&mut self.store);
        let reply = summary::of_revert(&inverse, &left, set.is_full, &self.settings);
        self.ended.insert(id, inverse);
        FileReply { loss, ..reply }
    }
}

impl Workspace {
    fn check_writers(&mut self, writers: &mut Writers) {
        self.set.note_shared(&writers.take_shared(&self.owner));
        writers.keep_only(&self.owner.mark, &self.set.watched_files());
    }
}

/// The sandbox's library and cache are left out, since the project's other sessions use them too.
fn covers(policy: &Policy, place: &Path) -> bool {
    let JournalSettings { temp_root, own_prefix, .. } = &policy.journal;
    if !place.starts_with(temp_root) {
        return !policy.is_own(place);
    }
    let is_in_temp_folder = || place.parent().and_then(Path::file_name).is_some_and(|name| policy.is_temp_name(name));
    let has_own_name = place.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(own_prefix.as_bytes()));
    !(has_own_name && is_in_temp_folder())
}
