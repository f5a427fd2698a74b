//! What a layout says about a weight, and the checks that all of it fits together.

use narrowcast::{Block, Element, Scheme};

use super::plane::transposed_shape;
use super::{Groups, NestedScales, Offsets, Plane, Scaled, Scales, TensorScales};
use crate::container::{Tensor, TensorInfo, names};
use crate::error::Result;

/// A window is widened to whole blocks, so this bounds the memory that reading takes.
const WIDEST_BLOCK: u64 = 4096;

/// What codes stand for, if not for values of their own type.
#[derive(Clone, Copy)]
pub(crate) enum Codebook {
    NormalFloat,
    /// A value for each code.
    Table(&'static [f32]),
}

/// The parts of a quantized weight. [`new`](Self::new) takes those that every weight has.
pub(crate) struct Parts {
    pub name: String,
    pub codes: Plane,
    /// A grid for each matrix of codes. Bytes that scale floats are exponents.
    pub scales: Plane,
    /// Those that the layout allows. Without any, the scales' shape must leave no doubt.
    pub blocks: Vec<Block>,
    pub codebook: Option<Codebook>,
    pub offsets: Option<Offsets>,
    pub nested_scales: Option<NestedScales>,
    pub tensor_scales: Option<TensorScales>,
    /// The group of each column. Zero points are the only offsets that go with it.
    pub groups: Option<Tensor>,
    /// The shape that the codes fill, if they are one row through which the blocks run.
    pub unflattened: Option<Vec<u64>>,
    /// Whether the weight is the transpose of each matrix.
    pub transposed: bool,
    /// Tensors that only say how the weight is stored.
    pub descriptions: Vec<Tensor>,
}

impl Parts {
    pub(crate) fn new(name: &str, codes: Plane, scales: Plane, blocks: &[Block]) -> Self {
        Self {
            name: name.into(),
            codes,
            scales,
            blocks: blocks.into(),
            codebook: None,
            offsets: None,
            nested_scales: None,
            tensor_scales: None,
            groups: None,
            unflattened: None,
            transposed: false,
            descriptions: Vec::new(),
        }
    }

    /// Fails unless every window of the weight can be read within its tensors.
    pub(crate) fn assemble(self) -> Result<Scaled> {
        let codes = &self.codes;
        let scales = &self.scales;
        if codes.shape.len() < 2 || codes.count().min(codes.tensor.count()) == 0 {
            return Err(codes.tensor.error("it has scales, but is not a matrix with values"));
        }
        codes.check()?;
        // One scale can cover a whole stack.
        let matrix = if scales.count() == 1 { codes.matrix() } else { codes.extent() };
        let [_, width] = matrix;
        let (scheme_block, block) = find_block(scales, codes.matrix()[0], matrix, &self.blocks)?;
        let scheme = self.scheme(scheme_block, block).ok_or_else(|| {
            scales.tensor.error(format_args!(
                "{} scales on {} elements are not supported",
                scales.tensor.dtype.name(),
                codes.element
            ))
        })?;
        scales.check()?;
        let is_whole_bytes = || (block[1] * u64::from(scheme.element().bits())).is_multiple_of(8);
        if block[1] < width && (block[1] > WIDEST_BLOCK || !is_whole_bytes()) {
            let cause = format!("blocks of {} elements are not supported", block[1]);
            return Err(scales.tensor.error(cause));
        }
        self.check_offsets()?;
        self.check_tensor_scales(scheme)?;
        self.nested_scales.iter().try_for_each(|nested| nested.check(scales))?;
        let groups = match self.groups {
            Some(indices) if block[0] > 1 || self.tensor_scales.is_some() => {
                return Err(indices.error("only plain groups within rows can be reordered"));
            }
            Some(indices) => Some(Groups::new(indices, width, scales.extent()[1])?.into()),
            None => None,
        };

        let shape = self.unflattened.map_or_else(|| codes.shape.clone(), Into::into);
        let shape = if self.transposed { transposed_shape(&shape) } else { shape };
        Ok(Scaled {
            info: TensorInfo { shape, ..TensorInfo::new(&self.name, names(scheme.element()), &[]) },
            scheme,
            scales: Scales {
                code_bits: codes.element.bits(),
                plane: self.scales,
                element: scheme.scale(),
                nested: self.nested_scales.map(Box::new),
                offsets: self.offsets.map(Box::new),
            },
            codes: self.codes,
            tensor_scales: self.tensor_scales,
            groups,
            table: match self.codebook {
                Some(Codebook::Table(values)) => Some(values),
                _ => None,
            },
            descriptions: self.descriptions,
            transposed: self.transposed,
            matrix,
            block,
        })
    }

    fn scheme(&self, block: Block, [rows, columns]: [u64; 2]) -> Option<Scheme> {
        let element = self.codes.element;
        let is_float = element.format().is_some();
        let scale = match self.scales.element {
            _ if self.nested_scales.is_some() => Element::F32,
            Element::U8 | Element::F8E8M0FNU if is_float => Element::F8E8M0FNU,
            Element::F8E8M0FNU => return None,
            other => other,
        };
        let named = match (&self.offsets, self.codebook) {
            (None, Some(Codebook::NormalFloat)) => Scheme::NF4,
            (None, _) => return Scheme::new(element, scale, block).ok(),
            (Some(_), _) if element.is_signed() => return None,
            (Some(offsets), _) => {
                // The library has no codes of 1 or 7 bits, so those are read a bit wider.
                let affine = Scheme::ALL.iter().filter(|scheme| scheme.offset().is_some());
                let wide_enough = affine.filter(|x| x.element().bits() >= element.bits());
                let narrowest = wide_enough.min_by_key(|scheme| scheme.element().bits())?;
                narrowest.with_offset(offsets.kind()).ok()?
            }
        };
        let whole_matrix = Block::Tile { rows: rows as usize, columns: columns as usize };
        let block = if block == Block::Tensor { whole_matrix } else { block };
        named.with_scale(scale).and_then(|scheme| scheme.with_block(block)).ok()
    }

    fn check_offsets(&self) -> Result<()> {
        let Some(plane) = self.offsets.as_ref().and_then(Offsets::plane) else { return Ok(()) };
        let has_its_type = match self.offsets {
            Some(Offsets::Added(_)) => plane.element == self.scales.element,
            _ => [self.codes.element, Element::I8].contains(&plane.element),
        };
        if !has_its_type || plane.matrix() != self.scales.matrix() {
            return Err(plane.tensor.error(format_args!(
                "its type or shape does not go with that of '{}'",
                self.scales.tensor.name()
            )));
        }
        plane.check()
    }

    fn check_tensor_scales(&self, scheme: Scheme) -> Result<()> {
        let Some(TensorScales::Stored(tensor, _)) = &self.tensor_scales else {
            if scheme.has_tensor_scale() && self.tensor_scales.is_none() {
                let cause = "the global scale that goes with it is missing";
                return Err(self.scales.tensor.error(cause));
            }
            return Ok(());
        };
        // A stack can have one for each matrix, or for each half of two projections that are joined.
        let [height, _] = self.codes.extent();
        let stack = &self.codes.shape[..self.codes.shape.len() - 2];
        let shares_out_rows = match tensor.shape().strip_prefix(stack) {
            _ if tensor.count() == 1 => true,
            Some([] | [1] | [1, 1]) => true,
            Some([2]) => !stack.is_empty() && !self.transposed && height.is_multiple_of(2),
            _ => false,
        };
        if scheme.has_tensor_scale() && shares_out_rows && tensor.float_element().is_some() {
            return Ok(());
        }
        Err(tensor.error("a global scale must be one float for each matrix, over e4m3fn scales"))
    }
}

/// The block under which `rows` stacked rows have these scales, and its rows and columns within
/// the matrix.
fn find_block(
    scales: &Plane,
    rows: u64,
    [height, width]: [u64; 2],
    declared: &[Block],
) -> Result<(Block, [u64; 2])> {
    let [_, across] = scales.extent();
    // A ragged group could have several lengths, so only one that divides the row is inferred.
    let group = if width.is_multiple_of(across) { width / across } else { width } as usize;
    let usual = [Block::Tensor, Block::Row, Block::Group(group), Scheme::FP8_BLOCK.block()];
    let extent = |block: &Block| {
        let [block_rows, block_columns] = match *block {
            Block::Group(length) => [1, length as u64],
            Block::Row => [1, width],
            Block::Tile { rows, columns } => [rows as u64, columns as u64],
            _ => [height, width],
        };
        let is_empty = block_rows == 0 || block_columns == 0;
        (!is_empty).then_some((*block, [block_rows.min(height), block_columns.min(width)]))
    };
    let fits = |(_, block): &(Block, [u64; 2])| {
        width.div_ceil(block[1]) == across
            && scales.count() == rows / height * height.div_ceil(block[0]) * across
    };
    let mut fitting =
        if declared.is_empty() { &usual } else { declared }.iter().filter_map(extent).filter(fits);
    match fitting.next() {
        Some(first) if fitting.all(|other| other.1 == first.1) => Ok(first),
        found => {
            let fault =
                if found.is_some() { "fits several block sizes" } else { "fits no block size" };
            let shape = scales.tensor.shape();
            let cause = format!("its shape {shape:?} {fault} of a {height} × {width} weight");
            Err((scales.tensor.error(cause))
                .fix("Keep the checkpoint with its own config.json, which states the blocks."))
        }
    }
}
