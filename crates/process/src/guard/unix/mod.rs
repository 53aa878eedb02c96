mod child;
mod cleanup;
mod descriptors;
#[cfg_attr(target_os = "linux", path = "relatives_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "relatives_other.rs")]
mod relatives;
mod signals;

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;

use arf_process::protocol::{Launch, Report};

use crate::report;
use child::Child;
use signals::{Signals, Wake};

pub fn supervise() -> io::Result<()> {
    let inherited = descriptors::Inherited::from_arguments()?;
    let mut signals = Signals::watch()?;
    let mut line = String::new();
    BufReader::new(&inherited.control).read_line(&mut line)?;
    let launch: Launch = serde_json::from_str(&line)?;

    relatives::adopt_orphans()?;
    let lifeline = launch.lifeline.then(UnixStream::pair).transpose()?;
    let (lifeline, child_end) = lifeline.unzip();
    let spawned = Child::spawn(&launch, child_end.map(|end| (end.into(), inherited.child_count())));
    let control = inherited.release()?;

    let mut child = match spawned {
        Ok(child) => child,
        Err(error) => {
            let not_found = error.kind() == io::ErrorKind::NotFound;
            report(&control, &Report::SpawnFailed { message: error.to_string(), not_found });
            return Ok(());
        }
    };
    report(&control, &Report::Started { pid: child.pid().as_raw() as u32 });

    while child.observe().is_none() && signals.wait(Some(control.as_fd()), None) == Wake::Look {}

    let (status, receipt) = cleanup::run(child, &launch, &mut signals);
    if let Some(lifeline) = lifeline {
        remove_named_folders(lifeline);
    }
    if let Some(status) = status {
        report(&control, &Report::Exited(status));
    }
    report(&control, &Report::Cleaned(receipt));
    Ok(())
}

fn remove_named_folders(mut lifeline: UnixStream) {
    let mut names = Vec::new();
    // A survivor may hold the other end open, so take what is there and don't wait for the end.
    let _ = lifeline.set_nonblocking(true).and_then(|()| lifeline.read_to_end(&mut names));
    for name in names.split_inclusive(|byte| *byte == 0).filter_map(|name| name.strip_suffix(&[0])) {
        let _ = std::fs::remove_dir_all(OsStr::from_bytes(name));
    }
}
