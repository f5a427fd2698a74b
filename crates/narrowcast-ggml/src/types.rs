//! The table of ggml's types.

use std::fmt;
use std::str::FromStr;

use narrowcast::Element;

use crate::codec::Codec;
use crate::error::Error;
use crate::family::{fp4, iq4, k, legacy};

struct Traits {
    name: &'static str,
    block_length: usize,
    block_bytes: usize,
    element: Option<Element>,
    codec: Option<&'static Codec>,
}

const fn plain(name: &'static str, element: Element) -> Traits {
    Traits { element: Some(element), ..listed(name, 1, element.bytes()) }
}

const fn coded(name: &'static str, codec: &'static Codec) -> Traits {
    Traits { codec: Some(codec), ..listed(name, codec.block_length, codec.block_bytes) }
}

const fn listed(name: &'static str, block_length: usize, block_bytes: usize) -> Traits {
    Traits { name, block_length, block_bytes, element: None, codec: None }
}

macro_rules! types {
    ($($(#[$doc:meta])* $variant:ident = $id:literal => $traits:expr,)*) => {
        /// The type of a tensor in ggml and in a GGUF file.
        ///
        /// Each can be named and sized. Those that [have a codec](Self::has_codec) can also be
        /// quantized and dequantized. They are ordered by [`id`](Self::id), not by size or quality.
        #[allow(non_camel_case_types, reason = "these are the names that everyone knows")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        #[non_exhaustive]
        pub enum Type {
            $($(#[$doc])* $variant = $id,)*
        }

        impl Type {
            /// Every type, in order of [`id`](Self::id).
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            const fn traits(self) -> &'static Traits {
                match self {
                    $(Self::$variant => const { &$traits },)*
                }
            }
        }
    };
}

// The ids that are missing are of types that ggml has removed.
types! {
    /// `f32`.
    F32 = 0 => plain("f32", Element::F32),
    /// IEEE half precision.
    F16 = 1 => plain("f16", Element::F16),
    /// 4.5 bits a value: 32 integers and a scale.
    Q4_0 = 2 => coded("q4_0", &legacy::Q4_0),
    /// 5 bits a value: 32 integers, a scale and an offset.
    Q4_1 = 3 => coded("q4_1", &legacy::Q4_1),
    /// 5.5 bits a value: 32 integers and a scale.
    Q5_0 = 6 => coded("q5_0", &legacy::Q5_0),
    /// 6 bits a value: 32 integers, a scale and an offset.
    Q5_1 = 7 => coded("q5_1", &legacy::Q5_1),
    /// 8.5 bits a value: 32 integers and a scale.
    Q8_0 = 8 => coded("q8_0", &legacy::Q8_0),
    /// ggml's activations, for the types with offsets. No codec.
    Q8_1 = 9 => listed("q8_1", 32, 36),
    /// 2.625 bits a value: 16 groups of 16 integers, with 4-bit scales and offsets.
    Q2_K = 10 => coded("q2_k", &k::Q2_K),
    /// 3.4375 bits a value: 16 groups of 16 integers, with 6-bit scales.
    Q3_K = 11 => coded("q3_k", &k::Q3_K),
    /// 4.5 bits a value: 8 groups of 32 integers, with 6-bit scales and offsets.
    Q4_K = 12 => coded("q4_k", &k::Q4_K),
    /// 5.5 bits a value: 8 groups of 32 integers, with 6-bit scales and offsets.
    Q5_K = 13 => coded("q5_k", &k::Q5_K),
    /// 6.5625 bits a value: 16 groups of 16 integers, with 8-bit scales.
    Q6_K = 14 => coded("q6_k", &k::Q6_K),
    /// ggml's activations, for the blocks of 256. No codec.
    Q8_K = 15 => listed("q8_k", 256, 292),
    /// 2.0625 bits a value, on a lattice. No codec.
    IQ2_XXS = 16 => listed("iq2_xxs", 256, 66),
    /// 2.3125 bits a value, on a lattice. No codec.
    IQ2_XS = 17 => listed("iq2_xs", 256, 74),
    /// 3.0625 bits a value, on a lattice. No codec.
    IQ3_XXS = 18 => listed("iq3_xxs", 256, 98),
    /// 1.5625 bits a value, on a lattice. No codec.
    IQ1_S = 19 => listed("iq1_s", 256, 50),
    /// 4.5 bits a value: 32 indices into uneven levels, and a scale.
    IQ4_NL = 20 => coded("iq4_nl", &iq4::IQ4_NL),
    /// 3.4375 bits a value, on a lattice. No codec.
    IQ3_S = 21 => listed("iq3_s", 256, 110),
    /// 2.5625 bits a value, on a lattice. No codec.
    IQ2_S = 22 => listed("iq2_s", 256, 82),
    /// 4.25 bits a value: 8 groups of 32 indices into uneven levels, with 6-bit scales.
    IQ4_XS = 23 => coded("iq4_xs", &iq4::IQ4_XS),
    /// `i8`.
    I8 = 24 => plain("i8", Element::I8),
    /// `i16`.
    I16 = 25 => plain("i16", Element::I16),
    /// `i32`.
    I32 = 26 => plain("i32", Element::I32),
    /// `i64`.
    I64 = 27 => plain("i64", Element::I64),
    /// `f64`.
    F64 = 28 => plain("f64", Element::F64),
    /// 1.75 bits a value, on a lattice. No codec.
    IQ1_M = 29 => listed("iq1_m", 256, 56),
    /// bfloat16.
    BF16 = 30 => plain("bf16", Element::BF16),
    /// 1.6875 bits a value, ternary. No codec.
    TQ1_0 = 34 => listed("tq1_0", 256, 54),
    /// 2.0625 bits a value, ternary. No codec.
    TQ2_0 = 35 => listed("tq2_0", 256, 66),
    /// 4.25 bits a value: 32 e2m1 floats, and a power of two.
    MXFP4 = 39 => coded("mxfp4", &fp4::MXFP4),
    /// 4.5 bits a value: 4 groups of 16 e2m1 floats, with e4m3 scales and no tensor scale.
    NVFP4 = 40 => coded("nvfp4", &fp4::NVFP4),
    /// 1.125 bits a value: 128 signs and a scale. No codec.
    Q1_0 = 41 => listed("q1_0", 128, 18),
}

impl Type {
    /// The type with this number in a GGUF file.
    pub fn from_id(id: u32) -> Option<Self> {
        Self::ALL.iter().copied().find(|known| known.id() == id)
    }

    /// Its number in a GGUF file.
    pub const fn id(self) -> u32 {
        self as u32
    }

    /// Its name in lower case, such as `q4_k`. Parsing takes any case, and also the name of its
    /// [`element`](Self::element), such as `bfloat16`.
    pub const fn name(self) -> &'static str {
        self.traits().name
    }

    /// The values in a block, which is 1 for a type that has an [`element`](Self::element).
    pub const fn block_length(self) -> usize {
        self.traits().block_length
    }

    /// The bytes in a block.
    pub const fn block_bytes(self) -> usize {
        self.traits().block_bytes
    }

    /// The bytes that `count` values take. `None` unless they are whole blocks, whose size fits.
    pub const fn bytes(self, count: u64) -> Option<u64> {
        let length = self.block_length() as u64;
        if count.is_multiple_of(length) {
            (count / length).checked_mul(self.block_bytes() as u64)
        } else {
            None
        }
    }

    /// The same type in narrowcast, which converts it, if it is a plain float or integer.
    pub const fn element(self) -> Option<Element> {
        self.traits().element
    }

    /// Whether it is a block type that this crate both quantizes and dequantizes. More may gain one.
    pub const fn has_codec(self) -> bool {
        self.traits().codec.is_some()
    }

    pub(crate) fn codec(self) -> Result<&'static Codec, Error> {
        self.traits().codec.ok_or_else(|| {
            Error::new(format_args!(
                "{self} is not among the block types that can be quantized and dequantized: {}",
                names(Self::has_codec)
            ))
        })
    }

    pub(crate) fn check_whole_blocks(self, count: usize) -> Result<(), Error> {
        if count.is_multiple_of(self.block_length()) {
            Ok(())
        } else {
            Err(Error::new(format_args!(
                "{self} needs a multiple of {} values in a row, not {count}",
                self.block_length()
            )))
        }
    }

    /// The codec, if `count` values are whole blocks that take `actual` bytes.
    pub(crate) fn codec_for(self, count: usize, actual: usize) -> Result<&'static Codec, Error> {
        let codec = self.codec()?;
        self.check_whole_blocks(count)?;
        let expected = codec.bytes(count);
        if expected == actual {
            Ok(codec)
        } else {
            Err(Error::new(format_args!(
                "{count} values take {expected} bytes in {self}, not {actual}"
            )))
        }
    }
}

fn names(is_listed: fn(Type) -> bool) -> String {
    let listed = Type::ALL.iter().copied().filter(|&known| is_listed(known));
    listed.map(Type::name).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Type {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let is_named = |known: &Self| {
            known.name().eq_ignore_ascii_case(name)
                || known
                    .element()
                    .is_some_and(|element| element.to_string().eq_ignore_ascii_case(name))
        };
        let known = Self::ALL.iter().copied().find(is_named);
        known.ok_or_else(|| {
            Error::new(format_args!("ggml has no type {name:?}: its types are {}", names(|_| true)))
        })
    }
}
