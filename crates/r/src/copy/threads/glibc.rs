//! What glibc and the kernel know of each other's threads. This repeats the registrations in glibc's
//! `nptl/pthread_create.c` and `sysdeps/nptl/_Fork.c`. No offset into glibc's `struct pthread` is assumed: each is asked for.
//!
//! `unsafe`: glibc's thread descriptors.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::sync::OnceLock;
use std::{io, ptr};

use nix::libc::{self, pthread_t};
use nix::unistd::gettid;

use crate::copy::cpu::{self, system_call};

/// The least size with which the kernel accepts an area for restartable sequences.
const RSEQ_LEAST_SIZE: u32 = 32;

/// What the kernel holds for a thread, and doesn't give to a new one.
#[derive(Clone, Copy)]
pub struct Identity {
    pub thread_pointer: usize,
    /// The word that the kernel clears when the thread ends, for `pthread_join`. It is 0 if the kernel won't say.
    exit_word: usize,
    /// The head of the list of robust mutexes, and its size.
    robust_list: [usize; 2],
    name: [u8; 16],
}

/// Offsets from the thread pointer, which are the same for all of glibc's threads.
pub struct Layout {
    handle: usize,
    id: usize,
    exit_word: usize,
    /// The area for restartable sequences, and its size.
    rseq: Option<(usize, u32)>,
}

impl Identity {
    /// It is safe in a signal handler.
    pub fn of_this_thread() -> Self {
        let mut own = Self { thread_pointer: cpu::thread_pointer(), exit_word: 0, robust_list: [0; 2], name: [0; 16] };
        let [head, size] = own.robust_list.each_mut().map(|word| ptr::from_mut(word) as usize);
        // SAFETY: each call fills in the field that it is given.
        unsafe {
            system_call(libc::SYS_prctl, [libc::PR_GET_TID_ADDRESS as usize, &raw mut own.exit_word as usize]);
            system_call(libc::SYS_prctl, [libc::PR_GET_NAME as usize, &raw mut own.name as usize]);
            system_call(libc::SYS_get_robust_list, [0, head, size]);
        }
        own
    }

    pub fn take_name(&self) {
        // SAFETY: the kernel reads at most 16 bytes.
        unsafe { system_call(libc::SYS_prctl, [libc::PR_SET_NAME as usize, self.name.as_ptr() as usize]) };
    }
}

impl Layout {
    /// Call on R's thread.
    pub fn get() -> io::Result<&'static Self> {
        static LAYOUT: OnceLock<Option<Layout>> = OnceLock::new();
        let layout = LAYOUT.get_or_init(Self::find).as_ref();
        layout.ok_or_else(|| io::Error::other("this kernel and C library don't say where a thread's id is kept"))
    }

    fn find() -> Option<Self> {
        let own = Identity::of_this_thread();
        // SAFETY: the symbols have these types, and the id is read only at an address that glibc or the kernel gave.
        unsafe {
            let handle = libc::pthread_self() as usize;
            // Since 2.34 glibc describes the field for debuggers, by its bits, count and offset.
            let described = symbol::<[u32; 3]>(c"_thread_db_pthread_tid").map(|[.., at]| handle + at as usize);
            let registered = Some(own.exit_word).filter(|address| *address != 0);
            // Until 2.43 the id is also the word that the kernel clears.
            let id = described.or(registered).filter(|id| *(*id as *const i32) == gettid().as_raw())?;
            let exit_word = registered.or(Some(id).filter(|_| version() < vec![2, 43]))?;
            let rseq_size = symbol::<u32>(c"__rseq_size").filter(|size| *size > 0);
            let [handle, id, exit_word] = [handle, id, exit_word].map(|at| at.wrapping_sub(own.thread_pointer));
            Some(Self { handle, id, exit_word, rseq: symbol(c"__rseq_offset").zip(rseq_size) })
        }
    }

    /// Whether glibc made the thread. A runtime may make its own with `clone`.
    pub fn describes(&self, thread: &Identity) -> bool {
        let expected = if Identity::of_this_thread().exit_word == 0 { 0 } else { self.exit_word(thread) as usize };
        thread.exit_word == expected
    }

    pub fn exit_word(&self, thread: &Identity) -> *mut i32 {
        thread.thread_pointer.wrapping_add(self.exit_word) as _
    }

    pub fn id_of(&self, handle: pthread_t) -> i32 {
        // SAFETY: the worker's own threads are never joined while they run.
        unsafe { *self.field_of(handle, self.id) }
    }

    /// Call before the thread goes on.
    pub fn set_id(&self, thread: &Identity, id: i32) {
        // SAFETY: glibc made the thread, so it has this field.
        unsafe { *(thread.thread_pointer.wrapping_add(self.id) as *mut i32) = id };
    }

    /// For the thread that has just forked, in the new process.
    pub fn continue_in_fork(&self, own: &Identity) {
        // SAFETY: these are the addresses that the thread had registered.
        unsafe {
            self.set_id(own, system_call(libc::SYS_set_tid_address, [self.exit_word(own) as usize]) as i32);
            system_call(libc::SYS_set_robust_list, own.robust_list);
        }
    }

    /// For a new thread that takes the place of one that was stopped.
    pub fn continue_in_thread(&self, own: &Identity) {
        own.take_name();
        // SAFETY: these are the addresses that the stopped thread had registered.
        unsafe {
            system_call(libc::SYS_set_robust_list, own.robust_list);
            if let Some((offset, size)) = self.rseq {
                let area = own.thread_pointer.wrapping_add(offset);
                system_call(libc::SYS_rseq, [area, size.max(RSEQ_LEAST_SIZE) as usize, 0, cpu::RSEQ_SIGNATURE]);
            }
        }
    }

    /// Gives glibc back the stack of a thread that this fork doesn't have.
    pub fn free_vanished_thread(&self, handle: pthread_t) {
        // SAFETY: this is what the kernel does when a thread ends, and the thread has not been joined or detached.
        unsafe {
            *self.field_of(handle, self.exit_word) = 0;
            libc::pthread_join(handle, ptr::null_mut());
        }
    }

    fn field_of(&self, handle: pthread_t, offset: usize) -> *mut i32 {
        (handle as usize).wrapping_sub(self.handle).wrapping_add(offset) as _
    }
}

/// These are looked up at run time, since the glibc that the worker is built with may not have them.
unsafe fn symbol<T: Copy>(name: &CStr) -> Option<T> {
    // SAFETY: the caller knows the symbol's type.
    unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()).cast::<T>().as_ref().copied() }
}

fn version() -> Vec<u32> {
    // SAFETY: the string is static.
    let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) };
    version.to_string_lossy().split('.').map_while(|part| part.parse().ok()).collect()
}
