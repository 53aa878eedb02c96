//! A canvas is a `png()` device whose pixels the worker can read at any time, and whose files the worker writes. So an open
//! page needn't be drawn a second time for its image, and a copy of the worker has the page as it was.
//!
//! These are routines for `R/canvas.R`. There are canvases only on Linux.

mod cairo;
mod encoding;

use std::cell::RefCell;
use std::ffi::{CString, OsStr};
use std::fs;
use std::os::unix::ffi::OsStrExt;

use xxhash_rust::xxh3::xxh3_64;

use crate::libr::{self, Object};
use crate::{connection, platform};

thread_local! {
    /// The canvas and the hash of the pixels that were encoded last, and their image. Most pages are encoded as a request
    /// ends, and are still the same when the next plot finishes them.
    static LAST_IMAGE: RefCell<((cairo::Id, u64), Vec<u8>)> = const { RefCell::new(((0, 0), Vec::new())) };
}

/// Returns whether the next cairo device that R opens can be a canvas. No one would write the files of one that a fork of
/// R's own opened, as for `mclapply()`.
pub extern "C-unwind" fn expect(module: Object) -> Object {
    let module = CString::new(module.bytes()).unwrap_or_default();
    libr::logical(!platform::is_forked() && cairo::expect_surface(&module))
}

/// Returns the number of the canvas that was just opened, or NULL.
pub extern "C-unwind" fn take() -> Object {
    cairo::take_surface().map_or(libr::null(), |id| libr::number(id.into()))
}

/// Returns the bytes of a PNG image.
pub extern "C-unwind" fn encode(canvas: Object, resolution: Object) -> Object {
    let (id, resolution) = (canvas.number() as cairo::Id, resolution.number());
    let length = cairo::read_pixels(id, |pixels| {
        let key = (id, xxh3_64(bytemuck::cast_slice(pixels.all)));
        LAST_IMAGE.with_borrow_mut(|last| {
            if last.0 != key {
                *last = (key, encoding::encode(pixels, resolution).expect("any surface can be encoded in memory"));
            }
            last.1.len()
        })
    });
    let Some(length) = length else { libr::raise(c"%s", c"the plot's device has been closed") };
    libr::raw_vector(length, |bytes| LAST_IMAGE.with_borrow(|(_, image)| bytes.copy_from_slice(image)))
}

/// Writes a file in the temp folder. Returns why that failed, or NULL.
pub extern "C-unwind" fn write(path: Object, data: Object) -> Object {
    connection::current().temp_folder.restore();
    let result = data.read_raw(|data| fs::write(OsStr::from_bytes(&path.bytes()), data));
    result.err().map_or(libr::null(), |error| libr::string(&error.to_string()))
}
