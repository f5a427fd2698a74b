//! Data that is the same on every machine, and the measures that the tests share.

use narrowcast_ggml::{Quantizer, Type, dequantize_into};

pub(crate) fn block_types() -> impl Iterator<Item = Type> {
    Type::ALL.iter().copied().filter(|known| known.has_codec())
}

/// The upper bytes of Knuth's linear congruential generator.
pub(crate) fn bytes(seed: u64) -> impl Iterator<Item = u8> {
    let next = |state: &u64| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407))
    };
    std::iter::successors(Some(seed), next).skip(1).map(|state| (state >> 56) as u8)
}

/// Nearly normal, with the spread of a large model's weights: each is a sum of twelve bytes.
pub(crate) fn weights(count: usize) -> Vec<f32> {
    let mut bytes = bytes(1).map(f32::from);
    (0..count).map(|_| (bytes.by_ref().take(12).sum::<f32>() - 1530.0) / 8192.0).collect()
}

/// Powers of two from 1 to 128.
pub(crate) fn importance(count: usize) -> Vec<f32> {
    bytes(2).take(count).map(|byte| f32::from(1_u8 << (byte >> 5))).collect()
}

pub(crate) fn decode(from: Type, blocks: &[u8]) -> Vec<f32> {
    let mut values = vec![0.0; blocks.len() / from.block_bytes() * from.block_length()];
    dequantize_into(from, blocks, &mut values).unwrap();
    values
}

/// Of one row.
pub(crate) fn round_trip(to: Type, values: &[f32]) -> Vec<f32> {
    decode(to, &Quantizer::new(to).quantize(values, values.len()).unwrap())
}

/// In decibels, with the columns weighted.
pub(crate) fn sqnr(values: &[f32], restored: &[f32], importance: &[f32]) -> f64 {
    let mut signal = 0.0;
    let mut noise = 0.0;
    for ((&value, &restored), &weight) in values.iter().zip(restored).zip(importance.iter().cycle())
    {
        signal += f64::from(weight) * f64::from(value).powi(2);
        noise += f64::from(weight) * (f64::from(value) - f64::from(restored)).powi(2);
    }
    10.0 * (signal / noise).log10()
}

/// FNV-1a.
pub(crate) fn digest(bytes: impl IntoIterator<Item = u8>) -> u32 {
    bytes
        .into_iter()
        .fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
