use super::*;

const ERROR: &str = "Error in f() : x\n";
const CAUGHT: &str = "Error in try(stop(\"caught\")) : caught\n";

/// Stands for R on one side of the filter and for the owner on the other.
struct Console {
    filter: ErrorText,
    shown: String,
}

impl Destination for String {
    fn push(&mut self, _: Kind, text: &[u8]) {
        self.push_str(str::from_utf8(text).unwrap());
    }
}

impl Console {
    fn new() -> Self {
        Self { filter: ErrorText::new(), shown: String::new() }
    }

    fn announce(&mut self, announcement: Announcement) -> &mut Self {
        self.filter.announce(announcement, &mut self.shown);
        self
    }

    fn print_error(&mut self, text: &str) -> &mut Self {
        self.filter.filter(Kind::Stderr, text.as_bytes(), true, &mut self.shown);
        self
    }

    fn print(&mut self, text: &str) -> &mut Self {
        self.filter.filter(Kind::Stderr, text.as_bytes(), false, &mut self.shown);
        self
    }

    fn unwind(&mut self) -> &mut Self {
        self.filter.begin_unwinding();
        self
    }

    fn fail(&mut self) -> &str {
        self.filter.discard(&mut self.shown);
        &self.shown
    }

    fn succeed(&mut self) -> &str {
        self.filter.release(&mut self.shown);
        &self.shown
    }
}

#[test]
fn a_fatal_error_is_dropped_and_its_warnings_stay() {
    let mut r = Console::new();
    r.print("before\n").announce(Announcement::Error).print_error(ERROR).print("In addition: ").print("Warning\n");
    assert_eq!(r.unwind().fail(), "before\nWarning\n");
}

#[test]
fn the_words_before_warnings_follow_the_language() {
    let mut r = Console::new();
    r.filter.set_words_before_warnings("Zusätzlich: ".into());
    assert_eq!(r.announce(Announcement::Error).print_error(ERROR).print("Zusätzlich: ").unwind().fail(), "");
}

#[test]
fn what_an_error_option_prints_is_kept() {
    let mut r = Console::new();
    assert_eq!(r.announce(Announcement::Error).print_error(ERROR).print("Saved: ").unwind().fail(), "Saved: ");
}

#[test]
fn what_exit_code_prints_is_kept_whatever_it_looks_like() {
    for text in ["Removed: ", "In addition: ", "\n"] {
        let mut r = Console::new();
        assert_eq!(r.announce(Announcement::Error).print_error(ERROR).unwind().print(text).fail(), text);
    }
}

#[test]
fn an_error_that_printed_nothing_takes_no_other_text() {
    for announcement in [Announcement::Error, Announcement::RlangError, Announcement::Interrupt] {
        let mut r = Console::new();
        assert_eq!(r.announce(announcement).unwind().print("\n").print_error(CAUGHT).fail(), format!("\n{CAUGHT}"));
    }
}

#[test]
fn a_try_in_exit_code_is_kept() {
    let mut r = Console::new();
    assert_eq!(r.announce(Announcement::Error).print_error(ERROR).unwind().print_error(CAUGHT).fail(), CAUGHT);
    // A C stack overflow skips the handler.
    assert_eq!(Console::new().print_error(ERROR).unwind().print_error(CAUGHT).fail(), CAUGHT);
}

#[test]
fn an_unannounced_error_is_dropped_once_r_unwinds() {
    assert_eq!(Console::new().print_error(ERROR).print("Warning\n").unwind().fail(), "Warning\n");
}

#[test]
fn a_try_is_kept_in_its_place() {
    assert_eq!(Console::new().print_error(CAUGHT).print("after\n").succeed(), format!("{CAUGHT}after\n"));
}

#[test]
fn a_try_before_a_fatal_error_is_kept() {
    let mut r = Console::new();
    assert_eq!(r.print_error(CAUGHT).announce(Announcement::Error).print_error(ERROR).unwind().fail(), CAUGHT);
    assert_eq!(Console::new().print_error(CAUGHT).print_error(ERROR).unwind().fail(), CAUGHT);
}

#[test]
fn an_error_that_r_recovers_from_is_shown() {
    assert_eq!(Console::new().announce(Announcement::Error).print_error(ERROR).unwind().succeed(), ERROR);
}

#[test]
fn an_interrupt_loses_only_its_blank_line() {
    assert_eq!(Console::new().announce(Announcement::Interrupt).print("\n").unwind().print("\n").fail(), "\n");
}

#[test]
fn doubt_is_bounded_in_time_and_in_size() {
    let mut r = Console::new();
    let before = Instant::now();
    r.print_error(CAUGHT).filter.release_if_overdue(before, &mut String::new());
    assert!(r.filter.is_in_doubt());
    r.filter.release_if_overdue(Instant::now() + LONGEST_DOUBT, &mut r.shown);
    assert_eq!(r.shown, CAUGHT);

    let flood = "x".repeat(MOST_DELAYED + 1);
    assert_eq!(Console::new().print_error(CAUGHT).print(&flood).shown, format!("{CAUGHT}{flood}"));
}
