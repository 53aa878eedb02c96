//! The system call in which a thread was waiting when it was stopped.
//!
//! Any signal makes calls such as `poll` and `nanosleep` fail with `EINTR`, and not every library expects that: later
//! would run the callback of `later_fd()`. The signal's frame no longer says which call it was, so that is read first.
//! A thread that enters its call between the reading and the signal is known by the call that it was in the last time.

use nix::libc::{self, c_long, ucontext_t};

use crate::copy::{cpu, procfs};

#[derive(Clone, Copy)]
pub struct BlockingCall {
    number: c_long,
    arguments: [usize; 6],
    stack_pointer: usize,
    return_address: usize,
}

impl BlockingCall {
    /// Returns `None` for a thread that is running.
    pub fn of(thread: i32) -> Option<Self> {
        let line = procfs::read(&format!("/proc/{thread}/syscall")).ok()?;
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let words: Vec<_> = words.filter_map(|word| Some(procfs::hexadecimal(word)? as usize)).collect();
        let [arguments @ .., stack_pointer, return_address] = <[usize; 8]>::try_from(words).ok()?;
        Some(Self { number, arguments, stack_pointer, return_address })
    }

    /// Whether the signal found the thread in this call.
    pub fn was_interrupted(&self, context: &ucontext_t) -> bool {
        let now = cpu::registers(context);
        let kernel_repeats = now.program_counter + cpu::SYSTEM_CALL_LENGTH == self.return_address;
        let is_same_call = now.stack_pointer == self.stack_pointer && now.later_arguments == self.arguments[1..];
        is_same_call && (kernel_repeats || self.has_failed(context))
    }

    /// For a call that was interrupted. It arranges for the thread to go on waiting.
    pub fn resume_in(&self, context: &mut ucontext_t) {
        if self.has_failed(context) && self.should_repeat() {
            cpu::repeat_call(context, self.number, self.arguments[0]);
        }
    }

    /// glibc makes a plain futex wait for a mutex, and inside `pthread_cond_signal`. The thread may well hold a lock then.
    pub fn is_idle(&self) -> bool {
        !self.is_relative_futex_wait()
    }

    fn has_failed(&self, context: &ucontext_t) -> bool {
        let now = cpu::registers(context);
        now.program_counter == self.return_address && now.result == -libc::EINTR as isize
    }

    /// A repeated call may start its timeout again. That is avoided where every caller must expect to wake early.
    fn should_repeat(&self) -> bool {
        let is_timed_epoll = cpu::EPOLL_WAITS.contains(&self.number) && self.arguments[3] as i32 >= 0;
        // `close` has closed its descriptor even when it fails.
        !(is_timed_epoll || self.is_relative_futex_wait() || self.number == libc::SYS_close)
    }

    fn is_relative_futex_wait(&self) -> bool {
        self.number == libc::SYS_futex && self.arguments[1] as i32 & libc::FUTEX_CMD_MASK == libc::FUTEX_WAIT
    }
}
