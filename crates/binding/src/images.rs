//! Checking an image and scaling it down. The bytes come from R, so they may be anything.

use std::borrow::Cow;
use std::error::Error;
use std::io::{Cursor, Write};
use std::panic::catch_unwind;

use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::codecs::jpeg::JpegEncoder;
use image::{DynamicImage, GenericImageView, ImageDecoder, ImageFormat, ImageReader, RgbImage};
use napi::bindgen_prelude::{AsyncTask, Buffer};
use napi::{Env, Task};
use napi_derive::napi;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// This is 100 megapixels of 8-bit RGBA. A small file can claim any size, so the header is checked before decoding.
const MOST_DECODED_BYTES: u64 = 400_000_000;
/// The resizer's tables grow with the length of a side. No JPEG has a longer one.
const LONGEST_SIDE: u32 = 65_535;
const JPEG_QUALITY: u8 = 80;
/// How much of its bytes a JPEG that has to shrink aims to use, and how much is enough.
const AIMED_SHARE: f64 = 0.88;
const LEAST_SHARE: f64 = 0.8;
const PNG_TRAILER: &[u8] = b"IEND\xae\x42\x60\x82";
const JPEG_TRAILER: &[u8] = b"\xff\xd9";
const DAMAGED: &str = "it is damaged";

#[napi(object)]
#[derive(Clone, Copy)]
pub struct ImageLimits {
    /// The longest side.
    pub pixels: u32,
    pub bytes: u32,
}

#[napi(object)]
pub struct FittedImage {
    pub data: Buffer,
    pub mime_type: String,
    pub size: ImageSize,
    pub original_size: ImageSize,
}

#[napi(object)]
#[derive(Clone, Copy)]
pub struct ImageSize {
    pub width: u32,
    pub height: u32,
}

/// Gives a PNG or JPEG image that is within the limits, with the same bytes if those are within them and intact.
/// It rejects, with the reason, for data that is damaged, in another format, or too large to decode.
#[napi(ts_return_type = "Promise<FittedImage>")]
pub fn fit_image(data: &[u8], limits: ImageLimits) -> AsyncTask<Fitting> {
    AsyncTask::new(Fitting { data: data.to_vec(), limits })
}

pub struct Fitting {
    data: Vec<u8>,
    limits: ImageLimits,
}

#[napi]
impl Task for Fitting {
    type Output = FittedImage;
    type JsValue = FittedImage;

    fn compute(&mut self) -> napi::Result<FittedImage> {
        let (data, limits) = (std::mem::take(&mut self.data), self.limits);
        // A decoder's panic would otherwise abort Node, and the workspace would be lost.
        let result = catch_unwind(|| fit(data, limits)).unwrap_or_else(|_| Err(DAMAGED.into()));
        result.map_err(|error| napi::Error::from_reason(error.to_string()))
    }

    fn resolve(&mut self, _: Env, image: FittedImage) -> napi::Result<FittedImage> {
        Ok(image)
    }
}

fn fit(data: Vec<u8>, limits: ImageLimits) -> Result<FittedImage> {
    let (format, trailer) = match image::guess_format(&data) {
        Ok(ImageFormat::Png) => (ImageFormat::Png, PNG_TRAILER),
        Ok(ImageFormat::Jpeg) => (ImageFormat::Jpeg, JPEG_TRAILER),
        _ => return Err("it is not a PNG or JPEG image".into()),
    };
    // The decoders forgive a file that is cut short, and a model's service may not.
    let may_fit = data.len() <= limits.bytes as usize && data.ends_with(trailer);
    if may_fit && let Some(size) = check(&data, format, limits.pixels)? {
        return Ok(FittedImage {
            data: data.into(),
            mime_type: format.to_mime_type().into(),
            size,
            original_size: size,
        });
    }

    let decoded = on_white(decode(&data, format)?);
    let original_size = dimensions(&decoded);
    let fitted = |data: Vec<u8>, format: ImageFormat, size| FittedImage {
        data: data.into(),
        mime_type: format.to_mime_type().into(),
        size,
        original_size,
    };
    let is_too_long = decoded.width().max(decoded.height()) > limits.pixels;
    let largest = if is_too_long { scale(&decoded, limits.pixels)? } else { decoded };
    // PNG keeps lines and text sharp, but a dense plot loses less to JPEG than to a smaller size.
    if format == ImageFormat::Png
        && let Some(encoded) = fit_as_png(&largest, limits.bytes as usize)
    {
        return Ok(fitted(encoded, format, dimensions(&largest)));
    }
    let (encoded, size) = fit_as_jpeg(&largest, limits.bytes as usize)?;
    Ok(fitted(encoded, ImageFormat::Jpeg, size))
}

/// Returns the size of an intact image, or `None`, having read only the header, if a side is longer than `longest_side`.
fn check(data: &[u8], format: ImageFormat, longest_side: u32) -> Result<Option<ImageSize>> {
    let (width, height) = ImageReader::with_format(Cursor::new(data), format).into_dimensions().map_err(|_| DAMAGED)?;
    if width.max(height) > longest_side {
        return Ok(None);
    }
    if format == ImageFormat::Jpeg {
        return Ok(Some(dimensions(&decode(data, format)?)));
    }
    // Nearly every plot comes this way. Its rows are only read through, since making colours of them takes most of the time.
    let mut reader = png::Decoder::new(Cursor::new(data)).read_info().map_err(|_| DAMAGED)?;
    if reader.info().color_type == png::ColorType::Indexed && reader.info().palette.is_none() {
        return Err(DAMAGED.into());
    }
    while reader.next_row().map_err(|_| DAMAGED)?.is_some() {}
    Ok(Some(ImageSize { width, height }))
}

/// Gives up as soon as the image has outgrown `bytes`.
fn fit_as_png(image: &RgbImage, bytes: usize) -> Option<Vec<u8>> {
    let mut room = Cursor::new(vec![0; bytes].into_boxed_slice());
    let mut encoder = png::Encoder::new(&mut room, image.width(), image.height());
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_deflate_compression(png::DeflateCompression::Level(3));
    encoder.set_filter(png::Filter::Up);
    let mut writer = encoder.write_header().ok()?;
    let mut rows = writer.stream_writer().ok()?;
    rows.write_all(image).ok()?;
    rows.finish().ok()?;
    writer.finish().ok()?;
    Some(room.get_ref()[..room.position() as usize].to_vec())
}

/// Finds the largest size that fits in `bytes`, to within about a tenth of its side. A JPEG's length roughly follows its area,
/// so each try tells which side to try next.
fn fit_as_jpeg(image: &RgbImage, bytes: usize) -> Result<(Vec<u8>, ImageSize)> {
    let full_side = image.width().max(image.height());
    let (mut fits, mut side, mut too_large) = (0, full_side, full_side + 1);
    let mut best = None;
    loop {
        let scaled = if side == full_side { Cow::Borrowed(image) } else { Cow::Owned(scale(image, side)?) };
        let mut encoded = Vec::new();
        scaled.write_with_encoder(JpegEncoder::new_with_quality(&mut encoded, JPEG_QUALITY))?;
        let share = encoded.len() as f64 / bytes as f64;
        if share <= 1.0 {
            (fits, best) = (side, Some((encoded, dimensions(&*scaled))));
        } else {
            too_large = side;
        }
        if (LEAST_SHARE..=1.0).contains(&share) || too_large - fits <= (too_large / 10).max(1) {
            return best.ok_or_else(|| format!("it does not fit in {bytes} bytes").into());
        }
        side = ((f64::from(side) * (AIMED_SHARE / share).sqrt()) as u32).clamp(fits + 1, too_large - 1);
    }
}

fn dimensions(image: &impl GenericImageView) -> ImageSize {
    ImageSize { width: image.width(), height: image.height() }
}

fn decode(data: &[u8], format: ImageFormat) -> Result<DynamicImage> {
    let damaged = |_| DAMAGED;
    let mut decoder = ImageReader::with_format(Cursor::new(data), format).into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    // A grey image is turned into a colour one, so it counts as that.
    let pixel_bytes = u64::from(decoder.color_type().bytes_per_pixel().max(4));
    if width.max(height) > LONGEST_SIDE || u64::from(width) * u64::from(height) * pixel_bytes > MOST_DECODED_BYTES {
        return Err(format!("it is too large to scale down, at {width} x {height}").into());
    }
    let orientation = decoder.orientation().map_err(damaged)?;
    let mut image = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    image.apply_orientation(orientation);
    Ok(image)
}

/// JPEG has no transparency, and R's plots are drawn for a white page. The pixels are blended in place, to spare a copy.
fn on_white(image: DynamicImage) -> RgbImage {
    if !image.color().has_alpha() {
        return image.into_rgb8();
    }
    let (width, height) = (image.width(), image.height());
    let mut samples = image.into_rgba8().into_raw();
    let pixel_count = samples.len() / 4;
    for pixel in 0..pixel_count {
        let alpha = u16::from(samples[pixel * 4 + 3]);
        for channel in 0..3 {
            let ink = u16::from(255 - samples[pixel * 4 + channel]);
            samples[pixel * 3 + channel] = 255 - (ink * alpha / 255) as u8;
        }
    }
    samples.truncate(pixel_count * 3);
    RgbImage::from_raw(width, height, samples).expect("there are three samples for each pixel")
}

/// It keeps the proportions, and never enlarges.
fn scale(image: &RgbImage, longest_side: u32) -> Result<RgbImage> {
    let factor = (f64::from(longest_side) / f64::from(image.width().max(image.height()))).min(1.0);
    let [width, height] =
        [image.width(), image.height()].map(|side| (f64::from(side) * factor).round().max(1.0) as u32);
    let mut scaled = RgbImage::new(width, height);
    Resizer::new().resize_typed(
        &TypedImageRef::<U8x3>::from_buffer(image.width(), image.height(), image)?,
        &mut TypedImage::from_buffer(width, height, &mut scaled)?,
        &ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::Hamming)),
    )?;
    Ok(scaled)
}
