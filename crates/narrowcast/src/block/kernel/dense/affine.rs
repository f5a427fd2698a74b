//! One pass for blocks of 64 with added offsets. A loop takes every width of code and type of scale.
//!
//! ```text
//! quantize, for each whole bundle:                 dequantize, for each bundle:
//!     ranges -> scales and offsets, and store          read the steps and offsets
//!     for each quad of the bundle before it:           unpack the codes into bytes
//!         round((x - offset) / step) into bytes        for each quad: code × step + offset
//!     pack the bytes, and store
//! ```

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::{Buffers, PerLane};
use crate::block::codec::{Chooser, Codec, Pairs};
use crate::block::kernel::affine::{decode_quad, encode_quad};
use crate::block::kernel::code_bytes::{self, CodeBytes};
use crate::block::kernel::maxima::Rectangle;
use crate::block::kernel::steps::{is_usual, usable_steps};
use crate::simd::isa::Stores;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::simd::{dispatch_express, isa};
use crate::{Offset, Scheme};

pub(super) const WIDTH: usize = super::width_of(Scheme::AFFINE4);

#[inline(never)]
pub(super) fn quantize<W: Wide>(
    level: Level,
    stores: Stores<'_>,
    chooser: &Chooser,
    buffers: &mut Buffers<&[u8], &mut [u8]>,
) -> usize {
    dispatch_express!(level, simd => quantize_bundles::<_, W>(simd, stores, chooser, buffers))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn quantize_bundles<S: Simd, W: Wide>(
    simd: S,
    stores: Stores<'_>,
    chooser: &Chooser,
    Buffers { values, elements, scales }: &mut Buffers<&[u8], &mut [u8]>,
) -> usize {
    let scheme = chooser.codec.scheme;
    let float = scheme.scaling.float();
    let bits = scheme.codes.traits().bits;
    let quad = quad_len::<S>();
    let bundle = S::f32s::LEN * WIDTH;
    let scale_bytes = S::f32s::LEN * scheme.bytes_per_block();
    let CodeBytes(run) = &mut CodeBytes([0; _]);
    let run = &mut run[..bundle];

    let mut bundles = values.len() / W::BYTES / bundle;
    // Each turn chooses for one bundle, and encodes the one before it.
    let mut chosen = [S::f32s::splat(simd, 0.0); 3];
    let mut turn = 0;
    while turn <= bundles {
        let [offsets, steps, reciprocals] = chosen;
        let offsets = PerLane::new::<S>(offsets);
        let steps = PerLane::new::<S>(steps);
        let reciprocals = PerLane::new::<S>(reciprocals);
        if turn < bundles {
            let values = &values[turn * bundle * W::BYTES..][..bundle * W::BYTES];
            let row = Rectangle { values, height: 1, width: bundle, stride: 0, ahead: 0 };
            let ranges = row.block_ranges::<S, W>(simd, WIDTH);
            let pairs = Pairs::spanning(simd, chooser, ranges);
            pairs.store(simd, float, &mut scales[turn * scale_bytes..][..scale_bytes]);
            let offsets = float.steps(simd, pairs.offsets);
            let reach = ranges.reach(offsets);
            let steps = usable_steps(simd, &chooser.codec, reach, pairs.scales);
            chosen = [offsets, steps, S::f32s::splat(simd, 1.0) / steps];
            if !is_usual::<S>(reach, steps).all_true() {
                bundles = turn;
            }
        }
        if let Some(start) = (turn * bundle).checked_sub(bundle) {
            let sources =
                values[start * W::BYTES..][..bundle * W::BYTES].chunks_exact(quad * W::BYTES);
            for (index, (source, target)) in sources.zip(run.chunks_exact_mut(quad)).enumerate() {
                isa::read_ahead(source);
                let offsets = offsets.of_quad(simd, index, WIDTH);
                let steps = steps.of_quad(simd, index, WIDTH);
                let reciprocals = reciprocals.of_quad(simd, index, WIDTH);
                encode_quad::<S, W>(simd, source, offsets, steps, reciprocals).store_slice(target);
            }
            code_bytes::pack(simd, bits, run, stores, &mut elements[start / 8 * bits..]);
        }
        turn += 1;
    }
    bundles * bundle
}

#[inline(never)]
pub(super) fn dequantize<W: Wide>(
    level: Level,
    stores: Stores<'_>,
    codec: &Codec,
    buffers: &mut Buffers<&mut [u8], &[u8]>,
) -> usize {
    dispatch_express!(level, simd => dequantize_bundles::<_, W>(simd, stores, codec.scheme, buffers))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn dequantize_bundles<S: Simd, W: Wide>(
    simd: S,
    stores: Stores<'_>,
    scheme: Scheme,
    &mut Buffers { ref mut values, elements, scales }: &mut Buffers<&mut [u8], &[u8]>,
) -> usize {
    let float = scheme.scaling.float();
    let bits = scheme.codes.traits().bits;
    let quad = quad_len::<S>();
    let bundle = S::f32s::LEN * WIDTH;
    let CodeBytes(run) = &mut CodeBytes([0; _]);
    let mut done = 0;
    for values in values.chunks_mut(bundle * W::BYTES) {
        let scales = &scales[done / WIDTH * scheme.bytes_per_block()..];
        isa::prefetch(&scales[..scales.len().min(128)], 1024);
        let [steps, offsets] = Pairs::load(simd, float, scales).values(simd, float);
        if !W::can_store(simd) || !(steps.is_finite() & offsets.is_finite()).all_true() {
            break;
        }
        let [steps, offsets] = [PerLane::new::<S>(steps), PerLane::new::<S>(offsets)];
        let run = &mut run[..values.len() / W::BYTES];
        code_bytes::unpack(simd, bits, &elements[done / 8 * bits..], run);
        let targets = values.chunks_exact_mut(quad * W::BYTES);
        for (index, (source, target)) in run.chunks_exact(quad).zip(targets).enumerate() {
            let steps = steps.of_quad(simd, index, WIDTH);
            let offsets = offsets.of_quad(simd, index, WIDTH);
            let values = decode_quad(simd, source, steps, Some(Offset::Added), offsets);
            W::store(simd, values, stores, target);
        }
        done += run.len();
    }
    done
}
