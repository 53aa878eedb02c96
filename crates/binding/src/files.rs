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

/// The system's exclusive lock on a file. It ends with this process, however that ends. Node has no call for it.
#[napi]
pub struct FileLock(Option<File>);

#[napi]
impl FileLock {
    #[napi]
    pub fn release(&mut self) {
        // A child that is between its fork and its exec has the descriptor too, so closing it would not be enough.
        let _ = self.0.take().map(|file| file.unlock());
    }
}

/// Returns null if someone else has the lock. The lock also ends if its object is garbage collected.
#[napi]
pub fn try_lock(path: String) -> Result<Option<FileLock>> {
    let file = File::options().create(true).write(true).truncate(false).open(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(FileLock(Some(file)))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error.into()),
    }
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
