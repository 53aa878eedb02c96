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
    /// Part of the serialized R object that a request returns.
    Data,
    /// Part of the serialized R list that describes how a request went.
    Report,
}

/// The owner sends the next request only when the last is done. Ids increase.
#[derive(Deserialize)]
pub struct Request {
    pub id: u64,
    #[serde(flatten)]
    pub action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Action {
    Evaluate {
        code: String,
        #[serde(flatten)]
        options: Options,
    },
    /// Parses the code and runs none of it.
    Check {
        code: String,
    },
    /// Returns the value of one of the worker's own R functions.
    Helper {
        name: String,
    },
    Quit,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    /// R prints errors itself and a sink takes every value, as for code typed at the prompt.
    pub as_typed: bool,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Urgent {
    Interrupt {
        id: u64,
    },
    /// Skips the request unless it has begun.
    Withdraw {
        id: u64,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Event {
    /// Follows a [`Kind::Data`] that describes this R.
    Ready,
    /// Output from here to `Done` belongs to the request.
    Begun,
    /// The [`Kind::Value`] frames that follow are a new value's, which may be the last expression's.
    Printing {
        last: bool,
    },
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
