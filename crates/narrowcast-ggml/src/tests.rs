//! Every instruction set that this processor offers gives the same bytes, and the same values.

use fearless_simd::prelude::*;
use narrowcast::F16;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

use crate::Type;
use crate::codec::{FloatGrid, Levels};
use crate::kernel::{Encoder, decode};
use crate::simd::lanes::Lanes;
use crate::simd::rounding::near_uneven;
use crate::simd::{Isa, best_isa};
use crate::slices::Source;

fn instruction_sets() -> Vec<Isa> {
    let best = best_isa();
    #[cfg(target_arch = "x86_64")]
    let offered = [
        best.as_sse2().map(Isa::Sse2),
        best.as_avx2().map(Isa::Avx2),
        best.as_avx512().map(Isa::Avx512),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let offered = [Some(best)];
    offered.into_iter().flatten().collect()
}

/// Blocks of every size that an `f32` has, with zeros of both signs and outliers.
fn varied_values(random: &mut SmallRng) -> Vec<f32> {
    let mut values = Vec::new();
    for exponent in -150..125 {
        values.extend((0..256).map(|_| {
            let factor = [0.0, 9.0].get(random.random_range(0..40)).unwrap_or(&1.0);
            let value = random.sample::<f64, _>(StandardNormal) * factor * 2_f64.powi(exponent);
            (value as f32).clamp(f32::MIN, f32::MAX)
        }));
    }
    values
}

#[test]
fn every_instruction_set_encodes_alike() {
    let mut random = SmallRng::seed_from_u64(0);
    let values = varied_values(&mut random);
    let weights: Vec<f32> = (0..5 * 256).map(|_| random.random::<f32>().powi(12)).collect();
    for codec in Type::ALL.iter().filter_map(|known| known.codec().ok()) {
        for importance in [None, Some(&weights[..])] {
            let encode = |isa| {
                let mut blocks = vec![0; codec.bytes(values.len())];
                let encoder = Encoder { isa, codec, importance };
                encoder.run(Source::F32(&values), 0, &mut blocks).unwrap();
                blocks
            };
            let results: Vec<_> = instruction_sets().into_iter().map(encode).collect();
            assert!(results.iter().all(|blocks| *blocks == results[0]));
        }
    }
}

#[test]
fn every_instruction_set_decodes_alike() {
    let mut random = SmallRng::seed_from_u64(1);
    for codec in Type::ALL.iter().filter_map(|known| known.codec().ok()) {
        let count = 101 * codec.block_length;
        let blocks: Vec<u8> = (0..codec.bytes(count)).map(|_| random.random()).collect();
        let bits = |isa| {
            let mut values = vec![0.0; count];
            decode(isa, codec, &blocks, &mut values);
            values.iter().map(|value| (!value.is_nan()).then(|| value.to_bits())).collect()
        };
        let results: Vec<Vec<_>> = instruction_sets().into_iter().map(bits).collect();
        assert!(results.iter().all(|values| *values == results[0]));
    }
}

#[test]
fn scales_round_as_f16_does() {
    for code in 0..0x7BFF {
        let below = F16::from_bits(code).to_f32();
        let middle = below.midpoint(F16::from_bits(code + 1).to_f32());
        for x in [below, middle.next_down(), middle, middle.next_up(), -middle] {
            let nearest = fearless_simd::dispatch!(best_isa(), simd => {
                FloatGrid::F16.nearest(Lanes::splat(simd, x))[0]
            });
            assert_eq!(nearest, F16::from_f32(x).to_f32(), "{x}");
        }
    }
}

#[test]
fn the_quick_uneven_level_is_nearly_the_nearest() {
    for place in (-4000..4000).map(|sixteenths| sixteenths as f32 / 16.0) {
        let level = fearless_simd::dispatch!(best_isa(), simd => {
            near_uneven(Lanes::splat(simd, place))[0]
        });
        let distances = Levels::UNEVEN.map(|level| (f32::from(level) - place).abs());
        let least = distances.into_iter().fold(f32::INFINITY, f32::min);
        assert!(Levels::UNEVEN.contains(&(level as i8)));
        assert!((level - place).abs() <= 1.17 * least, "{place} went to {level}");
    }
}
