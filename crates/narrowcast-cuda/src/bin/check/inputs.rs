//! The types and the values to try.

use narrowcast::{Cast, Converter, Element, Format, Overflow, Rounding, TypeNames};
use rand::Rng;
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;

pub(crate) const WIDE: [Element; 3] = [Element::F32, Element::BF16, Element::F16];

/// The fifteen float formats.
pub(crate) fn formats() -> impl Iterator<Item = Element> {
    let elements = TypeNames::ALL.iter().filter_map(TypeNames::element);
    elements.filter(|element| element.format().is_some_and(|format| format.mantissa_bits() < 23))
}

pub(crate) fn modes() -> impl Iterator<Item = Rounding> {
    Rounding::ALL.iter().map(|mode| mode.with_seed(0x0123_4567_89AB_CDEF))
}

/// Its lower half wraps early in each buffer.
pub(crate) const FIRST_INDEX: u64 = (7 << 32) - 101;

pub(crate) fn casts() -> impl Iterator<Item = Cast> {
    modes().flat_map(|mode| {
        Overflow::ALL
            .iter()
            .map(move |&policy| Cast::new().rounding(mode).overflow(policy).at(FIRST_INDEX))
    })
}

/// Unpacked codes of `from`, in runs of one kind: on and near the values and ties of `to`, at the
/// edges of its range, or arbitrary.
pub(crate) fn codes(from: Element, to: Element, count: usize, rng: &mut SmallRng) -> Vec<u8> {
    let largest = to.decode(to.limit_codes().max());
    let edges =
        [0.0, f64::INFINITY, f64::NAN, largest, largest * 1.04, largest * 2.0, 1e-40, 3.4e38];
    let (mut bytes, mut kind) = (Vec::new(), 0);
    for i in 0..count {
        kind = if i % 24 == 0 { rng.random_range(0..4) } else { kind };
        let (random, step) =
            (rng.random::<u64>(), 1 << to.format().map_or(0, Format::padding_bits));
        let code = match kind {
            0 => random,
            1 if rng.random_ratio(1, 4) => {
                let edge = *edges.choose(rng).unwrap();
                from.encode(if rng.random() { edge } else { -edge }, Cast::new())
            }
            _ => {
                let (low, high) = (to.decode(random), to.decode(random.wrapping_add(step)));
                let fraction = *[0.0, 0.5, rng.random()].choose(rng).unwrap();
                from.encode(low + (high - low) * fraction, Cast::new())
                    .wrapping_add_signed(rng.random_range(-1..=1))
            }
        };
        bytes.extend(&code.to_le_bytes()[..from.bytes()]);
    }
    bytes
}

/// Finite values for a block format, in runs of one size: ordinary ones, ties and zeros.
pub(crate) fn values(count: usize, rng: &mut SmallRng) -> Vec<f32> {
    let mut values = Vec::new();
    while values.len() < count {
        let exponents = [0, 0, 0, -6, 9, -140, -127, -120, 125, rng.random_range(-149..126)];
        let (size, kind) = (2_f64.powi(*exponents.choose(rng).unwrap()), rng.random_range(0..8));
        values.extend((0..rng.random_range(1..100)).map(|_| match kind {
            0 => 0.0,
            1 | 2 => (f64::from(rng.random_range(-256..=256)) / 128.0 * size) as f32,
            _ => (rng.random_range(-1.9..1.9) * rng.random::<f64>() * size) as f32,
        }));
    }
    values.truncate(count);
    values
}

pub(crate) fn convert(converter: Converter, source: &[u8], count: usize) -> Vec<u8> {
    let mut target = vec![0; converter.target_bytes(count).unwrap()];
    converter
        .par_convert(&source[..converter.source_bytes(count).unwrap()], &mut target, count)
        .unwrap();
    target
}
