//! The frames of a worker's channel: a little-endian `u32` length, a kind byte, then that many bytes.

use std::io::{self, Read};

pub const HEADER_LENGTH: usize = 5;

/// The largest frame that a worker may send. It splits longer output, so a larger length means a corrupt stream.
pub const MAX_PAYLOAD: usize = 1 << 20;

pub fn header(kind: u8, length: usize) -> [u8; HEADER_LENGTH] {
    let [a, b, c, d] = u32::try_from(length).expect("a frame is shorter than 4 GiB").to_le_bytes();
    [a, b, c, d, kind]
}

/// Returns the kind and the payload's length.
pub fn parse_header([a, b, c, d, kind]: [u8; HEADER_LENGTH]) -> (u8, usize) {
    (kind, u32::from_le_bytes([a, b, c, d]) as usize)
}

#[derive(Debug, PartialEq)]
pub struct Frame {
    pub kind: u8,
    pub payload: Vec<u8>,
}

/// Cuts a byte stream into frames, however it was split on the way.
pub struct Decoder {
    /// Zeroed pages are mapped on first use, so a quiet channel costs one page of this.
    buffer: Box<[u8]>,
    filled: usize,
}

impl Default for Decoder {
    fn default() -> Self {
        Self { buffer: vec![0; HEADER_LENGTH + MAX_PAYLOAD].into_boxed_slice(), filled: 0 }
    }
}

impl Decoder {
    /// Reads once and returns the frames that this completed, or `None` at the end of the stream.
    pub fn read_from(&mut self, source: &mut impl Read) -> io::Result<Option<Vec<Frame>>> {
        let count = source.read(&mut self.buffer[self.filled..])?;
        if count == 0 {
            return Ok(None);
        }
        self.filled += count;

        let mut frames = Vec::new();
        let mut rest = &self.buffer[..self.filled];
        while let Some((header, body)) = rest.split_first_chunk() {
            let (kind, length) = parse_header(*header);
            if length > MAX_PAYLOAD {
                return Err(io::Error::new(io::ErrorKind::InvalidData, format!("a frame claims {length} bytes")));
            }
            let Some((payload, after)) = body.split_at_checked(length) else { break };
            frames.push(Frame { kind, payload: payload.to_vec() });
            rest = after;
        }

        let consumed = self.filled - rest.len();
        if consumed > 0 {
            self.buffer.copy_within(consumed..self.filled, 0);
            self.filled -= consumed;
        }
        Ok(Some(frames))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> io::Result<Vec<Frame>> {
        let mut decoder = Decoder::default();
        let mut frames = Vec::new();
        for mut chunk in chunks {
            while let Some(more) = decoder.read_from(&mut chunk)? {
                frames.extend(more);
            }
        }
        Ok(frames)
    }

    #[test]
    fn any_chunking_gives_the_same_frames() {
        let frames = [0, 1, 300, MAX_PAYLOAD, 7].map(|length| Frame { kind: length as u8, payload: vec![42; length] });
        let bytes: Vec<u8> =
            frames.iter().flat_map(|f| [&header(f.kind, f.payload.len())[..], &f.payload].concat()).collect();
        for size in [1, 2, 5, 6, 4096, bytes.len()] {
            assert!(decode(bytes.chunks(size)).unwrap() == frames, "chunks of {size}");
        }
    }

    #[test]
    fn an_impossible_length_is_an_error() {
        let error = decode([&header(0, MAX_PAYLOAD + 1)[..]].into_iter()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }
}
