//! A running guard, as its owner sees it.

use std::io::{self, Read};
use std::path::Path;

use mio::{Registry, Token};

use super::platform::{ChildEnd, GuardProcess};
use crate::protocol::{Launch, Order, Report, Status};

pub enum GuardEvent {
    Report(Report),
    /// Always the last event. With no [`Report::Cleaned`] before it, the guard was lost.
    Gone(Option<Status>),
}

/// Dropping it has the guard clean up.
pub struct Guard {
    process: GuardProcess,
    unread: Vec<u8>,
    gone: bool,
}

impl Guard {
    /// The token under which the poll reports that [`Guard::events`] has news.
    pub const TOKEN: Token = Token(0);

    /// `ends` become the child's descriptors 0, 1, 2 and so on.
    pub(super) fn spawn(program: &Path, launch: &Launch, ends: &[ChildEnd], registry: &Registry) -> io::Result<Self> {
        let process = GuardProcess::spawn(program, &to_line(launch), ends, registry, Self::TOKEN)?;
        Ok(Self { process, unread: Vec::new(), gone: false })
    }

    pub fn pid(&self) -> u32 {
        self.process.pid()
    }

    pub fn events(&mut self) -> Vec<GuardEvent> {
        if self.gone {
            return Vec::new();
        }
        let read = self.process.control().read_to_end(&mut self.unread);
        self.gone = !read.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock);

        let complete = self.unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |last| last + 1);
        let lines: Vec<u8> = self.unread.drain(..complete).collect();
        let reports = serde_json::Deserializer::from_slice(&lines).into_iter().map_while(Result::ok);
        let mut events: Vec<_> = reports.map(GuardEvent::Report).collect();
        if self.gone {
            events.push(GuardEvent::Gone(self.process.reap()));
        }
        events
    }

    /// A guard that has gone, or has been asked to clean up, takes no more orders.
    pub fn order(&mut self, order: &Order) {
        self.process.send(&to_line(order));
    }

    /// Asks the guard to clean up. Its receipt follows as an event.
    pub fn close(&mut self) {
        self.process.close();
    }

    /// Ends a guard that has overrun its budget.
    pub fn kill(&mut self) {
        self.process.kill();
    }
}

fn to_line(message: &impl serde::Serialize) -> Vec<u8> {
    let mut line = serde_json::to_vec(message).expect("a message is plain data");
    line.push(b'\n');
    line
}
