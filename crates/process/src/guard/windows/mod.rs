mod job;
mod spawn;

use std::io;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use arf_process::pipe;
use arf_process::protocol::{Launch, Order, Receipt, Report, Status};

use crate::orders::Orders;
use crate::report;
use job::Job;

/// How often to check whether the job is empty. Windows doesn't reliably send an event for that.
const LOOK_AGAIN: Duration = Duration::from_millis(5);

pub fn supervise() -> io::Result<()> {
    spawn::shield_guard();
    let mut orders = Orders::new(io::stdin());
    let handles: Vec<usize> = orders.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let launch: Launch = orders.next().ok_or(io::ErrorKind::UnexpectedEof)?;
    let (_lifeline, child_end) = launch.lifeline.then(|| pipe::pair(false)).transpose()?.unzip();
    let job = launch.own_group.then(Job::new).transpose()?;

    let mut child = match spawn::spawn(&launch, &handles, child_end, job.as_ref()) {
        Ok(child) => child,
        Err(error) => {
            let not_found = error.kind() == io::ErrorKind::NotFound;
            report(io::stdout(), &Report::SpawnFailed { message: error.to_string(), not_found });
            return Ok(());
        }
    };
    report(io::stdout(), &Report::Started { pid: child.id() });

    let (owner_gone, over) = mpsc::channel();
    let child_gone = owner_gone.clone();
    spawn::on_exit(&child, move || {
        let _ = child_gone.send(());
    })?;
    let (note_folder, folders) = mpsc::channel();
    let (note_stay, stay) = mpsc::channel();
    let reader = thread::spawn(move || {
        while let Some(order) = orders.next() {
            match order {
                Order::RemoveAtEnd(folder) => drop(note_folder.send(folder)),
                Order::Stay { .. } => drop(note_stay.send(())),
                // Windows has no forks, so the one child is all that there is to end.
                Order::End { .. } => drop(owner_gone.send(())),
                Order::Adopt { .. }
                | Order::Spare { .. }
                | Order::ShareCap { .. }
                | Order::Files(..)
                | Order::SetPolicy(..) => {}
                Order::OpenCompartment(..) | Order::CloseCompartment(_) | Order::Measure { .. } => {}
            }
        }
        owner_gone.send(())
    });
    let _ = over.recv();

    // Windows has no TERM. The grace is for a child that leaves when its stdin ends.
    let start = Instant::now();
    let is_empty = || job.as_ref().is_none_or(Job::is_empty);
    let wait_until_gone = |ms: u32, child: &mut std::process::Child| {
        while !(child.try_wait().is_ok_and(|exit| exit.is_some()) && is_empty())
            && start.elapsed().as_millis() < ms.into()
        {
            thread::sleep(LOOK_AGAIN);
        }
    };
    wait_until_gone(launch.grace_ms.min(launch.budget_ms / 2), &mut child);
    let _ = child.kill();
    job.as_ref().inspect(|job| job.terminate());
    wait_until_gone(launch.budget_ms, &mut child);

    let code = child.try_wait()?.and_then(|exit| exit.code());
    if stay.try_recv().is_ok() {
        report(io::stdout(), &Report::ChildEnded { pid: child.id(), status: code.map(Status::Code) });
        let _ = reader.join();
    }
    for folder in folders.try_iter() {
        let _ = fs::remove_dir_all(&folder).or_else(|_| fs::remove_file(&folder));
    }
    if let Some(code) = code {
        report(io::stdout(), &Report::Exited(Status::Code(code)));
    }
    let receipt = Receipt { child_reaped: code.is_some(), group_absent: job.as_ref().map(Job::is_empty) };
    report(io::stdout(), &Report::Cleaned(receipt));
    Ok(())
}
