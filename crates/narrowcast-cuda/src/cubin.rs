//! The machine code of one of this crate's kernels.

use std::path::Path;

use cudarc::nvrtc::sys;

use crate::error::{Error, Result};
use crate::{cache, nvrtc, source};

/// With a `cache_folder`, the cubin comes from there if it can, and is kept there.
pub(crate) fn of(kernel: &str, architecture: &str, cache_folder: Option<&Path>) -> Result<Vec<u8>> {
    let text = source::program(kernel);
    let compile = || nvrtc::compile(&text, architecture).map_err(Error::new);
    let Some(folder) = cache_folder else { return compile() };
    let key = format!("{} {:?} {text}", nvrtc_version()?, nvrtc::options(architecture));
    cache::get_or_compile(folder, &key, compile)
}

fn nvrtc_version() -> Result<String> {
    nvrtc::require().map_err(Error::new)?;
    let [mut major, mut minor] = [0; 2];
    // SAFETY: the library is there, and this writes two locals.
    let outcome = unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result();
    outcome.map_err(nvrtc::failed).map_err(Error::new)?;
    Ok(format!("{major}.{minor}"))
}
