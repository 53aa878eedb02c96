//! Reading, copying and changing one file, without ever following a link.
//!
//! `unsafe`: reflinks, leases and the list of extended attributes have no wrappers.
#![allow(unsafe_code)]

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag, OpenHow, ResolveFlag, openat2};
use nix::libc;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::statfs::fstatfs;
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat};

/// The magic numbers of NFS, CIFS and SMB2.
const REMOTE_FILE_SYSTEMS: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

/// What other descriptors have a file open for.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    Unused,
    Read,
    Written,
}

/// A device and an inode's number.
pub type Inode = (u64, u64);

/// What tells one version of a file from another. It has no inode or ctime, since putting a file back changes those.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Stamp {
    pub mode: u32,
    pub size: u64,
    /// Seconds and nanoseconds.
    pub modified: (i64, i64),
}

/// All of a file's status that is put back.
#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    owner: (u32, u32),
    times: [TimeSpec; 2],
}

/// A file, folder or link that is held without being open for reading or writing, and its status when it was found.
pub struct Held {
    pub handle: File,
    pub status: Metadata,
}

impl Stamp {
    /// A folder's size and time change with its entries, and a link is as it was made.
    pub fn of(status: &Metadata) -> Self {
        let (size, modified) =
            if status.is_dir() { (0, (0, 0)) } else { (status.len(), (status.mtime(), status.mtime_nsec())) };
        // Writing a file clears these bits, and they are never put back.
        Self { mode: status.mode() & !(libc::S_ISUID | libc::S_ISGID), size, modified }
    }

    pub fn is_folder(&self) -> bool {
        self.mode & libc::S_IFMT == libc::S_IFDIR
    }

    pub fn has_same_content(&self, other: &Self) -> bool {
        (self.size, self.modified) == (other.size, other.modified)
    }

    /// Whether the clock that stamps files may not have ticked since, so that another write would leave this stamp.
    pub fn is_recent(&self) -> bool {
        let (seconds, nanoseconds) = self.modified;
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        now.abs_diff(Duration::new(seconds.max(0) as u64, nanoseconds as u32)) < tick
    }
}

impl Attributes {
    pub fn of(status: &Metadata) -> Self {
        let times =
            [TimeSpec::new(status.atime(), status.atime_nsec()), TimeSpec::new(status.mtime(), status.mtime_nsec())];
        Self { mode: status.mode(), owner: (status.uid(), status.gid()), times }
    }
}

impl Held {
    pub fn at(place: &Path) -> io::Result<Self> {
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let how = OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
        Self::new(openat2(AT_FDCWD, place, how)?.into())
    }

    pub fn new(handle: File) -> io::Result<Self> {
        Ok(Self { status: handle.metadata()?, handle })
    }

    pub fn inode(&self) -> Inode {
        inode_of(&self.status)
    }

    pub fn stamp(&self) -> Stamp {
        Stamp::of(&self.status)
    }

    pub fn has_other_names(&self) -> bool {
        self.status.nlink() > 1 && !self.status.is_dir()
    }

    /// A path to this very file.
    pub fn link(&self) -> PathBuf {
        link_to(&self.handle)
    }

    /// It makes a read-only file writable, so the caller must then set the mode.
    pub fn open_to_write(&self) -> io::Result<File> {
        let open = || File::options().write(true).open(self.link());
        open().or_else(|_| {
            fs::set_permissions(self.link(), Permissions::from_mode(self.status.mode() & 0o777 | libc::S_IWUSR))?;
            open()
        })
    }

    /// Whoever may write another user's file may still not set its times or its owner, so only the mode must succeed.
    pub fn set_attributes(&self, attributes: &Attributes) -> io::Result<()> {
        let Attributes { mode, owner: (user, group), times: [accessed, modified] } = *attributes;
        let status = self.handle.metadata()?;
        if (user, group) != (status.uid(), status.gid()) {
            let _ = fchownat(
                &self.handle,
                "",
                Some(Uid::from_raw(user)),
                Some(Gid::from_raw(group)),
                AtFlags::AT_EMPTY_PATH,
            );
        }
        let _ = utimensat(AT_FDCWD, &self.link(), &accessed, &modified, UtimensatFlags::FollowSymlink);
        // As in the supervisor, no program comes to run with its owner's rights.
        let mode = if status.is_dir() { mode } else { mode & !(libc::S_ISUID | libc::S_ISGID) };
        if status.is_symlink() || mode == status.mode() {
            return Ok(());
        }
        fs::set_permissions(self.link(), Permissions::from_mode(mode & 0o7777))
    }
}

pub fn now() -> (i64, i64) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    (now.as_secs() as i64, now.subsec_nanos().into())
}

pub fn inode_of(status: &Metadata) -> Inode {
    (status.dev(), status.ino())
}

pub fn link_to(file: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

/// Has the target share the source's blocks, which Btrfs, XFS and ZFS can.
pub fn reflink(source: &File, target: &File) -> bool {
    // SAFETY: the argument is a descriptor's number.
    unsafe { libc::ioctl(target.as_raw_fd(), libc::FICLONE, source.as_raw_fd()) == 0 }
}

/// Makes `source`'s bytes the end of `target`, from `start` on. The target is cut only afterwards, since a process that
/// has it mapped would be killed for touching a page past its end.
pub fn write_from(source: &mut File, target: &mut File, start: u64) -> io::Result<()> {
    target.seek(SeekFrom::Start(start))?;
    let count = io::copy(source, target)?;
    target.set_len(start + count)
}

pub fn have_same_bytes(mut first: File, mut second: File) -> io::Result<bool> {
    let (mut left, mut right) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    loop {
        let count = first.read(&mut left)?;
        second.read_exact(&mut right[..count])?;
        if count == 0 || left[..count] != right[..count] {
            return Ok(count == 0);
        }
    }
}

/// Whether another inode could take this one's place unnoticed: it has no extended attribute, such as an ACL, and no
/// other descriptor has it open.
pub fn is_replaceable(file: &File) -> bool {
    // SAFETY: the buffer is empty.
    let has_attributes = unsafe { libc::flistxattr(file.as_raw_fd(), std::ptr::null_mut(), 0) > 0 };
    !has_attributes && find_use(file) == Some(Use::Unused)
}

/// Asks the kernel, which grants a write lease only to a file's one descriptor, and a read lease only if none can write.
/// `file` must be open only for reading. There are no leases on another user's file, nor on some file systems.
pub fn find_use(file: &File) -> Option<Use> {
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: each command takes a number.
    let control = |command, value: libc::c_int| Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) });
    // A broken lease sends a signal, so it gets one that is ignored.
    control(F_SETSIG, libc::SIGURG).ok()?;
    for (lease, found) in [(libc::F_WRLCK, Use::Unused), (libc::F_RDLCK, Use::Read)] {
        match control(libc::F_SETLEASE, lease) {
            Ok(_) => return control(libc::F_SETLEASE, libc::F_UNLCK).ok().map(|_| found),
            Err(Errno::EAGAIN) => {}
            Err(_) => return None,
        }
    }
    // NFS and SMB refuse a lease in the same way whenever the server has not delegated the file.
    let kind = fstatfs(file).ok()?.filesystem_type().0 as u32;
    (!REMOTE_FILE_SYSTEMS.contains(&kind)).then_some(Use::Written)
}
