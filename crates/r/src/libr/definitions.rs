//! Learning that a cairo device was left in the middle of defining a mask, a pattern, a group or a path.
//!
//! For each of these the device diverts its drawing, and calls an R function. If that function fails or is interrupted, the
//! drawing stays diverted for good, and the device's pixels no longer show what is drawn. See `CairoCreateMask()` and its like
//! in R's `src/library/grDevices/src/cairo/cairoFns.c`.
//!
//! `unsafe`: the engine's C structures. The fields used here have the same place in every R from 4.2 to 4.6.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::c_int;
use std::mem::transmute;

use super::device::Device;
use super::sys::*;

thread_local! {
    /// The device of each callback that has begun and not returned.
    static UNFINISHED: RefCell<Vec<pDevDesc>> = const { RefCell::new(Vec::new()) };
}

/// Replaces one callback of a driver with one that notes when it begins and returns.
macro_rules! track {
    ($driver:ident.$callback:ident($($argument:ident: $kind:ty),*) -> $result:ty) => {{
        type Callback = Option<unsafe extern "C-unwind" fn($($kind,)* pDevDesc) -> $result>;
        thread_local!(static OWN: Cell<Callback> = const { Cell::new(None) });

        unsafe extern "C-unwind" fn tracked($($argument: $kind,)* driver: pDevDesc) -> $result {
            UNFINISHED.with_borrow_mut(|all| all.push(driver));
            // SAFETY: these are the arguments that the engine meant for it.
            let result = unsafe { OWN.get().expect("only a callback that exists is replaced")($($argument,)* driver) };
            UNFINISHED.with_borrow_mut(|all| all.iter().rposition(|other| *other == driver).map(|at| all.remove(at)));
            result
        }

        // SAFETY: the device is open, and the replacement takes the same arguments.
        let callback = unsafe { transmute::<&mut _, &mut Callback>(&mut (*$driver).$callback) };
        if callback.is_some() {
            OWN.set(callback.replace(tracked));
        }
    }};
}

/// Call once for a device, and only for R's cairo devices, which all have the same callbacks.
pub fn track(device: Device) {
    let driver = device.driver();
    // A device that has closed may have had this address.
    UNFINISHED.with_borrow_mut(|all| all.retain(|other| *other != driver));
    track!(driver.setPattern(pattern: SEXP) -> SEXP);
    track!(driver.setClipPath(path: SEXP, reference: SEXP) -> SEXP);
    track!(driver.setMask(mask: SEXP, reference: SEXP) -> SEXP);
    track!(driver.defineGroup(source: SEXP, operator: c_int, destination: SEXP) -> SEXP);
    track!(driver.stroke(path: SEXP, context: pGEcontext) -> ());
    track!(driver.fill(path: SEXP, rule: c_int, context: pGEcontext) -> ());
    track!(driver.fillStroke(path: SEXP, rule: c_int, context: pGEcontext) -> ());
}

pub fn is_unfinished(device: Device) -> bool {
    UNFINISHED.with_borrow(|all| all.contains(&device.driver()))
}
