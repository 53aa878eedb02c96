//! Putting reedline's parts together.

use std::sync::Arc;

use nu_ansi_term::{Color, Style};
use reedline::{
    AutoPairs, DefaultHinter, FileBackedHistory, IdeMenu, ListMenu, MenuBuilder, OutputMode, Reedline, ReedlineMenu,
};

use crate::assist::{AskHost, Completions};
use crate::highlight::{Colors, NoColors};
use crate::history::{FolderHinter, PastCommands};
use crate::keys::{COMPLETION_MENU, Keys, SEARCH_MENU};
use crate::options::Hints;
use crate::shared::{SHORTEST_POLL, Shared};
use crate::{Language, pairs};

const HISTORY_CAPACITY: usize = 50_000;
const WIDEST_COMPLETION: u16 = 80;

/// With no language, it is for answers to prompts, and remembers none of them.
pub fn bare_editor(shared: &Arc<Shared>, language: Option<Language>) -> Reedline {
    let capacity = if language.is_some() { HISTORY_CAPACITY } else { 0 };
    Reedline::create()
        .with_history(Box::new(FileBackedHistory::new(capacity).expect("the capacity is small")))
        .with_edit_mode(Box::new(Keys::new(shared.clone(), language)))
        .with_highlighter(Box::new(NoColors))
        .with_ansi_colors(shared.options.color)
        .use_bracketed_paste(true)
        .with_break_signal(shared.stop.clone())
        .with_external_printer(AskHost(shared.clone()))
        .with_poll_interval(SHORTEST_POLL)
}

pub fn code_editor(shared: &Arc<Shared>, language: Language, past_commands: &PastCommands) -> Reedline {
    let options = &shared.options;
    let completions = IdeMenu::default()
        .with_name(COMPLETION_MENU)
        .with_marker("")
        .with_word_chars("._:$@/-")
        .with_text_style(Style::new())
        .with_max_completion_width(WIDEST_COMPLETION)
        .with_max_completion_height(options.completion_rows);
    let search = ListMenu::default()
        .with_name(SEARCH_MENU)
        .with_marker("(search) ")
        .with_text_style(Style::new())
        .with_output_mode(OutputMode::FullBuffer)
        .with_max_entry_lines(2)
        .with_page_size(options.search_rows);
    let mut editor = bare_editor(shared, Some(language))
        .with_highlighter(Box::new(Colors(shared.clone(), language)))
        .with_status_line(Box::new(AskHost(shared.clone())))
        .with_completer(Box::new(Completions::new(shared.clone())))
        .with_menu(ReedlineMenu::EngineCompleter(Box::new(completions)))
        .with_menu(ReedlineMenu::WithCompleter { menu: Box::new(search), completer: Box::new(past_commands.clone()) })
        .with_quick_completions(true)
        .with_partial_completions(true);
    if language == Language::R {
        editor = editor.with_validator(Box::new(AskHost(shared.clone())));
    }
    if language == Language::R && options.auto_match {
        editor = editor.with_auto_pairs(AutoPairs::new(pairs::PAIRS));
    }
    let hinter = DefaultHinter::default().with_style(Color::DarkGray.normal());
    match options.hints {
        Hints::All if options.color => editor.with_hinter(Box::new(hinter)),
        Hints::Cwd if options.color => editor.with_hinter(Box::new(FolderHinter(hinter, past_commands.clone()))),
        // Without colour a hint would look like typed text.
        _ => editor,
    }
}
