//! What goes to and comes from a guard, as JavaScript objects.

use std::collections::HashMap;

use arf_process::owner::{self, Guard};
use arf_process::protocol::{Launch, Report, Scope, Status};
use mio::Events;
use napi_derive::napi;

#[napi(object)]
pub struct LaunchOptions {
    /// The path of `arf-guard`.
    pub guard: String,
    pub argv: Vec<String>,
    pub env: HashMap<String, String>,
    pub cwd: Option<String>,
    pub own_group: bool,
    /// End every descendant, not only the group.
    pub sweep: bool,
    pub grace_ms: u32,
    pub budget_ms: u32,
    /// The JSON of a `Policy`, from `crates/sandbox`.
    pub sandbox: Option<String>,
    pub max_memory: Option<i64>,
}

impl LaunchOptions {
    pub(crate) fn launch(&self, lifeline: bool) -> std::io::Result<Launch> {
        Ok(Launch {
            argv: self.argv.clone(),
            env: self.env.clone().into_iter().collect(),
            cwd: self.cwd.clone(),
            scope: if self.sweep { Scope::Descendants } else { Scope::Group },
            own_group: self.own_group,
            lifeline,
            grace_ms: self.grace_ms,
            budget_ms: self.budget_ms,
            sandbox: self.sandbox.as_deref().map(serde_json::from_str).transpose()?,
            max_memory: self.max_memory.map(|bytes| bytes as u64),
        })
    }
}

#[napi(discriminant = "type", discriminant_case = "camelCase")]
pub enum GuardEvent {
    Started {
        pid: u32,
    },
    SpawnFailed {
        message: String,
        not_found: bool,
    },
    Confined {
        not_enforced: Vec<String>,
    },
    Refused {
        kind: String,
        subject: String,
        action: String,
        session: u32,
        compartment: Option<u32>,
    },
    OverMemory {
        pid: u32,
        is_killed: bool,
    },
    /// The JSON of a `FileReply`, from `crates/sandbox`.
    Files {
        compartment: Option<u32>,
        reply: String,
    },
    PolicySet {
        compartment: Option<u32>,
        is_in_force: bool,
    },
    CompartmentClosed {
        compartment: u32,
    },
    Usage {
        pid: u32,
        memory_bytes: f64,
        cpu_ms: f64,
        written_bytes: f64,
    },
    Exited {
        code: Option<i32>,
        signal: Option<i32>,
    },
    ChildEnded {
        pid: u32,
        code: Option<i32>,
        signal: Option<i32>,
    },
    Cleaned {
        child_reaped: bool,
        group_absent: Option<bool>,
    },
    Gone {
        code: Option<i32>,
        signal: Option<i32>,
    },
}

pub(crate) fn events(guard: &mut Guard, ready: &Events) -> Vec<GuardEvent> {
    if !ready.iter().any(|event| event.token() == Guard::TOKEN) {
        return Vec::new();
    }
    guard.events().into_iter().map(convert).collect()
}

fn convert(event: owner::GuardEvent) -> GuardEvent {
    let split = |status| match status {
        Some(Status::Code(code)) => (Some(code), None),
        Some(Status::Signal(signal)) => (None, Some(signal)),
        None => (None, None),
    };
    match event {
        owner::GuardEvent::Report(Report::Started { pid }) => GuardEvent::Started { pid },
        owner::GuardEvent::Report(Report::SpawnFailed { message, not_found }) => {
            GuardEvent::SpawnFailed { message, not_found }
        }
        owner::GuardEvent::Report(Report::Confined { not_enforced }) => GuardEvent::Confined { not_enforced },
        owner::GuardEvent::Report(Report::Refused(refusal)) => GuardEvent::Refused {
            kind: format!("{:?}", refusal.kind),
            subject: refusal.subject,
            action: format!("{:?}", refusal.action),
            session: refusal.session,
            compartment: refusal.compartment,
        },
        owner::GuardEvent::Report(Report::OverMemory { pid, is_killed }) => GuardEvent::OverMemory { pid, is_killed },
        owner::GuardEvent::Report(Report::Files(compartment, reply)) => {
            GuardEvent::Files { compartment, reply: serde_json::to_string(&reply).expect("a reply is plain data") }
        }
        owner::GuardEvent::Report(Report::PolicySet { compartment, is_in_force }) => {
            GuardEvent::PolicySet { compartment, is_in_force }
        }
        owner::GuardEvent::Report(Report::CompartmentClosed(compartment)) => {
            GuardEvent::CompartmentClosed { compartment }
        }
        owner::GuardEvent::Report(Report::Usage { pid, usage }) => GuardEvent::Usage {
            pid,
            memory_bytes: usage.memory_bytes as f64,
            cpu_ms: usage.cpu_microseconds as f64 / 1000.0,
            written_bytes: usage.written_bytes as f64,
        },
        owner::GuardEvent::Report(Report::Exited(status)) => {
            let (code, signal) = split(Some(status));
            GuardEvent::Exited { code, signal }
        }
        owner::GuardEvent::Report(Report::ChildEnded { pid, status }) => {
            let (code, signal) = split(status);
            GuardEvent::ChildEnded { pid, code, signal }
        }
        owner::GuardEvent::Report(Report::Cleaned(receipt)) => {
            GuardEvent::Cleaned { child_reaped: receipt.child_reaped, group_absent: receipt.group_absent }
        }
        owner::GuardEvent::Gone(status) => {
            let (code, signal) = split(status);
            GuardEvent::Gone { code, signal }
        }
    }
}
