//! Reads the numbers that a tensor stands for, whether it is stored plainly or with scales.

mod accuracy;
mod derived;
mod ggml;
mod scaled;
mod slice;
mod view;

use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut, try_cast_slice_mut};
use narrowcast::{BlockSource, Cast, Converter, Element, Scalar, Scheme, TensorScale};

pub use accuracy::Accuracy;
pub(crate) use derived::{Axis, deinterleave, plus_one};
pub(crate) use ggml::Ggml;
pub(crate) use scaled::{
    Codebook, DAMAGED, NestedScales, Offsets, Parts, Plane, Recode, SWIZZLE_TILE, Scaled,
    TensorScales,
};
pub(crate) use slice::{Cut, slice};
pub(crate) use view::View;

use crate::container::{Tensor, TensorInfo, names};
use crate::error::Result;
use crate::io::{Reader, Window, Windows, scratch};

/// What one thread reuses from chunk to chunk.
#[derive(Default)]
pub(crate) struct Worker {
    pub input: Input,
    pub values: Vec<f32>,
    pub results: Vec<f32>,
    pub wide: Vec<f64>,
    pub output: Vec<u8>,
}

/// The buffers that reading needs.
#[derive(Default)]
pub(crate) struct Input {
    pub reader: Reader,
    elements: Vec<u8>,
    stored_scales: Vec<u8>,
    scales: Vec<u8>,
    decoded: Vec<f32>,
}

/// A window of a quantized weight, in the library's form. Whoever stores it may rearrange it in place.
pub(crate) struct Blocks<'a> {
    /// Row by row, with the first element in the lowest bits.
    pub elements: &'a mut [u8],
    /// Row by row, for each block that the window touches. Any offset follows its scale.
    pub scales: &'a mut [u8],
    pub tensor_scale: Option<TensorScale>,
}

/// The numbers that a tensor stands for. Nothing is read until a window of them is asked for.
#[derive(Clone)]
pub(crate) enum Values {
    Plain(Tensor),
    Scaled(Arc<Scaled>),
    View(Arc<dyn View>),
}

impl Values {
    /// What a tensor holds by itself. Reads a bool as a byte, and a complex number as its two parts.
    pub(crate) fn plain(tensor: &Tensor) -> Self {
        let mut tensor = tensor.clone();
        if tensor.blocks.is_some() {
            return Self::View(Arc::new(Ggml { tensor, scales: None }));
        }
        if tensor.dtype.element().is_none() {
            let is_bool = tensor.bytes_of(1) == 1;
            tensor.info.dtype = names(if is_bool { Element::U8 } else { Element::F32 });
            tensor.info.shape =
                tensor.shape.iter().copied().chain((!is_bool).then_some(2)).collect();
        }
        Self::Plain(tensor)
    }

    /// The name and shape of the numbers, and the type of their codes.
    pub(crate) fn info(&self) -> &TensorInfo {
        match self {
            Self::Plain(tensor) => tensor,
            Self::Scaled(scaled) => &scaled.info,
            Self::View(view) => view.info(),
        }
    }

    /// The tensor that holds the codes.
    pub(crate) fn stored(&self) -> &Tensor {
        match self {
            Self::Plain(tensor) => tensor,
            Self::Scaled(scaled) => scaled.elements(),
            Self::View(view) => view.stored(),
        }
    }

    /// The scheme of its [blocks](Self::read_blocks), if it has codes that can be carried over.
    pub(crate) fn block_scheme(&self) -> Option<Scheme> {
        match self {
            Self::Plain(_) => None,
            Self::Scaled(scaled) => scaled.has_blocks().then(|| scaled.whole_scheme()),
            Self::View(view) => view.block_scheme(),
        }
    }

    /// The codes of a window that starts at a whole byte, and the scales of each block that it
    /// touches. It must have a [`block_scheme`](Self::block_scheme).
    pub(crate) fn read_blocks<'a>(
        &self,
        window: &Window,
        input: &'a mut Input,
    ) -> Result<Blocks<'a>> {
        match self {
            Self::Plain(_) => unreachable!("plain numbers have no blocks"),
            Self::Scaled(scaled) => scaled.read_blocks(window, input),
            Self::View(view) => view.read_blocks(window, input),
        }
    }

    /// Its matrices as they are stored, if it is quantized and stands for their transposes.
    pub(crate) fn untransposed(&self) -> Option<Self> {
        let Self::Scaled(scaled) = self else { return None };
        Some(Self::Scaled(Arc::new(scaled.untransposed()?)))
    }

    /// The type in which its numbers are stored, unless they have scales.
    pub(crate) fn plain_element(&self) -> Option<Element> {
        match self {
            Self::Plain(tensor) => tensor.dtype.element(),
            Self::Scaled(_) => None,
            Self::View(view) => view.plain_element(),
        }
    }

    /// Whether an `f32` holds each of the numbers exactly.
    pub(crate) fn fit_f32(&self) -> bool {
        self.info().dtype.element().is_some_and(fits_f32)
    }

    /// Windows of a shape that is quick to read.
    pub(crate) fn windows(&self) -> Windows {
        Windows::new(self.info().matrix(), self.unit())
    }

    /// The rows and columns that such a window is made of.
    pub(crate) fn unit(&self) -> [u64; 2] {
        match self {
            Self::Scaled(scaled) => [scaled.window_rows(), 8],
            Self::View(view) => view.unit(),
            Self::Plain(_) => [1, 8],
        }
    }

    /// The numbers of a window, row by row. Whole rows that are stored as `T` are not even copied.
    pub(crate) fn view<'a, T: BlockSource + Pod>(
        &self,
        window: &Window,
        input: &'a mut Input,
        spare: &'a mut Vec<f32>,
    ) -> Result<&'a [T]> {
        if let Self::Plain(tensor) = self
            && tensor.dtype.element() == Some(T::ELEMENT)
            && window.width() as u64 == tensor.matrix()[1]
        {
            let [start, end] =
                [window.rows.start, window.rows.end].map(|row| row * tensor.matrix()[1]);
            return Ok(cast_slice(input.reader.elements(tensor, start..end)?));
        }
        let values = &mut cast_slice_mut(scratch(spare, window.count()))[..window.count()];
        self.read(window, Cast::new(), input, values)?;
        Ok(values)
    }

    /// The first number, of which there must be one.
    pub(crate) fn first(&self) -> Result<f32> {
        let mut value = [0.0];
        let corner = Window { rows: 0..1, columns: 0..1 };
        self.read(&corner, Cast::new(), &mut Input::default(), &mut value)?;
        Ok(value[0])
    }

    /// Fills `values` row by row. `cast` matters only where `T` is narrower than the numbers.
    pub(crate) fn read<T: Scalar + Pod>(
        &self,
        window: &Window,
        cast: Cast,
        input: &mut Input,
        values: &mut [T],
    ) -> Result<()> {
        match self {
            Self::Scaled(scaled) => scaled.read(window, input, values),
            Self::View(view) => {
                match try_cast_slice_mut(values).ok().filter(|_| T::ELEMENT == Element::F32) {
                    Some(values) => view.read(window, input, values),
                    None => {
                        let mut numbers = vec![0.0; values.len()];
                        view.read(window, input, &mut numbers)?;
                        narrowcast::convert(&numbers, values, cast);
                        Ok(())
                    }
                }
            }
            Self::Plain(tensor) => {
                let row_length = tensor.matrix()[1];
                let run =
                    if window.width() as u64 == row_length { values.len() } else { window.width() };
                for (row, values) in window.rows.clone().zip(values.chunks_mut(run)) {
                    read_run(
                        tensor,
                        row * row_length + window.columns.start,
                        cast,
                        &mut input.reader,
                        values,
                    )?;
                }
                Ok(())
            }
        }
    }
}

pub(crate) fn fits_f32(element: Element) -> bool {
    element.bits() <= if element.format().is_some() { 32 } else { 16 }
}

/// Reads consecutive elements from `start` on.
fn read_run<T: Scalar + Pod>(
    tensor: &Tensor,
    start: u64,
    cast: Cast,
    reader: &mut Reader,
    values: &mut [T],
) -> Result<()> {
    let from = tensor.dtype.element().expect("`Values::plain` gives every tensor an element");
    let converter = Converter::between(from, T::ELEMENT, cast).packed_source(tensor.packed);
    let mut convert = |start: u64, values: &mut [T]| {
        let (count, codes) =
            (values.len(), reader.elements(tensor, start..start + values.len() as u64)?);
        converter
            .convert(codes, cast_slice_mut(values), count)
            .expect("the codes were read for this count");
        Ok(())
    };
    // Packed codes start at a whole byte only at every eighth element.
    let skipped = if tensor.bytes_of(8).is_multiple_of(8) { 0 } else { (start % 8) as usize };
    let (head, rest) = values.split_at_mut((skipped.wrapping_neg() % 8).min(values.len()));
    if !head.is_empty() {
        let group = &mut [T::default(); 8][..skipped + head.len()];
        convert(start - skipped as u64, group)?;
        head.copy_from_slice(&group[skipped..]);
    }
    if rest.is_empty() { Ok(()) } else { convert(start + head.len() as u64, rest) }
}
