//! The header's types against the Rust ones, member by member, in the order of members.cu.

use std::fs;
use std::num::FpCategory;
use std::process::Command;

use narrowcast::*;

use crate::harness::{Program, Results};
use crate::tools::{CRATE, compiler, sanitizer, succeed};

macro_rules! put {
    ($results:ident, $type:ty: $($value:expr),*) => {
        $results.extend([$(($value as u64, <$type>::ELEMENT, stringify!($value))),*])
    };
}

macro_rules! conversions_and_limits {
    ($results:ident, $type:ty, $a:ident, $b:ident) => {
        for i in 0..14 {
            let cast = Cast::new().rounding(Rounding::ALL[i / 2].with_seed(77)).overflow(Overflow::ALL[i % 2]).at($b);
            put!($results, $type:
                cast.apply::<_, $type>(f32::from_bits($a as u32)).to_bits(),
                cast.apply::<_, $type>(f64::from_bits($a)).to_bits(),
                cast.apply::<_, $type>($b as i32).to_bits(),
                cast.apply::<_, $type>($b as u32).to_bits(),
                cast.apply::<_, $type>($b as i64).to_bits(),
                cast.apply::<_, $type>($b).to_bits(),
                cast.apply::<_, $type>(BF16::from_bits(($a >> 16) as u16)).to_bits()
            );
        }
        for (name, code) in <$type>::ELEMENT.limit_codes().named() {
            $results.extend(code.map(|code| (code, <$type>::ELEMENT, name)));
        }
    };
}

/// One function for all the types would take minutes to compile.
#[inline(never)]
fn apart(work: impl FnOnce()) {
    work();
}

fn expected(a: u64, b: u64) -> Results {
    let mut results = Results::new();
    macro_rules! floats {
        ($($type:ident)*) => {$(apart(|| {
            conversions_and_limits!(results, $type, a, b);
            let (x, y, one) = ($type::from_bits(a as _), $type::from_bits(b as _), $type::ONE);
            let z = ((x + y) * x - y) / x;
            put!(results, $type:
                $type::from_f64(f64::from_bits(a)).to_bits(), x.to_f32().to_bits(), x.to_f64().to_bits(),
                x.to_i32(), x.to_bool(), x.is_sign_negative(), x.exponent_biased(), x.exponent(), x.mantissa(),
                x.is_sign_negative(), x.is_nan(), x.is_infinite(), x.is_finite(), x.is_normal(),
                x.classify() == FpCategory::Nan, x.classify() == FpCategory::Infinite, x.classify() == FpCategory::Zero,
                x.classify() == FpCategory::Subnormal, x.classify() == FpCategory::Normal,
                (x + y).to_bits(), (x - y).to_bits(), (x * y).to_bits(), (x / y).to_bits(), x.sqrt().to_bits(),
                (-x).to_bits(), x.abs().to_bits(), x.copysign(y).to_bits(),
                x == y, x != y, x < y, x <= y, x > y, x >= y, $type::from_f32(x.to_f32()).to_bits(),
                z.to_bits(), (z + one + one).to_bits(), (z + one + one).to_bits(), (z + one + one - one - one).to_bits()
            );
        });)*};
    }
    macro_rules! integers {
        ($($type:ty),*) => {$(apart(|| {
            conversions_and_limits!(results, $type, a, b);
            let (x, y) = (<$type>::wrapping_from_i32(a as i32), <$type>::wrapping_from_u32(b as u32));
            put!(results, $type:
                <$type>::BITS, <$type>::SIGNED, <$type>::MASK, x.to_bits(), y.get(),
                <$type>::wrapping_from_f64(f64::from_bits(a)).to_bits(),
                x == y, x != y, x < y, x <= y, x > y, x >= y
            );
        });)*};
    }
    floats!(F16 BF16 TF32 F8E3M4 F8E4M3 F8E4M3B11FNUZ F8E4M3FN F8E4M3FNUZ F8E5M2 F8E5M2FNUZ F8E5M3FNU
        F8E8M0FNU F6E2M3FN F6E3M2FN F4E2M1FN);
    integers!(Int<1>, Int<4>, Int<8>, UInt<1>, UInt<3>, UInt<8>);
    results
}

#[test]
fn every_member_equals_rusts_in_every_environment() {
    let Some(_) = sanitizer() else { return };
    let program = Program::build(compiler().arg("-O1"), "members.cu");
    let output = program.assert_gives(expected);
    for environment in ["upward", "downward", "toward-zero", "flushing"] {
        assert!(
            program.run_in(environment) == output,
            "the results change in the environment {environment}"
        );
    }
}

#[test]
fn a_limit_or_a_block_that_a_type_lacks_does_not_compile() {
    let Some(_) = sanitizer() else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("limit.cpp");
    for (name, message) in [
        ("numeric<float8_e4m3fn>::infinity", "has no infinity"),
        ("numeric<float8_e4m3fn>::signaling_NaN", "has no signalling NaN"),
        ("numeric<float4_e2m1fn>::quiet_NaN", "has no NaN"),
        ("numeric<float8_e8m0fnu>::zero", "has no zero"),
        ("numeric<integer_subbyte<1>>::one", "has no one"),
        ("numeric<integer_subbyte<4>>::infinity", "is not a member"),
        ("mx_block<float8_e4m3>", "MX has no such element"),
    ] {
        fs::write(
            &file,
            format!("#include <narrowcast.cuh>\nusing namespace narrowcast;\nauto x = {name}();\n"),
        )
        .unwrap();
        let output =
            compiler().arg("-fsyntax-only").arg(&file).env("LC_ALL", "C").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{name}: {output:?}");
    }
}

/// Compiles and runs one of the programs here that check themselves.
fn run_checks(name: &str) {
    let Some(_) = sanitizer() else { return };
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("checks");
    let source = format!("{CRATE}/tests/cuda/{name}");
    succeed(compiler().args(["-x", "c++", &source, "-o"]).arg(&program));
    succeed(Command::new(program).env("ASAN_OPTIONS", "detect_leaks=0"));
}

#[test]
fn converting_a_type_to_itself_gives_a_float_as_in_cutlass() {
    run_checks("widening.cu");
}

#[test]
fn numeric_limits_is_specialised_for_every_type() {
    run_checks("limits.cu");
}

#[test]
fn constants_limits_hashes_and_streams_are_as_in_standard_cpp() {
    run_checks("standard.cu");
}
