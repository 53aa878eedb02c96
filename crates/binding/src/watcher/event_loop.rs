//! Puts the poll's own descriptor on Node's event loop, so that I/O reaches JavaScript with no thread in between.
//!
//! `unsafe`: napi-rs wraps neither libuv's poll handles nor calls into JavaScript from a libuv callback.
#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::os::fd::AsRawFd;
use std::ptr::null_mut;
use std::rc::Rc;
use std::time::Duration;

use mio::{Events, Poll};
use napi::bindgen_prelude::{Function, JsObjectValue, Object};
use napi::{Env, JsValue, Result, check_status, sys};

const UV_POLL: c_int = 8;
const UV_READABLE: c_int = 1;

// Node exports its libuv, whose ABI is stable throughout 1.x.
unsafe extern "C" {
    fn uv_handle_size(kind: c_int) -> usize;
    fn uv_handle_set_data(handle: *mut c_void, data: *const c_void);
    fn uv_handle_get_data(handle: *mut c_void) -> *const c_void;
    fn uv_poll_init(event_loop: *mut sys::uv_loop_s, handle: *mut c_void, fd: c_int) -> c_int;
    fn uv_poll_start(handle: *mut c_void, events: c_int, ready: extern "C" fn(*mut c_void, c_int, c_int)) -> c_int;
    fn uv_close(handle: *mut c_void, closed: extern "C" fn(*mut c_void));
    fn uv_ref(handle: *mut c_void);
    fn uv_unref(handle: *mut c_void);
}

/// Whether the event loop is libuv's. Bun claims a version of libuv and exports its functions, but they abort the process.
pub fn is_available(env: &Env) -> Result<bool> {
    let process: Object = env.get_global()?.get_named_property("process")?;
    let versions: Object = process.get_named_property("versions")?;
    Ok(!versions.has_named_property("bun")?)
}

/// Held by the [`Watcher`] and, until it has closed the handle, by libuv.
struct Shared {
    env: sys::napi_env,
    callback: sys::napi_ref,
    /// The memory of the `uv_poll_t`.
    storage: Box<[Cell<u128>]>,
    teardown_hook: Cell<sys::napi_async_cleanup_hook_handle>,
    closing: Cell<bool>,
}

pub struct Watcher {
    shared: Rc<Shared>,
    poll: Poll,
    events: Events,
}

impl Watcher {
    pub fn new(env: &Env, poll: Poll, callback: Function<(), ()>) -> Result<Self> {
        // SAFETY: this is the thread of `env`. The handle's memory is large enough, aligned and outlives the handle,
        // through the reference that `on_closed` gives back; the descriptor is closed only after `uv_close`.
        unsafe {
            let mut reference = null_mut();
            check_status!(sys::napi_create_reference(env.raw(), callback.raw(), 1, &mut reference))?;
            let shared = Rc::new(Shared {
                env: env.raw(),
                callback: reference,
                storage: vec![Cell::new(0); uv_handle_size(UV_POLL).div_ceil(size_of::<u128>())].into(),
                teardown_hook: Cell::new(null_mut()),
                closing: Cell::new(false),
            });
            let status = uv_poll_init(env.get_uv_event_loop()?, shared.handle(), poll.as_raw_fd());
            if status != 0 {
                sys::napi_delete_reference(env.raw(), reference);
                return Err(std::io::Error::from_raw_os_error(-status).into());
            }
            let data = Rc::into_raw(shared.clone());
            uv_handle_set_data(shared.handle(), data.cast());
            uv_poll_start(shared.handle(), UV_READABLE, on_ready);
            // A Node worker thread can't end while a libuv handle is open, so this hook closes ours at teardown.
            sys::napi_add_async_cleanup_hook(env.raw(), Some(on_teardown), data as _, shared.teardown_hook.as_ptr());
            Ok(Self { shared, poll, events: Events::with_capacity(256) })
        }
    }

    /// Takes the events that are waiting.
    pub fn ready(&mut self) -> &Events {
        // A failed poll can be ignored: it leaves the events empty, and the event loop calls again.
        let _ = self.poll.poll(&mut self.events, Some(Duration::ZERO));
        &self.events
    }

    pub fn keep_process_alive(&self, keep: bool) {
        // SAFETY: the handle's memory lives as long as `self`, and these calls are harmless on a closed handle.
        unsafe { if keep { uv_ref(self.shared.handle()) } else { uv_unref(self.shared.handle()) } }
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.shared.close();
    }
}

impl Shared {
    fn handle(&self) -> *mut c_void {
        self.storage.as_ptr() as *mut c_void
    }

    fn close(&self) {
        if !self.closing.replace(true) {
            // SAFETY: the handle and the reference are live, and are given up once.
            unsafe {
                sys::napi_delete_reference(self.env, self.callback);
                uv_close(self.handle(), on_closed);
            }
        }
    }
}

extern "C" fn on_ready(handle: *mut c_void, _status: c_int, _events: c_int) {
    // SAFETY: libuv calls this on the JavaScript thread, and only while the handle, and so the reference, is open.
    unsafe {
        let Shared { env, callback, .. } = *uv_handle_get_data(handle).cast();
        let (mut scope, mut function, mut result) = (null_mut(), null_mut(), null_mut());
        sys::napi_open_handle_scope(env, &mut scope);
        sys::napi_get_reference_value(env, callback, &mut function);
        // Unlike a plain call, this runs the promise jobs that the callback queues.
        sys::napi_make_callback(env, null_mut(), function, function, 0, null_mut(), &mut result);
        let mut thrown = false;
        sys::napi_is_exception_pending(env, &mut thrown);
        if thrown {
            sys::napi_get_and_clear_last_exception(env, &mut result);
            sys::napi_fatal_exception(env, result);
        }
        sys::napi_close_handle_scope(env, scope);
    }
}

extern "C" fn on_teardown(_hook: sys::napi_async_cleanup_hook_handle, shared: *mut c_void) {
    // SAFETY: the hook is removed before libuv's reference to `shared` is given back.
    unsafe { &*(shared as *const Shared) }.close();
}

extern "C" fn on_closed(handle: *mut c_void) {
    // SAFETY: this takes back the reference made in `Watcher::new`; libuv is done with the handle.
    unsafe {
        let shared = Rc::from_raw(uv_handle_get_data(handle).cast::<Shared>());
        sys::napi_remove_async_cleanup_hook(shared.teardown_hook.get());
    }
}
