//! Confining a process, and all that it starts, to a [`Policy`]. docs/security.md says what a user can rely on.

mod file_orders;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod policy;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;

pub use file_orders::{FileOrder, FileReply, JournalSettings, Reason};
#[cfg(target_os = "linux")]
pub use linux::{Compartments, FileJournal, compartment_of, enter_compartment, spawn};
#[cfg(target_os = "macos")]
pub use macos::spawn;
pub use policy::{Host, Policy};
use serde::{Deserialize, Serialize};

/// A process that is running under a policy.
pub struct Confined {
    pub child: std::process::Child,
    /// A sentence for each part of the policy that this system can't enforce.
    pub not_enforced: Vec<String>,
    /// Only Linux has a supervisor, which sees the changes to files.
    pub journal: Option<FileJournal>,
    /// Only a template on Linux has them.
    pub compartments: Option<Compartments>,
}

/// Numbers a part of a sandbox that is confined from the rest. `linux/compartment.rs` explains those.
pub type CompartmentId = u32;

/// Hears from the supervisor's threads.
pub trait Observer: Send + Sync {
    fn on_refusal(&self, refusal: Refusal);
    fn on_file_reply(&self, compartment: Option<CompartmentId>, reply: FileReply);
}

#[cfg(not(target_os = "linux"))]
pub enum Compartments {}

#[cfg(not(target_os = "linux"))]
impl Compartments {
    pub fn open(&mut self, _: CompartmentId, _: Policy) -> std::io::Result<()> {
        match *self {}
    }

    pub fn journal(&self, _: CompartmentId) -> Option<&FileJournal> {
        match *self {}
    }

    pub fn close(&mut self, _: CompartmentId) {
        match *self {}
    }
}

#[cfg(not(target_os = "linux"))]
pub enum FileJournal {}

#[cfg(not(target_os = "linux"))]
impl FileJournal {
    pub fn order(&self, _: FileOrder) -> bool {
        match *self {}
    }

    pub fn set_policy(&self, _: Box<Policy>, _: impl FnOnce() + Send + 'static) -> bool {
        match *self {}
    }
}

/// Something that a confined process tried, and that would have worked without the sandbox.
#[derive(Debug, Serialize, Deserialize)]
pub struct Refusal {
    pub kind: RefusalKind,
    /// A path, an address, a port or a pid.
    pub subject: String,
    pub action: FileAction,
    /// The session of the process, which tells one worker's processes from another's.
    pub session: u32,
    pub compartment: Option<CompartmentId>,
}

/// What a refused call would have done to its file, as far as the remedy depends on that.
#[derive(Debug, Serialize, Deserialize)]
pub enum FileAction {
    MakeFolder,
    /// Moving a file removes its name, and any file that had the new name.
    Remove,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum RefusalKind {
    Read,
    Write,
    Protected,
    Connect,
    /// The call succeeded, but in a network namespace, where nothing outside can reach the port.
    Listen,
    Lookup,
    UnixSocket,
    UnixDatagram,
    Signal,
    Inspect,
    /// These two are no refusals, and are told only if the policy `reports_use`. The first is for a file whose content counts.
    Opened,
    Changed,
}
