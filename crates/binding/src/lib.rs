//! The Node addon: the other crates as JavaScript classes, and nothing of its own.
//!
//! No method blocks, apart from SQLite's. Where a class takes an `onReady` callback, that callback must call the object's `poll()`.

pub mod channel;
pub mod child;
pub mod compression;
pub mod editor;
pub mod files;
pub mod guard;
pub mod images;
pub mod server;
pub mod sqlite;
pub mod syntax;
mod watcher;
pub mod worker_guard;

fn disposed() -> napi::Error {
    napi::Error::from_reason("the object has been disposed of")
}
