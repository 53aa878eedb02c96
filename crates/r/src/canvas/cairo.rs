//! Getting hold of the surface on which one of R's cairo devices draws.
//!
//! `png()` has no `cap` callback, and keeps its surface in a private structure. So the worker stands between R's cairo module
//! and two functions of cairo's public API: the one that makes an image surface, and the one that `type = "cairo-png"` is
//! documented to write its files with. Only that module's imports are changed, since packages may bring a cairo of their own.
//! See `BM_Open()` and `BM_Close_bitmap()` in R's `src/library/grDevices/src/cairo/cairoBM.c`.
//!
//! `unsafe`: cairo's C API, which is looked up by name since the worker doesn't link to it.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{mem, slice};

use nix::libc;
use plthook::ObjectFile;

use super::encoding::Pixels;

type Surface = *mut c_void;

const FORMAT_ARGB32: c_int = 0;
const STATUS_SUCCESS: c_int = 0;

struct Cairo {
    create: unsafe extern "C" fn(c_int, c_int, c_int) -> Surface,
    write_to_png: unsafe extern "C" fn(Surface, *const c_char) -> c_int,
    set_user_data: unsafe extern "C" fn(Surface, *const c_int, Surface, extern "C" fn(Surface)) -> c_int,
    flush: unsafe extern "C" fn(Surface),
    get_data: unsafe extern "C" fn(Surface) -> *const u32,
    get_stride: unsafe extern "C" fn(Surface) -> c_int,
}

/// Names a surface. No number is used twice, so one whose device has closed finds nothing.
pub type Id = u32;

#[derive(Clone, Copy)]
struct Held {
    id: Id,
    surface: Surface,
    width: usize,
    height: usize,
}

#[derive(Clone, Copy)]
enum Opening {
    None,
    Expected,
    Made(Id),
}

static CAIRO: OnceLock<Option<Cairo>> = OnceLock::new();
/// cairo tells a surface's user data apart by the address of its key.
static USER_DATA_KEY: c_int = 0;

thread_local! {
    static HELD: RefCell<Vec<Held>> = const { RefCell::new(Vec::new()) };
    static LAST_ID: Cell<Id> = const { Cell::new(0) };
    static OPENING: Cell<Opening> = const { Cell::new(Opening::None) };
}

/// Holds the next surface that R's cairo module makes, and keeps its device from writing files. Returns false if the module
/// at this path can't be loaded, or has cairo built in.
pub fn expect_surface(module: &CStr) -> bool {
    let is_possible = CAIRO.get_or_init(|| stand_between(module)).is_some();
    OPENING.set(if is_possible { Opening::Expected } else { Opening::None });
    is_possible
}

/// Ends what [`expect_surface`] began.
pub fn take_surface() -> Option<Id> {
    match OPENING.replace(Opening::None) {
        Opening::Made(id) => Some(id),
        Opening::None | Opening::Expected => None,
    }
}

/// Passes the surface's pixels to `read`, which must not call R. Returns `None` if its device has closed.
pub fn read_pixels<T>(id: Id, read: impl FnOnce(&Pixels) -> T) -> Option<T> {
    let Held { surface, width, height, .. } = HELD.with_borrow(|all| all.iter().copied().find(|held| held.id == id))?;
    // SAFETY: a surface is held only while it lives, and only if its rows have no gaps between them. Nothing draws on it
    // while R isn't running.
    let all = unsafe {
        (cairo().flush)(surface);
        slice::from_raw_parts((cairo().get_data)(surface), width * height)
    };
    Some(read(&Pixels { all, width }))
}

fn stand_between(module: &CStr) -> Option<Cairo> {
    // SAFETY: R loads the module with the same flags, and this handle keeps it loaded for good. Each function has the type
    // that `cairo.h` gives it, and so has each replacement. R calls the module only on this thread.
    unsafe {
        let module = libc::dlopen(module.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
        if module.is_null() {
            return None;
        }
        let cairo = Cairo {
            create: find(module, c"cairo_image_surface_create")?,
            write_to_png: find(module, c"cairo_surface_write_to_png")?,
            set_user_data: find(module, c"cairo_surface_set_user_data")?,
            flush: find(module, c"cairo_surface_flush")?,
            get_data: find(module, c"cairo_image_surface_get_data")?,
            get_stride: find(module, c"cairo_image_surface_get_stride")?,
        };
        let imports = ObjectFile::open_by_handle(module).ok()?;
        // A replacement is undone when it is dropped, so either both stay or neither does.
        let mut create = imports.replace("cairo_image_surface_create", on_create as *const c_void).ok()?;
        let mut write = imports.replace("cairo_surface_write_to_png", on_write_to_png as *const c_void).ok()?;
        create.discard();
        write.discard();
        Some(cairo)
    }
}

/// # Safety
/// `module` must be a handle from `dlopen`, and `Function` the type of a pointer to the function of this name.
unsafe fn find<Function>(module: *mut c_void, name: &CStr) -> Option<Function> {
    // SAFETY: the caller's promise.
    unsafe {
        let address = libc::dlsym(module, name.as_ptr());
        (!address.is_null()).then(|| mem::transmute_copy(&address))
    }
}

fn cairo() -> &'static Cairo {
    CAIRO.get().and_then(Option::as_ref).expect("cairo's functions are found before any is replaced")
}

extern "C" fn on_create(format: c_int, width: c_int, height: c_int) -> Surface {
    let cairo = cairo();
    // SAFETY: these are the arguments that the module meant for it.
    let surface = unsafe { (cairo.create)(format, width, height) };
    if !matches!(OPENING.get(), Opening::Expected) {
        return surface;
    }
    OPENING.set(Opening::None);
    // SAFETY: cairo returns a surface even if it fails, and that one has no data. The callback takes what it is given here.
    let is_held = unsafe {
        format == FORMAT_ARGB32
            && !(cairo.get_data)(surface).is_null()
            && (cairo.get_stride)(surface) == width * 4
            && (cairo.set_user_data)(surface, &USER_DATA_KEY, surface, on_destroy) == STATUS_SUCCESS
    };
    if is_held {
        let id = LAST_ID.get() + 1;
        LAST_ID.set(id);
        HELD.with_borrow_mut(|all| all.push(Held { id, surface, width: width as usize, height: height as usize }));
        OPENING.set(Opening::Made(id));
    }
    surface
}

extern "C" fn on_write_to_png(surface: Surface, path: *const c_char) -> c_int {
    if HELD.with_borrow(|all| all.iter().any(|held| held.surface == surface)) {
        return STATUS_SUCCESS;
    }
    // SAFETY: these are the arguments that the module meant for it.
    unsafe { (cairo().write_to_png)(surface, path) }
}

extern "C" fn on_destroy(surface: Surface) {
    HELD.with_borrow_mut(|all| all.retain(|held| held.surface != surface));
}
