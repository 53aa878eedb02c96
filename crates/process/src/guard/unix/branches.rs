//! Adding up the memory of a workspace and its branches, which have one cap between them.
//!
//! A branch starts with the main worker's pages, and those must count once. The kernel's proportional figure is of no use
//! for that, since checkpoints share the pages too. So a branch counts for what it has gained since it began, or for its
//! private pages if those are more.

use std::collections::HashMap;
use std::path::Path;

use arf_process::memory_use::{private_bytes, resident_bytes};
use nix::unistd::Pid;

use super::census::{Census, measure_memory};
use super::child::Child;

#[derive(Default)]
pub struct Branches {
    /// By mark, which stays the same when a worker is replaced by a copy of its checkpoint.
    by_mark: HashMap<String, Branch>,
    /// What each worker counted for at the last measurement.
    last_shares: HashMap<Pid, u64>,
}

struct Branch {
    main: String,
    /// The memory that its first worker started with.
    inherited: Option<u64>,
}

pub struct Group<'a> {
    pub total: u64,
    /// The worker that has grown most since the last measurement, and so is to blame for any excess.
    pub fastest_growing: &'a Child,
}

impl Branches {
    pub fn add(&mut self, branch: &str, main: &str) {
        // A mark is a variable that names a temp folder, which the owner removes when the branch ends.
        self.by_mark.retain(|mark, _| mark.split_once('=').is_some_and(|(_, folder)| Path::new(folder).exists()));
        self.by_mark.insert(branch.into(), Branch { main: main.into(), inherited: None });
    }

    pub fn note_start(&mut self, worker: &Child) {
        if let Some(branch) = worker.mark.as_ref().and_then(|mark| self.by_mark.get_mut(mark)) {
            branch.inherited.get_or_insert_with(|| resident_bytes(worker.pid().as_raw()));
        }
    }

    /// Returns a group for each workspace that has a live branch.
    pub fn measure<'a>(&mut self, census: &Census<'a>) -> Vec<Group<'a>> {
        // While a worker is being replaced, two have one mark. Only the later one stays.
        let workers: HashMap<_, _> =
            census.workers.iter().filter_map(|worker| Some((worker.mark.as_ref()?, worker))).collect();
        let mut by_main: HashMap<&String, Vec<(&Child, u64)>> = HashMap::new();
        for (mark, branch) in &self.by_mark {
            if let Some(worker) = workers.get(mark) {
                by_main.entry(&branch.main).or_default().push((worker, branch.inherited.unwrap_or(0)));
            }
        }

        let last_shares = std::mem::take(&mut self.last_shares);
        let mut groups = Vec::new();
        for (main, branches) in by_main {
            let mut shares: Vec<_> =
                branches.iter().map(|&(worker, inherited)| (worker, share_of(worker, inherited, census))).collect();
            let main_share = workers.get(main).map(|&worker| (worker, share_of(worker, 0, census)));
            // The branches still hold what the main worker has freed since they began.
            let most_inherited = branches.iter().map(|&(_, inherited)| inherited).max().unwrap_or(0);
            let common = main_share.map_or(0, |(_, share)| share).max(most_inherited);
            let total = common + shares.iter().map(|(_, share)| share).sum::<u64>();
            shares.extend(main_share);
            // A worker that is new since the last measurement has grown by what it has beyond the branches' start.
            let growth = |&&(worker, share): &&(&Child, u64)| {
                let start = if worker.mark.as_ref() == Some(main) { most_inherited } else { 0 };
                share.saturating_sub(last_shares.get(&worker.pid()).copied().unwrap_or(start))
            };
            groups
                .extend(shares.iter().max_by_key(growth).map(|&(fastest_growing, _)| Group { total, fastest_growing }));
            self.last_shares.extend(shares.iter().map(|(worker, share)| (worker.pid(), *share)));
        }
        groups
    }
}

/// The memory of a worker and its programs, apart from what the worker inherited and has not written to.
fn share_of(worker: &Child, inherited: u64, census: &Census) -> u64 {
    let (own, total) = measure_memory(worker.pid(), &census.programs_of(worker), 0);
    let gained =
        if inherited == 0 { own } else { own.saturating_sub(inherited).max(private_bytes(worker.pid().as_raw())) };
    gained + total.saturating_sub(own)
}
