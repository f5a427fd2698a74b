//! A quantized weight: the one description that every layout is read into.
//!
//! A layout says where its codes and scales lie, each as a [`Plane`], and lists them in [`Parts`].
//! Reading undoes the planes' arrangements, which leaves the library's own form of blocks, and the
//! library decodes that. Only weights that have no such form are decoded here.

mod decode;
mod groups;
mod parts;
mod plane;
mod rearrange;
mod scales;

use std::ops::Range;

use narrowcast::{Block, Quantized, Scheme};

pub(crate) use parts::{Codebook, Parts};
pub(crate) use plane::{Plane, Recode, SWIZZLE_TILE};
pub(crate) use scales::{DAMAGED, NestedScales, Offsets, TensorScales};

use groups::Groups;
use scales::Scales;

use super::{Blocks, Input};
use crate::container::{Tensor, TensorInfo};
use crate::error::{Error, Result};
use crate::io::{CHUNK, Reader, Window};

#[derive(Clone)]
pub(crate) struct Scaled {
    /// The weight that the tensors stand for.
    pub info: TensorInfo,
    /// The form of its blocks, if it [has any](Self::has_blocks), and otherwise the nearest one.
    pub scheme: Scheme,
    codes: Plane,
    scales: Scales,
    tensor_scales: Option<TensorScales>,
    groups: Option<Box<Groups>>,
    /// The value of each code, where the scheme's element is not that.
    table: Option<&'static [f32]>,
    descriptions: Vec<Tensor>,
    transposed: bool,
    /// The rows of one stacked matrix of codes, and the codes in a row.
    matrix: [u64; 2],
    /// The rows and columns of a block, within that matrix.
    block: [u64; 2],
}

impl Scaled {
    /// The tensor that holds the codes.
    pub(crate) fn elements(&self) -> &Tensor {
        &self.codes.tensor
    }

    /// The tensors, other than the elements, that it is made of.
    pub(crate) fn scale_tensors(&self) -> impl Iterator<Item = &Tensor> {
        (self.scales.tensors())
            .chain(self.tensor_scales.iter().filter_map(TensorScales::tensor))
            .chain(self.groups.iter().map(|groups| &groups.indices))
            .chain(&self.descriptions)
    }

    /// Whether the weight is the transpose of each matrix of blocks.
    pub(crate) fn is_transposed(&self) -> bool {
        self.transposed
    }

    /// The matrices of blocks themselves, if the weight is their transpose.
    pub(super) fn untransposed(&self) -> Option<Self> {
        let (&[ref stack @ .., rows, columns], true) = (self.info.shape(), self.transposed) else {
            return None;
        };
        let shape = [stack, &[columns, rows]].concat().into();
        let info = TensorInfo { shape, ..self.info.clone() };
        Some(Self { info, transposed: false, ..self.clone() })
    }

    /// How many rows a window should have to be quick to read.
    pub(crate) fn window_rows(&self) -> u64 {
        if self.transposed || self.codes.lies_down_columns() { 256 } else { 1 }
    }

    /// Fails if a scale or an offset is not finite.
    pub(crate) fn check_scales(&self, input: &mut Input) -> Result<()> {
        self.scales.check(&mut input.reader)
    }

    /// The scheme of a whole stack as one matrix, in which a block must not reach from one of its
    /// matrices into the next.
    pub(crate) fn whole_scheme(&self) -> Scheme {
        let [rows, columns] = self.block.map(|extent| extent as usize);
        let lies_in_a_row = matches!(self.scheme.block(), Block::Row | Block::Group(_));
        if lies_in_a_row || self.info.count() == self.matrix[0] * self.matrix[1] {
            return self.scheme;
        }
        self.scheme.with_block(Block::Tile { rows, columns }).expect("a weight has values")
    }

    /// Whether [`read_blocks`](Self::read_blocks) gives the weight itself. The first call reads the
    /// indices of its groups, if it has any.
    pub(crate) fn has_blocks(&self) -> bool {
        !self.transposed && self.obstacle_to_blocks().is_none()
    }

    /// Why the library cannot hold the matrix of blocks as one tensor.
    fn obstacle_to_blocks(&self) -> Option<&'static str> {
        let [height, width] = self.matrix;
        let is_stack = self.info.count() > height * width;
        if self.is_flat() {
            Some("its blocks reach from one row into the next")
        } else if !(width * u64::from(self.scheme.element().bits())).is_multiple_of(8) {
            Some("its rows are no whole bytes")
        } else if is_stack && !height.is_multiple_of(self.block[0]) {
            Some("its tiles do not fill its matrices")
        } else if self.tensor_scales.as_ref().is_some_and(|scales| scales.count() > 1) {
            Some("it has several tensor scales")
        } else if self.table.is_some() {
            Some("no scheme has the values of its codes")
        } else {
            self.reordered_groups().map(|_| "its groups are reordered")
        }
    }

    /// The length of the weight's rows, before any transposition.
    fn row_length(&self) -> u64 {
        let shape = self.info.shape();
        shape[shape.len() - 1 - usize::from(self.transposed)]
    }

    /// Whether all the weight's codes form one row, through which the blocks run.
    fn is_flat(&self) -> bool {
        self.row_length() != self.matrix[1]
    }

    fn reordered_groups(&self) -> Option<&Groups> {
        self.groups.as_deref().filter(|groups| !groups.are_in_order(self.block[1]))
    }

    /// The codes of a window that starts at a whole byte, and the scales of each block that it
    /// touches. The weight must [have blocks](Self::has_blocks).
    pub(crate) fn read_blocks<'a>(
        &self,
        window: &Window,
        input: &'a mut Input,
    ) -> Result<Blocks<'a>> {
        let Input { reader, elements, scales, .. } = input;
        self.codes.read(window, self.scheme.element(), reader, elements)?;
        self.scales.read(&window.in_blocks(self.block), reader, scales)?;
        let tensor_scale = self.tensor_scales.as_ref().map(|scales| scales.read(0, reader));
        Ok(Blocks { elements, scales, tensor_scale: tensor_scale.transpose()? })
    }

    /// The whole matrix of blocks.
    pub(crate) fn read_whole(&self) -> Result<Quantized> {
        if let Some(cause) = self.obstacle_to_blocks() {
            return Err(self.elements().error(cause).fix("Read its values."));
        }
        let count = usize::try_from(self.info.count()).map_err(|_| Error::out_of_memory())?;
        let layout = self.whole_scheme().layout(count, self.matrix[1] as usize);
        let layout = layout.map_err(|error| self.elements().error(error))?;

        let reader = &mut Reader::default();
        let elements = join_bands(self.codes.matrix(), layout.element_bytes(), |window, bytes| {
            self.codes.read(window, self.scheme.element(), reader, bytes)
        })?;
        let scales = join_bands(self.scales.grid(), layout.scale_bytes(), |window, bytes| {
            self.scales.read(window, reader, bytes)
        })?;
        let tensor_scale = self.tensor_scales.as_ref().map(|scales| scales.read(0, reader));
        Quantized::new(layout, elements, scales, tensor_scale.transpose()?)
            .map_err(|error| self.elements().error(error))
    }
}

/// The `size` bytes of a matrix, read some whole rows at a time.
fn join_bands(
    [rows, width]: [u64; 2],
    size: usize,
    mut read: impl FnMut(&Window, &mut Vec<u8>) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut whole = Vec::new();
    whole.try_reserve_exact(size).map_err(|_| Error::out_of_memory())?;
    let mut band = Vec::new();
    for rows in split(0..rows, (8 * CHUNK / width).max(1)) {
        read(&Window { rows, columns: 0..width }, &mut band)?;
        whole.extend_from_slice(&band);
    }
    Ok(whole)
}

/// Cuts a range at each multiple of `step`.
fn split(range: Range<u64>, step: u64) -> impl Iterator<Item = Range<u64>> {
    (range.start / step..range.end.div_ceil(step))
        .map(move |index| range.start.max(index * step)..range.end.min((index + 1) * step))
}
