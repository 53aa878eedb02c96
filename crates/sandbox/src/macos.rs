//! Confinement by Seatbelt.
//!
//! `unsafe`: a C function that is called between fork and exec.
#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::{Confined, Host, Observer, Policy, seatbelt};

unsafe extern "C" {
    fn sandbox_init(profile: *const c_char, flags: u64, error: *mut *mut c_char) -> c_int;
}

const SHARED_PORTS: &str = "Other programs can connect to a port that R listens on, as macOS has no network namespace";

/// The calling process must have one thread. Seatbelt tells no one but the system's log what it refuses.
pub fn spawn(command: &mut Command, mut policy: Policy, _: impl Observer + 'static) -> io::Result<Confined> {
    let mut not_enforced = Vec::new();
    if let Some(hosts) = &mut policy.hosts {
        // A cluster's workers connect to their parent, at a port that the profile has to name before any of them exists.
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        command.env("R_PARALLEL_PORT", port.to_string());
        hosts.push(Host { name: "localhost".to_owned(), port: Some(port) });
        not_enforced.push(SHARED_PORTS.to_owned());
    }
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
    Ok(Confined { child, not_enforced, journal: None, compartments: None })
}
