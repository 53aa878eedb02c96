//! What R has open at a checkpoint. A fork shares every descriptor with the original, so each must be made anew in a copy
//! or be put out of use. All but [`OpenFiles::finish`] runs while the other threads are stopped.
//!
//! `unsafe`: R's list of input handlers.
#![allow(unsafe_code)]

mod descriptor;
mod events;
mod servers;
mod sockets;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::fd::{AsFd, RawFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};

use nix::fcntl::{OFlag, SpliceFFlags, tee};
use nix::libc;
use nix::sys::eventfd::EventFd;
use nix::sys::uio::pread;
use nix::unistd::{Whence, lseek};

use super::socket_makers::Maker;
use super::{interposed, procfs};
use crate::libr::sys::{R_InputHandlers, removeInputHandler};
use descriptor::Descriptor;
use events::{EventSource, Watch};
use servers::Server;

pub use servers::{resume_servers, time_until_next_try};

/// More than a library's wake-up pipe ever holds.
const MOST_UNREAD_BYTES: usize = 64 << 10;

thread_local! {
    /// The files that this copy lost when it woke.
    static LOST_FILES: RefCell<Vec<(Descriptor, String)>> = const { RefCell::new(Vec::new()) };
}

#[derive(Default)]
pub struct OpenFiles {
    /// Files and folders that are only read, each with its place. A copy opens them again and goes on from there.
    read: Vec<(Descriptor, u64)>,
    /// Pipes with both ends in this process, by which a library wakes itself, each with what it holds.
    own_pipes: Vec<(Vec<Descriptor>, Vec<u8>)>,
    own_pairs: Vec<sockets::Pair>,
    /// Each with the descriptors that lead to it.
    event_sources: Vec<(Vec<Descriptor>, EventSource)>,
    servers: Vec<Server>,
    /// All else. It can't be used by two processes without harm.
    lost: Vec<(Descriptor, Lost)>,
}

/// The text is a path or an address, and is empty if there is none.
pub enum Lost {
    File(String),
    DuckDb(String),
    Pipe(String),
    Socket {
        peer: String,
        maker: Option<Maker>,
    },
    /// A socket that led nowhere already.
    Unconnected,
    Server(String),
    Other(String),
}

impl OpenFiles {
    /// Leaves out the standard streams, and the descriptors in `own`.
    pub fn list(own: &[RawFd], can_close_duckdb: bool) -> io::Result<Self> {
        let mut numbers = procfs::numbers_in("/proc/self/fd")?;
        numbers.retain(|number| *number > 2 && !own.contains(number));
        let mut files = Self::default();
        let mut pipes: BTreeMap<u64, Vec<Descriptor>> = BTreeMap::new();
        let mut sockets: BTreeMap<Option<u32>, Vec<(u64, Descriptor)>> = BTreeMap::new();
        let mut written = Vec::new();
        // The listing's own descriptor is closed by now, and so can't be described.
        for descriptor in numbers.into_iter().filter_map(Descriptor::of) {
            let Ok(file) = fs::metadata(descriptor.path()) else { continue };
            let (kind, name) = (file.file_type(), descriptor.name());
            // A device such as /dev/urandom has no place to share, and a bare path can't be read or written.
            if kind.is_char_device() && !descriptor.as_fd().is_terminal() || descriptor.flags.contains(OFlag::O_PATH) {
                continue;
            } else if kind.is_fifo() {
                pipes.entry(file.ino()).or_default().push(descriptor);
            } else if kind.is_socket() {
                sockets.entry(interposed::pair_label(descriptor.number)).or_default().push((file.ino(), descriptor));
            } else if let Some(source) = EventSource::of(&descriptor, &name)? {
                files.add_event_source(descriptor, source);
            } else if !(kind.is_file() || kind.is_dir()) || name.starts_with("anon_inode:") {
                files.lost.push((descriptor, Lost::Other(name)));
            } else if descriptor.is_written() {
                written.push((descriptor, name));
            } else {
                files.read.push((descriptor, lseek(descriptor, 0, Whence::SeekCur).unwrap_or(0) as u64));
            }
        }
        files.add_written(&written, can_close_duckdb)?;
        pipes.into_values().try_for_each(|ends| files.add_pipe(ends))?;
        sockets.into_iter().for_each(|(label, group)| files.add_sockets(label, group));
        Ok(files)
    }

    /// A lock for writing marks a transaction. A copy would believe that it held the lock, and to give up the transaction it
    /// would delete the journal that the original relies on. DuckDB locks its file and its log for as long as they are open,
    /// so `R/databases.R` cuts a copy off from both instead.
    fn add_written(&mut self, files: &[(Descriptor, String)], can_close_duckdb: bool) -> io::Result<()> {
        let is_duckdb = |file: &Descriptor| {
            let mut header = [0; 12];
            pread(file, &mut header, 0).is_ok() && header.ends_with(b"DUCK")
        };
        let databases: Vec<_> = files.iter().filter(|(file, _)| is_duckdb(file)).map(|(_, name)| name).collect();
        for (file, name) in files {
            let database = databases.iter().find(|database| matches!(name.strip_prefix(**database), Some("" | ".wal")));
            let is_locked = || {
                Ok::<_, io::Error>(
                    file.info()?.lines().any(|line| line.starts_with("lock:") && line.contains(" WRITE ")),
                )
            };
            let lost = match database {
                Some(database) if can_close_duckdb => Lost::DuckDb(database.to_string()),
                _ if is_locked()? => return Err(io::Error::other(format!("R has a file locked for writing ({name})"))),
                _ => Lost::File(name.clone()),
            };
            self.lost.push((*file, lost));
        }
        Ok(())
    }

    fn add_event_source(&mut self, descriptor: Descriptor, source: EventSource) {
        match self.event_sources.iter_mut().find(|(known, _)| descriptor.is_duplicate_of(&known[0])) {
            Some((known, _)) => known.push(descriptor),
            None => self.event_sources.push((vec![descriptor], source)),
        }
    }

    fn add_pipe(&mut self, ends: Vec<Descriptor>) -> io::Result<()> {
        match ends.iter().find(|end| !end.is_written()).filter(|_| ends.iter().any(Descriptor::is_written)) {
            Some(reader) => self.own_pipes.push((ends.clone(), peek(reader)?)),
            None => self.lost.extend(ends.iter().map(|end| (*end, Lost::Pipe(end.name())))),
        }
        Ok(())
    }

    fn add_sockets(&mut self, label: Option<u32>, group: Vec<(u64, Descriptor)>) {
        if let Some(pair) = label.and_then(|_| sockets::Pair::of(&group)) {
            return self.own_pairs.push(pair);
        }
        for (inode, socket) in group {
            match Server::of(socket).filter(|_| self.is_watched(&socket)) {
                Some(server) => self.servers.push(server),
                None => self.lost.push((socket, sockets::describe(&socket, inode))),
            }
        }
    }

    /// Whether data can arrive from another process. curl's connections don't count, since only R's thread reads those.
    pub fn can_receive(&self) -> bool {
        !self.servers.is_empty()
            || self.lost.iter().any(|(descriptor, lost)| match lost {
                Lost::Socket { maker, .. } => !maker.is_some_and(Maker::is_curl),
                Lost::Pipe(_) => !descriptor.is_written(),
                Lost::Server(_) => true,
                Lost::File(_) | Lost::DuckDb(_) | Lost::Unconnected | Lost::Other(_) => false,
            })
    }

    /// The entries of all epoll sets, each with its set.
    fn watches(&self) -> impl Iterator<Item = (RawFd, Watch)> {
        self.event_sources
            .iter()
            .flat_map(|(epoll, source)| source.watches().iter().map(|watch| (epoll[0].number, *watch)))
    }

    fn is_watched(&self, descriptor: &Descriptor) -> bool {
        self.watches().any(|(_, watch)| watch.target == descriptor.number)
    }

    /// For a checkpoint, which must not keep a socket, a pipe, a lock or an entry in an epoll set alive after the original
    /// has closed it. The numbers stay taken, by descriptors on which every use fails, so that old code can't reach a file
    /// that is opened later.
    pub fn let_go(&self) -> io::Result<()> {
        let unusable = File::options().read(true).custom_flags(libc::O_PATH).open("/dev/null")?;
        (self.own_pipes.iter().flat_map(|(ends, _)| ends))
            .chain(self.own_pairs.iter().flat_map(sockets::Pair::descriptors))
            .chain(self.event_sources.iter().flat_map(|(descriptors, _)| descriptors))
            .chain(self.servers.iter().map(|server| &server.descriptor))
            .chain(self.lost.iter().map(|(descriptor, _)| descriptor))
            .try_for_each(|descriptor| descriptor.replace_with(&unusable))
    }

    /// For a woken copy, before its threads go on.
    pub fn make_own(&self) -> io::Result<()> {
        for (descriptor, place) in &self.read {
            // This path reaches the file even if it has been renamed or deleted.
            let mut file = match File::open(descriptor.path()) {
                // A pool's session can inherit a file that its own sandbox hides, and then has to share its place.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    descriptor.as_fd().try_clone_to_owned()?.into()
                }
                opened => opened?,
            };
            let _ = file.seek(SeekFrom::Start(*place));
            descriptor.replace_with(&file)?;
        }
        for (ends, content) in &self.own_pipes {
            let (reader, mut writer) = io::pipe()?;
            writer.write_all(content)?;
            for end in ends {
                if end.is_written() { end.replace_with(&writer) } else { end.replace_with(&reader) }?;
            }
        }
        self.own_pairs.iter().try_for_each(sockets::Pair::make_own)?;
        self.servers.iter().try_for_each(Server::make_own)?;
        for (descriptors, source) in &self.event_sources {
            let made = source.make()?;
            descriptors.iter().try_for_each(|descriptor| descriptor.replace_with(&made))?;
        }
        // An event loop aborts or spins on an unusable descriptor, so it gets one that has hung up or is silent.
        for (descriptor, lost) in &self.lost {
            match lost {
                Lost::Socket { .. } | Lost::Unconnected => descriptor.replace_with(&sockets::hung_up()?)?,
                Lost::Pipe(_) if self.is_watched(descriptor) => descriptor.replace_with(&sockets::hung_up()?)?,
                Lost::Server(_) => descriptor.replace_with(&EventFd::new()?)?,
                Lost::Other(_) if self.is_watched(descriptor) => descriptor.replace_with(&EventFd::new()?)?,
                Lost::File(_) | Lost::DuckDb(_) | Lost::Pipe(_) | Lost::Other(_) => {}
            }
        }
        let is_server = |watch: &Watch| self.servers.iter().any(|server| server.descriptor.number == watch.target);
        self.watches().filter(|(_, watch)| !is_server(watch)).for_each(|(epoll, watch)| watch.add_to(epoll));
        Ok(())
    }

    /// For a woken copy, once its threads run. A branch leaves the servers to the original. Returns what is lost.
    pub fn finish(self, is_branch: bool) -> io::Result<Vec<Lost>> {
        let watches: Vec<_> = self.watches().collect();
        self.lost.iter().for_each(|(descriptor, _)| stop_listening_to(descriptor.number));
        let files = self.lost.iter().filter_map(|(descriptor, lost)| match lost {
            Lost::File(path) => Some((*descriptor, path.clone())),
            _ => None,
        });
        LOST_FILES.set(files.collect());
        let mut lost: Vec<_> = self.lost.into_iter().map(|(_, lost)| lost).collect();
        servers::forget_waiting();
        for server in self.servers {
            let number = server.descriptor.number;
            if is_branch {
                lost.push(Lost::Server(server.address.to_string()));
            } else {
                server
                    .listen_when_free(watches.iter().filter(|(_, watch)| watch.target == number).copied().collect())?;
            }
        }
        Ok(lost)
    }
}

/// Has writes to a lost file succeed and go nowhere, so that its owner can close it in the usual way. Call before that.
pub fn discard_writes(path: &str) -> io::Result<()> {
    let nowhere = File::options().read(true).write(true).open("/dev/null")?;
    LOST_FILES.with_borrow_mut(|files| {
        files.extract_if(.., |(_, lost)| lost == path).try_for_each(|(descriptor, _)| descriptor.replace_with(&nowhere))
    })
}

/// Returns what a pipe holds, and leaves it there.
fn peek(reader: &Descriptor) -> io::Result<Vec<u8>> {
    let (mut copy, writer) = io::pipe()?;
    let _ = tee(reader, &writer, MOST_UNREAD_BYTES, SpliceFFlags::SPLICE_F_NONBLOCK);
    drop(writer);
    let mut content = Vec::new();
    copy.read_to_end(&mut content).map(|_| content)
}

/// A handler on a lost descriptor would make every wait of R's event loop fail, or end at once.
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
