//! Encodes `f32` values into any narrower target.

use core::marker::PhantomData;

use fearless_simd::prelude::*;

use super::finish::{Finish, Rounded};
use super::lanes::*;
use super::round::Grid;
use super::width::Width;
use super::{Encode, State};
use crate::Rounding;

/// With `EXPRESS`, the loop is compiled for ties-to-even, a [plain](Finish::is_plain) finish and
/// no counting, and so has no branch left.
#[derive(Clone, Copy)]
pub(super) struct Narrow<G, W, const EXPRESS: bool> {
    grid: G,
    mode: Rounding,
    finish: Finish,
    width: PhantomData<W>,
}

impl<G, W, const EXPRESS: bool> Narrow<G, W, EXPRESS> {
    pub(super) fn new(grid: G, mode: Rounding, finish: Finish) -> Self {
        Self { grid, mode, finish, width: PhantomData }
    }
}

impl<G: Grid, W: Width, const EXPRESS: bool> Encode for Narrow<G, W, EXPRESS> {
    const BYTES: usize = W::BYTES;

    #[inline(always)]
    fn encode<S: Simd>(&self, simd: S, values: Block<S>, state: &mut State<S>, target: &mut [u8]) {
        let magnitudes = each!(i => values[i] & F32_MAGNITUDE);
        let mode = if EXPRESS { Rounding::TiesToEven } else { self.mode };
        let on_grid = self.grid.round(values, magnitudes, mode, &mut state.noise);
        let block = Rounded { values, magnitudes, on_grid };
        // Unrolled by hand, so that `part` is a constant and the block stays in registers.
        each!(part => if part < W::BYTES {
            let shortcut = if EXPRESS && W::BYTES == 1 { self.grid.nearest_bytes(simd, magnitudes) } else { None };
            let on_grid = match shortcut {
                Some(bytes) => bytes.bitcast(),
                None => W::pack_unsigned(simd, on_grid, part),
            };
            let codes = self.finish.codes::<S, W, EXPRESS>(simd, block, on_grid, part);
            state.writer.write(simd, W::in_order(simd, codes), target, part);
            if !EXPRESS && state.counting {
                self.finish.count::<S, W>(simd, block, part, &mut state.losses);
            }
        });
    }
}
