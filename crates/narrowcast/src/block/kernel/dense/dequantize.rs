//! Dequantizes in one pass.
//!
//! ```text
//! next = the steps of bundle 0
//! for each bundle:
//!     steps = next
//!     next = the steps of the next bundle
//!     for each quad: round(codes × steps), and store
//! ```
//!
//! MXFP8 and MXFP4 reach bf16 in 16-bit lanes, where a power of two is added to each exponent.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::{Buffers, PerLane, SCHEMES, block_width, in_both_halves};
use crate::block::codec::Codec;
use crate::block::codes::Codes;
use crate::block::kernel::decode::{DecodeCodes, unit};
use crate::simd::byte_lanes::{ByteWidener, PreparedWidener};
use crate::simd::decode_narrow::{FullBytes, Nibbles, SignedBytes, SubBytes};
use crate::simd::isa::Stores;
use crate::simd::lanes::*;
use crate::simd::wide::Wide;
use crate::simd::width::Bits16;
use crate::simd::{dispatch_express, isa};
use crate::{Format, Scheme};

pub(super) const fn select<W: Wide, const SCHEME: usize>() -> super::DequantizeLoop {
    match SCHEMES[SCHEME].codes {
        Codes::E4M3 | Codes::E5M2 => dequantize::<FullBytes, W, SCHEME>,
        Codes::E2M3 | Codes::E3M2 => dequantize::<SubBytes<6>, W, SCHEME>,
        Codes::E2M1 | Codes::Int4 => dequantize::<Nibbles, W, SCHEME>,
        Codes::Int8 => dequantize::<SignedBytes, W, SCHEME>,
        _ => panic!("no dense scheme has these codes"),
    }
}

#[inline(never)]
fn dequantize<D: DecodeCodes, W: Wide, const SCHEME: usize>(
    level: Level,
    stores: Stores<'_>,
    codec: &Codec,
    buffers: &mut Buffers<&mut [u8], &[u8]>,
) -> usize {
    dispatch_express!(level, simd => dequantize_bundles::<_, D, W, SCHEME>(simd, stores, codec, buffers))
}

#[cfg_attr(not(unoptimised), inline(always))]
fn dequantize_bundles<S: Simd, D: DecodeCodes, W: Wide, const SCHEME: usize>(
    simd: S,
    stores: Stores<'_>,
    codec: &Codec,
    &mut Buffers { ref mut values, elements, scales }: &mut Buffers<&mut [u8], &[u8]>,
) -> usize {
    let values = &mut **values;
    let scheme = const { SCHEMES[SCHEME] };
    let width = const { block_width(SCHEME) };
    let codec = Codec { scheme, ..*codec };
    let decoder = D::new(const { SCHEMES[SCHEME].codes.traits() });
    let may_be_exact = const { W::IS_BF16 && SCHEMES[SCHEME].scaling.is_power_of_two() };
    let unit = const { unit(SCHEMES[SCHEME].codes.traits()) };
    #[expect(clippy::manual_map, reason = "a closure would lack the kernel's target features")]
    let widener = match const { byte_widener::<W>(SCHEMES[SCHEME]) } {
        Some(widener) => Some(PreparedWidener::new(simd, widener)),
        None => None,
    };
    let quad = quad_len::<S>();
    let count = if W::can_store(simd) { values.len() / W::BYTES / MAX_QUAD * MAX_QUAD } else { 0 };

    let mut read = 0;
    let mut done = 0;
    let mut next = S::f32s::splat(simd, 0.0);
    loop {
        let steps = PerLane::new::<S>(next);
        // A code times a power of two is a normal bf16, unless that power is extreme.
        let bits: Lanes<S> = next.bitcast();
        let is_exact = may_be_exact
            && (bits.simd_ge(power_of_two(-100)) & bits.simd_le(power_of_two(100))).all_true();
        let exponents =
            PerLane::new::<S>(in_both_halves::<S>((bits - unit.to_bits() as i32) >> 16));
        let end = read;
        if read < count {
            let scales = &scales[read / width * scheme.scaling.bytes()..];
            isa::prefetch_line(scales, 256);
            next = codec.steps(simd, scheme.scaling.load(simd, scales)) * unit;
            if next.is_finite().all_true() {
                read = count.min(read + S::f32s::LEN * width);
            }
        }
        let sources =
            elements[done / 8 * D::BITS..end / 8 * D::BITS].chunks_exact(quad / 8 * D::BITS);
        let targets = values[done * W::BYTES..end * W::BYTES].chunks_exact_mut(quad * W::BYTES);
        for (index, (source, target)) in sources.zip(targets).enumerate() {
            isa::read_ahead(source);
            let halves = match (&widener, const { SCHEMES[SCHEME].codes.traits().nibbles }) {
                (Some(widener), _) if is_exact => widener.halves(simd, source),
                (_, Some(nibbles)) if is_exact => Some(nibbles.halves(simd, source)),
                _ => None,
            };
            if let Some([low, high]) = halves {
                let exponents = exponents.of_halves(simd, index, width);
                let scaled = [scale::<S>(low, exponents[0]), scale::<S>(high, exponents[1])];
                stores.write(simd, scaled, target);
                continue;
            }
            if !decoder.accepts(simd, source) {
                // The panels start again from the last whole bundle.
                return done;
            }
            let units = decoder.decode(simd, source);
            let steps = steps.of_quad(simd, index, width);
            let products = each!(i => (floats::<S>(units[i]) * steps[i]).bitcast());
            if is_exact {
                stores.write(simd, Bits16::upper_halves(simd, products), target);
            } else {
                W::store(simd, products, stores, target);
            }
        }
        done = end;
        if read == done {
            return done;
        }
    }
}

/// For floats of eight bits, on their way to bf16.
const fn byte_widener<W: Wide>(scheme: Scheme) -> Option<ByteWidener> {
    match scheme.element().format() {
        Some(format) if W::IS_BF16 && format.bits() == 8 => ByteWidener::new(format, Format::BF16),
        _ => None,
    }
}

/// Adds `exponents` to the bf16 `values` that are not zero.
#[cfg_attr(not(unoptimised), inline(always))]
fn scale<S: Simd>(values: S::u8s, exponents: S::i16s) -> S::u8s {
    let values: S::i16s = values.bitcast();
    (values & i16::MAX).simd_eq(0).select(values, values + exponents).to_bytes()
}
