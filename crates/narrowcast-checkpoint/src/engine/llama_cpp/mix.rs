use std::fmt::{self, Display};
use std::str::FromStr;

use narrowcast_ggml::Type;

use crate::container::gguf::Metadata;
use crate::error::{Error, Result};

/// What `llama-quantize` calls a quantization type: one type for most tensors, and wider ones for
/// those that suffer most. It parses from its name in any case, such as `q4_k_m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[expect(non_camel_case_types, missing_docs, reason = "llama.cpp's names are all there is to say")]
pub enum GgufMix {
    // The discriminants are the values of `general.file_type`.
    Q2_K = 10,
    Q2_K_S = 21,
    Q3_K_S = 11,
    Q3_K_M = 12,
    Q3_K_L = 13,
    IQ4_XS = 30,
    IQ4_NL = 25,
    MXFP4_MOE = 38,
    Q4_0 = 2,
    Q4_1 = 3,
    Q4_K_S = 14,
    Q4_K_M = 15,
    Q5_0 = 8,
    Q5_1 = 9,
    Q5_K_S = 16,
    Q5_K_M = 17,
    Q6_K = 18,
    Q8_0 = 7,
    F16 = 1,
    BF16 = 32,
    F32 = 0,
}

use GgufMix::*;

/// Each mix with its name and its main type.
const ROWS: [(GgufMix, &str, Type); 21] = [
    (Q2_K, "q2_k", Type::Q2_K),
    (Q2_K_S, "q2_k_s", Type::Q2_K),
    (Q3_K_S, "q3_k_s", Type::Q3_K),
    (Q3_K_M, "q3_k_m", Type::Q3_K),
    (Q3_K_L, "q3_k_l", Type::Q3_K),
    (IQ4_XS, "iq4_xs", Type::IQ4_XS),
    (IQ4_NL, "iq4_nl", Type::IQ4_NL),
    (MXFP4_MOE, "mxfp4_moe", Type::MXFP4),
    (Q4_0, "q4_0", Type::Q4_0),
    (Q4_1, "q4_1", Type::Q4_1),
    (Q4_K_S, "q4_k_s", Type::Q4_K),
    (Q4_K_M, "q4_k_m", Type::Q4_K),
    (Q5_0, "q5_0", Type::Q5_0),
    (Q5_1, "q5_1", Type::Q5_1),
    (Q5_K_S, "q5_k_s", Type::Q5_K),
    (Q5_K_M, "q5_k_m", Type::Q5_K),
    (Q6_K, "q6_k", Type::Q6_K),
    (Q8_0, "q8_0", Type::Q8_0),
    (F16, "f16", Type::F16),
    (BF16, "bf16", Type::BF16),
    (F32, "f32", Type::F32),
];

impl GgufMix {
    /// Every mix, from the smallest to the largest.
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        ROWS.into_iter().map(|(mix, ..)| mix)
    }

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        self.row().1
    }

    /// A shorter name that it also has.
    pub fn alias(self) -> Option<&'static str> {
        match self {
            Q3_K_M => Some("q3_k"),
            Q4_K_M => Some("q4_k"),
            Q5_K_M => Some("q5_k"),
            _ => None,
        }
    }

    /// The type of most of its tensors.
    pub fn main_type(self) -> Type {
        self.row().2
    }

    fn row(self) -> (Self, &'static str, Type) {
        ROWS.into_iter().find(|&(mix, ..)| mix == self).expect("every mix has a row")
    }

    /// Says in a model's metadata that its tensors are of this mix.
    pub(crate) fn record(self, metadata: &mut Metadata) {
        /// The version of ggml's block formats.
        const QUANTIZATION_VERSION: u32 = 2;
        metadata.set_u32("general.quantization_version", QUANTIZATION_VERSION);
        metadata.set_u32("general.file_type", self as u32);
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
        Self::all().find(|mix| mix.name() == wanted || mix.alias() == Some(&wanted)).ok_or_else(
            || {
                Error::usage(format_args!("llama.cpp has no mix '{name}' that narrowcast writes"))
                    .choose_from(Self::all())
            },
        )
    }
}
