//! Converts one tensor, chunk by chunk.

use bytemuck::cast_slice_mut;
use narrowcast::{Cast, Converter, Element, Format, Losses, Overflow, Rounding};

use super::CastOptions;
use crate::container::{Tensor, TensorInfo};
use crate::error::{Error, Result};
use crate::io::{CHUNK, Sink, scratch};
use crate::plan::{Outcome, Step};
use crate::values::{Accuracy, Worker, fits_f32};

const SIZED: &str = "the buffers were sized for the count";

pub(super) struct CastStep {
    tensor: Tensor,
    from: Element,
    to: Element,
    cast: Cast,
    /// Whether a value that the target cannot hold stops the job.
    strict: bool,
    /// Whether the result depends on an index that is not the position in the file.
    scattered: bool,
}

impl CastStep {
    pub(super) fn new(
        tensor: &Tensor,
        options: &CastOptions,
        rounding: Rounding,
        fortran_order: bool,
    ) -> Self {
        Self {
            tensor: tensor.clone(),
            from: tensor.dtype.element().expect("only tensors of numbers are cast"),
            to: options.to,
            cast: Cast::new()
                .rounding(rounding)
                .overflow(options.overflow.unwrap_or(Overflow::NonFinite)),
            strict: options.overflow.is_none(),
            scattered: fortran_order && matches!(rounding, Rounding::Stochastic { .. }),
        }
    }

    pub(super) fn output(&self) -> TensorInfo {
        self.tensor.with_element(self.to)
    }

    fn converter(&self, from: Element, to: Element, cast: Cast) -> Converter {
        let packed = self.tensor.packed;
        Converter::between(from, to, cast).packed_source(packed).packed_target(packed)
    }

    /// The index of stochastic rounding, which counts in C order whatever the file's order.
    fn index(&self, position: u64) -> u64 {
        if !self.scattered {
            return position;
        }
        let step = |(index, rest), &length| (index * length + rest % length, rest / length);
        self.tensor.shape.iter().fold((0, position), step).0
    }

    fn convert(&self, start: u64, source: &[u8], target: &mut [u8], count: usize) -> Losses {
        let converter = self.converter(self.from, self.to, self.cast);
        if !self.scattered {
            return converter.at(start).convert_counted(source, target, count).expect(SIZED);
        }
        let items = source.chunks(self.from.bytes()).zip(target.chunks_mut(self.to.bytes()));
        let convert_one = |((source, target), position)| {
            converter.at(self.index(position)).convert_counted(source, target, 1).expect(SIZED)
        };
        items.zip(start..).map(convert_one).sum()
    }

    /// What decodes the elements of `codes` from a `start`, which is a multiple of 8.
    fn decoder<T: narrowcast::Scalar + bytemuck::Pod>(
        &self,
        element: Element,
        codes: &[u8],
    ) -> impl Fn(usize, &mut [T]) {
        let decoder = self.converter(element, T::ELEMENT, Cast::new());
        move |start, values| {
            let count = values.len();
            let [first, end] =
                [start, start + count].map(|count| decoder.source_bytes(count).expect(SIZED));
            decoder.convert(&codes[first..end], cast_slice_mut(values), count).expect(SIZED);
        }
    }

    fn measure(&self, source: &[u8], target: &[u8], count: usize) -> Accuracy {
        if fits_f32(self.from) && fits_f32(self.to) {
            self.measure_as(source, target, count, Accuracy::of_f32)
        } else if self.from.format().is_none()
            && self.from.bits() == 64
            && self.to.format().is_some()
        {
            self.measure_wide_integers(source, target, count)
        } else {
            self.measure_as(source, target, count, Accuracy::of_f64)
        }
    }

    /// An `f64` cannot hold these originals, and so would hide their errors.
    fn measure_wide_integers(&self, source: &[u8], target: &[u8], count: usize) -> Accuracy {
        let mut results = vec![0.0_f64; count];
        self.decoder(self.to, target)(0, &mut results);
        let terms = source.as_chunks().0.iter().zip(&results).map(|(&bytes, &result)| {
            let original = if self.from.is_signed() {
                i64::from_le_bytes(bytes).into()
            } else {
                i128::from(u64::from_le_bytes(bytes))
            };
            (
                original as f64,
                if result.is_finite() { original.abs_diff(result as i128) as f64 } else { result },
            )
        });
        Accuracy::of_terms(terms)
    }

    fn measure_as<T: narrowcast::Scalar + bytemuck::Pod>(
        &self,
        source: &[u8],
        target: &[u8],
        count: usize,
        compare: fn(&[T], &[T]) -> Accuracy,
    ) -> Accuracy {
        const TILE: usize = Accuracy::TILE;
        let (mut originals, mut results) = ([T::default(); TILE], [T::default(); TILE]);
        let (read_source, read_target) =
            (self.decoder(self.from, source), self.decoder(self.to, target));
        let mut accuracy = Accuracy::default();
        for start in (0..count).step_by(TILE) {
            let len = TILE.min(count - start);
            read_source(start, &mut originals[..len]);
            read_target(start, &mut results[..len]);
            accuracy += compare(&originals[..len], &results[..len]);
        }
        accuracy
    }

    fn is_refused(&self, losses: Losses) -> bool {
        losses.overflowed() > 0
            || losses.nans() > 0 && !self.to.format().is_some_and(Format::has_nan)
    }

    /// Names the first value of a chunk that the target cannot hold.
    fn refusal(&self, start: u64, source: &[u8], count: usize) -> Error {
        let mut values = vec![0.0_f64; count];
        self.decoder(self.from, source)(0, &mut values);
        let probe = Converter::between(Element::F64, self.to, self.cast);
        let refused = |&(value, position): &(f64, u64)| {
            let (probe, code) = (probe.at(self.index(position)), &mut [0; 8][..self.to.bytes()]);
            self.is_refused(probe.convert_counted(&value.to_le_bytes(), code, 1).expect(SIZED))
        };
        let culprit = values.into_iter().zip(start..).find(refused).map(|(value, _)| value);
        // An f64 blurs only the largest 64-bit integers, so without a culprit it was one of those.
        let value = culprit.unwrap_or(i64::MAX as f64);

        let end = |infinity| {
            self.to.decode(self.to.encode(infinity, Cast::new().overflow(Overflow::Saturate)))
        };
        let (to, lowest, largest) = (self.to, end(f64::NEG_INFINITY), end(f64::INFINITY));
        let result = |policy| short(to.decode(to.encode(value, self.cast.overflow(policy))));
        let keep = match self.tensor.packed {
            true => format!(", or `keep` '{}'", globset::escape(self.tensor.name())),
            false => String::new(),
        };
        let cause = format!(
            "it has the value {}, and {to} holds {} to {}",
            short(value),
            short(lowest),
            short(largest)
        );
        self.tensor.error(cause).fix(format_args!(
            "Choose `overflow` saturate (it becomes {}) or `overflow` non-finite (it becomes {}){keep}.",
            result(Overflow::Saturate),
            result(Overflow::NonFinite),
        ))
    }

    /// A `.npy` item can have more bits than its code. Unless they are zero, or repeat the sign
    /// of an integer, the file does not hold what `source` says.
    fn check_spare_bits(&self, source: &[u8]) -> Result<()> {
        let (size, mask) = (self.from.bytes(), self.from.code_mask());
        if self.tensor.packed || mask.count_ones() as usize == 8 * size {
            return Ok(());
        }
        let extends_sign = |item: u64| is_signed_integer(self.from) && item | mask >> 1 == 0xFF;
        let mut items = source
            .chunks(size)
            .map(|item| item.iter().rev().fold(0, |code, &byte| code << 8 | u64::from(byte)));
        match items.find(|&item| item & !mask != 0 && !extends_sign(item)) {
            Some(item) => Err(Error::in_file(
                &self.tensor.file.path,
                format_args!("{item:#X} is not a code of {}", self.from),
            )
            .fix("Correct `source`. The file must hold one code in each item.")),
            None => Ok(()),
        }
    }
}

fn is_signed_integer(element: Element) -> bool {
    element.format().is_none() && element.is_signed()
}

/// The shortest text of a value, in the narrowest primitive that holds it.
fn short(value: f64) -> String {
    let text = if f64::from(value as f32) == value {
        format!("{:?}", value as f32)
    } else {
        format!("{value:?}")
    };
    text.trim_end_matches(".0").into()
}

impl Step for CastStep {
    fn chunks(&self) -> u64 {
        self.tensor.count().div_ceil(CHUNK)
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        let (start, output) = (chunk * CHUNK, self.output());
        let count = CHUNK.min(self.tensor.count() - start);
        let source = worker.input.reader.elements(&self.tensor, start..start + count)?;
        let target = scratch(&mut worker.output, output.bytes_of(count) as usize);
        self.check_spare_bits(source)?;

        let losses = self.convert(start, source, target, count as usize);
        if self.strict && self.is_refused(losses) {
            return Err(self.refusal(start, source, count as usize));
        }
        let accuracy = self.measure(source, target, count as usize);
        if is_signed_integer(self.to) && self.to.bits() < 8 {
            // NumPy reads these as int8 values.
            let spare = 8 - self.to.bits();
            target.iter_mut().for_each(|code| *code = ((*code << spare) as i8 >> spare) as u8);
        }
        sink.write(0, output.bytes_of(start), target)?;
        Ok(Outcome::new(accuracy, losses))
    }
}
