//! Paying a checkpoint's page faults while R is idle.
//!
//! After a fork, R's first write to each page makes the kernel copy that page, which can double the time of a short step. So
//! once a step is over, the worker surveys which pages it wrote. When the owner has made the next checkpoint, and says how
//! much memory it can spare, the worker copies the pages that the next step is likely to write.
//!
//! Both jobs are done on R's thread, a block at a time, between looks at the channel. A request ends either at once.

mod forecast;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ops::Range;
use std::{fs, io, vec};

use super::memory_map::{MEMORY_MAP, Mapping};
use crate::pages::{Page, PageMap};
use forecast::{Choice, Forecast, Piece, split_off_piece};

/// A runtime may reserve terabytes that it never uses, so a survey skips the rest of a mapping after so many empty blocks.
const MOST_EMPTY_BLOCKS: usize = 512;

enum Job {
    /// A request has run, so a survey is due.
    BeginSurvey,
    Survey(Survey),
    Copy(vec::IntoIter<Choice>),
}

struct Survey {
    page_map: PageMap,
    /// What is left of each mapping, and whether it is the heap.
    mappings: VecDeque<(Range<usize>, bool)>,
    empty_blocks: usize,
}

thread_local! {
    /// There is none until the owner first asks for pages to be copied.
    static FORECAST: RefCell<Option<Forecast>> = const { RefCell::new(None) };
    static JOB: RefCell<Option<Job>> = const { RefCell::new(None) };
}

/// Call when the owner has a checkpoint of R as it is now.
pub fn start_copying(most_bytes: usize) {
    let choices = FORECAST.with_borrow_mut(|forecast| forecast.get_or_insert_default().choose(most_bytes));
    JOB.set(Some(Job::Copy(choices.into_iter())));
}

/// Call in a branch, whose owner may make no checkpoints.
pub fn forget() {
    FORECAST.take();
}

/// Call as a request begins.
pub fn stop() {
    JOB.take();
}

/// Call as a request ends, unless it has made a checkpoint, after which every page looks unwritten.
pub fn plan_survey() {
    if FORECAST.with_borrow(Option::is_some) {
        JOB.set(Some(Job::BeginSurvey));
    }
}

pub fn has_work() -> bool {
    JOB.with_borrow(Option::is_some)
}

/// Does one block's worth of work. The work is only for speed, so any failure just ends it.
pub fn work() {
    FORECAST.with_borrow_mut(|forecast| {
        let (Some(forecast), Some(job)) = (forecast, JOB.take()) else { return };
        JOB.set(match job {
            Job::BeginSurvey => Survey::begin(forecast).ok().map(Job::Survey),
            Job::Survey(mut survey) => survey.advance(forecast).map(|()| Job::Survey(survey)),
            Job::Copy(mut choices) => choices.next().map(|choice| choice.copy()).map(|()| Job::Copy(choices)),
        });
    });
}

impl Survey {
    fn begin(forecast: &mut Forecast) -> io::Result<Self> {
        let map = fs::read(MEMORY_MAP)?;
        let mappings: VecDeque<_> = (String::from_utf8_lossy(&map).lines().filter_map(Mapping::parse))
            .filter(|mapping| mapping.is_writable() && !mapping.is_shared())
            .map(|mapping| (mapping.range, mapping.name == "[heap]"))
            .collect();
        forecast.keep_only(&mappings.iter().map(|(range, _)| range.clone()).collect::<Vec<_>>());
        Ok(Self { page_map: PageMap::open()?, mappings, empty_blocks: 0 })
    }

    /// Returns `None` once the survey is over.
    fn advance(&mut self, forecast: &mut Forecast) -> Option<()> {
        let (rest, is_heap) = self.mappings.front_mut()?;
        let piece = Piece { range: split_off_piece(rest), is_heap: *is_heap };
        let pages = self.page_map.read(&piece.range).ok()?;
        forecast.note(&piece, &pages);
        let is_empty = pages.iter().all(|page| *page == Page::Absent);
        self.empty_blocks = if is_empty { self.empty_blocks + 1 } else { 0 };
        if rest.start == rest.end || self.empty_blocks == MOST_EMPTY_BLOCKS {
            self.mappings.pop_front();
            self.empty_blocks = 0;
        }
        Some(())
    }
}
