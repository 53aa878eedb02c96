//! The state that the editor's thread shares with its host.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::{Answer, Event};

/// What is on the screen, or about to be. reedline can't be queried during a read, so its hooks copy it here.
#[derive(Default)]
pub struct View {
    pub buffer: String,
    pub cursor: usize,
    /// The term of a history search.
    pub search: Option<String>,
    /// Text that has arrived in a burst and isn't in the buffer yet.
    pub burst: String,
    /// The last key was a carriage return in a burst, so a line feed may follow.
    pub follows_return: bool,
    /// Keys that a question read and that turned out to be typing. crossterm can't take a key back, so they wait here.
    pub unread: Vec<crossterm::event::Event>,
    pub unprinted: Vec<String>,
}

pub struct Shared {
    pub notify: Box<dyn Fn(Event) + Send + Sync>,
    pub stop: Arc<AtomicBool>,
    view: Mutex<View>,
    last_question: AtomicU32,
    answer: Mutex<Option<Answer>>,
    answered: Condvar,
}

impl Shared {
    pub fn new(notify: Box<dyn Fn(Event) + Send + Sync>) -> Self {
        let (stop, view, last_question, answer, answered) = Default::default();
        Self { notify, stop, view, last_question, answer, answered }
    }

    pub fn view(&self) -> MutexGuard<'_, View> {
        self.view.lock().expect("nothing panics under this lock")
    }

    pub fn set_stop(&self, stop: bool) {
        self.stop.store(stop, Relaxed);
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
        }
    }

    pub fn take_answer(&self, patience: Duration) -> Option<Answer> {
        self.answered.wait_timeout_while(self.slot(), patience, |slot| slot.is_none()).ok()?.0.take()
    }

    fn slot(&self) -> MutexGuard<'_, Option<Answer>> {
        self.answer.lock().expect("nothing panics under this lock")
    }
}
