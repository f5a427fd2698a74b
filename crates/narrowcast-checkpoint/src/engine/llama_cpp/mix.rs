//! llama-quantize's mixes, by name.

use std::fmt::{self, Display};
use std::str::FromStr;

use narrowcast_ggml::Type;

use crate::container::gguf::Metadata;
use crate::error::{Error, Result};

/// What `llama-quantize` calls a quantization type: one type for most tensors, and wider ones for
/// those that suffer most. It parses from its name in any case, such as `q4_k_m`; `q4_k` is short
/// for that, and a plain type has its usual name too, such as `bfloat16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(non_camel_case_types, missing_docs, reason = "llama.cpp's names are all there is to say")]
pub enum GgufMix {
    Q2_K,
    Q2_K_S,
    Q3_K_S,
    Q3_K_M,
    Q3_K_L,
    IQ4_XS,
    IQ4_NL,
    MXFP4_MOE,
    Q4_0,
    Q4_1,
    Q4_K_S,
    Q4_K_M,
    Q5_0,
    Q5_1,
    Q5_K_S,
    Q5_K_M,
    Q6_K,
    Q8_0,
    F16,
    BF16,
    F32,
}

use GgufMix::*;

/// Each mix with its name, its main type and its `general.file_type`.
const ROWS: [(GgufMix, &str, Type, u32); 21] = [
    (Q2_K, "q2_k", Type::Q2_K, 10),
    (Q2_K_S, "q2_k_s", Type::Q2_K, 21),
    (Q3_K_S, "q3_k_s", Type::Q3_K, 11),
    (Q3_K_M, "q3_k_m", Type::Q3_K, 12),
    (Q3_K_L, "q3_k_l", Type::Q3_K, 13),
    (IQ4_XS, "iq4_xs", Type::IQ4_XS, 30),
    (IQ4_NL, "iq4_nl", Type::IQ4_NL, 25),
    (MXFP4_MOE, "mxfp4_moe", Type::MXFP4, 38),
    (Q4_0, "q4_0", Type::Q4_0, 2),
    (Q4_1, "q4_1", Type::Q4_1, 3),
    (Q4_K_S, "q4_k_s", Type::Q4_K, 14),
    (Q4_K_M, "q4_k_m", Type::Q4_K, 15),
    (Q5_0, "q5_0", Type::Q5_0, 8),
    (Q5_1, "q5_1", Type::Q5_1, 9),
    (Q5_K_S, "q5_k_s", Type::Q5_K, 16),
    (Q5_K_M, "q5_k_m", Type::Q5_K, 17),
    (Q6_K, "q6_k", Type::Q6_K, 18),
    (Q8_0, "q8_0", Type::Q8_0, 7),
    (F16, "f16", Type::F16, 1),
    (BF16, "bf16", Type::BF16, 32),
    (F32, "f32", Type::F32, 0),
];

impl GgufMix {
    /// Every mix, from the smallest to the largest.
    pub const ALL: &[Self] = &{
        let mut all = [F32; ROWS.len()];
        let mut index = 0;
        while index < all.len() {
            all[index] = ROWS[index].0;
            index += 1;
        }
        all
    };

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        self.row().1
    }

    /// The type of most of its tensors.
    pub fn main_type(self) -> Type {
        self.row().2
    }

    fn row(self) -> (Self, &'static str, Type, u32) {
        ROWS.into_iter().find(|&(mix, ..)| mix == self).expect("every mix has a row")
    }

    /// Says in a model's metadata that its tensors are of this mix.
    pub(crate) fn record(self, metadata: &mut Metadata) {
        /// The version of ggml's block formats.
        const QUANTIZATION_VERSION: u32 = 2;
        metadata.set_u32("general.quantization_version", QUANTIZATION_VERSION);
        metadata.set_u32("general.file_type", self.row().3);
    }
}

impl Display for GgufMix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for GgufMix {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let wanted = name.to_ascii_lowercase();
        let is_wanted = |mix: &Self| {
            let plain_name = mix.main_type().element().map(|element| element.to_string());
            [Some(mix.name()), mix.name().strip_suffix("_m"), plain_name.as_deref()]
                .contains(&Some(&wanted))
        };
        Self::ALL.iter().copied().find(is_wanted).ok_or_else(|| {
            Error::usage(format_args!("llama.cpp has no mix '{name}' that narrowcast writes"))
                .choose_from(Self::ALL)
        })
    }
}
