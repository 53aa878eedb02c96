//! The state that the editor's thread shares with its host.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use reedline::RepaintSignal;

use crate::terminal::Sleep;
use crate::{Answer, Event, Options};

/// With a timeout of zero crossterm's poll doesn't check the terminal at all, so it gets this tiny one.
pub const SHORTEST_POLL: Duration = Duration::from_micros(200);

pub fn is_input_waiting() -> bool {
    crossterm::event::poll(SHORTEST_POLL).unwrap_or(false)
}

/// How long to wait for R to say whether the code is complete. After that the code is entered anyway, and the host puts
/// it back in the editor if it proves incomplete.
const IS_COMPLETE_WAIT: Duration = Duration::from_millis(500);

/// What is on the screen, or about to be. reedline can't be queried during a read, so its hooks copy it here.
#[derive(Default)]
pub struct View {
    pub buffer: String,
    pub cursor: usize,
    /// The term of vi's history search.
    pub search: Option<String>,
    /// Text that has arrived in a burst and isn't in the buffer yet.
    pub burst: String,
    /// The last key was a carriage return in a burst, so a line feed may follow.
    pub follows_return: bool,
    /// Keys that a question read and that turned out to be typing. crossterm can't take a key back, so they wait here.
    pub unread: Vec<crossterm::event::Event>,
    pub unprinted: Vec<String>,
    /// A line to show below the code.
    pub status: String,
    /// Has the read that is in progress paint again.
    pub repaint: Option<RepaintSignal>,
    /// No key has been handled since the last wait. On Windows, reedline handles a burst without waiting in between.
    pub has_waited: bool,
    /// The last key had another right behind it.
    pub follows_burst: bool,
    /// The read in progress only erases the prompt, so it waits for no key.
    pub is_erasing: bool,
}

pub struct Shared {
    pub options: Options,
    pub sleep: Sleep,
    pub notify: Box<dyn Fn(Event) + Send + Sync>,
    pub stop: Arc<AtomicBool>,
    view: Mutex<View>,
    last_question: AtomicU32,
    answer: Mutex<Option<Answer>>,
    answered: Condvar,
}

impl Shared {
    pub fn new(options: Options, notify: Box<dyn Fn(Event) + Send + Sync>) -> io::Result<Self> {
        let (stop, view, last_question, answer, answered) = Default::default();
        Ok(Self { options, sleep: Sleep::new()?, notify, stop, view, last_question, answer, answered })
    }

    /// Waits for a key, or for the host to want something.
    pub fn wait_for_key(&self) {
        // crossterm may already have read keys from the terminal.
        if !is_input_waiting() {
            self.sleep.until_input(None);
        }
        self.view().has_waited = true;
    }

    pub fn note_buffer(&self, code: &str, cursor: usize) {
        let mut view = self.view();
        let is_cleared = code.trim().is_empty() && !view.buffer.trim().is_empty();
        (view.buffer, view.cursor, view.search) = (code.to_owned(), cursor, None);
        drop(view);
        if is_cleared {
            (self.notify)(Event::Cleared);
        }
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock().expect("nothing panics under this lock")
    }

    pub fn set_stop(&self, stop: bool) {
        self.stop.store(stop, Relaxed);
        self.sleep.wake();
    }

    pub fn should_stop(&self) -> bool {
        self.stop.load(Relaxed)
    }

    /// Sends the host a question under a new id. An answer to any earlier question is then ignored.
    pub fn ask(&self, question: impl FnOnce(u32) -> Event) {
        let id = {
            let mut slot = self.slot();
            *slot = None;
            self.last_question.fetch_add(1, Relaxed) + 1
        };
        (self.notify)(question(id));
    }

    pub fn last_question(&self) -> u32 {
        self.last_question.load(Relaxed)
    }

    pub fn answer(&self, id: u32, answer: Answer) {
        let mut slot = self.slot();
        if id == self.last_question() {
            *slot = Some(answer);
            self.answered.notify_one();
            self.sleep.wake();
        }
    }

    pub fn is_complete(&self, code: &str) -> bool {
        self.ask(|id| Event::IsComplete { id, code: code.to_owned() });
        !matches!(self.take_answer(IS_COMPLETE_WAIT), Some(Answer::IsComplete(false)))
    }

    pub fn take_answer(&self, patience: Duration) -> Option<Answer> {
        self.answered.wait_timeout_while(self.slot(), patience, |slot| slot.is_none()).ok()?.0.take()
    }

    fn slot(&self) -> MutexGuard<'_, Option<Answer>> {
        self.answer.lock().expect("nothing panics under this lock")
    }
}
