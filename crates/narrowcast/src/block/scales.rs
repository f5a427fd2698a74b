//! Chooses the scales of a tile's blocks.

use core::hint::select_unpredictable;

use bytemuck::cast_slice;
use fearless_simd::{Level, dispatch};

use super::elementwise::map;
use super::fold::{Nearest, SquaredError, fold_blocks};
use super::scheme::Family;
use super::steps::StepReader;
use super::{PerBlock, QuantizerSettings, ScaleRule, Scheme};
use crate::bulk::Stage;
use crate::{Cast, Element, F8E4M3FN, Format, Overflow};

const MANTISSA_BITS: u32 = f32::MANTISSA_DIGITS - 1;
const MANTISSA: u32 = (1 << MANTISSA_BITS) - 1;
const E8M0_LARGEST: u8 = Format::F8E8M0FNU.largest_magnitude() as u8;
const E8M0_NAN: u8 = E8M0_LARGEST + 1;

/// A scale to try, relative to that of the scheme's default rule.
#[derive(Clone, Copy)]
enum Candidate {
    /// This many codes on.
    Neighbour(i8),
    /// The largest magnitude over this.
    Divisor(f32),
}

pub(super) struct Chooser {
    pub reader: StepReader,
    scheme: Scheme,
    rule: ScaleRule,
    encode: Stage,
    nearest: Nearest,
    /// The largest element's value, in units of the scale.
    largest: f32,
    smallest_scale: f32,
    /// The codes of the smallest and the largest scale, where a code is a byte.
    code_range: [u8; 2],
}

impl Chooser {
    pub(super) fn new(level: Level, settings: QuantizerSettings) -> Self {
        let QuantizerSettings { scheme, scale_rule: rule, tensor_scale, smallest_scale, .. } =
            settings;
        let (scale, saturate) = (scheme.scale(), Cast::new().overflow(Overflow::Saturate));
        let largest_code = if scheme.family() == Family::Exponent {
            E8M0_LARGEST
        } else {
            F8E4M3FN::MAX.to_bits()
        };
        Self {
            reader: StepReader::new(level, scheme, tensor_scale),
            scheme,
            rule,
            encode: Stage::new(level, Element::F32, scale, saturate),
            nearest: Nearest::new(scheme.element()),
            largest: scheme.element().largest() as f32 * scheme.unit(),
            smallest_scale,
            code_range: [scale.encode(smallest_scale.into(), saturate) as u8, largest_code],
        }
    }

    /// Writes a scale for each of `maxima`, the largest magnitudes of the blocks that lie `stride`
    /// apart in `values`, from the `first` of `scales` on. Only a search reads the values.
    pub(super) fn choose(
        &self,
        maxima: &[f32],
        values: &[f32],
        stride: usize,
        first: usize,
        scales: &mut [u8],
    ) {
        let size = self.reader.scale_bytes;
        let scales = &mut scales[first * size..][..maxima.len() * size];
        match self.scheme.family() {
            Family::Exponent => self.exponents(maxima, scales),
            // An integer's range reaches one further below zero, so half of that is used too.
            _ if self.scheme.element().format().is_none() => {
                self.quotients(maxima, self.largest + 0.5, scales)
            }
            _ => self.quotients(maxima, self.largest, scales),
        }
        if self.rule == ScaleRule::Search {
            self.search(maxima, values, stride, scales);
        }
    }

    fn exponents(&self, maxima: &[f32], scales: &mut [u8]) {
        // Adding this to a magnitude's bits carries into its exponent where the rule adds one.
        let precision = self
            .scheme
            .element()
            .format()
            .map_or(self.scheme.element().bits() - 2, Format::mantissa_bits);
        let carry = match self.rule {
            ScaleRule::Even => 1 << (MANTISSA_BITS - 1 - precision),
            ScaleRule::Rceil => MANTISSA - (self.largest.to_bits() & MANTISSA),
            ScaleRule::Ceil => MANTISSA,
            _ => 0,
        };
        let top_exponent = (self.largest.to_bits() >> MANTISSA_BITS) as i32 - Format::F32.bias();
        let [smallest, largest] = self.code_range.map(i32::from);
        map(self.reader.level, maxima, scales, move |maximum| {
            let bits = maximum.to_bits() as i32;
            // Stretches the top binade of subnormals over exponent field 0.
            let normalized = bits + (bits - (1 << MANTISSA_BITS)).min(0);
            let code = (normalized.wrapping_add(carry as i32) >> MANTISSA_BITS) - top_exponent;
            select_unpredictable(
                maximum.is_finite(),
                code.max(smallest).min(largest),
                E8M0_NAN.into(),
            ) as u8
        });
    }

    fn quotients(&self, maxima: &[f32], divisor: f32, scales: &mut [u8]) {
        let mut quotients: PerBlock = [0.0; _];
        let (tensor_scale, smallest) = (self.reader.tensor_scale, self.smallest_scale);
        map(self.reader.level, maxima, &mut quotients, move |maximum| {
            let step = maximum / divisor;
            let scale = tensor_scale.map_or(step, |tensor_scale| tensor_scale.scale(step));
            if scale > smallest { scale } else { smallest }
        });
        self.encode.run(0, maxima.len(), cast_slice(&quotients), scales);
    }

    fn candidates(&self) -> impl Iterator<Item = Candidate> {
        let (neighbours, divisors): (&[i8], _) = match self.scheme.family() {
            Family::Exponent => (&[1, -1], 0..0),
            Family::TwoLevel => (&[-2, -1, 1, 2, 3, 4, 5, 6, 7], 0..0),
            Family::Float => (&[], 0..8_u8),
        };
        let divisors = divisors.map(|i| Candidate::Divisor(f32::from(49 + 2 * i) / 7.0));
        neighbours.iter().copied().map(Candidate::Neighbour).chain(divisors)
    }

    /// Replaces each of the default rule's `scales` by the first candidate with the least error.
    fn search(&self, maxima: &[f32], values: &[f32], stride: usize, scales: &mut [u8]) {
        let (count, level) = (maxima.len(), self.reader.level);
        let [mut steps, mut errors, mut least]: [PerBlock; 3] = [[0.0; _]; 3];
        let mut score = |scales: &[u8], errors: &mut PerBlock| {
            self.reader.read(scales, 0, &mut steps[..count]);
            fold_blocks(
                level,
                SquaredError { nearest: self.nearest, steps: &steps },
                values,
                stride,
                errors,
            );
        };
        score(scales, &mut least);

        let [mut default, mut trial] = [[0_u8; size_of::<PerBlock>()]; 2];
        let (default, trial) = (&mut default[..scales.len()], &mut trial[..scales.len()]);
        default.copy_from_slice(scales);
        let [smallest, largest] = self.code_range;
        for candidate in self.candidates() {
            match candidate {
                Candidate::Divisor(divisor) => self.quotients(maxima, divisor, trial),
                Candidate::Neighbour(offset) => {
                    let (up, down) = (offset.max(0) as u8, (-offset).max(0) as u8);
                    for (trial, default) in trial.iter_mut().zip(&*default) {
                        *trial = default
                            .saturating_add(up)
                            .saturating_sub(down)
                            .max(smallest)
                            .min(largest);
                    }
                }
            }
            score(trial, &mut errors);
            dispatch!(level, _ => match self.reader.scale_bytes {
                1 => keep_better::<u8, 1>(scales, &mut least, trial, &errors, u8::from_le_bytes, u8::to_le_bytes),
                2 => keep_better::<u16, 2>(scales, &mut least, trial, &errors, u16::from_le_bytes, u16::to_le_bytes),
                _ => keep_better::<u32, 4>(scales, &mut least, trial, &errors, u32::from_le_bytes, u32::to_le_bytes),
            });
        }
    }
}

/// A block that is not finite has a NaN error, which nothing betters.
#[inline(always)]
fn keep_better<T, const N: usize>(
    scales: &mut [u8],
    least: &mut PerBlock,
    trial: &[u8],
    errors: &PerBlock,
    read: impl Fn([u8; N]) -> T,
    write: impl Fn(T) -> [u8; N],
) {
    let codes = scales.as_chunks_mut().0.iter_mut().zip(trial.as_chunks().0);
    for ((scale, &trial), (least, &error)) in codes.zip(least.iter_mut().zip(errors)) {
        // Selecting whole integers, not branching, is what lets this vectorise.
        let better = error < *least;
        *scale = write(select_unpredictable(better, read(trial), read(*scale)));
        *least = select_unpredictable(better, error, *least);
    }
}
