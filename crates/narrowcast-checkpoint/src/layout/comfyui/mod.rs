//! ComfyUI's layout, in which each layer has its own config, as JSON in `X.comfy_quant`.

mod store;

pub(crate) struct ComfyUi;
