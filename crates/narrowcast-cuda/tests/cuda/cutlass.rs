//! CUTLASS's converters on our types against the Rust library, in the order of cutlass.cu.

use std::env;

use narrowcast::*;

use crate::harness::{Program, Results, TYPES};
use crate::nvidia::assert_nvcc_accepts;
use crate::tools::{compiler, cuda_headers, has, sanitizer};

const STYLES: [&str; 8] = [
    "indeterminate",
    "toward_zero",
    "to_nearest",
    "to_nearest_satfinite",
    "toward_infinity",
    "toward_neg_infinity",
    "half_ulp_truncate",
    "half_ulp_trunc_dntz",
];

fn convert(bits: u64, to: Element, style: &str) -> u64 {
    let value = Element::F32.decode(bits);
    let is_subnormal = to.format().is_some_and(|format| value.abs() < format.limits().min());
    let mode = match style {
        "toward_zero" => Rounding::TowardZero,
        "toward_infinity" => Rounding::TowardPositive,
        "toward_neg_infinity" => Rounding::TowardNegative,
        "half_ulp_trunc_dntz" if is_subnormal => Rounding::TowardZero,
        "half_ulp_truncate" | "half_ulp_trunc_dntz" => Rounding::TiesToAway,
        _ => Rounding::TiesToEven,
    };
    let saturates = to.bits() <= 8 || style == "to_nearest_satfinite";
    let policy = if saturates { Overflow::Saturate } else { Overflow::NonFinite };
    to.encode(value, Cast::new().rounding(mode).overflow(policy))
}

fn expected(a: u64, b: u64) -> Results {
    let mut results = Results::new();
    for element in TYPES {
        results.extend(STYLES.map(|style| (convert(a, element, style), element, style)));
        for (length, style) in [(8, "to_nearest"), (5, "toward_zero"), (2, "half_ulp_trunc_dntz")] {
            for i in 0..length {
                let code = convert(a ^ (b.wrapping_mul(i) << 20 >> 38), element, style);
                let widened = Element::F32.encode(element.decode(code), Cast::new());
                results
                    .extend([(code, element, "an array"), (widened, element, "a widened array")]);
            }
        }
    }
    results
}

fn cutlass_headers() -> Option<String> {
    let headers = env::var("NARROWCAST_CUTLASS").ok();
    has("CUTLASS's include folder, named by NARROWCAST_CUTLASS", headers.is_some());
    headers
}

#[test]
fn cutlass_converts_our_types_in_every_style_and_as_it_does_its_own() {
    let (Some(_), Some(cuda), Some(cutlass)) = (sanitizer(), cuda_headers(), cutlass_headers())
    else {
        return;
    };
    let mut compiler = compiler();
    for folder in [cutlass.into(), cuda.join("cccl"), cuda] {
        compiler.arg("-isystem").arg(folder);
    }
    // To store an element, CUTLASS's Array reads a whole word at its address.
    compiler.arg("-fno-sanitize=all");
    // CUTLASS's templates name functions that only a device compiler declares.
    compiler.args(["-fpermissive", "-Wno-unknown-pragmas"]);
    Program::build(&mut compiler, "cutlass.cu").assert_gives(expected);
}

#[test]
fn nvcc_accepts_our_types_in_cutlass() {
    let (Some(_), Some(cutlass)) = (cuda_headers(), cutlass_headers()) else { return };
    assert_nvcc_accepts("examples/in_cutlass.cu", &["-isystem", &cutlass]);
}
