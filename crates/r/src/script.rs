//! Making `interactive()` false while a script's expressions run. `R/script.R` has the rest.

use crate::libr;
use crate::mode::{self, Mode};

pub fn resume() {
    libr::set_interactive(false);
}

pub fn pause() {
    libr::set_interactive(mode::current() != Mode::Script);
}
