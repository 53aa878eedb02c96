//! Every symbol that the worker takes from libR, and the only module that knows libR-sys.
//!
//! One binary serves R 4.2 to 4.6, and 4.6 hides much that 4.2 exports. Add only what both have.
//!
//! `unsafe`: foreign declarations.
#![allow(unsafe_code, non_upper_case_globals)]

use std::ffi::{c_char, c_int, c_void};

pub use libR_sys::{
    ALTREP, ATTRIB, CAR, CDR, DATAPTR_OR_NULL, GEcreateSnapshot, GEcurrentDevice, INTEGER, ParseStatus,
    R_BindingIsActive, R_CHAR, R_CheckUserInterrupt, R_ExecWithCleanup, R_ExpandFileName, R_ExternalPtrAddr,
    R_ExternalPtrProtected, R_InitInPStream, R_InitOutPStream, R_MakeExternalPtrFn, R_MakeWeakRef, R_NewEnv,
    R_ParseVector, R_PreserveObject, R_ReleaseObject, R_Serialize, R_Unserialize, R_WeakRefKey, R_altrep_data1,
    R_compute_identical, R_inpstream_st, R_lsInternal3, R_outpstream_st, R_pstream_format_t, R_tryEval,
    R_tryEvalSilent, R_unLockBinding, RAW, REAL, Rboolean, Rf_NoDevices, Rf_PrintValue, Rf_ScalarLogical,
    Rf_ScalarReal, Rf_ScalarString, Rf_allocVector, Rf_asInteger, Rf_asReal, Rf_cons, Rf_defineVar, Rf_errorcall,
    Rf_eval, Rf_getAttrib, Rf_getCharCE, Rf_inherits, Rf_install, Rf_installTrChar, Rf_isObject, Rf_lcons, Rf_list2,
    Rf_mkChar, Rf_mkCharLenCE, Rf_mkString, Rf_protect, Rf_type2char, Rf_unprotect, Rf_xlength, SET_STRING_ELT,
    SET_VECTOR_ELT, SEXP, SEXPTYPE, STRING_ELT, TAG, TYPEOF, VECTOR_ELT, cetype_t, pDevDesc, pGEDevDesc, pGEcontext,
};
#[cfg(unix)]
pub use libR_sys::{R_BaseEnv, R_GlobalEnv, R_NaString, R_NilValue, R_UnboundValue};

/// Save the workspace or not, as R's flags said.
pub const SA_DEFAULT: c_int = 2;

#[cfg_attr(windows, link(name = "R", kind = "raw-dylib"))]
unsafe extern "C" {
    pub static mut R_Interactive: c_int;
    pub static mut R_Visible: c_int;
    pub static mut R_interrupts_suspended: c_int;
    pub static mut R_TempDir: *mut c_char;

    pub fn R_RunPendingFinalizers();
    pub fn R_curErrorBuf() -> *const c_char;
    pub fn R_CleanUp(save: c_int, status: c_int, run_last: c_int) -> !;
    pub fn Rf_jump_to_toplevel() -> !;
    pub fn R_set_command_line_arguments(count: c_int, arguments: *mut *mut c_char);
    pub fn setup_Rmainloop();
    pub fn run_Rmainloop() -> !;
}

#[allow(improper_ctypes)]
#[cfg_attr(windows, link(name = "R", kind = "raw-dylib"))]
unsafe extern "C" {
    pub static mut R_Srcref: SEXP;
}

// libR-sys leaves these out because R's API is dropping them, and has no other way to spot a promise in all of 4.2 to
// 4.6. A `SEXP` is a plain pointer, whatever the lint makes of its target.
#[allow(improper_ctypes)]
#[cfg_attr(windows, link(name = "R", kind = "raw-dylib"))]
unsafe extern "C" {
    pub fn R_GetConnection(connection: SEXP) -> *mut c_void;
    pub fn Rf_isS4(object: SEXP) -> c_int;
    pub fn LEVELS(object: SEXP) -> c_int;
    pub fn SETLEVELS(object: SEXP, flags: c_int);
    pub fn PRVALUE(promise: SEXP) -> SEXP;
    pub fn Rf_findVarInFrame(environment: SEXP, name: SEXP) -> SEXP;
}

/// From `R_ext/eventloop.h`.
#[cfg(unix)]
#[repr(C)]
pub struct InputHandler {
    pub activity: c_int,
    pub descriptor: c_int,
    pub handler: Option<unsafe extern "C" fn(*mut c_void)>,
    pub next: *mut InputHandler,
}

#[cfg(unix)]
unsafe extern "C" {
    pub static mut R_interrupts_pending: c_int;
    pub static mut R_running_as_main_program: c_int;
    pub static mut R_Consolefile: *mut c_void;
    pub static mut R_Outputfile: *mut c_void;
    pub static mut ptr_R_ReadConsole: Option<extern "C-unwind" fn(*const c_char, *mut u8, c_int, c_int) -> c_int>;
    pub static mut ptr_R_WriteConsole: Option<extern "C" fn(*const c_char, c_int)>;
    pub static mut ptr_R_WriteConsoleEx: Option<extern "C-unwind" fn(*const c_char, c_int, c_int)>;
    pub static mut ptr_R_ResetConsole: Option<extern "C" fn()>;
    pub static mut R_InputHandlers: *mut InputHandler;
    pub static mut R_wait_usec: c_int;

    pub fn Rf_initialize_R(argc: c_int, argv: *mut *mut c_char) -> c_int;
    pub fn removeInputHandler(handlers: *mut *mut InputHandler, handler: *mut InputHandler) -> c_int;
    pub fn R_runHandlers(handlers: *mut InputHandler, readable: *mut nix::libc::fd_set);
}

/// `structRstart` from `R_ext/RStartup.h`. Its layout is the same in every R from 4.2 on.
#[cfg(windows)]
#[repr(C)]
pub struct Start {
    quiet_and_no_echo: [c_int; 2],
    pub interactive: c_int,
    other_flags: [c_int; 6],
    memory_limits: [usize; 5],
    version_and_connections: [c_int; 2],
    pub r_home: *mut c_char,
    pub home: *mut c_char,
    pub read_console: Option<extern "C-unwind" fn(*const c_char, *mut u8, c_int, c_int) -> c_int>,
    pub write_console: Option<extern "C" fn(*const c_char, c_int)>,
    pub callback: Option<extern "C" fn()>,
    pub show_message: Option<extern "C" fn(*const c_char)>,
    pub yes_no_cancel: Option<extern "C" fn(*const c_char) -> c_int>,
    pub busy: Option<extern "C" fn(c_int)>,
    pub character_mode: c_int,
    pub write_console_ex: Option<extern "C-unwind" fn(*const c_char, c_int, c_int)>,
    pub emit_embedded_utf8: c_int,
    other_hooks: [*mut c_void; 3],
    pub reset_console: Option<extern "C" fn()>,
    suicide: *mut c_void,
}

// A DLL's variables have to be declared as imports, which libR-sys doesn't do.
#[cfg(windows)]
#[allow(improper_ctypes)]
#[link(name = "R", kind = "raw-dylib")]
unsafe extern "C" {
    pub static mut R_BaseEnv: SEXP;
    pub static mut R_GlobalEnv: SEXP;
    pub static mut R_NaString: SEXP;
    pub static mut R_NilValue: SEXP;
    pub static mut R_UnboundValue: SEXP;
    /// R for Windows looks at this first. While interrupts are suspended, it moves one from here to the next flag.
    pub static mut UserBreak: c_int;
    pub static mut R_interrupts_pending: c_int;
    pub static mut R_SignalHandlers: c_int;

    pub fn R_setStartTime();
    pub fn R_DefParamsEx(start: *mut Start, version: c_int) -> c_int;
    pub fn R_common_command_line(count: *mut c_int, arguments: *mut *mut c_char, start: *mut Start);
    pub fn R_SetParams(start: *mut Start);
    pub fn R_ProcessEvents();
    pub fn getRUser() -> *mut c_char;
    pub fn readconsolecfg();
}

#[cfg(windows)]
unsafe extern "C" {
    pub fn _putenv(entry: *const c_char) -> c_int;
}

#[cfg(windows)]
#[link(name = "Rgraphapp", kind = "raw-dylib")]
unsafe extern "C" {
    pub fn GA_initapp(count: c_int, arguments: *mut *mut c_char) -> c_int;
}
