//! Compiles CUDA C++ to a cubin. A driver refuses PTX that is newer than itself, but takes this.
//!
//! The check program and the tests compile this file too, so it imports nothing of the crate.

use std::ffi::CString;

use cudarc::nvrtc::{result, sys};

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: the program was created, and nothing uses it after this.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}

/// Fails unless NVRTC can be loaded. Without this check, cudarc would panic.
pub(crate) fn require() -> Result<(), String> {
    // SAFETY: this only tries to load NVIDIA's library.
    if unsafe { sys::is_culib_present() } {
        return Ok(());
    }
    Err("NVRTC was not found. Install the CUDA toolkit, or `pip install nvidia-cuda-nvrtc` \
         (with a CUDA 12 driver, nvidia-cuda-nvrtc-cu12), and put the folder that has its \
         library on LD_LIBRARY_PATH (on Windows, PATH)"
        .into())
}

pub(crate) fn options(architecture: &str) -> [String; 2] {
    ["--std=c++17".into(), format!("--gpu-architecture={architecture}")]
}

pub(crate) fn failed(error: result::NvrtcError) -> String {
    format!("NVRTC failed: {:?}", error.0)
}

pub(crate) fn compile(text: &str, architecture: &str) -> Result<Vec<u8>, String> {
    let version = architecture.strip_prefix("sm_");
    if !version.is_some_and(|version| version.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
        return Err(format!("{architecture:?} is not an architecture such as sm_90"));
    }
    require()?;
    let text = CString::new(text).expect("the sources have no NUL");
    let program = Program(result::create_program(&text, Some(c"narrowcast.cu")).map_err(failed)?);
    // SAFETY: the program is live throughout, and the cubin's buffer has the size that NVRTC gave.
    unsafe {
        if let Err(error) = result::compile_program(program.0, &options(architecture)) {
            let log = result::get_program_log(program.0).unwrap_or_default();
            let log = String::from_utf8_lossy(bytemuck::cast_slice(&log));
            let log = log.trim_end_matches('\0').trim_end();
            return Err(format!("{} for {architecture}\n{log}", failed(error)));
        }
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut size).result().map_err(failed)?;
        let mut cubin = vec![0_u8; size];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result().map_err(failed)?;
        Ok(cubin)
    }
}
