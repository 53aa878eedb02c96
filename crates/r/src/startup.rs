//! Loading the worker's R code after R's base package and before the profiles, which may already need it.
//!
//! R's C API has no hook at that point. So R gets a copy of its site profile, the first to run, that opens by printing
//! a signal for the console to catch. If R is told to skip the site profile, the code is loaded at the first prompt.
//! See `setup_Rmainloop()` in R's `src/main/main.c`.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::libr::{self, helpers};
use crate::mode::{self, Mode};
use crate::{memory_cap, routines};

const VARIABLE: &str = "R_PROFILE";
const SIGNAL: &str = "arf: load the helpers";

struct Arrangement {
    copy: PathBuf,
    /// What the variable held before it was pointed at the copy.
    users_value: Option<String>,
}

thread_local! {
    /// It is there until the R code has been loaded.
    static ARRANGEMENT: RefCell<Option<Arrangement>> = const { RefCell::new(None) };
}

/// Call after R has read `.Renviron`, and before any thread starts.
pub fn arrange(temp_folder: &Path) -> io::Result<()> {
    let users_value = env::var(VARIABLE).ok();
    let profile = site_profiles(users_value.as_deref()).iter().find_map(|path| fs::read(path).ok()).unwrap_or_default();
    let copy = temp_folder.join("Rprofile.site");
    // On the same line, so that errors give the line numbers of the original.
    fs::write(&copy, [format!("cat('{SIGNAL}');").as_bytes(), &profile, b"\n"].concat())?;
    libr::set_variable(VARIABLE, &copy);
    ARRANGEMENT.set(Some(Arrangement { copy, users_value }));
    Ok(())
}

/// Returns whether this console text was the signal, and so is no one's output. May jump.
pub fn take_signal(text: &[u8]) -> bool {
    text == SIGNAL.as_bytes() && load_helpers()
}

/// Returns false if that had been done already. May jump.
pub fn load_helpers() -> bool {
    if ARRANGEMENT.with_borrow(Option::is_none) {
        return false;
    }
    helpers::load(routines::ALL);
    memory_cap::start();
    if let Some(Arrangement { copy, users_value }) = ARRANGEMENT.take() {
        let _ = fs::remove_file(copy);
        let users_value = users_value.as_deref().map_or(libr::null().into(), Into::into);
        helpers::call(c"set_up_before_profiles", &[users_value, (mode::current() != Mode::Script).into()]);
    }
    true
}

/// Where R would look, in order, as `?Startup` describes it. See `R_OpenSiteFile()` in R's `src/main/startup.c`.
fn site_profiles(users_value: Option<&str>) -> Vec<PathBuf> {
    if let Some(path) = users_value {
        return vec![libr::expand_path(path)];
    }
    let [home, architecture] = ["R_HOME", "R_ARCH"].map(|name| env::var(name).unwrap_or_default());
    [architecture.as_str(), ""].map(|architecture| format!("{home}/etc{architecture}/Rprofile.site").into()).into()
}
