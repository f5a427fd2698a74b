//! Reads a weight's scales, with any offsets, in the library's form.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast::{Cast, Converter, Element, Offset, TensorScale};

use super::Plane;
use super::rearrange::runs;
use crate::container::Tensor;
use crate::error::Result;
use crate::io::{Reader, Window, Windows};
use crate::values::read_run;

pub(crate) const DAMAGED: &str = "Its scales are probably damaged; download or write it again.";

/// The second number of each block of unsigned codes. A plane has the shape of the scales.
#[derive(Clone)]
pub(crate) enum Offsets {
    /// Floats of the scales' type, which are added to the scaled codes.
    Added(Plane),
    /// Integers, which are taken from the codes. Signed ones count from the middle code.
    ZeroPoints(Plane),
    /// Zero points that are stored less one, wrapping: the largest code is a zero point of 0.
    ZeroPointsLessOne(Plane),
    /// Every zero point is the middle code.
    Symmetric,
}

impl Offsets {
    pub(super) fn kind(&self) -> Offset {
        if matches!(self, Self::Added(_)) { Offset::Added } else { Offset::ZeroPoint }
    }

    pub(super) fn plane(&self) -> Option<&Plane> {
        match self {
            Self::Added(plane) | Self::ZeroPoints(plane) | Self::ZeroPointsLessOne(plane) => {
                Some(plane)
            }
            Self::Symmetric => None,
        }
    }
}

/// Scales that are quantized in their turn. Each is `table[code] × its block's scale + offset`,
/// where the blocks run through all of them.
#[derive(Clone)]
pub(crate) struct NestedScales {
    /// 256 floats.
    pub table: Tensor,
    pub scales: Tensor,
    pub block: u64,
    pub offset: f32,
}

impl NestedScales {
    /// Fails unless there are bytes for codes, and floats for all else.
    pub(super) fn check(&self, codes: &Plane) -> Result<()> {
        if codes.element != Element::U8 {
            return Err(codes.tensor.error("nested scales must be bytes"));
        }
        let blocks = if self.block == 0 { 0 } else { codes.count().div_ceil(self.block) };
        for (tensor, count) in [(&self.table, 256), (&self.scales, blocks)] {
            if count == 0 || tensor.count() != count || tensor.float_element().is_none() {
                return Err(tensor.error(format_args!("it must hold {count} floats")));
            }
        }
        Ok(())
    }

    /// `codes` are those of a window of a grid that is `width` wide.
    fn decode(
        &self,
        mut codes: &[u8],
        window: &Window,
        width: u64,
        reader: &mut Reader,
    ) -> Result<Vec<f32>> {
        let table = read_floats(&self.table, 0..256, reader)?;
        let mut values = Vec::with_capacity(codes.len());
        for run in runs(window, width) {
            let first = run.start / self.block;
            let scales = read_floats(&self.scales, first..run.end.div_ceil(self.block), reader)?;
            let codes = codes.split_off(..(run.end - run.start) as usize);
            values.extend(codes.into_iter().flatten().zip(run).map(|(&code, index)| {
                table[usize::from(code)] * scales[(index / self.block - first) as usize]
                    + self.offset
            }));
        }
        Ok(values)
    }
}

/// NVFP4's scales of a whole tensor.
#[derive(Clone)]
pub(crate) enum TensorScales {
    /// The layout has none.
    One,
    /// Floats, each for an equal share of the rows, and what they mean.
    Stored(Tensor, fn(f32) -> TensorScale),
}

impl TensorScales {
    pub(super) fn tensor(&self) -> Option<&Tensor> {
        if let Self::Stored(tensor, _) = self { Some(tensor) } else { None }
    }

    pub(super) fn count(&self) -> u64 {
        self.tensor().map_or(1, |tensor| tensor.count())
    }

    pub(super) fn read(&self, index: u64, reader: &mut Reader) -> Result<TensorScale> {
        let Self::Stored(tensor, kind) = self else { return Ok(TensorScale::Multiplier(1.0)) };
        Ok(kind(read_floats(tensor, index..index + 1, reader)?[0]))
    }
}

#[derive(Clone)]
pub(super) struct Scales {
    pub plane: Plane,
    /// The type of the scales and offsets that are read.
    pub element: Element,
    pub nested: Option<Box<NestedScales>>,
    pub offsets: Option<Box<Offsets>>,
    /// The width of the codes that they scale.
    pub code_bits: u32,
}

impl Scales {
    pub(super) fn tensors(&self) -> impl Iterator<Item = &Tensor> {
        let planes = [&self.plane].into_iter().chain(self.offsets.iter().flat_map(|x| x.plane()));
        let nested = self.nested.iter().flat_map(|nested| [&nested.table, &nested.scales]);
        planes.map(|plane| &plane.tensor).chain(nested)
    }

    /// The rows and columns of blocks.
    pub(super) fn grid(&self) -> [u64; 2] {
        self.plane.matrix()
    }

    /// The scale, and any offset.
    pub(super) fn numbers_per_block(&self) -> usize {
        1 + usize::from(self.offsets.is_some())
    }

    /// Replaces `bytes` by a window of the grid, in which any offset follows its scale.
    pub(super) fn read(
        &self,
        window: &Window,
        reader: &mut Reader,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        self.plane.read(window, self.plane.element, reader, bytes)?;
        if let Some(nested) = &self.nested {
            *bytes = cast_slice(&nested.decode(bytes, window, self.grid()[1], reader)?).to_vec();
        }
        if let Some(offsets) = &self.offsets {
            let offsets = self.read_offsets(offsets, window, reader)?;
            *bytes = match self.element.bytes() {
                2 => interleave::<2>(bytes, &offsets),
                _ => interleave::<4>(bytes, &offsets),
            };
        }
        Ok(())
    }

    fn read_offsets(
        &self,
        offsets: &Offsets,
        window: &Window,
        reader: &mut Reader,
    ) -> Result<Vec<u8>> {
        let middle = 1_i16 << (self.code_bits - 1);
        let mut read = |plane: &Plane, meaning: &dyn Fn(u8) -> i16| -> Result<Vec<i16>> {
            Ok(plane.read_codes(window, reader)?.into_iter().map(meaning).collect())
        };
        let zero_points = match offsets {
            Offsets::Added(plane) => {
                let mut bytes = Vec::new();
                return plane.read(window, plane.element, reader, &mut bytes).map(|()| bytes);
            }
            Offsets::ZeroPoints(plane) if plane.element == Element::I8 => {
                read(plane, &|code| i16::from(code.cast_signed()) + middle)?
            }
            Offsets::ZeroPoints(plane) => read(plane, &i16::from)?,
            Offsets::ZeroPointsLessOne(plane) => {
                read(plane, &|code| (i16::from(code) + 1) % (2 * middle))?
            }
            Offsets::Symmetric => vec![middle; window.count()],
        };
        // Even bf16 holds each of them exactly.
        let mut bytes = vec![0; window.count() * self.element.bytes()];
        Converter::between(Element::I16, self.element, Cast::new())
            .convert(cast_slice(&zero_points), &mut bytes, window.count())
            .expect("each block has a zero point");
        Ok(bytes)
    }

    /// The same as [`read`](Self::read), as numbers.
    pub(super) fn read_values(&self, window: &Window, reader: &mut Reader) -> Result<Vec<f32>> {
        let mut bytes = Vec::new();
        self.read(window, reader, &mut bytes)?;
        let count = window.count() * self.numbers_per_block();
        let mut values = vec![0.0; count];
        Converter::between(self.element, Element::F32, Cast::new())
            .convert(&bytes, cast_slice_mut(&mut values), count)
            .expect("each block has as many numbers");
        Ok(values)
    }

    /// Fails if a scale or an offset is not finite.
    pub(super) fn check(&self, reader: &mut Reader) -> Result<()> {
        let windows = Windows::new(self.grid(), [1, 1]);
        for window in windows.iter() {
            let values = self.read_values(&window, reader)?;
            let Some(index) = values.iter().position(|value| !value.is_finite()) else { continue };
            let [row, column] = window.locate(index / self.numbers_per_block());
            let (plane, what) = match self.offsets.as_deref() {
                Some(Offsets::Added(offsets)) if index % 2 == 1 => (offsets, "offset"),
                _ => (&self.plane, "scale"),
            };
            let cause = format!("its {what} at row {row}, column {column} is {}", values[index]);
            return Err(plane.tensor.error(cause).fix(DAMAGED));
        }
        Ok(())
    }
}

fn interleave<const SIZE: usize>(scales: &[u8], offsets: &[u8]) -> Vec<u8> {
    let pairs = scales.as_chunks::<SIZE>().0.iter().zip(offsets.as_chunks().0);
    let pairs: Vec<_> = pairs.map(|(scale, offset)| [*scale, *offset]).collect();
    pairs.into_flattened().into_flattened()
}

fn read_floats(tensor: &Tensor, range: Range<u64>, reader: &mut Reader) -> Result<Vec<f32>> {
    let mut values = vec![0.0; (range.end - range.start) as usize];
    read_run(tensor, range.start, Cast::new(), reader, &mut values)?;
    Ok(values)
}
