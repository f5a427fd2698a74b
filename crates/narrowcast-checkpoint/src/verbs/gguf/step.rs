//! Encodes one tensor in one of ggml's types, window by window.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::{Level, dispatch};
use narrowcast::{BF16, Cast, Converter, Element, F16, largest_magnitude};
use narrowcast_ggml::{Quantizer, Type, dequantize_into};

use super::calibration::Importance;
use crate::container::{MAKE_IMATRIX, Tensor, TensorInfo};
use crate::error::Result;
use crate::io::{Reader, Sink, Window, scratch};
use crate::plan::{Outcome, Step};
use crate::values::{Accuracy, Values, Worker};

const CHECKED: &str = "the buffers are sized for whole blocks, and the numbers are finite";

pub(super) struct EncodeStep {
    pub values: Values,
    pub to: Type,
    pub importance: Option<Importance>,
}

impl EncodeStep {
    pub(super) fn output(&self) -> TensorInfo {
        let info = self.values.info();
        TensorInfo::of_ggml(info.name.clone(), self.to, info.shape.clone())
    }

    /// The magnitude up to which any value is encoded without clipping.
    fn reach(&self) -> f32 {
        match self.to {
            Type::F32 | Type::MXFP4 => f32::MAX,
            Type::BF16 => BF16::MAX.to_f32(),
            // The largest element times the largest scale.
            Type::NVFP4 => 6.0 * 448.0,
            // The others' scales and offsets are of this type.
            _ => F16::MAX.to_f32(),
        }
    }

    fn check_range(&self, window: &Window, values: &[f32]) -> Result<()> {
        let reach = self.reach();
        if largest_magnitude(values) <= reach {
            return Ok(());
        }
        let is_outside = |value: &f32| value.is_nan() || value.abs() > reach;
        let Some(index) = values.iter().position(is_outside) else { return Ok(()) };
        let [row, column] = window.locate(index);
        let tensor = self.values.stored();
        let cause = format!(
            "its value at row {row}, column {column} is {:?}, which is out of range for {}",
            values[index], self.to
        );
        Err(tensor.error(cause).fix(format_args!(
            "If the model is meant to have it, add `keep` '{}'.",
            globset::escape(tensor.name())
        )))
    }

    fn quantize(
        &self,
        window: &Window,
        values: &[f32],
        reader: &mut Reader,
        blocks: &mut [u8],
    ) -> Result<()> {
        let quantizer = Quantizer::new(self.to);
        let width = window.width();
        let Some(importance) = &self.importance else {
            quantizer.quantize_into(values, width, blocks).expect(CHECKED);
            return Ok(());
        };

        let &[.., height, row_length] = self.values.info().shape() else {
            unreachable!("only matrices have importances")
        };
        let row_bytes = blocks.len() / window.height();
        for matrix in window.in_blocks([height, 1]).rows {
            let [first, end] = [matrix, matrix + 1].map(|matrix| {
                let row = (matrix * height).clamp(window.rows.start, window.rows.end);
                (row - window.rows.start) as usize
            });
            let values = &values[first * width..end * width];
            let blocks = &mut blocks[first * row_bytes..end * row_bytes];
            let quantizer = if importance.is_reached[matrix as usize] {
                let start = matrix * row_length + window.columns.start;
                let sums =
                    cast_slice(reader.elements(&importance.sums, start..start + width as u64)?);
                check_importance(&importance.sums, sums)?;
                quantizer.importance(sums)
            } else {
                quantizer
            };
            quantizer.quantize_into(values, width, blocks).expect(CHECKED);
        }
        Ok(())
    }
}

fn check_importance(tensor: &Tensor, weights: &[f32]) -> Result<()> {
    match weights.iter().find(|weight| !(0.0..f32::INFINITY).contains(*weight)) {
        Some(weight) => Err(tensor
            .error(format_args!("it has {weight:?} for a sum of squares"))
            .fix(MAKE_IMATRIX)),
        None => Ok(()),
    }
}

impl Step for EncodeStep {
    fn chunks(&self) -> u64 {
        self.values.windows().len()
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        // It is whole rows, or a part of one row whose length is a large power of two. So it is
        // whole blocks, and its bytes are consecutive.
        let window = self.values.windows().get(chunk);
        let count = window.count();
        let output = self.output();
        let values = scratch(&mut worker.values, count);
        let results = scratch(&mut worker.results, count);
        let codes = scratch(&mut worker.output, output.bytes_of(count as u64) as usize);
        self.values.read(&window, Cast::new(), &mut worker.input, values)?;
        self.check_range(&window, values)?;

        if let Some(element) = self.to.element() {
            let between = |from, to| Converter::between(from, to, Cast::new());
            between(Element::F32, element)
                .convert(cast_slice(values), codes, count)
                .expect(CHECKED);
            between(element, Element::F32)
                .convert(codes, cast_slice_mut(results), count)
                .expect(CHECKED);
        } else {
            self.quantize(&window, values, &mut worker.input.reader, codes)?;
            dequantize_into(self.to, codes, results).expect(CHECKED);
        }
        let start = window.rows.start * output.matrix()[1] + window.columns.start;
        sink.write(0, output.bytes_of(start), codes)?;
        Ok(Outcome {
            accuracy: Accuracy::of_f32(values, results),
            underflowed: count_fallen_to_zero(values, results),
            ..Outcome::default()
        })
    }
}

fn count_fallen_to_zero(originals: &[f32], results: &[f32]) -> u64 {
    let has_fallen = |(&original, &result)| u32::from((original != 0.0) & (result == 0.0));
    let pairs = originals.iter().zip(results);
    dispatch!(Level::new(), _ => {
        pairs.map(has_fallen).fold(0, u32::wrapping_add)
    })
    .into()
}
