//! The kernels for MX and NVFP4.

use bytemuck::{Pod, cast_slice};
use narrowcast::*;
use narrowcast_cuda::{Gpu, Job};
use rand::rngs::SmallRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::{Outcome, device, failure, inputs};

pub(crate) fn schemes() -> impl Iterator<Item = Scheme> {
    Scheme::ALL.iter().copied().filter(|scheme| scheme.scale().bytes() == 1)
}

/// Every scheme, rule and mode, on whole and ragged rows. The wide type takes turns.
pub(crate) fn all(gpu: &Gpu, _: bool) -> Vec<String> {
    let mut cases = Vec::new();
    for scheme in schemes() {
        for &rule in scheme.scale_rules() {
            cases.extend(inputs::modes().map(|mode| (scheme, rule, mode)));
        }
    }
    let check = |(seed, (scheme, rule, mode)): (usize, (Scheme, ScaleRule, Rounding))| {
        let rng = &mut SmallRng::seed_from_u64(seed as u64);
        let mut quantizer =
            Quantizer::new(scheme).scale_rule(rule).rounding(mode).at(inputs::FIRST_INDEX);
        if rng.random_ratio(1, 3) {
            quantizer = quantizer.smallest_scale(0.01);
        }
        let check = [check::<f32>, check::<BF16>, check::<F16>][seed % 3];
        failure(
            format_args!("{scheme}, {rule}, {mode}, {}", inputs::WIDE[seed % 3]),
            check(gpu, quantizer, rng),
        )
    };
    cases.into_par_iter().enumerate().filter_map(check).collect()
}

fn check<T: BlockSource + Pod>(gpu: &Gpu, quantizer: Quantizer, rng: &mut SmallRng) -> Outcome {
    // Every shape runs, whatever became of those before it.
    let shapes = [[37, 256, 0], [3, 64, 0], [3, 64, 5], [9, 33, 0], [5, 7, 3], [0, 32, 0]];
    shapes
        .map(|shape| check_shape::<T>(gpu, quantizer, shape, rng))
        .into_iter()
        .collect::<Outcome>()?;
    let is_nvfp4 = quantizer.settings()?.scheme.has_tensor_scale();
    if is_nvfp4 { check_non_finite_nvfp4::<T>(gpu, quantizer) } else { Ok(()) }
}

fn check_shape<T: BlockSource + Pod>(
    gpu: &Gpu,
    unscaled: Quantizer,
    [rows, row_length, offset]: [usize; 3],
    rng: &mut SmallRng,
) -> Outcome {
    let scheme = unscaled.settings()?.scheme;
    let count = rows * row_length;
    let mut values = vec![T::default(); count];
    convert(&inputs::values(count, rng), &mut values, Cast::new().overflow(Overflow::Saturate));
    check_slices(gpu, unscaled, &values, row_length)?;

    let mut quantizer = unscaled;
    if scheme.has_tensor_scale() {
        let kind = [TensorScale::multiplier_for, TensorScale::divisor_for].choose(rng).unwrap();
        quantizer = quantizer.tensor_scale(kind(*[1.0, 6.0, 1e-30, 3e38].choose(rng).unwrap()));
    } else if count > 0 {
        for special in [f32::NAN, f32::NEG_INFINITY] {
            values[rng.random_range(0..count)] = Cast::new().apply(special);
        }
    }
    let expected = quantizer.quantize(&values, row_length)?;
    let job = Job::quantize(&quantizer, T::ELEMENT, count, row_length)?;
    let source = cast_slice(&values);
    device::check(
        gpu,
        &job,
        [Some(source), None, None],
        [source, expected.elements(), expected.scales()],
        [offset; 3],
    )?;

    // Files can hold any bytes at all.
    let mut random = |length| (0..length).map(|_| rng.random()).collect::<Vec<u8>>();
    let (elements, scales) = (random(expected.elements().len()), random(expected.scales().len()));
    let view = QuantizedView::new(expected.layout(), &elements, &scales, expected.tensor_scale())?;
    let job = Job::dequantize(view.layout(), view.tensor_scale(), T::ELEMENT)?;
    let decoded: Vec<T> = view.dequantize();
    device::check(
        gpu,
        &job,
        [Some(&elements), None, Some(&scales)],
        [&elements, cast_slice(&decoded), &scales],
        [offset; 3],
    )?;
    Ok(())
}

/// The safe calls, which also find NVFP4's tensor scale.
fn check_slices<T: BlockSource + Pod>(
    gpu: &Gpu,
    quantizer: Quantizer,
    values: &[T],
    row_length: usize,
) -> Outcome {
    let expected = quantizer.quantize(values, row_length)?;
    let (mut elements, mut scales) =
        (vec![0; expected.elements().len()], vec![0; expected.scales().len()]);
    let view = gpu.quantize_into(&quantizer, values, row_length, &mut elements, &mut scales)?;
    let mut decoded = vec![T::default(); values.len()];
    gpu.dequantize_into(view, &mut decoded)?;
    let same = view == expected.view()
        && cast_slice::<T, u8>(&decoded) == cast_slice::<T, u8>(&expected.dequantize());
    if same { Ok(()) } else { Err(format!("slices in rows of {row_length} differ").into()) }
}

/// A launch marks the block, and the safe call names the value.
fn check_non_finite_nvfp4<T: BlockSource + Pod>(gpu: &Gpu, quantizer: Quantizer) -> Outcome {
    let mut values: [T; 16] = [Cast::new().apply(1.0_f32); 16];
    values[11] = Cast::new().apply(f32::INFINITY);
    let job = Job::quantize(&quantizer.largest_magnitude(1.0), T::ELEMENT, 16, 16)?;
    let source = cast_slice(&values);
    device::check(gpu, &job, [Some(source), None, None], [source, &[0; 8], &[0x7F]], [0; 3])?;
    match gpu.quantize_into(&quantizer, &values, 16, &mut [0; 8], &mut [0]) {
        Err(error) if error.non_finite_index() == Some(11) => Ok(()),
        other => Err(format!("an infinity gave {other:?}").into()),
    }
}
