//! What a confined process may do. Every path here, and every path that is asked about, is absolute and free of links.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::RefusalKind;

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
    /// Can't be made, changed or removed.
    pub protected: Vec<PathBuf>,
    /// The same for anything of such a name, at any depth under `write`.
    pub protected_names: Vec<String>,
    /// Links that decide what a later session is granted, and so must stay as they are.
    pub pinned: Vec<PathBuf>,
    /// The hosts that can be connected to directly, the proxy among them. `None` leaves the network open.
    pub hosts: Option<Vec<Host>>,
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

    pub fn check_write(&self, path: &Path) -> Result<(), RefusalKind> {
        let (own, write) = (deepest(path, &self.own), deepest(path, &self.write));
        let granted = own.max(write).filter(|depth| Some(*depth) >= self.hidden_depth(path));
        let depth = granted.ok_or(RefusalKind::Write)?;
        let is_protected = self.protected.iter().any(|protected| path.starts_with(protected))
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

    pub fn is_own(&self, path: &Path) -> bool {
        deepest(path, &self.own) > deepest(path, &self.write)
    }

    /// Some file systems ignore case.
    pub fn is_protected_name(&self, name: &std::ffi::OsStr) -> bool {
        self.protected_names.iter().any(|protected| name.eq_ignore_ascii_case(protected))
    }

    pub fn holds_hidden(&self, folder: &Path) -> bool {
        self.homes.iter().any(|home| home.starts_with(folder))
            || self.hidden.iter().any(|hidden| hidden != folder && hidden.starts_with(folder))
    }

    fn hidden_depth(&self, path: &Path) -> Option<usize> {
        let has_dot_entry = |home: &&PathBuf| {
            path.strip_prefix(home).is_ok_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."))
        };
        let in_home = self.homes.iter().filter(has_dot_entry).map(|home| home.iter().count() + 1).max();
        in_home.max(deepest(path, &self.hidden))
    }
}

/// The number of components in the longest of `roots` that holds the path. The rule with the longest path decides.
fn deepest<'a>(path: &Path, roots: impl IntoIterator<Item = &'a PathBuf>) -> Option<usize> {
    roots.into_iter().filter(|root| path.starts_with(root)).map(|root| root.iter().count()).max()
}
