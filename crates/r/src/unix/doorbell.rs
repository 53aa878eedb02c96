//! Learning that a descriptor has become readable from memory alone, with no system call.
//!
//! Linux's asynchronous I/O can poll a descriptor, and puts the result in a ring that this process has mapped. It does so
//! inside the `write` that makes the descriptor readable, so the ring has changed before any writer can go on to tell R that it
//! has written. See `aio_poll_wake()` in Linux's `fs/aio.c`. io_uring would do the same, but sandboxes and containers forbid it.
//!
//! `unsafe`: the C library wraps none of these calls, and the ring is the kernel's memory.
#![allow(unsafe_code)]

use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU32, fence};
use std::{mem, ptr};

use nix::libc::{self, iocb};

const IOCB_CMD_POLL: u16 = 5;
const RING_MAGIC: u32 = 0xa10a_10a1;

/// The start of `struct aio_ring`, which libaio reads too.
#[repr(C)]
struct Ring {
    id: u32,
    capacity: u32,
    head: AtomicU32,
    tail: AtomicU32,
    magic: u32,
    compatible_features: u32,
    incompatible_features: u32,
    header_length: u32,
}

/// `struct io_event`.
type Completion = [u64; 4];

/// It rings once for each time that it is set. It lasts as long as the process, which then takes some 30 ms longer to end. A fork
/// doesn't have its memory, and may only drop it.
pub struct Doorbell {
    ring: &'static Ring,
    is_set: bool,
}

impl Doorbell {
    /// There is none if the kernel was built without asynchronous I/O, or has reached `fs.aio-max-nr`.
    pub fn new() -> Option<Self> {
        let mut ring: *const Ring = ptr::null();
        // SAFETY: the context that the kernel returns is the address of its ring, which is never unmapped.
        unsafe {
            if libc::syscall(libc::SYS_io_setup, 1_usize, &raw mut ring) != 0 {
                return None;
            }
            let Ring { capacity, magic, incompatible_features, header_length, .. } = *ring;
            let size = header_length as usize + capacity as usize * size_of::<Completion>();
            libc::madvise(ring as _, size, libc::MADV_DONTFORK);
            // A checkpoint is refused while R has shared memory that it can write to.
            libc::mprotect(ring as _, size, libc::PROT_READ);
            (magic == RING_MAGIC && incompatible_features == 0).then_some(Self { ring: &*ring, is_set: false })
        }
    }

    pub fn has_rung(&self) -> bool {
        // Only relaxed loads are allowed of read-only memory.
        let (head, tail) = (self.ring.head.load(Relaxed), self.ring.tail.load(Relaxed));
        fence(Acquire);
        head != tail
    }

    /// Has it ring when the descriptor can be read. Returns whether this call set it, which it can't while it is set already.
    pub fn set(&mut self, descriptor: BorrowedFd) -> bool {
        let context = ptr::from_ref(self.ring);
        // SAFETY: the kernel writes one completion, and copies the request before the call returns.
        unsafe {
            if self.has_rung() {
                let mut completion = Completion::default();
                let no_limit = ptr::null::<libc::timespec>();
                self.is_set =
                    libc::syscall(libc::SYS_io_getevents, context, 0_usize, 1_usize, &raw mut completion, no_limit)
                        != 1;
            }
            if self.is_set {
                return false;
            }
            let mut poll: iocb = mem::zeroed();
            (poll.aio_lio_opcode, poll.aio_fildes, poll.aio_buf) =
                (IOCB_CMD_POLL, descriptor.as_raw_fd() as u32, libc::POLLIN as u64);
            self.is_set = libc::syscall(libc::SYS_io_submit, context, 1_usize, [&raw mut poll].as_ptr()) == 1;
        }
        self.is_set
    }
}
