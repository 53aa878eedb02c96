//! Child processes that are guaranteed to end, together with their process groups.
//!
//! An owner never starts a child itself. It starts `arf-guard`, which becomes the child's only parent and cleans up
//! when the owner asks or dies. The child's pipes go straight to the owner, which never blocks on them.

pub mod frame;
pub mod memory;
pub mod memory_use;
pub mod owner;
#[cfg(windows)]
#[path = "pipe_windows.rs"]
pub mod pipe;
pub mod protocol;
pub mod table;
