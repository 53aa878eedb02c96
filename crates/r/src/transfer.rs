//! Sending R objects to the owner, and receiving them.

use std::ffi::CStr;

use crate::connection;
use crate::libr::{self, Object, helpers};
use crate::messages::Kind;

/// May jump.
pub fn send_object(kind: Kind, object: Object) {
    libr::serialize(object, &|bytes| connection::current().output.write_object(kind, bytes));
}

/// For a small object, which an interrupt must not cut short.
pub fn send_uninterrupted(kind: Kind, object: Object) {
    libr::uninterrupted(|| send_object(kind, object));
}

/// Calls a helper, and sends its value as the attachment of the next event.
pub fn send_result(name: &CStr, arguments: &[helpers::Argument]) {
    if let Some(result) = helpers::call(name, arguments) {
        send_uninterrupted(Kind::Attachment, result);
    }
}

/// Reads the object that follows a request. May jump.
pub fn receive_object() -> Object {
    libr::unserialize(|buffer| connection::current().requests.read_object(buffer))
}
