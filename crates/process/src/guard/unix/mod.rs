mod child;
mod cleanup;
mod descriptors;
#[cfg_attr(target_os = "linux", path = "relatives_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "relatives_other.rs")]
mod relatives;
mod signals;

use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use arf_process::protocol::{Launch, Order, Report};

use crate::orders::Orders;
use crate::report;
use child::Child;
use signals::{Signals, Wake};

pub fn supervise() -> io::Result<()> {
    let inherited = descriptors::Inherited::from_arguments()?;
    let mut signals = Signals::watch()?;
    let mut orders = Orders::new(inherited.control.try_clone()?);
    let launch: Launch = orders.next().ok_or(io::ErrorKind::UnexpectedEof)?;

    relatives::adopt_orphans()?;
    let lifeline = launch.lifeline.then(UnixStream::pair).transpose()?;
    let (_lifeline, child_end) = lifeline.unzip();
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

    let mut folders = Vec::new();
    while child.observe().is_none() {
        match if orders.has_unread() { Wake::Order } else { signals.wait(Some(control.as_fd()), None) } {
            Wake::Look => {}
            Wake::Stop => break,
            Wake::Order => match orders.next() {
                Some(Order::RemoveAtEnd(folder)) => folders.push(folder),
                None => break,
            },
        }
    }

    let (status, receipt) = cleanup::run(child, &launch, &mut signals);
    for folder in folders {
        let _ = std::fs::remove_dir_all(folder);
    }
    if let Some(status) = status {
        report(&control, &Report::Exited(status));
    }
    report(&control, &Report::Cleaned(receipt));
    Ok(())
}
