//! The block kernels, at every SIMD level, against a plain scalar version of their definition.

mod plain;

use std::vec::Vec;
use std::{format, vec};

use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::importance::Importance;
use super::quantizer::Execution;
use super::*;
use crate::bulk::tests::{lay_out, levels};
use crate::format::Loss;
use crate::scalar::as_bytes;
use crate::simd::isa::Output;
use crate::{BF16, Cast, Element, F16, Losses, Rounding};
use plain::{Plain, SATURATE};

fn check<T: BlockSource>(
    plain: Plain,
    rule: ScaleRule,
    mode: Rounding,
    index: u64,
    values: &[f32],
    columns: usize,
    importance: Option<&[f32]>,
) {
    let Plain { scheme, tensor_scale } = plain;
    let typed: Vec<T> = values
        .iter()
        .map(|&x| if x.is_finite() { SATURATE } else { Cast::new() }.apply(x))
        .collect();
    let values: Vec<f32> = typed.iter().map(|&x| Cast::new().apply(x)).collect();

    let (mut codes, mut scales, mut decoded) =
        (vec![0; values.len()], Vec::new(), vec![f32::NAN; values.len()]);
    let mut expected_losses = Losses::default();
    for indices in plain.blocks(values.len() / columns, columns) {
        let block: Vec<f32> = indices.iter().map(|&i| values[i]).collect();
        let weight = |&i: &usize| importance.map_or(1.0, |weights| weights[i % columns]);
        let weights: Vec<f32> = indices.iter().map(weight).collect();
        let entry = plain.entry(&block, &weights, rule);
        scales.extend(&entry[..1 + usize::from(scheme.offset().is_some())]);
        if plain.step(entry[0]).is_nan() {
            expected_losses.record(Loss::Nan, block.len() as u64);
            continue;
        }
        if rule == ScaleRule::Search {
            let score = |entry| plain.score(&block, &weights, entry);
            for &other in scheme.scale_rules().iter().filter(|&&other| other != rule) {
                let theirs = score(plain.entry(&block, &weights, other));
                // A weight of zero on an infinite error leaves no order.
                assert_ne!(score(entry).partial_cmp(&theirs), Some(core::cmp::Ordering::Greater));
            }
        }
        for i in indices {
            let cast = SATURATE.rounding(mode).at(index).at(i as u64);
            let (code, loss) = plain.encode(values[i], entry, cast);
            expected_losses.record(loss, 1);
            (codes[i], decoded[i]) = (code, plain.decode(code, entry));
        }
    }
    let (codes, scales) =
        (lay_out(&codes, scheme.element(), true), lay_out(&scales, scheme.scale(), false));
    let decoded: Vec<T> = decoded.into_iter().map(|x| Cast::new().apply(x)).collect();

    let quantizer = Quantizer::new(scheme).scale_rule(rule).rounding(mode).at(index);
    let quantizer =
        tensor_scale.map_or(quantizer, |tensor_scale| quantizer.tensor_scale(tensor_scale));
    let ways = [(false, false), (false, true), (true, columns.is_multiple_of(3))];
    for (level, (counting, streaming)) in
        levels().into_iter().flat_map(|level| ways.map(|way| (level, way)))
    {
        let case =
            || format!("{scheme}, {rule}, {mode}, {}, rows of {columns}, {level:?}", T::ELEMENT);
        let (mut our_codes, mut our_scales) = (vec![0xA5; codes.len()], vec![0xA5; scales.len()]);
        let execution = Execution {
            level,
            output: Output::forced(streaming),
            importance: importance.map(|weights| Importance { weights, first: 0 }),
        };
        let layout = scheme.layout(typed.len(), columns).unwrap();
        let run = if counting { Quantizer::run::<T, true> } else { Quantizer::run::<T, false> };
        let (view, losses) =
            run(&quantizer, &execution, &layout, &typed, &mut our_codes, &mut our_scales).unwrap();
        drop(execution);
        assert!(view.scales() == scales, "scales of {}", case());
        assert!(view.elements() == codes, "elements of {}", case());
        assert!(!counting || losses == expected_losses, "losses of {}", case());
        let mut ours = vec![Cast::new().apply::<f32, T>(77.0); decoded.len()];
        view.decode(level, &Output::forced(streaming), &mut ours);
        assert!(as_bytes(&ours) == as_bytes(&decoded), "values of {}", case());
    }
}

/// Runs of ordinary values, of ties and of zeros. With `extremes`, some lie at either end of `f32`,
/// which keeps their whole panel from the express loops.
fn values(rng: &mut SmallRng, count: usize, extremes: bool, non_finite: bool) -> Vec<f32> {
    let mut values = Vec::new();
    while values.len() < count {
        let exponents = [0, 0, 0, -6, 9, -17, -140, -127, -120, 125, rng.random_range(-149..126)];
        let exponents = if extremes { &exponents[..] } else { &exponents[..6] };
        let (size, kind) = (2_f64.powi(*exponents.choose(rng).unwrap()), rng.random_range(0..9));
        for _ in 0..rng.random_range(1..200) {
            let value = match kind {
                0 => 0.0,
                1 | 2 => f64::from(rng.random_range(-256..=256)) / 128.0,
                // Far below their neighbours, and too rare to be a block's largest.
                3 if rng.random_ratio(1, 8) => rng.random_range(-1.0..1.0) * 1e-42 / size,
                // A range without zero.
                8 => rng.random_range(1.2..1.3) * [1.0, -1.0][count % 2],
                _ => rng.random_range(-1.9..1.9) * rng.random::<f64>(),
            };
            values.push((value * size) as f32);
        }
    }
    if non_finite {
        for special in [f32::NAN, -f32::NAN, f32::NEG_INFINITY] {
            values[rng.random_range(0..count)] = special;
        }
    }
    values[..count].to_vec()
}

#[test]
fn every_scheme_rule_mode_and_shape() {
    let mut rng = SmallRng::seed_from_u64(1);
    let others = [
        Scheme::INT4
            .with_block(Block::Group(32))
            .and_then(|scheme| scheme.with_scale(Element::BF16)),
        Scheme::INT4.with_block(Block::Group(5)).and_then(|scheme| scheme.with_scale(Element::F16)),
        Scheme::INT4.with_block(Block::Group(4096)),
        Scheme::FP8
            .with_block(Block::Tile { rows: 3, columns: 20 })
            .and_then(|scheme| scheme.with_scale(Element::F8E8M0FNU)),
        Scheme::new(Element::I8, Element::F16, Block::Row),
        Scheme::INT4.with_block(Block::Group(96)),
        Scheme::MXFP8.with_block(Block::Tile { rows: 32, columns: 1 }),
        Scheme::MXFP6.with_block(Block::Tile { rows: 4, columns: 1 }),
        Scheme::NVFP4.with_block(Block::Tile { rows: 16, columns: 16 }),
        Scheme::NVFP4.with_block(Block::Tensor),
        Scheme::MXFP4.with_block(Block::Group(64)),
        Scheme::MXFP4.with_scale(Element::F16),
        Scheme::AFFINE4.with_scale(Element::BF16),
        Scheme::AFFINE3
            .with_block(Block::Group(200))
            .and_then(|scheme| scheme.with_scale(Element::F16)),
        Scheme::AFFINE8
            .with_block(Block::Group(32))
            .and_then(|scheme| scheme.with_scale(Element::BF16)),
        Scheme::AFFINE2.with_block(Block::Group(5)),
        Scheme::AFFINE5.with_block(Block::Row),
        Scheme::AFFINE6.with_block(Block::Tile { rows: 8, columns: 1 }),
        Scheme::AFFINE4.with_block(Block::Tile { rows: 3, columns: 64 }),
        Scheme::NF4.with_block(Block::Group(24)).and_then(|scheme| scheme.with_scale(Element::F16)),
    ];
    for scheme in Scheme::ALL.iter().copied().chain(others.map(Result::unwrap)) {
        for &rule in scheme.scale_rules() {
            for (rows, columns) in
                [(1, 1), (5, 7), (3, 16), (9, 33), (130, 131), (37, 256), (35, 336), (2, 4200)]
            {
                for mode in [
                    Rounding::TiesToEven,
                    Rounding::TiesToEven,
                    Rounding::ALL[rng.random_range(1..6)],
                    Rounding::Stochastic { seed: 3 },
                ] {
                    let extremes = rng.random_ratio(1, 3);
                    let sizes = if extremes { [1.0, 1e-30, 3e38] } else { [1.0, 977.0, 0.01] };
                    let size = *sizes.choose(&mut rng).unwrap();
                    let tensor_scale = if rng.random() {
                        TensorScale::divisor_for(size)
                    } else {
                        TensorScale::multiplier_for(size)
                    };
                    let plain = Plain {
                        scheme,
                        tensor_scale: scheme.has_tensor_scale().then_some(tensor_scale),
                    };
                    let non_finite = plain.is_mx() && rng.random_ratio(1, 4);
                    let values = values(&mut rng, rows * columns, extremes, non_finite);
                    let check = [check::<f32>, check::<BF16>, check::<BF16>, check::<F16>]
                        [rng.random_range(0..4)];
                    let weights = [0.0, 0.003, 1.0, 1.7, 50.0];
                    let importance =
                        (rule == ScaleRule::Search && rng.random_ratio(1, 3)).then(|| {
                            (0..columns)
                                .map(|_| *weights.choose(&mut rng).unwrap())
                                .collect::<Vec<f32>>()
                        });
                    check(
                        plain,
                        rule,
                        mode,
                        (1 << 32) - 5000,
                        &values,
                        columns,
                        importance.as_deref(),
                    );
                }
            }
        }
    }
}

/// The 16-bit encoders, on every bf16 up to each block's largest magnitude.
#[test]
fn every_bf16_under_a_power_of_two() {
    for scheme in [Scheme::MXFP4, Scheme::MXFP8, Scheme::MXFP8_E5M2] {
        for largest in [1.0, 1.5, 1.99, 3e-15, 7e14].map(BF16::from_f32) {
            let magnitudes = (0..=largest.to_bits()).map(|bits| BF16::from_bits(bits).to_f32());
            let others: Vec<f32> = magnitudes.flat_map(|x| [x, -x]).collect();
            let blocks = others.rchunks_exact(31).map(|rest| [rest, &[largest.to_f32()]].concat());
            let values: Vec<f32> = blocks.flatten().collect();
            for rule in [ScaleRule::Floor, ScaleRule::Ceil] {
                let plain = Plain { scheme, tensor_scale: None };
                check::<BF16>(plain, rule, Rounding::TiesToEven, 0, &values, 32, None);
            }
        }
    }
}

/// Other libraries write codes and scales that no rule here chooses.
#[test]
fn every_code_under_every_kind_of_scale_decodes() {
    fn check<T: BlockSource>(view: QuantizedView<'_>, products: &[f32]) {
        let positive_if_nan = |&x: &f32| Cast::new().apply(if x.is_nan() { f32::NAN } else { x });
        let expected: Vec<T> = products.iter().map(positive_if_nan).collect();
        for level in levels() {
            let mut ours = vec![Cast::new().apply::<f32, T>(77.0); products.len()];
            view.decode(level, &Output::forced(false), &mut ours);
            let scheme = view.layout().scheme();
            assert!(as_bytes(&ours) == as_bytes(&expected), "{scheme} to {}", T::ELEMENT);
        }
    }
    // A row is one bundle of the longest blocks. The first has no NaN or infinity to stop a loop.
    const COLUMNS: usize = 2048;
    let with_tensor_scales = [TensorScale::Multiplier(0.3), TensorScale::Divisor(-7.0)];
    let zero_points =
        Scheme::AFFINE4.with_scale(Element::F16).unwrap().with_offset(Offset::ZeroPoint);
    let plains = Scheme::ALL.iter().copied().chain(zero_points).flat_map(|scheme| {
        let count = if scheme.has_tensor_scale() { 2 } else { 1 };
        with_tensor_scales[..count].iter().map(move |&tensor_scale| Plain {
            scheme,
            tensor_scale: scheme.has_tensor_scale().then_some(tensor_scale),
        })
    });
    for plain @ Plain { scheme, tensor_scale } in plains {
        let (element, scale) = (scheme.element(), scheme.scale());
        let scales: Vec<u64> = if scale.bits() == 8 {
            (0..256).collect()
        } else {
            let values = [0.0, 1e-44, 1e-38, 0.37, 150.0, 3e38, f64::INFINITY, f64::NAN];
            values.iter().flat_map(|&x| [x, -x]).map(|x| scale.encode(x, Cast::new())).collect()
        };
        let all = 0..1 << element.bits();
        let finite = all.clone().filter(|&code| element.decode(code).is_finite());
        let codes: Vec<u64> =
            finite.cycle().take(COLUMNS).chain(all.cycle().take(COLUMNS)).collect();
        let elements = lay_out(&codes, element, true);
        let layout = scheme.layout(codes.len(), COLUMNS).unwrap();
        let offsets = if scheme.offset().is_some() { &scales[..] } else { &[0] };
        for entry in
            scales.iter().flat_map(|&code| offsets.iter().map(move |&offset| [code, offset]))
        {
            let stored = &entry[..1 + usize::from(scheme.offset().is_some())];
            let scales =
                lay_out(&stored.repeat(layout.scale_shape().iter().product()), scale, false);
            let view = QuantizedView::new(layout, &elements, &scales, tensor_scale).unwrap();
            let products: Vec<f32> = codes.iter().map(|&code| plain.decode(code, entry)).collect();
            check::<f32>(view, &products);
            check::<BF16>(view, &products);
            check::<F16>(view, &products);
        }
    }
}

/// Between two blocks with different winners lies one that the search's estimates cannot decide.
#[test]
fn searches_between_candidates_that_nearly_tie() {
    let mut rng = SmallRng::seed_from_u64(2);
    for (scheme, width) in [(Scheme::NVFP4, 16), (Scheme::INT4, 128)] {
        let tensor_scale = scheme.has_tensor_scale().then_some(TensorScale::multiplier_for(1.0));
        let plain = Plain { scheme, tensor_scale };
        let winner = |block: &[f32]| plain.entry(block, &[1.0; 128], ScaleRule::Search);
        let mut values = Vec::new();
        for _ in 0..60 {
            // They share their largest magnitude, and so their candidates.
            let mut ends = [(); 2].map(|()| {
                (1..width).map(|_| rng.random_range(-0.7..0.7)).chain([0.7]).collect::<Vec<f32>>()
            });
            for _ in 0..24 {
                let middle: Vec<f32> =
                    ends[0].iter().zip(&ends[1]).map(|(a, b)| a.midpoint(*b)).collect();
                let side = usize::from(winner(&middle) != winner(&ends[0]));
                ends[side] = middle;
            }
            // A whole bundle of each, so that no other block sends it to the exact scores.
            values.extend(ends.iter().flat_map(|block| block.repeat(16)));
        }
        check::<f32>(plain, ScaleRule::Search, Rounding::TiesToEven, 0, &values, width, None);
    }
}

#[test]
fn values_beside_each_midpoint_of_a_codebook() {
    let mut values = Vec::new();
    for step in [1.0, 0.3, 77.7_f32] {
        for midpoint in codebook::Codebook::NF4.midpoints {
            let bits = (midpoint * step).to_bits();
            values.extend((bits - 31..=bits + 31).map(f32::from_bits).chain([step]));
        }
    }
    let plain = Plain { scheme: Scheme::NF4, tensor_scale: None };
    check::<f32>(plain, ScaleRule::Max, Rounding::TiesToEven, 0, &values, 64, None);
}

#[test]
fn values_beyond_a_codebook_take_its_ends() {
    // Their scales saturate. The first run stays below 2^60, and so in the express loops.
    let plain = Plain { scheme: Scheme::NF4.with_scale(Element::F16).unwrap(), tensor_scale: None };
    for growth in [-1.03, -1.07_f32] {
        let values: Vec<f32> = (0..1024).map(|i| 3e4 * growth.powi(i)).collect();
        check::<f32>(plain, ScaleRule::Max, Rounding::TiesToEven, 0, &values, 64, None);
    }
}
