//! One request, from its arrival to its `Done`.
//!
//! Each expression is evaluated with no context around it, as at the prompt, so a failure jumps straight back to R's
//! main loop. The job is therefore kept outside the stack: finding it in the middle of a step means that it failed.

use std::cell::{Cell, RefCell};

use crate::libr::{self, Object, Parsed, helpers};
use crate::messages::{Action, Event, Kind, Options, Outcome, Request};
use crate::{channel, interrupt, output};

#[derive(PartialEq)]
pub enum Next {
    GiveRATurn,
    GoOn,
}

#[derive(Clone, Copy, PartialEq)]
enum Task {
    Evaluate,
    Check,
    Helper,
    Quit,
}

#[derive(Clone, Copy)]
enum Stage {
    Arrived,
    Parsing,
    /// The expression with this index is next.
    Before(usize),
    Running,
    Ended(Outcome),
}

#[derive(Clone, Copy)]
struct Job {
    id: u64,
    task: Task,
    options: Options,
    stage: Stage,
    /// Kept from the garbage collector until the job ends.
    expressions: Option<Object>,
    /// The console is on top of the user's sinks, and has to be taken off again.
    above_sink: bool,
}

thread_local! {
    static JOB: Cell<Option<Job>> = const { Cell::new(None) };
    /// The request's code or name.
    static TEXT: RefCell<String> = const { RefCell::new(String::new()) };
    static ERROR_BEFORE: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

pub fn is_active() -> bool {
    JOB.get().is_some()
}

/// Reads the request that is waiting.
pub fn begin() {
    let Request { id, action } = channel::receive(channel::requests());
    let (task, text, options) = match action {
        Action::Evaluate { code, options } => (Task::Evaluate, code, options),
        Action::Check { code } => (Task::Check, code, Options::default()),
        Action::Helper { name } => (Task::Helper, name, Options::default()),
        Action::Quit => (Task::Quit, String::new(), Options { as_typed: true }),
    };
    TEXT.set(text);
    ERROR_BEFORE.set(libr::last_error_text().to_vec());
    if task == Task::Quit {
        // An interrupt sent along with it is for whatever was in its way, not for `.Last`.
        interrupt::finish(id);
    }
    let wanted = interrupt::begin(id) || task == Task::Quit;
    let stage = if wanted { Stage::Arrived } else { Stage::Ended(Outcome::Interrupted) };
    JOB.set(Some(Job { id, task, options, stage, expressions: None, above_sink: false }));
    output::begin_request(!options.as_typed);
}

/// May jump.
pub fn advance() -> Next {
    let job = current();
    match job.stage {
        // An error in `.Last` cancels the exit, so the second attempt goes without it.
        Stage::Arrived | Stage::Running if job.task == Task::Quit => {
            enter(Stage::Running);
            libr::quit(matches!(job.stage, Stage::Arrived))
        }
        Stage::Arrived if job.task == Task::Helper => run_helper(),
        Stage::Arrived => return parse(job),
        Stage::Parsing => fail(Outcome::SyntaxError),
        Stage::Running => fail(Outcome::Error),
        Stage::Before(_) if interrupt::was_asked(job.id) => enter(Stage::Ended(Outcome::Interrupted)),
        Stage::Before(index) => match job.expressions.and_then(|all| Some((all.element(index)?, all.length()))) {
            Some((expression, count)) => {
                evaluate(expression, index + 1 == count, job.options);
                enter(Stage::Before(index + 1));
                return Next::GiveRATurn;
            }
            None => enter(Stage::Ended(Outcome::Success)),
        },
        Stage::Ended(outcome) => finish(job, outcome),
    }
    Next::GoOn
}

/// May jump.
fn parse(job: Job) -> Next {
    enter(Stage::Parsing);
    helpers::watch_conditions();
    let code = libr::kept_string(&TEXT);
    let outcome = match libr::parse(code) {
        Parsed::Complete(_) if job.task == Task::Check => Outcome::Success,
        Parsed::Complete(expressions) => {
            update(|job| (job.expressions, job.stage) = (Some(expressions.keep()), Stage::Before(0)));
            return Next::GoOn;
        }
        Parsed::Incomplete => Outcome::Incomplete,
        Parsed::Invalid => Outcome::SyntaxError,
    };
    if outcome != Outcome::Success {
        helpers::call(c"note_syntax_error", &[code]);
    }
    enter(Stage::Ended(outcome));
    // The parser can warn.
    Next::GiveRATurn
}

/// May jump.
fn evaluate(expression: Object, is_last: bool, options: Options) {
    enter(Stage::Running);
    let (value, visible) = libr::evaluate(expression);
    libr::set_last_value(value);
    if visible {
        if is_last && !options.as_typed && libr::has_sink() {
            update(|job| job.above_sink = true);
            helpers::call(c"divert_to_console", &[]);
        }
        output::begin_value(is_last);
        libr::print(value);
    }
    end_expression();
}

/// May jump.
fn run_helper() {
    enter(Stage::Running);
    let (value, _) = libr::evaluate(helpers::call_of(libr::kept_string(&TEXT)));
    libr::send_object(Kind::Data, value);
    enter(Stage::Ended(Outcome::Success));
}

fn end_expression() {
    output::end_expression();
    if current().above_sink {
        update(|job| job.above_sink = false);
        helpers::call(c"end_diversion", &[]);
    }
}

fn fail(outcome: Outcome) {
    let interrupted = helpers::take_interrupted() || interrupt::was_asked(current().id);
    if output::drop_error_text() {
        // The same error as last time leaves R's record of it unchanged.
        ERROR_BEFORE.take();
    }
    end_expression();
    enter(Stage::Ended(if interrupted { Outcome::Interrupted } else { outcome }));
}

fn finish(job: Job, outcome: Outcome) {
    interrupt::finish(job.id);
    if !matches!(outcome, Outcome::Success | Outcome::Interrupted) {
        let error_changed = ERROR_BEFORE.with_borrow(|before| before != libr::last_error_text());
        helpers::send_report(c"report_failure", &[libr::logical(error_changed)]);
    }
    if let Some(expressions) = job.expressions {
        expressions.release();
    }
    JOB.set(None);
    TEXT.take();
    let cwd = std::env::current_dir().ok().map(|path| path.to_string_lossy().into_owned());
    output::send(&Event::Done { outcome, cwd });
}

fn current() -> Job {
    JOB.get().expect("a job is active")
}

fn update(change: impl FnOnce(&mut Job)) {
    let mut job = current();
    change(&mut job);
    JOB.set(Some(job));
}

fn enter(stage: Stage) {
    update(|job| job.stage = stage);
}
