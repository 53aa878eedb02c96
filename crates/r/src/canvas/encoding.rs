//! Encoding a page's pixels as a PNG image, several times as fast as R's devices do and at about their size.

use std::io::Write;

use png::{ColorType, DeflateCompression, EncodingError, Filter, PixelDimensions, Unit};

const INCHES_PER_METER: f64 = 1.0 / 0.0254;
/// Higher levels take longer and save little. The crate's fast mode makes a ggplot four times as large.
const COMPRESSION: DeflateCompression = DeflateCompression::Level(3);
const CHUNK_BYTES: usize = 64 << 10;
/// Most of a plot is background, so this many pixels are first compared with the last colour all at once.
const SPAN: usize = 16;

/// Rows of pixels in cairo's `ARGB32`: alpha is the high byte, and red, green and blue are multiplied by it.
pub struct Pixels<'a> {
    pub all: &'a [u32],
    pub width: usize,
}

/// `resolution` is in pixels to the inch. The image has a palette if it can, and alpha only if it needs it.
pub fn encode(pixels: &Pixels, resolution: f64) -> Result<Vec<u8>, EncodingError> {
    let mut image = Vec::new();
    let mut encoder = png::Encoder::new(&mut image, pixels.width as u32, (pixels.all.len() / pixels.width) as u32);
    let per_meter = (resolution * INCHES_PER_METER).round() as u32;
    encoder.set_pixel_dims(Some(PixelDimensions { xppu: per_meter, yppu: per_meter, unit: Unit::Meter }));
    encoder.set_deflate_compression(COMPRESSION);
    encoder.set_filter(Filter::Up);
    match to_indices(pixels.all) {
        Some((palette, indices)) => write_indexed(encoder, &palette, &indices)?,
        None if is_opaque(pixels.all) => write_samples::<3>(encoder, ColorType::Rgb, pixels)?,
        None => write_samples::<4>(encoder, ColorType::Rgba, pixels)?,
    }
    Ok(image)
}

type Encoder<'a> = png::Encoder<'static, &'a mut Vec<u8>>;

fn write_indexed(mut encoder: Encoder, palette: &[u32], indices: &[u8]) -> Result<(), EncodingError> {
    let colours = || palette.iter().copied().map(to_rgba);
    encoder.set_color(ColorType::Indexed);
    encoder.set_palette(colours().flat_map(|[red, green, blue, _]| [red, green, blue]).collect::<Vec<_>>());
    if !is_opaque(palette) {
        encoder.set_trns(colours().map(|[.., alpha]| alpha).collect::<Vec<_>>());
    }
    let mut writer = encoder.write_header()?;
    writer.write_image_data(indices)?;
    writer.finish()
}

/// Converts one row at a time, since a page can take hundreds of megabytes.
fn write_samples<const SAMPLES: usize>(
    mut encoder: Encoder,
    color: ColorType,
    pixels: &Pixels,
) -> Result<(), EncodingError> {
    encoder.set_color(color);
    let mut writer = encoder.write_header()?;
    let mut stream = writer.stream_writer_with_size(CHUNK_BYTES)?;
    let mut samples = vec![[0; SAMPLES]; pixels.width];
    for row in pixels.all.chunks(pixels.width) {
        for (samples, &pixel) in samples.iter_mut().zip(row) {
            samples.copy_from_slice(&to_rgba(pixel)[..SAMPLES]);
        }
        stream.write_all(samples.as_flattened())?;
    }
    stream.finish()?;
    writer.finish()
}

/// Returns the colours, and each pixel's place among them, or `None` if there are too many for a palette.
fn to_indices(pixels: &[u32]) -> Option<(Vec<u32>, Vec<u8>)> {
    let mut palette = Palette { colours: vec![*pixels.first()?], guesses: [0; 4096] };
    let mut indices = vec![0; pixels.len()];
    let (mut colour, mut index) = (pixels[0], 0);
    for (span, indices) in pixels.chunks(SPAN).zip(indices.chunks_mut(SPAN)) {
        if span.iter().fold(0, |differences, pixel| differences | (pixel ^ colour)) == 0 {
            indices.fill(index);
            continue;
        }
        for (&pixel, place) in span.iter().zip(indices) {
            (colour, index) = (pixel, palette.index_of(pixel)?);
            *place = index;
        }
    }
    Some((palette.colours, indices))
}

struct Palette {
    colours: Vec<u32>,
    /// The index that was last found for a colour with this hash.
    guesses: [u8; 4096],
}

impl Palette {
    /// Adds the colour if it is new. Returns `None` if there is no room for it.
    fn index_of(&mut self, colour: u32) -> Option<u8> {
        let guess = &mut self.guesses[(colour.wrapping_mul(0x9e37_79b1) >> 20) as usize];
        if self.colours[usize::from(*guess)] != colour {
            let known = self.colours.iter().position(|&known| known == colour);
            *guess = u8::try_from(known.unwrap_or(self.colours.len())).ok()?;
            if known.is_none() {
                self.colours.push(colour);
            }
        }
        Some(*guess)
    }
}

fn is_opaque(pixels: &[u32]) -> bool {
    pixels.iter().fold(u32::MAX, |all, pixel| all & pixel) >> 24 == 255
}

/// A PNG's colours are not multiplied by alpha.
fn to_rgba(pixel: u32) -> [u8; 4] {
    let [alpha, red, green, blue] = pixel.to_be_bytes();
    if matches!(alpha, 0 | 255) {
        return [red, green, blue, alpha];
    }
    let divide = |sample: u8| ((u32::from(sample) * 255 + u32::from(alpha) / 2) / u32::from(alpha)) as u8;
    [divide(red), divide(green), divide(blue), alpha]
}
