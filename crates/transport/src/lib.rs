//! Carries requests and replies over a private local socket, as HTTP/1.1 or as bare JSON. It never blocks, has no
//! thread or timer, and knows nothing of what the bodies mean.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;

mod connection;
mod framing;
mod response;
mod server;

pub use framing::Refusal;
pub use server::{Event, Limits, Server};
