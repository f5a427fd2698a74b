//! An operand, and what its codes and scales mean.

use std::ops::Range;

use bytemuck::NoUninit;
use narrowcast::{Block, Element, Offset, QuantizedView, Scalar, TensorScale};

use crate::error::{Error, Result};
use crate::table::{FP4_SCALES, MX};
use crate::unit::BlockScale;

/// A borrowed row-major matrix, whose rows run along k: a is M × K, and b is N × K.
///
/// That is how matrix units take both operands, and how weights are stored and quantized.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    pub(crate) element: Element,
    pub(crate) codes: &'a [u8],
    /// The bits from one code to the next.
    pub(crate) stride: usize,
    pub(crate) quantized: Option<QuantizedView<'a>>,
    /// How many rows of the buffers come before this matrix.
    pub(crate) first_row: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl<'a> Matrix<'a> {
    /// Views `values`. To a chip, `f32` means tf32: it ignores the 13 lowest bits.
    ///
    /// # Errors
    ///
    /// As for [`from_bytes`](Self::from_bytes).
    pub fn new<T: Scalar + NoUninit>(values: &'a [T], rows: usize, columns: usize) -> Result<Self> {
        Self::from_bytes(T::ELEMENT, bytemuck::cast_slice(values), rows, columns)
    }

    /// Views the unpacked, little-endian codes of a type that is known at run time.
    ///
    /// # Errors
    ///
    /// If there are not `rows` × `columns` elements, or they are 64-bit integers.
    pub fn from_bytes(
        element: Element,
        codes: &'a [u8],
        rows: usize,
        columns: usize,
    ) -> Result<Self> {
        if element.format().is_none() && element.bits() > 32 {
            return Err(Error::new(format_args!(
                "a matrix of {element} is not supported; use floats, or integers of up to 32 bits"
            )));
        }
        let size = element.bytes();
        if rows.checked_mul(columns).and_then(|count| count.checked_mul(size)) != Some(codes.len())
        {
            return Err(Error::new(format_args!(
                "{} bytes are not {rows} × {columns} elements of {element}",
                codes.len()
            )));
        }
        Ok(Self { element, codes, stride: 8 * size, quantized: None, first_row: 0, rows, columns })
    }

    /// Views a quantized tensor. [`Matmul`](crate::Matmul) says where its scales apply.
    pub fn quantized(view: QuantizedView<'a>) -> Self {
        let layout = view.layout();
        let element = layout.scheme().element();
        Self {
            element,
            codes: view.elements(),
            stride: element.bits() as usize,
            quantized: Some(view),
            first_row: 0,
            rows: layout.count().checked_div(layout.row_length()).unwrap_or(0),
            columns: layout.row_length(),
        }
    }

    /// The numbers of rows and of columns.
    pub const fn shape(&self) -> [usize; 2] {
        [self.rows, self.columns]
    }

    /// Some of the rows, such as one matrix of a batch.
    ///
    /// # Errors
    ///
    /// If the matrix lacks those rows.
    pub fn rows(&self, rows: Range<usize>) -> Result<Self> {
        if rows.start > rows.end || rows.end > self.rows {
            return Err(Error::new(format_args!(
                "the rows {rows:?} are not within the matrix's 0..{}",
                self.rows
            )));
        }
        Ok(Self { first_row: self.first_row + rows.start, rows: rows.len(), ..*self })
    }

    /// The type that a chip sees.
    pub(crate) fn input(&self) -> Element {
        if self.element == Element::F32 { Element::TF32 } else { self.element }
    }

    /// The position of an element in the buffer.
    pub(crate) fn index(&self, row: usize, k: usize) -> usize {
        (self.first_row + row) * self.columns + k
    }

    pub(crate) fn code(&self, row: usize, k: usize) -> u64 {
        read_code(self.codes, self.index(row, k), self.stride)
    }

    /// The scales, if they are of a kind that a block-scaled instruction takes.
    pub(crate) fn block_scale(&self) -> Option<BlockScale> {
        let scheme = self.quantized?.layout().scheme();
        let Block::Group(length) = scheme.block() else { return None };
        let scale = BlockScale { element: scheme.scale(), length };
        let is_fp4 = self.element == Element::F4E2M1FN;
        (scale == MX || is_fp4 && FP4_SCALES.contains(&scale)).then_some(scale)
    }

    /// The rows and the columns that share a scale.
    pub(crate) fn block_shape(&self) -> [usize; 2] {
        match self.quantized.map(|view| view.layout().scheme().block()) {
            Some(Block::Group(length)) => [1, length],
            Some(Block::Tile { rows, columns }) => [rows, columns],
            Some(Block::Row) => [1, usize::MAX],
            _ => [usize::MAX; 2],
        }
    }

    /// The scale of an element's block, or 1.
    pub(crate) fn scale(&self, row: usize, k: usize) -> f64 {
        self.quantized.map_or(1.0, |view| self.block_entry(view, row, k, 0))
    }

    /// Entry 0 of an element's block is its scale, and entry 1 any offset.
    fn block_entry(&self, view: QuantizedView<'_>, row: usize, k: usize, entry: usize) -> f64 {
        let scheme = view.layout().scheme();
        let [height, width] = self.block_shape();
        let block = (self.first_row + row) / height * view.layout().scale_shape()[1] + k / width;
        let entries = 1 + usize::from(scheme.offset().is_some());
        let stride = 8 * scheme.scale().bytes();
        scheme.scale().decode(read_code(view.scales(), block * entries + entry, stride))
    }

    /// The multiplier of the whole tensor, or 1.
    pub(crate) fn tensor_scale(&self) -> f32 {
        match self.quantized.and_then(|view| view.tensor_scale()) {
            Some(TensorScale::Divisor(divisor)) => 1.0 / divisor,
            scale => scale.map_or(1.0, TensorScale::value),
        }
    }

    /// Whether there are scales that no instruction applies.
    pub(crate) fn has_float_scales(&self) -> bool {
        self.quantized.is_some() && (self.block_scale().is_none() || self.tensor_scale() != 1.0)
    }

    /// The products after which such a scale changes, if it does.
    pub(crate) fn part_scale_length(&self) -> Option<usize> {
        let [_, width] = self.block_shape();
        (self.block_scale().is_none() && width < self.columns).then_some(width)
    }

    /// The factor of the part that starts at `k`: a float scale that changes along the row, or 1.
    pub(crate) fn part_scale(&self, row: usize, k: usize) -> f32 {
        if self.part_scale_length().is_some() { self.scale(row, k) as f32 } else { 1.0 }
    }

    /// The factor of a whole row: the float scales that do not change along it.
    pub(crate) fn row_scale(&self, row: usize) -> f32 {
        let is_applied = self.block_scale().is_some() || self.part_scale_length().is_some();
        self.tensor_scale() * if is_applied { 1.0 } else { self.scale(row, 0) as f32 }
    }

    /// Some of a row's values, without error. But a scheme with offsets gives them as it
    /// dequantizes, and a tensor scale that divides counts as its reciprocal in `f32`.
    pub(crate) fn exact_row(&self, row: usize, k: Range<usize>) -> Vec<f64> {
        let codes = k.clone().map(|k| self.code(row, k));
        let Some(view) = self.quantized else {
            return codes.map(|code| self.element.decode(code)).collect();
        };
        let scheme = view.layout().scheme();
        let is_mx_integer = self.element.format().is_none() && scheme.scale() == MX.element;
        let unit = if is_mx_integer { 4.0 / f64::from(1 << self.element.bits()) } else { 1.0 };
        let value = |(k, code): (usize, u64)| {
            let element = match scheme.codebook() {
                Some(codebook) => f64::from(codebook[code as usize]),
                None => self.element.decode(code) * unit,
            };
            let scale = self.scale(row, k);
            let offset = || self.block_entry(view, row, k, 1) as f32;
            match scheme.offset() {
                // No scheme's three factors have more than 48 bits together.
                None => element * scale * f64::from(self.tensor_scale()),
                Some(Offset::ZeroPoint) => ((element as f32 - offset()) * scale as f32).into(),
                Some(_) => (element as f32 * scale as f32 + offset()).into(),
            }
        };
        k.zip(codes).map(value).collect()
    }
}

/// The `index`th of the codes that lie `stride` bits apart.
fn read_code(bytes: &[u8], index: usize, stride: usize) -> u64 {
    // Eight codes take `stride` whole bytes, and counting so cannot overflow.
    let bit = index % 8 * stride;
    let bytes = &bytes[index / 8 * stride + bit / 8..][..(bit % 8 + stride).div_ceil(8)];
    let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    word >> (bit % 8) & u64::MAX >> (64 - stride)
}
