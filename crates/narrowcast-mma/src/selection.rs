//! Finds the unit for a product, or says what the chip would take.

use std::fmt;

use narrowcast::Element;

use crate::error::{Error, Result, list};
use crate::unit::BlockScale;
use crate::{Chip, Matmul, Matrix, Unit};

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
    let fitting = asked_for.clone().filter(takes_both);
    if let Some(unit) = fitting.clone().find(|unit| unit.accumulator() == accumulator) {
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
        _ if fitting.clone().count() > 0 => {
            let accumulators = list(fitting.map(Unit::accumulator), " or ");
            format!("{name} accumulates {operands} in {accumulators} only")
        }
        _ => {
            let inputs = asked_for.map(|unit| {
                let elements = list(unit.inputs.iter(), " or ");
                let given_as =
                    if unit.inputs == [Element::TF32] { ", given as float32" } else { "" };
                format!("{elements}{given_as}{}", Scaled(unit.scale))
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
