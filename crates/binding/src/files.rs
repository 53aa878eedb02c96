use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Result, Task};
use napi_derive::napi;

pub struct Removal(String);

#[napi]
impl Task for Removal {
    type Output = ();
    type JsValue = ();

    fn compute(&mut self) -> Result<()> {
        Ok(std::fs::remove_dir_all(&self.0).or_else(|_| std::fs::remove_file(&self.0))?)
    }

    fn resolve(&mut self, _: Env, (): ()) -> Result<()> {
        Ok(())
    }
}

/// Node's `rm` goes by paths, so a process that swaps a folder for a link at the right moment could have it remove others.
#[napi]
pub fn remove_tree(path: String) -> AsyncTask<Removal> {
    AsyncTask::new(Removal(path))
}
