//! All that ties this process to its owner: the channel, the threads that serve it, and the temp folder.
//!
//! It is one value, and its threads own nothing. So a forked copy of R, in which those threads don't exist, can close it
//! and open another.
//!
//! `unsafe`: the current connection is reached through a pointer, since R's hooks and signal handlers take no argument.
#![allow(unsafe_code)]

mod interrupts;
mod link;
mod output;
mod requests;
mod temp_folder;

use std::fs::File;
use std::io::{self, Read};
#[cfg(unix)]
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::sync::{Condvar, Mutex, OnceLock};

pub use link::Link;
pub use output::Announcement;
pub use temp_folder::{TempFolder, TempVariables};

use crate::messages::{Event, Urgent};
use crate::platform;
use interrupts::Interrupts;
use output::Output;
use requests::Requests;

static CURRENT: AtomicPtr<Connection> = AtomicPtr::new(null_mut());

/// A piece of the stdin of a script's caller. Each character stands for one byte, and no piece means the end.
pub type InputPiece = Option<String>;
/// Where those pieces go, once a script has opened its stdin.
pub static CALLER_INPUT: OnceLock<Sender<InputPiece>> = OnceLock::new();

/// The worker's ends of the channel, and the guard's lifeline.
pub struct Descriptors {
    pub requests: File,
    pub frames: File,
    pub link: Link,
    /// It reads end-of-file once the guard is gone.
    pub lifeline: File,
}

impl Descriptors {
    /// Call first, on the thread that will run R.
    pub fn inherit() -> io::Result<Self> {
        let [requests, frames, link, lifeline] = platform::inherit_descriptors()?;
        Ok(Self { requests, frames, link: Link(link), lifeline })
    }
}

pub struct Connection {
    pub requests: Requests,
    pub output: Output,
    pub interrupts: Interrupts,
    pub temp_folder: TempFolder,
    link: Link,
    lifeline: File,
    /// The link for a checkpoint, with its request's id, on its way from the thread that received it to R's.
    checkpoint_link: (Mutex<Option<(u64, Link)>>, Condvar),
}

pub fn current() -> &'static Connection {
    // SAFETY: the pointer is that of a leaked box.
    unsafe { CURRENT.load(SeqCst).as_ref() }.expect("the connection is opened before R starts")
}

/// Makes a connection the current one, and starts its threads.
pub fn open(descriptors: Descriptors, temp_folder: TempFolder) -> io::Result<()> {
    let Descriptors { requests, frames, link, lifeline } = descriptors;
    let (requests, output, interrupts) = (Requests::new(requests)?, Output::new(frames)?, Interrupts::default());
    CURRENT.store(
        Box::into_raw(Box::new(Connection {
            requests,
            output,
            interrupts,
            temp_folder,
            link,
            lifeline,
            checkpoint_link: Default::default(),
        })),
        SeqCst,
    );

    platform::spawn_thread(|| current().output.pump())?;
    platform::spawn_thread(|| current().obey_urgent_messages())?;
    platform::spawn_thread(|| current().follow_guard())
}

/// Closes the current connection, bar the lifeline, and puts descriptors 1 and 2 back as they were.
///
/// # Safety
/// This process must be a fork that was made while the threads were idle. It must open another connection before it asks for the current one.
#[cfg(unix)]
pub unsafe fn close_in_fork() -> (File, TempFolder) {
    // SAFETY: the pointer is that of a box, and no thread is left to use it.
    let connection = unsafe { Box::from_raw(CURRENT.swap(null_mut(), SeqCst)) };
    connection.output.capture.set_direct(true);
    (connection.lifeline, connection.temp_folder)
}

impl Connection {
    #[cfg(unix)]
    pub fn descriptors(&self) -> Vec<RawFd> {
        let own = [&self.link.0, &self.lifeline].map(AsRawFd::as_raw_fd);
        [&own[..], &self.requests.descriptors, &self.output.descriptors].concat()
    }

    /// Blocks until the link for this request has arrived.
    pub fn take_checkpoint_link(&self, id: u64) -> Link {
        let (slot, arrived) = &self.checkpoint_link;
        let is_missing = |held: &mut Option<(u64, Link)>| held.as_ref().is_none_or(|(held_id, _)| *held_id != id);
        let mut held = arrived.wait_while(slot.lock().expect("a panic aborts"), is_missing).expect("a panic aborts");
        held.take().expect("it has arrived").1
    }

    fn obey_urgent_messages(&self) {
        loop {
            let (message, descriptors) = self.link.receive();
            match message {
                Urgent::Link { id } => {
                    let (slot, arrived) = &self.checkpoint_link;
                    let link = or_leave(descriptors.into_iter().next().ok_or(io::ErrorKind::InvalidData.into()));
                    *slot.lock().expect("a panic aborts") = Some((id, Link(link)));
                    arrived.notify_one();
                }
                Urgent::Interrupt { id } => {
                    self.withdraw(id);
                    self.interrupts.insist(id);
                }
                Urgent::InterruptCallback => self.interrupts.interrupt_callback(),
                Urgent::Withdraw { id } => self.withdraw(id),
                Urgent::Input { piece } => drop(CALLER_INPUT.get().map(|reader| reader.send(piece))),
                Urgent::TempFolder { .. } => {}
            }
        }
    }

    fn withdraw(&self, id: u64) {
        if self.interrupts.withdraw(id) {
            self.output.post(Event::Withdrawn { id });
        }
    }

    /// Neither R nor its temp folder may outlive the guard, which would have removed both.
    fn follow_guard(&self) {
        let _ = platform::while_idle(|| (&self.lifeline).read_exact(&mut [0]));
        self.temp_folder.remove();
        platform::kill_own_group()
    }
}

/// A failure to read from the owner means that it is gone, so this ends the process and its group.
fn or_leave<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|_| platform::kill_own_group())
}
