//! The mappings that a fork would not copy: those that are shared, and those that a library has asked to be left out.
//!
//! `unsafe`: memory that other code has mapped.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::ops::Range;
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc;

use super::procfs;
use crate::platform::memory_map::{MEMORY_MAP, Mapping};

/// The shared mappings of which a checkpoint keeps a private copy.
pub struct SharedMappings(Vec<Range<usize>>);

/// Has the next fork copy all private memory. It fails if R shares memory with other processes, since that would not go
/// back, and a copy's writes would reach the original.
pub fn prepare() -> io::Result<SharedMappings> {
    let maps = procfs::read(MEMORY_MAP)?;
    let mappings: Vec<_> = maps.lines().filter_map(Mapping::parse).collect();
    let shared = mappings.iter().filter(|mapping| mapping.is_writable() && mapping.is_shared());
    if let Some(mapping) = shared.clone().find(|mapping| !can_be_private(mapping)) {
        return Err(io::Error::other(format!("R has shared memory mapped ({})", mapping.name)));
    }
    // Node's build of V8 keeps its heap out of forks. The kernel skips the gaps in a range, but stops at its own mappings.
    for run in mappings.split(|mapping| mapping.is_shared() || mapping.name.starts_with("[v")) {
        if let (Some(first), Some(last)) = (run.first(), run.last()) {
            // SAFETY: this advice changes nothing but what a fork copies.
            unsafe { libc::madvise(first.range.start as _, last.range.end - first.range.start, libc::MADV_DOFORK) };
        }
    }
    Ok(SharedMappings(shared.map(|mapping| mapping.range.clone()).collect()))
}

impl SharedMappings {
    /// Call in a checkpoint.
    pub fn make_private(&self) -> io::Result<()> {
        for range in &self.0 {
            let (place, size) = (range.start as *mut c_void, range.len());
            let (access, private) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            // SAFETY: no other thread runs, and the range ends up with the bytes that it had.
            unsafe {
                let copy = Errno::result(libc::mmap(ptr::null_mut(), size, access, private, -1, 0))?;
                copy.copy_from_nonoverlapping(place, size);
                Errno::result(libc::mremap(copy, size, size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, place))?;
            }
        }
        Ok(())
    }
}

/// SQLite's index of its log belongs to a connection that a copy loses anyway. The JVM's counters are only there for
/// tools such as `jstat` to read.
fn can_be_private(mapping: &Mapping) -> bool {
    mapping.name.trim_end_matches(" (deleted)").ends_with("-shm") || mapping.name.contains("/hsperfdata_")
}
