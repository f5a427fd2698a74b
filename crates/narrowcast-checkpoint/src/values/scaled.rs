//! A quantized weight: the one description that every layout is read into.

use bytemuck::Pod;
use narrowcast::{Block, Cast, Element, Quantized, QuantizedView, Scalar, Scheme, TensorScale};

use super::{Blocks, Input};
use crate::container::{Tensor, TensorInfo, names};
use crate::error::{Error, Result};
use crate::io::{Reader, Window, scratch};

/// A window is widened to whole blocks, so this bounds the memory that reading takes.
const WIDEST_BLOCK: u64 = 4096;

/// How a layout arranges a weight's codes.
pub(crate) struct Packing {
    pub element: Element,
    /// The stored shape in elements, at least two dimensions. Leading ones stack matrices.
    pub shape: Vec<u64>,
    /// XORed with each byte to give the codes.
    pub flip: u8,
    /// Whether the weight is the transpose of each stored matrix.
    pub transposed: bool,
}

impl Packing {
    pub(crate) fn new(element: Element, shape: impl Into<Vec<u64>>) -> Self {
        Self { element, shape: shape.into(), flip: 0, transposed: false }
    }

    /// Two codes in each byte of `stored`.
    pub(crate) fn nibbles(element: Element, stored: &Tensor) -> Self {
        let mut shape = stored.shape.to_vec();
        shape.last_mut().into_iter().for_each(|length| *length = length.saturating_mul(2));
        Self::new(element, shape)
    }
}

/// The tensor that holds NVFP4's tensor scale, and which kind that is.
pub(crate) type TensorScaleSource = (Tensor, fn(f32) -> TensorScale);

pub(crate) struct Scaled {
    /// The weight that the tensors stand for.
    pub info: TensorInfo,
    pub elements: Tensor,
    pub scales: Tensor,
    pub tensor_scale: Option<TensorScaleSource>,
    pub packing: Packing,
    pub scheme: Scheme,
    /// The rows of one stacked matrix, and the elements of a row.
    matrix: [u64; 2],
    block: [u64; 2],
}

impl Scaled {
    /// `blocks` are those that the layout allows. Without any, the scales' shape must leave no doubt.
    pub(crate) fn new(
        name: &str,
        elements: &Tensor,
        packing: Packing,
        scales: &Tensor,
        blocks: &[Block],
        tensor_scale: Option<TensorScaleSource>,
    ) -> Result<Self> {
        let mut info = TensorInfo::new(name, names(packing.element), &packing.shape);
        let (&[.., height, width], 1..) = (info.shape(), elements.count().min(info.count())) else {
            return Err(elements.error("it has scales, but is not a matrix with values"));
        };
        let rows = info.matrix()[0];
        if !elements.bytes().is_multiple_of(rows) || elements.bytes() / rows < info.bytes_of(width)
        {
            return Err(
                elements.error(format_args!("its size does not fit the shape {:?}", info.shape()))
            );
        }
        // One scale can cover a whole stack.
        let matrix = if scales.count() == 1 { [rows, width] } else { [height, width] };
        let (scheme_block, block) = find_block(scales, rows, matrix, blocks)?;

        // MX scales are stored as plain bytes.
        let is_mx =
            packing.element.format().is_some() && scales.dtype.element() == Some(Element::U8);
        let scale = if is_mx { Some(Element::F8E8M0FNU) } else { scales.float_element() };
        let scale = scale
            .filter(|&scale| scale != Element::F8E8M0FNU || packing.element.format().is_some());
        let scheme = scale
            .and_then(|scale| Scheme::new(packing.element, scale, scheme_block).ok())
            .ok_or_else(|| {
                scales.error(format_args!(
                    "{} scales on {} elements are not supported",
                    scales.dtype.name(),
                    packing.element
                ))
            })?;
        if block[1] < width && (block[1] > WIDEST_BLOCK || info.bytes_of(2 * block[1]) % 2 == 1) {
            return Err(
                scales.error(format_args!("blocks of {} elements are not supported", block[1]))
            );
        }
        match &tensor_scale {
            None if scheme.has_tensor_scale() => {
                return Err(scales.error("the global scale that goes with it is missing"));
            }
            Some((extra, _))
                if !scheme.has_tensor_scale()
                    || extra.count() != 1
                    || extra.float_element().is_none() =>
            {
                return Err(extra.error("a global scale must be one float, over e4m3fn scales"));
            }
            _ => {}
        }
        if packing.transposed {
            info.shape =
                [&packing.shape[..packing.shape.len() - 2], &[width, height]].concat().into();
        }
        Ok(Self {
            info,
            elements: elements.clone(),
            scales: scales.clone(),
            tensor_scale,
            packing,
            scheme,
            matrix,
            block,
        })
    }

    /// The tensors, other than the elements, that it is made of.
    pub(crate) fn scale_tensors(&self) -> impl Iterator<Item = &Tensor> {
        [&self.scales].into_iter().chain(self.tensor_scale.iter().map(|(tensor, _)| tensor))
    }

    pub(super) fn read<T: Scalar + Pod>(
        &self,
        window: &Window,
        input: &mut Input,
        values: &mut [T],
    ) -> Result<()> {
        if !self.packing.transposed {
            return self.read_stored(window, input, values);
        }
        let [height, width] = [self.packing.shape[self.packing.shape.len() - 2], self.matrix[1]];
        for matrix in window.rows.start / width..window.rows.end.div_ceil(width) {
            let (top, bottom) =
                (window.rows.start.max(matrix * width), window.rows.end.min((matrix + 1) * width));
            let stored = Window {
                rows: matrix * height + window.columns.start..matrix * height + window.columns.end,
                columns: top - matrix * width..bottom - matrix * width,
            };
            let values = &mut values[(top - window.rows.start) as usize * window.width()..];
            let mut columns = vec![T::default(); stored.count()];
            self.read_stored(&stored, input, &mut columns)?;
            for (index, column) in columns.chunks(stored.width()).enumerate() {
                let places = values[index..].iter_mut().step_by(window.width());
                places.zip(column).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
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

    /// The stored matrix, with the codes that the library has.
    pub(crate) fn read_whole(&self) -> Result<Quantized> {
        let width = self.matrix[1];
        let rows = self.info.count() / width;
        if !self.stores_whole_blocks() {
            let cause = "its rows are no whole bytes, or its tiles do not fill its matrices";
            return Err(self.elements.error(cause).fix("Read its values."));
        }
        let mut reader = Reader::default();
        let mut gather = |tensor: &Tensor, rows: u64, used_bytes: u64| {
            let window = Window { rows: 0..rows, columns: 0..used_bytes };
            let mut bytes = Vec::new();
            bytes.try_reserve_exact(window.count()).map_err(|_| Error::out_of_memory())?;
            reader.gather(tensor, tensor.bytes() / rows, &window, &mut bytes).map(|()| bytes)
        };
        let mut elements = gather(&self.elements, rows, self.info.bytes_of(width))?;
        elements.iter_mut().for_each(|byte| *byte ^= self.packing.flip);
        let scales = gather(&self.scales, 1, self.scales.bytes())?;
        let tensor_scale = self.read_tensor_scale(&mut reader)?;
        (self.whole_scheme().layout(self.info.count() as usize, width as usize))
            .and_then(|layout| Quantized::new(layout, elements, scales, tensor_scale))
            .map_err(|error| self.elements.error(error))
    }

    /// Whether [`read_blocks`](Self::read_blocks) gives the weight itself: it is not stored
    /// transposed, its rows are whole bytes, and no block reaches across the matrices of a stack.
    pub(crate) fn has_blocks(&self) -> bool {
        !self.packing.transposed && self.stores_whole_blocks()
    }

    fn stores_whole_blocks(&self) -> bool {
        let [height, width] = self.matrix;
        let is_stack = self.info.count() > height * width;
        (width * u64::from(self.packing.element.bits())).is_multiple_of(8)
            && (!is_stack || height.is_multiple_of(self.block[0]))
    }

    /// The codes of a window that starts at a whole byte, and the scales of each block that it
    /// touches. The weight must [have blocks](Self::has_blocks).
    pub(crate) fn read_blocks<'a>(
        &self,
        window: &Window,
        input: &'a mut Input,
    ) -> Result<Blocks<'a>> {
        self.read_codes(window, input)?;
        let grid = window.in_blocks(self.block).in_bytes(self.scheme.scale().bits());
        let row_bytes = self.scales.bytes_of(self.matrix[1].div_ceil(self.block[1]));
        input.reader.gather(&self.scales, row_bytes, &grid, &mut input.scales)?;
        let tensor_scale = self.read_tensor_scale(&mut input.reader)?;
        Ok(Blocks { elements: &mut input.elements, scales: &mut input.scales, tensor_scale })
    }

    /// Fills `input.elements` with the library's codes for a window of the stored matrix.
    fn read_codes(&self, window: &Window, input: &mut Input) -> Result<()> {
        let all_rows = self.packing.shape.iter().rev().skip(1).product::<u64>();
        input.reader.gather(
            &self.elements,
            self.elements.bytes() / all_rows,
            &window.in_bytes(self.packing.element.bits()),
            &mut input.elements,
        )?;
        if self.packing.flip != 0 {
            input.elements.iter_mut().for_each(|byte| *byte ^= self.packing.flip);
        }
        Ok(())
    }

    fn read_tensor_scale(&self, reader: &mut Reader) -> Result<Option<TensorScale>> {
        let Some((tensor, kind)) = &self.tensor_scale else { return Ok(None) };
        let mut value = [0.0];
        super::read_run(tensor, 0, Cast::new(), reader, &mut value)?;
        Ok(Some(kind(value[0])))
    }

    /// Reads a window of the stored matrix.
    fn read_stored<T: Scalar>(
        &self,
        window: &Window,
        input: &mut Input,
        values: &mut [T],
    ) -> Result<()> {
        let ([height, width], [block_rows, block_columns]) = (self.matrix, self.block);
        let (bits, whole_rows) = (self.packing.element.bits(), block_columns == width);
        let per_byte = u64::from(8 / bits);
        let unit = if whole_rows { per_byte } else { block_columns };
        let end = window.columns.end.next_multiple_of(unit).min(width.next_multiple_of(per_byte));
        let wide =
            Window { rows: window.rows.clone(), columns: window.columns.start / unit * unit..end };

        self.read_codes(&wide, input)?;

        // Each row gets its own copy of its scales, so the window need not start at a block's top.
        let scale_row =
            |row: u64| row / height * height.div_ceil(block_rows) + row % height / block_rows;
        let scale_columns =
            if whole_rows { 0..1 } else { wide.columns.start / unit..end.div_ceil(unit) };
        let grid = Window {
            rows: scale_row(wide.rows.start)..scale_row(wide.rows.end - 1) + 1,
            columns: scale_columns,
        };
        let grid = grid.in_bytes(self.scheme.scale().bits());
        input.reader.gather(
            &self.scales,
            self.scales.bytes_of(width.div_ceil(block_columns)),
            &grid,
            &mut input.stored_scales,
        )?;
        input.scales.clear();
        for row in wide.rows.clone() {
            let start = (scale_row(row) - grid.rows.start) as usize * grid.width();
            input.scales.extend_from_slice(&input.stored_scales[start..][..grid.width()]);
        }

        let tensor_scale = self.read_tensor_scale(&mut input.reader)?;
        let view = (self.scheme.with_block(if whole_rows {
            Block::Row
        } else {
            Block::Group(unit as usize)
        }))
        .and_then(|scheme| scheme.layout(wide.count(), wide.width()))
        .and_then(|layout| QuantizedView::new(layout, &input.elements, &input.scales, tensor_scale))
        .map_err(|error| self.elements.error(error))?;
        if wide.columns == window.columns {
            view.dequantize_into(values);
            return Ok(());
        }
        let decoded = scratch(&mut input.decoded, wide.count());
        view.dequantize_into(decoded);
        let skipped = (window.columns.start - wide.columns.start) as usize;
        for (row, values) in decoded.chunks(wide.width()).zip(values.chunks_mut(window.width())) {
            narrowcast::convert(&row[skipped..][..window.width()], values, Cast::new());
        }
        Ok(())
    }
}

/// The block under which `rows` stacked rows have these scales, and its rows and columns within
/// the matrix.
fn find_block(
    scales: &Tensor,
    rows: u64,
    [height, width]: [u64; 2],
    declared: &[Block],
) -> Result<(Block, [u64; 2])> {
    let across = scales.shape.last().copied().filter(|_| scales.shape.len() > 1).unwrap_or(1);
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
            let cause =
                format!("its shape {:?} {fault} of a {height} × {width} weight", scales.shape());
            Err(scales
                .error(cause)
                .fix("Keep the checkpoint with its own config.json, which states the blocks."))
        }
    }
}
