//! The shapes that vLLM's loaders and kernels take.

use narrowcast::{Block, I4, Scalar, Scheme};

use crate::container::TensorInfo;
use crate::model::{Selection, is_followed, layer_of_expert};

/// The kernel for int4 on a CPU makes this many outputs at a time.
const INT4_ROWS: u64 = 32;

pub(super) fn fits(selection: &Selection, info: &TensorInfo, scheme: Scheme) -> bool {
    let [height, width] = info.matrix();
    match scheme.block() {
        // Activations are quantized in groups as wide as a tile.
        Block::Tile { rows, columns } => {
            width.is_multiple_of(columns as u64) && has_whole_tiles(selection, info, rows as u64)
        }
        _ => scheme.element() != I4::ELEMENT || height.is_multiple_of(INT4_ROWS),
    }
}

/// Whether each part of a joined layer starts at a tile's top. It may be stored joined.
fn has_whole_tiles(selection: &Selection, info: &TensorInfo, tile: u64) -> bool {
    let [height, width] = info.matrix();
    let name = info.name();
    match name.rsplit('.').nth(1).unwrap_or_default() {
        "gate_up_proj" | "input_linear" => height.is_multiple_of(2 * tile),
        // The queries are as long as the input, and keys and values share the rest.
        "qkv_proj" | "c_attn" | "W_pack" => height.abs_diff(width).is_multiple_of(2 * tile),
        // These are cut into small parts, or reordered head by head.
        "in_proj" | "in_proj_ba" | "query_key_value" | "wqkv" => false,
        _ if layer_of_expert(name).is_some() || is_followed(selection, name) => {
            height.is_multiple_of(tile)
        }
        _ => true,
    }
}
