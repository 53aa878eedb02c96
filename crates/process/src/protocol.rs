//! What an owner and its guard tell each other, as JSON lines on the control socket.
//!
//! The owner sends one [`Launch`], and then any [`Order`]s. The end of its stream is the order to clean up, so closing
//! and dying take the same path. The guard takes nothing from its child.

use arf_sandbox::{FileOrder, FileReply, Policy, Refusal};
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
    /// The child gets one more descriptor, which reads end-of-file once the guard is gone.
    pub lifeline: bool,
    /// Time between TERM and KILL.
    pub grace_ms: u32,
    /// Time for the whole cleanup.
    pub budget_ms: u32,
    /// Windows has none.
    pub sandbox: Option<Policy>,
    /// The most bytes for each child together with its descendants. Only Linux enforces it.
    pub max_memory: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    /// The owner is about to make this folder or file, which the guard is to remove at the end.
    RemoveAtEnd(String),
    /// From here on the guard outlives its children, and reports each one's end, until the owner is done. `mark` is a
    /// `NAME=value` in the environment of all that the first child starts, by which its strays are told from other children's.
    Stay { mark: String },
    /// Watches a copy of the first child. It must have become the guard's own child, so no other process can be named.
    Adopt { pid: u32, mark: String },
    /// Ends one of the guard's children, with its group and its strays.
    End { pid: u32 },
    /// Leaves this process and its descendants out of the memory cap.
    Spare { pid: u32 },
    /// For the journal of a sandbox that has a supervisor. It is answered by a [`Report::Files`].
    Files(FileOrder),
    /// Puts this policy in the place of the sandbox's. It is answered by a [`Report::PolicySet`].
    SetPolicy(Box<Policy>),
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
    Started {
        pid: u32,
    },
    SpawnFailed {
        message: String,
        not_found: bool,
    },
    /// It comes before [`Report::Started`].
    Confined {
        not_enforced: Vec<String>,
    },
    /// It comes before the process hears that its call has failed.
    Refused(Refusal),
    /// This child and its descendants passed the memory cap, and the descendants have been killed.
    OverMemory {
        pid: u32,
        is_killed: bool,
    },
    Files(Box<FileReply>),
    /// Only a sandbox that has a supervisor can take a new policy.
    PolicySet {
        is_in_force: bool,
    },
    Exited(Status),
    /// After [`Order::Stay`]: this child is gone and cleaned up after. Its status is unknown if it could not be adopted.
    ChildEnded {
        pid: u32,
        status: Option<Status>,
    },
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
