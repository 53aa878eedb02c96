//! `arf-guard`: the only parent of one child. It supervises and carries none of the child's data.

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod platform;

mod orders;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Mutex;

use arf_process::protocol::Report;

fn main() -> ExitCode {
    match platform::supervise() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("arf-guard: {error}");
            ExitCode::FAILURE
        }
    }
}

/// A dead owner can't be told anything, and cleanup goes on without it.
fn report(mut control: impl Write, report: &Report) {
    // A sandbox's supervisor reports from a thread of its own.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let mut line = serde_json::to_vec(report).expect("a report is plain data");
    line.push(b'\n');
    let _ = control.write_all(&line);
}
