//! Making, removing and moving the entries of folders.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, RenameFlags, renameat2};
use nix::libc;
use nix::sys::stat::{Mode, SFlag, fstatat, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::call::{Answer, Call};
use super::paths::{Entry, Given};
use super::{Supervisor, adopt_umask, harmless, named};
use crate::RefusalKind;

impl Supervisor {
    pub(super) fn make_folder(&mut self, call: &Call, given: Given, mode: libc::mode_t) -> nix::Result<Answer> {
        let entry = match given.entry().and_then(absent) {
            // Another thread may be making the parent. If the kernel then found it, Landlock would deny the call.
            Err(Errno::ENOENT) => return Ok(Answer::Done(Err(Errno::ENOENT))),
            entry => entry?,
        };
        // A confined R whose TMPDIR is in the project makes its temp folder there, and must be able to use it.
        let is_temp = entry.place.file_name().is_some_and(|name| self.policy.is_temp_name(name))
            && !self.policy.is_own(&entry.place);
        let checked = entry.place.parent().filter(|_| is_temp).unwrap_or(&entry.place);
        self.vet_entry(call, &entry, self.policy.check_write(checked))?;
        adopt_umask(call)?;
        let made = mkdirat(&entry.folder, entry.name.as_os_str(), Mode::from_bits_truncate(mode));
        if is_temp && made.is_ok() {
            self.policy.made_temp_folders.insert(entry.place);
        }
        Ok(Answer::Done(made))
    }

    pub(super) fn make_node(&self, call: &Call, given: Given, mode: libc::mode_t) -> nix::Result<Answer> {
        let kind = SFlag::from_bits_truncate(mode & libc::S_IFMT);
        if ![SFlag::empty(), SFlag::S_IFREG, SFlag::S_IFIFO].contains(&kind) {
            return Ok(Answer::Done(Err(Errno::EPERM)));
        }
        let entry = self.new_entry(call, given)?;
        adopt_umask(call)?;
        Ok(Answer::Done(mknodat(&entry.folder, entry.name.as_os_str(), kind, harmless(mode), 0)))
    }

    pub(super) fn symlink(&self, call: &Call, target: PathBuf, given: Given) -> nix::Result<Answer> {
        let entry = self.new_entry(call, given)?;
        Ok(Answer::Done(symlinkat(&target, &entry.folder, entry.name.as_os_str())))
    }

    /// The file can be written by its new name, so it has to be one that could be written by the old.
    pub(super) fn link(&self, call: &Call, from: Given, to: Given, flags: i32) -> nix::Result<Answer> {
        let file = named(from, flags)?.find(flags & libc::AT_SYMLINK_FOLLOW != 0)?;
        self.vet(call, &file.place, &file.place, self.policy.check_write(&file.place))?;
        let entry = self.new_entry(call, to)?;
        let name = entry.name.as_os_str();
        Ok(Answer::Done(linkat(AT_FDCWD, &file.link(), &entry.folder, name, AtFlags::AT_SYMLINK_FOLLOW)))
    }

    pub(super) fn remove(&self, call: &Call, given: Given, flags: i32) -> nix::Result<Answer> {
        let entry = self.old_entry(call, given)?;
        let what = if flags & libc::AT_REMOVEDIR == 0 { UnlinkatFlags::NoRemoveDir } else { UnlinkatFlags::RemoveDir };
        Ok(Answer::Done(unlinkat(&entry.folder, entry.name.as_os_str(), what)))
    }

    pub(super) fn rename(&self, call: &Call, from: Given, to: Given, flags: u32) -> nix::Result<Answer> {
        let flags = RenameFlags::from_bits(flags).filter(|flags| !flags.contains(RenameFlags::RENAME_WHITEOUT));
        let (from, to) = (self.old_entry(call, from)?, to.entry()?);
        let to =
            if flags.is_some_and(|flags| flags.contains(RenameFlags::RENAME_NOREPLACE)) { absent(to)? } else { to };
        self.vet_entry(call, &to, self.policy.check_replace(&to.place))?;
        // No name is protected or hidden in the sandbox's own folders, so a folder must not take one there or bring one back.
        if self.policy.is_own(&from.place) != self.policy.is_own(&to.place)
            && let Some(place) = self.find_protected(&from.place).or_else(|| self.find_protected(&to.place))
        {
            self.vet(call, &place, &from.place, Err(RefusalKind::Protected))?;
        }
        let flags = flags.ok_or(Errno::EINVAL)?;
        Ok(Answer::Done(renameat2(&from.folder, from.name.as_os_str(), &to.folder, to.name.as_os_str(), flags)))
    }

    pub(super) fn vet_entry(&self, call: &Call, entry: &Entry, verdict: Result<(), RefusalKind>) -> nix::Result<()> {
        self.vet(call, &entry.place, entry.place.parent().unwrap_or(&entry.place), verdict)
    }

    fn new_entry(&self, call: &Call, given: Given) -> nix::Result<Entry> {
        let entry = absent(given.entry()?)?;
        self.vet_entry(call, &entry, self.policy.check_replace(&entry.place))?;
        Ok(entry)
    }

    fn old_entry(&self, call: &Call, given: Given) -> nix::Result<Entry> {
        let entry = given.entry()?;
        fstatat(&entry.folder, entry.name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW)?;
        self.vet_entry(call, &entry, self.policy.check_replace(&entry.place))?;
        Ok(entry)
    }

    /// A folder that can't be listed counts as protected, since it could hold anything.
    fn find_protected(&self, path: &Path) -> Option<PathBuf> {
        match fs::symlink_metadata(path) {
            Ok(status) if status.is_dir() => {}
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Some(path.to_owned()),
            _ => return None,
        }
        let Ok(entries) = fs::read_dir(path) else { return Some(path.to_owned()) };
        let is_special = |name: OsString| self.policy.is_protected_name(&name) || self.policy.is_temp_name(&name);
        entries.flatten().find_map(|entry| match is_special(entry.file_name()) {
            true => Some(entry.path()),
            false => self.find_protected(&entry.path()),
        })
    }
}

/// Making what exists fails anyway, and is no refusal. `mkdir -p` tries it for every folder on its way.
fn absent(entry: Entry) -> nix::Result<Entry> {
    match fstatat(&entry.folder, entry.name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW) {
        Ok(_) => Err(Errno::EEXIST),
        Err(_) => Ok(entry),
    }
}
