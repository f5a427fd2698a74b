//! Compiles a kernel to a cubin. A driver refuses PTX that is newer than itself, but takes this.

use std::ffi::CString;
use std::path::Path;

use cudarc::nvrtc::{result, sys};

use crate::error::{Error, Result};
use crate::{cache, source};

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created, and nothing uses it after this.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

/// With a `cache_folder`, the cubin comes from there if it can, and is kept there.
pub(crate) fn compile(
    kernel: &str,
    architecture: &str,
    cache_folder: Option<&Path>,
) -> Result<Vec<u8>> {
    if !architecture
        .strip_prefix("sm_")
        .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    {
        return Err(Error::new(format_args!(
            "{architecture:?} is not an architecture such as sm_90"
        )));
    }
    // SAFETY: this only tries to load NVIDIA's library. Without the check, cudarc would panic.
    if !unsafe { sys::is_culib_present() } {
        return Err(Error::new(
            "NVRTC was not found. Install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc` \
             (with a CUDA 12 driver, nvidia-cuda-nvrtc-cu12), and put the folder that has its \
             library on LD_LIBRARY_PATH (on Windows, PATH)",
        ));
    }
    let text = source::program(kernel);
    let options = ["--std=c++17".into(), format!("--gpu-architecture={architecture}")];
    let compile = || run(&text, &options, architecture);
    let Some(folder) = cache_folder else { return compile() };
    let [mut major, mut minor] = [0; 2];
    // SAFETY: the library is there, and this writes two locals.
    unsafe { sys::nvrtcVersion(&mut major, &mut minor) }.result().map_err(failed)?;
    cache::get_or_compile(folder, &format!("{major}.{minor} {options:?} {text}"), compile)
}

fn failed(error: result::NvrtcError) -> Error {
    Error::new(format_args!("NVRTC failed: {:?}", error.0))
}

fn run(text: &str, options: &[String], architecture: &str) -> Result<Vec<u8>> {
    let text = CString::new(text).expect("the sources have no NUL");
    let program = Program(result::create_program(&text, Some(c"narrowcast.cu")).map_err(failed)?);
    // SAFETY: the program is live throughout, and the cubin's buffer has the size that NVRTC gave.
    unsafe {
        if let Err(error) = result::compile_program(program.0, options) {
            let log = result::get_program_log(program.0).unwrap_or_default();
            let log: Vec<u8> =
                log.into_iter().map(|byte| byte as u8).take_while(|&byte| byte != 0).collect();
            let log = String::from_utf8_lossy(&log);
            return Err(Error::new(format_args!(
                "{} for {architecture}\n{}",
                failed(error),
                log.trim_end()
            )));
        }
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut size).result().map_err(failed)?;
        let mut cubin = vec![0_u8; size];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(failed)?;
        Ok(cubin)
    }
}
