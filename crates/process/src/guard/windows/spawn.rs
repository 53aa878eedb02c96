//! Starting the child with the right handles, and inside its job from its first instruction.
//!
//! `unsafe`: the Windows API, and handles that are known only by value.
#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};

use arf_process::pipe::HANDLES_VARIABLE;
use arf_process::protocol::Launch;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, INVALID_HANDLE_VALUE, SetHandleInformation};
use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;
use windows_sys::Win32::System::Diagnostics::ToolHelp::*;
use windows_sys::Win32::System::Threading::*;

use super::job::{Job, check};

/// Has the guard outlive Ctrl+C, and keeps its control pipes from the child.
pub fn shield_guard() {
    // A handler that does nothing is used because ignoring Ctrl+C outright would be inherited by the child.
    extern "system" fn handled(_: u32) -> i32 {
        1
    }
    // SAFETY: the handler does nothing, and the standard handles are this process's.
    unsafe {
        SetConsoleCtrlHandler(Some(handled), 1);
        for control in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle()] {
            SetHandleInformation(control, HANDLE_FLAG_INHERIT, 0);
        }
    }
}

/// `handles` are the child's descriptors in order, which the owner has copied into this process.
pub fn spawn(
    launch: &Launch,
    handles: &[usize],
    lifeline: Option<OwnedHandle>,
    job: Option<&Job>,
) -> io::Result<Child> {
    // SAFETY: the owner made these for the guard, and each is taken once.
    let mut handles = handles.iter().map(|value| unsafe { OwnedHandle::from_raw_handle(*value as _) }).chain(lifeline);
    let mut next = || handles.next().ok_or_else(|| io::Error::other("a standard handle is missing"));
    let (program, arguments) = launch.argv.split_first().ok_or_else(|| io::Error::other("argv is empty"))?;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(launch.env.iter().cloned()).stdin(next()?).stdout(next()?).stderr(next()?);
    if let Some(cwd) = &launch.cwd {
        command.current_dir(cwd);
    }

    let extra: Vec<_> = handles.collect();
    for handle in &extra {
        // SAFETY: the handle is open.
        check(unsafe { SetHandleInformation(handle.as_raw_handle(), HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT) } != 0)?;
    }
    if !extra.is_empty() {
        let values: Vec<_> = extra.iter().map(|handle| handle.as_raw_handle() as usize).collect();
        command.env(HANDLES_VARIABLE, serde_json::to_string(&values)?);
    }

    let Some(job) = job else { return command.spawn() };
    // A hidden console of its own keeps the owner's Ctrl+C from it, as a new session does on Unix.
    let mut child = command.creation_flags(CREATE_SUSPENDED | CREATE_NO_WINDOW).spawn()?;
    job.adopt(&child).and_then(|()| resume(&child)).inspect_err(|_| drop(child.kill()))?;
    Ok(child)
}

pub fn on_exit(child: &Child, action: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let process = child.as_handle().try_clone_to_owned()?;
    std::thread::spawn(move || {
        // SAFETY: the handle is open.
        unsafe { WaitForSingleObject(process.as_raw_handle(), INFINITE) };
        action();
    });
    Ok(())
}

/// The standard library doesn't give out the new thread's handle, so it has to be looked up.
fn resume(child: &Child) -> io::Result<()> {
    let mut thread = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: each handle is checked and then owned, and the entry states its size.
    unsafe {
        let snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
        check(snapshot != INVALID_HANDLE_VALUE)?;
        let snapshot = OwnedHandle::from_raw_handle(snapshot);
        check(Thread32First(snapshot.as_raw_handle(), &mut thread) != 0)?;
        while thread.th32OwnerProcessID != child.id() {
            check(Thread32Next(snapshot.as_raw_handle(), &mut thread) != 0)?;
        }
        let handle = OpenThread(THREAD_SUSPEND_RESUME, 0, thread.th32ThreadID);
        check(!handle.is_null())?;
        check(ResumeThread(OwnedHandle::from_raw_handle(handle).as_raw_handle()) != u32::MAX)
    }
}
