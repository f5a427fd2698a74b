//! Chooses the scale and offset of each of a tile's sixteen groups: for Q4_K, those of two blocks. Each
//! group has one lane, so that no sum leaves its lane.
//!
//! A *trial* rounds a group under one scale and offset. With those levels held, the error is a
//! quadratic in the scale and offset, and a few sums over the trial's residuals give all of it: a *fit*.
//! So one pass over the values finds the best scale for its levels, and also what each scale that can be
//! stored would cost. Rounding again under the stored scale can only lower that.

mod affine;
mod byte;
mod choice;
mod symmetric;
mod tile;
mod trial;

use fearless_simd::prelude::*;

use crate::codec::Search;
use crate::simd::lanes::scale_to_f16;
use crate::simd::vectorize;
pub(crate) use choice::Choice;
pub(crate) use tile::{NonFinite, Tile};

/// Sets the parts of `choice` that the type stores. Both slices have the length of a tile.
pub(crate) fn choose<S: Simd>(
    simd: S,
    tile: &mut Tile<S>,
    values: &[f32],
    importance: Option<&[f32]>,
    choice: &mut Choice<S>,
) -> Result<(), NonFinite> {
    tile.measure(simd, values)?;
    match tile.codec.search {
        Search::Largest { level } => {
            vectorize!(simd, choice.scale.unit = scale_to_f16(tile.extent.largest / level));
        }
        Search::Symmetric { targets, stored } => {
            tile.weigh(simd, tile.extent.extreme, importance);
            symmetric::search(simd, tile, targets.tried(importance), stored, choice);
        }
        Search::Affine { overshoots, stored } => {
            tile.weigh(simd, tile.extent.largest, importance);
            affine::search(simd, tile, overshoots.tried(importance), stored, choice);
        }
        Search::Byte { scales, beyond, count } => {
            tile.weigh(simd, tile.extent.largest, importance);
            byte::search(simd, tile, scales, beyond, count, choice);
        }
    }
    Ok(())
}
