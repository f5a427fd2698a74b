//! The sums that a kernel takes outside the unit, in `f32`: where k is cut for them.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::{Matmul, Matrix, Unit};

/// How k is cut into ranges, and each range into parts, which the unit sums from zero.
#[derive(Clone, Copy)]
pub(crate) struct Promotion {
    depth: usize,
    range_length: usize,
    part_length: usize,
}

impl Promotion {
    pub(crate) fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        cut(0..self.depth, self.range_length)
    }

    pub(crate) fn parts(self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        cut(range, self.part_length)
    }

    /// What lies of each part within `window`.
    pub(crate) fn segments(self, window: Range<usize>) -> Vec<Segment> {
        let mut segments = Vec::new();
        let mut start = window.start;
        while start < window.end {
            let in_range = start % self.range_length;
            let left_of_range = self.range_length - in_range;
            let left_of_part = left_of_range.min(self.part_length - in_range % self.part_length);
            let length = left_of_part.min(window.end - start);
            segments.push(Segment {
                k: start..start + length,
                ends_part: length == left_of_part,
                ends_range: length == left_of_range,
            });
            start += length;
        }
        segments
    }
}

/// What lies of one part within one window.
pub(crate) struct Segment {
    pub k: Range<usize>,
    pub ends_part: bool,
    pub ends_range: bool,
}

/// The last piece may be short.
pub(crate) fn cut(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range.step_by(length.max(1)).map(move |start| start..start.saturating_add(length).min(end))
}

/// `None` if c goes through the unit with all of k.
pub(crate) fn promotion(
    matmul: &Matmul,
    unit: &Unit,
    a: &Matrix,
    b: &Matrix,
) -> Result<Option<Promotion>> {
    let depth = a.columns;
    let block = unit.arithmetic.length;
    let split_k = matmul.split_k;
    let scale_lengths = || [a, b].into_iter().filter_map(Matrix::part_scale_length);
    if let Some(length) = scale_lengths().find(|length| !length.is_multiple_of(block)) {
        return Err(Error::new(format_args!(
            "a float scale covers {length} elements, but this unit adds {block} products at once; \
             use blocks of a multiple of {block}"
        )));
    }
    let promote_every = matmul.promote_every.or(scale_lengths().reduce(greatest_common_divisor));
    if let Some(part) = promote_every {
        if !part.is_multiple_of(block) {
            return Err(Error::new(format_args!(
                "promote_every is {part}, but must be a multiple of {block}, \
                 the products that this unit adds at once"
            )));
        }
        if let Some(length) = scale_lengths().find(|length| !length.is_multiple_of(part)) {
            return Err(Error::new(format_args!(
                "promote_every is {part}, but must divide {length}, the elements that share a \
                 float scale; {block} would work"
            )));
        }
    }
    // A range starts at a block, and no part may lie under two scales.
    let step = promote_every.filter(|_| scale_lengths().count() > 0).unwrap_or(block);
    if split_k > 1 && !(depth.is_multiple_of(split_k) && (depth / split_k).is_multiple_of(step)) {
        return Err(Error::new(format_args!(
            "split_k is {split_k}, but must cut the {depth} products into equal multiples of {step}"
        )));
    }
    let range_length = depth / split_k;
    let leaves_the_unit =
        promote_every.is_some() || split_k > 1 || a.has_float_scales() || b.has_float_scales();
    let part_length = promote_every.unwrap_or(range_length);
    Ok(leaves_the_unit.then_some(Promotion { depth, range_length, part_length }))
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
