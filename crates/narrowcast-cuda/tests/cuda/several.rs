//! `packed` and the blocks of the header against the library, in the order of their programs.

use narrowcast::*;

use crate::harness::{Program, Results, TYPES};
use crate::nvidia::assert_nvcc_accepts;
use crate::tools::{CRATE, compiler, nvcc, sanitizer, succeed};

fn values(count: u64, a: u64, b: u64) -> Vec<f32> {
    let value = |i: u64| {
        let random = (b.wrapping_add(i).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) as u32;
        let less = if i == 3 { 0 } else { random & 0x03F8_0000 };
        f32::from_bits(random << 31 | (a as u32 & 0x7FFF_FFFF).saturating_sub(less))
    };
    (0..count).map(value).collect()
}

fn mode(b: u64) -> Rounding {
    Rounding::ALL[b as usize % 7].with_seed(77)
}

fn index(b: u64) -> u64 {
    (5 << 32) - b % 61
}

fn convert(converter: Converter, source: &[u8], count: usize) -> Vec<u8> {
    let mut target = vec![0; converter.target_bytes(count).unwrap()];
    converter.convert(source, &mut target, count).unwrap();
    target
}

fn packed(a: u64, b: u64) -> Results {
    const N: usize = 11;
    let values = values(N as u64, a, b);
    let cast =
        Cast::new().rounding(mode(b)).overflow(Overflow::ALL[b as usize / 7 % 2]).at(index(b));
    let mut results = Results::new();
    for element in TYPES {
        let mut put =
            |what, values: &[u64]| results.extend(values.iter().map(|&x| (x, element, what)));
        let pack = |codes: &[u64]| -> Vec<u64> {
            let bit = |i: usize| {
                let width = element.bits() as usize;
                codes.get(i / width).map_or(0, |code| code >> (i % width) & 1)
            };
            let byte = |i| (0..8).map(|k| bit(8 * i + k) << k).sum();
            (0..(N * element.bits() as usize).div_ceil(8)).map(byte).collect()
        };
        let converter = Converter::between(Element::F32, element, cast);
        let bytes = convert(converter.packed_target(true), bytemuck::cast_slice(&values), N);
        put("convert", &bytes.into_iter().map(u64::from).collect::<Vec<_>>());

        let encode = |(i, &x): (usize, &f32)| {
            let bytes = convert(converter.at(i as u64), &x.to_le_bytes(), 1);
            bytes.into_iter().rev().fold(0, |code, byte| code << 8 | u64::from(byte))
        };
        let mut codes: Vec<u64> = values.iter().enumerate().map(encode).collect();
        let padding = element.format().map_or(0, Format::padding_bits);
        codes[b as usize % N] = (a & ((1 << element.bits()) - 1)) >> padding << padding;
        put("set", &pack(&codes));
        for code in codes {
            let widen = Converter::between(element, Element::F32, Cast::new());
            let wide = convert(widen, &code.to_le_bytes()[..element.bytes()], 1);
            put("unpack", &[code, u32::from_le_bytes(wide.try_into().unwrap()).into()]);
        }
    }
    results
}

fn put_block(results: &mut Results, quantizer: Quantizer, values: &[f32]) {
    let scheme = quantizer.settings().unwrap().scheme;
    let (bytes, decoded) = match quantizer.quantize(values, values.len()) {
        Ok(block) => ([block.scales(), block.elements()].concat(), block.dequantize()),
        // Where the library's NVFP4 returns an error, the header marks the block.
        Err(error) if error.non_finite_index().is_some() => {
            ([&[0x7F], &[0; 8][..]].concat(), vec![f32::NAN; 16])
        }
        Err(error) => panic!("{error}"),
    };
    let words = bytes.into_iter().map(u32::from).chain(decoded.into_iter().map(f32::to_bits));
    results.extend(words.map(|word| (word.into(), scheme.element(), "a block")));
}

fn blocks(a: u64, b: u64) -> Results {
    let (values, mut results) = (values(32, a, b), Results::new());
    let rounded = |quantizer: Quantizer| quantizer.rounding(mode(b)).at(index(b));
    for name in ["mxfp8", "mxfp8-e5m2", "mxfp6", "mxfp6-e3m2", "mxfp4", "mxint8"] {
        let scheme: Scheme = name.parse().unwrap();
        let quantizer = Quantizer::new(scheme);
        put_block(&mut results, rounded(quantizer), &values);
        for quantizer in [
            quantizer.scale_rule(ScaleRule::Even),
            quantizer.scale_rule(ScaleRule::Rceil),
            quantizer.scale_rule(ScaleRule::Ceil).smallest_scale(1.0 / 64.0),
            quantizer.scale_rule(ScaleRule::Search),
        ] {
            let scale = quantizer.quantize(&values, 32).unwrap().scales()[0];
            results.push((scale.into(), scheme.element(), "a rule's scale"));
        }
        if scheme == Scheme::MXFP4 {
            let largest = f32::from_bits(a.wrapping_add(b & 0x07FF_FFFF) as u32 & 0x7F7F_FFFF);
            let kind = [TensorScale::multiplier_for, TensorScale::divisor_for][b as usize >> 5 & 1];
            results.push((kind(largest).value().to_bits().into(), Element::F32, "a tensor scale"));
            let nvfp4 = Quantizer::new(Scheme::NVFP4).tensor_scale(kind(largest));
            put_block(&mut results, rounded(nvfp4), &values[..16]);
            let search = nvfp4.scale_rule(ScaleRule::Search).smallest_scale(1.0 / 64.0);
            put_block(&mut results, search, &values[..16]);
        }
    }
    results
}

/// As the host and HIP have it, and then with the shortcuts of a Blackwell.
fn assert_both_ways_give(source: &str, expected: fn(u64, u64) -> Results) {
    let Some(_) = sanitizer() else { return };
    let output = Program::build(&mut compiler(), source).assert_gives(expected);
    let stand_in = format!("-DNARROWCAST_STAND_IN=\"{CRATE}/tests/cuda/host_instructions.h\"");
    let shortcuts = Program::build(compiler().args([&stand_in, "-DWITH_FP4_INSTRUCTION"]), source);
    if shortcuts.run_in("default") != output {
        shortcuts.assert_gives(expected);
    }
}

#[test]
fn packed_values_are_the_librarys() {
    assert_both_ways_give("packed.cu", packed);
}

#[test]
fn blocks_are_the_librarys() {
    assert_both_ways_give("blocks.cu", blocks);
}

#[test]
fn setting_each_value_fills_a_packed_that_was_not_initialised() {
    let Some(mut nvcc) = nvcc() else { return };
    let file = tempfile::NamedTempFile::with_suffix(".cu").unwrap();
    let source = "
        #include <narrowcast.cuh>
        using namespace narrowcast;
        __global__ void fill(packed<float4_e2m1fn, 8>* out) {
          packed<float4_e2m1fn, 8> codes;
          for (int i = 0; i < 8; i++) codes.set(i, float4_e2m1fn::bitcast(i + 1));
          *out = codes;
        }";
    std::fs::write(&file, source).unwrap();
    let ptx = succeed(nvcc.args(["--ptx", "-o", "-"]).arg(file.path())).stdout;
    let ptx = String::from_utf8(ptx).unwrap();
    assert!(ptx.contains(&(0x8765_4321_u32 as i32).to_string()), "{ptx}");
}

#[test]
fn nvcc_accepts_the_programs_for_a_gpu() {
    assert_nvcc_accepts("tests/cuda/blocks.cu", &["-DTYPES=float4_e2m1fn"]);
    assert_nvcc_accepts("tests/cuda/every_float.cu", &[]);
}
