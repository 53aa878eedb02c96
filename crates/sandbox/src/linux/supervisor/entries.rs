//! Making, removing and moving the entries of folders.

use std::path::PathBuf;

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
        // A script needs the code that makes a folder, even if the check has found the folder there.
        let named = given.entry().inspect(|entry| self.report_use(call, RefusalKind::Changed, &entry.place));
        let entry = match named.and_then(absent) {
            // Another thread may be making the parent. If the kernel then found it, Landlock would deny the call.
            Err(Errno::ENOENT) => return Ok(Answer::Done(Err(Errno::ENOENT))),
            entry => entry?,
        };
        // A confined R whose TMPDIR is in the project makes its temp folder there, and must be able to use it.
        let is_temp = entry.place.file_name().is_some_and(|name| self.policy.is_temp_name(name))
            && !self.policy.is_store(&entry.place)
            && !self.policy.is_own(&entry.place);
        let checked = entry.place.parent().filter(|_| is_temp).unwrap_or(&entry.place);
        self.vet_entry(call, &entry, self.policy.check_write(checked))?;
        adopt_umask(call)?;
        let made = mkdirat(&entry.folder, entry.name.as_os_str(), Mode::from_bits_truncate(mode));
        if is_temp && made.is_ok() {
            self.policy.made_temp_folders.insert(entry.place.clone());
        }
        self.record_made(call, &entry, made)
    }

    pub(super) fn make_node(&mut self, call: &Call, given: Given, mode: libc::mode_t) -> nix::Result<Answer> {
        let kind = SFlag::from_bits_truncate(mode & libc::S_IFMT);
        if ![SFlag::empty(), SFlag::S_IFREG, SFlag::S_IFIFO].contains(&kind) {
            return Ok(Answer::Done(Err(Errno::EPERM)));
        }
        let entry = self.new_entry(call, given)?;
        adopt_umask(call)?;
        self.record_made(call, &entry, mknodat(&entry.folder, entry.name.as_os_str(), kind, harmless(mode), 0))
    }

    pub(super) fn symlink(&mut self, call: &Call, target: PathBuf, given: Given) -> nix::Result<Answer> {
        let entry = self.new_entry(call, given)?;
        self.record_made(call, &entry, symlinkat(&target, &entry.folder, entry.name.as_os_str()))
    }

    /// The file can be written by its new name, so it has to be one that could be written by the old.
    pub(super) fn link(&mut self, call: &Call, from: Given, to: Given, flags: i32) -> nix::Result<Answer> {
        if let Some(answer) = self.link_segment(call, &from, &to) {
            return Ok(answer);
        }
        let file = named(from, flags)?.find(flags & libc::AT_SYMLINK_FOLLOW != 0)?;
        self.vet(call, &file.place, &file.place, self.policy.check_write(&file.place))?;
        let entry = self.new_entry(call, to)?;
        let name = entry.name.as_os_str();
        self.record_made(call, &entry, linkat(AT_FDCWD, &file.link(), &entry.folder, name, AtFlags::AT_SYMLINK_FOLLOW))
    }

    pub(super) fn remove(&mut self, call: &Call, given: Given, flags: i32) -> nix::Result<Answer> {
        if let Some(answer) = self.remove_segment(call, &given) {
            return Ok(answer);
        }
        let entry = self.old_entry(call, given)?;
        let what = if flags & libc::AT_REMOVEDIR == 0 { UnlinkatFlags::NoRemoveDir } else { UnlinkatFlags::RemoveDir };
        let remove = || unlinkat(&entry.folder, entry.name.as_os_str(), what);
        Ok(Answer::Done(match self.recorder(call, &[&entry.place]) {
            Some(mut recorder) => recorder.remove(&entry.place, remove),
            None => remove(),
        }))
    }

    pub(super) fn rename(&mut self, call: &Call, from: Given, to: Given, flags: u32) -> nix::Result<Answer> {
        let flags = RenameFlags::from_bits(flags).filter(|flags| !flags.contains(RenameFlags::RENAME_WHITEOUT));
        let (from, to) = (self.old_entry(call, from)?, to.entry()?);
        let to =
            if flags.is_some_and(|flags| flags.contains(RenameFlags::RENAME_NOREPLACE)) { absent(to)? } else { to };
        self.vet_entry(call, &to, self.policy.check_replace(&to.place))?;
        if let Some(place) = self.policy.find_protected_in_move(&from.place, &to.place) {
            self.vet(call, &place, &from.place, Err(RefusalKind::Protected))?;
        }
        let flags = flags.ok_or(Errno::EINVAL)?;
        let rename = || renameat2(&from.folder, from.name.as_os_str(), &to.folder, to.name.as_os_str(), flags);
        Ok(Answer::Done(match self.recorder(call, &[&from.place, &to.place]) {
            Some(mut recorder) if flags.contains(RenameFlags::RENAME_EXCHANGE) => {
                recorder.exchange(&from.place, &to.place, rename)
            }
            Some(mut recorder) => recorder.rename(&from.place, &to.place, rename),
            None => rename(),
        }))
    }

    pub(super) fn record_made(&mut self, call: &Call, entry: &Entry, made: nix::Result<()>) -> nix::Result<Answer> {
        if made.is_ok()
            && let Some(mut recorder) = self.recorder(call, &[&entry.place])
        {
            recorder.made(&entry.place, None);
        }
        Ok(Answer::Done(made))
    }

    pub(super) fn vet_entry(&self, call: &Call, entry: &Entry, verdict: Result<(), RefusalKind>) -> nix::Result<()> {
        self.vet(call, &entry.place, entry.place.parent().unwrap_or(&entry.place), verdict)
    }

    pub(super) fn new_entry(&self, call: &Call, given: Given) -> nix::Result<Entry> {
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
}

/// Making what exists fails anyway, and is no refusal. `mkdir -p` tries it for every folder on its way.
fn absent(entry: Entry) -> nix::Result<Entry> {
    match fstatat(&entry.folder, entry.name.as_os_str(), AtFlags::AT_SYMLINK_NOFOLLOW) {
        Ok(_) => Err(Errno::EEXIST),
        Err(_) => Ok(entry),
    }
}
