//! What an owner and its guard tell each other, as JSON lines on the control socket.
//!
//! The owner sends one [`Launch`] and nothing more: the end of its stream is the order to clean up, so closing and
//! dying take the same path, and no message can name a process.

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    /// The child's whole environment. A bare command name is looked up on its `PATH`.
    pub env: Vec<(String, String)>,
    pub cwd: Option<String>,
    pub scope: Scope,
    /// The child leads a new session, away from the owner's terminal. Otherwise it joins the owner's process group.
    pub own_group: bool,
    /// The child gets one more descriptor, which reads end-of-file once the guard is gone. A path that the child
    /// writes there, ended by a NUL, is a folder to remove after it.
    pub lifeline: bool,
    /// Time between TERM and KILL.
    pub grace_ms: u32,
    /// Time for the whole cleanup.
    pub budget_ms: u32,
}

/// What cleanup ends, besides the child and the group that it leads.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Scope {
    Group,
    /// Every descendant, wherever it went. Only Linux can promise this; elsewhere it means [`Scope::Group`].
    Descendants,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Started { pid: u32 },
    SpawnFailed { message: String, not_found: bool },
    Exited(Status),
    Cleaned(Receipt),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Status {
    Code(i32),
    Signal(i32),
}

/// What the guard saw for itself. `false` means unconfirmed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub child_reaped: bool,
    /// `None` when the child led no group.
    pub group_absent: Option<bool>,
}
