//! How the magnitudes of some values are spread, and which formats' ranges hold them.

use std::collections::BTreeMap;

use fearless_simd::{Level, dispatch};
use narrowcast::{Cast, Converter, Element, Losses, TypeNames};
use serde::{Serialize, Serializer};

/// A summary of some values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// How many there are.
    pub count: u64,
    /// The largest finite magnitude, as near as an `f32` comes to it.
    #[serde(skip)]
    pub largest_magnitude: f32,
    /// The largest finite magnitude, exactly.
    #[serde(rename = "largest_magnitude", serialize_with = "in_fewest_digits")]
    pub largest_magnitude_f64: f64,
    /// How many are zero.
    pub zeros: u64,
    /// How many are infinite or NaN.
    pub non_finite: u64,
}

fn in_fewest_digits<S: Serializer>(&value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    let single = value as f32;
    if f64::from(single) == value {
        single.serialize(serializer)
    } else {
        value.serialize(serializer)
    }
}

impl Statistics {
    pub(super) fn add(&mut self, other: &Self) {
        self.count += other.count;
        self.largest_magnitude = self.largest_magnitude.max(other.largest_magnitude);
        self.largest_magnitude_f64 = self.largest_magnitude_f64.max(other.largest_magnitude_f64);
        self.zeros += other.zeros;
        self.non_finite += other.non_finite;
    }
}

/// The magnitudes of a checkpoint's values.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Distribution {
    /// The totals.
    #[serde(flatten)]
    pub statistics: Statistics,
    /// Each binade that has values, in ascending order.
    pub binades: Vec<Binade>,
    /// What each signed float format of up to 16 bits would do to the values, without scales.
    pub formats: Vec<RangeFit>,
}

/// The magnitudes from 2<sup>`exponent`</sup> up to twice that.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Binade {
    /// Its exponent.
    pub exponent: i32,
    /// How many values lie in it.
    pub count: u64,
}

/// How many finite values lie outside one format's range, rounding ties to even.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct RangeFit {
    /// The format's name.
    pub name: &'static str,
    /// How many would overflow.
    pub clipped: u64,
    /// How many would fall to zero.
    pub underflowed: u64,
}

const INFINITY: i32 = f32::INFINITY.to_bits() as i32;

/// For each format, the bits of the least `f32` that is not flushed, and of the least that overflows.
pub(super) struct Thresholds(Vec<(&'static str, [i32; 2])>);

impl Thresholds {
    pub(super) fn new() -> Self {
        let formats = TypeNames::ALL.iter().filter_map(|row| Some((row.name(), row.element()?)));
        let formats = formats.filter(|(_, element)| {
            element.format().is_some() && element.is_signed() && element.bits() <= 16
        });
        let thresholds = |(name, element): (_, Element)| {
            let converter = Converter::between(Element::F32, element, Cast::new());
            let least = |is_past: fn(Losses) -> bool| {
                let is_past = |bits: i32| {
                    converter
                        .convert_counted(&bits.to_le_bytes(), &mut [0; 2][..element.bytes()], 1)
                        .is_ok_and(is_past)
                };
                1 + (0..31).rev().fold(0, |last, bit| {
                    if last | 1 << bit >= INFINITY || is_past(last | 1 << bit) {
                        last
                    } else {
                        last | 1 << bit
                    }
                })
            };
            (
                name,
                [
                    least(|losses| losses.underflowed() == 0),
                    least(|losses| losses.overflowed() > 0),
                ],
            )
        };
        Self(formats.map(thresholds).collect())
    }
}

#[derive(Default)]
pub(super) struct Tally {
    pub statistics: Statistics,
    binades: BTreeMap<i32, u64>,
    /// For each format, how many magnitudes lie below each of its thresholds.
    below: Vec<[u64; 2]>,
}

impl Tally {
    /// Leaves the magnitudes in `values`.
    pub(super) fn of(values: &mut [f32], thresholds: &Thresholds) -> Self {
        let magnitudes: &mut [i32] = bytemuck::cast_slice_mut(values);
        // Indexed by the exponent of the value as an f64, in which no f32 is subnormal.
        let mut counts = [0_u32; 2048];
        let mut largest = 0;
        for bits in &mut *magnitudes {
            *bits &= i32::MAX;
            counts[(f64::from(f32::from_bits(*bits as u32)).to_bits() >> 52) as usize % 2048] += 1;
            largest = largest.max(if *bits < INFINITY { *bits } else { 0 });
        }
        let (count, zeros, non_finite) =
            (magnitudes.len() as u64, counts[0].into(), u64::from(counts[2047]));
        let count_below = |threshold: i32| {
            match threshold > largest {
            true => count - non_finite,
            false => dispatch!(Level::new(), _ => magnitudes.iter().map(|&bits| u32::from(bits < threshold)).sum::<u32>()).into(),
        }
        };
        Self {
            statistics: Statistics {
                count,
                largest_magnitude: f32::from_bits(largest as u32),
                largest_magnitude_f64: f32::from_bits(largest as u32).into(),
                zeros,
                non_finite,
            },
            binades: (-1022..)
                .zip(&counts[1..2047])
                .filter(|(_, count)| **count > 0)
                .map(|(e, &count)| (e, count.into()))
                .collect(),
            below: thresholds.0.iter().map(|(_, pair)| pair.map(count_below)).collect(),
        }
    }

    /// Takes the binades and the largest from `exact`, the values before they were rounded to `f32`.
    pub(super) fn correct_magnitudes(&mut self, exact: &[f64]) {
        self.binades.clear();
        let mut largest = 0.0;
        for magnitude in exact.iter().map(|value| value.abs()).filter(|m| m.is_finite() && *m > 0.0)
        {
            let bits = magnitude.to_bits();
            let exponent = match magnitude.is_normal() {
                true => (bits >> 52) as i32 - 1023,
                false => bits.ilog2() as i32 - 1074,
            };
            *self.binades.entry(exponent).or_default() += 1;
            largest = magnitude.max(largest);
        }
        self.statistics.largest_magnitude_f64 = largest;
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.statistics.add(&other.statistics);
        for (&exponent, count) in &other.binades {
            *self.binades.entry(exponent).or_default() += count;
        }
        self.below.resize(other.below.len(), [0; 2]);
        for (sum, part) in self.below.as_flattened_mut().iter_mut().zip(other.below.as_flattened())
        {
            *sum += part;
        }
    }

    pub(super) fn distribution(self, thresholds: &Thresholds) -> Distribution {
        let Statistics { count, zeros, non_finite, .. } = self.statistics;
        let fit = |(&(name, _), [kept, overflowing]): (&(_, _), [u64; 2])| RangeFit {
            name,
            clipped: count - non_finite - overflowing,
            underflowed: kept - zeros,
        };
        Distribution {
            statistics: self.statistics,
            binades: self
                .binades
                .into_iter()
                .map(|(exponent, count)| Binade { exponent, count })
                .collect(),
            formats: thresholds.0.iter().zip(self.below).map(fit).collect(),
        }
    }
}
