//! The public Rust API. The compiler is the test: nothing here runs, and a change to a name, a type,
//! a bound or a `const` stops it from building.

#![expect(dead_code, clippy::extra_unused_lifetimes, clippy::type_complexity)]

use std::cmp::Ordering;
use std::ffi::c_void;
use std::fmt::{Binary, Debug, Display, LowerExp, LowerHex, Octal, UpperExp, UpperHex};
use std::hash::Hash;
use std::iter::{FusedIterator, Product, Sum};
use std::num::{FpCategory, NonZeroUsize};
use std::ops::*;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytemuck::{CheckedBitPattern, NoUninit, Pod};
use narrowcast::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

type Checked<T> = Result<T, Error>;

const fn any<T>() -> T {
    unreachable!()
}

/// Each row is `fn`, or `const` for a `const fn`, then names that share a signature.
macro_rules! pin {
    (@ $kind:tt [$($function:expr),+], $arguments:tt -> $result:ty) => {
        $(pin!(@ $kind $function, $arguments -> $result);)+
    };
    (@ fn $function:expr, ($($argument:ty),*) -> $result:ty) => {
        let _: fn($($argument),*) -> $result = $function;
    };
    (@ const $function:expr, ($($argument:ty),*) -> $result:ty) => {
        pin!(@ fn $function, ($($argument),*) -> $result);
        let _ = std::mem::ManuallyDrop::new($function($(any::<$argument>()),*));
    };
    ($($owner:ty { $($kind:tt $($name:ident)|+ ($($argument:ty),*) -> $result:ty;)* })*) => {
        $($(pin!(@ $kind [$(<$owner>::$name),+], ($($argument),*) -> $result);)*)*
    };
}

/// Constants and variants of `$owner`, all of type `$type`.
macro_rules! constants {
    ($owner:ty => $type:ty: $($name:ident)*) => {
        let _: &[$type] = &[$(<$owner>::$name),*];
    };
}

macro_rules! fields {
    ($($owner:ty { $($field:ident: $type:ty),* })*) => {
        $($(let _: fn($owner) -> $type = |owner| owner.$field;)*)*
    };
}

macro_rules! implements {
    ($($type:ty),+: $($bounds:tt)+) => {{
        const fn check<T: $($bounds)+>() {}
        $(check::<$type>();)+
    }};
}

const fn floats<T: Scalar>() {
    macro_rules! floats {
        ($($F:ident($bits:ty): $($constant:ident)*;)*) => {$(
            pin! { $F {
                const from_f32(f32) -> $F;
                const from_f64(f64) -> $F;
                const from_i32(i32) -> $F;
                const from_u32(u32) -> $F;
                const from_i64(i64) -> $F;
                const from_u64(u64) -> $F;
                const from_f32_with(f32, Cast) -> $F;
                const from_f64_with(f64, Cast) -> $F;
                const from_i32_with(i32, Cast) -> $F;
                const from_u32_with(u32, Cast) -> $F;
                const from_i64_with(i64, Cast) -> $F;
                const from_u64_with(u64, Cast) -> $F;
                const to_f32($F) -> f32;
                const to_f64($F) -> f64;
                const to_i32 | exponent($F) -> i32;
                const exponent_biased | mantissa($F) -> u32;
                const from_bits($bits) -> $F;
                const to_bits($F) -> $bits;
                const from_le_bytes | from_be_bytes | from_ne_bytes([u8; size_of::<$bits>()]) -> $F;
                const to_le_bytes | to_be_bytes | to_ne_bytes($F) -> [u8; size_of::<$bits>()];
                const to_bool | is_nan | is_infinite | is_finite | is_normal | is_subnormal
                    | is_sign_negative | is_sign_positive($F) -> bool;
                const classify($F) -> FpCategory;
                const total_cmp(&$F, &$F) -> Ordering;
                const abs | signum | sqrt | next_up | next_down($F) -> $F;
                const copysign | min | max($F, $F) -> $F;
                const clamp | mul_add($F, $F, $F) -> $F;
                const sqrt_with($F, Cast) -> $F;
                const add_with | sub_with | mul_with | div_with($F, $F, Cast) -> $F;
                const mul_add_with($F, $F, $F, Cast) -> $F;
            }}
            pin!(@ const $F::cast::<T>, ($F) -> T);
            pin!(@ const $F::cast_with::<T>, ($F, Cast) -> T);
            constants!($F => $F: MIN MAX MIN_POSITIVE EPSILON ONE E PI TAU SQRT_2 FRAC_1_SQRT_2 FRAC_1_PI
                FRAC_2_PI FRAC_2_SQRT_PI FRAC_PI_2 FRAC_PI_3 FRAC_PI_4 FRAC_PI_6 FRAC_PI_8 LN_2 LN_10
                LOG2_E LOG2_10 LOG10_E LOG10_2 $($constant)*);
            constants!($F => u32: RADIX MANTISSA_DIGITS DIGITS);
            constants!($F => i32: MIN_EXP MAX_EXP MIN_10_EXP MAX_10_EXP);
            let _: (Format, Format, Element) = ($F::FORMAT, Format::$F, Element::$F);
            implements!($F: Numeric + NoUninit + CheckedBitPattern + Serialize + DeserializeOwned
                + Into<f32> + Into<f64> + FromStr<Err = Error> + Display + LowerExp + UpperExp + Binary
                + Octal + LowerHex + UpperHex + Sum + Product + num_traits::NumOps
                + num_traits::NumAssignOps + num_traits::Bounded + num_traits::NumCast
                + num_traits::FromPrimitive + num_traits::One + num_traits::FloatConst);
        )*};
    }
    floats! {
        F16(u16): ZERO NEG_ZERO NEG_ONE NAN INFINITY NEG_INFINITY MIN_POSITIVE_SUBNORMAL MAX_SUBNORMAL;
        BF16(u16): ZERO NEG_ZERO NEG_ONE NAN INFINITY NEG_INFINITY MIN_POSITIVE_SUBNORMAL MAX_SUBNORMAL;
        TF32(u32): ZERO NEG_ZERO NEG_ONE NAN INFINITY NEG_INFINITY;
        F8E3M4(u8): ZERO NEG_ZERO NEG_ONE NAN INFINITY NEG_INFINITY;
        F8E4M3(u8): ZERO NEG_ZERO NEG_ONE NAN INFINITY NEG_INFINITY;
        F8E5M2(u8): ZERO NEG_ZERO NEG_ONE NAN INFINITY NEG_INFINITY;
        F8E4M3FN(u8): ZERO NEG_ZERO NEG_ONE NAN;
        F8E4M3FNUZ(u8): ZERO NEG_ONE NAN;
        F8E4M3B11FNUZ(u8): ZERO NEG_ONE NAN;
        F8E5M2FNUZ(u8): ZERO NEG_ONE NAN;
        F8E5M3FNU(u8): ZERO NAN;
        F8E8M0FNU(u8): NAN;
        F6E2M3FN(u8): ZERO NEG_ZERO NEG_ONE;
        F6E3M2FN(u8): ZERO NEG_ZERO NEG_ONE;
        F4E2M1FN(u8): ZERO NEG_ZERO NEG_ONE;
    }
    pin! {
        F16 { const bits_mut(&mut F16) -> &mut u16; }
        F8E4M3FN { const bits_mut(&mut F8E4M3FN) -> &mut u8; }
    }
    implements!(F16, BF16, F8E3M4, F8E4M3, F8E5M2, F8E4M3FN, F8E4M3FNUZ, F8E4M3B11FNUZ, F8E5M2FNUZ,
        F8E5M3FNU, F8E8M0FNU: Pod);
    implements!(F16, BF16, TF32: From<i8> + From<u8> + num_traits::Float);
    implements!(F8E4M3FN, F6E2M3FN, F6E3M2FN, F4E2M1FN: Packable + Neg + num_traits::Signed);
    implements!(F16: From<half::f16> + Into<half::f16>);
    implements!(BF16: From<half::bf16> + Into<half::bf16>);
    implements!(f32, F16, BF16, half::f16, half::bf16: BlockSource);
    implements!(f32, f64, i8, i16, i32, i64, u8, u16, u32, u64: Numeric);
}

const fn integers<const N: u32, T: Scalar>() {
    macro_rules! integers {
        ($($I:ty: $value:ty),*) => {$(
            pin! { $I {
                const new($value) -> Option<$I>;
                const get($I) -> $value;
                const from_bits(u8) -> $I;
                const to_bits($I) -> u8;
                const wrapping_from_i32 | saturating_from_i32(i32) -> $I;
                const wrapping_from_u32(u32) -> $I;
                const wrapping_from_f64(f64) -> $I;
                const checked_add | checked_sub | checked_mul($I, $I) -> Option<$I>;
                const wrapping_add | wrapping_sub | wrapping_mul($I, $I) -> $I;
                const saturating_add | saturating_sub | saturating_mul($I, $I) -> $I;
                const checked_neg($I) -> Option<$I>;
                const wrapping_neg | saturating_neg($I) -> $I;
            }}
            pin!(@ const <$I>::cast::<T>, ($I) -> T);
            pin!(@ const <$I>::cast_with::<T>, ($I, Cast) -> T);
            let _: (u32, bool, u8, [$I; 2]) = (<$I>::BITS, <$I>::SIGNED, <$I>::MASK, [<$I>::MIN, <$I>::MAX]);
            implements!($I: Numeric + Packable + Ord + Hash + Display + FromStr + Not + BitAnd + BitOr
                + BitXor + Into<i32> + TryFrom<i32> + NoUninit + Serialize + DeserializeOwned);
        )*};
    }
    integers!(Int<N>: i8, UInt<N>: u8);
    let _: (Int<2>, Int<4>, UInt<1>, UInt<2>, UInt<4>) = any::<(I2, I4, U1, U2, U4)>();
}

const fn formats<S: Scalar, T: Numeric>() {
    pin! {
        Cast {
            const new() -> Cast;
            const rounding(Cast, Rounding) -> Cast;
            const overflow(Cast, Overflow) -> Cast;
            const at(Cast, u64) -> Cast;
            const rounding_mode(Cast) -> Rounding;
            const overflow_policy(Cast) -> Overflow;
            const index(Cast) -> u64;
        }
        Rounding {
            const name(Rounding) -> &'static str;
            const with_seed(Rounding, u64) -> Rounding;
        }
        Overflow { const name(Overflow) -> &'static str; }
        Format {
            const new | unsigned(u32, u32, i32, Specials) -> Checked<Format>;
            const powers_of_two(u32, i32) -> Checked<Format>;
            const is_signed | has_infinity | has_nan | has_zero | has_negative_zero(Format) -> bool;
            const bits | exponent_bits | mantissa_bits | padding_bits(Format) -> u32;
            const bias | min_exponent | max_exponent(Format) -> i32;
            const specials(Format) -> Specials;
            const encode(Format, f64, Cast) -> u64;
            const decode(Format, u64) -> f64;
            const next_up | next_down(Format, u64) -> u64;
            const limits(Format) -> Limits<f64>;
        }
        Element {
            const float(Format) -> Element;
            const int | uint(u32) -> Checked<Element>;
            const format(Element) -> Option<Format>;
            const is_signed(Element) -> bool;
            const bits(Element) -> u32;
            const bytes(Element) -> usize;
            const packed_bytes(Element, u64) -> Option<u64>;
            const code_mask(Element) -> u64;
            const encode(Element, f64, Cast) -> u64;
            const decode(Element, u64) -> f64;
            const limit_codes(Element) -> Limits<u64>;
            fn parse(Element, &str, Cast) -> Checked<u64>;
        }
        Limits<T> {
            const min | lowest | max | epsilon | round_error | denorm_min | log2e(Limits<T>) -> T;
            const infinity | quiet_nan | signaling_nan | zero | one(Limits<T>) -> Option<T>;
        }
        Error { const non_finite_index(&Error) -> Option<usize>; }
    }
    pin!(@ const Cast::apply::<S, T>, (Cast, S) -> T);
    let _: fn() -> Vec<(&'static str, Option<T>)> = || T::LIMITS.named().collect();
    let _: (Element, &[Rounding], &[Overflow]) = (S::ELEMENT, Rounding::ALL, Overflow::ALL);
    let _ = Rounding::Stochastic { seed: 0_u64 };
    constants!(Rounding => Rounding: TiesToEven TiesToAway TowardZero TowardPositive TowardNegative ToOdd);
    constants!(Overflow => Overflow: NonFinite Saturate);
    constants!(Specials => Specials: Ieee NanAllOnes NanNegativeZero None);
    constants!(Format => Format: F32 F64);
    constants!(Element => Element: F32 F64 I8 I16 I32 I64 U8 U16 U32 U64);
    implements!(Cast, Rounding, Overflow, Losses, DataType: Copy + Default + Debug + Eq + Send + Sync);
    implements!(Rounding, Overflow, Element, DataType, PtxType, Scheme, ScaleRule:
        Copy + Debug + Eq + Hash + Display + FromStr<Err = Error>);
    implements!(Format, System: Copy + Debug + Eq + Hash + Display);
    implements!(Element: From<Format> + TryFrom<DataType> + TryInto<DataType>);
    implements!(Error: std::error::Error + Clone + Eq + Send + Sync);
}

const fn descriptions() {
    pin! {
        DataType {
            const new | scalable(TypeCode, u8, u16) -> Checked<DataType>;
            const int | uint | float | bfloat | handle(u8, u16) -> Checked<DataType>;
            const code(DataType) -> TypeCode;
            const bits(DataType) -> u8;
            const bytes(DataType) -> usize;
            const packed_bytes(DataType, u64) -> Option<u64>;
            const lanes | vscale_factor(DataType) -> Option<u16>;
            const lanes_or_vscale_factor(DataType) -> u16;
            const with_lanes | with_scalable_vscale_factor(DataType, u16) -> Checked<DataType>;
            const with_bits(DataType, u8) -> Checked<DataType>;
            const element_of(DataType) -> DataType;
            const is_int | is_uint | is_float | is_bfloat | is_handle | is_void | is_bool | is_float16
                | is_bfloat16 | is_float8 | is_float6 | is_float4 | is_float8_e3m4 | is_float8_e4m3
                | is_float8_e4m3b11fnuz | is_float8_e4m3fn | is_float8_e4m3fnuz | is_float8_e5m2
                | is_float8_e5m2fnuz | is_float8_e8m0fnu | is_float6_e2m3fn | is_float6_e3m2fn
                | is_float4_e2m1fn | is_scalar | is_vector | is_vector_bool | is_fixed_length_vector
                | is_scalable_vector | is_scalable_or_fixed_length_vector(DataType) -> bool;
        }
        TypeRegistry {
            const new() -> TypeRegistry;
            fn register(&mut TypeRegistry, &str, TypeCode) -> Checked<()>;
            fn code(&TypeRegistry, &str) -> Option<TypeCode>;
            fn name(&TypeRegistry, TypeCode) -> Option<&str>;
            fn parse(&TypeRegistry, &str) -> Checked<DataType>;
            fn format(&TypeRegistry, DataType) -> String;
        }
        PtxType {
            const new(&str, u32) -> Checked<PtxType>;
            const from_name(&str) -> Checked<PtxType>;
            const name | ptx(&PtxType) -> &str;
            const bits(&PtxType) -> u32;
            const register_type(&PtxType) -> PtxType;
            const to_data_type(&PtxType) -> Option<DataType>;
            const from_data_type(DataType) -> Option<PtxType>;
        }
        TypeNames {
            fn lookup(&str) -> Checked<&'static TypeNames>;
            const find(System, &str) -> Option<&'static TypeNames>;
            const of_element(Element) -> Option<&'static TypeNames>;
            const of_data_type(DataType) -> Option<&'static TypeNames>;
            const of_onnx_number(u32) -> Option<&'static TypeNames>;
            const name(&TypeNames) -> &'static str;
            const name_in(&TypeNames, System) -> Option<&'static str>;
            const element(&TypeNames) -> Option<Element>;
            const data_type(&TypeNames) -> Option<DataType>;
            const ptx_type(&TypeNames) -> Option<PtxType>;
            const onnx_number(&TypeNames) -> Option<u32>;
        }
    }
    let _ = DLDataType { code: 0_u8, bits: 0_u8, lanes: 0_u16 };
    let _: (&[PtxType], &[TypeNames], &[System]) = (PtxType::ALL, TypeNames::ALL, System::ALL);
    constants!(System => System: Rust Ptx Safetensors Onnx PyTorch NumPy Cuda Cutlass);
    constants!(TypeCode => TypeCode: INT UINT FLOAT HANDLE BFLOAT COMPLEX BOOL FLOAT8_E3M4 FLOAT8_E4M3
        FLOAT8_E4M3B11FNUZ FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E5M2 FLOAT8_E5M2FNUZ FLOAT8_E8M0FNU
        FLOAT6_E2M3FN FLOAT6_E3M2FN FLOAT4_E2M1FN BCOMPLEX CUSTOM_BEGIN);
    constants!(DataType => DataType: VOID BOOL HANDLE SHAPE_INDEX INT8 INT16 INT32 INT64 UINT8 UINT16
        UINT32 UINT64 FLOAT16 FLOAT32 FLOAT64 BFLOAT16 FLOAT8_E3M4 FLOAT8_E4M3 FLOAT8_E4M3B11FNUZ
        FLOAT8_E4M3FN FLOAT8_E4M3FNUZ FLOAT8_E5M2 FLOAT8_E5M2FNUZ FLOAT8_E8M0FNU FLOAT6_E2M3FN
        FLOAT6_E3M2FN FLOAT4_E2M1FN);
    constants!(PtxType => PtxType: B8 B16 B32 B64 B128 U8 U16 U32 U64 S8 S16 S32 S64 F16 F16X2 F32 F64
        PRED BF16 BF16X2 TF32 F32X2 E4M3 E4M3X2 E4M3X4 E5M2 E5M2X2 E5M2X4 E2M3
        E2M3X2 E2M3X4 E3M2 E3M2X2 E3M2X4 E2M1 E2M1X2 E2M1X4 UE8M0 UE8M0X2
        UE5M3 UE5M3X2 UE4M3 B1 S4 U4 S8X4 U8X4 S16X2 U16X2);
    implements!(TypeCode: Copy + Eq + Hash + From<u8> + Into<u8>);
    implements!(DataType: TryFrom<DLDataType> + Into<DLDataType> + Serialize + DeserializeOwned);
}

const fn buffers<'a, S: Scalar, T: Scalar, P: Packable>() {
    let _: [fn(&[S], &mut [T], Cast); 2] = [convert::<S, T>, par_convert::<S, T>];
    pin!(@ fn convert_counted::<S, T>, (&[S], &mut [T], Cast) -> Losses);
    pin!(@ fn par_convert_counted::<S, T>, (&[S], &mut [T], Cast) -> Losses);
    pin! {
        Converter {
            fn new(Element, Format, Cast) -> Checked<Converter>;
            fn new(&'a str, DataType, Cast) -> Checked<Converter>;
            fn between(Element, Element, Cast) -> Converter;
            const packed_source | packed_target(Converter, bool) -> Converter;
            const at(Converter, u64) -> Converter;
            const source | target(&Converter) -> Element;
            const cast(&Converter) -> Cast;
            const source_bytes | target_bytes(&Converter, usize) -> Option<usize>;
            fn convert | par_convert(&Converter, &[u8], &mut [u8], usize) -> Checked<()>;
            fn convert_counted | par_convert_counted(&Converter, &[u8], &mut [u8], usize) -> Checked<Losses>;
        }
        Losses { const overflowed | clamped | underflowed | nans(Losses) -> u64; }
        PackedSlice<'a, P> {
            fn new(&'a [u8], usize) -> Checked<PackedSlice<'a, P>>;
            const len(&PackedSlice<'a, P>) -> usize;
            const is_empty(&PackedSlice<'a, P>) -> bool;
            fn get(&PackedSlice<'a, P>, usize) -> Option<P>;
            fn iter(&PackedSlice<'a, P>) -> PackedIter<'a, P>;
            fn slice(&PackedSlice<'a, P>, RangeFrom<usize>) -> PackedSlice<'a, P>;
            fn convert_to(&PackedSlice<'a, P>, &mut [T], Cast) -> ();
            fn to_vec(&PackedSlice<'a, P>, Cast) -> Vec<T>;
        }
        PackedSliceMut<'a, P> {
            fn new(&'a mut [u8], usize) -> Checked<PackedSliceMut<'a, P>>;
            fn convert_from(&mut PackedSliceMut<'a, P>, &[S], Cast) -> ();
        }
        PackedVec<P> {
            const new() -> PackedVec<P>;
            fn with_capacity(usize) -> PackedVec<P>;
            fn from_slice(&[S], Cast) -> PackedVec<P>;
            fn from_bytes(Vec<u8>, usize) -> Checked<PackedVec<P>>;
            fn as_bytes(&PackedVec<P>) -> &[u8];
            fn into_bytes(PackedVec<P>) -> Vec<u8>;
            fn as_mut_slice(&mut PackedVec<P>) -> PackedSliceMut<'_, P>;
            fn to_vec(&PackedVec<P>, Cast) -> Vec<T>;
            fn push(&mut PackedVec<P>, P) -> ();
            fn pop(&mut PackedVec<P>) -> Option<P>;
            fn extend_from_slice(&mut PackedVec<P>, &[S], Cast) -> ();
            fn truncate(&mut PackedVec<P>, usize) -> ();
            fn clear(&mut PackedVec<P>) -> ();
        }
    }
    macro_rules! mutable {
        ($($owner:ty),*) => {$(pin! { $owner {
            const len(&$owner) -> usize;
            const is_empty(&$owner) -> bool;
            fn get(&$owner, usize) -> Option<P>;
            fn set(&mut $owner, usize, P) -> ();
            fn convert_to(&$owner, &mut [T], Cast) -> ();
            fn as_slice(&'a $owner) -> PackedSlice<'a, P>;
            fn iter(&'a $owner) -> PackedIter<'a, P>;
            fn slice(&'a $owner, Range<usize>) -> PackedSlice<'a, P>;
            fn slice_mut(&'a mut $owner, RangeFull) -> PackedSliceMut<'a, P>;
        }})*};
    }
    mutable!(PackedSliceMut<'a, P>, PackedVec<P>);
    implements!(Converter, Quantizer, PackedSlice<'a, I4>, QuantizedView<'a>: Copy + Debug + Send + Sync);
    implements!(Losses: Add + AddAssign + Sum);
    implements!(PackedVec<I4>: Clone + Default + Eq + Extend<I4> + FromIterator<I4>
        + IntoIterator<IntoIter = PackedIntoIter<I4>>);
    implements!(PackedIter<'a, P>, PackedIntoIter<P>: DoubleEndedIterator + ExactSizeIterator + FusedIterator);
}

const fn blocks<'a, B: BlockSource, T: Scalar>() {
    pin!(@ fn largest_magnitude::<B>, (&[B]) -> f32);
    pin! {
        Scheme {
            fn new(Element, Element, Block) -> Checked<Scheme>;
            fn with_block(Scheme, Block) -> Checked<Scheme>;
            fn with_scale(Scheme, Element) -> Checked<Scheme>;
            const element | scale(Scheme) -> Element;
            const block(Scheme) -> Block;
            const has_tensor_scale(Scheme) -> bool;
            fn scale_rules(Scheme) -> &'static [ScaleRule];
            fn layout(Scheme, usize, usize) -> Checked<BlockLayout>;
        }
        BlockLayout {
            const scheme(&BlockLayout) -> Scheme;
            const count | row_length | element_bytes | scale_bytes(&BlockLayout) -> usize;
            const scale_shape(&BlockLayout) -> [usize; 2];
        }
        ScaleRule { const name(ScaleRule) -> &'static str; }
        TensorScale {
            const Multiplier | Divisor | multiplier_for | divisor_for(f32) -> TensorScale;
            const value(TensorScale) -> f32;
        }
        Quantizer {
            const new(Scheme) -> Quantizer;
            const scale_rule(Quantizer, ScaleRule) -> Quantizer;
            const rounding(Quantizer, Rounding) -> Quantizer;
            const at(Quantizer, u64) -> Quantizer;
            const tensor_scale(Quantizer, TensorScale) -> Quantizer;
            const largest_magnitude | smallest_scale(Quantizer, f32) -> Quantizer;
            fn quantize(&Quantizer, &[B], usize) -> Checked<Quantized>;
            fn quantize_into | par_quantize_into(&Quantizer, &[B], usize, &'a mut [u8], &'a mut [u8])
                -> Checked<QuantizedView<'a>>;
            fn quantize_into_counted(&Quantizer, &[B], usize, &'a mut [u8], &'a mut [u8])
                -> Checked<(QuantizedView<'a>, Losses)>;
        }
        Quantized {
            fn view(&Quantized) -> QuantizedView<'_>;
            const layout(&Quantized) -> BlockLayout;
            const elements | scales(&Quantized) -> &[u8];
            const tensor_scale(&Quantized) -> Option<TensorScale>;
            fn dequantize(&Quantized) -> Vec<T>;
            fn dequantize_into(&Quantized, &mut [T]) -> ();
        }
        QuantizedView<'a> {
            fn new(BlockLayout, &'a [u8], &'a [u8], Option<TensorScale>) -> Checked<QuantizedView<'a>>;
            const layout(&QuantizedView<'a>) -> BlockLayout;
            const elements | scales(&QuantizedView<'a>) -> &'a [u8];
            const tensor_scale(&QuantizedView<'a>) -> Option<TensorScale>;
            fn dequantize(&QuantizedView<'a>) -> Vec<T>;
            fn dequantize_into | par_dequantize_into(&QuantizedView<'a>, &mut [T]) -> ();
        }
    }
    let _ = [
        Block::Group(1_usize),
        Block::Row,
        Block::Tensor,
        Block::Tile { rows: 1_usize, columns: 1_usize },
    ];
    let _: (&[Scheme], &[ScaleRule]) = (Scheme::ALL, ScaleRule::ALL);
    constants!(Scheme => Scheme: MXFP8 MXFP8_E5M2 MXFP6 MXFP6_E3M2 MXFP4 MXINT8 NVFP4 FP8 FP8_TENSOR
        FP8_BLOCK INT4);
    constants!(ScaleRule => ScaleRule: Floor Even Rceil Ceil Max Search);
}

fn checkpoints<P: AsRef<Path>, O: Into<PathBuf>, K: Into<String>>() {
    use narrowcast_checkpoint::{Error, *};
    pin!(@ fn inspect, (P) -> Result<Inspection, Error>);
    pin!(@ fn inspect_values, (P, &Control) -> Result<Inspection, Error>);
    pin!(@ fn compare, (P, P, &Control) -> Result<Comparison, Error>);
    pin! {
        Plan {
            fn cast(P, Output, &CastOptions) -> Result<Plan, Error>;
            fn quantize(P, Output, &QuantizeOptions) -> Result<Plan, Error>;
            fn dequantize(P, Output, &DequantizeOptions) -> Result<Plan, Error>;
            fn report(&Plan) -> &Report;
            fn execute(Plan, &Control) -> Result<Report, Error>;
        }
        Output {
            fn new(O) -> Output;
            fn force(Output, bool) -> Output;
        }
        Control {
            fn new() -> Control;
            fn threads(Control, Option<NonZeroUsize>) -> Control;
            fn stop_flag(Control, Arc<AtomicBool>) -> Control;
            fn progress(Control, Box<dyn Fn(u64, u64) + Send + Sync>) -> Control;
        }
        CastOptions {
            fn new(Element) -> CastOptions;
            fn source(CastOptions, Option<Element>) -> CastOptions;
            fn rounding(CastOptions, Rounding) -> CastOptions;
            fn overflow(CastOptions, Option<Overflow>) -> CastOptions;
            fn keep(CastOptions, K) -> CastOptions;
        }
        QuantizeOptions {
            fn new(Scheme) -> QuantizeOptions;
            fn scale_rule(QuantizeOptions, Option<ScaleRule>) -> QuantizeOptions;
            fn group_size(QuantizeOptions, Option<usize>) -> QuantizeOptions;
            fn keep(QuantizeOptions, K) -> QuantizeOptions;
        }
        DequantizeOptions {
            fn new() -> DequantizeOptions;
            fn to(DequantizeOptions, Option<Element>) -> DequantizeOptions;
            fn keep(DequantizeOptions, K) -> DequantizeOptions;
        }
        TensorInfo {
            fn name(&TensorInfo) -> &str;
            fn dtype(&TensorInfo) -> &'static TypeNames;
            fn shape(&TensorInfo) -> &[u64];
            fn count | bytes(&TensorInfo) -> u64;
        }
        TensorReport { fn reason(&TensorReport) -> &str; }
        Accuracy {
            fn sqnr_db | max_error(&Accuracy) -> f64;
            fn non_finite(&Accuracy) -> u64;
            fn is_exact(&Accuracy) -> bool;
        }
        Error {
            fn is_usage | is_interrupted(&Error) -> bool;
            fn io_kind(&Error) -> Option<std::io::ErrorKind>;
        }
    }
    fields! {
        Report { input: PathBuf, output: PathBuf, input_bytes: u64, output_bytes: u64,
            outcome: Option<Outcome>, notes: Vec<String>, tensors: Vec<TensorReport> }
        TensorReport { source: TensorInfo, action: Action, outputs: Vec<TensorInfo>, outcome: Option<Outcome> }
        Outcome { accuracy: Accuracy, clipped: u64, underflowed: u64, nans: u64 }
        Comparison { original: PathBuf, other: PathBuf, accuracy: Accuracy, only_in_original: Vec<String>,
            only_in_other: Vec<String>, tensors: Vec<TensorComparison> }
        TensorComparison { name: String, shape: Vec<u64>, accuracy: Accuracy }
        Inspection { input: PathBuf, files: usize, bytes: u64, parameters: u64, layout: &'static str,
            notes: Vec<String>, distribution: Option<Distribution>, tensors: Vec<InspectedTensor> }
        InspectedTensor { info: TensorInfo, scheme: Option<Scheme>, statistics: Option<Statistics> }
        Statistics { count: u64, largest_magnitude: f32, zeros: u64, non_finite: u64 }
        Distribution { statistics: Statistics, binades: Vec<Binade>, formats: Vec<RangeFit> }
        Binade { exponent: i32, count: u64 }
        RangeFit { name: &'static str, clipped: u64, underflowed: u64 }
    }
    let _: &[Scheme] = QuantizeOptions::SCHEMES;
    constants!(Action => Action: Copy Cast Quantize Dequantize Drop);
    implements!(Report, Comparison, Inspection: Clone + Debug + Serialize + Send + Sync);
    implements!(Outcome, Accuracy: Copy + Default + PartialEq + AddAssign);
    implements!(Plan, Control, Output, CastOptions, QuantizeOptions, DequantizeOptions: Debug + Send + Sync);
    implements!(Error: std::error::Error + Send + Sync);
}

fn cuda<'a, S: Scalar, T: Scalar, B: BlockSource, P: Scalar + Pod>() {
    use narrowcast_cuda::{Error, *};
    pin! {
        Gpu {
            fn new(u32) -> Result<Gpu, Error>;
            fn name(&Gpu) -> &str;
            fn synchronize(&Gpu) -> Result<(), Error>;
            fn zeros(&'a Gpu, usize) -> Result<Buffer<'a>, Error>;
            fn upload(&'a Gpu, &[S]) -> Result<Buffer<'a>, Error>;
            fn convert(&Gpu, &[S], &mut [T], Cast) -> Result<(), Error>;
            fn quantize_into(&Gpu, &Quantizer, &[B], usize, &'a mut [u8], &'a mut [u8])
                -> Result<QuantizedView<'a>, Error>;
            fn dequantize_into(&Gpu, QuantizedView<'_>, &mut [T]) -> Result<(), Error>;
        }
        Buffer<'a> {
            fn address(&Buffer<'a>) -> u64;
            fn bytes(&Buffer<'a>) -> usize;
            fn download(&Buffer<'a>, &mut [P]) -> Result<(), Error>;
        }
        Job {
            fn convert(&Converter, usize) -> Result<Job, Error>;
            fn quantize(&Quantizer, Element, usize, usize) -> Result<Job, Error>;
            fn dequantize(BlockLayout, Option<TensorScale>, Element) -> Result<Job, Error>;
            fn largest_magnitude(Element, usize) -> Result<Job, Error>;
            fn source_bytes | target_bytes | scale_bytes(&Job) -> usize;
        }
        Addresses {
            const new(u64, u64) -> Addresses;
            const scales(Addresses, u64) -> Addresses;
        }
        Error { const non_finite_index(&Error) -> Option<usize>; }
    }
    let _: unsafe fn(&Gpu, &Job, Addresses, *mut c_void) -> Result<(), Error> = Gpu::launch;
    let _: &str = HEADER;
    implements!(Gpu, Job, Buffer<'a>: Debug + Send + Sync);
    implements!(Error: std::error::Error + Clone + Send + Sync + From<narrowcast::Error>);
}
