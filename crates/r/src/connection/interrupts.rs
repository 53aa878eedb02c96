//! Interrupts. Each names its request, and R is signalled only under the lock that ends that request, so a late one
//! can't hit the next.

use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::{libr, platform};

/// How often an interrupt that R has not noticed is repeated.
const REPEAT: Duration = Duration::from_millis(20);
/// How long R may fail to notice before its children are interrupted too, in case it is waiting for one.
const CHILDREN_AFTER: Duration = Duration::from_millis(500);
/// How long `on.exit()` and `finally` may run after R has noticed, before it is interrupted again. A program
/// in `system()` gets as long before it is killed.
const CLEANUP: Duration = Duration::from_secs(2);

/// Each number is the id of the last request that this happened to.
#[derive(Default)]
struct State {
    begun: u64,
    finished: u64,
    interrupted: u64,
    withdrawn: u64,
    begun_at: Option<Instant>,
    /// R is in an idle callback, or waiting at a prompt, where it runs callbacks too.
    is_in_callbacks: bool,
}

#[derive(Default)]
pub struct Interrupts {
    state: Mutex<State>,
    finished: Condvar,
}

impl Interrupts {
    /// Returns whether the request should run.
    pub fn begin(&self, id: u64) -> bool {
        let mut state = self.state();
        state.begun_at = Some(Instant::now());
        libr::set_interrupt_pending(false);
        let is_wanted = state.withdrawn != id;
        if is_wanted {
            state.begun = id;
        }
        is_wanted
    }

    /// Returns whether the request had not begun, in which case it never will.
    pub fn withdraw(&self, id: u64) -> bool {
        let mut state = self.state();
        state.withdrawn = id;
        state.begun < id
    }

    pub fn was_asked(&self, id: u64) -> bool {
        id > 0 && self.state().interrupted == id
    }

    pub fn finish(&self, id: u64) {
        let mut state = self.state();
        state.finished = id;
        if state.interrupted == id {
            self.finished.notify_one();
        }
    }

    /// For work that follows an interrupt. The interrupt counts as noticed, so the work gets [`CLEANUP`] before the next.
    pub fn allow_cleanup(&self) {
        let _state = self.state();
        libr::set_interrupt_pending(false);
    }

    pub fn enter_idle_callbacks(&self) {
        let mut state = self.state();
        // An interrupt that came too late for the last request must not hit a callback.
        libr::set_interrupt_pending(false);
        state.is_in_callbacks = true;
    }

    pub fn set_in_callbacks(&self, is_in_callbacks: bool) {
        self.state().is_in_callbacks = is_in_callbacks;
    }

    pub fn is_in_callbacks(&self) -> bool {
        self.state().is_in_callbacks
    }

    pub(super) fn interrupt_callback(&self) {
        let state = self.state();
        if state.is_in_callbacks {
            platform::interrupt_r();
        }
    }

    /// Interrupts until the request ends. One that hasn't begun is stuck behind an idle callback, which is interrupted.
    pub(super) fn insist(&self, id: u64) {
        let mut state = self.state();
        state.interrupted = id;
        let mut unnoticed_since = Instant::now();
        while state.finished < id {
            // `system()` ignores the signal, and would carry on afterwards as if all were well.
            let is_ignored = platform::ignores_interrupts();
            if is_ignored {
                libr::set_interrupt_pending(true);
            }
            let age = state.begun_at.map_or(Duration::ZERO, |begun| begun.elapsed());
            if is_ignored && unnoticed_since.elapsed() >= CLEANUP {
                platform::kill_awaited_child(age);
            } else if is_ignored || unnoticed_since.elapsed() >= CHILDREN_AFTER {
                platform::interrupt_children(age);
            }
            platform::interrupt_r();

            state = self.wait_for_end(state, id, REPEAT);
            if !libr::is_interrupt_pending() {
                state = self.wait_for_end(state, id, CLEANUP);
                unnoticed_since = Instant::now();
            }
        }
    }

    fn wait_for_end<'a>(&self, state: MutexGuard<'a, State>, id: u64, limit: Duration) -> MutexGuard<'a, State> {
        let wait = || self.finished.wait_timeout_while(state, limit, |state| state.finished < id);
        platform::while_idle(wait).expect("a panic aborts").0
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("a panic aborts")
    }
}
