//! Finding the child's relatives on macOS, where orphans go to launchd and only the group can be followed.

use std::io;

use nix::sys::signal::killpg;
use nix::unistd::Pid;

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn die_with_parent() -> io::Result<()> {
    Ok(())
}

pub fn live_children() -> Vec<Pid> {
    Vec::new()
}

/// Darwin skips zombies here, and answers EPERM for a group that has nothing else.
pub fn group_has_live_member(group: Pid) -> bool {
    killpg(group, None).is_ok()
}

pub fn has_variable(_: Pid, _: &str) -> Option<bool> {
    Some(false)
}

pub fn compartment_of(_: Pid) -> Option<arf_sandbox::CompartmentId> {
    None
}
