use std::fs::{File, TryLockError};

use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Result, Task};
use napi_derive::napi;

pub struct Removal(String);

#[napi]
impl Task for Removal {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> Result<()> {
        Ok(std::fs::remove_dir_all(&self.0).or_else(|_| std::fs::remove_file(&self.0))?)
    }

    fn resolve(&mut self, _: Env, (): ()) -> Result<()> {
        Ok(())
    }
}

/// Node's `rm` goes by paths, so a process that swaps a folder for a link at the right moment could have it remove others.
#[napi]
pub fn remove_tree(path: String) -> AsyncTask<Removal> {
    AsyncTask::new(Removal(path))
}

/// Makes this process's stderr the open file, and so lets go of whatever it was. Node has no call for that.
#[napi]
#[cfg_attr(unix, allow(unsafe_code))]
pub fn redirect_stderr(descriptor: i32) {
    #[cfg(unix)]
    // SAFETY: descriptor 2 stays open, and a number that is not open only makes the call fail.
    unsafe {
        libc::dup2(descriptor, libc::STDERR_FILENO)
    };
    #[cfg(not(unix))]
    let _ = descriptor;
}

/// Takes the file's lock, or returns false if another holds it. The system releases it however this process ends, so a
/// lock is never stale. Node has no call for that.
#[napi]
pub fn lock_until_exit(path: String) -> napi::Result<bool> {
    let file = File::options().create(true).write(true).truncate(false).open(path)?;
    match file.try_lock() {
        Ok(()) => {
            std::mem::forget(file);
            Ok(true)
        }
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
}
