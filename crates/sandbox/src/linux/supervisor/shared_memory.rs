//! POSIX shared memory and named semaphores, which the C library keeps as files directly in `/dev/shm`.
//!
//! Those of confined processes are kept in the sandbox's temp folder instead. So they have names of their own, no other
//! program's can be reached, and they go with that folder.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::fcntl::{OFlag, open};
use nix::libc;
use nix::sys::stat::Mode;
use nix::unistd::mkdtemp;

use super::Supervisor;
use super::call::{Answer, Call};
use super::paths::Given;

const FOLDER: &str = "/dev/shm";

impl Supervisor {
    pub(super) fn open_segment(&mut self, call: &Call, given: &Given, flags: i32, mode: u32) -> Option<Answer> {
        // LLVM's OpenMP opens the folder to learn whether there is shared memory.
        if given.path == Path::new(FOLDER) && flags & libc::O_DIRECTORY != 0 && !self.policy.can_read(&given.path) {
            let closes_on_exec = flags & libc::O_CLOEXEC != 0;
            return Some(settled(self.empty_folder().map(|file| Answer::Opened { file, closes_on_exec })));
        }
        // `shm_open` and `sem_open` pass one of these flags. An ordinary file is refused, since it would seem to be written and be lost.
        let segment = self.segment(call, given).filter(|_| flags & (libc::O_NOFOLLOW | libc::O_EXCL) != 0)?;
        Some(settled(self.open(call, segment, flags, mode)))
    }

    pub(super) fn link_segment(&mut self, call: &Call, from: &Given, to: &Given) -> Option<Answer> {
        let (from, to) = (self.segment(call, from)?, self.segment(call, to)?);
        Some(settled(self.link(call, from, to, 0)))
    }

    pub(super) fn remove_segment(&mut self, call: &Call, given: &Given) -> Option<Answer> {
        let segment = self.segment(call, given).filter(|segment| segment.find(false).is_ok())?;
        Some(settled(self.remove(call, segment, 0)))
    }

    /// It is removed at once, so nothing can be made in it.
    fn empty_folder(&self) -> nix::Result<OwnedFd> {
        let path = mkdtemp(&self.policy.journal.temp_root.join("XXXXXX"))?;
        let folder = open(&path, OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty());
        let _ = std::fs::remove_dir(path);
        folder
    }

    /// A user who allows the real folder gets the real one. The prefix keeps a segment out of the journal.
    fn segment(&self, call: &Call, given: &Given) -> Option<Given> {
        let path = &given.path;
        if path.parent() != Some(Path::new(FOLDER)) || self.policy.check_write(path).is_ok() {
            return None;
        }
        if self.policy.can_read(path) && path.exists() {
            return None;
        }
        let mut name = OsString::from(format!("{}shm-", self.policy.journal.own_prefix));
        name.push(path.file_name()?);
        Some(Given::new(call, libc::AT_FDCWD, self.policy.journal.temp_root.join(name)))
    }
}

/// An error can't be left to the kernel, which would look in the real folder.
fn settled(answer: nix::Result<Answer>) -> Answer {
    answer.unwrap_or_else(|errno| Answer::Done(Err(errno)))
}
