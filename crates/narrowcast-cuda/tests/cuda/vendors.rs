//! Conversions with CUDA's types against the Rust library, in the order of vendors.cu.

use narrowcast::*;

use crate::harness::{Program, Results, TYPES};
use crate::tools::{compiler, cuda_headers, sanitizer};

const VENDORS: [Element; 8] = [
    Element::F16,
    Element::BF16,
    Element::F8E4M3FN,
    Element::F8E5M2,
    Element::F8E8M0FNU,
    Element::F6E2M3FN,
    Element::F6E3M2FN,
    Element::F4E2M1FN,
];

/// Without a cast, a code of the same format is copied.
fn convert(code: u64, from: Element, to: Element, cast: Option<Cast>) -> u64 {
    if from == to && cast.is_none() {
        return code & from.code_mask();
    }
    to.encode(from.decode(code), cast.unwrap_or_default())
}

fn expected(a: u64, b: u64) -> Results {
    let mode = Rounding::ALL[((a ^ b) % 7) as usize].with_seed(77);
    let policy = Overflow::ALL[((a ^ b) / 7 % 2) as usize];
    let cast = Some(Cast::new().rounding(mode).overflow(policy).at(b));
    let mut results = Results::new();
    for ours in TYPES {
        for theirs in VENDORS {
            results.extend([
                (convert(b, theirs, ours, cast), ours, "convert(theirs, cast)"),
                (convert(a, ours, theirs, cast), ours, "to(cast)"),
                (convert(a, ours, theirs, None), ours, "to()"),
                (convert(b, theirs, ours, None), ours, "the constructor"),
            ]);
        }
    }
    results
}

#[test]
fn every_type_converts_to_and_from_each_of_cudas() {
    let (Some(_), Some(headers)) = (sanitizer(), cuda_headers()) else { return };
    Program::build(compiler().arg("-isystem").arg(headers), "vendors.cu").assert_gives(expected);
}
