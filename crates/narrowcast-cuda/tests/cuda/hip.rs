//! The header as HIP. It is only compiled.

use crate::machine_code::Assembly;
use crate::tools::{FEW_TYPES, hip_compiler};

pub(crate) const ARCHITECTURES: [&str; 3] = ["gfx90a", "gfx942", "gfx950"];
pub(crate) const MARKS: [&str; 2] = [":", ".Lfunc_end"];
/// operations.rs shows that these catch a plain `a * b - c`.
pub(crate) const FUSED: [&str; 4] = ["v_fma", "v_mad_f", "v_mac_f", "v_pk_fma"];
pub(crate) const PRODUCTS: [&str; 2] = ["v_mul_f", "v_pk_mul_f"];

#[test]
fn every_member_compiles_for_amd_gpus_and_a_blocks_error_is_not_fused() {
    for architecture in ARCHITECTURES {
        let Some(mut clang) = hip_compiler(architecture) else { return };
        clang.args(["-O2", "-ffp-contract=fast", FEW_TYPES, "tests/cuda/amd.hip"]);
        let code = Assembly::of(&mut clang, MARKS);
        for kernel in ["kernel", "several_at_a_time", "search_for_a_scale"] {
            code.assert(kernel, &["global_store"], true);
            // Nothing is called, so no library is needed.
            code.assert(kernel, &["s_swappc"], false);
        }
        code.assert("search_for_a_scale", &PRODUCTS, true);
        code.assert("search_for_a_scale", &FUSED, false);
    }
}
