//! `arf-r`: R's own main loop, with its console connected to an owner's channel.
//!
//! R leaves a failed evaluation by `longjmp`. Every function here that calls R unprotected says "May jump", and
//! neither it nor its callers may hold a lock, a borrow or a value with a destructor at that moment.

// Only Linux has copies, and much elsewhere is there for them.
#![cfg_attr(not(target_os = "linux"), allow(dead_code))]

#[cfg_attr(unix, path = "crash/unix.rs")]
#[cfg_attr(windows, path = "crash/windows.rs")]
mod crash;
#[cfg_attr(unix, path = "embed/unix.rs")]
#[cfg_attr(windows, path = "embed/windows.rs")]
mod embed;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;

mod caller_input;
#[cfg(target_os = "linux")]
mod canvas;
mod connection;
mod console;
#[cfg(target_os = "linux")]
mod copy;
mod hashing;
mod history;
mod image_files;
mod input;
mod libr;
mod memory_cap;
mod messages;
mod mode;
mod notices;
#[cfg(target_os = "linux")]
mod pages;
mod plots;
mod prompt;
mod prompt_query;
mod repl;
mod request;
mod routines;
mod script;
mod seed;
mod startup;
mod transfer;

use std::process::{ExitCode, abort};

use connection::{Descriptors, TempFolder, TempVariables};
use mode::Mode;

fn main() -> ExitCode {
    // A panic must not unwind through R's frames.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("arf-r: {panic}");
        abort();
    }));

    let Err(error) = run();
    eprintln!("arf-r: {error}");
    ExitCode::FAILURE
}

fn run() -> std::io::Result<std::convert::Infallible> {
    let descriptors = Descriptors::inherit()?;
    let variables_at_start = TempVariables::read();
    embed::initialize_r();

    // These change the environment, so they come before the connection's threads.
    let temp_folder = TempFolder::receive(&descriptors, &variables_at_start)?;
    libr::use_temp_folder(temp_folder.path());
    startup::arrange(temp_folder.path())?;
    #[cfg(target_os = "linux")]
    platform::heap::mark_start();

    connection::open(descriptors, temp_folder)?;
    if mode::current() == Mode::Console {
        prompt::start_asking(prompt::STARTUP);
    }
    embed::run_r()
}
