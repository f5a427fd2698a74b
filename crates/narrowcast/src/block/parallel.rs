//! Quantizing and dequantizing on the current rayon pool, in pieces of whole blocks.

use rayon::prelude::*;

use super::importance::Importance;
use super::quantizer::Execution;
use super::{
    Block, BlockLayout, BlockSource, QuantizedView, Quantizer, TensorScale, WeightedQuantizer,
    largest_magnitude,
};
use crate::simd::best_level;
use crate::simd::isa::Output;
use crate::{Error, Scalar};

/// Roughly the elements of a task.
const PIECE: usize = 1 << 17;

/// How a tensor is cut. Each piece starts at a whole byte and a whole row of scales.
struct Cut {
    layout: BlockLayout,
    elements: usize,
}

impl Cut {
    fn new(layout: BlockLayout) -> Self {
        let mut cut = Self { layout, elements: PIECE };
        if !cut.shares_one_scale() {
            // The elements under one row of scales, and then the fewest such rows that fill whole bytes.
            let span = layout.block[0].saturating_mul(cut.row_length(0)).max(1);
            let whole_bytes = span.saturating_mul(8 >> span.trailing_zeros().min(3));
            cut.elements = PIECE.next_multiple_of(whole_bytes).min(layout.count());
        }
        cut
    }

    fn shares_one_scale(&self) -> bool {
        self.layout.scheme().block() == Block::Tensor
    }

    /// The row length under which a piece of `count` elements has the tensor's blocks.
    fn row_length(&self, count: usize) -> usize {
        let length = self.layout.row_length();
        let [_, block_columns] = self.layout.block;
        match self.layout.scheme().block() {
            Block::Tensor => count,
            // Rows mean nothing to groups that fill them, so even one long row can be cut.
            Block::Group(_) if length.is_multiple_of(block_columns) => block_columns,
            _ => length,
        }
    }

    fn piece(&self, count: usize) -> BlockLayout {
        self.layout.scheme().layout(count, self.row_length(count)).expect("a piece has whole rows")
    }
}

impl Quantizer {
    /// Like [`quantize_into`](Self::quantize_into), on the threads of the current rayon pool. The
    /// result does not depend on their number.
    ///
    /// # Errors
    ///
    /// As for [`quantize_into`](Self::quantize_into).
    pub fn par_quantize_into<'a, T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>, Error> {
        self.par_quantize_with(None, values, row_length, elements, scales)
    }

    fn par_quantize_with<'a, T: BlockSource>(
        &self,
        importance: Option<Importance<'_>>,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>, Error> {
        let layout = self.scheme.layout(values.len(), row_length)?;
        layout.check(elements, scales)?;
        if values.len() > PIECE {
            match self.quantize_pieces(&Cut::new(layout), importance, values, elements, scales) {
                Ok(tensor_scale) => {
                    return QuantizedView::new(layout, elements, scales, tensor_scale);
                }
                // A piece counts from its own start, and one thread finds the first such value.
                Err(_) if !largest_magnitude(values).is_finite() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(self.run_whole::<T, false>(importance, values, row_length, elements, scales)?.0)
    }

    fn quantize_pieces<T: BlockSource>(
        &self,
        cut: &Cut,
        importance: Option<Importance<'_>>,
        values: &[T],
        elements: &mut [u8],
        scales: &mut [u8],
    ) -> Result<Option<TensorScale>, Error> {
        const SEVERAL: &str = "a large tensor has pieces";
        let mut shared = *self;
        if self.needs_largest_magnitude() {
            let bits = values
                .par_chunks(PIECE)
                .map(|piece| largest_magnitude(piece).to_bits())
                .max()
                .expect(SEVERAL);
            shared = shared.largest_magnitude(f32::from_bits(bits));
        }
        let run = |index: usize, values: &[T], elements: &mut [u8], scales: &mut [u8]| {
            let first = index * cut.elements;
            let quantizer = shared.at(first as u64);
            let importance = importance.map(|whole| Importance { first, ..whole });
            let execution = Execution::new(&cut.layout, importance);
            let (view, _) = quantizer.run::<T, false>(
                &execution,
                &cut.piece(values.len()),
                values,
                elements,
                scales,
            )?;
            Ok(view.tensor_scale)
        };
        let whole = cut.piece(cut.elements);
        let pieces = values
            .par_chunks(cut.elements)
            .zip(elements.par_chunks_mut(whole.element_bytes()))
            .enumerate();
        if !cut.shares_one_scale() {
            let pieces = pieces.zip(scales.par_chunks_mut(whole.scale_bytes()));
            return pieces
                .map(|((index, (values, elements)), scales)| run(index, values, elements, scales))
                .try_reduce_with(|first, _| Ok(first))
                .expect(SEVERAL);
        }
        let length = scales.len();
        let with_own_scale = |(index, (values, elements))| {
            let mut scale = [0; size_of::<f32>()];
            Ok::<_, Error>((run(index, values, elements, &mut scale[..length])?, scale))
        };
        // The scales differ only if a piece is not finite, and then so is the tensor's one block.
        let (tensor_scale, scale) = pieces
            .map(with_own_scale)
            .try_reduce_with(|a, b| if a.1 == b.1 { Ok(a) } else { Err(Error::non_finite(0)) })
            .expect(SEVERAL)?;
        scales.copy_from_slice(&scale[..length]);
        Ok(tensor_scale)
    }
}

impl WeightedQuantizer<'_> {
    /// As [`Quantizer::par_quantize_into`].
    ///
    /// # Errors
    ///
    /// As for [`quantize_into`](Self::quantize_into).
    pub fn par_quantize_into<'a, T: BlockSource>(
        &self,
        values: &[T],
        row_length: usize,
        elements: &'a mut [u8],
        scales: &'a mut [u8],
    ) -> Result<QuantizedView<'a>, Error> {
        let importance = Some(self.checked(row_length)?);
        self.quantizer.par_quantize_with(importance, values, row_length, elements, scales)
    }
}

impl QuantizedView<'_> {
    /// Like [`dequantize_into`](Self::dequantize_into), on the threads of the current rayon pool.
    ///
    /// # Panics
    ///
    /// If `values` has another length than the tensor.
    #[track_caller]
    pub fn par_dequantize_into<T: Scalar>(&self, values: &mut [T]) {
        if values.len() <= PIECE || values.len() != self.layout.count() {
            return self.dequantize_into(values);
        }
        let cut = Cut::new(self.layout);
        let whole = cut.piece(cut.elements);
        let scale_stride = if cut.shares_one_scale() { 0 } else { whole.scale_bytes() };
        let pieces = values
            .par_chunks_mut(cut.elements)
            .zip(self.elements.par_chunks(whole.element_bytes()));
        pieces.enumerate().for_each(|(index, (values, elements))| {
            let layout = cut.piece(values.len());
            let scales = &self.scales[index * scale_stride..][..layout.scale_bytes()];
            let piece = QuantizedView { layout, elements, scales, ..*self };
            piece.decode(best_level(), &Output::new(self.layout.count() * size_of::<T>()), values);
        });
    }
}
