//! Whether anyone else may have written to a file while a workspace had it open for writing.
//!
//! The kernel doesn't tell an ordinary user who wrote to a file, but no one writes without opening it. A lease shows who
//! has the file open when the workspace opens it, and inotify reports each opening from then on. The supervisor knows the
//! workspace's own. Any other must turn out to be for reading: it is closed as such, or `/proc` shows it as such.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::unistd::Pid;

use super::file::{self, Held, Inode, Use};
use super::processes::{self, Holders, Owner};

/// A descriptor that is being opened or closed is in inotify's count but not in `/proc`, so one look may not settle it.
const MOST_LOOKS: usize = 4;
const BETWEEN_LOOKS: Duration = Duration::from_millis(1);
/// A call causes only a few events, and inotify holds 16,384 of them.
const CALLS_PER_READ: usize = 64;

#[derive(Default)]
pub struct Writers {
    /// A user can have only so many, so it is made when it is first needed.
    inotify: Option<Inotify>,
    /// A file has a tally for each workspace that is writing it.
    files: HashMap<WatchDescriptor, Vec<Tally>>,
    folders: HashSet<WatchDescriptor>,
    /// The folder of the file that was watched last, since the next new file is likely to be there too.
    last_folder: Option<(PathBuf, WatchDescriptor)>,
    calls_since_read: usize,
    /// The files whose tallies the current call has touched.
    touched: Vec<WatchDescriptor>,
}

/// Whether a set can learn who else opens one of its files.
#[derive(Clone, Copy, PartialEq)]
pub enum Watch {
    On(WatchDescriptor),
    Failed,
}

struct Tally {
    mark: String,
    inode: Inode,
    folder: WatchDescriptor,
    /// The openings that are not the workspace's for writing, less those that have been closed after reading.
    others: usize,
    /// The lowest that `others` has been since it was last compared with `/proc`, and whether it has moved at all.
    lowest: usize,
    has_moved: bool,
    /// `others` stays this high until the current call ends. Before Linux 6.10, closing a [`Held`] counts as a reader's.
    floor: usize,
    /// The workspace's openings that inotify is about to report.
    expected: usize,
    closed_writers: usize,
    /// How many of `others` were reading when the tally began.
    first_readers: usize,
    /// The workspace's openings for writing, less every closing after writing. Another writer's closing takes it too low.
    balance: isize,
    /// Where there are no leases, the workspace's openings so far. Any further closing is by an earlier writer.
    unleased_openings: Option<usize>,
    has_lost_events: bool,
}

impl Writers {
    /// Call before the file is kept. `is_new` means that the workspace has just made it.
    pub fn watch(&mut self, owner: &Owner, place: &Path, held: &Held, is_new: bool) -> Watch {
        self.try_watch(owner, place, held, is_new).map_or(Watch::Failed, Watch::On)
    }

    /// The supervisor is about to open the file for the workspace to write.
    pub fn expect_opening(&mut self, owner: &Owner, watch: Watch) {
        let Watch::On(file) = watch else { return };
        // The supervisor may just have opened the file to copy it.
        self.read_events();
        for tally in self.files.get_mut(&file).into_iter().flatten().filter(|tally| tally.mark == owner.mark) {
            tally.expected += 1;
            tally.unleased_openings = tally.unleased_openings.map(|count| count + 1);
        }
        self.touched.push(file);
    }

    /// Call after each of the supervisor's calls. Events can wait, unless the call has opened a file that is watched.
    pub fn after_call(&mut self) {
        self.calls_since_read += 1;
        if !self.touched.is_empty() || self.calls_since_read >= CALLS_PER_READ {
            self.catch_up();
        }
    }

    /// Call when a folder may have been moved or removed, so that another can be at its place.
    pub fn forget_last_folder(&mut self) {
        self.last_folder = None;
    }

    /// Call after each order, once the supervisor has let go of its files.
    pub fn catch_up(&mut self) {
        self.calls_since_read = 0;
        self.read_events();
        for file in self.touched.drain(..) {
            for tally in self.files.get_mut(&file).into_iter().flatten() {
                (tally.expected, tally.floor) = (0, 0);
            }
        }
    }

    /// Returns the workspace's files that someone else may have had open for writing since the last call.
    pub fn take_shared(&mut self, owner: &Owner) -> HashSet<WatchDescriptor> {
        self.catch_up();
        let mut shared = HashSet::new();
        let mut doubted = HashMap::new();
        for (file, tally) in self.tallies(owner) {
            let has_earlier_writer = tally.unleased_openings.is_some_and(|count| tally.closed_writers > count);
            if tally.has_lost_events || has_earlier_writer {
                shared.insert(file);
            }
            if tally.others > 0 || tally.has_lost_events || tally.unleased_openings.is_some() {
                doubted.insert(file, tally.inode);
            }
        }
        let mut holders = HashMap::new();
        for look in 0..MOST_LOOKS {
            if doubted.is_empty() {
                break;
            } else if look > 0 {
                std::thread::sleep(BETWEEN_LOOKS);
                self.read_events();
            }
            self.tallies(owner).for_each(|(_, tally)| (tally.lowest, tally.has_moved) = (tally.others, false));
            holders.extend(processes::holders_of(&doubted.values().copied().collect()));
            self.read_events();
            for (file, tally) in self.tallies(owner) {
                let Some(found) = doubted.get(&file).and_then(|inode| holders.get(inode)) else { continue };
                if count_strangers(&found.writers, owner) > 0 {
                    shared.insert(file);
                    doubted.remove(&file);
                } else if tally.lowest == 0 || (!tally.has_moved && tally.others <= tally.count_readers(found)) {
                    doubted.remove(&file);
                }
            }
        }
        shared.extend(doubted.into_keys());

        // The writers that have gone must not count against what the workspace writes from here on.
        for (file, tally) in self.tallies(owner) {
            let closed = std::mem::take(&mut tally.closed_writers);
            tally.unleased_openings = tally.unleased_openings.map(|count| count.saturating_sub(closed));
            if let Some(found) = holders.get(&tally.inode).filter(|_| shared.contains(&file)) {
                let unseen = if std::mem::take(&mut tally.has_lost_events) { 0 } else { tally.others };
                tally.others =
                    unseen.saturating_sub(closed).max(found.readers + count_strangers(&found.writers, owner));
            }
        }
        shared
    }

    /// Stops watching the workspace's other files.
    pub fn keep_only(&mut self, mark: &str, needed: &HashSet<WatchDescriptor>) {
        let Some(inotify) = &self.inotify else { return };
        self.files.retain(|file, tallies| {
            tallies.retain(|tally| tally.mark != mark || needed.contains(file));
            if tallies.is_empty() {
                let _ = inotify.rm_watch(*file);
            }
            !tallies.is_empty()
        });
        let folders: HashSet<_> = self.files.values().flatten().map(|tally| tally.folder).collect();
        for folder in self.folders.difference(&folders) {
            let _ = inotify.rm_watch(*folder);
        }
        (self.folders, self.last_folder) = (folders, None);
        // Each removal has queued an event, and many would leave no room for those that matter.
        self.drain();
    }

    fn try_watch(&mut self, owner: &Owner, place: &Path, held: &Held, is_new: bool) -> Option<WatchDescriptor> {
        if self.inotify.is_none() {
            self.inotify = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC).ok();
        }
        let inotify = self.inotify.as_ref()?;
        let events = AddWatchFlags::IN_OPEN | AddWatchFlags::IN_CLOSE;
        // inotify merges an event with an equal one just before it. The folder's copy of each event keeps the file's apart.
        let parent = place.parent()?;
        let folder = match &self.last_folder {
            Some((last, folder)) if is_new && last.as_os_str() == parent.as_os_str() => *folder,
            _ => {
                let folder = inotify.add_watch(parent, events | AddWatchFlags::IN_ONLYDIR).ok()?;
                self.folders.insert(folder);
                self.last_folder = Some((parent.to_owned(), folder));
                folder
            }
        };
        // A path through `/proc` is slower. A new file that someone has replaced already is left alone in any case.
        let file = match is_new {
            true => inotify.add_watch(place, events | AddWatchFlags::IN_DONT_FOLLOW),
            false => inotify.add_watch(&held.link(), events),
        };
        let file = file.ok()?;
        if self.files.entry(file).or_default().iter().any(|tally| tally.mark == owner.mark) {
            return Some(file);
        }

        let tally = Tally {
            mark: owner.mark.clone(),
            inode: held.inode(),
            folder,
            others: 0,
            lowest: 0,
            has_moved: false,
            floor: 0,
            expected: 0,
            closed_writers: 0,
            first_readers: 0,
            balance: 0,
            unleased_openings: None,
            has_lost_events: false,
        };
        self.files.get_mut(&file)?.push(tally);
        if !is_new {
            self.count_holders(owner, file, held);
        }
        Some(file)
    }

    /// Begins the file's newest tally with those who have the file open already.
    fn count_holders(&mut self, owner: &Owner, file: WatchDescriptor, held: &Held) -> Option<()> {
        for _ in 0..MOST_LOOKS {
            let found = File::open(held.link()).ok().and_then(|probe| file::find_use(&probe));
            self.read_events();
            let tally = self.files.get_mut(&file)?.last_mut()?;
            (tally.has_moved, tally.floor, tally.unleased_openings) = (false, 0, found.is_none().then_some(0));
            if matches!(found, None | Some(Use::Unused)) {
                break;
            }
            let holders = processes::holders_of(&[held.inode()].into()).remove(&held.inode())?;
            self.read_events();
            let tally = self.files.get_mut(&file)?.last_mut()?;
            // The writer is another user's, or is outside this container.
            let is_hidden = found == Some(Use::Written) && holders.writers.is_empty();
            let count = holders.readers + count_strangers(&holders.writers, owner) + usize::from(is_hidden);
            if !tally.has_moved {
                (tally.others, tally.floor, tally.first_readers) = (count, count, holders.readers);
                break;
            }
            // A reader that came or went meanwhile must not be counted for good, nor a writer be missed.
            tally.others = tally.others.max(count - holders.readers);
        }
        self.touched.push(file);
        Some(())
    }

    fn tallies(&mut self, owner: &Owner) -> impl Iterator<Item = (WatchDescriptor, &mut Tally)> {
        let all = self.files.iter_mut().flat_map(|(file, tallies)| tallies.iter_mut().map(|tally| (*file, tally)));
        all.filter(|(_, tally)| tally.mark == owner.mark)
    }

    fn read_events(&mut self) {
        if !self.files.is_empty() {
            self.drain();
        }
    }

    fn drain(&mut self) {
        while let Some(events) = self.inotify.as_ref().and_then(|inotify| inotify.read_events().ok()) {
            for event in events {
                if event.mask.contains(AddWatchFlags::IN_Q_OVERFLOW) {
                    self.files.values_mut().flatten().for_each(|tally| tally.has_lost_events = true);
                }
                self.files.get_mut(&event.wd).into_iter().flatten().for_each(|tally| tally.count(event.mask));
            }
        }
    }
}

impl Tally {
    /// One of the first readers can leave `/proc` with no closing, if a checkpoint or a mapping shares its opening. arrow's do. So
    /// they are all taken to be there still, provided that no writer but the workspace has closed the file.
    fn count_readers(&self, found: &Holders) -> usize {
        let is_balanced = self.balance >= found.written_descriptors.len() as isize;
        found.readers + if is_balanced { self.first_readers } else { 0 }
    }

    fn count(&mut self, event: AddWatchFlags) {
        match event {
            AddWatchFlags::IN_OPEN if self.expected > 0 => {
                (self.expected, self.balance) = (self.expected - 1, self.balance + 1)
            }
            AddWatchFlags::IN_OPEN => self.others += 1,
            AddWatchFlags::IN_CLOSE_NOWRITE => self.others = self.others.saturating_sub(1).max(self.floor),
            AddWatchFlags::IN_CLOSE_WRITE => {
                (self.closed_writers, self.balance) = (self.closed_writers + 1, self.balance - 1)
            }
            _ => return,
        }
        (self.lowest, self.has_moved) = (self.lowest.min(self.others), true);
    }
}

fn count_strangers(writers: &[Pid], owner: &Owner) -> usize {
    writers.iter().filter(|pid| owner.is_stranger(**pid)).count()
}
