//! The random bits of stochastic rounding. Users store results that depend on them, so this
//! hash can never change.
//!
//! The seed and the upper half of the index select a [`Key`] through 64-bit mixing, once in 2^32
//! elements. The lower half then passes through 32-bit operations that every vector unit has.

/// How many random bits an element gets.
pub(crate) const BITS: u32 = 24;

/// 2^32 over the golden ratio: spreads consecutive indices across all 32 bits.
pub(crate) const STRIDE: u32 = 0x9E37_79B9;

/// The shift and multiplier of each mixing round: Chris Wellons's "lowbias32" constants.
pub(crate) const ROUNDS: [(u32, u32); 2] = [(16, 0x7FEB_352D), (15, 0x846C_A68B)];

/// The state of the hash at one index.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Key {
    /// Grows by [`STRIDE`] from one index to the next, until the index's lower half wraps.
    pub counter: u32,
    /// Added between the rounds, so that two seeds do not give one sequence shifted.
    pub salt: u32,
}

impl Key {
    #[inline]
    pub(crate) const fn new(seed: u64, index: u64) -> Self {
        let key = split_mix(split_mix(seed) ^ (index >> 32));
        let counter = (index as u32).wrapping_mul(STRIDE).wrapping_add(key as u32);
        Self { counter, salt: (key >> 32) as u32 }
    }
}

/// A uniform integer below 2^[`BITS`].
#[inline]
pub(crate) const fn sample(seed: u64, index: u64) -> u32 {
    let Key { counter, salt } = Key::new(seed, index);
    let mixed = (counter ^ (counter >> ROUNDS[0].0)).wrapping_mul(ROUNDS[0].1).wrapping_add(salt);
    (mixed ^ (mixed >> ROUNDS[1].0)).wrapping_mul(ROUNDS[1].1) >> (32 - BITS)
}

/// One step of the SplitMix64 generator.
#[inline]
const fn split_mix(state: u64) -> u64 {
    let z = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    z ^ (z >> 31)
}
