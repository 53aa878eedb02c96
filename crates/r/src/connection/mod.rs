//! All that ties this process to its owner: the channel, the threads that serve it, and the temp folder.
//!
//! It is one value, and its threads own nothing. So a forked copy of R, in which those threads don't exist, can drop it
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
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

pub use link::Link;
pub use output::Announcement;
pub use temp_folder::{TempFolder, TempVariables};

use crate::messages::{Event, Urgent};
use crate::platform;
use interrupts::Interrupts;
use output::Output;
use requests::Requests;

static CURRENT: AtomicPtr<Connection> = AtomicPtr::new(null_mut());

/// The worker's ends of the channel, and the guard's lifeline.
pub struct Descriptors {
    pub requests: File,
    pub frames: File,
    pub link: Link,
    /// It reads end-of-file once the guard is gone.
    pub lifeline: File,
}

pub struct Connection {
    pub requests: Requests,
    pub output: Output,
    pub interrupts: Interrupts,
    pub temp_folder: TempFolder,
    link: Link,
    lifeline: File,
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
        Box::into_raw(Box::new(Connection { requests, output, interrupts, temp_folder, link, lifeline })),
        SeqCst,
    );

    let connection = current();
    platform::spawn_thread(|| connection.output.pump())?;
    platform::spawn_thread(|| connection.obey_urgent_messages())?;
    platform::spawn_thread(|| connection.follow_guard())
}

impl Connection {
    fn obey_urgent_messages(&self) {
        loop {
            match self.link.receive() {
                Urgent::Interrupt { id } => {
                    self.withdraw(id);
                    self.interrupts.insist(id);
                }
                Urgent::InterruptCallback => self.interrupts.interrupt_callback(),
                Urgent::Withdraw { id } => self.withdraw(id),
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
        let _ = (&self.lifeline).read_exact(&mut [0]);
        self.temp_folder.remove();
        platform::kill_own_group()
    }
}

/// Without an owner there is nothing to live for, so a failure to read from it ends this process and its group.
fn or_leave<T>(result: io::Result<T>) -> T {
    result.unwrap_or_else(|_| platform::kill_own_group())
}
