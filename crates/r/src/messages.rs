//! The channel's vocabulary. `src/worker/messages.ts` is its other half, and docs/architecture.md describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What a frame holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A [`Message`], [`Urgent`] or [`Event`], as JSON.
    Message,
    Stdout,
    Stderr,
    /// Text from printing a visible value.
    Value,
    /// Part of the serialized R object that a request takes or returns.
    Data,
    /// Part of a serialized R list that belongs to the next [`Event`] that takes one.
    Attachment,
    /// Part of an image, which the owner writes to a file without reading it.
    Image,
}

/// What the owner sends for R's own thread to read.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Message {
    /// The owner sends the next only when the last is done.
    Request {
        request: Request,
        /// The operation's code, or its helper's name.
        text: String,
    },
    /// The reply to an [`Event::Prompt`] of the request with this id. `None` means that no one answers.
    Answer { id: u64, text: Option<String> },
    /// Answers the browser's prompt with a client's code. The next [`Event::Prompt`] for code says how it went.
    RunInBrowser { id: u64, text: String, wants_plots: bool },
    /// Calls a helper on the object that follows, while R waits at a prompt. Anywhere else it is ignored.
    PromptQuery { id: u64, helper: String },
    /// The reply to an [`Event::History`]: the commands that it asked for, each with a line end.
    HistoryReply { text: String },
    /// Lets an idle R copy up to so many bytes of the pages that it shares with its latest checkpoint.
    #[cfg(target_os = "linux")]
    Prefault { bytes: usize },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Ids increase, from 1.
    pub id: u64,
    pub operation: Operation,
    pub eval_mode: EvalMode,
    /// The owner answers this request's prompts.
    pub has_answerer: bool,
    /// Asks for warnings, a traceback and plots. The plots are to be in this style.
    pub details: Option<PlotStyle>,
    /// Asks what the code did to the workspace.
    pub wants_changes: bool,
    /// The columns to print in, unless the user has chosen a width.
    pub width: Option<u32>,
    /// It is a client's, and the owner shows its output to the person at the console too.
    pub is_watched: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum Operation {
    Evaluate,
    /// Evaluates, and returns the last value as data in place of printing it. The object that follows says in what form.
    Value,
    /// Evaluates as Rscript would. The object that follows describes the script, and the value is its exit status.
    Script,
    /// Gives the bytes that follow to R's own main loop as all of its input, so that R exits after them. The text names them.
    WholeInput,
    /// The same for some whole lines from a pipe. It is done when R wants more. No bytes mean that the pipe has closed.
    PipedInput,
    /// Parses the code and runs none of it.
    Check,
    /// Passes the object that follows to one of the worker's own R functions, evaluates what that returns at top
    /// level, and returns the value.
    Helper,
    /// Forks a copy that sleeps on the link which [`Urgent::Link`] has brought.
    Checkpoint,
    Quit,
}

/// How a request shows in the session.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum EvalMode {
    /// An error is reported and not printed, and the last value is kept from the user's sinks.
    Captured,
    /// Captured, and what a person could later see of it, such as `.Last.value` and `traceback()`, is put back.
    Traceless,
    /// R prints errors itself and a sink takes every value, as for code typed at the prompt.
    Typed,
    /// Typed, and its output goes straight to the terminal that the worker shares. A console's owner gets a copy of
    /// R's own text.
    Direct,
}

impl EvalMode {
    pub fn is_as_typed(self) -> bool {
        matches!(self, Self::Typed | Self::Direct)
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub struct PlotStyle {
    pub format: PlotFormat,
    /// In pixels.
    pub width: u32,
    pub height: u32,
    /// Pixels to the inch.
    pub resolution: u32,
    /// Also send the image files that the code saves or shows.
    pub saved: bool,
    /// Also send an open page between expressions.
    pub drafts: bool,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "camelCase")]
pub enum PlotFormat {
    Png,
    Svg,
}

impl PlotFormat {
    pub fn name(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Svg => "svg",
        }
    }
}

/// What the owner sends on the link, which a thread reads whatever R is doing.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Urgent {
    /// The first message, and the reply to an [`Event::TempVariables`]. To a checkpoint it comes with the descriptors of a
    /// channel, and wakes a copy, which first enters the compartment if there is one.
    TempFolder {
        path: PathBuf,
        #[cfg(target_os = "linux")]
        compartment: Option<arf_sandbox::CompartmentId>,
    },
    /// Comes with a descriptor: the link for the checkpoint that the request with this id asks for.
    Link { id: u64 },
    /// Withdraws the request, and interrupts R until it is done.
    Interrupt { id: u64 },
    /// Signals R once if it is in an idle callback or at a prompt, and ends no request by itself.
    InterruptCallback,
    /// Skips the request unless it has begun. Either [`Event::Begun`] or [`Event::Withdrawn`] tells the owner which.
    Withdraw { id: u64 },
    /// The reply to an [`Event::WantsInput`].
    Input { piece: Option<String> },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    /// `.Renviron` has changed where temp folders go. This comes first or not at all, before any R code has run.
    TempVariables {
        variables: BTreeMap<&'static str, String>,
    },
    /// Its attachment describes this R.
    Ready,
    /// A copy says this first, in place of `Ready`.
    Woken {
        pid: u32,
    },
    /// R is about to run idle callbacks, for the first time since it last read a message. They may change the workspace.
    Callbacks,
    /// The running request has made a checkpoint.
    Forked {
        pid: u32,
        may_fall_behind: bool,
    },
    NotForked {
        obstacle: String,
    },
    /// The running request has failed because R's objects would have passed the memory cap.
    OverCap,
    /// A script's stdin has room for another piece.
    WantsInput,
    /// R is leaving by its normal exit, so its end is no crash.
    Quitting,
    /// Output from here to `Done` belongs to the request. One that is skipped never begins.
    Begun,
    /// The request will never begin. Its `Done` follows once R is free.
    Withdrawn {
        id: u64,
    },
    /// The [`Kind::Value`] frames that follow are a new value's, which may be the last expression's.
    Printing {
        is_last: bool,
    },
    /// The request has begun to draw on this page, which gives its image a place among the output.
    Drawing {
        page: u32,
    },
    /// Its attachment is an image of a page. A page that changes after a prompt comes again.
    Plot,
    /// R has kept a page that the person drew, and can make an image of it later. Its attachment is the page's key.
    KeptPlot,
    /// Its attachment is a page of text, such as help, that is for the client and not for the person's screen.
    Page,
    /// Its attachment has what a console's prompt depends on.
    PromptState,
    /// Its attachment is an HTML widget that was printed.
    Widget,
    /// Its attachment has the value or the error of a [`Message::PromptQuery`].
    PromptQueryResult {
        id: u64,
    },
    /// Its attachment has lines to add to the history, and how many commands to read from it.
    History,
    /// `outcome` is that of the code which answered the last prompt. After an error, the attachment describes it.
    Prompt {
        text: String,
        is_code: bool,
        outcome: Outcome,
    },
    /// Its attachment, if it has one, is the report of the error, the warnings and the changes.
    Done {
        outcome: Outcome,
        cwd: Option<String>,
        /// The value of some expression was one by which R's functions report a failure.
        has_failed_value: bool,
        statements: Statements,
    },
}

/// How far R got with the top-level expressions of a request's code.
#[derive(Serialize)]
pub struct Statements {
    pub begun: u32,
    pub completed: u32,
    pub seeds: Vec<ChosenSeed>,
}

/// R was in the state that `set.seed(seed)` gives, before the statement with this index.
#[derive(Serialize)]
pub struct ChosenSeed {
    pub statement: u32,
    pub seed: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Outcome {
    Success,
    Error,
    Incomplete,
    SyntaxError,
    Interrupted,
}
