//! Widens codes of up to eight bits.

use fearless_simd::prelude::*;

use crate::Cast;
use crate::bulk::Constants;
use crate::bulk::run::{FromConstants, Run, SELECTED, from_constants};
use crate::simd::byte_lanes::PreparedWidener;
use crate::simd::decode::Decode;
use crate::simd::decode_narrow::{FullBytes, Nibbles, SignedBytes, SubBytes};
use crate::simd::lanes::*;
use crate::simd::{dispatch_express, isa};

from_constants!(for SignedBytes, |_, _| Self);
from_constants!(for Nibbles, |constants, _| constants.nibbles.expect(SELECTED));
from_constants!(for FullBytes, |constants, _| Self(constants.as_halves.expect(SELECTED)));
from_constants!(<const BITS: usize> for SubBytes<BITS>, |constants, _| Self(constants.as_halves.expect(SELECTED)));

/// The values themselves, from a decoder that gives them in some unit.
#[derive(Clone, Copy)]
pub(super) struct Scaled<D> {
    decoder: D,
    unit: f32,
}

impl<D: FromConstants> FromConstants for Scaled<D> {
    #[inline(always)]
    fn new(constants: &Constants, cast: Cast) -> Self {
        Self { decoder: D::new(constants, cast), unit: constants.as_halves.expect(SELECTED).unit }
    }
}

impl<D: Decode> Decode for Scaled<D> {
    const BITS: usize = D::BITS;

    #[cfg_attr(not(unoptimised), inline(always))]
    fn accepts<S: Simd>(&self, simd: S, source: &[u8]) -> bool {
        self.decoder.accepts(simd, source)
    }

    #[cfg_attr(not(unoptimised), inline(always))]
    fn decode<S: Simd>(&self, simd: S, source: &[u8]) -> Quad<S> {
        let units = self.decoder.decode(simd, source);
        each!(i => (floats::<S>(units[i]) * self.unit).bitcast())
    }
}

/// From one byte to bf16 or f16, in byte lanes. `BYTES` is always 2: it is a parameter only because
/// a generic function is not compiled until it is selected.
#[inline(never)]
pub(super) fn widen_bytes<const BYTES: usize>(constants: &Constants, run: Run<'_>) -> usize {
    #[cfg_attr(not(unoptimised), inline(always))]
    fn widen<S: Simd, const BYTES: usize>(simd: S, constants: &Constants, run: Run<'_>) -> usize {
        let widener = PreparedWidener::new(simd, constants.to_target.expect(SELECTED));
        let len = quad_len::<S>();
        let targets = run.target.chunks_exact_mut(BYTES * len);
        let mut done = 0;
        for (source, target) in run.source[..run.count].chunks_exact(len).zip(targets) {
            isa::prefetch(source, 768);
            let Some(halves) = widener.halves(simd, source) else { break };
            run.stores.write(simd, halves, target);
            done += len;
        }
        done
    }
    dispatch_express!(run.level, simd => widen::<_, BYTES>(simd, constants, run))
}
