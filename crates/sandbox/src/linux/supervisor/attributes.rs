//! Changing a file's size, mode, owner or times. Landlock covers none of the last three, so none is left to the kernel.

use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::libc;
use nix::sys::stat::{FchmodatFlags, Mode, UtimensatFlags, fchmodat, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{Gid, Uid, fchownat, truncate};

use super::super::journal::Edit;
use super::call::{Answer, Call};
use super::paths::{Found, Given};
use super::{Supervisor, harmless, named};

impl Supervisor {
    pub(super) fn truncate(&mut self, call: &Call, given: Given, length: u64) -> nix::Result<Answer> {
        let found = self.writable(call, named(given, 0)?, 0, Edit::ReplaceFrom(length))?;
        Ok(Answer::Done(truncate(&found.link(), length as i64)))
    }

    /// The descriptor is the permission. This is supervised only because the journal has not kept the start of a file
    /// that was opened for appending.
    pub(super) fn truncate_open_file(&mut self, call: &Call, given: Given, length: u64) -> nix::Result<Answer> {
        let found = given.find(true)?;
        if self.policy.check_write(&found.place).is_ok() {
            self.record_edit(call, &found, Edit::ReplaceFrom(length));
        }
        Ok(Answer::LeaveToKernel)
    }

    pub(super) fn change_mode(&mut self, call: &Call, given: Given, mode: libc::mode_t) -> nix::Result<Answer> {
        let found = self.writable(call, given, 0, Edit::Attributes)?;
        // On a folder the set-group bit only says which group new files get.
        let mode = if found.kind()? == libc::S_IFDIR { Mode::from_bits_truncate(mode) } else { harmless(mode) };
        Ok(Answer::Done(fchmodat(AT_FDCWD, &found.link(), mode, FchmodatFlags::FollowSymlink)))
    }

    /// The user's id is in the argument at `index`, and the group's follows it.
    pub(super) fn change_owner(&mut self, call: &Call, given: Given, index: usize, flags: i32) -> nix::Result<Answer> {
        let found = self.writable(call, given, flags, Edit::Attributes)?;
        let (user, group) = (Uid::from_raw(call.int(index) as u32), Gid::from_raw(call.int(index + 1) as u32));
        Ok(Answer::Done(fchownat(&found.file, "", Some(user), Some(group), AtFlags::AT_EMPTY_PATH)))
    }

    pub(super) fn change_times(&mut self, call: &Call, given: Given) -> nix::Result<Answer> {
        let found = self.writable(call, given, call.int(3), Edit::Attributes)?;
        let mut times = [TimeSpec::UTIME_NOW; 2];
        if call.arguments[2] != 0 {
            let mut words = [[0; 8]; 4];
            call.read(call.arguments[2], words.as_flattened_mut())?;
            let words = words.map(i64::from_ne_bytes);
            times = [TimeSpec::new(words[0], words[1]), TimeSpec::new(words[2], words[3])];
        }
        Ok(Answer::Done(utimensat(AT_FDCWD, &found.link(), &times[0], &times[1], UtimensatFlags::FollowSymlink)))
    }

    fn writable(&mut self, call: &Call, given: Given, flags: i32, edit: Edit) -> nix::Result<Found> {
        let found = given.find(flags & libc::AT_SYMLINK_NOFOLLOW == 0)?;
        // Being allowed to write to `/dev/null` is no reason to change who else may.
        if [libc::S_IFCHR, libc::S_IFBLK].contains(&found.kind()?) {
            return Err(Errno::EPERM);
        }
        self.vet(call, &found.place, &found.place, self.policy.check_write(&found.place))?;
        self.record_edit(call, &found, edit);
        Ok(found)
    }
}
