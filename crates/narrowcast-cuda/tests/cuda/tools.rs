//! The compilers, which a machine may lack.

use std::io::Write;
use std::process::{Command, Output};
use std::{env, io, thread};

use narrowcast::Element;
use narrowcast_cuda::Job;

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
    let outcome = Job::largest_magnitude(Element::F32, 1).unwrap().compile("sm_80");
    has("NVRTC", !outcome.is_err_and(|error| error.to_string().contains("was not found")))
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
