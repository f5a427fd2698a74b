//! Quantizes in one pass.
//!
//! The loop is a pipeline of four stages, which in turn `t` work on these bundles:
//!
//! ```text
//! t                maxima      = the largest magnitude of each block
//! t - lag          scale codes = the scales for the maxima, by any rule but search; store them
//! t - 2 lag        steps       = what those stand for; derive the encoder's operands
//! t - 2 lag - 1    for each quad: round(values / steps), pack, and store
//! ```
//!
//! `lag` is 1, but 0 under power-of-two scales, whose first three stages are short.

use core::mem;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::{Buffers, PerLane, SCHEMES, block_width, mxfp4, mxfp8};
use crate::block::codec::{Chooser, Codec};
use crate::block::codes::CodeKind;
use crate::block::kernel::division::divide;
use crate::block::kernel::maxima::{raise, to_singles};
use crate::block::kernel::ranking::{Largest, Ranking};
use crate::block::kernel::steps::{is_usual, usable_steps};
use crate::simd::decode::Decode;
use crate::simd::encode_narrow::{EncodeNarrow, store_codes};
use crate::simd::isa::Stores;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::simd::{dispatch_express, isa};
use crate::{Format, Scheme};

#[inline(never)]
pub(super) fn quantize<W: Wide, const SCHEME: usize>(
    level: Level,
    stores: Stores<'_>,
    chooser: &Chooser,
    buffers: &mut Buffers<&[u8], &mut [u8]>,
) -> usize {
    dispatch_express!(level, simd => quantize_bundles::<_, W, SCHEME>(simd, stores, chooser, buffers))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn quantize_bundles<S: Simd, W: Wide, const SCHEME: usize>(
    simd: S,
    stores: Stores<'_>,
    chooser: &Chooser,
    Buffers { values, elements, scales }: &mut Buffers<&[u8], &mut [u8]>,
) -> usize {
    let scheme = const { SCHEMES[SCHEME] };
    let width = const { block_width(SCHEME) };
    let bits = const { SCHEMES[SCHEME].codes.traits().bits };
    let chooser = Chooser { codec: Codec { scheme, ..chooser.codec }, ..*chooser };
    let quad = quad_len::<S>();
    let bundle = S::f32s::LEN * width;
    let [elements, scales] = [&mut **elements, &mut **scales];
    let count = values.len() / W::BYTES / MAX_QUAD * MAX_QUAD;
    let values = &values[..count * W::BYTES];

    let lag = const { !SCHEMES[SCHEME].scaling.is_power_of_two() as usize };
    let zero = S::f32s::splat(simd, 0.0);
    let mut bundles = count.div_ceil(bundle);
    // What each stage hands to the next.
    let mut waiting_maxima = zero;
    let mut waiting_codes = (zero, splat(simd, 0));
    let mut waiting_operands = [zero; 2];
    for turn in 0.. {
        let [operands, reciprocals] =
            [PerLane::new::<S>(waiting_operands[0]), PerLane::new::<S>(waiting_operands[1])];

        let mut maxima = zero;
        if turn < bundles {
            maxima = bundle_maxima::<S, W, SCHEME>(simd, &values[turn * bundle * W::BYTES..]);
        }
        if lag > 0 {
            maxima = mem::replace(&mut waiting_maxima, maxima);
        }

        let mut scale_codes = splat(simd, 0);
        if turn.wrapping_sub(lag) < bundles {
            scale_codes = chooser.choose(simd, maxima);
            let first_byte = (turn - lag) * S::f32s::LEN * scheme.scaling.bytes();
            scheme.scaling.store(simd, scale_codes, &mut scales[first_byte..]);
        }
        if lag > 0 {
            (maxima, scale_codes) = mem::replace(&mut waiting_codes, (maxima, scale_codes));
        }

        if turn.wrapping_sub(2 * lag) < bundles {
            let steps = usable_steps(simd, &chooser.codec, maxima, scale_codes);
            let reciprocals = scheme.scaling.reciprocals(simd, steps);
            // MXFP8 falls back on `encode_quad`, which then gets origins in place of steps. That is
            // safe, because under powers of two it reads only the reciprocals.
            waiting_operands = match const { encoder::<W>(SCHEME) } {
                Encoder::Mxfp4 => [mxfp4::first_ties::<S>(steps), zero],
                Encoder::Mxfp8(format) => [mxfp8::origins::<S>(format, steps), reciprocals],
                Encoder::Singles => [steps, reciprocals],
            };
            if !is_usual::<S>(maxima, steps).all_true() {
                // Finish only the bundles before this one. The caller writes its scales again.
                bundles = turn - 2 * lag;
            }
        }

        let Some(current) = turn.checked_sub(2 * lag + 1) else { continue };
        if bundles == 0 {
            break;
        }
        let start = current * bundle;
        let end = count.min(start + bundle);
        let sources = values[start * W::BYTES..end * W::BYTES].chunks_exact(quad * W::BYTES);
        let targets = elements[start / 8 * bits..end / 8 * bits].chunks_exact_mut(quad / 8 * bits);
        for (index, (source, target)) in sources.zip(targets).enumerate() {
            isa::read_ahead(source);
            if const { matches!(encoder::<W>(SCHEME), Encoder::Mxfp4) } {
                let codes = mxfp4::encode_bf16(simd, source, &operands, index);
                stores.write_bytes(
                    simd,
                    &isa::pack_bits::<S, 4>(simd, codes).as_slice()[..quad / 2],
                    target,
                );
                continue;
            }
            if let Encoder::Mxfp8(format) = const { encoder::<W>(SCHEME) }
                && let Some(codes) = mxfp8::encode_bf16(simd, format, source, &operands, index)
            {
                stores.write(simd, [codes], target);
                continue;
            }
            let codes = encode_quad::<S, W, SCHEME>(simd, source, [&operands, &reciprocals], index);
            match const { SCHEMES[SCHEME].codes.traits().bits } {
                8 => store_codes::<S, 8>(simd, codes, stores, target),
                6 => store_codes::<S, 6>(simd, codes, stores, target),
                _ => store_codes::<S, 4>(simd, codes, stores, target),
            }
        }
        if current + 1 == bundles {
            break;
        }
    }
    count.min(bundles * bundle)
}

/// How the last stage rounds.
enum Encoder {
    /// From bf16, in 16-bit lanes.
    Mxfp4,
    /// The same, but for a quad with a subnormal code.
    Mxfp8(Format),
    /// In 32-bit lanes.
    Singles,
}

const fn encoder<W: Wide>(scheme: usize) -> Encoder {
    match SCHEMES[scheme] {
        Scheme::MXFP4 if W::IS_BF16 => Encoder::Mxfp4,
        Scheme::MXFP8 if W::IS_BF16 => Encoder::Mxfp8(Format::F8E4M3FN),
        Scheme::MXFP8_E5M2 if W::IS_BF16 => Encoder::Mxfp8(Format::F8E5M2),
        _ => Encoder::Singles,
    }
}

/// The codes of the bundle's `index`th quad.
#[cfg_attr(not(unoptimised), inline(always))]
fn encode_quad<S: Simd, W: Wide, const SCHEME: usize>(
    simd: S,
    source: &[u8],
    [steps, reciprocals]: [&PerLane; 2],
    index: usize,
) -> S::i8s {
    let values = W::default().decode(simd, source);
    let steps = steps.of_quad(simd, index, const { block_width(SCHEME) });
    let reciprocals = reciprocals.of_quad(simd, index, const { block_width(SCHEME) });
    let quotients = each!(i => if const { SCHEMES[SCHEME].scaling.is_power_of_two() } {
        (floats::<S>(values[i]) * reciprocals[i]).bitcast()
    } else {
        divide(simd, floats::<S>(values[i]), steps[i], reciprocals[i]).bitcast()
    });
    match const { SCHEMES[SCHEME].codes.traits().kind } {
        CodeKind::Float(format) => format.nearest(simd, quotients).codes,
        CodeKind::Integer(format) => format.nearest(simd, quotients).codes,
    }
}

/// The maxima of the bundle that `values` start with, and zeros if they run out. `values` must be
/// whole blocks and whole vectors.
#[cfg_attr(not(unoptimised), inline(always))]
fn bundle_maxima<S: Simd, W: Wide, const SCHEME: usize>(simd: S, values: &[u8]) -> S::f32s {
    let part_bytes = const { bytes_of_part::<S, W>(SCHEME) };
    let parts =
        const { S::f32s::LEN * block_width(SCHEME) * W::BYTES / bytes_of_part::<S, W>(SCHEME) };
    let zero = splat(simd, 0);
    let mut fours = [zero; 4];
    for (four, merged) in fours[..parts / 4].iter_mut().enumerate() {
        let Some(rest @ [_, ..]) = values.get(4 * four * part_bytes..) else { break };
        let quad = each!(i => match rest.get(i * part_bytes..(i + 1) * part_bytes) {
            Some(part) => largest_of_part::<S, W>(simd, part),
            None => zero,
        });
        *merged = Largest::merge_all::<S, W>(simd, quad, 4);
    }
    to_singles::<S, W>(simd, Largest::merge_all::<S, W>(simd, fours, parts / 4))
}

/// A part is one block, or else one vector of two blocks, as if they had been merged already.
const fn bytes_of_part<S: Simd, W: Wide>(scheme: usize) -> usize {
    let block_bytes = block_width(scheme) * W::BYTES;
    if block_bytes > S::u8s::LEN { block_bytes } else { S::u8s::LEN }
}

/// Its largest magnitudes, lane by lane.
#[cfg_attr(not(unoptimised), inline(always))]
fn largest_of_part<S: Simd, W: Wide>(simd: S, part: &[u8]) -> Lanes<S> {
    let mut largest = splat(simd, 0);
    for index in 0..part.len() / S::u8s::LEN {
        largest = raise::<S, W>(largest, load(simd, part, index));
    }
    largest
}
