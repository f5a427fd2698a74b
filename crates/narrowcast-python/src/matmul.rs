//! Batches of matrix products.

use std::ops::Range;

use bytemuck::{Pod, try_cast_slice, try_cast_slice_mut};
use narrowcast::F16;
use narrowcast_mma::{Accumulator, Chip, Matmul, Matrix, Unit};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use rayon::prelude::*;

use crate::arguments::{integer, value_error};
use crate::blocks::Scheme;
use crate::buffers::{Array, read, write};
use crate::element::Element;
use crate::runner::Runner;

/// Each call into the library decodes its rows and columns anew. To repay that before the next look
/// for Ctrl-C, a call takes a strip of columns with about this many elements of b,
const STRIP_ELEMENTS: usize = 1 << 21;
/// and at least this many rows and columns.
const LEAST_SIDE: usize = 32;

/// The matrices of a batch, one under another, with k along their rows.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Operand<'py> {
    codes: Array<'py>,
    element: Element,
    /// The numbers of matrices, of rows in each, and of columns.
    shape: [usize; 3],
    /// The scheme, the scales and the tensor scale.
    blocks: Option<(Bound<'py, Scheme>, Array<'py>, Option<f32>)>,
}

impl Operand<'_> {
    fn matrix<'a>(&self, codes: &'a [u8], scales: Option<&'a [u8]>) -> PyResult<Matrix<'a>> {
        let [matrices, rows, depth] = self.shape;
        let rows = matrices.saturating_mul(rows);
        let (Some((scheme, _, tensor_scale)), Some(scales)) = (&self.blocks, scales) else {
            let matrix = Matrix::from_bytes(self.element.0, codes, rows, depth);
            return matrix.map_err(|error| PyTypeError::new_err(error.to_string()));
        };
        let count = rows.saturating_mul(depth);
        scheme.get().view([codes, scales], *tensor_scale, count, depth).map(Matrix::quantized)
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options<'py> {
    chip: String,
    instruction: Option<String>,
    promote_every: Bound<'py, PyAny>,
    split_k: Bound<'py, PyAny>,
    threads: Bound<'py, PyAny>,
}

/// `pairs` are uintp: for each product, which matrix of a and which of b. `d` holds c at first.
#[pyfunction]
pub(crate) fn matmul(
    a: Operand<'_>,
    b: Operand<'_>,
    pairs: Array<'_>,
    d: (Array<'_>, Element),
    options: Options<'_>,
) -> PyResult<()> {
    let chip: Chip = options.chip.parse().map_err(value_error)?;
    let instruction =
        options.instruction.map(|name| name.parse()).transpose().map_err(value_error)?;
    let mut matmul = Matmul::new(chip).split_k(integer("split_k", &options.split_k)?);
    if let Some(instruction) = instruction {
        matmul = matmul.instruction(instruction);
    }
    if let Some(products) = integer("promote_every", &options.promote_every)? {
        matmul = matmul.promote_every(products);
    }

    let codes = [read(&a.codes)?, read(&b.codes)?];
    let [a_scales, b_scales] =
        [&a, &b].map(|operand| operand.blocks.as_ref().map(|blocks| read(&blocks.1)));
    let scales = [a_scales.transpose()?, b_scales.transpose()?];
    let pairs = read(&pairs)?;
    let batch = Batch {
        matmul,
        a: a.matrix(&codes[0], scales[0].as_deref())?,
        b: b.matrix(&codes[1], scales[1].as_deref())?,
        rows: a.shape[1],
        columns: b.shape[1],
        strip: (STRIP_ELEMENTS / a.shape[2].max(1))
            .clamp(LEAST_SIDE, 512)
            .next_multiple_of(LEAST_SIDE),
        pairs: try_cast_slice(&pairs).map_err(value_error)?,
    };
    let (d, Element(accumulator)) = d;
    // Types that no unit takes are a `TypeError`. An instruction that the chip lacks is left to the
    // product, where it is a `ValueError`.
    let has_instruction = |unit: &Unit| unit.chip() == chip && unit.instruction() == instruction;
    if instruction.is_none() || Unit::all().iter().any(has_instruction) {
        let unit = matmul.unit(batch.a, batch.b, accumulator);
        unit.map_err(|error| PyTypeError::new_err(error.to_string()))?;
    }
    match accumulator {
        narrowcast::Element::F16 => batch.run::<F16>(&options.threads, &mut write(&d)?),
        _ => batch.run::<f32>(&options.threads, &mut write(&d)?),
    }
}

struct Batch<'a> {
    matmul: Matmul,
    a: Matrix<'a>,
    b: Matrix<'a>,
    /// Those of one product.
    rows: usize,
    columns: usize,
    /// The columns of a strip.
    strip: usize,
    pairs: &'a [[usize; 2]],
}

/// Some rows of one strip of one product.
struct Patch {
    product: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Batch<'_> {
    fn run<T: Accumulator + Pod>(&self, threads: &Bound<'_, PyAny>, d: &mut [u8]) -> PyResult<()> {
        let d: &mut [T] = try_cast_slice_mut(d).map_err(value_error)?;
        if self.pairs.len().saturating_mul(self.rows).saturating_mul(self.columns) != d.len() {
            return Err(value_error("the result does not have the size of the products"));
        }
        // An empty product checks the options, even if there is nothing to compute.
        let none = Patch { product: 0, rows: 0..0, columns: 0..0 };
        self.multiply::<T>([0, 0], &none, &mut [], false)?;

        // The work is counted in multiply-adds, and cut between the rows of strips.
        let lines = self.pairs.len() * self.columns.div_ceil(self.strip) * self.rows;
        let line_cost = self.columns.clamp(1, self.strip).saturating_mul(self.a.shape()[1].max(1));
        let cost =
            lines.checked_mul(line_cost).ok_or_else(|| value_error("the product is too large"))?;
        let runner = Runner::new(threads, cost)?;
        let is_parallel = runner.is_parallel();
        runner.run(line_cost * self.rows.clamp(1, LEAST_SIDE).min(lines.max(1)), |piece| {
            let patches = self.patches(piece.start / line_cost..piece.end / line_cost);
            let compute = |patch: &Patch| {
                let mut results =
                    self.spans(patch).map(|span| &d[span]).collect::<Vec<_>>().concat();
                // A small patch is one of many, which keep the threads busy.
                let is_large = patch.rows.len() * line_cost >= 1 << 18;
                self.multiply(
                    self.pairs[patch.product],
                    patch,
                    &mut results,
                    is_parallel && is_large,
                )?;
                Ok(results)
            };
            let results: PyResult<Vec<_>> = match is_parallel {
                true => patches.par_iter().map(compute).collect(),
                false => patches.iter().map(compute).collect(),
            };
            for (patch, results) in patches.iter().zip(results?) {
                for (span, row) in self.spans(patch).zip(results.chunks(patch.columns.len())) {
                    d[span].copy_from_slice(row);
                }
            }
            Ok(())
        })
    }

    /// Lines count through the rows, then the strips, then the products.
    fn patches(&self, mut lines: Range<usize>) -> Vec<Patch> {
        let strips = self.columns.div_ceil(self.strip);
        let mut patches = Vec::new();
        while !lines.is_empty() {
            let (strip, first_row) = (lines.start / self.rows, lines.start % self.rows);
            let first_column = strip % strips * self.strip;
            let rows = first_row..self.rows.min(first_row + lines.len());
            lines.start += rows.len();
            let columns = first_column..self.columns.min(first_column + self.strip);
            patches.push(Patch { product: strip / strips, rows, columns });
        }
        patches
    }

    /// Where each row of a patch lies in the whole result.
    fn spans(&self, patch: &Patch) -> impl Iterator<Item = Range<usize>> {
        let start = |row| (patch.product * self.rows + row) * self.columns;
        patch
            .rows
            .clone()
            .map(move |row| start(row) + patch.columns.start..start(row) + patch.columns.end)
    }

    fn multiply<T: Accumulator>(
        &self,
        [a_index, b_index]: [usize; 2],
        patch: &Patch,
        d: &mut [T],
        is_parallel: bool,
    ) -> PyResult<()> {
        let shifted = |range: &Range<usize>, by: usize| range.start + by..range.end + by;
        let a = self.a.rows(shifted(&patch.rows, a_index * self.rows)).map_err(value_error)?;
        let b =
            self.b.rows(shifted(&patch.columns, b_index * self.columns)).map_err(value_error)?;
        let multiply =
            if is_parallel { Matmul::par_multiply_transposed } else { Matmul::multiply_transposed };
        multiply(&self.matmul, a, b, d).map_err(value_error)
    }
}
