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

pub struct TempFolder(PathBuf);

impl TempFolder {
    /// Call after R has read `.Renviron`. If that changed the variables since `at_start`, the owner is asked to choose again.
    pub fn receive(descriptors: &Descriptors, at_start: &TempVariables) -> io::Result<Self> {
        let next = || loop {
            if let Urgent::TempFolder { path } = descriptors.link.receive() {
                return Self(path);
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

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Cleaners of the system's temp folder don't spare a session that runs for weeks.
    pub fn restore(&self) {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let _ = builder.recursive(true).create(&self.0);
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
