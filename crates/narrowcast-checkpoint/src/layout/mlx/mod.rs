//! The layout of Apple's MLX: `X.weight` in 32-bit words, `X.scales` and `X.biases`.

mod store;

pub(crate) struct Mlx;
