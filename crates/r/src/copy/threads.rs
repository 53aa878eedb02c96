//! The other threads of this process. A fork has none of them, so it is safe only if we know what each is for.
//!
//! To learn whose a thread is, the worker stands in for `pthread_create`, and names each new thread after the library
//! that it runs in.
//!
//! `unsafe`: the dynamic loader, and C's threads.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};
use std::time::{Duration, Instant};
use std::{fs, io, mem, ptr};

use nix::libc::{self, pthread_attr_t, pthread_t};
use nix::sys::prctl;
use nix::unistd::getpid;

/// How the names of the threads that a copy can do without begin, with the reason for each.
const HARMLESS: [&str; 10] = [
    // The worker's own are started again with the new connection.
    "arf-r",
    // These stop their threads before a fork, or start new ones after it, by themselves.
    "libopenblas",
    "libscipy_openb",
    "libomp",
    "libiomp",
    // `unix/fonts.rs` has Pango start another. Its thread has GLib's name until it has taken its own.
    PANGO,
    "libglib",
    CLI,
    LATER,
    // It only lets R handle events while Python code runs.
    "reticulate.so",
];
const PANGO: &str = "[pango]";
/// The timer that paces cli's progress bars, which is started again.
const CLI: &str = "cli.so";
/// The timer that says when a callback is due. `later.rs` takes over from it.
const LATER: &str = "later.so";
const GNU_OPENMP: &str = "libgomp";
const OMP_PAUSE_SOFT: c_int = 1;
/// How long a thread gets to finish what it is doing, or to end.
const SETTLING: Duration = Duration::from_millis(500);

type Start = extern "C" fn(*mut c_void) -> *mut c_void;
type Create = unsafe extern "C" fn(*mut pthread_t, *const pthread_attr_t, Start, *mut c_void) -> c_int;

/// Where cli keeps its thread's handle, the function that the thread runs, and that function's argument.
static CLI_THREAD: [AtomicPtr<c_void>; 3] = [const { AtomicPtr::new(ptr::null_mut()) }; 3];

/// The names of the threads that were running at a checkpoint.
pub struct Threads(Vec<String>);

impl Threads {
    /// Brings the threads to a state in which a fork is safe, or says why that can't be done.
    pub fn settle() -> io::Result<Self> {
        end_openmp_threads();
        let start = Instant::now();
        loop {
            let threads = list()?;
            // While Pango looks for a font it holds locks of fontconfig's, which a copy would wait on for ever.
            let is_unsettled = |(name, is_asleep): &&(String, bool)| {
                name.starts_with(GNU_OPENMP) || !is_asleep && (name.starts_with(PANGO) || name.starts_with("libglib"))
            };
            let is_unknown = |(name, _): &&(String, bool)| !HARMLESS.iter().any(|known| name.starts_with(known));
            let unsettled = threads.iter().find(is_unsettled);
            if unsettled.is_some() && start.elapsed() < SETTLING {
                std::thread::sleep(Duration::from_millis(1));
                continue;
            }
            return match unsettled.or_else(|| threads.iter().find(is_unknown)) {
                Some((name, _)) => Err(io::Error::other(format!("R has a thread that a copy would lack ({name})"))),
                None => Ok(Self(threads.into_iter().map(|(name, _)| name).collect())),
            };
        }
    }

    pub fn has_later(&self) -> bool {
        self.0.iter().any(|name| name == LATER)
    }

    /// For a woken copy, while its signals are blocked.
    pub fn restart(&self) {
        let [handle, start, argument] = CLI_THREAD.each_ref().map(|part| part.load(SeqCst));
        if self.0.iter().any(|name| name == CLI)
            && library_of(handle).is_some_and(|name| name.to_bytes() == CLI.as_bytes())
        {
            // SAFETY: cli is loaded, and started its thread with just these. The handle is a static of cli's, which has
            // to be overwritten, or cli would cancel some other thread when it is unloaded.
            unsafe {
                pthread_create(handle.cast(), ptr::null(), mem::transmute::<*mut c_void, Start>(start), argument)
            };
        }
    }
}

/// A new thread inherits its maker's name, so the maker takes the library's name for the moment.
///
/// # Safety
/// As for the C library's function.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_create(
    handle: *mut pthread_t,
    attributes: *const pthread_attr_t,
    start: Start,
    argument: *mut c_void,
) -> c_int {
    let library = library_of(start as *mut c_void).unwrap_or(c"unknown".into());
    if library.to_bytes() == CLI.as_bytes() {
        for (part, value) in CLI_THREAD.iter().zip([handle.cast(), start as *mut c_void, argument]) {
            part.store(value, SeqCst);
        }
    }
    let own_name = own_name();
    let _ = prctl::set_name(&library);
    // SAFETY: the next definition is the C library's, which has this signature, and the arguments are the caller's.
    let result = unsafe {
        let create = mem::transmute::<*mut c_void, Create>(libc::dlsym(libc::RTLD_NEXT, c"pthread_create".as_ptr()));
        create(handle, attributes, start, argument)
    };
    let _ = prctl::set_name(&own_name);
    result
}

/// nix has a function for this, but it gives the kernel a buffer that it declares constant, and so reads back nothing.
pub fn own_name() -> CString {
    let mut name = [0u8; 16];
    // SAFETY: the kernel writes at most 16 bytes, the last of which ends the name.
    unsafe { libc::prctl(libc::PR_GET_NAME, name.as_mut_ptr()) };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().into()
}

/// The real name of the file that holds this address. A link's name, such as `libblas.so.3`, doesn't say whose code it is.
fn library_of(address: *mut c_void) -> Option<CString> {
    // SAFETY: `dladdr` takes any address, and fills in plain data whose strings last while the library is loaded.
    let path = unsafe {
        let mut found: libc::Dl_info = mem::zeroed();
        (libc::dladdr(address, &mut found) != 0 && !found.dli_fname.is_null())
            .then(|| CStr::from_ptr(found.dli_fname))?
    };
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    // The file may have been removed since it was loaded.
    CString::new(fs::canonicalize(path).as_deref().unwrap_or(path).file_name()?.as_bytes()).ok()
}

/// GNU's OpenMP would wait for its old threads in a copy. Asked to end them, it starts new ones when it next needs any.
fn end_openmp_threads() {
    // SAFETY: `RTLD_NOLOAD` only finds a library that is loaded already, and OpenMP 5 defines this function.
    unsafe {
        let openmp = libc::dlopen(c"libgomp.so.1".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        if openmp.is_null() {
            return;
        }
        let pause = libc::dlsym(openmp, c"omp_pause_resource_all".as_ptr());
        if let Some(pause) = mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(c_int) -> c_int>>(pause) {
            pause(OMP_PAUSE_SOFT);
        }
    }
}

/// The name of each thread but R's own, and whether it is asleep.
fn list() -> io::Result<Vec<(String, bool)>> {
    let others =
        fs::read_dir("/proc/self/task")?.flatten().filter(|task| task.file_name() != getpid().to_string().as_str());
    let describe = |task: fs::DirEntry| {
        // The line is `id (name) state ...`, and a thread that has just ended has none.
        let line = String::from_utf8_lossy(&fs::read(task.path().join("stat")).ok()?).into_owned();
        let (name, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
        Some((name.to_owned(), rest.starts_with('S')))
    };
    Ok(others.filter_map(describe).collect())
}
