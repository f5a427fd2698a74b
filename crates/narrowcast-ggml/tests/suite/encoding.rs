use narrowcast::{BF16, F16};
use narrowcast_ggml::{Quantizer, Type, dequantize_into};

use crate::samples::{block_types, bytes, decode, digest, importance, round_trip, sqnr, weights};

/// The unit tests compare the instruction sets of one processor. This compares processors. A better
/// search may change the digest.
#[test]
fn the_bytes_are_the_same_everywhere() {
    let mut values = weights(1 << 14);
    for (index, value) in values.iter_mut().enumerate() {
        // A size for each block of 256, from 2^-40 to 2^23.
        *value *= f32::from_bits((87 + index as u32 / 256) << 23);
    }
    let importance = importance(512);
    let quantizers =
        block_types().map(Quantizer::new).flat_map(|plain| [plain, plain.importance(&importance)]);
    let blocks = quantizers.flat_map(|quantizer| quantizer.quantize(&values, 512).unwrap());
    assert_eq!(digest(blocks), 0x2A49_D46E);
}

#[test]
fn zeros_stay_zeros() {
    for to in block_types() {
        let mut values = weights(1024);
        values[256..512].fill(0.0);
        values[544..576].fill(-0.0);
        let restored = round_trip(to, &values);
        assert!(
            restored[256..512].iter().chain(&restored[544..576]).all(|&value| value == 0.0),
            "{to}"
        );
    }
}

#[test]
fn one_value_throughout_is_kept() {
    for to in block_types() {
        // An f16 has 11 bits. The floats of four bits have fewer, even with their scales.
        let tolerance = match to {
            Type::MXFP4 => 0.2,
            Type::NVFP4 => 0.04,
            _ => 0.002,
        };
        for value in [0.37, -0.37, 1.0, -5.0, 1000.0, -1000.0] {
            for restored in round_trip(to, &[value; 256]) {
                assert!(
                    (restored / value - 1.0).abs() < tolerance,
                    "{to}: {value} became {restored}"
                );
            }
        }
    }
}

#[test]
fn the_ends_of_f16_cost_little() {
    let values = weights(4096);
    let largest = values.iter().fold(0.0_f32, |largest, value| largest.max(value.abs()));
    // NVFP4 has no tensor scale here, so it ends at 2688.
    for to in block_types().filter(|&to| to != Type::NVFP4) {
        let at = |size: f32| {
            let values: Vec<f32> = values.iter().map(|value| value / largest * size).collect();
            sqnr(&values, &round_trip(to, &values), &[1.0])
        };
        assert!(at(65_504.0) > at(1.0) - 1.0, "{to}");
        // The smallest normal, under which every scale is subnormal.
        assert!(at(1.0 / 16_384.0) > at(1.0).min(20.0) - 2.0, "{to}");
    }
}

/// No block is worse than zeros would be, unless even the finest scale is too coarse for it.
#[test]
fn any_finite_values_give_sound_blocks() {
    let magnitudes =
        [0.0, 1e-45, 1e-38, 1e-20, 6e-8, 6e-5, 1.0, 65_504.0, 7e4, 1e9, 1e20, f32::MAX];
    let noise = weights(256);
    let mut picks = bytes(3).map(usize::from);
    let mut pick = || magnitudes[picks.next().unwrap() % magnitudes.len()];
    let mut values = Vec::new();
    for magnitude in magnitudes {
        values.extend([magnitude; 256]);
        values.extend([-magnitude; 256]);
        values.extend([[magnitude, -magnitude]; 128].as_flattened());
        values.extend(noise.iter().map(|noise| noise * magnitude));
        values.extend(noise.iter().map(|noise| (0.5 + noise) * magnitude));
        values.extend(noise.iter().map(|noise| (noise / 1000.0 - 0.5) * magnitude));
        values.extend((0..256).map(|i| if i == 77 { magnitude } else { noise[i] }));
        values.extend(noise.iter().map(|noise| pick().copysign(*noise)));
        values.extend(noise.chunks(32).flat_map(|noise| {
            let magnitude = pick();
            noise.iter().map(move |noise| noise * magnitude)
        }));
    }
    let wild: Vec<f32> = (0..256).map(|_| pick()).collect();
    let lone: Vec<f32> = (0..256).map(|i| f32::from(i % 50 == 0)).collect();
    for to in block_types() {
        let plain = Quantizer::new(to);
        for (quantizer, importance) in [
            (plain, &[1.0; 256][..]),
            (plain.importance(&wild), &wild),
            (plain.importance(&lone), &lone),
        ] {
            let restored = decode(to, &quantizer.quantize(&values, 256).unwrap());
            assert!(restored.iter().all(|value| value.is_finite()), "{to}");
            for (row, (values, restored)) in
                values.chunks(256).zip(restored.chunks(256)).enumerate()
            {
                if importance != wild && values.iter().all(|value| value.abs() > 1e-6) {
                    let sqnr = sqnr(values, restored, importance);
                    assert!(sqnr > -0.01, "{to}, row {row}: {sqnr}");
                }
            }
        }
    }
}

/// As a model's are, if it was trained for its type.
#[test]
fn values_on_the_levels_are_kept_exactly() {
    let uneven = [-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113];
    let e2m1 = [-12, -8, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 6, 8, 12];
    let cases: [(Type, Vec<i32>); 8] = [
        (Type::Q4_0, (-8..8).collect()),
        (Type::Q5_0, (-16..16).collect()),
        (Type::Q8_0, (-127..128).collect()),
        (Type::Q4_1, (-3..13).collect()),
        (Type::Q5_1, (5..37).collect()),
        (Type::IQ4_NL, uneven.to_vec()),
        (Type::MXFP4, e2m1.to_vec()),
        (Type::NVFP4, e2m1.to_vec()),
    ];
    for (to, levels) in cases {
        let scale = if to == Type::MXFP4 { 1.0 / 64.0 } else { 11.0 / 512.0 };
        let level = |(index, byte): (usize, u8)| match index % 16 {
            3 => levels[0],
            9 => levels[levels.len() - 1],
            _ => levels[usize::from(byte) % levels.len()],
        };
        let values: Vec<f32> =
            bytes(4).take(2048).enumerate().map(|pair| level(pair) as f32 * scale).collect();
        assert_eq!(round_trip(to, &values), values, "{to}");
    }
}

/// Each group spans its levels, and the block has the largest multiples, so one block holds them.
#[test]
fn values_under_every_multiple_are_kept_exactly() {
    for (to, group_length, highest, most) in
        [(Type::Q2_K, 16, 3, 15), (Type::Q4_K, 32, 15, 63), (Type::Q5_K, 32, 31, 63)]
    {
        let mut bytes = bytes(5);
        let mut up_to = |highest: u8| bytes.next().unwrap() % (highest + 1);
        let mut values = Vec::new();
        while values.len() < 256 * 256 {
            let is_first = values.len().is_multiple_of(256);
            let scale = if is_first { most } else { 1 + up_to(most - 1) };
            let offset = if is_first { most } else { up_to(most) };
            for index in 0..group_length {
                let level = [0, highest].get(index).copied().unwrap_or_else(|| up_to(highest));
                values.push((f32::from(level) * f32::from(scale) - f32::from(offset)) / 1024.0);
            }
        }
        let changed = values.iter().zip(round_trip(to, &values)).filter(|(a, b)| *a != b).count();
        assert_eq!(changed, 0, "{to}");
    }
}

#[test]
fn a_block_depends_only_on_itself() {
    for to in block_types() {
        // Tiles then start anywhere in a row, and the last is partial.
        let length = to.block_length();
        let importance = importance(3 * length);
        let values = weights(13 * importance.len());
        let quantizer = Quantizer::new(to);
        let one_by_one = values.chunks(length).zip(importance.chunks(length).cycle()).flat_map(
            |(values, importance)| {
                quantizer.importance(importance).quantize(values, length).unwrap()
            },
        );
        let whole = quantizer.importance(&importance).quantize(&values, importance.len()).unwrap();
        assert!(one_by_one.eq(whole), "{to}");
    }
}

#[test]
fn only_ratios_of_importance_matter() {
    let values = weights(2048);
    let importance = importance(256);
    for to in block_types() {
        let quantize = |importance: &[f32]| {
            Quantizer::new(to).importance(importance).quantize(&values, 256).unwrap()
        };
        let tiny: Vec<f32> = importance.iter().map(|weight| weight * f32::MIN_POSITIVE).collect();
        assert_eq!(quantize(&tiny), quantize(&importance), "{to}");
        assert_eq!(quantize(&[0.0; 256]), quantize(&[1.0; 256]), "{to}");
    }
}

#[test]
fn sixteen_bit_values_count_as_their_f32s() {
    let finite = (0..=u16::MAX).filter(|code| code & 0x7C00 != 0x7C00);
    let halves: Vec<F16> = finite.clone().map(F16::from_bits).collect();
    let brains: Vec<BF16> = finite.map(BF16::from_bits).collect();
    let wide_halves: Vec<f32> = halves.iter().map(|value| value.to_f32()).collect();
    let wide_brains: Vec<f32> = brains.iter().map(|value| value.to_f32()).collect();
    for quantizer in block_types().map(Quantizer::new) {
        assert_eq!(quantizer.quantize(&halves, 256), quantizer.quantize(&wide_halves, 256));
        assert_eq!(quantizer.quantize(&brains, 256), quantizer.quantize(&wide_brains, 256));
    }
}

#[test]
fn other_types_are_the_f32s_rounded() {
    for from in block_types() {
        let blocks = Quantizer::new(from).quantize(&weights(19 * 256), 256).unwrap();
        let mut narrow = vec![BF16::default(); 19 * 256];
        dequantize_into(from, &blocks, &mut narrow).unwrap();
        assert!(decode(from, &blocks).into_iter().map(BF16::from_f32).eq(narrow), "{from}");
    }
}

#[cfg(feature = "rayon")]
#[test]
fn threads_change_nothing() {
    let importance = importance(768);
    let mut values = weights(200 * 768);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    for to in block_types() {
        let quantizer = Quantizer::new(to).importance(&importance);
        let expected = quantizer.quantize(&values, 768).unwrap();
        let mut blocks = vec![0; expected.len()];
        pool.install(|| quantizer.par_quantize_into(&values, 768, &mut blocks)).unwrap();
        assert!(blocks == expected, "{to}");

        let mut restored = vec![0.0; values.len()];
        pool.install(|| narrowcast_ggml::par_dequantize_into(to, &blocks, &mut restored)).unwrap();
        assert!(restored == decode(to, &blocks), "{to}");
    }

    values[131_000] = f32::NAN;
    values[131_073] = f32::NAN;
    let mut blocks = vec![0; values.len() / 32 * 34];
    let result =
        pool.install(|| Quantizer::new(Type::Q8_0).par_quantize_into(&values, 768, &mut blocks));
    assert_eq!(result.unwrap_err().non_finite_index(), Some(131_000));
}
