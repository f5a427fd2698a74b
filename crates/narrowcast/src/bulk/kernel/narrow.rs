//! Encodes `f32` values into any narrower target.

use core::marker::PhantomData;

use fearless_simd::prelude::*;

use super::finish::{Finish, Rounded};
use super::lanes::*;
use super::round::Grid;
use super::width::Width;
use super::{Encode, State};
use crate::Rounding;

#[derive(Clone, Copy)]
pub(super) struct Narrow<G, W> {
    grid: G,
    mode: Rounding,
    finish: Finish,
    width: PhantomData<W>,
}

impl<G, W> Narrow<G, W> {
    pub(super) fn new(grid: G, mode: Rounding, finish: Finish) -> Self {
        Self { grid, mode, finish, width: PhantomData }
    }
}

impl<G: Grid, W: Width> Encode for Narrow<G, W> {
    const BITS: usize = 8 * W::BYTES;

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        let magnitudes = each!(i => values[i] & F32_MAGNITUDE);
        let on_grid = self.grid.round(values, magnitudes, self.mode, &mut state.noise);
        let block = Rounded { values, magnitudes, on_grid };
        // Unrolled by hand, so that `part` is a constant and the block stays in registers.
        each!(part => if part < W::BYTES {
            let codes = self.finish.codes::<S, W>(simd, block, part);
            state.writer.write(simd, W::in_order(simd, codes), target, part);
            if state.counting {
                self.finish.count::<S, W>(simd, block, part, &mut state.losses);
            }
        });
    }
}
