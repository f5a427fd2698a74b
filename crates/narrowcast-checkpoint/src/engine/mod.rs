//! What each engine loads: one table of [`Rules`] for each that loads safetensors, and llama.cpp's
//! choice of types.

mod comfyui;
pub(crate) mod llama_cpp;
mod mlx;
mod rules;
mod transformers;
mod vllm;

use std::fmt;
use std::str::FromStr;

use narrowcast::Scheme;

pub use llama_cpp::GgufMix;

pub(crate) use mlx::check_fit_for_others;
pub(crate) use rules::Rules;

use crate::error::Error;

/// A program that loads quantized checkpoints. It decides the layout that is written, and what is
/// refused because it would not load. For llama.cpp, see [`GgufMix`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Hugging Face's transformers, in the compressed-tensors layout.
    #[default]
    Transformers,
    /// vLLM, in the compressed-tensors layout.
    Vllm,
    /// Apple's MLX, through mlx-lm.
    Mlx,
    /// ComfyUI, for diffusion models.
    ComfyUi,
}

impl Engine {
    /// Every engine.
    pub const ALL: &[Self] = &[Self::Transformers, Self::Vllm, Self::Mlx, Self::ComfyUi];

    /// `transformers`, `vllm`, `mlx` or `comfyui`.
    pub fn name(self) -> &'static str {
        self.rules().name
    }

    /// The schemes that it loads.
    pub fn schemes(self) -> &'static [Scheme] {
        self.rules().schemes
    }

    pub(crate) fn rules(self) -> &'static Rules {
        match self {
            Self::Transformers => &transformers::RULES,
            Self::Vllm => &vllm::RULES,
            Self::Mlx => &mlx::RULES,
            Self::ComfyUi => &comfyui::RULES,
        }
    }
}

impl fmt::Display for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|engine| engine.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| match name.eq_ignore_ascii_case("llama.cpp") {
            true => Error::usage("llama.cpp loads GGUF, not a layout of safetensors")
                .fix("Use `Plan::quantize_gguf`."),
            false => Error::usage(format_args!("'{name}' is no engine")).choose_from(Self::ALL),
        })
    }
}
