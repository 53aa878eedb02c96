//! What an HTTP request's head says about its body and its connection.

use super::Refusal;

pub enum Body {
    Length(usize),
    Chunked,
    /// A POST that states no length. Hand-written clients send these.
    Unstated,
}

pub struct Head {
    pub length: usize,
    pub body: Body,
    pub keep_alive: bool,
    pub expects_continue: bool,
}

/// Whether the bytes start like a request line. `None` while too few have arrived to tell.
pub fn is_http(bytes: &[u8]) -> Option<bool> {
    const LONGEST_METHOD: usize = "OPTIONS".len();
    match bytes.iter().take(LONGEST_METHOD + 1).position(|byte| !byte.is_ascii_uppercase()) {
        Some(end) => Some(end > 0 && bytes[end] == b' '),
        None => (bytes.len() > LONGEST_METHOD).then_some(false),
    }
}

/// Returns `None` while the head is incomplete.
pub fn parse(bytes: &[u8]) -> Result<Option<Head>, Refusal> {
    let malformed = |cause: &str| Refusal::Malformed(cause.to_owned());
    let mut headers = [httparse::EMPTY_HEADER; 100];
    let mut request = httparse::Request::new(&mut headers);
    let httparse::Status::Complete(length) = request.parse(bytes).map_err(|error| malformed(&error.to_string()))?
    else {
        return Ok(None);
    };

    let values = |name: &'static str| {
        let named = request.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.flat_map(|header| header.value.split(|byte| *byte == b',')).map(<[u8]>::trim_ascii)
    };
    let has = |name, wanted: &str| values(name).any(|value| value.eq_ignore_ascii_case(wanted.as_bytes()));

    let body = if values("transfer-encoding").next().is_some() {
        if !values("transfer-encoding").all(|value| value.eq_ignore_ascii_case(b"chunked")) {
            return Err(malformed("the only Transfer-Encoding accepted is chunked"));
        }
        Body::Chunked
    } else if let Some(first) = values("content-length").next() {
        let length = str::from_utf8(first).ok().and_then(|text| text.parse().ok());
        let length = length.filter(|_| values("content-length").all(|value| value == first));
        Body::Length(length.ok_or_else(|| malformed("invalid Content-Length"))?)
    } else if matches!(request.method, Some("POST" | "PUT")) {
        Body::Unstated
    } else {
        Body::Length(0)
    };

    let keep_alive = request.version == Some(1) && !has("connection", "close") && !matches!(body, Body::Unstated);
    Ok(Some(Head { length, body, keep_alive, expects_continue: has("expect", "100-continue") }))
}
