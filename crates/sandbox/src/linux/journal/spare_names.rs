//! Names for another version of a file, beside the file itself.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::databases::database_of;

const MOST_NAMES: usize = 1000;

/// Gives `_NAME.KIND`, then `_NAME.2.KIND` and so on. A database's log keeps its own ending last, and so goes with its copy.
///
/// A program that loads a whole folder must not take the copy for one more file of code or data. Most choose files by their
/// ending. Those that don't, such as Arrow and Spark, pass over a name that starts with an underscore.
pub fn spare_names<'a>(place: &'a Path, kind: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
    let database = database_of(place);
    let log_ending = place.to_str().and_then(|whole| whole.strip_prefix(database.to_str()?)).unwrap_or_default();
    (1..=MOST_NAMES).map(move |number| {
        let mut name = OsString::from("_");
        name.push(database.file_name().unwrap_or_default());
        if number > 1 {
            name.push(format!(".{number}"));
        }
        name.push(format!(".{kind}{log_ending}"));
        place.with_file_name(name)
    })
}
