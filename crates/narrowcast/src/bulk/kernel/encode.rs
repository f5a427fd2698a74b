//! Turns a block of `f32` values into the target's codes.

use fearless_simd::prelude::*;

use super::edges::Edges;
use super::lanes::*;
use super::round::{Grid, Mode, Noise};
use crate::format::{Kind, Loss};
use crate::{Cast, Element, Losses};

pub(super) trait Encode: Copy {
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>) -> Block<S>;
}

/// What an encoder carries from one block to the next.
pub(super) struct State<S: Simd> {
    noise: Noise<S>,
    losses: Losses,
    /// Underflows in the blocks that needed no mending, by lane. A run is too short to wrap one.
    underflows: S::u32s,
}

impl<S: Simd> State<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, cast: Cast) -> Self {
        let underflows = S::u32s::splat(simd, 0);
        Self { noise: Noise::new(simd, cast), losses: Losses::default(), underflows }
    }

    #[inline(always)]
    pub(super) fn losses(mut self) -> Losses {
        for &underflows in self.underflows.as_slice() {
            self.losses.record(Loss::Underflow, underflows.into());
        }
        self.losses
    }
}

/// Leaves the values as they are, NaN payloads included.
#[derive(Clone, Copy)]
pub(super) struct Unchanged;

impl Encode for Unchanged {
    #[inline(always)]
    fn encode<S: Simd>(&self, _: S, values: Block<S>, _: &mut State<S>) -> Block<S> {
        values
    }
}

/// To `f32`, where nothing rounds and only NaN and infinity need care.
#[derive(Clone, Copy)]
pub(super) struct Lossless {
    pub edges: Edges,
    pub counting: bool,
}

impl Encode for Lossless {
    #[inline(always)]
    fn encode<S: Simd>(&self, _: S, values: Block<S>, state: &mut State<S>) -> Block<S> {
        let magnitudes = each!(i => values[i] & F32_MAGNITUDE);
        if !self.edges.touch::<S>(magnitudes) {
            return values;
        }
        each!(i => {
            let losses = self.counting.then_some(&mut state.losses);
            self.edges.mend::<S>(values[i], magnitudes[i], values[i], losses)
        })
    }
}

/// How a code holds its sign.
#[derive(Clone, Copy)]
enum Sign {
    /// In its own bit. An unsigned target counts as this, with a bit that is never set.
    Bit,
    BitUnlessZero,
    TwosComplement,
}

/// To any narrower target.
#[derive(Clone, Copy)]
pub(super) struct Narrowing<G, M> {
    grid: G,
    mode: M,
    edges: Edges,
    counting: bool,
    sign: Sign,
    /// Clears a value's sign, unless the target is unsigned.
    key_mask: i32,
    /// From the top of a lane down to the top of a code.
    unused_bits: u32,
}

impl<G: Grid, M: Mode> Narrowing<G, M> {
    pub(super) fn new(target: Element, grid: G, mode: M, edges: Edges, counting: bool) -> Self {
        let sign = match target.0 {
            _ if !target.is_signed() => Sign::Bit,
            Kind::Float(format) if format.has_negative_zero() => Sign::Bit,
            Kind::Float(_) => Sign::BitUnlessZero,
            Kind::Int(_) => Sign::TwosComplement,
        };
        let key_mask = if target.is_signed() { F32_MAGNITUDE } else { -1 };
        Self { grid, mode, edges, counting, sign, key_mask, unused_bits: 32 - target.bits() }
    }

    #[inline(always)]
    fn sign_bits<S: Simd>(&self, values: Lanes<S>, keys: Lanes<S>) -> Lanes<S> {
        ((values ^ keys).cast_unsigned() >> self.unused_bits).cast_signed()
    }
}

impl<G: Grid, M: Mode> Encode for Narrowing<G, M> {
    #[inline(always)]
    fn encode<S: Simd>(&self, _: S, values: Block<S>, state: &mut State<S>) -> Block<S> {
        let keys = each!(i => values[i] & self.key_mask);
        let rounded = self.grid.round(values, keys, self.mode.get(), &mut state.noise);
        let codes = match self.sign {
            Sign::Bit => each!(i => rounded[i] | self.sign_bits::<S>(values[i], keys[i])),
            Sign::BitUnlessZero => each!(i => {
                let nonzero = rounded[i].simd_gt(0).to_vector();
                rounded[i] | self.sign_bits::<S>(values[i], keys[i]) & nonzero
            }),
            Sign::TwosComplement => each!(i => {
                let sign = values[i] >> 31;
                ((rounded[i] ^ sign) - sign) & (u32::MAX >> self.unused_bits) as i32
            }),
        };
        if self.edges.touch::<S>(keys) {
            return each!(i => {
                let losses = self.counting.then_some(&mut state.losses);
                self.edges.mend::<S>(values[i], rounded[i], codes[i], losses)
            });
        }
        if self.counting {
            let [a, b, c, d] = each!(i => (rounded[i].simd_eq(0) & keys[i].simd_gt(0)).to_vector());
            state.underflows -= (a + b + c + d).cast_unsigned();
        }
        codes
    }
}
