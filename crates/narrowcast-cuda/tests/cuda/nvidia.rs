//! The header under NVIDIA's two compilers.

use std::fs;
use std::process::Command;

use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

use crate::tools::{CRATE, has, has_nvrtc, succeed};

#[test]
fn nvrtc_accepts_every_member_of_the_header() {
    if has_nvrtc() {
        let source = fs::read_to_string(format!("{CRATE}/tests/cuda/members.cu")).unwrap();
        let include_paths = vec![format!("{CRATE}/include")];
        let options = ["--std=c++17", "--device-debug"].map(String::from).into();
        let ptx = compile_ptx_with_opts(
            source,
            CompileOptions { include_paths, options, ..Default::default() },
        );
        assert!(ptx.unwrap().to_src().contains(".entry kernel"));
    }
}

/// Compiles a file of this crate.
fn assert_nvcc_accepts(path: &str) {
    if !has("nvcc", Command::new("nvcc").arg("--version").output().is_ok()) {
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernel.o");
    let mut command = Command::new("nvcc");
    command.args(["-std=c++17", "-arch=sm_90", "-Werror=all-warnings", "-Iinclude", "-c", path]);
    succeed(command.arg("-o").arg(&object).current_dir(CRATE));
    assert!(object.exists());
}

#[test]
fn nvcc_accepts_the_example_in_the_docs() {
    assert_nvcc_accepts("examples/own_kernel.cu");
}

#[test]
fn nvcc_accepts_widening_and_both_libraries_limits() {
    assert_nvcc_accepts("tests/cuda/widening.cu");
    assert_nvcc_accepts("tests/cuda/limits.cu");
}
