//! What an owner and its guard tell each other, as JSON lines on the control socket.
//!
//! The owner sends one [`Launch`], and then any [`Order`]s. The end of its stream is the order to clean up, so closing
//! and dying take the same path. The guard takes nothing from its child.

use std::ops::AddAssign;

use arf_sandbox::{CompartmentId, FileOrder, FileReply, Policy, Refusal};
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
    Adopt { pid: u32, mark: String, compartment: Option<CompartmentId> },
    /// Ends one of the guard's children, with its group and its strays.
    End { pid: u32 },
    /// Leaves this process and its descendants out of the memory cap, and out of what is measured.
    Spare { pid: u32 },
    /// Has the worker with the mark `branch` count towards the memory cap of the one with the mark `main`.
    ShareCap { branch: String, main: String },
    /// For the journal of a sandbox that has a supervisor. It is answered by a [`Report::Files`].
    Files(Option<CompartmentId>, FileOrder),
    /// Puts this policy in the place of the sandbox's. It is answered by a [`Report::PolicySet`].
    SetPolicy(Option<CompartmentId>, Box<Policy>),
    /// Lets one fork of a template enter a compartment that has this policy.
    OpenCompartment(CompartmentId, Box<Policy>),
    /// Kills what is left in the compartment. It is answered by a [`Report::CompartmentClosed`].
    CloseCompartment(CompartmentId),
    /// Asks for a [`Report::Usage`] of one of the guard's children. For one that has ended, the last has been sent already.
    Measure { pid: u32 },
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
    Files(Option<CompartmentId>, Box<FileReply>),
    /// Only a sandbox that has a supervisor can take a new policy.
    PolicySet {
        compartment: Option<CompartmentId>,
        is_in_force: bool,
    },
    CompartmentClosed(CompartmentId),
    /// A child that has a lifeline also gets one of these just before its end is reported.
    Usage {
        pid: u32,
        usage: Usage,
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

/// What a child and its programs use now, and have used so far.
#[derive(Debug, Default, Clone, Copy, Serialize, Deserialize)]
pub struct Usage {
    pub memory_bytes: u64,
    pub cpu_microseconds: u64,
    pub written_bytes: u64,
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.memory_bytes += other.memory_bytes;
        self.cpu_microseconds += other.cpu_microseconds;
        self.written_bytes += other.written_bytes;
    }
}

/// What the guard saw for itself. `false` means unconfirmed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Receipt {
    pub child_reaped: bool,
    /// `None` when the child led no group.
    pub group_absent: Option<bool>,
}
