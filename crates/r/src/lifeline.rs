//! Makes sure that neither R nor its temp folder outlives the guard.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::{libr, platform, startup};

static TEMP_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Call after R has read `.Renviron`, which may say where temp files go, and before it runs any code.
pub fn hold(mut lifeline: File) -> io::Result<()> {
    // The worker makes R's temp folder itself, so that the guard knows of it from its first moment.
    let folder = platform::make_temp_folder()?;
    let folder = TEMP_FOLDER.get_or_init(|| folder);
    lifeline.write_all(&[folder.as_os_str().as_encoded_bytes(), &[0]].concat()).unwrap_or_else(|_| abandon());
    libr::use_temp_folder(folder);
    startup::arrange(folder)?;

    platform::spawn_thread(move || {
        let _ = lifeline.read_exact(&mut [0]);
        abandon()
    })
}

/// Ends this process and its group, for want of a guard or an owner.
pub fn abandon() -> ! {
    remove_temp_folder();
    platform::kill_own_group()
}

/// Cleaners of the system's temp folder don't spare a session that runs for weeks.
pub fn restore_temp_folder() {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    if let Some(folder) = TEMP_FOLDER.get() {
        let _ = builder.recursive(true).create(folder);
    }
}

pub fn remove_temp_folder() {
    if let Some(folder) = TEMP_FOLDER.get() {
        let _ = fs::remove_dir_all(folder);
    }
}
