//! The files that make up one database, which go back together or not at all.

use std::path::{Path, PathBuf};

/// SQLite and DuckDB keep a database's latest changes in a file of its name with one of these endings.
const LOG_ENDINGS: [&str; 3] = ["-wal", "-journal", ".wal"];
/// SQLite's index of its log. A reader changes it too, and it holds no one's work.
const INDEX_ENDING: &str = "-shm";

pub fn is_log(place: &Path) -> bool {
    database_of(place) != place
}

pub fn is_index(place: &Path) -> bool {
    place.to_string_lossy().ends_with(INDEX_ENDING)
}

pub fn database_of(place: &Path) -> PathBuf {
    let strip = |ending: &&str| place.to_str()?.strip_suffix(ending).filter(|rest| !rest.ends_with('/'));
    LOG_ENDINGS.iter().chain(&[INDEX_ENDING]).find_map(strip).map_or_else(|| place.to_owned(), PathBuf::from)
}

pub fn files_of(database: &Path) -> impl Iterator<Item = PathBuf> {
    [""].into_iter().chain(LOG_ENDINGS).map(|ending| with_ending(database, ending))
}

pub fn index_of(database: &Path) -> PathBuf {
    with_ending(database, INDEX_ENDING)
}

fn with_ending(place: &Path, ending: &str) -> PathBuf {
    let mut name = place.as_os_str().to_owned();
    name.push(ending);
    name.into()
}
