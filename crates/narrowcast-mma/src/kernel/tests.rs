//! Every kernel, at every SIMD level that this CPU offers, against the definition.

// A link to the edge cases that the GPU check holds the definition to.
mod cases;

use std::collections::HashSet;

use fearless_simd::Level;
use narrowcast::{Block, Cast, Element, Quantized, Scheme, TensorScale};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::{SLAB_ELEMENTS, Threads, WINDOW, best_level};
use crate::plan::Plan;
use crate::{Chip, Matmul, Matrix, Unit, definition};
use cases::Case;

fn levels() -> Vec<Level> {
    let best = best_level();
    #[cfg(target_arch = "x86_64")]
    let levels = [
        best.as_sse2().map(Level::Sse2),
        best.as_avx2().map(Level::Avx2),
        best.as_avx512().map(Level::Avx512),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let levels = [Some(best)];
    levels.into_iter().flatten().collect()
}

/// One unit for each arithmetic and kind of input.
fn distinct_units() -> impl Iterator<Item = &'static Unit> {
    let mut seen = HashSet::new();
    Unit::all().iter().filter(move |unit| seen.insert((unit.arithmetic, unit.inputs, unit.scale)))
}

fn matmul_for(unit: &Unit) -> Matmul {
    Matmul { instruction: unit.instruction, ..Matmul::new(unit.chip) }
}

enum Operand {
    Plain(Element, Vec<u8>, [usize; 2]),
    Scaled(Quantized),
}

impl Operand {
    fn plain(element: Element, codes: &[u64], shape: [usize; 2]) -> Self {
        let bytes =
            codes.iter().flat_map(|code| code.to_le_bytes().into_iter().take(element.bytes()));
        Self::Plain(element, bytes.collect(), shape)
    }

    /// Under random scales, which are near one another or anywhere.
    fn scaled(scheme: Scheme, codes: &[u64], depth: usize, rng: &mut SmallRng) -> Self {
        let layout = scheme.layout(codes.len(), depth).unwrap();
        let bits = scheme.element().bits() as usize;
        let mut packed = vec![0; layout.element_bytes()];
        for bit in 0..codes.len() * bits {
            packed[bit / 8] |= ((codes[bit / bits] >> (bit % bits) & 1) as u8) << (bit % 8);
        }
        let scale = scheme.scale();
        let middle = rng.random::<u8>();
        let spread = *[2, 2, 12, 255].choose(rng).unwrap();
        let mut code = || match scale.bytes() {
            1 => middle.wrapping_add(rng.random_range(0..=spread)).into(),
            _ => scale.encode(rng.random_range(-2.0..2.0), Cast::new()),
        };
        let scales = (0..layout.scale_bytes() / scale.bytes())
            .flat_map(|_| code().to_le_bytes().into_iter().take(scale.bytes()))
            .collect();
        let tensor_scale = scheme.has_tensor_scale().then_some(TensorScale::Multiplier(0.3));
        Self::Scaled(Quantized::new(layout, packed, scales, tensor_scale).unwrap())
    }

    fn matrix(&self) -> Matrix<'_> {
        match self {
            Self::Plain(element, bytes, [rows, depth]) => {
                Matrix::from_bytes(*element, bytes, *rows, *depth).unwrap()
            }
            Self::Scaled(quantized) => Matrix::quantized(quantized.view()),
        }
    }
}

#[track_caller]
fn compare(matmul: Matmul, [a, b]: [Matrix; 2], accumulator: Element, c: &[u64], seed: u64) {
    let plan = Plan::new(&matmul, a, b, accumulator, c.len()).unwrap();
    let c: Vec<_> = c.iter().map(|&code| accumulator.decode(code) as f32).collect();
    let mut expected = c.clone();
    definition::multiply(&plan, &mut expected);
    for level in levels() {
        let mut actual = c.clone();
        let threads = match seed % 8 {
            #[cfg(feature = "rayon")]
            0 => Threads::All,
            _ => Threads::One,
        };
        super::multiply(&plan, level, threads, &mut actual);
        let code = |value: f32| accumulator.encode(value.into(), Cast::new());
        for (index, (&actual, &expected)) in actual.iter().zip(&expected).enumerate() {
            assert!(
                code(actual) == code(expected),
                "{actual:e}, not {expected:e}, at {index} of seed {seed} on {level:?}: {matmul:?}, {:?}",
                plan.unit
            );
        }
    }
}

/// Compares a product of edge cases, under the schemes that `scheme` gives for the elements.
fn compare_case(
    unit: &Unit,
    matmul: Matmul,
    depth: usize,
    scheme: impl Fn(Element, &mut SmallRng) -> Option<Scheme>,
    seed: u64,
) {
    use Element as E;
    let rng = &mut SmallRng::seed_from_u64(seed);
    let any = [E::F32, E::F16, E::BF16, E::F8E4M3FN, E::F8E5M2, E::F4E2M1FN];
    let inputs = if unit.inputs.is_empty() { &any } else { unit.inputs };
    let [a, b] = [(); 2].map(|()| *inputs.choose(rng).unwrap());
    let [m, n] = [rng.random_range(1..14), rng.random_range(1..40)];
    let case = Case::new([a, b, unit.accumulator()], [m, n, depth], rng);
    let [a, b] = [(a, &case.a, m), (b, &case.b, n)].map(|(element, codes, rows)| {
        match scheme(element, rng) {
            Some(scheme) => Operand::scaled(scheme, codes, depth, rng),
            None => Operand::plain(element, codes, [rows, depth]),
        }
    });
    compare(matmul, [a.matrix(), b.matrix()], unit.accumulator(), &case.c, seed);
}

fn own_scheme(unit: &Unit, element: Element) -> Option<Scheme> {
    unit.scale.map(|scale| Scheme::new(element, scale.element, Block::Group(scale.length)).unwrap())
}

#[test]
fn every_unit_equals_the_definition() {
    for unit in distinct_units() {
        let length = unit.products_per_step().unwrap_or(16);
        for seed in 0..300 {
            let depth = [length, length, 3 * length, 1 + seed % (2 * length)][seed % 4];
            let depth = if seed % 25 == 0 { 2 * WINDOW + depth } else { depth };
            let scheme = |element, _: &mut _| own_scheme(unit, element);
            compare_case(unit, matmul_for(unit), depth, scheme, seed as u64);
        }
    }
}

#[test]
fn promotions_and_splits_equal_the_definition() {
    for unit in distinct_units() {
        // Two MXFP4 operands go to the longest unit, whichever was meant.
        let length = if unit.scale.is_some() { 64 } else { unit.products_per_step().unwrap_or(16) };
        let matmul = matmul_for(unit);
        let orders = [
            (matmul.promote_every(length), 2 * length + 1),
            (matmul.promote_every(2 * length), 5 * length),
            (matmul.split_k(3), 6 * length),
            (matmul.split_k(2).promote_every(2 * length), 6 * length),
            (matmul.promote_every(192), 3 * WINDOW + 7),
            (matmul.split_k(2).promote_every(WINDOW), 3 * WINDOW),
        ];
        for (seed, &(matmul, depth)) in (0..24).zip(orders.iter().cycle()) {
            compare_case(unit, matmul, depth, |element, _| own_scheme(unit, element), seed);
        }
    }
}

#[test]
fn float_scales_equal_the_definition() {
    let blocks =
        [Block::Group(96), Block::Row, Block::Tensor, Block::Tile { rows: 3, columns: 64 }];
    let scheme = |element, rng: &mut SmallRng| {
        let scale = *[Element::F32, Element::BF16].choose(rng).unwrap();
        Scheme::new(element, scale, *blocks.choose(rng).unwrap()).ok()
    };
    let takes_fp8 = |unit: &&Unit| unit.inputs.is_empty() || unit.inputs.contains(&Element::F8E5M2);
    for unit in distinct_units().filter(takes_fp8).filter(|unit| unit.scale.is_none()) {
        for seed in 0..40 {
            let (split_k, depth) = if seed % 2 == 0 { (1, 150) } else { (2, 384) };
            compare_case(unit, matmul_for(unit).split_k(split_k), depth, scheme, seed);
        }
    }
}

#[test]
fn the_largest_sums_fit_their_lanes() {
    for unit in distinct_units().filter(|unit| unit.scale.is_none()) {
        for &element in unit.inputs {
            let below_two = |element: Element| {
                let padding = element.format().unwrap().padding_bits();
                element.encode(2.0, Cast::new()) - (1 << padding)
            };
            let a = Operand::plain(element, &[below_two(element); 64], [1, 64]);
            let c = below_two(unit.accumulator());
            compare(matmul_for(unit), [a.matrix(); 2], unit.accumulator(), &[c], 1);
        }
    }
}

#[test]
fn slabs_and_bands_cover_a_large_product() {
    let rng = &mut SmallRng::seed_from_u64(0);
    // Small integers, whose sums every unit gives exactly.
    let mut integers =
        |count| -> Vec<f32> { (0..count).map(|_| rng.random_range(-2..=2) as f32).collect() };
    for [m, n, k] in [[6, SLAB_ELEMENTS / WINDOW + 19, 2 * WINDOW + 5], [131, 35, 300]] {
        let (a, b) = (integers(m * k), integers(n * k));
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let expected: Vec<f32> = a.chunks(k).flat_map(|a| b.chunks(k).map(|b| dot(a, b))).collect();
        let (a, b) = (Matrix::new(&a, m, k).unwrap(), Matrix::new(&b, n, k).unwrap());
        let calls = [
            Matmul::multiply_transposed,
            #[cfg(feature = "rayon")]
            Matmul::par_multiply_transposed,
        ];
        for multiply in calls {
            let mut d = vec![0.0; m * n];
            multiply(&Matmul::new(Chip::H100), a, b, &mut d).unwrap();
            assert!(d == expected);
        }
    }
}
