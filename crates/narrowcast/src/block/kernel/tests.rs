//! Which loops take ordinary tensors, and that division by a reciprocal decides every tie rightly.

use std::vec;
use std::vec::Vec;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::division::divide;
use super::{Dequantize, Quantize, SourceLoops, TargetLoops, dense, general};
use crate::block::codebook::Codebook;
use crate::bulk::tests::levels;
use crate::scalar::{as_bytes, as_bytes_mut};
use crate::simd::isa::Stores;
use crate::simd::lanes::*;
use crate::simd::{dispatch_any, has_express_loops};
use crate::{BF16, Block, BlockSource, Cast, Element, F16, Quantizer, Scheme};

const ROW_LENGTH: usize = 384;

fn express_levels() -> impl Iterator<Item = Level> {
    levels().into_iter().filter(|&level| has_express_loops(level))
}

/// With a row of zeros, as padded embeddings have.
fn weights<T: BlockSource>() -> Vec<T> {
    let weight = |i: usize| if i / ROW_LENGTH == 3 { 0.0 } else { 0.02 * (i as f32).sin() };
    (0..136 * ROW_LENGTH).map(|i| Cast::new().apply(weight(i))).collect()
}

/// Runs `scheme` with the general way broken, so that the results are right only if quicker loops
/// take everything. With `dense`, the panels' loops are broken too.
fn check_without_fallback<T: BlockSource>(scheme: Scheme, dense: bool) {
    let values = weights::<T>();
    let quantizer = Quantizer::new(scheme).largest_magnitude(0.02);
    let layout = scheme.layout(values.len(), ROW_LENGTH).unwrap();
    let [mut elements, mut scales] =
        [layout.element_bytes(), layout.scale_bytes()].map(|length| vec![0; length]);
    let expected =
        quantizer.quantize_into(&values, ROW_LENGTH, &mut elements, &mut scales).unwrap();
    let mut expected_values = values.clone();
    expected.dequantize_into(&mut expected_values);

    let mut source_loops = const { SourceLoops::select(T::ELEMENT, false) };
    let mut target_loops = const { TargetLoops::select(T::ELEMENT) };
    let wrong = general::widening(Element::integer(1, false));
    source_loops.widen = wrong;
    target_loops.by_codes[scheme.codes as usize].widen = wrong;
    if dense {
        source_loops.measure = |_, _, _| panic!("the dense loop left some to the panels");
        source_loops.measure_ranges = source_loops.measure;
        target_loops.by_codes[scheme.codes as usize].express = None;
    }

    for level in express_levels() {
        assert_eq!(dense::index(level, &layout).is_some(), dense, "{scheme}");
        let [mut elements, mut scales] =
            [layout.element_bytes(), layout.scale_bytes()].map(|length| vec![0; length]);
        let job = Quantize {
            level,
            stores: Stores::CACHED,
            loops: &source_loops,
            layout: &layout,
            chooser: &quantizer.chooser.unwrap(),
            cast: quantizer.cast,
            importance: None,
            shared_maximum: (scheme.block() == Block::Tensor).then_some(0.02),
        };
        assert!(job.run(as_bytes(&values), &mut elements, &mut scales).is_ok());
        assert!(elements == expected.elements(), "{} to {scheme} at {level:?}", T::ELEMENT);

        let mut restored = values.clone();
        Dequantize { level, stores: Stores::CACHED, loops: &target_loops, view: &expected }
            .run(as_bytes_mut(&mut restored));
        let is_right = as_bytes(&restored) == as_bytes(&expected_values);
        assert!(is_right, "{scheme} to {} at {level:?}", T::ELEMENT);
    }
}

#[test]
fn ordinary_tensors_never_go_the_general_way() {
    let columns = Scheme::MXFP8.with_block(Block::Tile { rows: 32, columns: 1 }).unwrap();
    let int4_32 = Scheme::INT4.with_block(Block::Group(32)).unwrap();
    let affine_32 = Scheme::AFFINE4.with_block(Block::Group(32)).unwrap();
    for scheme in Scheme::ALL.iter().copied().chain([columns, int4_32, affine_32]) {
        let is_one_byte = scheme.scale().bytes() == 1;
        let dense = is_one_byte && scheme != columns
            || scheme == Scheme::INT4
            || scheme.offset().is_some() && scheme != affine_32;
        check_without_fallback::<f32>(scheme, dense);
        check_without_fallback::<BF16>(scheme, dense);
        check_without_fallback::<F16>(scheme, dense);
    }
}

/// Whether [`divide`] puts the values nearest to each tie on the same side of it as division does.
/// Every tie of every kind of codes is a codebook's midpoint, or else an odd number up to 511 times a
/// power of two.
#[inline(always)]
fn decides_ties<S: Simd>(simd: S, significands: &[u32]) -> bool {
    let mut agrees = S::mask32s::splat(simd, true);
    for significands in significands.chunks_exact(S::f32s::LEN) {
        let steps =
            floats::<S>(load::<S, Lanes<S>>(simd, as_bytes(significands), 0) | power_of_two(0));
        let reciprocals = S::f32s::splat(simd, 1.0) / steps;
        for tie in (1..=511).step_by(2).map(|odd| odd as f32).chain(Codebook::NF4.midpoints) {
            for offset in -3..=3 {
                let values = floats::<S>((steps * tie).bitcast::<Lanes<S>>() + offset);
                let [ours, exact] = [divide(simd, values, steps, reciprocals), values / steps];
                agrees &= !(ours.simd_lt(tie) ^ exact.simd_lt(tie));
                agrees &= !(ours.simd_gt(tie) ^ exact.simd_gt(tie));
            }
        }
    }
    agrees.all_true()
}

fn check_division(significands: &[u32]) {
    for level in express_levels() {
        assert!(dispatch_any!(level, simd => decides_ties(simd, significands)), "{level:?}");
    }
}

#[test]
fn division_decides_ties_for_some_steps() {
    // Reciprocals are least accurate at the ends of a binade.
    let ends = (0..256).flat_map(|i| [i, F32_MANTISSA as u32 - i]);
    check_division(&ends.chain((0..1024).map(|i| i * 8191)).collect::<Vec<_>>());
}

#[test]
#[ignore = "takes a minute"]
fn division_decides_ties_for_every_step() {
    check_division(&(0..=F32_MANTISSA as u32).collect::<Vec<_>>());
}
