//! The long tier: all 2^32 `f32` patterns to every format through the SIMD path and one at a time,
//! against the oracle. CONTRIBUTING.md has the commands.

use narrowcast::*;
use rayon::prelude::*;

use crate::oracle::{self, Rule, Table};
use crate::types::each_float;

const CHUNK: u32 = 1 << 16;

/// The oracle's code for each pattern from `first` on. Within one sign, and apart from NaN,
/// rounding is monotonic: so where the ends of a range share a code, all of it does.
fn expect(table: &Table, rule: Rule, first: u32, codes: &mut [u32]) {
    let convert = |bits: u32| {
        let sign = if bits >> 31 == 1 { -1.0 } else { 1.0 };
        table.convert(f64::from(f32::from_bits(bits)).copysign(sign), rule) as u32
    };
    let last = first + (codes.len() as u32 - 1);
    let one_class = f32::from_bits(first).classify() == f32::from_bits(last).classify();
    if one_class && convert(first) == convert(last) {
        codes.fill(convert(first));
    } else {
        let (low, high) = codes.split_at_mut(codes.len() / 2);
        expect(table, rule, first, low);
        expect(table, rule, first + low.len() as u32, high);
    }
}

fn check(rule: Rule) {
    for table in oracle::built_in() {
        let converter = Converter::new(Element::F32, table.element, rule.cast()).unwrap();
        let size = table.element.bytes();
        (0..=u32::MAX / CHUNK).into_par_iter().for_each(|chunk| {
            let first = chunk * CHUNK;
            let inputs: Vec<u32> = (0..CHUNK).map(|i| first + i).collect();
            let mut results = vec![0; inputs.len() * size];
            converter.convert(bytemuck::cast_slice(&inputs), &mut results, inputs.len()).unwrap();

            let mut expected = vec![0; inputs.len()];
            expect(&table, rule, first, &mut expected);
            let expected: Vec<u8> = match size {
                1 => expected.iter().map(|&code| code as u8).collect(),
                2 => expected.iter().flat_map(|&code| (code as u16).to_le_bytes()).collect(),
                _ => bytemuck::cast_slice(&expected).to_vec(),
            };
            assert!(results == expected, "{:?} under {rule:?}, from {first:#x}", table.element);
        });
    }
}

#[test]
#[ignore = "takes minutes"]
fn ties_to_even() {
    Overflow::ALL.iter().for_each(|&policy| check(Rule(Rounding::TiesToEven, policy)));
}

/// `from_f32` has a way of its own, which must agree with the converter.
fn check_single_values<T: Scalar + bytemuck::NoUninit>(stride: usize) {
    (0..=u32::MAX / CHUNK).into_par_iter().for_each(|chunk| {
        let low_halves = (0..CHUNK).step_by(stride).flat_map(|i| [i, i + 1, i + stride as u32 - 1]);
        let inputs: Vec<f32> = match stride {
            1 => (0..CHUNK).map(|i| f32::from_bits(chunk * CHUNK + i)).collect(),
            _ => low_halves.map(|i| f32::from_bits(chunk * CHUNK + i)).collect(),
        };
        let mut expected = vec![T::default(); inputs.len()];
        for cast in [Cast::new(), Cast::new().overflow(Overflow::Saturate)] {
            convert(&inputs, &mut expected, cast);
            let results: Vec<T> = inputs.iter().map(|&x| cast.apply(x)).collect();
            let [results, expected] =
                [&results, &expected].map(|v| bytemuck::cast_slice::<T, u8>(v));
            assert!(results == expected, "{} under {cast:?}, chunk {chunk:#x}", T::ELEMENT);
        }
    });
}

#[test]
fn single_values_at_and_beside_every_tie() {
    macro_rules! check {
        ($type:ident) => {
            check_single_values::<$type>(1 << 12)
        };
    }
    each_float!(check);
}

#[test]
#[ignore = "takes minutes"]
fn ties_to_even_one_at_a_time() {
    macro_rules! check {
        ($type:ident) => {
            check_single_values::<$type>(1)
        };
    }
    each_float!(check);
}

#[test]
#[ignore = "takes minutes"]
fn other_deterministic_modes() {
    Rule::deterministic().filter(|rule| rule.0 != Rounding::TiesToEven).for_each(check);
}
