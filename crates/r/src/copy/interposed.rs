//! Three functions of the C library that the worker defines in its place, also for the libraries that R loads. `build.rs`
//! exports them.
//!
//! `unsafe`: C's calling conventions, and `errno`.
#![allow(unsafe_code)]

use std::arch::naked_asm;
use std::ffi::{c_int, c_long};
use std::os::fd::RawFd;

use nix::errno::Errno;
use nix::libc;

use super::{cpu, socket_makers};

/// `SO_MAX_PACING_RATE`: a number that any socket stores, and that a Unix socket makes no use of.
const PAIR_LABEL: c_int = 47;
const NO_LABEL: u32 = u32::MAX;

/// Says that the kernel has no io_uring, as the sandbox and Docker do. A ring is memory shared with the kernel, so it can't
/// be copied. libuv, which fs and httpuv use, makes one if it can, and does as well without.
///
/// # Safety
/// As for the C library's function. That one is variadic, which on x64 and arm64 passes whole numbers in the same way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscall(number: c_long, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> c_long {
    if number == libc::SYS_io_uring_setup {
        return with_errno(-libc::ENOSYS as isize);
    }
    // SAFETY: the arguments are the caller's.
    with_errno(unsafe { cpu::system_call(number, [a, b, c, d, e, f]) })
}

/// Notes who connected the socket. Only assembly can read the return address, which it passes on as a fourth argument.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
#[unsafe(naked)]
pub unsafe extern "C" fn connect(socket: RawFd, address: *const libc::sockaddr, size: libc::socklen_t) -> c_int {
    #[cfg(target_arch = "x86_64")]
    naked_asm!("mov rcx, [rsp]", "jmp {}", sym connect_for);
    #[cfg(target_arch = "aarch64")]
    naked_asm!("mov x3, x30", "b {}", sym connect_for);
}

/// The socket is looked at only after the call, since the sandbox may put another in its place as it connects.
unsafe extern "C" fn connect_for(
    socket: RawFd,
    address: *const libc::sockaddr,
    size: libc::socklen_t,
    caller: usize,
) -> c_int {
    // SAFETY: the arguments are the caller's, and `fstat` fills in plain data.
    unsafe {
        let result = cpu::system_call(libc::SYS_connect, [socket as usize, address as usize, size as usize]);
        let mut connected: libc::stat = std::mem::zeroed();
        if libc::fstat(socket, &mut connected) == 0 {
            socket_makers::note(socket, connected.st_ino, caller);
        }
        with_errno(result) as c_int
    }
}

/// Gives both ends the same label. The kernel tells which sockets are a pair only over netlink, which a sandbox forbids.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn socketpair(domain: c_int, kind: c_int, protocol: c_int, ends: *mut [RawFd; 2]) -> c_int {
    // SAFETY: the arguments are the caller's, and after a success the ends are open.
    unsafe {
        let result =
            cpu::system_call(libc::SYS_socketpair, [domain as usize, kind as usize, protocol as usize, ends as usize]);
        let mut first: libc::stat = std::mem::zeroed();
        if result == 0 && domain == libc::AF_UNIX && libc::fstat((*ends)[0], &mut first) == 0 {
            let label = first.st_ino as u32;
            for end in *ends {
                libc::setsockopt(end, libc::SOL_SOCKET, PAIR_LABEL, (&raw const label).cast(), 4);
            }
        }
        with_errno(result) as c_int
    }
}

/// The label of a Unix socket that [`socketpair`] made.
pub fn pair_label(socket: RawFd) -> Option<u32> {
    let (mut label, mut size) = (NO_LABEL, 4);
    // SAFETY: the kernel writes at most `size` bytes.
    unsafe { libc::getsockopt(socket, libc::SOL_SOCKET, PAIR_LABEL, (&raw mut label).cast(), &mut size) };
    (label != NO_LABEL).then_some(label)
}

fn with_errno(result: isize) -> c_long {
    if (-4095..0).contains(&result) {
        Errno::set_raw(-result as i32);
        return -1;
    }
    result as c_long
}
