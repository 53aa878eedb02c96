mod branches;
mod census;
mod child;
mod cleanup;
mod descriptors;
mod family;
mod memory_cap;
#[cfg_attr(target_os = "linux", path = "relatives_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "relatives_other.rs")]
mod relatives;
mod signals;
mod usage;

use std::collections::HashSet;
use std::io;
use std::os::unix::net::UnixStream;

use arf_process::protocol::{Launch, Report};

use crate::orders::Orders;
use crate::report;
use child::Child;
use family::Family;
use memory_cap::MemoryCap;
use signals::Signals;

pub fn supervise() -> io::Result<()> {
    let inherited = descriptors::Inherited::from_arguments()?;
    let signals = Signals::watch()?;
    let mut orders = Orders::new(inherited.control.try_clone()?);
    let launch: Launch = orders.next().ok_or(io::ErrorKind::UnexpectedEof)?;

    relatives::adopt_orphans()?;
    let lifeline = launch.lifeline.then(UnixStream::pair).transpose()?;
    let (_lifeline, child_end) = lifeline.unzip();
    let spawned = Child::spawn(&launch, child_end.map(|end| (end.into(), inherited.child_count())), &inherited.control);
    let control = inherited.release()?;

    let (child, journal, compartments) = match spawned {
        Ok(spawned) => spawned,
        Err(error) => {
            let not_found = error.kind() == io::ErrorKind::NotFound;
            report(&control, &Report::SpawnFailed { message: error.to_string(), not_found });
            return Ok(());
        }
    };
    report(&control, &Report::Started { pid: child.pid().as_raw() as u32 });

    let cap = launch.max_memory.filter(|_| cfg!(target_os = "linux")).map(MemoryCap::new);
    let mut family = Family {
        children: vec![child],
        stays: false,
        folders: Vec::new(),
        spared: HashSet::new(),
        cap,
        journal,
        compartments,
        launch,
        signals,
        control,
    };
    family.watch(&mut orders);
    family.end();
    Ok(())
}
