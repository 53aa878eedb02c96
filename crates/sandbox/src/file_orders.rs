//! What an owner and the journal of changed files tell each other. Each order gets one reply, in turn.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct JournalSettings {
    /// The folder that holds R's temp folders. Changes in it are undone like those under `write`, but are not listed.
    pub temp_root: PathBuf,
    /// In a temp folder, a file whose name starts with this is arf's own, and is left out.
    pub own_prefix: String,
    /// The folders that may be made to keep replaced files in. A file goes to the first that is on its own mount.
    pub stores: Vec<PathBuf>,
    /// The most that is kept in all, and the most of one file that is copied where there is no reflink.
    pub store_bytes: u64,
    pub copy_bytes: u64,
    /// The most changes in one set, and the most paths in one list of a reply.
    pub most_changes: usize,
    pub most_names: usize,
}

/// `workspace` is a `NAME=value` in the environment of all that the workspace's R starts.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum FileOrder {
    /// Ends the workspace's change set as `End` does, and begins another.
    Begin {
        workspace: String,
        worker: i32,
        set: u64,
    },
    /// R is idle from here on, so a change to a file that it holds open is someone else's. The reply has the set so far.
    Pause {
        workspace: String,
    },
    /// R is about to run again.
    Resume {
        workspace: String,
    },
    /// The reply has the whole set. One that has no changes is forgotten.
    End {
        workspace: String,
    },
    /// Takes back a set that has ended. The reply has the changes that this made, which then take the set's place.
    Revert {
        set: u64,
        /// Another set's loss, which holds back this set's new files as a loss of its own would.
        loss: Option<Reason>,
    },
    Forget {
        set: u64,
    },
}

/// Why a file was left alone.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Reason {
    ChangedSince,
    NotKept,
    Failed,
}

/// A folder's path ends with a slash, and is listed only if nothing in the folder is.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileReply {
    pub made: Vec<String>,
    pub overwritten: Vec<String>,
    pub deleted: Vec<String>,
    /// Only their modes, owners or times have changed.
    pub touched: Vec<String>,
    /// What these held before the set has not been kept. After a `Revert`, it is why they were left alone.
    pub not_kept: Vec<String>,
    /// The workspace's earlier sets had kept these, until the store needed the room. Each is reported once, by `Pause`.
    pub dropped: Vec<String>,
    /// These changed while someone else may have had them open for writing too, so a `Revert` will leave them alone.
    pub shared: Vec<String>,
    /// Programs from earlier steps overwrote or deleted these. A `Revert` gives them back, but takes nothing away.
    pub replaced_in_background: Vec<String>,
    /// A `Revert` left these alone, since someone else may have changed them.
    pub changed_since: Vec<String>,
    /// A `Revert` could not write these.
    pub failed: Vec<String>,
    /// Why a `Revert` could not bring back a file that had been deleted or overwritten, if there was such a file.
    pub loss: Option<Reason>,
    /// The set has changes, if only to temp files.
    pub has_changes: bool,
    /// There were more changes than could be recorded, or the set has been dropped to make room.
    pub is_incomplete: bool,
    /// The worker has a file open for writing, so it needs `Pause` and `Resume`.
    pub holds_files: bool,
}
