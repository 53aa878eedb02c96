//! What differs between x64 and arm64: system calls, the thread pointer, and the frame that the kernel puts on a thread's
//! stack for a signal.
//!
//! `unsafe`: assembly.
#![allow(unsafe_code)]

use std::arch::asm;

use nix::libc::{self, c_long, siginfo_t, ucontext_t};

/// Where a thread was when it got a signal, in the terms of a system call.
pub struct Registers {
    pub program_counter: usize,
    pub stack_pointer: usize,
    pub result: isize,
    /// The arguments from the second on. On arm64 the result overwrites the first.
    pub later_arguments: [usize; 5],
}

/// Unlike the C library's function, this touches no thread-local storage. An error is returned as its negative number.
///
/// # Safety
/// As for the call that is made.
pub unsafe fn system_call<const N: usize>(number: c_long, given: [usize; N]) -> isize {
    let [a, b, c, d, e, f] = std::array::from_fn(|index| given.get(index).copied().unwrap_or(0));
    let result;
    // SAFETY: these are the kernel's conventions.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number as isize => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            in("r8") e, in("r9") f, lateout("rcx") _, lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inlateout("x0") a as isize => result, in("x1") b, in("x2") c, in("x3") d,
            in("x4") e, in("x5") f, options(nostack));
    }
    result
}

#[cfg(target_arch = "x86_64")]
mod this_cpu {
    use super::*;

    pub const SYSTEM_CALL_LENGTH: usize = 2;
    /// glibc's `RSEQ_SIG`.
    pub const RSEQ_SIGNATURE: usize = 0x5305_3053;
    pub const EPOLL_WAITS: &[c_long] = &[libc::SYS_epoll_wait, libc::SYS_epoll_pwait];
    const ARCH_GET_FS: usize = 0x1003;

    pub fn thread_pointer() -> usize {
        let mut pointer = 0usize;
        // SAFETY: the kernel writes one word.
        unsafe { system_call(libc::SYS_arch_prctl, [ARCH_GET_FS, &raw mut pointer as usize]) };
        pointer
    }

    pub fn registers(context: &ucontext_t) -> Registers {
        let read = |register: i32| context.uc_mcontext.gregs[register as usize] as usize;
        Registers {
            program_counter: read(libc::REG_RIP),
            stack_pointer: read(libc::REG_RSP),
            result: read(libc::REG_RAX) as isize,
            later_arguments: [libc::REG_RSI, libc::REG_RDX, libc::REG_R10, libc::REG_R8, libc::REG_R9].map(read),
        }
    }

    /// Has the thread repeat the system call that it has just returned from.
    pub fn repeat_call(context: &mut ucontext_t, number: c_long, _first_argument: usize) {
        context.uc_mcontext.gregs[libc::REG_RIP as usize] -= SYSTEM_CALL_LENGTH as i64;
        context.uc_mcontext.gregs[libc::REG_RAX as usize] = number;
    }

    /// # Safety
    /// The arguments must be a signal handler's, and this thread must have the thread pointer of the one that ran it.
    pub unsafe fn return_from_signal(_: *mut siginfo_t, context: *mut ucontext_t) -> ! {
        // SAFETY: `rt_sigreturn` expects the stack as a handler leaves it, which is at the context.
        unsafe { asm!("mov rsp, {}", "syscall", in(reg) context, in("rax") libc::SYS_rt_sigreturn, options(noreturn)) }
    }
}

#[cfg(target_arch = "aarch64")]
mod this_cpu {
    use super::*;

    pub const SYSTEM_CALL_LENGTH: usize = 4;
    /// glibc's `RSEQ_SIG`.
    pub const RSEQ_SIGNATURE: usize = 0xd428_bc00;
    pub const EPOLL_WAITS: &[c_long] = &[libc::SYS_epoll_pwait];

    pub fn thread_pointer() -> usize {
        let pointer;
        // SAFETY: this only reads a register.
        unsafe { asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nomem, nostack)) };
        pointer
    }

    pub fn registers(context: &ucontext_t) -> Registers {
        let saved = &context.uc_mcontext;
        Registers {
            program_counter: saved.pc as usize,
            stack_pointer: saved.sp as usize,
            result: saved.regs[0] as isize,
            later_arguments: [1, 2, 3, 4, 5].map(|index| saved.regs[index] as usize),
        }
    }

    /// Has the thread repeat the system call that it has just returned from.
    pub fn repeat_call(context: &mut ucontext_t, _number: c_long, first_argument: usize) {
        context.uc_mcontext.pc -= SYSTEM_CALL_LENGTH as u64;
        context.uc_mcontext.regs[0] = first_argument as u64;
    }

    /// # Safety
    /// The arguments must be a signal handler's, and this thread must have the thread pointer of the one that ran it.
    pub unsafe fn return_from_signal(info: *mut siginfo_t, _: *mut ucontext_t) -> ! {
        // SAFETY: `rt_sigreturn` expects the stack as a handler leaves it, which is at the signal's information.
        unsafe { asm!("mov sp, {}", "svc 0", in(reg) info, in("x8") libc::SYS_rt_sigreturn, options(noreturn)) }
    }
}

pub use this_cpu::*;
