//! Checking the image files that graphics devices write.
//!
//! R's devices don't report a failed write, and they write a page whether or not anything shows on it. So the worker looks
//! at each image before it sends it, and asks the file system why an image is incomplete.

use std::fs::{self, File};
use std::io::{self, Cursor, Seek, SeekFrom, Write};
use std::path::Path;

use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::options::DecoderOptions;

/// More than a file system keeps inside a file's entry, or in the spare end of a block.
const PROBE_BYTES: usize = 64 << 10;
/// A JPEG can only be decoded whole, so one with a longer side than this is taken to show something.
const LONGEST_JPEG_SIDE: usize = 4096;

/// Whether the data has the marker with which a PNG, JPEG or SVG file ends. Other programs may add bytes after the marker.
pub fn is_complete(data: &[u8]) -> bool {
    let end: &[u8] = match data {
        [0x89, ..] => b"IEND\xae\x42\x60\x82",
        [0xff, ..] => b"\xff\xd9",
        _ => b"</svg>",
    };
    data.windows(end.len()).rev().any(|window| window == end)
}

/// Whether the whole image is white or transparent. An image that can't be decoded is not blank.
pub fn is_blank(data: &[u8]) -> bool {
    match data {
        [0x89, ..] => is_blank_png(data).unwrap_or(false),
        [0xff, ..] => is_blank_jpeg(data),
        _ => str::from_utf8(data).is_ok_and(is_blank_svg),
    }
}

/// Decodes only as far as the first row that shows something.
fn is_blank_png(data: &[u8]) -> Result<bool, png::DecodingError> {
    let mut decoder = png::Decoder::new(Cursor::new(data));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let samples = reader.output_color_type().0.samples();
    let has_alpha = samples % 2 == 0;
    let is_empty = |pixel: &[u8]| has_alpha && pixel[samples - 1] == 0 || pixel.iter().all(|sample| *sample == u8::MAX);
    while let Some(row) = reader.next_row()? {
        if !row.data().chunks(samples).all(is_empty) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn is_blank_jpeg(data: &[u8]) -> bool {
    let options = DecoderOptions::default().set_max_width(LONGEST_JPEG_SIDE).set_max_height(LONGEST_JPEG_SIDE);
    let samples = JpegDecoder::new_with_options(Cursor::new(data), options).decode();
    samples.is_ok_and(|samples| samples.iter().all(|sample| *sample == u8::MAX))
}

/// For the output of R's `svg()`, which has a `rect` for the background and other elements for all that is drawn.
fn is_blank_svg(text: &str) -> bool {
    text.split('<').skip(1).all(|tag| match tag.split([' ', '>']).next() {
        Some("rect") => tag.replace(' ', "").contains("rgb(100%,100%,100%)"),
        name => matches!(name, Some("?xml" | "svg" | "/svg" | "g" | "/g")),
    })
}

/// Fails as making a file in the folder would.
pub fn try_to_create(folder: &Path) -> io::Result<()> {
    with_probe(folder, |_| Ok(()))
}

/// Fails as making this file longer would, and leaves the file alone. A path such as `/dev/null` can't fail.
pub fn try_to_extend(path: &Path) -> io::Result<()> {
    let size = match fs::metadata(path) {
        Ok(entry) if !entry.is_file() => return Ok(()),
        entry => entry.map_or(0, |entry| entry.len()),
    };
    with_probe(path.parent().unwrap_or(path), |mut file| {
        file.seek(SeekFrom::Start(size))?;
        file.write_all(&[1; PROBE_BYTES])?;
        // A network file system may accept a write, and refuse it only now.
        file.sync_data()
    })
}

fn with_probe(folder: &Path, test: impl FnOnce(File) -> io::Result<()>) -> io::Result<()> {
    let path = folder.join(format!("arf-probe-{}", std::process::id()));
    let result = test(File::create_new(&path)?);
    fs::remove_file(path).and(result)
}
