//! Checkpoints as forks of this process, which only Linux allows.
//!
//! A checkpoint is a fork that sleeps. To go back to it, or to branch from it, the owner sends it a new channel. It then
//! forks again, and that copy returns to R's main loop as a worker of its own while the checkpoint sleeps on.
//!
//! A fork has only the thread that made it, and shares its open files with the original. `threads` and `descriptors`
//! deal with those, and `R/copies.R` with what R and its packages must be told.
//!
//! `unsafe`: `fork`, after which only this thread exists.
#![allow(unsafe_code)]

mod children;
mod descriptors;
mod finalizers;
mod threads;

use std::ffi::{c_int, c_void};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::time::Duration;

use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::sys::wait::waitpid;
use nix::unistd::{ForkResult, Pid, fork, getpid, getppid, setsid};

use crate::connection::{self, Descriptors, Link, TempFolder};
use crate::libr::{self, helpers};
use crate::messages::{Event, Urgent};
use crate::mode::{self, Mode};
use crate::{crash, platform, plots};
use descriptors::OpenFiles;
use threads::Threads;

pub use children::{describe as describe_children, own_bytes as children_bytes};

const OOM_SCORE: &str = "/proc/self/oom_score_adj";
/// The score that has the kernel kill a process ahead of all others when memory runs out.
const KILL_FIRST: &str = "1000";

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
    threads: Threads,
    children: Vec<String>,
    name: std::ffi::CString,
    oom_score: Vec<u8>,
    signals: SigSet,
}

/// Tells the owner of the checkpoint, or why there can be none. Call at top level.
pub fn make_checkpoint(link: Link) -> Side {
    let event = match try_checkpoint(link) {
        Ok(None) => return Side::WokenCopy,
        Ok(Some(pid)) => Event::Forked { pid: pid.as_raw() as u32 },
        Err(obstacle) => Event::NotForked { obstacle: obstacle.to_string() },
    };
    connection::current().output.send_while_running(&event);
    Side::Original
}

/// Returns the checkpoint's pid in the original, and `None` in a woken copy.
fn try_checkpoint(link: Link) -> io::Result<Option<Pid>> {
    let obstacle =
        helpers::call(c"prepare_to_copy", &[]).ok_or_else(|| io::Error::other("R could not prepare for it"))?;
    if !obstacle.is_null() {
        return Err(io::Error::other(String::from_utf8_lossy(&obstacle.bytes())));
    }
    let threads = Threads::settle()?;
    let own = [connection::current().descriptors(), vec![link.0.as_raw_fd()]].concat();
    let files = OpenFiles::list(&own)?;
    let (mut detached, detaching) = io::pipe()?;
    let (children, name, oom_score) =
        (children::describe(), threads::own_name(), fs::read(OOM_SCORE).unwrap_or_default());

    // R's signal handlers must not run in a checkpoint, which shares the terminal's Ctrl+C in a console.
    let mut blocked = SigSet::all();
    blocked.remove(Signal::SIGTERM);
    let signals = blocked.thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let origin = Origin { files, threads, children, name, oom_score, signals };
    // SAFETY: the other threads are the worker's own and known ones of libraries, and the child uses nothing of theirs.
    match unsafe { fork() } {
        Ok(ForkResult::Child) => {
            let (lifeline, temp_folder) = detach(&origin);
            drop((detached, detaching));
            sleep(link, lifeline, temp_folder, origin);
            Ok(None)
        }
        forked => {
            origin.signals.thread_set_mask()?;
            let ForkResult::Parent { child } = forked? else { unreachable!("the child is dealt with above") };
            // Until the checkpoint has let go of this process's group and files, ending those would go wrong.
            drop(detaching);
            let _ = detached.read_to_end(&mut Vec::new());
            children::reap_when_it_ends(child);
            Ok(Some(child))
        }
    }
}

/// Lets go of all that belongs to the original. Returns what a copy will need of its connection.
fn detach(origin: &Origin) -> (File, TempFolder) {
    let _ = prctl::set_name(platform::CHECKPOINT_NAME);
    let _ = fs::write(OOM_SCORE, KILL_FIRST);
    leave_group();
    origin.files.let_go_of_lost();
    // SAFETY: this is a fork, so the connection's threads don't exist.
    unsafe { connection::close_in_fork() }
}

/// Returns only in a woken copy.
fn sleep(link: Link, lifeline: File, temp_folder: TempFolder, origin: Origin) {
    loop {
        let mut watched = [link.0.as_fd(), lifeline.as_fd()].map(|end| PollFd::new(end, PollFlags::POLLIN));
        let _ = poll(&mut watched, PollTimeout::NONE);
        if watched[1].any() == Some(true) {
            temp_folder.remove();
            platform::exit_at_once(0);
        }
        if watched[0].any() != Some(true) {
            continue;
        }
        // The owner releases a checkpoint by closing its link.
        let Ok((Urgent::TempFolder { path }, ends)) = link.try_receive() else { platform::exit_at_once(0) };
        if fork_for_guard() {
            drop(link);
            let is_branch = path != temp_folder.path();
            if is_branch {
                finalizers::forget_all();
            }
            if wake(ends, lifeline, temp_folder.succeeded_by(path), origin).is_err() {
                platform::exit_at_once(1);
            }
            if is_branch {
                helpers::call(c"begin_branch", &[]);
            }
            return;
        }
    }
}

/// Forks twice, so that the copy is an orphan and becomes the guard's child. Returns true in the copy.
fn fork_for_guard() -> bool {
    // SAFETY: a checkpoint has one thread, and so has the process in between.
    unsafe {
        match fork() {
            Ok(ForkResult::Child) => {}
            Ok(ForkResult::Parent { child }) => {
                let _ = waitpid(child, None);
                return false;
            }
            Err(_) => return false,
        }
        let go_between = getpid();
        if !matches!(fork(), Ok(ForkResult::Child)) {
            platform::exit_at_once(0);
        }
        while getppid() == go_between {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    true
}

fn wake(ends: Vec<File>, lifeline: File, temp_folder: TempFolder, origin: Origin) -> io::Result<()> {
    let [requests, frames, link] = <[File; 3]>::try_from(ends).map_err(|_| io::ErrorKind::InvalidData)?;
    prctl::set_name(&origin.name)?;
    let _ = fs::write(OOM_SCORE, &origin.oom_score);
    leave_group();
    origin.files.make_own()?;
    libr::use_temp_folder(temp_folder.path());
    libr::set_interrupt_pending(false);
    platform::stop_counting_as_fork();
    connection::open(Descriptors { requests, frames, link: Link(link), lifeline }, temp_folder)?;
    origin.threads.restart();
    origin.signals.thread_set_mask()?;

    // SAFETY: the handler takes no argument of ours.
    unsafe { on_exit(leave_without_destructors, std::ptr::null_mut()) };
    plots::disown_devices();
    let lost = origin.files.lost().map(|(kind, name)| format!("{kind}\t{name}"));
    for entry in lost.chain(origin.children.iter().map(|child| format!("process\t{child}"))) {
        helpers::call(c"note_lost", &[entry.as_str().into()]);
    }
    if origin.threads.has_later() {
        crate::later::take_over();
    }
    Ok(())
}

/// A console's R must stay in the terminal's foreground group. Any other leads a group of its own.
fn leave_group() {
    if mode::current() == Mode::Headless {
        let _ = setsid();
    }
}

/// Exit handlers run last first, so this keeps those of the libraries that were loaded before the fork from running.
/// They would wait for threads that this process doesn't have. R has done all its own tidying by now.
extern "C" fn leave_without_destructors(status: c_int, _: *mut c_void) {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    crash::finish_exit();
    platform::exit_at_once(status)
}
