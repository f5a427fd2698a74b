//! Some rows of one matrix of a stack, or of that matrix's transpose.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::cast_slice_mut;
use narrowcast::{Block, Cast, Converter, Element, Scheme};

use super::{Blocks, Input, Values, View};
use crate::container::{Tensor, TensorInfo};
use crate::error::Result;
use crate::io::Window;

/// Where a slice lies in a tensor of two or more dimensions.
pub(crate) struct Cut {
    /// Which of the stacked matrices.
    pub matrix: u64,
    pub transposed: bool,
    /// Of that matrix, after any transposition.
    pub rows: Range<u64>,
}

struct Slice {
    info: TensorInfo,
    whole: Values,
    /// The row and column of its first element, with the whole seen as one matrix.
    corner: [u64; 2],
    transposed: bool,
}

/// The part of `whole` that `cut` describes, as a matrix of this name.
pub(crate) fn slice(whole: &Values, name: &str, cut: Cut) -> Values {
    let &[.., height, width] = whole.info().shape() else { unreachable!("only matrices are cut") };
    let top = cut.matrix * height;
    let (corner, columns) = match cut.transposed {
        true => ([top, cut.rows.start], height),
        false => ([top + cut.rows.start, 0], width),
    };
    let shape = [cut.rows.end - cut.rows.start, columns].into();
    let info = TensorInfo { name: name.into(), shape, ..whole.info().clone() };
    Values::View(Arc::new(Slice { info, whole: whole.clone(), corner, transposed: cut.transposed }))
}

impl Slice {
    /// The window of the whole that has the numbers of one of the slice's.
    fn locate(&self, window: &Window) -> Window {
        let [rows, columns] = match self.transposed {
            true => [&window.columns, &window.rows],
            false => [&window.rows, &window.columns],
        };
        let [top, left] = self.corner;
        Window {
            rows: top + rows.start..top + rows.end,
            columns: left + columns.start..left + columns.end,
        }
    }
}

impl View for Slice {
    fn info(&self) -> &TensorInfo {
        &self.info
    }

    fn stored(&self) -> &Tensor {
        self.whole.stored()
    }

    fn plain_element(&self) -> Option<Element> {
        self.whole.plain_element()
    }

    fn read(&self, window: &Window, input: &mut Input, values: &mut [f32]) -> Result<()> {
        let located = self.locate(window);
        if !self.transposed {
            return self.whole.read(&located, Cast::new(), input, values);
        }
        let mut columns = vec![0.0; values.len()];
        read_short_rows(&self.whole, &located, input, &mut columns)?;
        transpose(&columns, window.height(), values);
        Ok(())
    }

    fn block_scheme(&self) -> Option<Scheme> {
        let scheme = self.whole.block_scheme().filter(|_| !self.transposed)?;
        let Block::Tile { rows, columns } = scheme.block() else { return Some(scheme) };
        let [height, width] = self.info.matrix();
        let above = self.corner[0] % rows as u64;
        // A stack with one scale for each matrix describes those as tiles.
        let is_in_one_tile = above + height <= rows as u64 && width <= columns as u64;
        if is_in_one_tile && scheme.block() != Scheme::FP8_BLOCK.block() {
            return scheme.with_block(Block::Tensor).ok();
        }
        (above == 0).then_some(scheme)
    }

    fn read_blocks<'a>(&self, window: &Window, input: &'a mut Input) -> Result<Blocks<'a>> {
        self.whole.read_blocks(&self.locate(window), input)
    }

    fn unit(&self) -> [u64; 2] {
        // Each column of a transposed window costs a read, and each row a write.
        if self.transposed { [128, 8] } else { self.whole.unit() }
    }
}

/// As [`Values::read`] does, but converts plain rows all at once, since they may have only a few values.
fn read_short_rows(
    whole: &Values,
    window: &Window,
    input: &mut Input,
    values: &mut [f32],
) -> Result<()> {
    let is_in_bytes = |element: &Element| element.bits().is_multiple_of(8);
    match (whole, whole.plain_element().filter(is_in_bytes)) {
        (Values::Plain(tensor), Some(element)) if !tensor.big_endian => {
            let row_bytes = tensor.bytes_of(tensor.matrix()[1]);
            let bytes = window.in_bytes(element.bits());
            input.reader.gather(tensor, row_bytes, &bytes, &mut input.elements)?;
            Converter::between(element, Element::F32, Cast::new())
                .convert(&input.elements, cast_slice_mut(values), window.count())
                .expect("the codes were read for this count");
            Ok(())
        }
        _ => whole.read(window, Cast::new(), input, values),
    }
}

/// `width` is the length of a row of `from`.
fn transpose(from: &[f32], width: usize, to: &mut [f32]) {
    // This many rows at a time fill whole cache lines of the result.
    const BAND: usize = 16;
    let height = from.len() / width;
    for (index, band) in from.chunks(BAND * width).enumerate() {
        for (column, results) in to.chunks_exact_mut(height).enumerate() {
            let places = results[index * BAND..].iter_mut();
            places.zip(band.chunks_exact(width)).for_each(|(place, row)| *place = row[column]);
        }
    }
}
