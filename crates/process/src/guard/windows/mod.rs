mod job;
mod spawn;

use std::fs::File;
use std::io::{self, BufRead, Read};
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, thread};

use arf_process::pipe;
use arf_process::protocol::{Launch, Receipt, Report, Status};

use crate::report;
use job::Job;

/// A job reports no event when it becomes empty that can be relied on, so it has to be looked at.
const LOOK_AGAIN: Duration = Duration::from_millis(5);

pub fn supervise() -> io::Result<()> {
    spawn::shield_guard();
    let handles: Vec<usize> = serde_json::from_str(&read_line()?)?;
    let launch: Launch = serde_json::from_str(&read_line()?)?;
    let (lifeline, child_end) = launch.lifeline.then(|| pipe::pair(false)).transpose()?.unzip();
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
    thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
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

    if let Some(lifeline) = lifeline {
        remove_named_folders(lifeline.into());
    }
    let code = child.try_wait()?.and_then(|exit| exit.code());
    if let Some(code) = code {
        report(io::stdout(), &Report::Exited(Status::Code(code)));
    }
    let receipt = Receipt { child_reaped: code.is_some(), group_absent: job.as_ref().map(Job::is_empty) };
    report(io::stdout(), &Report::Cleaned(receipt));
    Ok(())
}

fn read_line() -> io::Result<String> {
    let mut line = String::new();
    io::stdin().lock().read_line(&mut line).map(|_| line)
}

fn remove_named_folders(mut lifeline: File) {
    // A survivor may hold the other end open, so take what is there and don't wait for the end.
    let mut names = vec![0; pipe::waiting(&lifeline).unwrap_or(0)];
    if lifeline.read_exact(&mut names).is_ok() {
        for name in String::from_utf8_lossy(&names).split_inclusive('\0').filter_map(|name| name.strip_suffix('\0')) {
            let _ = fs::remove_dir_all(name);
        }
    }
}
