//! Learning what happens on a graphics device, by standing between R's graphics engine and the device's callbacks.
//!
//! `unsafe`: the engine's C structures. The fields used here have the same place in every R from 4.2 to 4.6.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::ffi::c_int;
use std::mem::transmute;

use super::Object;
use super::sys::*;

/// What the engine passes to a device's `mode` callback before it draws anything. See `GEMode()` in R's
/// `src/main/engine.c`.
const DRAWING: c_int = 1;

// A device's own callbacks can raise an R error, so they are declared as able to unwind.
type Mode = Option<unsafe extern "C-unwind" fn(c_int, pDevDesc)>;
type NewPage = Option<unsafe extern "C-unwind" fn(pGEcontext, pDevDesc)>;
type Close = Option<unsafe extern "C-unwind" fn(pDevDesc)>;

/// An open device. It must not be used once its observer has been told of [`PageEnd::Close`].
#[derive(Clone, Copy, PartialEq)]
pub struct Device(pGEDevDesc);

#[derive(Clone, Copy, PartialEq)]
pub enum PageEnd {
    NewPage,
    /// The device is starting over to play a display list, for `replayPlot()` or because its window was resized.
    Replay,
    Close,
}

#[derive(Clone, Copy)]
pub struct Observer {
    /// Unless it jumps, it must not allocate R objects, since the code that is drawing doesn't expect that here.
    pub on_drawing: fn(Device),
    /// The last argument runs the device's own callback, which may jump.
    pub on_page_end: fn(Device, PageEnd, &dyn Fn()),
}

#[derive(Clone, Copy)]
struct Observed {
    device: Device,
    driver: pDevDesc,
    observer: Observer,
    mode: Mode,
    new_page: NewPage,
    close: Close,
}

thread_local! {
    static OBSERVED: RefCell<Vec<Observed>> = const { RefCell::new(Vec::new()) };
}

impl Device {
    pub fn current() -> Option<Self> {
        // SAFETY: this is R's thread. While a device is open, asking for the current one opens none and can't fail.
        unsafe { (Rf_NoDevices() == 0).then(|| Self(GEcurrentDevice())) }
    }

    pub fn is_observed(self) -> bool {
        OBSERVED.with_borrow(|all| all.iter().any(|observed| observed.device == self))
    }

    /// Call once for a device. From here on the engine also records what is drawn on it.
    pub fn observe(self, observer: Observer) {
        // SAFETY: the device is open, and each callback is replaced by one that takes the same arguments.
        let observed = unsafe {
            let driver = (*self.0).dev;
            Observed {
                device: self,
                driver,
                observer,
                mode: transmute::<&mut _, &mut Mode>(&mut (*driver).mode).replace(on_mode),
                new_page: transmute::<&mut _, &mut NewPage>(&mut (*driver).newPage).replace(on_new_page),
                close: transmute::<&mut _, &mut Close>(&mut (*driver).close).replace(on_close),
            }
        };
        OBSERVED.with_borrow_mut(|all| all.push(observed));
        self.keep_recording();
    }

    /// The page in progress, as `recordPlot()` would give it. May jump, if R is out of memory.
    pub fn snapshot(self) -> Object {
        // SAFETY: the device is open.
        Object(unsafe { GEcreateSnapshot(self.0) })
    }

    /// The page that is ending, from inside [`Observer::on_page_end`]. See `GEinitDisplayList()` in R's
    /// `src/main/engine.c`. May jump, if R is out of memory.
    pub fn snapshot_at(self, end: PageEnd) -> Object {
        match end {
            // SAFETY: the device is open. The engine saved this as it cleared the display list for the new page.
            PageEnd::NewPage => Object(unsafe { (*self.0).savedSnapshot }),
            // The page's display list has been overwritten by the one that is being played.
            PageEnd::Replay => super::null(),
            PageEnd::Close => self.snapshot(),
        }
    }

    pub(super) fn driver(self) -> pDevDesc {
        // SAFETY: the device is open, or is just closing.
        unsafe { (*self.0).dev }
    }

    fn keep_recording(self) {
        // SAFETY: the device is open.
        unsafe { (*self.0).displayListOn = true.into() };
    }
}

fn find(driver: pDevDesc) -> Observed {
    OBSERVED.with_borrow(|all| *all.iter().find(|observed| observed.driver == driver).expect("the device is observed"))
}

unsafe extern "C-unwind" fn on_mode(mode: c_int, driver: pDevDesc) {
    let observed = find(driver);
    if mode == DRAWING {
        (observed.observer.on_drawing)(observed.device);
    }
    if let Some(own) = observed.mode {
        // SAFETY: these are the arguments that the engine meant for it.
        unsafe { own(mode, driver) };
    }
}

unsafe extern "C-unwind" fn on_new_page(context: pGEcontext, driver: pDevDesc) {
    let Observed { device, observer, new_page, .. } = find(driver);
    // SAFETY: the device is open.
    let is_replay = unsafe { (*device.0).displayList != R_NilValue };
    device.keep_recording();
    // SAFETY: these are the arguments that the engine meant for it.
    let run_own = || new_page.into_iter().for_each(|own| unsafe { own(context, driver) });
    (observer.on_page_end)(device, if is_replay { PageEnd::Replay } else { PageEnd::NewPage }, &run_own);
}

unsafe extern "C-unwind" fn on_close(driver: pDevDesc) {
    let Observed { device, observer, mode, close, .. } = find(driver);
    // SAFETY: the device is still open. One that draws as it closes gets its own callback back for that.
    unsafe { *transmute::<&mut _, &mut Mode>(&mut (*driver).mode) = mode };
    OBSERVED.with_borrow_mut(|all| all.retain(|observed| observed.driver != driver));
    // SAFETY: this is the argument that the engine meant for it.
    let run_own = || close.into_iter().for_each(|own| unsafe { own(driver) });
    (observer.on_page_end)(device, PageEnd::Close, &run_own);
}
