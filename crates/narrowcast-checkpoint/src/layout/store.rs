//! How a layout writes codes and scales.

use narrowcast::{Block, Element, Scheme, TensorScale};

use crate::container::{Checkpoint, TensorInfo, names};
use crate::error::Result;
use crate::io::{Sink, Window};
use crate::model::Selection;
use crate::values::Blocks;

pub(crate) trait Store: Sync {
    /// The tensors that stand for a weight.
    fn tensors(&self, weight: &Encoding) -> Vec<TensorInfo>;

    /// Writes a window of a weight to those tensors.
    fn write(
        &self,
        weight: &Encoding,
        window: &Window,
        blocks: Blocks<'_>,
        sink: &Sink<'_>,
    ) -> Result<()>;

    /// Tells a loader what was done, in the config or the metadata.
    fn record(&self, checkpoint: &mut Checkpoint, selection: &Selection);

    /// NVFP4's tensor scale for this largest magnitude. `None` if the layout has no place for one,
    /// so that it is 1.
    fn tensor_scale(&self, largest_magnitude: f32) -> Option<TensorScale>;

    /// The type of float scales, if the layout allows only one.
    fn scale_type(&self) -> Option<Element> {
        None
    }

    /// The rows and columns that windows must be multiples of, up to the matrix's edges.
    fn unit(&self, _: Scheme) -> [u64; 2] {
        [1, 8]
    }
}

/// A weight as it is to be stored.
pub(crate) struct Encoding {
    /// The name and shape of its values. Leading dimensions count as rows.
    pub info: TensorInfo,
    /// With the type that its scales have.
    pub scheme: Scheme,
    /// The tensor scale of the layer's input, if that is quantized to NVFP4 too.
    pub input_scale: Option<TensorScale>,
    /// Whether the user asks for the layer's input to be quantized.
    pub activations: bool,
}

impl Encoding {
    /// The rows and columns of a block.
    pub(crate) fn block(&self) -> [u64; 2] {
        let matrix = self.info.matrix();
        match self.scheme.block() {
            Block::Group(size) => [1, size as u64],
            Block::Tile { rows, columns } => [rows as u64, columns as u64],
            Block::Row => [1, matrix[1]],
            _ => matrix,
        }
    }

    /// The rows and columns of its scales.
    pub(super) fn grid(&self) -> [u64; 2] {
        let block = self.block();
        [0, 1].map(|axis| self.info.matrix()[axis].div_ceil(block[axis]))
    }

    /// The type under which scales are stored: that of MX scales is a plain byte.
    pub(super) fn stored_scale(&self) -> Element {
        match self.scheme.scale() {
            Element::F8E8M0FNU => Element::U8,
            scale => scale,
        }
    }

    /// A tensor of the weight's module.
    pub(super) fn tensor(&self, last: &str, element: Element, shape: &[u64]) -> TensorInfo {
        let name = format!("{}.{last}", self.info.module_and_last().0);
        TensorInfo::new(&name, names(element), shape)
    }

    /// The weight's shape, with rows of this length.
    pub(super) fn shape_with(&self, row_length: u64) -> Vec<u64> {
        [&self.info.shape[..self.info.shape.len() - 1], &[row_length]].concat()
    }

    /// The tensor that holds the codes as they are, in words of the type `word`.
    pub(super) fn codes(&self, last: &str, word: Element) -> TensorInfo {
        self.tensor(last, word, &self.shape_with(self.row_bytes() / word.bytes() as u64))
    }

    /// Writes a window's codes to the first tensor.
    pub(super) fn write_codes(&self, window: &Window, codes: &[u8], sink: &Sink<'_>) -> Result<()> {
        sink.scatter(0, self.row_bytes(), &window.in_bytes(self.scheme.element().bits()), codes)
    }

    /// Writes one number for each of a window's blocks to the `output`th tensor. Windows that
    /// share a block write the same bytes.
    pub(super) fn write_scales(
        &self,
        output: usize,
        window: &Window,
        scales: &[u8],
        sink: &Sink<'_>,
    ) -> Result<()> {
        let scale = self.scheme.scale();
        let grid = window.in_blocks(self.block()).in_bytes(scale.bits());
        sink.scatter(output, self.grid()[1] * scale.bytes() as u64, &grid, scales)
    }

    fn row_bytes(&self) -> u64 {
        self.info.matrix()[1] * u64::from(self.scheme.element().bits()) / 8
    }
}

/// The number that block scales are multiplied by. A divisor's reciprocal is rounded.
pub(crate) fn multiplier(scale: TensorScale) -> f32 {
    match scale {
        TensorScale::Divisor(divisor) => divisor.recip(),
        _ => scale.value(),
    }
}

/// The number that block scales are divided by. A multiplier's reciprocal is rounded.
pub(crate) fn divisor(scale: TensorScale) -> f32 {
    match scale {
        TensorScale::Divisor(divisor) => divisor,
        _ => scale.value().recip(),
    }
}
