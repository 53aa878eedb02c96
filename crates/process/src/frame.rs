//! The frames of a worker's channel: a little-endian `u32` length, a kind byte, then that many bytes.

use std::io::{self, Read};

pub const HEADER_LENGTH: usize = 5;

/// The largest frame that a worker may send. It splits longer output, so a larger length means a corrupt stream.
pub const MAX_PAYLOAD: usize = 1 << 20;

pub fn header(kind: u8, length: usize) -> [u8; HEADER_LENGTH] {
    let [a, b, c, d] = u32::try_from(length).expect("a frame is shorter than 4 GiB").to_le_bytes();
    [a, b, c, d, kind]
}

/// Blocks until a header has arrived, and returns the kind and the payload's length.
pub fn read_header(mut source: impl Read) -> io::Result<(u8, usize)> {
    let mut header = [0; HEADER_LENGTH];
    source.read_exact(&mut header).map(|()| parse_header(header))
}

fn parse_header([a, b, c, d, kind]: [u8; HEADER_LENGTH]) -> (u8, usize) {
    (kind, u32::from_le_bytes([a, b, c, d]) as usize)
}

/// Finds the whole frames in a byte stream, however it was split on the way. They stay in the caller's buffer, which
/// must be the same one each time and hold [`BUFFER_LENGTH`] bytes.
#[derive(Default)]
pub struct Decoder {
    /// The part of the buffer that the caller has been given.
    taken: usize,
    filled: usize,
}

pub const BUFFER_LENGTH: usize = HEADER_LENGTH + MAX_PAYLOAD;

impl Decoder {
    /// Reads once, and returns the length of the whole frames that the buffer now starts with, or `None` at the end
    /// of the stream.
    pub fn read_from(&mut self, source: &mut impl Read, buffer: &mut [u8]) -> io::Result<Option<usize>> {
        if self.taken > 0 {
            buffer.copy_within(self.taken..self.filled, 0);
            (self.filled, self.taken) = (self.filled - self.taken, 0);
        }
        let count = source.read(&mut buffer[self.filled..])?;
        if count == 0 {
            return Ok(None);
        }
        self.filled += count;

        while let Some((header, body)) = buffer[self.taken..self.filled].split_first_chunk() {
            let (_, length) = parse_header(*header);
            if length > MAX_PAYLOAD {
                return Err(io::Error::new(io::ErrorKind::InvalidData, format!("a frame claims {length} bytes")));
            }
            if length > body.len() {
                break;
            }
            self.taken += HEADER_LENGTH + length;
        }
        Ok(Some(self.taken))
    }

    /// Whether the last read stopped for want of room, so that there may be more.
    pub fn was_full(&self) -> bool {
        self.filled == BUFFER_LENGTH
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the bytes of all the whole frames.
    fn decode(bytes: &[u8], chunk_size: usize) -> io::Result<Vec<u8>> {
        let (mut decoder, mut buffer, mut whole) = (Decoder::default(), vec![0; BUFFER_LENGTH], Vec::new());
        for mut chunk in bytes.chunks(chunk_size) {
            while let Some(length) = decoder.read_from(&mut chunk, &mut buffer)? {
                whole.extend_from_slice(&buffer[..length]);
            }
        }
        Ok(whole)
    }

    fn frames(lengths: &[usize]) -> Vec<u8> {
        lengths.iter().flat_map(|length| [&header(*length as u8, *length)[..], &vec![42; *length]].concat()).collect()
    }

    #[test]
    fn any_chunking_gives_the_same_frames() {
        let whole = frames(&[0, 1, 300, MAX_PAYLOAD, 7]);
        let bytes = [&whole[..], &frames(&[9])[..10]].concat();
        for size in [1, 2, 5, 6, 4096, bytes.len()] {
            assert!(decode(&bytes, size).unwrap() == whole, "chunks of {size}");
        }
    }

    #[test]
    fn an_impossible_length_is_an_error() {
        assert_eq!(decode(&header(0, MAX_PAYLOAD + 1), 5).unwrap_err().kind(), io::ErrorKind::InvalidData);
    }

    #[test]
    fn damaged_streams_give_an_error_or_a_prefix() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut bytes = frames(&[random.usize(..40), random.usize(..40), random.usize(..40)]);
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            match decode(&bytes, random.usize(1..50)) {
                Ok(whole) => assert!(bytes.starts_with(&whole) && whole == decode(&bytes, bytes.len()).unwrap()),
                Err(error) => assert_eq!(error.kind(), io::ErrorKind::InvalidData),
            }
        }
    }
}
