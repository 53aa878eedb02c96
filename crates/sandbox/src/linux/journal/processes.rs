//! Which workspace a confined process belongs to, and which files a workspace has open for writing.
//!
//! A process could pass for another workspace's, or for a checkpoint. It would only spoil the undo of its own changes,
//! since the workspaces of one guard share a sandbox.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fmt::Display;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirEntryExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use nix::libc;
use nix::unistd::{Pid, getpid, getsid};

use super::file::{Held, Inode, inode_of};
use crate::Policy;

/// The name that a checkpoint takes in `crates/r`. A checkpoint writes nothing, and its mappings are slow to read.
const CHECKPOINT_NAME: &[u8] = b"arf-checkpoint";

/// A workspace's processes are those in its worker's session, those with its mark, and their descendants.
/// Those that began before `since`, and their descendants, work for an earlier step, so a set has their changes apart.
pub struct Owner {
    pub mark: String,
    pub worker: Pid,
    pub since: LazyStart,
}

/// When a process began, in the kernel's ticks. Within one tick, the pids give the order.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Start(u64, i32);

type LazyStart = LazyLock<Start, Box<dyn FnOnce() -> Start + Send>>;

pub struct WrittenFile {
    pub place: PathBuf,
    pub inode: Inode,
    pub only_appends: bool,
    pub is_mapped: bool,
    /// A process other than the worker has it open only for writing.
    pub is_background_output: bool,
}

/// Those that have a file open, of all the processes that this user may look into.
#[derive(Default)]
pub struct Holders {
    pub readers: usize,
    pub writers: Vec<Pid>,
    /// The numbers of the writers' descriptors. A fork has its parent's opening under the same number, so that counts once.
    pub written_descriptors: HashSet<OsString>,
}

#[derive(Default)]
pub struct Processes {
    /// The mark of each session that has been looked up since the workspaces last changed.
    marks: HashMap<Pid, Option<String>>,
    /// Whether each thread that has been looked up since then works for an earlier step.
    earlier: HashMap<Pid, bool>,
    /// The processes that are not confined, each with the inode of its folder in `/proc`, since a pid can be reused.
    outsiders: HashSet<(Pid, u64)>,
}

impl Processes {
    /// Returns the mark of the thread's workspace.
    pub fn owner_of<'a>(&mut self, thread: Pid, owners: impl Iterator<Item = &'a Owner> + Clone) -> Option<&String> {
        let find = || {
            let owner = lineage(thread).find_map(|pid| owners.clone().find(|owner| owner.has(pid)));
            owner.map(|owner| owner.mark.clone())
        };
        self.marks.entry(getsid(Some(thread)).ok()?).or_insert_with(find).as_ref()
    }

    pub fn is_earlier(&mut self, thread: Pid, owner: &Owner) -> bool {
        let look_up = || process_of(thread).is_none_or(|pid| owner.is_earlier(pid));
        thread != owner.worker && *self.earlier.entry(thread).or_insert_with(look_up)
    }

    pub fn forget_owners(&mut self) {
        self.marks.clear();
        self.earlier.clear();
    }

    pub fn written_files(&mut self, owner: &Owner, policy: &Policy) -> Vec<WrittenFile> {
        let mut files = Vec::new();
        let mut seen = HashSet::new();
        // A process may hand a descriptor to a new child and close its own, between the list and the look at it.
        for _ in 0..2 {
            for pid in self.confined(&mut seen) {
                if lineage(pid).any(|ancestor| owner.has(ancestor)) && !owner.is_earlier(pid) {
                    // A file can be mapped and then closed, so the descriptors are read first.
                    add_descriptors(pid, pid == owner.worker, &mut files);
                    add_mappings(pid, &mut files);
                }
            }
        }
        files.retain(|file| super::covers(policy, &file.place) && policy.check_write(&file.place).is_ok());
        files
    }

    /// Lists the confined processes that are neither checkpoints nor in `seen`.
    fn confined(&mut self, seen: &mut HashSet<Pid>) -> Vec<Pid> {
        let listed = fs::read_dir("/proc").into_iter().flatten().flatten();
        let all =
            listed.filter_map(|entry| Some((Pid::from_raw(entry.file_name().to_str()?.parse().ok()?), entry.ino())));
        let (mut confined, mut outsiders) = (Vec::new(), HashSet::new());
        // Parents are mostly listed before their children, which then need no walk through their ancestors.
        let mut outside_parents = HashSet::new();
        for process @ (pid, _) in all {
            let has_outside_parent = || read_status(pid).is_some_and(|(_, parent)| outside_parents.contains(&parent));
            if self.outsiders.contains(&process) || has_outside_parent() || is_outsider(pid) {
                outsiders.insert(process);
                outside_parents.extend(Some(pid).filter(|pid| *pid != getpid()));
            } else if seen.insert(pid) && read_status(pid).is_some_and(|(name, _)| name != CHECKPOINT_NAME) {
                confined.push(pid);
            }
        }
        self.outsiders = outsiders;
        confined
    }
}

impl Start {
    /// A new thread gets its time and its id from the same sources as a new process, and has them before it runs. Few steps
    /// need them, so none waits for the thread until it does.
    pub fn now() -> LazyStart {
        let thread = std::thread::Builder::new().spawn(|| Self::of("thread-self"));
        // If that fails, every process counts as an earlier one, whose files are left alone.
        LazyLock::new(Box::new(|| thread.ok().and_then(|thread| thread.join().ok()?).unwrap_or(Self(u64::MAX, 0))))
    }

    fn of(process: impl Display) -> Option<Self> {
        let status = fs::read(format!("/proc/{process}/stat")).ok()?;
        let status = String::from_utf8_lossy(&status);
        // The name, which can hold anything, is the second field, and the time is the twenty-second.
        let ticks = status.rsplit_once(')')?.1.split_ascii_whitespace().nth(19)?.parse().ok()?;
        Some(Self(ticks, status.split_once(' ')?.0.parse().ok()?))
    }
}

impl Owner {
    /// Whether what the process writes is not the current step's doing. One that has ended writes nothing.
    pub fn is_stranger(&self, pid: Pid) -> bool {
        let is_ours = lineage(pid).any(|ancestor| self.has(ancestor)) && !self.is_earlier(pid);
        !is_ours && read_status(pid).is_some_and(|(name, _)| name != CHECKPOINT_NAME)
    }

    fn is_earlier(&self, pid: Pid) -> bool {
        lineage(pid).take_while(|pid| *pid != self.worker).filter_map(Start::of).any(|start| start < *self.since)
    }

    fn has(&self, pid: Pid) -> bool {
        let has_mark =
            |variables: Vec<u8>| variables.split(|byte| *byte == 0).any(|entry| entry == self.mark.as_bytes());
        pid == self.worker
            || getsid(Some(pid)) == Ok(self.worker)
            || fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_mark)
    }
}

/// Reads every process's descriptors, so it is slow.
pub fn holders_of(inodes: &HashSet<Inode>) -> HashMap<Inode, Holders> {
    let mut holders: HashMap<_, _> = inodes.iter().map(|inode| (*inode, Holders::default())).collect();
    let listed = fs::read_dir("/proc").into_iter().flatten().flatten();
    let all = listed.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).map(Pid::from_raw);
    // A child that has its parent's descriptor has not opened the file again.
    let mut readers = HashSet::new();
    // Each process with a file that it is known to hold.
    let mut known = HashSet::new();
    for pid in all.filter(|pid| *pid != getpid()) {
        let is_asleep = || read_status(pid).is_some_and(|(name, _)| name == CHECKPOINT_NAME);
        for entry in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
            // Asking for the file's own status could hang, if it is on a server that has gone.
            let Ok(about) = fs::read_to_string(Path::new(&format!("/proc/{pid}/fdinfo")).join(entry.file_name()))
            else {
                continue;
            };
            let number = about.lines().find_map(|line| line.strip_prefix("ino:")?.trim().parse().ok());
            if inodes.iter().any(|inode| Some(inode.1) == number)
                && let (Ok(link), Ok(status)) = (entry.metadata(), fs::metadata(entry.path()))
                && let Some(found) = holders.get_mut(&inode_of(&status))
            {
                known.insert((pid, inode_of(&status)));
                if link.mode() & libc::S_IWUSR != 0 {
                    found.writers.push(pid);
                    found.written_descriptors.insert(entry.file_name());
                } else if link.mode() & libc::S_IRUSR != 0 {
                    let is_inherited =
                        lineage(pid).any(|holder| readers.contains(&(holder, entry.file_name(), number)));
                    readers.insert((pid, entry.file_name(), number));
                    found.readers += usize::from(!is_inherited && !is_asleep());
                }
            }
        }
        // A mapping keeps its file open with no descriptor, as when R loads a library that it has just compiled. An
        // outsider's mapping doesn't count, since it can't show what the file was opened for.
        if !is_outsider(pid) && !is_asleep() {
            let is_wanted = |is_written: bool, number| !is_written && inodes.iter().any(|inode| inode.1 == number);
            for (_, inode) in mapped_files(pid, is_wanted) {
                let is_new = !lineage(pid).any(|holder| known.contains(&(holder, inode)));
                known.insert((pid, inode));
                holders.entry(inode).and_modify(|found| found.readers += usize::from(is_new));
            }
        }
    }
    holders
}

/// The process and its ancestors below the guard.
fn lineage(pid: Pid) -> impl Iterator<Item = Pid> {
    let parent = |pid: &Pid| Some(read_status(*pid)?.1).filter(|parent| parent.as_raw() != 0 && *parent != getpid());
    std::iter::successors(Some(pid), parent)
}

fn process_of(thread: Pid) -> Option<Pid> {
    let status = fs::read(format!("/proc/{thread}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    status.lines().find_map(|line| line.strip_prefix("Tgid:")?.trim().parse().ok()).map(Pid::from_raw)
}

/// A process whose ancestor ends while this looks is not taken for one.
fn is_outsider(pid: Pid) -> bool {
    pid == getpid() || lineage(pid).last().and_then(read_status).is_some_and(|(_, parent)| parent.as_raw() == 0)
}

/// Returns the process's name and its parent.
fn read_status(pid: Pid) -> Option<(Vec<u8>, Pid)> {
    let status = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let (start, end) = (status.iter().position(|byte| *byte == b'(')?, status.iter().rposition(|byte| *byte == b')')?);
    let parent = str::from_utf8(&status[end + 1..]).ok()?.split_ascii_whitespace().nth(1)?.parse().ok()?;
    Some((status[start + 1..end].to_vec(), Pid::from_raw(parent)))
}

fn add_descriptors(pid: Pid, is_worker: bool, files: &mut Vec<WrittenFile>) {
    for entry in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
        let describe = || {
            // The link's own mode says how the descriptor was opened.
            let mode = entry.metadata().ok().map(|link| link.mode()).filter(|mode| mode & libc::S_IWUSR != 0)?;
            let place = fs::read_link(entry.path()).ok().filter(|place| place.is_absolute())?;
            let status = fs::metadata(entry.path()).ok().filter(|status| status.is_file() && status.nlink() > 0)?;
            let about = fs::read_to_string(Path::new(&format!("/proc/{pid}/fdinfo")).join(entry.file_name())).ok()?;
            let flags =
                about.lines().find_map(|line| i32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok())?;
            let only_writes = mode & libc::S_IRUSR == 0;
            Some(WrittenFile {
                place,
                inode: inode_of(&status),
                only_appends: only_writes && flags & libc::O_APPEND != 0,
                is_mapped: false,
                is_background_output: only_writes && !is_worker,
            })
        };
        files.extend(describe());
    }
}

fn add_mappings(pid: Pid, files: &mut Vec<WrittenFile>) {
    for (place, inode) in mapped_files(pid, |is_written, _| is_written) {
        files.push(WrittenFile { place, inode, only_appends: false, is_mapped: true, is_background_output: false });
    }
}

/// `is_wanted` is given whether the mapping writes to its file, and the number of the file's inode.
fn mapped_files(pid: Pid, is_wanted: impl Fn(bool, u64) -> bool) -> Vec<(PathBuf, Inode)> {
    let maps = fs::read(format!("/proc/{pid}/maps")).unwrap_or_default();
    let describe = |line: &[u8]| {
        let mut fields = line.splitn(6, |byte| *byte == b' ');
        let is_written = matches!(fields.nth(1)?, [_, b'w', _, b's']);
        let number = str::from_utf8(fields.nth(2)?).ok()?.parse().ok()?;
        let path = Path::new(OsStr::from_bytes(fields.next()?.trim_ascii_start()));
        if !path.is_absolute() || !is_wanted(is_written, number) {
            return None;
        }
        let held = Held::at(path).ok().filter(|held| held.status.is_file())?;
        Some((path.to_owned(), held.inode()))
    };
    maps.split(|byte| *byte == b'\n').filter_map(describe).collect()
}
