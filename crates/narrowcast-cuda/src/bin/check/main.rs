//! Checks every kernel against the CPU, then times the main ones. It needs the NVIDIA driver and
//! NVRTC, and nothing else.

mod blocks;
mod casts;
mod device;
mod inputs;
mod matrix;
#[path = "../../nvrtc.rs"]
mod nvrtc;
mod rates;
mod streams;
mod tensor_scales;
mod workloads;

use std::process::ExitCode;
use std::time::Instant;

use narrowcast_cuda::Gpu;

const USAGE: &str = "usage: narrowcast-cuda-check [--quick] [PART ...]

  headline       checks and times the most used kernels
  casts          every conversion, on edge cases
  blocks         every block scheme, rule and mode
  tensor-scales  NVFP4 with its tensor scale in device memory
  streams        captures a graph while another thread works
  every-f32      all 2^32 inputs to every format, ties to even
  matrix         the matrix instructions, against their models
  rates          times every format and scheme

Runs the named parts, or all of them, on device 0. --quick samples the f32 inputs and times tiny
buffers, which tries the program but says nothing about speed.";

/// A part returns a line for each case that failed.
type Part = fn(&Gpu, bool) -> Vec<String>;
type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const PARTS: [(&str, Part); 8] = [
    ("headline", rates::headline),
    ("casts", casts::edges),
    ("blocks", blocks::all),
    ("tensor-scales", tensor_scales::all),
    ("streams", streams::capture),
    ("every-f32", casts::every_f32),
    ("matrix", matrix::all),
    ("rates", rates::all),
];

fn failure(case: impl std::fmt::Display, outcome: Outcome) -> Option<String> {
    outcome.err().map(|error| format!("{case}: {error}"))
}

fn main() -> ExitCode {
    let mut words: Vec<_> = std::env::args_os().skip(1).collect();
    let quick = words.extract_if(.., |word| word == "--quick").count() > 0;
    if !words.iter().all(|word| PARTS.iter().any(|(name, _)| word == name)) {
        eprintln!("{USAGE}");
        return ExitCode::from(2);
    }
    // One conversion shows a missing library once, not for each case.
    let opened = Gpu::new(0)
        .and_then(|gpu| gpu.convert(&[0_f32], &mut [0_f32], Default::default()).map(|()| gpu));
    let Ok(gpu) = opened.inspect_err(|error| eprintln!("error: {error}")) else {
        return ExitCode::FAILURE;
    };
    println!("{}", gpu.name());

    let mut status = ExitCode::SUCCESS;
    for (name, part) in PARTS
        .into_iter()
        .filter(|(name, _)| words.is_empty() || words.iter().any(|word| word == name))
    {
        let start = Instant::now();
        let failures = part(&gpu, quick);
        failures.iter().take(20).for_each(|failure| println!("  {failure}"));
        if failures.is_empty() {
            println!("{name}: passed in {:.0} s", start.elapsed().as_secs_f64());
        } else {
            println!("{name}: {} FAILED", failures.len());
            status = ExitCode::FAILURE;
        }
    }
    status
}
