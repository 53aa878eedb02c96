//! Why a system can't confine a process, and what its user can do about that.
//!
//! A kernel's version says little, since distributions leave features out and add newer ones. So each cause is told from
//! how the kernel answers. Each message goes on from "R can't be confined, as".
//!
//! `unsafe`: two questions for the kernel that have no wrapper.
#![allow(unsafe_code)]

use std::io;

use nix::errno::Errno;
use nix::libc;

const NOT_BUILT_IN: &str = "this system has no Landlock. RHEL 9 and its rebuilds have it from 9.6 on, and most other \
    distributions from Linux 5.14 on, so update the kernel. A container uses its host's";
const TURNED_OFF: &str =
    "this kernel has Landlock turned off. Add landlock to the list in its boot parameter lsm=, and reboot";
const FILTERED: &str = "a seccomp profile, such as an old container runtime's, forbids Landlock. Update the runtime, or \
    allow landlock_create_ruleset, landlock_add_rule and landlock_restrict_self in the profile";
const NO_NOTIFICATIONS: &str = "this kernel can't pass system calls to a supervisor (seccomp user notification). gVisor \
    can't, nor can WSL 1 or the Linux of RHEL 7. Use a runtime with a real Linux kernel, 5.14 or later, such as runc or WSL 2";
/// The kernel allows a process one listener among all its filters, and WSL gives its first process one to relay ports.
const SUPERVISED: &str = "another program is supervising this process's system calls already. WSL 2 does so with mirrored \
    networking: set networkingMode=nat in .wslconfig, and run wsl --shutdown. In another sandbox, start arf outside it";
const NO_TRACING: &str = "this system lets no process read its child's memory. Set the sysctl kernel.yama.ptrace_scope \
    to 1 or, in a container, allow process_vm_readv";

pub fn no_landlock() -> io::Error {
    const ASK_VERSION: libc::c_uint = 1;
    // SAFETY: with this flag, the kernel reads no rules.
    let version =
        unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, std::ptr::null::<u8>(), 0_usize, ASK_VERSION) };
    io::Error::other(match Errno::result(version) {
        // Landlock alone would then be of no use.
        _ if lacks_notifications() => NO_NOTIFICATIONS,
        Err(Errno::EOPNOTSUPP) => TURNED_OFF,
        Err(Errno::EPERM) => FILTERED,
        _ => NOT_BUILT_IN,
    })
}

pub fn no_tracing() -> io::Error {
    io::Error::other(NO_TRACING)
}

/// Only the number of an error comes back from between fork and exec.
pub fn explain_spawn(error: io::Error) -> io::Error {
    match error.raw_os_error() {
        Some(libc::EBUSY) => io::Error::other(SUPERVISED),
        Some(libc::EINVAL) if lacks_notifications() => io::Error::other(NO_NOTIFICATIONS),
        _ => error,
    }
}

fn lacks_notifications() -> bool {
    let mut sizes = [0_u16; 3];
    // SAFETY: the kernel writes three sizes.
    let asked = unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_GET_NOTIF_SIZES, 0, sizes.as_mut_ptr()) };
    matches!(Errno::result(asked), Err(Errno::EINVAL | Errno::ENOSYS))
}
