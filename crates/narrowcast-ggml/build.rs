//! Tells the kernels when they are not optimised. Forced inlining would then give one stack frame a
//! slot for every temporary of a search.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(unoptimised, disable_dispatch_avx512)");
    if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        println!("cargo::rustc-cfg=unoptimised");
    }
}
