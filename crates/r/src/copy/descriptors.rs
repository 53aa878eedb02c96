//! What R has open at a checkpoint. A fork shares every descriptor with the original, so each must be made anew in a copy
//! or be put out of use.
//!
//! `unsafe`: R's descriptors are known only by number, and other code owns them.
#![allow(unsafe_code)]

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, SpliceFFlags, fcntl, tee};
use nix::libc;
use nix::unistd::{Whence, lseek};

use crate::libr::sys::{R_InputHandlers, removeInputHandler};

/// More than a library's wake-up pipe ever holds.
const MOST_PIPE_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
struct Descriptor {
    number: RawFd,
    flags: OFlag,
    closes_on_exec: bool,
}

#[derive(Default)]
pub struct OpenFiles {
    /// Files and folders that are only read, each with its place. A copy opens them again and goes on from there.
    read: Vec<(Descriptor, u64)>,
    /// Pipes with both ends in this process, by which a library wakes itself, each with what it holds.
    own_pipes: Vec<(Vec<Descriptor>, Vec<u8>)>,
    /// All else, with its kind and its name. It can't be used by two processes without harm.
    lost: Vec<(Descriptor, &'static str, String)>,
}

impl OpenFiles {
    /// Leaves out the standard streams, and the descriptors in `own`.
    pub fn list(own: &[RawFd]) -> io::Result<Self> {
        refuse_shared_memory()?;
        // What R has written so far belongs in its files, even if this process is killed before it closes them.
        // SAFETY: a null stream means all of them.
        unsafe { libc::fflush(std::ptr::null_mut()) };

        let numbers: Vec<RawFd> =
            fs::read_dir("/proc/self/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
        let mut files = Self::default();
        let mut pipes: HashMap<u64, Vec<Descriptor>> = HashMap::new();
        // The listing's own descriptor is closed by now, and so can't be described.
        for descriptor in
            numbers.into_iter().filter(|number| *number > 2 && !own.contains(number)).filter_map(Descriptor::of)
        {
            let Ok(file) = fs::metadata(descriptor.path()) else { continue };
            let kind = file.file_type();
            let name = || fs::read_link(descriptor.path()).unwrap_or_default().to_string_lossy().into_owned();
            // A device such as /dev/urandom has no place to share, and a bare path can't be read or written.
            if kind.is_char_device() && !descriptor.borrow().is_terminal() || descriptor.flags.contains(OFlag::O_PATH) {
                continue;
            } else if kind.is_fifo() {
                pipes.entry(file.ino()).or_default().push(descriptor);
            } else if kind.is_socket() {
                files.lost.push((descriptor, "socket", name()));
            } else if !(kind.is_file() || kind.is_dir()) || name().starts_with("anon_inode:") {
                files.lost.push((descriptor, "other", name()));
            } else if descriptor.is_written() {
                descriptor.refuse_write_lock(&name())?;
                files.lost.push((descriptor, "file", name()));
            } else {
                files.read.push((descriptor, lseek(descriptor.borrow(), 0, Whence::SeekCur).unwrap_or(0) as u64));
            }
        }
        for (inode, ends) in pipes {
            match ends.iter().find(|end| !end.is_written()).filter(|_| ends.iter().any(Descriptor::is_written)) {
                Some(reader) => files.own_pipes.push((ends.clone(), peek(*reader)?)),
                None => files.lost.extend(ends.iter().map(|end| (*end, "pipe", format!("pipe:[{inode}]")))),
            }
        }
        Ok(files)
    }

    pub fn lost(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.lost.iter().map(|(_, kind, name)| (*kind, name.as_str()))
    }

    /// For a checkpoint, which must not keep a socket, a pipe or a lock open after the original has closed it. The numbers
    /// stay taken, by descriptors on which every use fails, so that old code can't reach a file that is opened later.
    pub fn let_go_of_lost(&self) {
        let Ok(unusable) = File::options().read(true).custom_flags(libc::O_PATH).open("/dev/null") else { return };
        for (descriptor, ..) in &self.lost {
            let _ = descriptor.replace_with(&unusable);
            stop_listening_to(descriptor.number);
        }
    }

    /// For a woken copy.
    pub fn make_own(&self) -> io::Result<()> {
        for (descriptor, place) in &self.read {
            // This path reaches the file even if it has been renamed or deleted.
            let mut file = File::open(descriptor.path())?;
            let _ = file.seek(SeekFrom::Start(*place));
            descriptor.replace_with(&file)?;
        }
        for (ends, content) in &self.own_pipes {
            let (reader, mut writer) = io::pipe()?;
            writer.write_all(content)?;
            for end in ends {
                if end.is_written() { end.replace_with(&writer) } else { end.replace_with(&reader) }?;
                fcntl(end.borrow(), FcntlArg::F_SETFL(end.flags))?;
            }
        }
        Ok(())
    }
}

impl Descriptor {
    fn of(number: RawFd) -> Option<Self> {
        // SAFETY: these calls only ask about the number.
        let [flags, own_flags] =
            [libc::F_GETFL, libc::F_GETFD].map(|question| unsafe { libc::fcntl(number, question) });
        let closes_on_exec = FdFlag::from_bits_retain(own_flags).contains(FdFlag::FD_CLOEXEC);
        (flags >= 0).then(|| Self { number, flags: OFlag::from_bits_retain(flags), closes_on_exec })
    }

    fn borrow(&self) -> BorrowedFd<'_> {
        // SAFETY: the number is open, and nothing closes it while R's thread is in this module.
        unsafe { BorrowedFd::borrow_raw(self.number) }
    }

    fn path(&self) -> String {
        format!("/proc/self/fd/{}", self.number)
    }

    fn is_written(&self) -> bool {
        self.flags & OFlag::O_ACCMODE != OFlag::O_RDONLY
    }

    /// Such a lock marks a transaction. A copy would believe that it held the lock, and to give up the transaction it would
    /// delete the journal that the original relies on.
    fn refuse_write_lock(&self, name: &str) -> io::Result<()> {
        let about = fs::read_to_string(format!("/proc/self/fdinfo/{}", self.number))?;
        if about.lines().any(|line| line.starts_with("lock:") && line.contains(" WRITE ")) {
            return Err(io::Error::other(format!("R has a file locked for writing ({name})")));
        }
        Ok(())
    }

    fn replace_with(&self, other: &impl AsRawFd) -> io::Result<()> {
        let flags = if self.closes_on_exec { libc::O_CLOEXEC } else { 0 };
        // SAFETY: the number stays open, so its owner can still close it.
        if unsafe { libc::dup3(other.as_raw_fd(), self.number, flags) } < 0 {
            Err(io::Error::last_os_error())
        } else {
            Ok(())
        }
    }
}

/// Returns what a pipe holds, and leaves it there.
fn peek(reader: Descriptor) -> io::Result<Vec<u8>> {
    let (mut copy, writer) = io::pipe()?;
    let _ = tee(reader.borrow(), &writer, MOST_PIPE_BYTES, SpliceFFlags::SPLICE_F_NONBLOCK);
    drop(writer);
    let mut content = Vec::new();
    copy.read_to_end(&mut content).map(|_| content)
}

/// A handler on an unusable descriptor would make every wait of R's event loop fail.
fn stop_listening_to(number: RawFd) {
    // SAFETY: this is R's thread, and the next handler is read before R frees this one.
    unsafe {
        let mut next = R_InputHandlers;
        while let Some(input) = next.as_mut() {
            next = input.next;
            if input.descriptor == number && input.handler.is_some() {
                removeInputHandler(&raw mut R_InputHandlers, input);
            }
        }
    }
}

/// Memory that is mapped for sharing would not go back, and a copy's writes would reach the original. SQLite's is
/// harmless, since it takes a lock on the database before it writes there, and a copy can't.
fn refuse_shared_memory() -> io::Result<()> {
    let maps = String::from_utf8_lossy(&fs::read("/proc/self/maps")?).into_owned();
    let is_shared =
        |line: &&str| line.split(' ').nth(1) == Some("rw-s") && !line.trim_end_matches(" (deleted)").ends_with("-shm");
    match maps.lines().find(is_shared) {
        Some(line) => Err(io::Error::other(format!(
            "R has shared memory mapped ({})",
            line.splitn(6, ' ').last().unwrap_or_default().trim()
        ))),
        None => Ok(()),
    }
}
