//! Every kernel, at every SIMD level that this CPU offers, against the scalar routine.

use std::vec::Vec;
use std::{format, vec};

use fearless_simd::Level;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{Job, Losses, Plan, Side, short};
use crate::scalar::{from_code, to_code};
use crate::simd::isa::{Output, Stores};
use crate::simd::{best_level, has_express_loops};
use crate::{Cast, Element, Format, Overflow, Rounding, Scalar, Specials};

const WIDE: [Element; 3] = [Element::F32, Element::BF16, Element::F16];

pub(crate) fn levels() -> Vec<Level> {
    let best = best_level();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_sse2().map(Level::Sse2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(best)];
    levels.into_iter().flatten().collect()
}

fn built_in() -> Vec<Element> {
    use Element as E;
    let mut elements = vec![
        E::F32,
        E::TF32,
        E::F16,
        E::BF16,
        E::F8E3M4,
        E::F8E4M3,
        E::F8E4M3B11FNUZ,
        E::F8E4M3FN,
        E::F8E4M3FNUZ,
        E::F8E5M2,
        E::F8E5M2FNUZ,
        E::F8E5M3FNU,
        E::F8E8M0FNU,
        E::F6E2M3FN,
        E::F6E3M2FN,
        E::F4E2M1FN,
        E::I16,
        E::U16,
    ];
    elements.extend((1..=8).flat_map(|bits| [E::integer(bits, true), E::integer(bits, false)]));
    elements
}

/// Formats of every shape, on both sides of each limit of the kernels.
fn custom(rng: &mut SmallRng, count: usize) -> Vec<Element> {
    let specials =
        [Specials::Ieee, Specials::NanAllOnes, Specials::NanNegativeZero, Specials::None];
    let random = || {
        let (exponent, mantissa) = (rng.random_range(1..=8), rng.random_range(0..=15));
        let bias = (1 << (exponent - 1)) + rng.random_range(-120..=120) * rng.random_range(0..=1);
        let new = if rng.random_ratio(1, 4) { Format::unsigned } else { Format::new };
        new(exponent, mantissa, bias, specials[rng.random_range(0..4)])
    };
    core::iter::repeat_with(random).flatten().map(Element::float).take(count).collect()
}

fn casts() -> impl Iterator<Item = Cast> {
    Rounding::ALL.iter().flat_map(|mode| {
        let cast = Cast::new().rounding(mode.with_seed(0xC0FFEE));
        Overflow::ALL.iter().map(move |&policy| cast.overflow(policy))
    })
}

/// Codes of `from`: first values within the range of `to`, so that express loops take whole quads,
/// then its edges among ordinary values, then arbitrary bits.
fn inputs(from: Element, to: Element, rng: &mut SmallRng, count: usize) -> Vec<u64> {
    let near_the_grid = |rng: &mut SmallRng| {
        let code = rng.random::<u64>();
        let step = 1 << to.format().map_or(0, Format::padding_bits);
        let (low, high) = (to.decode(code), to.decode(code.wrapping_add(step)));
        let fraction = [0.0, 0.5, rng.random(), 1e-9][rng.random_range(0..4)];
        let code = from.encode(low + (high - low) * fraction, Cast::new());
        code.wrapping_add_signed(rng.random_range(-1..=1))
    };
    let largest = to.decode(to.encode(f64::MAX, Cast::new().rounding(Rounding::TowardZero)));
    let input = |i: usize| match i * 3 / count {
        0 => (0..20)
            .map(|_| near_the_grid(rng))
            .find(|&code| {
                let value = from.decode(code);
                value.abs() <= largest && (to.is_signed() || value.is_sign_positive())
            })
            .unwrap_or(0),
        1 if rng.random_ratio(1, 8) => {
            let beyond = largest * rng.random_range(1.0..2.5);
            let edges =
                [0.0, f64::INFINITY, f64::NAN, largest, beyond, 1e300, 1e-40, 6e-39, 1e-300];
            let edge = edges[rng.random_range(0..edges.len())];
            from.encode(if rng.random() { edge } else { -edge }, Cast::new())
        }
        1 => near_the_grid(rng),
        _ => rng.random(),
    };
    (0..count).map(input).collect()
}

/// Lays codes out one bit at a time.
pub(crate) fn lay_out(codes: &[u64], element: Element, packed: bool) -> Vec<u8> {
    let width = if packed { element.bits() as usize } else { 8 * element.bytes() };
    let mut bytes = vec![0; (codes.len() * width).div_ceil(8)];
    for (i, code) in codes.iter().enumerate() {
        for bit in 0..width {
            bytes[(i * width + bit) / 8] |= ((code >> bit & 1) as u8) << ((i * width + bit) % 8);
        }
    }
    bytes
}

/// Runs one conversion every way that it can run, with both buffers `offset` bytes past a
/// 64-byte boundary.
fn check(from: Element, to: Element, cast: Cast, codes: &[u64], packed: [bool; 2], offset: usize) {
    let mut expected_losses = Losses::default();
    let convert = |(i, &code)| {
        let rounded = to.round(from.exact(code), cast.at(i as u64));
        expected_losses.record(rounded.loss, 1);
        rounded.code
    };
    let expected: Vec<u64> = codes.iter().enumerate().map(convert).collect();
    let expected = lay_out(&expected, to, packed[1]);

    let place = |bytes: &[u8]| {
        let mut buffer = vec![0xA5_u8; bytes.len() + 256];
        let start = buffer.as_ptr().align_offset(64) + offset;
        buffer[start..][..bytes.len()].copy_from_slice(bytes);
        (buffer, start..start + bytes.len())
    };
    let (source, source_range) = place(&lay_out(codes, from, packed[0]));
    for counting in [false, true] {
        let plan = Plan::new(Side::new(from, packed[0]), Side::new(to, packed[1]), cast, counting);
        for level in levels() {
            let (mut target, range) = place(&vec![0xA5; expected.len()]);
            let output = Output::forced(offset % 3 != 1);
            let case = || {
                format!(
                    "{from} to {to}, {cast:?}, packed {packed:?}, {level:?}, counting {counting}"
                )
            };
            let job = Job::new(&plan, level, output.stores());
            let losses = job.run(
                cast,
                codes.len(),
                &source[source_range.clone()],
                &mut target[range.clone()],
            );
            drop(output);
            if let Some(byte) =
                (0..expected.len()).find(|&i| target[range.start + i] != expected[i])
            {
                let code = codes[byte * codes.len() / expected.len()];
                panic!("{}: byte {byte}, near source code {code:#x}", case());
            }
            let mut outside = target[..range.start].iter().chain(&target[range.end..]);
            assert!(outside.all(|&byte| byte == 0xA5), "{} wrote out of bounds", case());
            assert!(
                !counting || losses == expected_losses,
                "{}: {losses:?}, not {expected_losses:?}",
                case()
            );
        }
    }
}

#[test]
fn general_loops_convert_every_built_in_format_to_and_from_the_wide_ones() {
    for (element, wide) in built_in().into_iter().flat_map(|e| WIDE.map(|wide| (e, wide))) {
        for (cast, [from, to]) in
            casts().flat_map(|cast| [(cast, [element, wide]), (cast, [wide, element])])
        {
            let plan = Plan::new(Side::unpacked(from), Side::unpacked(to), cast, true);
            assert!(plan.loops.general.is_some(), "{from} to {to} under {cast:?}");
        }
    }
}

/// Every other test would pass without any express loop.
#[test]
fn the_common_pairs_have_express_loops_that_take_all_ordinary_values() {
    use Element as E;
    let int4 = E::integer(4, true);
    let mut expected = vec![
        (E::F32, E::TF32, "WholeCodes<Prefix<13, 13>, Bits32, Nearest>"),
        (E::F8E4M3FN, E::F32, "Unchanged"),
        (E::F8E5M2, E::F32, "Unchanged"),
    ];
    for wide in WIDE {
        expected.extend([
            (wide, E::BF16, "WholeCodes<UpperHalf, Bits16, Nearest>"),
            (wide, E::F16, "NativeHalves"),
            (wide, E::F8E4M3FN, "PlainFloats<8>"),
            (wide, E::F8E5M2, "PlainFloats<8>"),
            (wide, E::F8E4M3FNUZ, "Floats<Nearest, 8>"),
            (wide, E::F6E2M3FN, "PlainFloats<6>"),
            (wide, E::F4E2M1FN, "PlainFloats<4>"),
            (wide, E::F8E8M0FNU, "Exponents"),
            (wide, E::I8, "Integers<8>"),
            (wide, int4, "Integers<4>"),
        ]);
    }
    for narrow in [E::F6E3M2FN, E::F4E2M1FN, E::I8, int4] {
        expected.extend([
            (narrow, E::F32, "Unchanged"),
            (narrow, E::BF16, "UpperHalves"),
            (narrow, E::F16, "NativeHalves"),
        ]);
    }
    for fp8 in [E::F8E4M3FN, E::F8E5M2, E::F8E5M2FNUZ] {
        expected.extend([(fp8, E::BF16, "widen_bytes"), (fp8, E::F16, "widen_bytes")]);
    }
    let stochastic = Cast::new().rounding(Rounding::Stochastic { seed: 1 });
    let in_other_modes = [
        (E::F32, E::BF16, "WholeCodes<UpperHalf, Bits16, OtherModes>"),
        (E::F32, E::F16, "WholeCodes<Signed16, Bits16, OtherModes>"),
        (E::F32, E::F8E4M3FN, "Floats<OtherModes, 8>"),
        (E::F32, E::F4E2M1FN, "Floats<OtherModes, 4>"),
    ];
    let cases = expected.into_iter().map(|case| (case, Cast::new()));
    for ((from, to, name), cast) in cases.chain(in_other_modes.map(|case| (case, stochastic))) {
        const COUNT: usize = 256;
        let plan = Plan::new(Side::packed(from), Side::packed(to), cast, false);
        assert_eq!(plan.loops.express.map(|express| express.name), Some(name), "{from} to {to}");
        let source = lay_out(&[from.encode(1.0, Cast::new()); COUNT], from, true);
        for level in levels().into_iter().filter(|&level| has_express_loops(level)) {
            let job = Job::new(&plan, level, Stores::CACHED);
            let done =
                job.run_express(cast, COUNT, &source, &mut [0; 4 * COUNT], &mut Losses::default());
            assert_eq!(done, COUNT, "{from} to {to} at {level:?}");
        }
    }
}

#[test]
fn short_slices_of_every_length() {
    fn check<S: Scalar, T: Scalar>(rng: &mut SmallRng, longest: usize) {
        let (from, to) = (S::ELEMENT, T::ELEMENT);
        let mut codes = inputs(from, to, rng, 6000);
        // Every 16-bit code, and NaNs with payloads.
        codes.extend((0..1 << 16).map(|code| code << from.bits().saturating_sub(16)));
        let source: Vec<S> = codes.iter().map(|code| from_code(code & from.code_mask())).collect();
        for (level, cast) in
            levels().into_iter().flat_map(|level| casts().take(2).map(move |cast| (level, cast)))
        {
            let mut rest = &source[..];
            for length in (0..64).chain([longest / 4, longest - 1, longest]).cycle() {
                let Some(source) = rest.split_off(..length) else { break };
                let mut target = vec![T::default(); length];
                if !short::try_convert(level, source, &mut target, cast) {
                    assert_eq!(cast.overflow, Overflow::Saturate, "{from} to {to}");
                    continue;
                }
                for (&value, &result) in source.iter().zip(&target) {
                    let expected = to.round(from.exact(to_code(value)), cast).code;
                    assert_eq!(to_code(result), expected, "{value:?} to {to} at {level:?}");
                }
            }
        }
    }
    use crate::{BF16, F4E2M1FN, F8E4M3FN, F8E5M2FNUZ, F16, TF32};
    let rng = &mut SmallRng::seed_from_u64(6);
    check::<f32, F16>(rng, 512);
    check::<F16, f32>(rng, 512);
    check::<f32, BF16>(rng, 512);
    check::<BF16, f32>(rng, 512);
    check::<F16, BF16>(rng, 63);
    check::<BF16, F8E4M3FN>(rng, 63);
    check::<f32, F4E2M1FN>(rng, 63);
    check::<F8E5M2FNUZ, F16>(rng, 63);
    check::<F16, f64>(rng, 63);
    check::<TF32, F16>(rng, 63);
}

#[test]
fn every_pair_in_every_mode() {
    let mut rng = SmallRng::seed_from_u64(1);
    let mut elements = built_in();
    elements.extend([Element::F64, Element::I32, Element::U64]);
    for &from in &elements {
        for &to in &elements {
            let codes = inputs(from, to, &mut rng, if from.bits() > 16 { 6000 } else { 600 });
            casts().for_each(|cast| check(from, to, cast, &codes, [false; 2], 0));
        }
    }
}

/// An express loop must stop at each of these by itself. Elsewhere it stops at the first, and the
/// general loops take the rest.
#[test]
fn one_unusual_value_among_ordinary_ones() {
    let mut rng = SmallRng::seed_from_u64(5);
    for (element, wide) in built_in().into_iter().flat_map(|e| WIDE.map(|wide| (e, wide))) {
        let largest = element.largest();
        let edges = [0.0, 1e-40, largest, largest * 1.002, largest * 1.07, largest * 2.0, 3.4e38];
        let edges = edges.into_iter().chain([f64::INFINITY, f64::NAN]).flat_map(|x| [x, -x]);
        let mut unusual: Vec<_> =
            edges.map(|x| (wide, element, wide.encode(x, Cast::new()))).collect();
        unusual.push((wide, element, wide.code_mask()));
        unusual.extend((0..=255).map(|byte| (element, wide, byte << (8 * element.bytes() - 8))));
        for (from, to, code) in unusual {
            let mut codes = [from.encode(1.0, Cast::new()); 96];
            codes[rng.random_range(0..96)] = code;
            for cast in casts().take(if from == wide { usize::MAX } else { 2 }) {
                check(from, to, cast, &codes, [rng.random(); 2], 0);
            }
        }
    }
}

/// A run of one code, so that no NaN beside it stops the express loops.
#[test]
fn every_code_of_one_byte_widens() {
    let elements = [built_in(), custom(&mut SmallRng::seed_from_u64(2), 40)].concat();
    for from in elements.into_iter().filter(|from| from.bits() <= 8) {
        for code in 0..1 << from.bits() {
            for to in [Element::F16, Element::BF16, Element::F32] {
                for cast in [Cast::new(), Cast::new().rounding(Rounding::TowardNegative)] {
                    check(from, to, cast, &[code; 64], [false; 2], 0);
                    check(from, to, cast, &[code; 64], [true, false], 0);
                }
            }
        }
    }
}

#[test]
fn every_16_bit_code_as_a_source() {
    let codes: Vec<u64> = (0..1 << 16).collect();
    for from in [Element::BF16, Element::F16] {
        for to in built_in() {
            casts().for_each(|cast| check(from, to, cast, &codes, [false; 2], 0));
        }
    }
    for from in built_in() {
        for to in WIDE {
            check(from, to, Cast::new(), &codes, [false; 2], 0);
        }
    }
}

#[test]
fn custom_formats_packed_and_not() {
    let mut rng = SmallRng::seed_from_u64(2);
    for element in custom(&mut rng, 400) {
        let wide =
            [Element::F32, Element::F64, Element::BF16, Element::F16][rng.random_range(0..4)];
        for (from, to) in [(wide, element), (element, wide)] {
            let codes = inputs(from, to, &mut rng, 1200);
            casts().for_each(|cast| check(from, to, cast, &codes, rng.random(), 0));
        }
    }
}

#[test]
fn every_length_and_alignment() {
    let mut rng = SmallRng::seed_from_u64(3);
    let stochastic = Cast::new().rounding(Rounding::Stochastic { seed: 9 });
    for element in built_in() {
        for length in (0..=260).chain(1020..1030).chain(4094..4099).chain([12_345]) {
            let wide = [Element::F32, Element::BF16, Element::F16, Element::F64][length % 4];
            for (from, to) in [(wide, element), (element, wide)] {
                let codes = inputs(from, to, &mut rng, length);
                let cast = if rng.random() { stochastic } else { Cast::new() };
                check(from, to, cast, &codes, [false; 2], length % 64);
                check(from, to, cast, &codes, [true; 2], rng.random_range(0..64));
            }
        }
    }
}

#[test]
fn stochastic_indices_cross_the_32_and_64_bit_boundaries() {
    let mut rng = SmallRng::seed_from_u64(4);
    for (from, to) in [(Element::F32, Element::BF16), (Element::F16, Element::F4E2M1FN)] {
        let codes = inputs(from, to, &mut rng, 3000);
        for start in [1 << 32, 5 << 32, 0_u64] {
            for before in [1, 63, 64, 1024, 1501] {
                let cast = Cast::new().rounding(Rounding::Stochastic { seed: 3 });
                check(from, to, cast.at(start.wrapping_sub(before)), &codes, [true; 2], 0);
            }
        }
    }
}
