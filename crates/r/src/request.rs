//! One request, from its arrival to its `Done`.
//!
//! Each expression is evaluated with no context around it, as at the prompt, so a failure jumps straight back to R's
//! main loop. The request is therefore kept outside the stack: finding it in the middle of a step means that it failed.

use std::cell::{Cell, RefCell};

use crate::connection::{self, Announcement};
use crate::libr::{self, Object, Parsed, helpers};
use crate::messages::{EvalMode, Event, Kind, Message, Operation, Outcome, Request, Statements};
use crate::mode::{self, Mode};
use crate::{input, memory_cap, notices, platform, plots, prompt, script, seed, transfer};

#[derive(PartialEq)]
pub enum Next {
    ReturnToMainLoop,
    Continue,
}

#[derive(Clone, Copy)]
enum Phase {
    Arrived,
    Parsing,
    /// The expression with this index is next.
    Before(usize),
    Running,
    /// R's own main loop is reading the request's lines.
    GivingInput,
    /// A script's expressions have ended, and its `.Last` and finalizers are next.
    Leaving(Outcome),
    Ended(Outcome),
}

#[derive(Clone, Copy)]
struct Progress {
    request: Request,
    phase: Phase,
    /// Kept from the garbage collector until the request ends.
    expressions: Option<Object>,
    /// How many of the expressions have begun.
    begun: u32,
    /// How many of them have ended with no error and no interrupt.
    completed: u32,
    may_look_for_seed: bool,
    /// The expression that has just been evaluated and whether its value was visible, while R's main loop runs its next
    /// iteration.
    finished_task: Option<(Object, bool)>,
    /// Kept from the garbage collector, so that no later traceback can have its address.
    traceback_before: Object,
    /// The console is on top of the user's sinks, and has to be taken off again.
    is_above_sink: bool,
    has_failed_value: bool,
}

thread_local! {
    static PROGRESS: Cell<Option<Progress>> = const { Cell::new(None) };
    /// The request's code, or its helper's name.
    static TEXT: RefCell<String> = const { RefCell::new(String::new()) };
}

pub fn is_active() -> bool {
    PROGRESS.get().is_some()
}

pub fn is_traceless() -> bool {
    PROGRESS.get().is_some_and(|progress| progress.request.eval_mode == EvalMode::Traceless)
}

pub fn is_giving_input() -> bool {
    PROGRESS.get().is_some_and(|progress| matches!(progress.phase, Phase::GivingInput))
}

pub fn is_giving_piped_input() -> bool {
    is_giving_input() && current().request.operation == Operation::PipedInput
}

/// What task callbacks are to be told, if this iteration of R's main loop follows an expression.
pub fn finished_task() -> Option<(Object, bool)> {
    PROGRESS.get()?.finished_task
}

/// Reads the request that is waiting.
pub fn begin() {
    let connection = connection::current();
    let (request, text) = match connection.requests.receive() {
        Some(Message::Request { request, text }) => (request, text),
        #[cfg(target_os = "linux")]
        Some(Message::Prefault { bytes }) => return platform::prefault::start_copying(bytes),
        // This is an answer whose request was interrupted first.
        _ => return,
    };
    #[cfg(target_os = "linux")]
    platform::prefault::stop();
    let is_quit = request.operation == Operation::Quit;
    if is_quit {
        // An interrupt that came with the request to quit was meant for the code before it, and must not stop `.Last`.
        connection.interrupts.finish(request.id);
    }
    let is_wanted = connection.interrupts.begin(request.id) || is_quit;
    if is_wanted {
        connection.output.begin_request(request.eval_mode);
    }
    if !request.wants_changes && request.operation != Operation::Checkpoint {
        libr::survey::mark_out_of_date();
    }
    if request.has_answerer {
        prompt::start_asking(request.id);
    }
    PROGRESS.set(Some(Progress {
        request,
        phase: if is_wanted { Phase::Arrived } else { Phase::Ended(Outcome::Interrupted) },
        expressions: None,
        begun: 0,
        completed: 0,
        may_look_for_seed: seed::may_look_for_seed(&text),
        finished_task: None,
        traceback_before: libr::traceback().keep(),
        is_above_sink: false,
        has_failed_value: false,
    }));
    TEXT.set(text);
}

/// May jump.
pub fn advance() -> Next {
    update(|progress| progress.finished_task = None);
    let Progress { request, phase, expressions, .. } = current();
    match phase {
        // An error in `.Last` cancels the exit, so the second attempt goes without it.
        Phase::Arrived | Phase::Running if request.operation == Operation::Quit => {
            enter(Phase::Running);
            libr::quit(matches!(phase, Phase::Arrived))
        }
        #[cfg(target_os = "linux")]
        Phase::Arrived if request.operation == Operation::Checkpoint => make_checkpoint(request),
        Phase::Arrived if request.operation == Operation::Helper => return run_helper(request),
        Phase::Arrived if matches!(request.operation, Operation::WholeInput | Operation::PipedInput) => {
            enter(Phase::Parsing);
            helpers::define(c"text", &TEXT);
            input::receive(request.operation == Operation::WholeInput);
            enter(Phase::GivingInput);
        }
        Phase::Arrived => return parse(request),
        Phase::Parsing => fail(Outcome::SyntaxError),
        Phase::Running => fail(Outcome::Error),
        Phase::GivingInput | Phase::Before(_) if is_interrupted() => end(Outcome::Interrupted),
        Phase::GivingInput if input::has_more() => return Next::ReturnToMainLoop,
        Phase::GivingInput => end(Outcome::Success),
        // A task callback or a finalizer has called `quit()`, and R stopped the jump at its edge.
        Phase::Before(_) if script::take_has_quit() => end(Outcome::Success),
        Phase::Before(index) => match expressions.and_then(|all| all.element(index)) {
            Some(expression) => {
                run_expression(expression, index);
                return Next::ReturnToMainLoop;
            }
            None => {
                if request.operation == Operation::Script {
                    helpers::call(c"echo_end", &[]);
                }
                end(Outcome::Success);
            }
        },
        Phase::Leaving(outcome) => return leave_script(outcome),
        Phase::Ended(outcome) => finish(outcome),
    }
    Next::Continue
}

/// A fork that comes back to top level, as `parallel:::mcfork()`'s does, goes on with the code that it was made in. It
/// must not use the channel, so it exits at the end of that code, or at an error. Returns when R's main loop should
/// run. May jump.
pub fn advance_in_fork() {
    match PROGRESS.get().map(|progress| (progress.phase, progress.expressions)) {
        Some((Phase::GivingInput, _)) => {}
        Some((Phase::Before(index), Some(all))) => match all.element(index) {
            Some(expression) => run_expression(expression, index),
            None => platform::exit_at_once(0),
        },
        _ => platform::exit_at_once(1),
    }
}

/// May jump.
fn run_expression(expression: Object, index: usize) {
    let Progress { request, expressions, may_look_for_seed, .. } = current();
    let is_last = expressions.is_some_and(|all| index + 1 == all.length());
    update(|progress| progress.begun = index as u32 + 1);
    if request.operation == Operation::Script {
        let expression = script::begin_expression(current().begun).unwrap_or(expression);
        script::run(|| evaluate(expression, is_last, request));
    } else {
        // R compiles a loop before it runs it, and keeps the lines inside only if it knows where the loop is. See
        // `R_compileExpr()` in R's `src/main/eval.c`.
        if request.details.is_some() && libr::is_loop(expression) {
            libr::set_place_in_source(expressions.map(|all| (all, index)));
        }
        seed::offer(index as u32, may_look_for_seed.then_some(expression));
        evaluate(expression, is_last, request);
    }
    // Code that was waiting in `system()` carries on after an interrupt as if all were well.
    if platform::is_forked() || !is_interrupted() {
        update(|progress| progress.completed = index as u32 + 1);
    }
    enter(Phase::Before(index + 1));
}

/// The request's code has ended.
fn end(outcome: Outcome) {
    enter(if current().request.operation == Operation::Script {
        Phase::Leaving(outcome)
    } else {
        Phase::Ended(outcome)
    });
}

/// May jump.
fn leave_script(outcome: Outcome) -> Next {
    if outcome == Outcome::Interrupted {
        connection::current().interrupts.allow_cleanup();
    }
    if outcome == Outcome::Success {
        enter(Phase::Running);
        script::run_last();
    }
    script::run_finalizers();
    end_expression();
    enter(Phase::Ended(if is_interrupted() { Outcome::Interrupted } else { outcome }));
    Next::ReturnToMainLoop
}

/// Returns the request's text as an R string, and the source file to parse it with. May jump.
fn prepare(request: Request, phase: Phase) -> (Object, Object) {
    enter(phase);
    notices::forget_failure();
    if is_traceless() {
        helpers::call(c"hide_traces", &[]);
    }
    plots::begin_request(request.details, request.eval_mode.is_as_typed() && mode::current() == Mode::Console);
    if request.is_watched {
        helpers::call(c"begin_watched_request", &[]);
    }
    let text = helpers::define(c"text", &TEXT);
    if request.operation == Operation::Value {
        helpers::call_unprotected(c"expect_data", &[transfer::receive_object().into()]);
    }
    if request.wants_changes {
        helpers::call(c"note_before", &[]);
    }
    if let Some(width) = request.width {
        helpers::call(c"widen", &[width.into()]);
    }
    let may_define_function = request.operation != Operation::Check
        && TEXT.with_borrow(|code| code.contains("function") || code.contains(['{', '\\']));
    (text, helpers::call_unprotected(c"begin_request", &[may_define_function.into(), request.details.is_some().into()]))
}

/// May jump.
fn parse(request: Request) -> Next {
    let (mut code, mut source_file) = prepare(request, Phase::Parsing);
    if request.operation == Operation::Script {
        (code, source_file) = (script::begin(), libr::null());
    }
    let outcome = match libr::parse(code, source_file) {
        Parsed::Complete(_) if request.operation == Operation::Check => Outcome::Success,
        Parsed::Complete(expressions) => {
            update(|progress| (progress.expressions, progress.phase) = (Some(expressions.keep()), Phase::Before(0)));
            return Next::Continue;
        }
        // There is no more of a script to wait for.
        Parsed::Incomplete if request.operation != Operation::Script => Outcome::Incomplete,
        Parsed::Incomplete | Parsed::Invalid => Outcome::SyntaxError,
    };
    if outcome != Outcome::Success {
        let is_printed = outcome == Outcome::SyntaxError && request.eval_mode.is_as_typed();
        helpers::call(c"note_syntax_error", &[is_printed.into()]);
    }
    enter(Phase::Ended(outcome));
    // Parsing can raise warnings, which R's main loop prints.
    Next::ReturnToMainLoop
}

/// May jump.
fn evaluate(expression: Object, is_last: bool, Request { operation, eval_mode, .. }: Request) {
    enter(Phase::Running);
    memory_cap::prepare_to_evaluate();
    notices::forget_failure();
    let (value, is_visible) = libr::evaluate(expression);
    libr::set_last_value(value);
    update(|progress| progress.has_failed_value |= libr::may_mean_failure(value, is_visible));
    memory_cap::note_evaluated(expression);
    if platform::is_forked() {
        if is_visible {
            libr::print(value);
        }
        return update(|progress| progress.finished_task = Some((expression, is_visible)));
    }
    if is_last && operation == Operation::Value {
        send_value(value);
    } else if is_visible {
        if is_last && operation == Operation::Evaluate && !eval_mode.is_as_typed() && libr::has_sink() {
            update(|progress| progress.is_above_sink = true);
            helpers::call(c"divert_to_console", &[]);
        }
        connection::current().output.begin_value(is_last);
        libr::print(value);
    }
    end_expression();
    plots::send_finished_pages();
    if !is_last {
        plots::send_drafts();
    }
    update(|progress| progress.finished_task = Some((expression, is_visible)));
}

/// May jump.
fn run_helper(request: Request) -> Next {
    prepare(request, Phase::Running);
    memory_cap::prepare_to_evaluate();
    if request.details.is_some() {
        seed::offer(0, None);
    }
    let (value, _) = libr::evaluate(helpers::call_unprotected(c"run_helper", &[transfer::receive_object().into()]));
    send_value(value);
    end_expression();
    // Code that was waiting in `system()` carries on after an interrupt as if all were well.
    enter(Phase::Ended(if is_interrupted() { Outcome::Interrupted } else { Outcome::Success }));
    // Only an operation that runs the user's code asks for details, and only that can leave warnings for R to print.
    if request.details.is_some() { Next::ReturnToMainLoop } else { Next::Continue }
}

/// May jump.
fn send_value(value: Object) {
    helpers::define_object(c"outgoing", value);
    transfer::send_object(Kind::Data, helpers::call_unprotected(c"take_outgoing", &[]));
}

#[cfg(target_os = "linux")]
fn make_checkpoint(request: Request) {
    use crate::copy::{self, Side};

    match copy::make_checkpoint(connection::current().take_checkpoint_link(request.id)) {
        Side::Original => enter(Phase::Ended(Outcome::Success)),
        Side::WokenCopy => {
            // The request was the original's, which has long since answered it.
            forget();
            connection::current().output.send(&Event::Woken { pid: std::process::id() });
        }
    }
}

fn end_expression() {
    seed::withdraw();
    libr::set_place_in_source(None);
    connection::current().output.end_expression();
    if current().is_above_sink {
        update(|progress| progress.is_above_sink = false);
        helpers::call(c"end_diversion", &[]);
    }
}

/// R has jumped back to top level. `outcome` is the request's outcome if an error caused the jump.
fn fail(mut outcome: Outcome) {
    memory_cap::release_reserve();
    let was_interrupted = notices::failure() == Some(Announcement::Interrupt) || is_interrupted();
    let is_announced = notices::failure().is_some();
    // An abort, or the browser's `Q`, leaves the traceback as it was. Any error text before it was `try()`'s. But R
    // records no traceback while it is not interactive, so in a script only that text can tell. See `jump_to_top_ex()`
    // in R's `src/main/errors.c`. The same goes for an error that left R no memory to run our handler with.
    let Progress { request, begun, traceback_before, .. } = current();
    let is_script = request.operation == Operation::Script;
    let was_error = is_announced
        || libr::traceback() != traceback_before
        || notices::has_printed_error() && (is_script || memory_cap::is_last_error_at_cap());
    // A script's own handler of the error may have chosen its exit status, or may let it go on. R has then printed the
    // error, as under Rscript.
    let has_quit = script::take_has_quit();
    let may_go_on = is_script && begun > 0 && !has_quit && !was_interrupted;
    if may_go_on && let Some(index) = script::index_after_error(begun) {
        end_expression();
        return enter(Phase::Before(index));
    }
    if was_error && !has_quit {
        connection::current().output.drop_error_text();
    }
    if has_quit || prompt::has_browsed() && !was_error {
        // A script's `quit()` or the browser's `Q` skips the remaining expressions. The user asked for that, so it is no failure.
        outcome = Outcome::Success;
    } else if !is_announced {
        helpers::call(c"note_unhandled_error", &[was_error.into()]);
    }
    end_expression();
    end(if was_interrupted { Outcome::Interrupted } else { outcome });
}

/// May jump.
fn finish(mut outcome: Outcome) {
    let request = current().request;
    let connection = connection::current();
    if outcome == Outcome::Interrupted {
        connection.interrupts.allow_cleanup();
    }
    outcome = plots::end_request(outcome, request.eval_mode);
    connection.interrupts.finish(request.id);

    if request.operation == Operation::Script {
        helpers::call_uninterrupted(c"restore_session", &[]);
    }
    if mode::current() == Mode::Console {
        helpers::call(c"send_prompt_state", &[]);
    }
    // Of the helpers, only one that runs the user's code asks for details.
    if matches!(request.operation, Operation::Evaluate | Operation::Value | Operation::Script)
        || request.details.is_some()
    {
        helpers::call(c"tell_of_new_packages", &[]);
    }
    let has_failed = !matches!(outcome, Outcome::Success | Outcome::Interrupted);
    if has_failed {
        memory_cap::explain_failure();
    }
    if notices::take_has_news() || has_failed || request.wants_changes {
        transfer::send_result(c"report", &[has_failed.into(), current().begun.into()]);
    }
    if request.operation == Operation::Script
        && let Some(status) = helpers::call(c"end_script", &[])
    {
        transfer::send_uninterrupted(Kind::Data, status);
    }
    if request.width.is_some() {
        helpers::call(c"end_widening", &[]);
    }
    if request.is_watched {
        helpers::call(c"end_watched_request", &[]);
    }
    if is_traceless() {
        helpers::call(c"restore_traces", &[]);
    }
    #[cfg(target_os = "linux")]
    if request.operation != Operation::Checkpoint {
        platform::prefault::plan_survey();
    }
    let Progress { has_failed_value, begun, completed, .. } = current();
    forget();
    let cwd = std::env::current_dir().ok().map(|path| path.to_string_lossy().into_owned());
    let statements = Statements { begun, completed, seeds: seed::take_chosen() };
    connection.output.send(&Event::Done { outcome, cwd, has_failed_value, statements });
}

fn forget() {
    let Progress { expressions, traceback_before, .. } = current();
    expressions.into_iter().chain([traceback_before]).for_each(Object::release);
    PROGRESS.take();
    TEXT.take();
    prompt::stop_asking();
}

fn is_interrupted() -> bool {
    connection::current().interrupts.was_asked(current().request.id)
}

fn current() -> Progress {
    PROGRESS.get().expect("a request is active")
}

fn update(change: impl FnOnce(&mut Progress)) {
    let mut progress = current();
    change(&mut progress);
    PROGRESS.set(Some(progress));
}

fn enter(phase: Phase) {
    update(|progress| progress.phase = phase);
}
