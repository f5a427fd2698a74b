//! Compiles for real GPUs.

use cudarc::nvrtc::{CompileOptions, compile_ptx_with_opts};
use narrowcast::*;
use narrowcast_cuda::{HEADER, Job};
use rayon::prelude::*;

use crate::tools::has_nvrtc;

const WIDE: [Element; 3] = [Element::F32, Element::BF16, Element::F16];

/// The kernels for the `turn`th of three architectures. To save time they share out the formats
/// and schemes, and the modes, rules and wide types take turns.
fn jobs(turn: usize) -> Vec<Job> {
    use Element as E;
    let convert = |from, to, cast| {
        Job::convert(&Converter::between(from, to, cast).packed_source(true).packed_target(true), 1)
    };
    let instructions: [&[E]; 3] =
        [&[E::F16, E::BF16], &[E::F8E4M3FN, E::F8E5M2], &[E::F6E2M3FN, E::F6E3M2FN, E::F4E2M1FN]];
    let mut jobs: Vec<_> =
        instructions[turn].iter().map(|&to| convert(E::F32, to, Cast::new())).collect();
    jobs.extend([Job::largest_magnitude(WIDE[turn], 1), Ok(Job::tensor_divisor())]);

    let elements = TypeNames::ALL.iter().filter_map(TypeNames::element);
    let floats = elements
        .filter(|element| element.format().is_some_and(|format| format.mantissa_bits() < 23));
    for (i, element) in floats.chain([I4::ELEMENT]).enumerate().skip(turn).step_by(3) {
        let cast = Cast::new().rounding(Rounding::ALL[i % 7]).overflow(Overflow::ALL[i % 2]);
        jobs.extend([
            convert(WIDE[i / 3 % 3], element, cast),
            convert(element, WIDE[i / 3 % 3], Cast::new()),
        ]);
    }
    let schemes = Scheme::ALL.iter().filter(|scheme| scheme.scale().bytes() == 1);
    for (i, &scheme) in schemes.enumerate().skip(turn).step_by(3) {
        let (rules, wide, length) =
            (scheme.scale_rules(), WIDE[i / 2 % 3], [32, 32, 32, 33][i % 4]);
        let quantizer =
            Quantizer::new(scheme).largest_magnitude(1.0).scale_rule(rules[i % rules.len()]);
        let tensor_scale = quantizer.settings().unwrap().tensor_scale;
        jobs.extend([
            Job::quantize(&quantizer.rounding(Rounding::ALL[i]), wide, length, length),
            Job::dequantize(scheme.layout(length, length).unwrap(), tensor_scale, wide),
        ]);
    }
    jobs.into_iter().map(Result::unwrap).collect()
}

#[test]
fn the_kernels_compile_to_cubins() {
    if !has_nvrtc() {
        let error = Job::tensor_divisor().compile("sm_80").unwrap_err().to_string();
        return assert!(error.contains("NVRTC was not found. Install"), "{error}");
    }
    for (turn, architecture) in ["sm_80", "sm_90", "sm_100a"].into_iter().enumerate() {
        jobs(turn).par_iter().for_each(|job| {
            let cubins =
                job.compile(architecture).unwrap_or_else(|error| panic!("{job:?}\n{error}"));
            assert!(!cubins.is_empty() && cubins.iter().all(|cubin| cubin.starts_with(b"\x7FELF")));
        });
    }
    let error = jobs(0)[0].compile("sm_1").unwrap_err().to_string();
    assert!(error.contains("sm_1") && error.contains("gpu-architecture"), "{error}");
}

#[test]
fn each_chip_converts_with_the_instructions_that_it_has() {
    if !has_nvrtc() {
        return;
    }
    // By PTX's manual. The pairs that each target adds to those before it:
    let instructions = ["f16x2", "bf16x2", "e4m3x2", "e5m2x2", "e2m3x2", "e3m2x2", "e2m1x2"];
    let older = [("75", 0), ("80", 2), ("89", 4), ("90", 4), ("100", 4)];
    let blackwells = ["100a", "100f", "103a", "110a", "120a", "121a"].map(|target| (target, 7));
    let kernel = "
        using namespace narrowcast;
        template <class... T> __device__ void convert(const float* in, unsigned* out) {
          ((*out++ = packed<T, 2>::convert(in)[1].raw()), ...);
        }
        __global__ void kernel(const float* in, unsigned* out) {
          convert<float16, bfloat16, float8_e4m3fn, float8_e5m2, float6_e2m3fn, float6_e3m2fn,
                  float4_e2m1fn>(in, out);
        }";
    older.par_iter().chain(&blackwells).for_each(|&(target, count)| {
        let options = vec!["--std=c++17".into(), format!("--gpu-architecture=sm_{target}")];
        let options = CompileOptions { options, ..Default::default() };
        let ptx = compile_ptx_with_opts([HEADER, kernel].concat(), options).unwrap().to_src();
        let used: Vec<_> =
            instructions.into_iter().filter(|name| ptx.contains(&format!(".{name}.f32"))).collect();
        assert_eq!(used, instructions[..count], "sm_{target}");
    });
}
