//! The channel's vocabulary. `src/session/messages.ts` is its other half, and docs/architecture.md describes it.

use serde::{Deserialize, Serialize};

/// What a frame holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A [`Request`], [`Urgent`] or [`Event`], as JSON.
    Message,
    Stdout,
    Stderr,
    /// Text from printing a visible value.
    Value,
    /// Part of the serialized R object that a request takes or returns.
    Data,
    /// Part of a serialized R list that belongs to the next [`Event`] that takes one.
    Attachment,
}

/// The owner sends the next request only when the last is done. Ids increase.
#[derive(Deserialize)]
pub struct Request {
    pub id: u64,
    #[serde(flatten)]
    pub action: Action,
    #[serde(flatten)]
    pub options: Options,
    /// Asks for warnings, a traceback and plots. The plots are to be in this style.
    pub details: Option<PlotStyle>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
pub struct PlotStyle {
    pub format: PlotFormat,
    /// In pixels.
    pub width: u32,
    pub height: u32,
    /// Pixels to the inch.
    pub resolution: u32,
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

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Action {
    Evaluate {
        code: String,
    },
    /// Parses the code and runs none of it.
    Check {
        code: String,
    },
    /// Passes the object that follows to one of the worker's own R functions, evaluates what that returns at top
    /// level, and returns the value.
    Helper {
        name: String,
    },
    /// The reply to an [`Event::Prompt`] of the request with this id, or 0 for a profile's. `None` means that no one answers.
    Answer {
        text: Option<String>,
    },
    /// The reply to an [`Event::History`]: the commands that it asked for, each with a line end.
    Recall {
        text: String,
    },
    Quit,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    /// R prints errors itself and a sink takes every value, as for code typed at the prompt.
    pub as_typed: bool,
    /// The owner answers prompts.
    pub answers: bool,
    /// Output goes straight to the terminal that the worker shares, and not to the owner.
    pub direct: bool,
    /// What a person could later see of the request, such as `.Last.value` and `traceback()`, is put back.
    pub traceless: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Urgent {
    Interrupt {
        id: u64,
    },
    /// Signals R once if it is in an idle callback or at a prompt, and ends no request by itself.
    InterruptCallback,
    /// Skips the request unless it has begun.
    Withdraw {
        id: u64,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Event {
    /// Its attachment describes this R.
    Ready,
    /// Output from here to `Done` belongs to the request. One that is skipped never begins.
    Begun,
    /// The [`Kind::Value`] frames that follow are a new value's, which may be the last expression's.
    Printing {
        last: bool,
    },
    /// The request has begun to draw on this page, which gives its image a place among the output.
    Drawing {
        page: u32,
    },
    /// Its attachment is an image of a page. A page that changes after a prompt comes again.
    Plot,
    /// Its attachment has lines to add to the history, and how many commands to recall from it.
    History,
    Prompt {
        text: String,
        is_code: bool,
    },
    /// Its attachment, if it has one, is the report of the error and the warnings.
    Done {
        outcome: Outcome,
        cwd: Option<String>,
    },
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
