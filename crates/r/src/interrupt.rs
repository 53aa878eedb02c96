//! Interrupts. Each names its request, and R is signalled only under the lock that ends that request, so a late one
//! can't hit the next.

use std::fs::File;
use std::io;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::messages::Urgent;
use crate::{channel, libr, platform};

/// How often an interrupt that R has not noticed is repeated.
const REPEAT: Duration = Duration::from_millis(20);
/// How long R may fail to notice before its children are interrupted too, in case it is waiting for one.
const PATIENCE: Duration = Duration::from_millis(500);
/// How long `on.exit()` and `finally` may run after R has noticed, before it is interrupted again. A program
/// in `system()` gets as long before it is killed.
const CLEANUP: Duration = Duration::from_secs(2);

struct Marks {
    finished: u64,
    interrupted: u64,
    withdrawn: u64,
    begun: Option<Instant>,
    /// R is in an idle callback, or waiting at a prompt.
    in_callbacks: bool,
}

static MARKS: Mutex<Marks> =
    Mutex::new(Marks { finished: 0, interrupted: 0, withdrawn: 0, begun: None, in_callbacks: false });
static FINISHED: Condvar = Condvar::new();

fn marks() -> MutexGuard<'static, Marks> {
    MARKS.lock().expect("a panic aborts")
}

pub fn listen(urgent: File) -> io::Result<()> {
    platform::spawn_thread(move || {
        loop {
            match channel::receive(&urgent) {
                Some(Urgent::Interrupt { id }) => insist(id),
                Some(Urgent::InterruptCallback) => interrupt_callback(),
                Some(Urgent::Withdraw { id }) => marks().withdrawn = id,
                None => {}
            }
        }
    })
}

pub fn enter_callbacks() {
    let mut marks = marks();
    // One that came too late for the last request must not hit a callback.
    libr::set_interrupt_pending(false);
    marks.in_callbacks = true;
}

pub fn leave_callbacks() {
    marks().in_callbacks = false;
}

pub fn set_at_prompt(at_prompt: bool) {
    marks().in_callbacks = at_prompt;
}

pub fn is_in_callbacks() -> bool {
    marks().in_callbacks
}

/// For work that follows an interrupt. The interrupt counts as noticed, so the work gets [`CLEANUP`] before the next.
pub fn allow_cleanup() {
    let _marks = marks();
    libr::set_interrupt_pending(false);
}

fn interrupt_callback() {
    let marks = marks();
    if marks.in_callbacks {
        platform::interrupt_r();
    }
}

/// Returns whether the request should run.
pub fn begin(id: u64) -> bool {
    let mut marks = marks();
    marks.begun = Some(Instant::now());
    libr::set_interrupt_pending(false);
    marks.interrupted != id && marks.withdrawn != id
}

pub fn was_asked(id: u64) -> bool {
    id > 0 && marks().interrupted == id
}

pub fn finish(id: u64) {
    let mut marks = marks();
    marks.finished = id;
    if marks.interrupted == id {
        FINISHED.notify_one();
    }
}

/// Interrupts until the request ends. One that hasn't begun is stuck behind an idle callback, which is interrupted.
fn insist(id: u64) {
    let mut marks = marks();
    marks.interrupted = id;
    let mut unnoticed_since = Instant::now();
    while marks.finished < id {
        // `system()` ignores the signal, and would carry on afterwards as if all were well.
        let deaf = platform::ignores_interrupts();
        if deaf {
            libr::set_interrupt_pending(true);
        }
        let age = marks.begun.map_or(Duration::ZERO, |begun| begun.elapsed());
        if deaf && unnoticed_since.elapsed() >= CLEANUP {
            platform::kill_awaited_child(age);
        } else if deaf || unnoticed_since.elapsed() >= PATIENCE {
            platform::interrupt_children(age);
        }
        platform::interrupt_r();

        marks = wait(marks, id, REPEAT);
        if !libr::is_interrupt_pending() {
            marks = wait(marks, id, CLEANUP);
            unnoticed_since = Instant::now();
        }
    }
}

fn wait(marks: MutexGuard<'static, Marks>, id: u64, limit: Duration) -> MutexGuard<'static, Marks> {
    FINISHED.wait_timeout_while(marks, limit, |marks| marks.finished < id).expect("a panic aborts").0
}
