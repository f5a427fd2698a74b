//! The header as HIP. It is only compiled.

use crate::tools::{FEW_TYPES, hip_compiler, succeed};

pub(crate) const ARCHITECTURES: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];

#[test]
fn every_member_compiles_for_amd_gpus() {
    for architecture in ARCHITECTURES {
        let Some(mut clang) = hip_compiler(architecture) else { return };
        let output = succeed(clang.args(["-O2", FEW_TYPES, "tests/cuda/amd.hip"]));
        let assembly = String::from_utf8(output.stdout).unwrap();
        assert!(assembly.contains(".amdhsa_kernel kernel") && assembly.contains(architecture));
        // Nothing is called, so no library is needed.
        assert!(!assembly.contains("s_swappc"), "a call for {architecture}");
    }
}
