//! Checkpoints as forks of this process, which only Linux allows.
//!
//! A checkpoint is a fork that sleeps. To go back to it, or to branch from it, the owner sends it a new channel. It then
//! forks again, and that copy returns to R's main loop as a worker of its own while the checkpoint sleeps on.
//!
//! A fork has only the thread that made it, and shares its open files with the original. `threads`, `descriptors` and
//! `mappings` deal with that, and `R/copies.R` with what R and its packages must be told. A checkpoint's other threads stay
//! stopped for all its life, so it keeps to the rules in `spare_heap`.
//!
//! `unsafe`: a few calls of the C library, and closing the connection in a fork.
#![allow(unsafe_code)]

mod children;
mod cpu;
mod descriptors;
mod interposed;
mod mappings;
mod procfs;
mod socket_makers;
mod spare_heap;
mod threads;

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd};
use std::path::PathBuf;

use arf_sandbox::{CompartmentId, enter_compartment};
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, Signal, signal};
use nix::unistd::{ForkResult, Pid, alarm, dup2_stderr, dup2_stdin, dup2_stdout, setsid};

use crate::connection::{self, Descriptors, Link, TempFolder};
use crate::libr::{self, finalizers, helpers};
use crate::messages::{Event, Urgent};
use crate::mode::{self, Mode};
use crate::{crash, platform, plots};
use children::Children;
use descriptors::{Lost, OpenFiles};
use mappings::SharedMappings;
use threads::{Identity, Stopped};

pub use children::describe as describe_children;
pub use descriptors::{discard_writes, resume_servers, time_until_next_try};

const OOM_SCORE: &str = "/proc/self/oom_score_adj";
/// The score that has the kernel kill a process ahead of all others when memory runs out.
const KILL_FIRST: &str = "1000";
/// How long a checkpoint whose guard has died may take to remove the temp folder.
const REMOVAL_SECONDS: u32 = 10;

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Which process [`make_checkpoint`] has returned in.
pub enum Side {
    Original,
    WokenCopy,
}

/// What a checkpoint knows of the process that it was made from.
struct Origin {
    files: OpenFiles,
    threads: Stopped,
    children: Children,
    identity: Identity,
    oom_score: Vec<u8>,
    signals: SigSet,
}

/// What the original knows of a checkpoint that it has made.
struct Made {
    pid: Pid,
    /// A thread may receive data while R is idle, as mirai's does with a task's result. A copy could never get that again.
    may_fall_behind: bool,
}

/// Tells the owner of the checkpoint, or why there can be none. Call at top level.
pub fn make_checkpoint(link: Link) -> Side {
    let event = match try_checkpoint(link) {
        Ok(None) => {
            libr::survey::mark_out_of_date();
            return Side::WokenCopy;
        }
        Ok(Some(Made { pid, may_fall_behind })) => Event::Forked { pid: pid.as_raw() as u32, may_fall_behind },
        Err(obstacle) => Event::NotForked { obstacle: obstacle.to_string() },
    };
    connection::current().output.send_while_running(&event);
    Side::Original
}

/// Returns `None` in a woken copy.
fn try_checkpoint(link: Link) -> io::Result<Option<Made>> {
    let obstacle =
        helpers::call(c"prepare_to_copy", &[]).ok_or_else(|| io::Error::other("R could not prepare for it"))?;
    if !obstacle.is_null() {
        return Err(io::Error::other(String::from_utf8_lossy(&obstacle.bytes())));
    }
    crate::hashing::known::before_checkpoint();
    // What R has written so far belongs in its files, even if this process is killed before it closes them.
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };

    // R's signal handlers must not run in a checkpoint, which shares the terminal's Ctrl+C in a console.
    let mut blocked = SigSet::all();
    blocked.remove(Signal::SIGTERM);
    let signals = blocked.thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let checkpoint = fork_checkpoint(link, signals);
    signals.thread_set_mask()?;
    checkpoint
}

fn fork_checkpoint(link: Link, signals: SigSet) -> io::Result<Option<Made>> {
    let (mut detached, mut detaching) = io::pipe()?;
    let mut own = connection::current().descriptors();
    own.extend([link.0.as_raw_fd(), detached.as_raw_fd(), detaching.as_raw_fd()]);
    let (children, oom_score) = (Children::list(), fs::read(OOM_SCORE).unwrap_or_default());
    let can_close_duckdb = helpers::call(c"can_close_duckdb", &[]).is_some_and(|answer| answer.is_true());

    let threads = threads::stop_all()?;
    let shared = mappings::prepare()?;
    let files = OpenFiles::list(&own, can_close_duckdb)?;
    let mut origin = Origin { files, threads, children, identity: Identity::of_this_thread(), oom_score, signals };
    match origin.threads.fork()? {
        ForkResult::Child => {
            let Ok((lifeline, temp_folder)) = detach(&origin, &shared) else { platform::exit_at_once(1) };
            origin.children.watch();
            let _ = detaching.write(&[0]);
            drop((detached, detaching));
            let (path, compartment, ends) = sleep(link, &lifeline, &temp_folder, &mut origin);
            let is_branch = path != temp_folder.path();
            if wake(ends, lifeline, temp_folder.succeeded_by(path), compartment, origin, is_branch).is_err() {
                platform::exit_at_once(1);
            }
            Ok(None)
        }
        ForkResult::Parent { child } => {
            // Until the checkpoint has let go of this process's group and files, ending those would go wrong.
            drop(detaching);
            detached.read_exact(&mut [0]).map_err(|_| io::Error::other("the fork ended at once"))?;
            let has_threads = !origin.threads.is_empty();
            // Asking who made a socket takes the loader's lock, which a stopped thread may hold.
            drop(origin.threads);
            Ok(Some(Made { pid: child, may_fall_behind: has_threads && origin.files.can_receive() }))
        }
    }
}

/// Lets go of all that belongs to the original. Returns what a copy will need of its connection.
fn detach(origin: &Origin, shared: &SharedMappings) -> io::Result<(File, TempFolder)> {
    let _ = prctl::set_name(platform::CHECKPOINT_NAME);
    let _ = fs::write(OOM_SCORE, KILL_FIRST);
    leave_group();
    shared.make_private()?;
    origin.files.let_go()?;
    // SAFETY: this is a fork, so the connection's threads don't exist.
    Ok(unsafe { connection::close_in_fork() })
}

/// Returns only in a woken copy, with its temp folder, the compartment that it is to enter, and its ends of the new channel.
fn sleep(
    link: Link,
    lifeline: &File,
    temp_folder: &TempFolder,
    origin: &mut Origin,
) -> (PathBuf, Option<CompartmentId>, Vec<File>) {
    loop {
        let ends = [link.0.as_fd(), lifeline.as_fd()].into_iter().chain(origin.children.ends());
        let mut watched: Vec<_> = ends.map(|end| PollFd::new(end, PollFlags::POLLIN)).collect();
        let _ = poll(&mut watched, PollTimeout::NONE);
        if watched[1].any() == Some(true) {
            leave_after_guard(temp_folder);
        }
        let is_called = watched[0].any() == Some(true);
        origin.children.forget_finished();
        if !is_called {
            continue;
        }
        // The owner releases a checkpoint by closing its link.
        let Ok((Urgent::TempFolder { path, compartment }, ends)) = link.try_receive() else {
            platform::exit_at_once(0)
        };
        if let Ok(ForkResult::Child) = origin.threads.fork() {
            return (path, compartment, ends);
        }
    }
}

/// Removing a folder calls `malloc`. In the rare case that a stopped thread holds its lock, the alarm ends the wait.
fn leave_after_guard(temp_folder: &TempFolder) -> ! {
    // SAFETY: the default action runs no code.
    let _ = unsafe { signal(Signal::SIGALRM, SigHandler::SigDfl) };
    let _ = SigSet::from(Signal::SIGALRM).thread_unblock();
    alarm::set(REMOVAL_SECONDS);
    temp_folder.remove();
    platform::exit_at_once(0)
}

fn wake(
    ends: Vec<File>,
    lifeline: File,
    temp_folder: TempFolder,
    compartment: Option<CompartmentId>,
    origin: Origin,
    is_branch: bool,
) -> io::Result<()> {
    let [requests, frames, link] = <[File; 3]>::try_from(ends).map_err(|_| io::ErrorKind::InvalidData)?;
    origin.identity.take_name();
    let _ = fs::write(OOM_SCORE, &origin.oom_score);
    leave_group();
    let children = origin.children.into_descriptions();
    origin.files.make_own()?;
    // Landlock binds only the calling thread, and those that it starts afterwards.
    if let Some(compartment) = compartment {
        leave_shared_streams()?;
        enter_compartment(compartment, lifeline.as_fd())?;
    }
    origin.threads.restart()?;

    let lost = origin.files.finish(is_branch)?;
    libr::use_temp_folder(temp_folder.path());
    libr::set_interrupt_pending(false);
    connection::open(Descriptors { requests, frames, link: Link(link), lifeline }, temp_folder)?;
    origin.signals.thread_set_mask()?;
    plots::disown_devices();
    tell_r(&lost, &children, is_branch);
    Ok(())
}

/// Until its connection is open, a copy has the standard streams that every other copy has too.
fn leave_shared_streams() -> io::Result<()> {
    let nothing = File::options().read(true).write(true).open("/dev/null")?;
    Ok(dup2_stdin(&nothing).and(dup2_stdout(&nothing)).and(dup2_stderr(&nothing))?)
}

fn tell_r(lost: &[Lost], children: &[String], is_branch: bool) {
    // R finds a database's connections and curl's pools by their finalizers.
    let finalized = (!lost.is_empty()).then(finalizers::list);
    if is_branch {
        finalizers::forget_all();
        platform::prefault::forget();
        platform::skip_next_callbacks();
        // SAFETY: the handler takes no argument of ours.
        unsafe { on_exit(leave_without_destructors, std::ptr::null_mut()) };
        helpers::call(c"begin_branch", &[]);
    }
    let described = lost.iter().filter_map(|lost| match lost {
        Lost::File(path) => Some(("file", path)),
        Lost::DuckDb(path) => Some(("duckdb", path)),
        Lost::Pipe(name) => Some(("pipe", name)),
        Lost::Socket { peer, maker } if maker.is_some_and(socket_makers::Maker::is_curl) => Some(("curl", peer)),
        Lost::Socket { peer, .. } => Some(("socket", peer)),
        Lost::Server(address) => Some(("server", address)),
        Lost::Other(name) => Some(("other", name)),
        Lost::Unconnected => None,
    });
    for (kind, name) in described.chain(children.iter().map(|child| ("process", child))) {
        helpers::call(c"note_lost", &[kind.into(), name.as_str().into()]);
    }
    if let Some(finalized) = finalized {
        helpers::call(c"note_finalized", &[finalized.into()]);
        finalized.release();
    }
}

/// A console's R must stay in the terminal's foreground group. Any other leads a group of its own.
fn leave_group() {
    if mode::current() == Mode::Headless {
        let _ = setsid();
    }
}

/// Exit handlers run last first, so this keeps those of the libraries that were loaded before the fork from running. Like
/// finalizers, they would tidy up what the original still uses. R has done all its own tidying by now.
extern "C" fn leave_without_destructors(status: c_int, _: *mut c_void) {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    crash::finish_exit();
    platform::exit_at_once(status)
}
