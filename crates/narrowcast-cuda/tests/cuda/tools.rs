//! The compilers, which a machine may lack.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};
use std::{env, io, thread};

pub(crate) const CRATE: &str = env!("CARGO_MANIFEST_DIR");

/// Returns `present`, and says so if the test must be skipped. `.ci/run` allows no skipping.
pub(crate) fn has(tool: &str, present: bool) -> bool {
    if !present {
        assert!(env::var_os("NARROWCAST_REQUIRE_TOOLS").is_none(), "{tool} is missing");
        // The test harness would hide `eprintln!`.
        let test = thread::current();
        let line = format!("skipped {}: it needs {tool}\n", test.name().unwrap_or("a test"));
        io::stderr().write_all(line.as_bytes()).unwrap();
    }
    present
}

pub(crate) fn has_nvrtc() -> bool {
    // SAFETY: this only tries to load NVIDIA's library.
    has("NVRTC", unsafe { cudarc::nvrtc::sys::is_culib_present() })
}

/// Whether a program on the path answers to `--version`.
pub(crate) fn runs(program: &str) -> bool {
    Command::new(program).arg("--version").output().is_ok()
}

/// The folder of CUDA's headers, which is beside nvcc's.
pub(crate) fn cuda_headers() -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let nvcc = env::split_paths(&path).find_map(|folder| folder.join("nvcc").canonicalize().ok());
    let headers = nvcc.and_then(|nvcc| Some(nvcc.parent()?.parent()?.join("include")));
    let headers = headers.filter(|headers| headers.join("cuda_fp4.h").exists());
    has("nvcc 12.8 or later, with its headers", headers.is_some());
    headers
}

/// The device compilers inline everything, and take minutes over all the types of harness.cuh.
pub(crate) const FEW_TYPES: &str = "-DTYPES=bfloat16,float8_e4m3fnuz,integer_subbyte<4>";

/// nvcc for an H100, with warnings as errors.
pub(crate) fn nvcc() -> Option<Command> {
    let mut command = Command::new("nvcc");
    command
        .args(["-std=c++17", "-arch=sm_90", "-Werror=all-warnings", "-Iinclude"])
        .current_dir(CRATE);
    has("nvcc", runs("nvcc")).then_some(command)
}

/// clang, set to write an AMD GPU's assembly to its output. It needs nothing of ROCm.
pub(crate) fn hip_compiler(architecture: &str) -> Option<Command> {
    let clang = env::var("NARROWCAST_CLANG").ok();
    has("clang 20 or later, named by NARROWCAST_CLANG", clang.is_some());
    let mut command = Command::new(clang?);
    command.args(["-x", "hip", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-Iinclude"]);
    command.args(["-nogpuinc", "-nogpulib", "--cuda-device-only", "-S", "-o-"]);
    command.args(["global", "shared"].map(|name| format!("-D__{name}__=__attribute__(({name}))")));
    command.arg(format!("--offload-arch={architecture}")).current_dir(CRATE);
    Some(command)
}

/// g++ with the sanitizers and strict warnings.
pub(crate) fn compiler() -> Command {
    let mut command = Command::new("g++");
    command.args(["-std=c++17", "-O0", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off"]);
    command.args(["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]);
    command.args(["include", "kernels"].map(|folder| format!("-I{CRATE}/{folder}")));
    command
}

/// The path of g++'s address sanitizer.
pub(crate) fn sanitizer() -> Option<String> {
    let output = Command::new("g++").arg("-print-file-name=libasan.so").output();
    let path = output.ok().map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
    let path = path.filter(|path| path.starts_with('/'));
    has("g++ with its address sanitizer", path.is_some());
    path
}

#[track_caller]
pub(crate) fn succeed(command: &mut Command) -> Output {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(&bytes[..bytes.len().min(6000)]).into_owned();
    assert!(
        output.status.success(),
        "{command:?}\n{}\n{}",
        text(&output.stderr),
        text(&output.stdout)
    );
    output
}
