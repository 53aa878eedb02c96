//! One request, from its arrival to its `Done`.
//!
//! Each expression is evaluated with no context around it, as at the prompt, so a failure jumps straight back to R's
//! main loop. The job is therefore kept outside the stack: finding it in the middle of a step means that it failed.

use std::cell::{Cell, RefCell};

use crate::libr::{self, Object, Parsed, helpers};
use crate::messages::{Action, Event, Kind, Options, Outcome, PlotStyle, Request};
use crate::mode::{self, Mode};
use crate::output::Announcement;
use crate::{channel, interrupt, notices, output, plots, prompt, repl};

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
    details: Option<PlotStyle>,
    stage: Stage,
    /// Kept from the garbage collector until the job ends.
    expressions: Option<Object>,
    /// The expression that has just been evaluated and whether its value was visible, for the length of R's turn.
    finished_task: Option<(Object, bool)>,
    /// Kept from the garbage collector, so that no later traceback can have its address.
    traceback_before: Object,
    /// The console is on top of the user's sinks, and has to be taken off again.
    above_sink: bool,
}

thread_local! {
    static JOB: Cell<Option<Job>> = const { Cell::new(None) };
    /// The request's code, or its helper's name.
    static TEXT: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn is_active() -> bool {
    JOB.get().is_some()
}

/// The id of the running request, if its owner answers prompts. A person also answers a profile's.
pub fn answering() -> Option<u64> {
    let is_console_starting = mode::current() == Mode::Console && !repl::has_started();
    JOB.get().filter(|job| job.options.answers).map(|job| job.id).or(is_console_starting.then_some(0))
}

pub fn is_traceless() -> bool {
    JOB.get().is_some_and(|job| job.options.traceless)
}

/// What task callbacks are to be told, if R's turn follows an expression.
pub fn finished_task() -> Option<(Object, bool)> {
    JOB.get()?.finished_task
}

/// Reads the request that is waiting.
pub fn begin() {
    let Some(Request { id, action, options, details }) = channel::receive(channel::requests()) else { return };
    let (task, text) = match action {
        Action::Evaluate { code } => (Task::Evaluate, code),
        Action::Check { code } => (Task::Check, code),
        Action::Helper { name } => (Task::Helper, name),
        Action::Quit => (Task::Quit, String::new()),
        // Its request was interrupted first.
        Action::Answer { .. } | Action::Recall { .. } => return,
    };
    if task == Task::Quit {
        // An interrupt sent along with it is for whatever was in its way, not for `.Last`.
        interrupt::finish(id);
    }
    let wanted = interrupt::begin(id) || task == Task::Quit;
    if wanted {
        output::begin_request(options);
    }
    let stage = if wanted { Stage::Arrived } else { Stage::Ended(Outcome::Interrupted) };
    JOB.set(Some(Job {
        id,
        task,
        options,
        details,
        stage,
        expressions: None,
        finished_task: None,
        traceback_before: libr::traceback().keep(),
        above_sink: false,
    }));
    TEXT.set(text);
}

/// May jump.
pub fn advance() -> Next {
    update(|job| job.finished_task = None);
    let job = current();
    match job.stage {
        // An error in `.Last` cancels the exit, so the second attempt goes without it.
        Stage::Arrived | Stage::Running if job.task == Task::Quit => {
            enter(Stage::Running);
            libr::quit(matches!(job.stage, Stage::Arrived))
        }
        Stage::Arrived if job.task == Task::Helper => return run_helper(),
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

/// Returns the request's text as an R string, and the source file to parse it with. May jump.
fn prepare(stage: Stage) -> (Object, Object) {
    enter(stage);
    notices::forget_failure();
    if is_traceless() {
        helpers::call(c"hide_traces", &[]);
    }
    let details = current().details;
    plots::begin_request(details);
    let text = helpers::define(c"text", &TEXT);
    let may_define_function = TEXT.with_borrow(|code| code.contains("function") || code.contains(['{', '\\']));
    (text, helpers::call_unprotected(c"begin_request", &[may_define_function.into(), details.is_some().into()]))
}

/// May jump.
fn parse(job: Job) -> Next {
    let (code, source_file) = prepare(Stage::Parsing);
    let outcome = match libr::parse(code, source_file) {
        Parsed::Complete(_) if job.task == Task::Check => Outcome::Success,
        Parsed::Complete(expressions) => {
            update(|job| (job.expressions, job.stage) = (Some(expressions.keep()), Stage::Before(0)));
            return Next::GoOn;
        }
        Parsed::Incomplete => Outcome::Incomplete,
        Parsed::Invalid => Outcome::SyntaxError,
    };
    if outcome != Outcome::Success {
        let is_printed = outcome == Outcome::SyntaxError && job.options.as_typed;
        helpers::call(c"note_syntax_error", &[is_printed.into()]);
    }
    enter(Stage::Ended(outcome));
    // The parser can warn.
    Next::GiveRATurn
}

/// May jump.
fn evaluate(expression: Object, is_last: bool, options: Options) {
    enter(Stage::Running);
    notices::forget_failure();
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
    update(|job| job.finished_task = Some((expression, visible)));
}

/// May jump.
fn run_helper() -> Next {
    prepare(Stage::Running);
    let (value, _) = libr::evaluate(helpers::call_unprotected(c"run_helper", &[libr::receive_object().into()]));
    libr::send_object(Kind::Data, value);
    end_expression();
    enter(Stage::Ended(Outcome::Success));
    // Only a client's request, which asks for details, can have left warnings for R to print.
    if current().details.is_some() { Next::GiveRATurn } else { Next::GoOn }
}

fn end_expression() {
    output::end_expression();
    let job = current();
    if job.above_sink {
        update(|job| job.above_sink = false);
        helpers::call(c"end_diversion", &[]);
    }
}

fn fail(outcome: Outcome) {
    let interrupted = notices::failure() == Some(Announcement::Interrupt) || interrupt::was_asked(current().id);
    let is_announced = notices::failure().is_some();
    // An abort, or the browser's `Q`, leaves the traceback as it was. Any error text before it was `try()`'s.
    let was_error = is_announced || libr::traceback() != current().traceback_before;
    if was_error {
        output::drop_error_text();
    }
    let mut outcome = outcome;
    if !was_error && prompt::has_browsed() {
        // `Q` stops the rest, as asked.
        outcome = Outcome::Success;
    } else if !is_announced {
        helpers::call(c"note_unhandled_error", &[was_error.into()]);
    }
    end_expression();
    enter(Stage::Ended(if interrupted { Outcome::Interrupted } else { outcome }));
}

fn finish(job: Job, outcome: Outcome) {
    if outcome == Outcome::Interrupted && plots::are_waiting() {
        interrupt::allow_cleanup();
    }
    plots::end_request();
    interrupt::finish(job.id);
    let failed = !matches!(outcome, Outcome::Success | Outcome::Interrupted);
    if notices::take_has_warnings() || failed {
        helpers::send_report(&[failed.into()]);
    }
    if job.options.traceless {
        helpers::call(c"restore_traces", &[]);
    }
    if let Some(expressions) = job.expressions {
        expressions.release();
    }
    job.traceback_before.release();
    JOB.set(None);
    TEXT.take();
    prompt::forget_unread();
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
