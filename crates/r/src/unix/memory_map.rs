//! The lines of `/proc/self/maps`.

use std::ops::Range;

pub const MEMORY_MAP: &str = "/proc/self/maps";

pub struct Mapping<'a> {
    pub range: Range<usize>,
    permissions: &'a str,
    /// A file's path, one of the kernel's labels such as `[heap]`, or nothing.
    pub name: &'a str,
}

impl<'a> Mapping<'a> {
    /// A line is `start-end permissions offset device inode name`.
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut words = line.splitn(6, ' ');
        let (start, end) = words.next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        Some(Self { range, permissions: words.next()?, name: words.nth(3).unwrap_or_default().trim() })
    }

    pub fn is_shared(&self) -> bool {
        self.permissions.ends_with('s')
    }

    pub fn is_writable(&self) -> bool {
        self.permissions.contains('w')
    }
}
