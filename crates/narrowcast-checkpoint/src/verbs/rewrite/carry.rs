//! Carries a weight's codes and block scales over to another layout, window by window.

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast::{
    Block, Cast, Converter, Element, F8E4M3FN, Offset, Scheme, TensorScale, largest_magnitude,
};

use crate::engine::Rules;
use crate::error::{Error, Result};
use crate::io::{CHUNK, Sink, Window, Windows, scratch};
use crate::layout::{Encoding, Store, divisor, multiplier};
use crate::model::{Choice, Decision};
use crate::plan::{Outcome, Step};
use crate::values::{Blocks, DAMAGED, Input, Values, Worker};

const SIZED: &str = "the buffers were sized for the count";

/// How an engine would hold a weight's codes.
#[derive(PartialEq)]
pub(super) struct Carrier {
    pub scheme: Scheme,
    /// The one scale of the whole tensor, if it has one.
    scale: Option<TensorScale>,
}

impl Carrier {
    /// `None` if the weight has no codes that the engine loads.
    pub(super) fn of(values: &Values, rules: &Rules) -> Result<Option<Self>> {
        let Some(stored) = values.block_scheme() else { return Ok(None) };
        let Some(scheme) = rules.carrier_of(stored) else { return Ok(None) };
        if !stored.has_tensor_scale() && stored.block() != Block::Tensor {
            return Ok(Some(Self { scheme, scale: None }));
        }
        let mut input = Input::default();
        let corner = Window { rows: 0..1, columns: 0..values.info().matrix()[1].min(8) };
        let blocks = values.read_blocks(&corner, &mut input)?;
        let scale = blocks.tensor_scale.unwrap_or_else(|| {
            let mut scale = [0.0];
            widen(stored.scale(), blocks.scales, &mut scale);
            TensorScale::Multiplier(scale[0])
        });
        // Whether the engine's layout can hold the tensor scale. `None` means that it has no place for one.
        let is_held = match rules.layout.tensor_scale(1.0) {
            _ if !stored.has_tensor_scale() => true,
            // Under a tensor scale of 1, as from MLX, block scales can be too small for the engine.
            Some(_) if scale.value() == 1.0 => {
                !has_scale_below(rules.smallest_block_scale, values)?
            }
            // A layout stores it or its reciprocal.
            Some(_) => multiplier(scale).is_normal() && divisor(scale).is_normal(),
            None => scale.value() == 1.0,
        };
        Ok(is_held.then_some(Self { scheme, scale: Some(scale) }))
    }

    pub(super) fn assign(self, choice: &mut Choice) {
        choice.decision = Decision::Carry(self.scheme);
        choice.carried_scale = self.scale;
    }
}

/// Whether one of NVFP4's block scales lies between 0 and `least`.
fn has_scale_below(least: f32, values: &Values) -> Result<bool> {
    let windows = Windows::new(values.info().matrix(), [1, 16]);
    let mut input = Input::default();
    for window in windows.iter() {
        let codes = values.read_blocks(&window, &mut input)?.scales.iter();
        if codes
            .map(|&code| F8E4M3FN::from_bits(code).to_f32())
            .any(|scale| 0.0 < scale && scale < least)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Says why a quantized weight has no [`Carrier`].
pub(super) fn refusal(values: &Values, rules: &Rules) -> Error {
    let engine = rules.name;
    let cause = match values.block_scheme() {
        None => "its blocks are transposed, reordered, under several tensor scales or of no scheme"
            .into(),
        Some(stored) if rules.carrier_of(stored).is_some() => {
            format!("its tensor scale does not suit {engine}")
        }
        Some(stored) => format!("it is {stored}, which {engine} does not load"),
    };
    let schemes: Vec<_> = rules.schemes.iter().map(Scheme::to_string).collect();
    values.stored().error(cause).fix(format_args!(
        "Use `narrowcast quantize` with `engine` {engine}, and `to` one of {}. It rounds the weights again.",
        schemes.join(", ")
    ))
}

fn widen(element: Element, codes: &[u8], numbers: &mut [f32]) {
    let count = numbers.len();
    let converter = Converter::between(element, Element::F32, Cast::new());
    converter.convert(codes, cast_slice_mut(numbers), count).expect(SIZED);
}

pub(super) struct CarryStep {
    values: Values,
    stored: Scheme,
    encoding: Encoding,
    layout: &'static dyn Store,
    windows: Windows,
}

impl CarryStep {
    /// Nothing is widened but the scales, so a window can be larger than usual.
    const CHUNK: u64 = 8 * CHUNK;

    pub(super) fn new(values: Values, encoding: Encoding, layout: &'static dyn Store) -> Self {
        let stored = values.block_scheme().expect("only codes are carried over");
        let [rows, columns] = layout.unit(encoding.scheme);
        let rows = rows.max(values.unit()[0]);
        let columns = match stored.block() {
            Block::Group(size) => columns.max(size as u64),
            _ => columns,
        };
        let windows = Windows::with_chunk(Self::CHUNK, encoding.info.matrix(), [rows, columns]);
        Self { values, stored, encoding, layout, windows }
    }

    /// Gives each of the widened `scales` the offset that stands for its zero point.
    fn add_offsets(&self, elements: &mut [u8], scales: &[f32], pairs: &mut Vec<f32>) {
        pairs.clear();
        if self.stored.offset() == Some(Offset::ZeroPoint) {
            pairs.extend(
                scales.as_chunks().0.iter().flat_map(|&[scale, zero]| [scale, -zero * scale]),
            );
            return;
        }
        // Flipping the sign of a signed code adds half of its range.
        let (signs, zero) =
            if self.stored.element().bits() == 4 { (0x88, 8.0) } else { (0x80, 128.0) };
        elements.iter_mut().for_each(|byte| *byte ^= signs);
        pairs.extend(scales.iter().flat_map(|&scale| [scale, -zero * scale]));
    }
}

impl Step for CarryStep {
    fn chunks(&self) -> u64 {
        self.windows.len()
    }

    fn run(&self, chunk: u64, worker: &mut Worker, sink: &Sink<'_>) -> Result<Outcome> {
        let window = self.windows.get(chunk);
        let Blocks { elements, mut scales, tensor_scale } =
            self.values.read_blocks(&window, &mut worker.input)?;
        let mut numbers = scratch(&mut worker.values, scales.len() / self.stored.scale().bytes());
        widen(self.stored.scale(), scales, numbers);
        if !largest_magnitude(numbers).is_finite() {
            return Err(self.values.stored().error("one of its scales is not finite").fix(DAMAGED));
        }

        let scheme = self.encoding.scheme;
        if scheme.offset() != self.stored.offset() {
            self.add_offsets(elements, numbers, &mut worker.results);
            numbers = &mut worker.results;
        }
        if scheme != self.stored {
            scales = scratch(&mut worker.output, numbers.len() * scheme.scale().bytes());
            let converter = Converter::between(Element::F32, scheme.scale(), Cast::new());
            let losses =
                converter.convert_counted(cast_slice(numbers), scales, numbers.len()).expect(SIZED);
            if losses.overflowed() > 0 || !largest_magnitude(numbers).is_finite() {
                let cause = format!("one of its offsets is beyond the range of {}", scheme.scale());
                return Err(self.values.stored().error(cause).fix(DAMAGED));
            }
        }
        self.layout.write(
            &self.encoding,
            &window,
            Blocks { elements, scales, tensor_scale },
            sink,
        )?;
        Ok(Outcome::default())
    }
}
