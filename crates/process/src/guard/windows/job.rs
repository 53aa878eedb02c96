//! A Job Object holds the child and all its descendants. Windows ends them when the guard's handle closes, so even a
//! killed guard leaves nothing.
//!
//! `unsafe`: the Windows API.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::Child;
use std::ptr::{null, null_mut};

use windows_sys::Win32::System::JobObjects::*;

pub struct Job(OwnedHandle);

impl Job {
    pub fn new() -> io::Result<Self> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
        // SAFETY: a handle that isn't null is new, and the limits are the structure that their class names.
        unsafe {
            let handle = CreateJobObjectW(null(), null());
            check(!handle.is_null())?;
            let job = Self(OwnedHandle::from_raw_handle(handle));
            let size = size_of_val(&limits) as u32;
            check(
                SetInformationJobObject(handle, JobObjectExtendedLimitInformation, (&raw const limits).cast(), size)
                    != 0,
            )?;
            Ok(job)
        }
    }

    pub fn adopt(&self, child: &Child) -> io::Result<()> {
        // SAFETY: both handles are open.
        check(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) } != 0)
    }

    pub fn terminate(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    pub fn is_empty(&self) -> bool {
        let mut counts = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        let (class, size) = (JobObjectBasicAccountingInformation, size_of_val(&counts) as u32);
        // SAFETY: the handle is open, and the counts are the structure that their class names.
        let known = unsafe {
            QueryInformationJobObject(self.0.as_raw_handle(), class, (&raw mut counts).cast(), size, null_mut())
        };
        known != 0 && counts.ActiveProcesses == 0
    }
}

pub fn check(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}
