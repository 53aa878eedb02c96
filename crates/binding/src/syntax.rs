use arf_syntax::Failure;
use napi::bindgen_prelude::{Either, Uint32Array, Utf16String};
use napi_derive::napi;

#[napi(object)]
pub struct Grammar {
    pub kinds: Vec<String>,
    pub fields: Vec<String>,
    pub node_width: u32,
}

#[napi]
pub fn grammar() -> Grammar {
    let node_width = arf_syntax::NODE_WIDTH as u32;
    Grammar { kinds: arf_syntax::kind_names(), fields: arf_syntax::field_names(), node_width }
}

/// Returns the flat tree, or why there is none.
#[napi(ts_return_type = "Uint32Array | 'syntax' | 'tooComplex'")]
pub fn parse_r(code: Utf16String) -> Either<Uint32Array, &'static str> {
    match arf_syntax::parse(&code) {
        Ok(nodes) => Either::A(Uint32Array::new(nodes)),
        Err(Failure::Syntax) => Either::B("syntax"),
        Err(Failure::TooComplex) => Either::B("tooComplex"),
    }
}
