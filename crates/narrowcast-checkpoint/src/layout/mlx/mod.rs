//! The layout of Apple's MLX: `X.weight` in 32-bit words, `X.scales` and `X.biases`.

mod read;
mod store;

/// The key of its config in `config.json`. `quantization_config` has a copy.
pub(super) const CONFIG_KEY: &str = "quantization";

pub(crate) struct Mlx;
