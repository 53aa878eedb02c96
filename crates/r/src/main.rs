//! `arf-r`: R's own main loop, with its console connected to an owner's channel.
//!
//! R leaves a failed evaluation by `longjmp`. Every function here that calls R unprotected says "May jump", and
//! neither it nor its callers may hold a lock, a borrow or a value with a destructor at that moment.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;

mod channel;
mod console;
mod history;
mod interrupt;
mod job;
mod libr;
mod lifeline;
mod messages;
mod mode;
mod notices;
mod output;
mod plots;
mod prompt;
mod repl;
mod routines;
mod startup;

use std::process::{ExitCode, abort};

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
    let pipes = platform::Pipes::inherit()?;
    platform::initialize_r();
    lifeline::hold(pipes.lifeline)?;
    channel::open(pipes.requests);
    output::start(pipes.frames)?;
    interrupt::listen(pipes.urgent)?;
    platform::run_r()
}
