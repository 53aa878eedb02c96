use super::*;

const LIMIT: usize = 64;

fn decode_in_pieces(input: &[u8], size: usize) -> Result<Vec<Step>, Refusal> {
    let mut decoder = Decoder::new(LIMIT);
    let mut steps = Vec::new();
    for piece in input.chunks(size) {
        decoder.push(piece);
        while let Some(step) = decoder.next()? {
            steps.push(step);
        }
    }
    steps.extend(decoder.end()?);
    Ok(steps)
}

/// Decodes `input`, and checks that the way it is split makes no difference.
fn decode(input: &str) -> Result<Vec<Step>, Refusal> {
    let whole = decode_in_pieces(input.as_bytes(), input.len());
    for size in 1..input.len().min(40) {
        assert_eq!(decode_in_pieces(input.as_bytes(), size), whole, "pieces of {size}");
    }
    whole
}

fn request(body: &str, keep_alive: bool) -> Step {
    Step::Request { body: body.into(), keep_alive }
}

#[test]
fn requests_follow_one_another_until_close() {
    let input = "POST / HTTP/1.1\r\ncontent-LENGTH: 2\r\n\r\n{}\r\n\
                 POST /any HTTP/1.1\r\nContent-Length: 3\r\nConnection: Close\r\n\r\n[1]";
    assert_eq!(decode(input).unwrap(), [request("{}", true), request("[1]", false)]);
}

#[test]
fn chunks_are_joined() {
    let input = "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x=y\r\n{\"\r\n5\r\na\":1}\r\n0\r\nT: 1\r\n\r\n";
    assert_eq!(decode(input).unwrap(), [request("{\"a\":1}", true)]);
}

#[test]
fn a_waiting_client_is_told_to_continue() {
    let input = "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n{}";
    assert_eq!(decode(input).unwrap(), [Step::Continue, request("{}", true)]);
}

#[test]
fn bare_json_ends_where_its_value_ends() {
    let json = r#"{"a":"}\"\\","b":[{}]}"#;
    let mut decoder = Decoder::new(LIMIT);
    decoder.push(json.as_bytes());
    assert_eq!(decoder.next(), Ok(Some(request(json, false))));
    assert_eq!(decode(&format!(" {json}\n")).unwrap(), [request(json, false)]);
}

#[test]
fn unfinished_json_is_handed_over_at_the_end() {
    assert_eq!(decode("{\"a\":").unwrap(), [request("{\"a\":", false)]);
}

#[test]
fn a_post_without_a_length_carries_bare_json() {
    assert_eq!(decode("POST / HTTP/1.1\n\n{}").unwrap(), [request("{}", false)]);
}

#[test]
fn the_limit_holds_for_every_framing() {
    let chunk = format!("21\r\n{}\r\n", "x".repeat(33));
    for input in [
        "POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 65\r\n\r\n".to_owned(),
        format!("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{chunk}{chunk}"),
        "[".repeat(65),
    ] {
        assert_eq!(decode(&input), Err(Refusal::TooLarge), "{input}");
    }
}

#[test]
fn broken_http_is_refused() {
    for input in [
        "POST / HTTP/1.1\r\nContent-Length: -1\r\n\r\n",
        "POST / HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n{}",
        "POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\n{}",
        "POST / HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nab\r\n0\r\n\r\n",
        "POST / SPDY\r\n\r\n",
    ] {
        assert!(matches!(decode(input), Err(Refusal::Malformed(_))), "{input}");
    }
    let long = format!("POST / HTTP/1.1\r\nX: {}\r\n\r\n", "x".repeat(MAX_HEAD));
    assert!(matches!(decode_in_pieces(long.as_bytes(), 1000), Err(Refusal::Malformed(_))));
}

#[test]
fn damaged_requests_decode_alike_however_they_are_split() {
    let samples = [
        "POST / HTTP/1.1\r\nContent-Length: 2\r\n\r\n{}POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\n[1]",
        "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;x\r\n{\"\r\n5\r\na\":1}\r\n0\r\nT: 1\r\n\r\n",
        r#"{"a":"}\"\\","b":[{}]}"#,
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let mut bytes = samples[random.usize(..samples.len())].as_bytes().to_vec();
        for _ in 0..random.usize(1..4) {
            let (at, other) = (random.usize(..bytes.len()), random.usize(..bytes.len()));
            bytes[at] = if random.bool() { bytes[other] } else { random.u8(..) };
        }
        // A connection is read no further than the request that closes it.
        let first = |size| first_step(&bytes, size);
        assert_eq!(first(random.usize(1..20)), first(bytes.len()), "{}", bytes.escape_ascii());
        let _ = decode_in_pieces(&bytes, random.usize(1..20));
    }
}

/// Returns `None` for a refusal, and for a body that can't be JSON, since both may depend on how the input was split.
fn first_step(input: &[u8], size: usize) -> Option<Option<Step>> {
    let mut decoder = Decoder::new(LIMIT);
    for piece in input.chunks(size) {
        decoder.push(piece);
        if let Some(step) = decoder.next().ok()? {
            let is_junk =
                matches!(&step, Step::Request { body, .. } if !matches!(body.trim_ascii(), [b'{' | b'[', ..]));
            return (!is_junk).then_some(Some(step));
        }
    }
    decoder.end().ok()
}
