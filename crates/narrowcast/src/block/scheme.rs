use core::fmt;
use core::str::FromStr;

use super::codec::{FloatScale, Scaling};
use super::codes::{CodeKind, Codes};
use crate::{Element, Error};

/// Which elements share a scale. Blocks run along rows, and the last one of a row may be short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Block {
    /// This many consecutive elements of a row.
    Group(usize),
    /// A whole row.
    Row,
    /// The whole tensor.
    Tensor,
    /// A rectangle. Those at the last rows and columns may be smaller.
    Tile {
        /// Its height.
        rows: usize,
        /// Its width.
        columns: usize,
    },
}

/// What the second number of a block does. It has the type of the scale, and is stored after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Offset {
    /// A value is `code × scale + offset`, as in MLX.
    Added,
    /// A value is `(code − offset) × scale`, as in GPTQ and AWQ. Such a scheme only decodes.
    ZeroPoint,
}

/// A block format: the type of the elements, the type of the scales, any offsets, and the blocks.
///
/// `Display` and `FromStr` use the names that the constants give.
///
/// ```
/// use narrowcast::{Block, Element, Scheme};
///
/// let scheme = Scheme::INT4.with_block(Block::Group(64))?.with_scale(Element::BF16)?;
/// let layout = scheme.layout(4 * 192, 192)?;
/// assert_eq!((layout.element_bytes(), layout.scale_shape(), layout.scale_bytes()), (384, [4, 3], 24));
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scheme {
    pub(super) codes: Codes,
    pub(super) scaling: Scaling,
    offset: Option<Offset>,
    block: Block,
}

const F32_SCALE: Scaling = Scaling::Float(FloatScale::F32);

macro_rules! schemes {
    ($($(#[$doc:meta])* $constant:ident = $name:literal, $codes:ident, $scaling:expr, $offset:expr, $block:expr;)*) => {
        impl Scheme {
            $(
                #[doc = concat!("`", $name, "`:")]
                $(#[$doc])*
                pub const $constant: Self = Self { codes: Codes::$codes, scaling: $scaling, offset: $offset, block: $block };
            )*

            /// Every scheme that has a name.
            pub const ALL: &[Self] = &[$(Self::$constant),*];
        }

        const NAMES: &[&str] = &[$($name),*];
        const UNKNOWN: Error = Error::unknown_name(concat!("unknown scheme; the schemes are", $(" ", $name),*));
    };
}

schemes! {
    /// e4m3fn in blocks of 32, with e8m0 scales.
    MXFP8 = "mxfp8", E4M3, Scaling::PowerOfTwo, None, Block::Group(32);
    /// e5m2 in blocks of 32, with e8m0 scales.
    MXFP8_E5M2 = "mxfp8-e5m2", E5M2, Scaling::PowerOfTwo, None, Block::Group(32);
    /// e2m3 in blocks of 32, with e8m0 scales.
    MXFP6 = "mxfp6", E2M3, Scaling::PowerOfTwo, None, Block::Group(32);
    /// e3m2 in blocks of 32, with e8m0 scales.
    MXFP6_E3M2 = "mxfp6-e3m2", E3M2, Scaling::PowerOfTwo, None, Block::Group(32);
    /// e2m1 in blocks of 32, with e8m0 scales.
    MXFP4 = "mxfp4", E2M1, Scaling::PowerOfTwo, None, Block::Group(32);
    /// int8 × 2<sup>-6</sup> in blocks of 32, with e8m0 scales.
    MXINT8 = "mxint8", Int8, Scaling::PowerOfTwo, None, Block::Group(32);
    /// e2m1 in blocks of 16, with e4m3fn scales and a [`TensorScale`](crate::TensorScale).
    NVFP4 = "nvfp4", E2M1, Scaling::TwoLevel, None, Block::Group(16);
    /// e4m3fn, with an `f32` scale for each row.
    FP8 = "fp8", E4M3, F32_SCALE, None, Block::Row;
    /// e4m3fn, with one `f32` scale.
    FP8_TENSOR = "fp8-tensor", E4M3, F32_SCALE, None, Block::Tensor;
    /// e4m3fn, with an `f32` scale for each tile of 128 × 128.
    FP8_BLOCK = "fp8-block", E4M3, F32_SCALE, None, Block::Tile { rows: 128, columns: 128 };
    /// int4 in groups of 128, with `f32` scales.
    INT4 = "int4", Int4, F32_SCALE, None, Block::Group(128);
    /// int8, with an `f32` scale for each row.
    INT8 = "int8", Int8, F32_SCALE, None, Block::Row;
    /// uint2 in groups of 64, each with an `f32` scale and offset.
    AFFINE2 = "affine2", UInt2, F32_SCALE, Some(Offset::Added), Block::Group(64);
    /// uint3 in groups of 64, each with an `f32` scale and offset.
    AFFINE3 = "affine3", UInt3, F32_SCALE, Some(Offset::Added), Block::Group(64);
    /// uint4 in groups of 64, each with an `f32` scale and offset.
    AFFINE4 = "affine4", UInt4, F32_SCALE, Some(Offset::Added), Block::Group(64);
    /// uint5 in groups of 64, each with an `f32` scale and offset.
    AFFINE5 = "affine5", UInt5, F32_SCALE, Some(Offset::Added), Block::Group(64);
    /// uint6 in groups of 64, each with an `f32` scale and offset.
    AFFINE6 = "affine6", UInt6, F32_SCALE, Some(Offset::Added), Block::Group(64);
    /// uint8 in groups of 64, each with an `f32` scale and offset.
    AFFINE8 = "affine8", UInt8, F32_SCALE, Some(Offset::Added), Block::Group(64);
    /// 4-bit indices into the NormalFloat codebook, in groups of 64 with `f32` scales.
    NF4 = "nf4", NF4, F32_SCALE, None, Block::Group(64);
}

impl Scheme {
    /// Signed elements under scales of any type. With e8m0 scales, an integer of `n` bits is
    /// worth 2<sup>2 - `n`</sup> times its value, as in `mxint8`.
    ///
    /// # Errors
    ///
    /// The element must be one that a named scheme has, and signed. The scale must be `f32`, bf16, f16 or
    /// e8m0, or e4m3fn for e2m1 elements. A block must not be empty.
    pub fn new(element: Element, scale: Element, block: Block) -> Result<Self, Error> {
        let codes = Codes::ALL.into_iter().find(|codes| codes.traits().element == element);
        let codes = codes.filter(|_| element.is_signed()).ok_or(Error::invalid(
            "a block's elements must be e4m3fn, e5m2, e2m3, e3m2, e2m1, int8 or int4; \
             for unsigned ones, start from a named scheme",
        ))?;
        Self { codes, ..Self::FP8 }.with_scale(scale)?.with_block(block)
    }

    /// The same with other blocks.
    ///
    /// # Errors
    ///
    /// If the block is empty, or is [`Block::Tensor`] and the scheme has offsets.
    pub fn with_block(self, block: Block) -> Result<Self, Error> {
        match block {
            Block::Group(0) | Block::Tile { rows: 0, .. } | Block::Tile { columns: 0, .. } => {
                Err(Error::invalid("a block must not be empty"))
            }
            // Pieces of a tensor share such a block through its largest magnitude, which is no range.
            Block::Tensor if self.offset.is_some() => {
                Err(Error::invalid("for one offset, use a tile as large as the tensor"))
            }
            _ => Ok(Self { block, ..self }),
        }
    }

    /// The same with scales stored in another type.
    ///
    /// # Errors
    ///
    /// The type must be `f32`, bf16 or f16; or e8m0 for signed elements; or e4m3fn for e2m1.
    pub fn with_scale(self, scale: Element) -> Result<Self, Error> {
        let suits = |scaling: &Scaling| match scaling {
            Scaling::PowerOfTwo => self.element().is_signed(),
            Scaling::TwoLevel => self.codes == Codes::E2M1,
            Scaling::Float(_) => true,
        };
        let scaling = Scaling::ALL.into_iter().find(|scaling| scaling.element() == scale);
        let scaling = scaling.filter(suits).ok_or(Error::invalid(
            "a scale must be float32, bfloat16 or float16, or e8m0 for signed elements, or e4m3fn for e2m1",
        ))?;
        Ok(Self { scaling, ..self })
    }

    /// The same with another kind of offset.
    ///
    /// ```
    /// use narrowcast::{Element, F16, Offset, QuantizedView, Scheme};
    ///
    /// let scheme = Scheme::AFFINE4.with_scale(Element::F16)?.with_offset(Offset::ZeroPoint)?;
    /// let scale_and_zero = [0.5, 8.0].map(F16::from_f32);
    /// let scales = bytemuck::cast_slice(&scale_and_zero);
    /// let view = QuantizedView::new(scheme.layout(2, 2)?, &[0xF0], scales, None)?;
    /// assert_eq!(view.dequantize::<f32>(), [-4.0, 3.5]);
    /// # Ok::<(), narrowcast::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the scheme has no offsets.
    pub fn with_offset(self, offset: Offset) -> Result<Self, Error> {
        match self.offset {
            Some(_) => Ok(Self { offset: Some(offset), ..self }),
            None => Err(Error::invalid("only the affine schemes have offsets or zero points")),
        }
    }

    /// The type of the elements. They may be indices into a [`codebook`](Self::codebook).
    #[inline]
    pub const fn element(self) -> Element {
        self.codes.traits().element
    }

    /// The value of each code before it is scaled, if the elements are indices, as in `nf4`.
    ///
    /// ```
    /// use narrowcast::Scheme;
    ///
    /// assert_eq!(Scheme::NF4.codebook().unwrap()[7], 0.0);
    /// assert_eq!(Scheme::AFFINE4.codebook(), None);
    /// ```
    pub const fn codebook(self) -> Option<&'static [f32]> {
        match self.codes.traits().codebook {
            Some(codebook) => Some(&codebook.values),
            None => None,
        }
    }

    /// The type of the scales.
    #[inline]
    pub const fn scale(self) -> Element {
        self.scaling.element()
    }

    /// What each block has beside its scale, if anything.
    #[inline]
    pub const fn offset(self) -> Option<Offset> {
        self.offset
    }

    /// What one block takes in the buffer of scales.
    #[inline]
    pub(super) const fn bytes_per_block(self) -> usize {
        self.scaling.bytes() << self.offset.is_some() as u32
    }

    /// Which elements share a scale.
    #[inline]
    pub const fn block(self) -> Block {
        self.block
    }

    /// Whether the length of a group is a setting, as in `int4`, `affine4` and `nf4`, and not part
    /// of the format's definition, as in `mxfp4`. It is what a "group size" option should apply to.
    /// [`with_block`](Self::with_block) takes any block in either case.
    pub const fn has_adjustable_group(self) -> bool {
        let is_integer = matches!(self.codes.traits().kind, CodeKind::Integer(_));
        is_integer && matches!((self.scaling, self.block), (Scaling::Float(_), Block::Group(_)))
    }
}

/// The name, or else a description of the parts.
impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(index) = Self::ALL.iter().position(|named| named == self) {
            return f.pad(NAMES[index]);
        }
        match self.codes {
            Codes::NF4 => write!(f, "{}", Self::NF4)?,
            _ => write!(f, "{}", self.element())?,
        }
        let offset = match self.offset {
            None => "",
            Some(Offset::Added) => " and offset",
            Some(Offset::ZeroPoint) => " and zero point",
        };
        write!(f, " with a {} scale{offset} per ", self.scale())?;
        match self.block {
            Block::Group(length) => write!(f, "{length}"),
            Block::Row => f.write_str("row"),
            Block::Tensor => f.write_str("tensor"),
            Block::Tile { rows, columns } => write!(f, "{rows}×{columns}"),
        }
    }
}

impl FromStr for Scheme {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let index = NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
        index.map(|index| Self::ALL[index]).ok_or(UNKNOWN)
    }
}
