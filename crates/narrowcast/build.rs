//! Tells the library how it is being compiled.
//!
//! The kernels are generic, so that a program compiles only those that it calls. That happens in
//! the caller's crate, at the caller's level of optimisation, which debug builds must allow for.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(unoptimised, precompiled)");
    if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        // Forced inlining would give one stack frame a slot for every temporary of a kernel.
        println!("cargo::rustc-cfg=unoptimised");
    } else if env::var("PROFILE").is_ok_and(|profile| profile == "debug") {
        // The caller may be unoptimised, so every kernel is compiled here, and shared with it.
        println!("cargo::rustc-cfg=precompiled");
    }
}
