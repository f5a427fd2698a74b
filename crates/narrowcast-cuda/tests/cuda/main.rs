//! Tests that need no GPU. Each says so on stderr if it lacks a tool and is skipped.

mod assembly;
mod cmake;
mod cutlass;
mod harness;
mod header;
mod hip;
#[cfg(all(feature = "check", target_os = "linux"))]
mod host;
mod machine_code;
#[cfg(feature = "check")]
mod matrix;
mod nvidia;
mod nvrtc;
mod operations;
mod promises;
mod reading;
mod refusals;
mod several;
mod tools;
mod vendors;
