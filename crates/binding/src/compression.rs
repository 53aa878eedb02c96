//! Unpacking the buffers of a compressed Arrow file. The bytes may be anything.

use std::io::{self, Read};
use std::panic::catch_unwind;

use napi::bindgen_prelude::Buffer;
use napi_derive::napi;

#[napi(string_enum = "lowercase")]
#[derive(Clone, Copy)]
pub enum Codec {
    Lz4,
    Zstd,
}

/// Unpacks one frame, and fails unless it has exactly `length` bytes. It stops one byte past them, whatever the frame holds.
#[napi]
pub fn unpack(codec: Codec, packed: &[u8], length: u32) -> napi::Result<Buffer> {
    let unpacked = catch_unwind(|| match codec {
        Codec::Lz4 => read_exactly(lz4_flex::frame::FrameDecoder::new(packed), length),
        Codec::Zstd => read_exactly(ruzstd::decoding::StreamingDecoder::new(packed).map_err(io::Error::other)?, length),
    });
    unpacked
        .unwrap_or_else(|_| Err(io::ErrorKind::InvalidData.into()))
        .map(Buffer::from)
        .map_err(|error| napi::Error::from_reason(format!("a compressed buffer can't be unpacked: {error}")))
}

fn read_exactly(frame: impl Read, length: u32) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize)?;
    if frame.take(u64::from(length) + 1).read_to_end(&mut bytes)? != length as usize {
        return Err(io::Error::other(format!("it doesn't have the {length} bytes that it claims")));
    }
    Ok(bytes)
}
