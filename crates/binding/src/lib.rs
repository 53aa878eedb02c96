//! The Node addon: the other crates as JavaScript classes, and nothing of its own.
//!
//! Each class takes an `onReady` callback, and none of its methods blocks. The callback must call `poll()`.

pub mod child;
pub mod guard;
pub mod server;
pub mod syntax;
mod watcher;
pub mod worker;

fn disposed() -> napi::Error {
    napi::Error::from_reason("the object has been disposed of")
}
