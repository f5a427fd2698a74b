//! Reads the machine code of operations.cu: no flag may fuse or approximate the header's arithmetic.

use crate::hip;
use crate::machine_code::Assembly;
use crate::tools::{hip_compiler, nvcc};

const SOURCE: &str = "tests/cuda/operations.cu";

const PRODUCTS: [&str; 6] = [
    "our_difference",
    "our_squares",
    "our_doubles",
    "our_product_in_a_plain_sum",
    "our_sum_of_a_plain_product",
    "our_operators",
];

fn assert_only_plain_code_is_fused(code: &Assembly, fused: &[&str], products: &[&str]) {
    code.assert("plain_difference", fused, true);
    for function in PRODUCTS {
        code.assert(function, fused, false);
        code.assert(function, products, true);
    }
}

#[test]
fn nothing_is_fused_or_approximated_on_amd_gpus() {
    let flags =
        ["-O3", "-ffp-contract=fast", "-ffast-math", "-fno-hip-fp32-correctly-rounded-divide-sqrt"];
    for architecture in hip::ARCHITECTURES {
        for flag in flags {
            let Some(mut clang) = hip_compiler(architecture) else { return };
            let code = Assembly::of(clang.args(["-O3", flag, SOURCE]), hip::MARKS);
            assert_only_plain_code_is_fused(&code, &hip::FUSED, &hip::PRODUCTS);

            // A correctly rounded division ends with a fix-up.
            code.assert("plain_quotient", &["v_div_fixup"], flags[..2].contains(&flag));
            code.assert("our_quotient", &["v_div_fixup_f64"], true);
            code.assert("our_quotient", &["v_rcp_f32"], false);
        }
    }
}

#[test]
fn nothing_is_fused_approximated_or_flushed_under_nvccs_fast_math() {
    let Some(mut nvcc) = nvcc() else { return };
    let code =
        Assembly::of(nvcc.args(["--use_fast_math", "--ptx", "-o", "-", SOURCE]), ["(", "ret;"]);
    // The assembler may fuse a multiplication and an addition only if neither names its rounding.
    code.assert("plain_difference", &["fma", "mul.ftz"], true);
    for function in PRODUCTS {
        code.assert(function, &["fma"], false);
        code.assert(function, &["mul.rn.f32", "mul.rn.f64", "add.rn.f32"], true);
    }
    code.assert("plain_quotient", &["div.rn.f32"], false);
    code.assert("our_quotient", &["div.rn.f32"], true);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn nothing_is_fused_or_approximated_on_the_host() {
    use std::process::Command;

    use crate::tools::{CRATE, has, runs};

    if !has("g++", runs("g++")) {
        return;
    }
    let mut compiler = Command::new("g++");
    compiler.args([
        "-x",
        "c++",
        "-std=c++17",
        "-O2",
        "-mfma",
        "-ffast-math",
        "-Iinclude",
        "-S",
        "-o-",
    ]);
    let code = Assembly::of(compiler.arg(SOURCE).current_dir(CRATE), [":", ".cfi_endproc"]);
    assert_only_plain_code_is_fused(&code, &["vfm", "vfnm"], &["vmul"]);
    code.assert("plain_quotient", &["vdiv"], false);
    code.assert("our_quotient", &["vdiv"], true);
}
