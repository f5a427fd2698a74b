//! Checks a product, and decides its unit and the order of its sums.

use narrowcast::Element;

use crate::error::{Error, Result};
use crate::promotion::{Promotion, promotion};
use crate::selection::choose_unit;
use crate::unit::Arithmetic;
use crate::{Algorithm, Chip, Matmul, Matrix, Unit};

/// A product that can be computed.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub unit: &'static Unit,
    pub a: Matrix<'a>,
    pub b: Matrix<'a>,
    /// `None` if c goes through the unit with all of k.
    pub promotion: Option<Promotion>,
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

    /// The type whose exponents the unit aligns an operand by. A split unit widens FP8 first.
    pub(crate) fn seen_as(&self, matrix: &Matrix) -> Element {
        if self.unit.algorithm() == Algorithm::Split { Element::F16 } else { matrix.input() }
    }
}
