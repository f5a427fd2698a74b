//! The header under NVIDIA's two compilers.

use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};

use crate::tools::{CRATE, FEW_TYPES, cuda_headers, has_nvrtc, nvcc, succeed};

#[test]
fn nvrtc_accepts_every_member_of_the_header() {
    if has_nvrtc() {
        let source = "#include <constants.cu>\n#include <members.cu>\n";
        let include_paths = ["include", "tests/cuda"].map(|path| format!("{CRATE}/{path}")).into();
        let options = ["--std=c++17", "--device-debug", FEW_TYPES].map(String::from).into();
        let ptx = compile_ptx_with_opts(
            source,
            CompileOptions { include_paths, options, ..Default::default() },
        );
        assert!(ptx.unwrap().to_src().contains(".entry kernel"));
    }
}

/// Compiles a file of this crate.
pub(crate) fn assert_nvcc_accepts(path: &str, flags: &[&str]) {
    let Some(mut nvcc) = nvcc() else { return };
    let folder = tempfile::tempdir().unwrap();
    let object = folder.path().join("kernel.o");
    succeed(nvcc.args(flags).args(["-c", path, "-o"]).arg(&object));
    assert!(object.exists());
}

#[test]
fn nvcc_accepts_the_example_in_the_docs() {
    assert_nvcc_accepts("examples/own_kernel.cu", &[]);
}

#[test]
fn nvcc_accepts_widening_and_both_libraries_limits() {
    assert_nvcc_accepts("tests/cuda/widening.cu", &[]);
    assert_nvcc_accepts("tests/cuda/limits.cu", &[]);
}

#[test]
fn nvcc_accepts_the_constants_and_cudas_types() {
    if cuda_headers().is_some() {
        let flags = ["--pre-include=tests/cuda/constants.cu", "-DTYPES=float16"];
        assert_nvcc_accepts("tests/cuda/vendors.cu", &flags);
    }
}
