use napi::bindgen_prelude::{AsyncTask, Uint32Array, Utf16String};
use napi::{Env, Result, Task};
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

/// Returns the flat tree, or null if the code has a syntax error.
#[napi]
pub fn parse_r(code: Utf16String) -> Option<Uint32Array> {
    arf_syntax::parse(&code).map(Uint32Array::new)
}

/// `parseR` on the thread pool.
#[napi(ts_return_type = "Promise<Uint32Array | null>")]
pub fn parse_r_in_background(code: Utf16String) -> AsyncTask<Parse> {
    AsyncTask::new(Parse(code))
}

pub struct Parse(Utf16String);

impl Task for Parse {
    type Output = Option<Vec<u32>>;
    type JsValue = Option<Uint32Array>;

    fn compute(&mut self) -> Result<Self::Output> {
        Ok(arf_syntax::parse(&self.0))
    }

    fn resolve(&mut self, _: Env, nodes: Self::Output) -> Result<Self::JsValue> {
        Ok(nodes.map(Uint32Array::new))
    }
}
