//! What a release promises for good. Add to this file, but never change or remove a line.
//!
//! The ids, names and sizes of the types, and the bits that blocks decode to, are ggml's, and
//! `against_ggml.rs` holds them to it. The bytes that a search chooses are not promised.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::str::FromStr;

use narrowcast::{BlockSource, Element, Scalar};
use narrowcast_ggml::{Error, Quantizer, Type, dequantize_into};

type Checked<T> = Result<T, Error>;

/// The compiler is the test: a change to a name, a type or a bound stops this from building.
#[expect(dead_code)]
fn signatures<'w, B: BlockSource, T: Scalar>(quantizer: Quantizer<'w>, weights: &'w [f32]) {
    let _: fn(u32) -> Option<Type> = Type::from_id;
    let _: fn(Type, &[u8], &mut [T]) -> Checked<()> = dequantize_into;
    let _: fn(&Quantizer<'w>, &[B], usize) -> Checked<Vec<u8>> = Quantizer::quantize;
    let _: fn(&Quantizer<'w>, &[B], usize, &mut [u8]) -> Checked<()> = Quantizer::quantize_into;
    let _: Quantizer<'w> = quantizer.importance(weights);
    #[cfg(feature = "rayon")]
    {
        let _: fn(Type, &[u8], &mut [T]) -> Checked<()> = narrowcast_ggml::par_dequantize_into;
        let _: fn(&Quantizer<'w>, &[B], usize, &mut [u8]) -> Checked<()> =
            Quantizer::par_quantize_into;
    }
}

/// The same, and these stay `const`.
#[expect(dead_code)]
const fn constant(of: Type, error: &Error, weights: &[f32]) {
    let _: &'static [Type] = Type::ALL;
    let _: u32 = of.id();
    let _: &'static str = of.name();
    let _: [usize; 2] = [of.block_length(), of.block_bytes()];
    let _: Option<u64> = of.bytes(0_u64);
    let _: Option<Element> = of.element();
    let _: bool = of.has_codec();
    let _: Quantizer<'static> = Quantizer::new(of);
    let _: Quantizer<'_> = Quantizer::new(of).importance(weights);
    let _: Option<usize> = error.non_finite_index();

    const fn name<T: Copy + Debug + Display + FromStr<Err = Error> + Hash + Ord + Send + Sync>() {}
    const fn builder<T: Copy + Debug + Send + Sync>() {}
    const fn fault<T: std::error::Error + Clone + Eq + Send + Sync + 'static>() {}
    name::<Type>();
    builder::<Quantizer<'_>>();
    fault::<Error>();
}

#[test]
fn the_types_of_0_2_keep_their_variants_and_codecs() {
    use Type::*;
    let coded =
        [Q4_0, Q4_1, Q5_0, Q5_1, Q8_0, Q2_K, Q3_K, Q4_K, Q5_K, Q6_K, IQ4_NL, IQ4_XS, MXFP4, NVFP4];
    let plain = [F32, F16, BF16, F64, I8, I16, I32, I64];
    let listed =
        [Q8_1, Q8_K, Q1_0, TQ1_0, TQ2_0, IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S];
    assert!(coded.iter().all(|known| known.has_codec()));
    assert!(plain.iter().all(|known| known.element().is_some()));
    assert!(coded.iter().chain(&plain).chain(&listed).all(|known| Type::ALL.contains(known)));
}

#[test]
fn a_plain_type_parses_from_the_name_of_its_element() {
    use Type::*;
    let names = ["float32", "Float16", "bfloat16", "float64", "int8", "int16", "int32", "INT64"];
    assert_eq!(names.map(str::parse), [F32, F16, BF16, F64, I8, I16, I32, I64].map(Ok));
}
