//! Which pages the next step is likely to write: those that recent steps have written again.
//!
//! That finds R's pages of small objects, the allocator's free space and the stack, with no knowledge of R or `malloc`. It
//! leaves out data that was written once and is now only read.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::pages::{BLOCK_PAGES, PAGE_BYTES, Page, block_bytes, copy, copy_as_huge_page};

/// For how many rounds a write makes its block worth copying. A page that was copied looks written whether or not it was,
/// so only leaving a block out can show that it is still in use.
const ROUNDS: u64 = 64;
/// With so many pages written, the rest of a block is likely to follow, and it is quicker to copy it whole.
const DENSE_PAGES: usize = BLOCK_PAGES / 16;
/// A huge page takes memory for its absent pages too.
const MOST_ABSENT_PAGES: usize = BLOCK_PAGES / 4;

/// The part of a mapping that lies in one block.
pub struct Piece {
    pub range: Range<usize>,
    pub is_heap: bool,
}

#[derive(Default)]
pub struct Forecast {
    /// By the start of their piece.
    records: BTreeMap<usize, Record>,
    /// How often pages have been chosen.
    round: u64,
}

struct Record {
    is_heap: bool,
    /// For each page, whether to copy it.
    is_written: Vec<bool>,
    absent_pages: usize,
    /// The round in which it was first seen.
    since: u64,
    usage: Usage,
}

/// Each number is the round in which a write was seen.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    OnlyRead,
    /// Outside the heap, one write may only be a new vector at the address of an old one.
    WrittenOnce(u64),
    Written(u64),
}

/// The pages of one piece that are to be copied.
pub struct Choice {
    start: usize,
    is_written: Vec<bool>,
    is_whole: bool,
}

impl Forecast {
    /// Call before the pieces are noted. The mappings must be in order of address.
    pub fn keep_only(&mut self, mappings: &[Range<usize>]) {
        self.records.retain(|start, record| {
            let mapping = mappings.get(mappings.partition_point(|range| range.end <= *start));
            mapping.is_some_and(|range| range.contains(start)) || record.note_absence()
        });
    }

    /// Call after a step, and before the next fork.
    pub fn note(&mut self, Piece { range, is_heap }: &Piece, pages: &[Page]) {
        let absent_pages = pages.iter().filter(|page| **page == Page::Absent).count();
        if absent_pages == pages.len() {
            if self.records.get_mut(&range.start).is_some_and(|record| !record.note_absence()) {
                self.records.remove(&range.start);
            }
            return;
        }
        let round = self.round;
        let fresh =
            || Record { is_heap: *is_heap, is_written: Vec::new(), absent_pages, since: round, usage: Usage::OnlyRead };
        let record = self.records.entry(range.start).or_insert_with(fresh);
        record.absent_pages = absent_pages;
        let is_new = record.since == round && !pages.contains(&Page::Shared);
        record.usage = match record.usage {
            Usage::Written(when) if round - when <= ROUNDS => record.usage,
            _ if is_new || !pages.contains(&Page::Own) => return record.forget_if_old(round),
            Usage::OnlyRead if !is_heap => Usage::WrittenOnce(round),
            Usage::WrittenOnce(when) if when == round => record.usage,
            _ => Usage::Written(round),
        };
        record.is_written.resize(pages.len(), false);
        for (is_written, page) in record.is_written.iter_mut().zip(pages) {
            *is_written = *page == Page::Own || *is_written && *page == Page::Shared;
        }
    }

    /// Begins a round. The choices come to no more than `most_bytes`, and the most useful is first.
    pub fn choose(&mut self, most_bytes: usize) -> Vec<Choice> {
        self.round += 1;
        let round = self.round;
        let mut wanted: Vec<_> = (self.records.iter_mut())
            .filter_map(|(start, record)| {
                record.forget_if_old(round);
                matches!(record.usage, Usage::Written(_)).then_some((*start, &*record))
            })
            .collect();
        // The heap begins with R's own objects and those of its packages, which nearly all code writes to.
        wanted.sort_by_key(|(_, record)| !record.is_heap);
        let mut room = most_bytes / *PAGE_BYTES;
        let fit = |(start, record): (usize, &Record)| {
            let written = record.is_written.iter().filter(|is_written| **is_written).count();
            let is_whole = record.is_written.len() == BLOCK_PAGES
                && written >= DENSE_PAGES
                && record.absent_pages <= MOST_ABSENT_PAGES;
            room = room.checked_sub(if is_whole { BLOCK_PAGES } else { written })?;
            Some(Choice { start, is_written: record.is_written.clone(), is_whole })
        };
        wanted.into_iter().filter_map(fit).collect()
    }
}

impl Record {
    /// Returns whether the record is still of use. The end of the heap comes and goes with each step's temporary vectors, so
    /// it doesn't count as new data when it is back.
    fn note_absence(&mut self) -> bool {
        self.is_written.clear();
        self.is_heap
    }

    fn forget_if_old(&mut self, round: u64) {
        if matches!(self.usage, Usage::WrittenOnce(when) | Usage::Written(when) if round - when > ROUNDS) {
            (self.usage, self.is_written) = (Usage::OnlyRead, Vec::new());
        }
    }
}

impl Choice {
    pub fn copy(&self) {
        if self.is_whole && copy_as_huge_page(self.start) {
            return;
        }
        let mut start = self.start;
        for run in self.is_written.chunk_by(PartialEq::eq) {
            let end = start + run.len() * *PAGE_BYTES;
            if run[0] {
                copy(start..end);
            }
            start = end;
        }
    }
}

/// Takes the first piece off a range, which must not be empty.
pub fn split_off_piece(range: &mut Range<usize>) -> Range<usize> {
    let end = range.end.min((range.start + 1).next_multiple_of(block_bytes()));
    std::mem::replace(&mut range.start, end)..end
}
