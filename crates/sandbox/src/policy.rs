//! What a confined process may do. Every path here, and every path that is asked about, is absolute and free of links.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{JournalSettings, RefusalKind};

/// `mkdtemp` ends a name with this many random letters and digits, and arf with twice as many.
pub const RANDOM_LENGTH: usize = 6;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Policy {
    /// Can be read and written, apart from what is protected or hidden in there.
    pub write: Vec<PathBuf>,
    /// The sandbox's own folders and the harmless devices, where anything goes.
    pub own: Vec<PathBuf>,
    /// Everything can be read that isn't hidden, and so can these.
    pub read: Vec<PathBuf>,
    /// Can be neither read nor written, unless a path above names one of these or something inside it.
    pub hidden: Vec<PathBuf>,
    /// In these folders, each entry whose name starts with a dot is hidden.
    pub homes: Vec<PathBuf>,
    /// A name that is one of these and then a random part is another session's temp folder, and is hidden wherever it is.
    pub temp_prefixes: Vec<String>,
    /// The folders in which such temp folders are known to be made.
    pub temp_parents: Vec<PathBuf>,
    /// The temp folders that confined processes have made under `write`, which are not hidden from them.
    #[serde(skip)]
    pub made_temp_folders: HashSet<PathBuf>,
    /// Can't be made, changed or removed, unless `write` names one of these or something inside it.
    pub protected: Vec<PathBuf>,
    /// The same for anything of such a name, at any depth under `write`. Here and below, one `*` can stand for any text.
    pub protected_names: Vec<String>,
    /// Every name that starts with a dot is protected too, apart from these.
    pub inert_names: Vec<String>,
    /// Links that decide what a later session is granted, and so must stay as they are.
    pub pinned: Vec<PathBuf>,
    /// The hosts that can be connected to directly, the proxy among them. `None` leaves the network open.
    pub hosts: Option<Vec<Host>>,
    pub journal: JournalSettings,
    /// The process's forks may enter compartments. It is trusted, as it could do anything to a fork before that.
    #[serde(default)]
    pub is_template: bool,
    /// The observer hears of each file that is opened or changed, outside the system's folders. Only Linux can tell.
    #[serde(default)]
    pub reports_use: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Host {
    /// A name or an IP address. `localhost` stands for every loopback address.
    pub name: String,
    /// `None` means any port.
    pub port: Option<u16>,
}

impl Policy {
    pub fn can_read(&self, path: &Path) -> bool {
        deepest(path, self.write.iter().chain(&self.own).chain(&self.read)) >= self.hidden_depth(path)
    }

    /// Whether all is hidden but what the policy names.
    pub fn is_isolated(&self) -> bool {
        !self.can_read(Path::new("/"))
    }

    pub fn check_write(&self, path: &Path) -> Result<(), RefusalKind> {
        let (own, write) = (deepest(path, &self.own), deepest(path, &self.write));
        let granted = own.max(write).filter(|depth| Some(*depth) >= self.hidden_depth(path));
        let depth = granted.ok_or(RefusalKind::Write)?;
        let is_protected = deepest(path, &self.protected) > granted
            || path.iter().skip(depth).any(|name| self.is_protected_name(name));
        if is_protected && own != granted { Err(RefusalKind::Protected) } else { Ok(()) }
    }

    /// For removing an entry or putting another in its place. Moving a folder would take what it holds out of the rules' reach.
    pub fn check_replace(&self, path: &Path) -> Result<(), RefusalKind> {
        self.check_write(path)?;
        let named = [&self.write, &self.own, &self.read, &self.hidden, &self.homes, &self.protected, &self.pinned];
        if named.into_iter().flatten().any(|named| named.starts_with(path)) {
            Err(RefusalKind::Protected)
        } else {
            Ok(())
        }
    }

    /// No name is protected or hidden in the sandbox's own folders, so a folder must not take one there or bring one back.
    pub fn find_protected_in_move(&self, from: &Path, to: &Path) -> Option<PathBuf> {
        (self.is_own(from) != self.is_own(to)).then(|| self.find_protected(from).or_else(|| self.find_protected(to)))?
    }

    pub fn is_own(&self, path: &Path) -> bool {
        deepest(path, &self.own) > deepest(path, &self.write)
    }

    pub fn is_protected_name(&self, name: &OsStr) -> bool {
        let name = name.to_string_lossy();
        if name.starts_with('.') {
            return !self.inert_names.iter().any(|pattern| matches(pattern, &name));
        }
        // Some file systems ignore case.
        let name = name.to_ascii_lowercase();
        self.protected_names.iter().any(|pattern| matches(&pattern.to_ascii_lowercase(), &name))
    }

    pub fn is_temp_name(&self, name: &OsStr) -> bool {
        let is_random = |part: &[u8]| {
            [RANDOM_LENGTH, 2 * RANDOM_LENGTH].contains(&part.len()) && part.iter().all(u8::is_ascii_alphanumeric)
        };
        let name = name.as_encoded_bytes();
        self.temp_prefixes.iter().any(|prefix| name.strip_prefix(prefix.as_bytes()).is_some_and(is_random))
    }

    /// Whether it is a folder in which this or another session keeps replaced files. Only those have hidden temp names.
    pub fn is_store(&self, path: &Path) -> bool {
        path.file_name().is_some_and(|name| self.is_temp_name(name) && self.is_protected_name(name))
    }

    pub fn overlaps_writable(&self, folder: &Path) -> bool {
        self.write.iter().any(|path| path.starts_with(folder) || folder.starts_with(path))
    }

    pub fn holds_hidden(&self, folder: &Path) -> bool {
        self.homes.iter().chain(&self.temp_parents).any(|parent| parent.starts_with(folder))
            || self.hidden.iter().any(|hidden| hidden != folder && hidden.starts_with(folder))
    }

    /// A folder that can't be listed counts as protected, since it could hold anything.
    fn find_protected(&self, path: &Path) -> Option<PathBuf> {
        match fs::symlink_metadata(path) {
            Ok(status) if status.is_dir() => {}
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Some(path.to_owned()),
            _ => return None,
        }
        let Ok(entries) = fs::read_dir(path) else { return Some(path.to_owned()) };
        let is_special = |name: OsString| self.is_protected_name(&name) || self.is_temp_name(&name);
        entries.flatten().find_map(|entry| match is_special(entry.file_name()) {
            true => Some(entry.path()),
            false => self.find_protected(&entry.path()),
        })
    }

    fn hidden_depth(&self, path: &Path) -> Option<usize> {
        let has_dot_entry = |home: &&PathBuf| {
            path.strip_prefix(home).is_ok_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."))
        };
        let in_home = self.homes.iter().filter(has_dot_entry).map(|home| home.iter().count() + 1).max();
        in_home.max(deepest(path, &self.hidden)).max(self.foreign_temp_depth(path))
    }

    fn foreign_temp_depth(&self, path: &Path) -> Option<usize> {
        let is_foreign = |folder: &&Path| {
            folder.file_name().is_some_and(|name| self.is_temp_name(name)) && !self.made_temp_folders.contains(*folder)
        };
        path.ancestors().find(is_foreign).filter(|_| !self.is_own(path)).map(|folder| folder.iter().count())
    }
}

fn matches(pattern: &str, name: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => name.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => name == pattern,
    }
}

/// The number of components in the longest of `roots` that holds the path. The rule with the longest path decides.
fn deepest<'a>(path: &Path, roots: impl IntoIterator<Item = &'a PathBuf>) -> Option<usize> {
    roots.into_iter().filter(|root| path.starts_with(root)).map(|root| root.iter().count()).max()
}
