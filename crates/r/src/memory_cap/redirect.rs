//! Changing which function a loaded library calls.
//!
//! `unsafe`: that means writing to the table through which it calls other libraries.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::{io, mem, ptr};

use nix::libc::{self, Elf64_Sym};

use super::usage::page_size;

/// Has the library that holds the address `inside` call `replacement` wherever it imports `name`.
///
/// # Safety
/// The two functions must be interchangeable.
pub unsafe fn redirect(inside: *const c_void, name: &CStr, replacement: *const c_void) -> io::Result<()> {
    /// The start of `struct link_map`, from `link.h`. The tags of its dynamic section are in `elf.h`.
    #[repr(C)]
    struct Library {
        base: usize,
        path: *const c_char,
        dynamic: *const [usize; 2],
    }
    const RTLD_DL_LINKMAP: libc::c_int = 2;
    const DT_STRTAB: usize = 5;
    const DT_SYMTAB: usize = 6;
    /// `DT_JMPREL` and `DT_RELA`, each with the tag of its size.
    const RELOCATIONS: [(usize, usize); 2] = [(23, 2), (7, 8)];

    // SAFETY: the loader has checked these tables and made their addresses absolute, and libR is never unloaded.
    unsafe {
        let mut library: *mut c_void = ptr::null_mut();
        if libc::dladdr1(inside, &mut mem::zeroed(), &mut library, RTLD_DL_LINKMAP) == 0 {
            return Err(io::Error::other("libR is not among the loaded libraries"));
        }
        let Library { base, dynamic, .. } = *library.cast();
        let entries = || (0..).map(|index| *dynamic.add(index)).take_while(|[tag, _]| *tag != 0);
        let value = |wanted| entries().find(|[tag, _]| *tag == wanted).map_or(0, |[_, value]| value);
        let (names, symbols) = (value(DT_STRTAB) as *const c_char, value(DT_SYMTAB) as *const Elf64_Sym);
        for (table, size) in RELOCATIONS {
            for index in 0..value(size) / size_of::<[usize; 3]>() {
                let [offset, info, _] = *(value(table) as *const [usize; 3]).add(index);
                if info >> 32 != 0 && CStr::from_ptr(names.add((*symbols.add(info >> 32)).st_name as usize)) == name {
                    let page = (base + offset) / page_size() * page_size();
                    if libc::mprotect(page as *mut c_void, page_size(), libc::PROT_READ | libc::PROT_WRITE) != 0 {
                        return Err(io::Error::last_os_error());
                    }
                    *((base + offset) as *mut *const c_void) = replacement;
                }
            }
        }
    }
    Ok(())
}
