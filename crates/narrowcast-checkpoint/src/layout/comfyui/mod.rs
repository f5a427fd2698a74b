//! ComfyUI's layout, in which each layer has its own config, as JSON in `X.comfy_quant`.

mod read;
mod store;

pub(crate) use read::marks_the_layout;
pub(super) use read::{config, retain_layers};

pub(crate) struct ComfyUi;
