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
use nix::unistd::{AccessFlags, access};

use super::super::journal::{EMPTY_FOLDER, Edit};
use super::super::without_links::open_without_links;
use super::call::{Answer, Call};
use super::paths::{Entry, Found, Given};
use super::{Supervisor, adopt_umask, harmless};
use crate::RefusalKind;

const HOSTS_FILE: &str = "/etc/hosts";
/// A checkpoint writes this, to be killed first when memory runs out.
const OOM_SCORE: &str = "/proc/self/oom_score_adj";

impl Supervisor {
    pub(super) fn open(&mut self, call: &Call, given: Given, flags: i32, mode: libc::mode_t) -> nix::Result<Answer> {
        if let Some(answer) = self.open_segment(call, &given, flags, mode) {
            return Ok(answer);
        }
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

        let given = self.name_caller(call, given)?;
        let is_exclusive = flags.contains(OFlag::O_CREAT | OFlag::O_EXCL);
        match given.find(!is_exclusive && !flags.contains(OFlag::O_NOFOLLOW)) {
            Ok(_) if is_exclusive => Err(Errno::EEXIST),
            Ok(found) => self.reopen(call, &given, found, flags, mode, writes),
            Err(Errno::ENOENT) if flags.contains(OFlag::O_CREAT) => {
                let entry = given.entry_through_links()?;
                self.vet_entry(call, &entry, self.policy.check_write(&entry.place))?;
                adopt_umask(call)?;
                Ok(opened(self.create(call, &entry, flags, mode), flags))
            }
            // The folder is behind a link such as `/proc/self/root`. The kernel would follow it, to a place that is unchecked.
            Err(Errno::ELOOP) if given.entry().err() == Some(Errno::ELOOP) => Ok(Answer::Done(Err(Errno::ELOOP))),
            Err(errno) => Err(errno),
        }
    }

    fn create(&mut self, call: &Call, entry: &Entry, flags: OFlag, mode: libc::mode_t) -> nix::Result<OwnedFd> {
        let open = |flags| openat(&entry.folder, entry.name.as_os_str(), flags | OFlag::O_NOFOLLOW, harmless(mode));
        // A file that someone else has just made must not be recorded as the caller's.
        let Ok(file) = open(flags | OFlag::O_EXCL) else { return open(flags) };
        if let Some(mut recorder) = self.recorder(call, &[&entry.place]) {
            recorder.made(&entry.place, file.try_clone().ok().map(File::from));
        }
        Ok(file)
    }

    fn reopen(
        &mut self,
        call: &Call,
        given: &Given,
        mut found: Found,
        flags: OFlag,
        mode: libc::mode_t,
        writes: bool,
    ) -> nix::Result<Answer> {
        let (place, kind) = (&found.place, found.kind()?);
        if !place.is_absolute() || kind == libc::S_IFLNK {
            return Ok(Answer::LeaveToKernel);
        }
        // Landlock keeps a process from others' files in `/proc`, and wouldn't if the supervisor opened them unchecked.
        if fstatfs(&found.file)?.filesystem_type() == PROC_SUPER_MAGIC {
            return Ok(if !writes && self.hides_proc() {
                self.open_in_proc(&found, flags)
            } else {
                Answer::LeaveToKernel
            });
        }
        if kind == libc::S_IFCHR
            && let Some(terminal) = self.terminals.open(call, &found, flags)
        {
            return Ok(opened(terminal, flags));
        }
        let readable = if self.policy.can_read(place) { Ok(()) } else { Err(RefusalKind::Read) };
        // A store can be in the project, where git and other programs that list everything must not stumble over it.
        if readable.is_err()
            && let Some(store) = place.ancestors().find(|folder| self.policy.is_store(folder))
        {
            let empty = open_without_links(&store.join(EMPTY_FOLDER)).filter(|_| store == place && !writes);
            let list = |empty| openat(empty, ".", OFlag::O_RDONLY | OFlag::O_DIRECTORY, Mode::empty());
            return Ok(opened(empty.ok_or(Errno::ENOENT).and_then(list), flags));
        }
        // The supervisor fails this itself, since Landlock knows of other sessions' temp folders only in `temp_parents`.
        if let Err(errno) = self.vet(call, place, place, if writes { self.policy.check_write(place) } else { readable })
        {
            return Ok(Answer::Done(Err(errno)));
        }

        let may_block = kind != libc::S_IFREG && kind != libc::S_IFDIR;
        if may_block && (!writes || self.policy.is_own(place)) {
            return Ok(Answer::LeaveToKernel);
        }
        if !flags.intersects(OFlag::O_TRUNC | OFlag::O_PATH) {
            self.report_use(call, RefusalKind::Opened, place);
        }
        if flags.contains(OFlag::O_TMPFILE) {
            adopt_umask(call)?;
        }
        if writes && kind == libc::S_IFREG && !flags.contains(OFlag::O_DIRECTORY) {
            found = self.record_opening(call, given, found, flags)?;
            if let Some(mut recorder) = self.recorder(call, &[&found.place]) {
                recorder.expect_opening(&found.place);
            }
        }
        let reopen =
            move || opened(open(&found.link(), (flags - OFlag::O_NOFOLLOW) | OFlag::O_NOCTTY, harmless(mode)), flags);
        Ok(if may_block { Answer::Later(Box::new(move |_| Ok(reopen()))) } else { reopen() })
    }

    /// Returns the file to open, which the journal may have put in the place of the one that was found.
    fn record_opening(&mut self, call: &Call, given: &Given, found: Found, flags: OFlag) -> nix::Result<Found> {
        if access(&found.link(), AccessFlags::W_OK).is_err() {
            return Ok(found);
        }
        let edit = match flags & (OFlag::O_TRUNC | OFlag::O_APPEND | OFlag::O_RDWR) {
            flags if flags.contains(OFlag::O_TRUNC) => Edit::ReplaceFrom(0),
            OFlag::O_APPEND => Edit::Append,
            _ => Edit::Write,
        };
        if edit == Edit::ReplaceFrom(0)
            && !given.is_descriptor()
            && let Some(mut recorder) = self.recorder(call, &[&found.place])
            && found.file.try_clone().is_ok_and(|file| recorder.replace_with_empty(&found.place, file.into()))
        {
            return Ok(Found { file: open_without_links(&found.place).ok_or(Errno::ENOENT)?, place: found.place });
        }
        self.record_edit(call, &found, edit);
        Ok(found)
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

pub(super) fn opened(file: nix::Result<OwnedFd>, flags: OFlag) -> Answer {
    match file {
        Ok(file) => Answer::Opened { file, closes_on_exec: flags.contains(OFlag::O_CLOEXEC) },
        Err(errno) => Answer::Done(Err(errno)),
    }
}
