//! Confinement by Seatbelt.
//!
//! `unsafe`: a C function that is called between fork and exec.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::{Confined, Observer, Policy, seatbelt};

unsafe extern "C" {
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
}

/// The calling process must have one thread. Seatbelt tells no one but the system's log what it refuses.
pub fn spawn(command: &mut Command, policy: Policy, _: impl Observer + 'static) -> io::Result<Confined> {
    let profile = CString::new(seatbelt::profile(&policy))?;
    let confine = move || {
        let mut message = std::ptr::null_mut();
        // SAFETY: the profile is a C string, and the function only writes a pointer to `message`.
        match unsafe { sandbox_init(profile.as_ptr(), 0, &mut message) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    };
    // SAFETY: the process has one thread, so its fork may allocate.
    let child = unsafe { command.pre_exec(confine) }.spawn()?;
    Ok(Confined { child, not_enforced: Vec::new(), journal: None, compartments: None })
}
