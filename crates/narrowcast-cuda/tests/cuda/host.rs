//! Runs the check program, launcher and all, with the kernels' own source compiled for the host.

use std::fs;
use std::path::Path;
use std::process::Command;

use rayon::prelude::*;

use crate::promises;
use crate::tools::{CRATE, compiler, sanitizer, succeed};

const PARTS: [&str; 7] =
    ["headline", "casts", "blocks", "tensor-scales", "streams", "every-f32", "rates"];

/// Builds the stand-in for both of NVIDIA's libraries.
fn link_driver(folder: &Path, objects: &[String]) {
    succeed(compiler().current_dir(folder).args(["-shared", "-o", "libcuda.so"]).args(objects));
    fs::copy(folder.join("libcuda.so"), folder.join("libnvrtc.so")).unwrap();
}

#[test]
fn every_kernel_equals_the_cpu_under_the_sanitizers() {
    let Some(sanitizer) = sanitizer() else { return };
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let compile = |source: &str, object: String, options: &[String]| {
        let source = format!("{CRATE}/tests/cuda/{source}");
        succeed(
            compiler()
                .current_dir(folder)
                .args([
                    "-c",
                    "-fPIC",
                    "-I.",
                    &format!("-I{CRATE}/tests/cuda"),
                    &source,
                    "-o",
                    &object,
                ])
                .args(options),
        );
        object
    };
    let check = |part: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_narrowcast-cuda-check"));
        command
            .args(["--quick", part])
            .env("LD_LIBRARY_PATH", folder)
            .env("LD_PRELOAD", &sanitizer);
        command.env("ASAN_OPTIONS", "detect_leaks=0").env("NARROWCAST_KERNEL_CACHE", "");
        command
    };

    // Kernels that do nothing must fail the checks. That run also lists the kernels.
    let mut objects = vec![compile("host_driver.cpp", "driver.o".into(), &[])];
    link_driver(folder, &objects);
    let mut kernels = Vec::new();
    for part in PARTS {
        let output = check(part).output().unwrap();
        assert_eq!(output.status.success(), part == "rates", "{output:?}");
        kernels.extend(String::from_utf8(output.stderr).unwrap().lines().map(String::from));
    }

    // The modes of a body stay together, so that each body is compiled once.
    kernels.sort_by_key(|line| line.splitn(3, ',').last().map(String::from));
    let parts = kernels.par_chunks(kernels.len().div_ceil(8)).enumerate().map(|(part, lines)| {
        fs::write(folder.join(format!("{part}.txt")), lines.join("\n")).unwrap();
        compile("host_kernels.cpp", format!("{part}.o"), &[format!("-DKERNELS=\"{part}.txt\"")])
    });
    objects.par_extend(parts);
    link_driver(folder, &objects);
    for part in PARTS {
        let output = succeed(&mut check(part));
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "a kernel was not compiled");
    }
    promises::assert_kernels_are_kept_where_asked(|| check("streams"));
}
