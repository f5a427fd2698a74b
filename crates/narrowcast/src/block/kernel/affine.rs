//! The loops for unsigned codes with offsets. Each takes every width of code.
//!
//! ```text
//! measure   lowest and highest values -> scales and offsets
//! encode    round((x - offset) / step), pack, and store
//! decode    code × step + offset, or (code - zero point) × step
//! ```

use fearless_simd::prelude::*;

use super::code_bytes::{self, CodeBytes, LONGEST_RUN};
use super::division::divide;
use super::maxima::Rectangle;
use super::measure::{Measure, ScaleWriter, Verdict};
use super::search;
use super::steps::Steps;
use super::sweep::{Context, Sweep, byte_of};
use crate::block::codec::Pairs;
use crate::block::panel::Panel;
use crate::simd::decode::Decode;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::simd::{dispatch_any, dispatch_express, isa};
use crate::{Losses, Offset, ScaleRule};

#[inline(never)]
pub(super) fn measure<W: Wide>(job: &Measure<'_>, steps: &mut Steps, scales: &mut [u8]) -> Verdict {
    dispatch_any!(job.level, simd => measure_bundles::<_, W>(simd, job, steps, scales))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn measure_bundles<S: Simd, W: Wide>(
    simd: S,
    job: &Measure<'_>,
    steps: &mut Steps,
    scales: &mut [u8],
) -> Verdict {
    let Panel { height, width, stride, ahead, block_width, .. } = *job.panel;
    let mut writer = ScaleWriter::new(simd, job.chooser, steps, scales);
    let mut left = 0;
    while left < width {
        let values = &job.values[left * W::BYTES..];
        let columns = left..width.min(left + S::f32s::LEN * block_width);
        left = columns.end;
        let bundle = Rectangle { values, height, width: columns.len(), stride, ahead };
        let ranges = bundle.block_ranges::<S, W>(simd, block_width);
        let pairs = match job.chooser.rule {
            ScaleRule::Search => search::best_pairs::<S, W>(simd, job, columns, ranges),
            _ => Pairs::spanning(simd, job.chooser, ranges),
        };
        writer.write_pairs(simd, ranges, pairs);
    }
    writer.finish()
}

/// It rounds only ties to even, and does not count losses.
#[inline(never)]
pub(super) fn encode<W: Wide>(
    sweep: &Sweep<'_>,
    values: &[u8],
    elements: &mut [u8],
    _: Option<&mut Losses>,
) -> bool {
    dispatch_express!(sweep.context.level, simd => encode_rows::<_, W>(simd, sweep, values, elements));
    true
}

#[cfg_attr(not(unoptimised), inline(always))]
fn encode_rows<S: Simd, W: Wide>(simd: S, sweep: &Sweep<'_>, values: &[u8], elements: &mut [u8]) {
    let Context { stores, codes, steps, reciprocals, offsets, .. } = sweep.context;
    let Panel { height, width, stride, ahead, .. } = sweep.panel;
    let len = quad_len::<S>();
    let CodeBytes(run) = &mut CodeBytes([0; _]);
    for row in 0..height {
        for left in (0..width).step_by(LONGEST_RUN) {
            let start = row * stride + left;
            let run = &mut run[..LONGEST_RUN.min(width - left)];
            let sources = values[start * W::BYTES..].chunks_exact(len * W::BYTES);
            for (index, (source, target)) in sources.zip(run.chunks_exact_mut(len)).enumerate() {
                if height == 1 {
                    isa::read_ahead(source);
                } else {
                    isa::prefetch_to_l2(source, ahead * W::BYTES);
                }
                let offsets = sweep.spacing.of_quad(simd, offsets, left + index * len);
                let steps = sweep.spacing.of_quad(simd, steps, left + index * len);
                let reciprocals = sweep.spacing.of_quad(simd, reciprocals, left + index * len);
                encode_quad::<S, W>(simd, source, offsets, steps, reciprocals).store_slice(target);
            }
            code_bytes::pack(
                simd,
                codes.bits,
                run,
                stores,
                &mut elements[byte_of(start, codes.bits)..],
            );
        }
    }
}

/// The codes for [`code_bytes::pack`], under usual steps.
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn encode_quad<S: Simd, W: Wide>(
    simd: S,
    source: &[u8],
    offsets: [S::f32s; 4],
    steps: [S::f32s; 4],
    reciprocals: [S::f32s; 4],
) -> S::u8s {
    let values = W::default().decode(simd, source);
    let [a, b, c, d] = each!(i => {
        let above = floats::<S>(values[i]) - offsets[i];
        isa::nearest_integers(simd, divide(simd, above, steps[i], reciprocals[i]))
    });
    let [low, high] =
        [isa::pack_32_signed(simd, a, b).max(0), isa::pack_32_signed(simd, c, d).max(0)];
    isa::pack_16_unsigned(simd, low, high).to_bytes()
}

#[inline(never)]
pub(super) fn decode<W: Wide>(
    sweep: &Sweep<'_>,
    elements: &[u8],
    values: &mut [u8],
    _: Option<&mut Losses>,
) -> bool {
    dispatch_express!(sweep.context.level, simd => decode_rows::<_, W>(simd, sweep, elements, values))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn decode_rows<S: Simd, W: Wide>(
    simd: S,
    sweep: &Sweep<'_>,
    elements: &[u8],
    values: &mut [u8],
) -> bool {
    let Context { stores, codes, steps, offsets, offset, .. } = sweep.context;
    let Panel { height, width, stride, .. } = sweep.panel;
    if !W::can_store(simd) {
        return false;
    }
    let len = quad_len::<S>();
    let CodeBytes(run) = &mut CodeBytes([0; _]);
    for row in 0..height {
        for left in (0..width).step_by(LONGEST_RUN) {
            let start = row * stride + left;
            let run = &mut run[..LONGEST_RUN.min(width - left)];
            code_bytes::unpack(simd, codes.bits, &elements[byte_of(start, codes.bits)..], run);
            let targets = values[start * W::BYTES..].chunks_exact_mut(len * W::BYTES);
            for (index, (source, target)) in run.chunks_exact(len).zip(targets).enumerate() {
                let steps = sweep.spacing.of_quad(simd, steps, left + index * len);
                let offsets = sweep.spacing.of_quad(simd, offsets, left + index * len);
                W::store(simd, decode_quad(simd, source, steps, offset, offsets), stores, target);
            }
        }
    }
    true
}

/// The values of codes from [`code_bytes::unpack`].
#[cfg_attr(not(unoptimised), inline(always))]
pub(super) fn decode_quad<S: Simd>(
    simd: S,
    source: &[u8],
    steps: [S::f32s; 4],
    kind: Option<Offset>,
    offsets: [S::f32s; 4],
) -> Quad<S> {
    let codes =
        each!(i => isa::widen_bytes(simd, &source[i * S::f32s::LEN..]).to_float::<S::f32s>());
    match kind {
        Some(Offset::ZeroPoint) => each!(i => ((codes[i] - offsets[i]) * steps[i]).bitcast()),
        _ => each!(i => (codes[i] * steps[i] + offsets[i]).bitcast()),
    }
}
