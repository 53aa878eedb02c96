//! Finding what a caller's path means. The result is held open, so that what is checked is what is then acted on.

use std::ffi::{OsStr, OsString};
use std::os::fd::{AsFd, AsRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, open, openat2, readlink, readlinkat};
use nix::libc;
use nix::sys::stat::{FileStat, Mode, fstat};

use super::call::Call;

const MOST_LINKS: usize = 40;

/// A path as a call gives it, with the descriptor of the folder that it is relative to.
pub struct Given {
    call: Call,
    folder: RawFd,
    pub path: PathBuf,
}

/// Something that exists.
pub struct Found {
    pub file: OwnedFd,
    /// Where it really is. For a pipe, a socket or the like, that is no absolute path.
    pub place: PathBuf,
}

/// A name in a folder, which need not exist.
pub struct Entry {
    pub folder: OwnedFd,
    /// It keeps any slashes at its end, which ask for a folder.
    pub name: OsString,
    pub place: PathBuf,
}

impl Given {
    pub fn new(call: &Call, folder: RawFd, path: PathBuf) -> Self {
        Self { call: call.clone(), folder, path }
    }

    /// An empty path means the descriptor itself.
    pub fn find(&self, follows_link: bool) -> nix::Result<Found> {
        if self.path.as_os_str().is_empty() {
            return Found::new(self.base()?);
        }
        let flags = if follows_link { OFlag::empty() } else { OFlag::O_NOFOLLOW };
        Found::new(self.open(&self.path, flags)?)
    }

    pub fn is_descriptor(&self) -> bool {
        self.path.as_os_str().is_empty() || descriptor_named(&self.path).is_some()
    }

    pub fn entry(&self) -> nix::Result<Entry> {
        self.entry_at(&self.path)
    }

    /// The entry that creating a file would make, which differs if the path is a link to nothing.
    pub fn entry_through_links(&self) -> nix::Result<Entry> {
        let mut entry = self.entry()?;
        for _ in 0..MOST_LINKS {
            let Ok(target) = readlinkat(&entry.folder, entry.name.as_os_str()) else { return Ok(entry) };
            entry = self.entry_at(&entry.place.with_file_name("").join(target))?;
        }
        Err(Errno::ELOOP)
    }

    fn entry_at(&self, path: &Path) -> nix::Result<Entry> {
        let bytes = path.as_os_str().as_bytes();
        let end = bytes.iter().rposition(|byte| *byte != b'/').ok_or(Errno::EINVAL)? + 1;
        let start = bytes[..end].iter().rposition(|byte| *byte == b'/').map_or(0, |slash| slash + 1);
        if matches!(&bytes[start..end], b"." | b"..") {
            return Err(Errno::EINVAL);
        }
        let parent = if start == 0 { b"." } else { &bytes[..start] };
        let Found { file, place } = Found::new(self.open(Path::new(OsStr::from_bytes(parent)), OFlag::O_DIRECTORY)?)?;
        let place = place.join(OsStr::from_bytes(&bytes[start..end]));
        Ok(Entry { folder: file, name: OsStr::from_bytes(&bytes[start..]).to_owned(), place })
    }

    /// `/proc/self` would mean the supervisor here. So its links are never followed, and the usual ways in which a process
    /// names its own descriptors are translated.
    fn open(&self, path: &Path, flags: OFlag) -> nix::Result<OwnedFd> {
        let flags = flags | OFlag::O_PATH | OFlag::O_CLOEXEC;
        let how = OpenHow::new().flags(flags).resolve(ResolveFlag::RESOLVE_NO_MAGICLINKS);
        match descriptor_named(path) {
            Some(number) => self.open_callers(&format!("fd/{number}"), flags),
            None if path.is_absolute() => openat2(AT_FDCWD, path, how),
            None => openat2(self.base()?, path, how),
        }
    }

    fn base(&self) -> nix::Result<OwnedFd> {
        let link = if self.folder == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{}", self.folder) };
        self.open_callers(&link, OFlag::O_PATH | OFlag::O_CLOEXEC).map_err(|_| Errno::EBADF)
    }

    fn open_callers(&self, link: &str, flags: OFlag) -> nix::Result<OwnedFd> {
        let file = open(format!("/proc/{}/{link}", self.call.thread).as_str(), flags, Mode::empty())?;
        self.call.confirm().map(|()| file)
    }
}

impl Found {
    /// A link at the end of the path is not followed.
    pub fn at(path: &Path) -> nix::Result<Self> {
        Self::new(open(path, OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::empty())?)
    }

    pub fn new(file: OwnedFd) -> nix::Result<Self> {
        Ok(Self { place: readlink(&link_to(&file))?.into(), file })
    }

    /// A path to this very file, for calls that take no descriptor.
    pub fn link(&self) -> PathBuf {
        link_to(&self.file)
    }

    pub fn status(&self) -> nix::Result<FileStat> {
        fstat(self.file.as_fd())
    }

    /// One of the `S_IF` constants.
    pub fn kind(&self) -> nix::Result<libc::mode_t> {
        Ok(self.status()?.st_mode & libc::S_IFMT)
    }
}

fn link_to(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn descriptor_named(path: &Path) -> Option<usize> {
    let path = path.to_str()?;
    let standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().position(|name| *name == path);
    standard
        .or_else(|| ["/proc/self/fd/", "/dev/fd/"].iter().find_map(|folder| path.strip_prefix(folder)?.parse().ok()))
}
