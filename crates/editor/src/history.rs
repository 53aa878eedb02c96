//! Finding earlier commands: the hint for the rest of a line, and the fuzzy search.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard};

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use reedline::{
    Completer, CompletionResult, DefaultHinter, FileBackedHistory, Hinter, History, HistoryItem, Span, Suggestion,
};

/// A longer command is data, and searching it at every key would be slow.
const LONGEST_SEARCHED: usize = 4096;
const MOST_MATCHES: usize = 500;

pub struct PastCommand {
    pub command: String,
    pub folder: Option<String>,
}

/// Oldest first. reedline's own history, which the arrow keys use, can't hold a folder.
#[derive(Clone, Default)]
pub struct PastCommands(Arc<Mutex<Vec<PastCommand>>>);

impl PastCommands {
    pub fn commands(&self) -> MutexGuard<'_, Vec<PastCommand>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Completer for PastCommands {
    /// Commands that hold each word whole come first, and then those that hold its letters in order.
    fn complete(&mut self, query: &str, position: usize) -> CompletionResult {
        let (matcher, commands) = (SkimMatcherV2::default().smart_case(), self.commands());
        let mut seen = HashSet::new();
        let rank = |command: &str| {
            let score =
                |word| if command.contains(word) { Some(i32::MAX.into()) } else { matcher.fuzzy_match(command, word) };
            query.split_whitespace().map(score).sum::<Option<i64>>()
        };
        let newest_first = commands.iter().rev().map(|past| past.command.as_str());
        let mut matches: Vec<_> = newest_first
            .filter(|command| command.len() <= LONGEST_SEARCHED && seen.insert(*command))
            .filter_map(|command| Some((rank(command)?, command)))
            .collect();
        matches.sort_by_key(|(rank, _)| Reverse(*rank));
        let span = Span::new(0, position);
        let suggest = |(_, command): (_, &str)| Suggestion { value: command.to_owned(), span, ..Suggestion::default() };
        CompletionResult::fresh(matches.into_iter().take(MOST_MATCHES).map(suggest).collect::<Vec<_>>())
    }
}

/// Hints only at commands that were run in the present folder.
pub struct FolderHinter(pub DefaultHinter, pub PastCommands);

impl Hinter for FolderHinter {
    fn handle(&mut self, line: &str, position: usize, _: &dyn History, has_color: bool, folder: &str) -> String {
        let mut only = FileBackedHistory::default();
        let commands = self.1.commands();
        let fits = |past: &&PastCommand| past.folder.as_deref() == Some(folder) && past.command.starts_with(line);
        if let Some(past) = commands.iter().rev().find(fits) {
            let _ = only.save(HistoryItem::from_command_line(&past.command));
        }
        self.0.handle(line, position, &only, has_color, folder)
    }

    fn complete_hint(&self) -> String {
        self.0.complete_hint()
    }

    fn next_hint_token(&self) -> String {
        self.0.next_hint_token()
    }

    fn continues_text_before_cursor(&self) -> bool {
        true
    }
}
