//! Opening a file. Here and in `entries`, an `Err` leaves the call to the kernel, where Landlock denies what the policy does.

use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, open, openat};
use nix::libc;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::Mode;
use nix::sys::statfs::{PROC_SUPER_MAGIC, fstatfs};

use super::call::{Answer, Call};
use super::paths::{Found, Given};
use super::{Supervisor, adopt_umask, harmless};
use crate::RefusalKind;

const HOSTS_FILE: &str = "/etc/hosts";
/// A checkpoint writes this, to be killed first when memory runs out.
const OOM_SCORE: &str = "/proc/self/oom_score_adj";

impl Supervisor {
    pub(super) fn open(&self, call: &Call, given: Given, flags: i32, mode: libc::mode_t) -> nix::Result<Answer> {
        let flags = OFlag::from_bits_retain(flags);
        let writes = flags.intersects(OFlag::O_WRONLY | OFlag::O_RDWR | OFlag::O_TRUNC);
        let path = given.path.as_path();
        if !writes && path == Path::new(HOSTS_FILE) && self.network.has_names() {
            return Ok(opened(self.hosts_file(), flags));
        }
        if writes && path == Path::new(OOM_SCORE) {
            let own_score = format!("/proc/{}/oom_score_adj", call.thread);
            return Ok(opened(open(own_score.as_str(), OFlag::O_WRONLY, Mode::empty()), flags));
        }
        self.note_inspection(call, path);
        if path.as_os_str().is_empty() || (!writes && !flags.contains(OFlag::O_CREAT) && self.is_in_system(path)) {
            return Ok(Answer::LeaveToKernel);
        }

        let is_exclusive = flags.contains(OFlag::O_CREAT | OFlag::O_EXCL);
        match given.find(!is_exclusive && !flags.contains(OFlag::O_NOFOLLOW)) {
            Ok(_) if is_exclusive => Err(Errno::EEXIST),
            Ok(found) => self.reopen(call, found, flags, mode, writes),
            Err(Errno::ENOENT) if flags.contains(OFlag::O_CREAT) => {
                let entry = given.entry_through_links()?;
                self.vet_entry(call, &entry, self.policy.check_write(&entry.place))?;
                adopt_umask(call)?;
                let file = openat(&entry.folder, entry.name.as_os_str(), flags | OFlag::O_NOFOLLOW, harmless(mode));
                Ok(opened(file, flags))
            }
            // The folder is behind a link such as `/proc/self/root`. The kernel would follow it, to a place that is unchecked.
            Err(Errno::ELOOP) if given.entry().err() == Some(Errno::ELOOP) => Ok(Answer::Done(Err(Errno::ELOOP))),
            Err(errno) => Err(errno),
        }
    }

    fn reopen(&self, call: &Call, found: Found, flags: OFlag, mode: libc::mode_t, writes: bool) -> nix::Result<Answer> {
        let (place, kind) = (&found.place, found.kind()?);
        // Landlock keeps a process from others' files in `/proc`, and wouldn't if the supervisor opened them.
        if !place.is_absolute() || kind == libc::S_IFLNK || fstatfs(&found.file)?.filesystem_type() == PROC_SUPER_MAGIC
        {
            return Ok(Answer::LeaveToKernel);
        }
        let readable = if self.policy.can_read(place) { Ok(()) } else { Err(RefusalKind::Read) };
        // The supervisor fails this itself, since Landlock knows of other sessions' temp folders only in `temp_parents`.
        if let Err(errno) = self.vet(call, place, place, if writes { self.policy.check_write(place) } else { readable })
        {
            return Ok(Answer::Done(Err(errno)));
        }

        let may_block = kind != libc::S_IFREG && kind != libc::S_IFDIR;
        if may_block && (!writes || self.policy.is_own(place)) {
            return Ok(Answer::LeaveToKernel);
        }
        if flags.contains(OFlag::O_TMPFILE) {
            adopt_umask(call)?;
        }
        let reopen =
            move || opened(open(&found.link(), (flags - OFlag::O_NOFOLLOW) | OFlag::O_NOCTTY, harmless(mode)), flags);
        Ok(if may_block { Answer::Later(Box::new(move |_| Ok(reopen()))) } else { reopen() })
    }

    fn is_in_system(&self, path: &Path) -> bool {
        // What is deeper in `/proc` than a process's own entries can lead anywhere, as `/proc/self/fd/3` does.
        let may_leave_proc = path.starts_with("/proc") && path.iter().count() > 4;
        self.system_roots.iter().any(|root| path.starts_with(root))
            && !may_leave_proc
            && path.iter().all(|name| name != ".." && !self.policy.is_temp_name(name))
    }

    /// The process has no DNS, so this is how it learns an address for each host that it may reach.
    fn hosts_file(&self) -> nix::Result<OwnedFd> {
        let mut file = File::from(memfd_create("hosts", MFdFlags::MFD_CLOEXEC)?);
        let text = [self.network.hosts_lines().into_bytes(), std::fs::read(HOSTS_FILE).unwrap_or_default()].concat();
        file.write_all(&text).and_then(|()| file.rewind()).map_err(|_| Errno::EIO)?;
        Ok(file.into())
    }
}

fn opened(file: nix::Result<OwnedFd>, flags: OFlag) -> Answer {
    match file {
        Ok(file) => Answer::Opened { file, closes_on_exec: flags.contains(OFlag::O_CLOEXEC) },
        Err(errno) => Answer::Done(Err(errno)),
    }
}
