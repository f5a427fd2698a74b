//! What a release promises for good. Add to these files, but never change or remove a line.
//!
//! The command's tests pin the Rust API of 0.1. `cutlass.cu` compiles `cutlass.cuh`, and `cmake.rs` builds
//! against the CMake target.

use std::ffi::c_void;

use narrowcast_cuda::{Addresses, Buffer, Error, Gpu, Job};

use crate::tools::{CRATE, compiler, sanitizer, succeed};

/// The compiler is the test: a change to a name or a type stops this from building.
#[expect(dead_code)]
fn signatures<'a>(_: &Buffer<'a>) {
    type Checked<T> = Result<T, Error>;
    let _: fn(&Gpu, &Job) -> Checked<()> = Gpu::prepare;
    let _: unsafe fn(Buffer<'a>, *mut c_void) -> Buffer<'a> = Buffer::on_stream;
    let _: [fn() -> Job; 2] = [Job::tensor_multiplier, Job::tensor_divisor];
    let _: fn(&Job, &str) -> Checked<Vec<Vec<u8>>> = Job::compile;
    const _: Addresses = Addresses::new(0, 0).tensor_multiplier(0_u64).tensor_divisor(0_u64);
}

#[test]
fn the_headers_names_compile_beside_either_vendors() {
    let Some(_) = sanitizer() else { return };
    let program = format!("{CRATE}/tests/cuda/promises/header.cu");
    for vendor in ["-U__HIP_PLATFORM_AMD__", "-D__HIP_PLATFORM_AMD__"] {
        succeed(compiler().args(["-fsyntax-only", vendor, "-x", "c++", &program]));
    }
}

/// `program` runs some kernels. `host.rs` has one that needs no GPU.
#[cfg(all(feature = "check", target_os = "linux"))]
pub(crate) fn assert_kernels_are_kept_where_asked(program: impl Fn() -> std::process::Command) {
    for (variable, folder) in
        [(Some("named"), Some("named")), (None, Some("user/narrowcast/kernels")), (Some(""), None)]
    {
        let root = tempfile::tempdir().unwrap();
        let mut command = program();
        command.current_dir(&root).env("XDG_CACHE_HOME", root.path().join("user"));
        match variable {
            Some(value) => command.env("NARROWCAST_KERNEL_CACHE", value),
            None => command.env_remove("NARROWCAST_KERNEL_CACHE"),
        };
        succeed(&mut command);
        let entries = |folder| root.path().join(folder).read_dir().unwrap().count();
        assert_eq!(entries(""), usize::from(folder.is_some()), "{variable:?}");
        assert!(folder.is_none_or(|folder| entries(folder) > 0), "{variable:?}");
    }
}
