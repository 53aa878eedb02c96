//! R's temp folder. The owner makes it and the guard removes it, so neither ever acts on a path that R has named.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use arf_process::frame;

use super::Descriptors;
use crate::messages::{Event, Kind, Urgent};

/// The environment variables that say where temp folders go.
#[derive(PartialEq)]
pub struct TempVariables(BTreeMap<&'static str, String>);

impl TempVariables {
    pub fn read() -> Self {
        Self(["TMPDIR", "TMP", "TEMP"].into_iter().filter_map(|name| Some((name, env::var(name).ok()?))).collect())
    }
}

#[derive(Clone)]
pub struct TempFolder {
    path: PathBuf,
    /// The folders of the workspaces that this one was branched from, whose files its variables may name.
    inherited: Vec<PathBuf>,
}

impl TempFolder {
    /// Call after R has read `.Renviron`. If that changed the variables since `at_start`, the owner is asked to choose again.
    pub fn receive(descriptors: &Descriptors, at_start: &TempVariables) -> io::Result<Self> {
        let next = || loop {
            if let (Urgent::TempFolder { path, .. }, _) = descriptors.link.receive() {
                return Self { path, inherited: Vec::new() };
            }
        };
        let first = next();
        let variables = TempVariables::read();
        if variables == *at_start {
            return Ok(first);
        }
        let event = serde_json::to_vec(&Event::TempVariables { variables: variables.0 })?;
        (&descriptors.frames).write_all(&[&frame::header(Kind::Message as u8, event.len())[..], &event].concat())?;
        Ok(next())
    }

    /// For a copy, which has the same folder if it took the original's place.
    pub fn succeeded_by(mut self, path: PathBuf) -> Self {
        if path != self.path {
            self.inherited.push(std::mem::replace(&mut self.path, path));
        }
        self
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the folder again if it is gone. The system's clean-up of temp files deletes it in a session that runs for
    /// weeks.
    pub fn restore(&self) {
        // Looking costs far less than trying to make the folder, above all in a sandbox.
        if self.path.is_dir() {
            return;
        }
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let _ = builder.recursive(true).create(&self.path);
    }

    pub fn remove(&self) {
        for folder in self.inherited.iter().chain([&self.path]) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}
