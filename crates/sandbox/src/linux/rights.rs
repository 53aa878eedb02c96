//! What the process can do by itself: Landlock's rules, and root's capabilities.
//!
//! It can read what isn't hidden, and write only in the sandbox's own folders. The exception is another session's temp
//! folder outside `temp_parents`, which only the supervisor hides: a tree must be readable for its programs to run.
//!
//! Any Landlock also keeps the process from tracing other processes and from reading their environment. Later versions
//! add rights, and `filter` covers for each of them:
//!
//! | ABI | Linux | Adds | Without it |
//! |---|---|---|---|
//! | 2 | 5.19 | Moving between folders | The supervisor moves files |
//! | 3 | 6.2 | Truncating | `truncate` is supervised, and `O_TRUNC` needs a file that is open for writing |
//! | 4 | 6.7 | TCP ports | `bind`, `listen` and `connect` are supervised |
//! | 5 | 6.10 | `ioctl` on devices | Only the sandbox's own terminals can be opened, and `TIOCSTI` is denied |
//! | 6 | 6.12 | Signals, and abstract sockets | Signals and Unix sockets are supervised |
//!
//! `unsafe`: `capget` and `capset` have no wrapper.
#![allow(unsafe_code)]

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::{fs, io};

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use nix::errno::Errno;
use nix::libc;

use super::obstacles;
use super::without_links::open_without_links;
use crate::Policy;

const TESTED: ABI = ABI::V6;
const DAC_OVERRIDE: u32 = 1 << 1;

pub struct Rights {
    ruleset: RulesetCreated,
    pub covers_signals: bool,
}

impl Rights {
    /// Also returns the system's folders, in which the process needs no help to read.
    pub fn new(policy: &Policy) -> io::Result<(Self, Vec<PathBuf>)> {
        let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let base = || required().handle_access(AccessFs::from_all(ABI::V1)).map_err(|_| obstacles::no_landlock());
        // Kernels of RHEL 9, from 5.14.0-603 to -647, claim ABI 6 and then refuse its scopes.
        let (mut ruleset, covers_signals) = match create(base()?, policy, true) {
            Ok(ruleset) => (ruleset, required().scope(Scope::Signal).is_ok()),
            Err(_) => (create(base()?, policy, false).map_err(io::Error::other)?, false),
        };

        let mut roots = Vec::new();
        for root in [Path::new("/")].into_iter().chain(policy.read.iter().chain(&policy.write).map(AsRef::as_ref)) {
            collect_readable(policy, root, &mut roots);
        }
        for (paths, access) in [(&roots, AccessFs::from_read(TESTED)), (&policy.own, AccessFs::from_all(TESTED))] {
            for path in paths {
                grant(&mut ruleset, path, access).map_err(io::Error::other)?;
            }
        }

        // A compartment can have no right that its template lacks, and its programs may be in any ordinary folder.
        if policy.is_template && policy.is_isolated() {
            let (mut ordinary, mut paths) = (policy.clone(), Vec::new());
            ordinary.hidden.retain(|path| path != Path::new("/"));
            ordinary.hidden.push("/proc".into());
            collect_readable(&ordinary, Path::new("/"), &mut paths);
            for path in paths {
                grant(&mut ruleset, &path, AccessFs::from_read(TESTED)).map_err(io::Error::other)?;
            }
        }

        let is_system = |root: &PathBuf| root.iter().count() == 2 || policy.read.contains(root);
        roots.retain(|root| is_system(root) && !policy.overlaps_writable(root) && root.is_dir());
        Ok((Self { ruleset, covers_signals }, roots))
    }

    /// For a process that will restrict itself.
    pub fn into_rules(self) -> Option<OwnedFd> {
        self.ruleset.into()
    }

    pub fn restrict(&self) -> io::Result<()> {
        drop_capabilities()?;
        self.ruleset.try_clone()?.restrict_self().map(drop).map_err(io::Error::other)
    }
}

fn create(ruleset: Ruleset, policy: &Policy, has_scopes: bool) -> Result<RulesetCreated, RulesetError> {
    let mut ruleset = ruleset.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::from_all(TESTED))?;
    if policy.hosts.is_some() {
        ruleset = ruleset.handle_access(AccessNet::from_all(TESTED))?;
    }
    if has_scopes {
        ruleset = ruleset.scope(Scope::from_all(TESTED))?;
    }
    ruleset.create()
}

/// A rule covers a whole tree, so a folder that holds something hidden is granted entry by entry.
fn collect_readable(policy: &Policy, path: &Path, roots: &mut Vec<PathBuf>) {
    if !policy.can_read(path) {
        return;
    }
    if !policy.holds_hidden(path) {
        return roots.push(path.to_owned());
    }
    for entry in fs::read_dir(path).into_iter().flatten().flatten() {
        // A rule on a link would apply to its target.
        if entry.file_type().is_ok_and(|kind| !kind.is_symlink()) {
            collect_readable(policy, &entry.path(), roots);
        }
    }
}

/// A path that is gone needs no rule, and one that has become a link must not have any.
fn grant(ruleset: &mut RulesetCreated, path: &Path, access: BitFlags<AccessFs>) -> Result<(), RulesetError> {
    let Some(file) = open_without_links(path) else { return Ok(()) };
    ruleset.add_rule(PathBeneath::new(file, access)).map(drop)
}

/// Root keeps only its access to other users' files, which it needs in a container that has their folder mounted. Landlock
/// sets `no_new_privs`, so that no program gets the rest back.
fn drop_capabilities() -> nix::Result<()> {
    let [effective, permitted, ..] = exchange_capabilities(libc::SYS_capget, [0; 6])?;
    exchange_capabilities(libc::SYS_capset, [effective & DAC_OVERRIDE, permitted & DAC_OVERRIDE, 0, 0, 0, 0]).map(drop)
}

/// Has this thread do the work with no more capabilities than a confined process has.
pub fn with_confined_capabilities<Value>(work: impl FnOnce() -> nix::Result<Value>) -> nix::Result<Value> {
    let all @ [effective, low_permitted, low_inheritable, _, high_permitted, high_inheritable] =
        exchange_capabilities(libc::SYS_capget, [0; 6])?;
    let fewer = [effective & DAC_OVERRIDE, low_permitted, low_inheritable, 0, high_permitted, high_inheritable];
    if fewer == all {
        return work();
    }
    exchange_capabilities(libc::SYS_capset, fewer)?;
    let result = work();
    exchange_capabilities(libc::SYS_capset, all).and(result)
}

/// The sets are the low words of the effective, permitted and inheritable capabilities, and then their high words.
fn exchange_capabilities(call: libc::c_long, mut sets: [u32; 6]) -> nix::Result<[u32; 6]> {
    const VERSION_3: u32 = 0x2008_0522;
    let mut header = [VERSION_3, 0];
    // SAFETY: both arrays have the size that this version of `capget` and `capset` expects.
    Errno::result(unsafe { libc::syscall(call, header.as_mut_ptr(), sets.as_mut_ptr()) }).map(|_| sets)
}
