//! Checks a product, and decides its unit and the order of its sums.

use std::fmt;
use std::ops::Range;

use narrowcast::Element;

use crate::error::{Error, Result, list};
use crate::unit::{Arithmetic, BlockScale};
use crate::{Chip, Matmul, Matrix, Unit};

/// A product that can be computed.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub unit: &'static Unit,
    pub a: Matrix<'a>,
    pub b: Matrix<'a>,
    /// `None` if c goes through the unit with all of k.
    pub promotion: Option<Promotion>,
}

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

impl<'a> Plan<'a> {
    pub(crate) fn new(
        matmul: &Matmul,
        a: Matrix<'a>,
        b: Matrix<'a>,
        accumulator: Element,
        results: usize,
    ) -> Result<Self> {
        let unit = choose_unit(matmul, &a, &b, accumulator)?;
        if a.columns != b.columns {
            return Err(Error::new(format_args!(
                "the rows of a have {} elements and those of b {}, but both must run along k",
                a.columns, b.columns
            )));
        }
        if a.rows.checked_mul(b.rows) != Some(results) {
            return Err(Error::new(format_args!(
                "d has {results} elements, but must have {} × {}",
                a.rows, b.rows
            )));
        }
        if matmul.split_k == 0 || matmul.promote_every == Some(0) {
            return Err(Error::new("split_k and promote_every must be at least 1"));
        }
        let promotion =
            if unit.chip == Chip::Exact { None } else { promotion(matmul, unit, &a, &b)? };
        Ok(Self { unit, a, b, promotion })
    }

    pub(crate) fn arithmetic(&self) -> Arithmetic {
        self.unit.arithmetic
    }
}

fn promotion(matmul: &Matmul, unit: &Unit, a: &Matrix, b: &Matrix) -> Result<Option<Promotion>> {
    let (depth, block, split_k) = (a.columns, unit.arithmetic.length, matmul.split_k);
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

pub(crate) fn choose_unit(
    matmul: &Matmul,
    a: &Matrix,
    b: &Matrix,
    accumulator: Element,
) -> Result<&'static Unit> {
    let chip = matmul.chip;
    let of_chip = Unit::all().iter().filter(|unit| unit.chip == chip);
    let is_asked_for =
        |unit: &&Unit| matmul.instruction.is_none_or(|asked| unit.instruction == Some(asked));
    let takes = |unit: &Unit, matrix: &Matrix| {
        chip == Chip::Exact
            || unit.inputs.contains(&matrix.input()) && unit.scale == matrix.block_scale()
    };
    let takes_both = |unit: &&Unit| takes(unit, a) && takes(unit, b);
    let asked_for = of_chip.clone().filter(is_asked_for);
    let mut fitting = asked_for.clone().filter(takes_both);
    if let Some(unit) = fitting.find(|unit| unit.accumulator() == accumulator) {
        return Ok(unit);
    }

    let instructions = || list(of_chip.clone().filter_map(Unit::instruction), ", ");
    let name = matmul.instruction.map_or(chip.to_string(), |asked| format!("{asked} on {chip}"));
    let operands = format!("{} by {}", Operand(a), Operand(b));
    Err(Error::new(match matmul.instruction {
        Some(_) if chip == Chip::Exact => "exact has no instructions; leave that out".into(),
        Some(asked) if asked_for.clone().count() == 0 => {
            format!("there is no model of {asked} on {chip}, only of {}", instructions())
        }
        _ if asked_for.clone().any(|unit| takes_both(&unit)) => {
            format!("{name} accumulates {operands} in float32 only")
        }
        _ => {
            let inputs = asked_for.map(|unit| {
                let elements = list(unit.inputs.iter(), " or ");
                let carrier =
                    if unit.inputs == [Element::TF32] { ", given as float32" } else { "" };
                format!("{elements}{carrier}{}", Scaled(unit.scale))
            });
            format!(
                "{name} cannot multiply {operands}. Both must be one of: {}. \
                 The chip exact takes any operands",
                list(inputs, "; ")
            )
        }
    }))
}

struct Operand<'a>(&'a Matrix<'a>);

impl fmt::Display for Operand<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.0.element, Scaled(self.0.block_scale()))
    }
}

struct Scaled(Option<BlockScale>);

impl fmt::Display for Scaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(BlockScale { element, length }) = self.0 else { return Ok(()) };
        write!(f, " (a {element} scale for each {length})")
    }
}
