//! Writes a block of codes at the target's width.

use fearless_simd::prelude::*;

use super::isa::{self, Writer};
use super::lanes::{Block, each, floats};

pub(super) trait Store: Copy {
    /// The size of one element.
    const BYTES: usize;

    fn store<S: Simd>(self, simd: S, codes: Block<S>, target: &mut [u8], writer: &Writer);
}

#[derive(Clone, Copy)]
pub(super) struct Bits8;

impl Store for Bits8 {
    const BYTES: usize = 1;

    #[inline(always)]
    fn store<S: Simd>(self, simd: S, codes: Block<S>, target: &mut [u8], writer: &Writer) {
        writer.write::<S, 1>([isa::narrow_to_bytes(simd, codes)], target);
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bits16;

impl Store for Bits16 {
    const BYTES: usize = 2;

    #[inline(always)]
    fn store<S: Simd>(self, _: S, codes: Block<S>, target: &mut [u8], writer: &Writer) {
        let [a, b, c, d] = each!(i => codes[i].cast_unsigned());
        writer.write::<S, 2>(
            [a.relaxed_narrow(b).to_bytes(), c.relaxed_narrow(d).to_bytes()],
            target,
        );
    }
}

#[derive(Clone, Copy)]
pub(super) struct Bits32;

impl Store for Bits32 {
    const BYTES: usize = 4;

    #[inline(always)]
    fn store<S: Simd>(self, _: S, codes: Block<S>, target: &mut [u8], writer: &Writer) {
        writer.write::<S, 4>(each!(i => codes[i].to_bytes()), target);
    }
}

/// Writes `f32` codes as `f64`.
#[derive(Clone, Copy)]
pub(super) struct Widened;

impl Store for Widened {
    const BYTES: usize = 8;

    #[inline(always)]
    fn store<S: Simd>(self, _: S, codes: Block<S>, target: &mut [u8], writer: &Writer) {
        for (codes, target) in codes.into_iter().zip(target.chunks_exact_mut(2 * S::u8s::LEN)) {
            let (low, high) = floats::<S>(codes).widen();
            writer.write::<S, 2>([low.to_bytes(), high.to_bytes()], target);
        }
    }
}
