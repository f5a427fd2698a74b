// ---- The random bits of stochastic rounding ----

namespace narrowcast::detail {

NARROWCAST_FUNCTION constexpr u64 split_mix(u64 z) {
  z += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

// All the indices that share their upper half have one key.
NARROWCAST_FUNCTION constexpr u64 noise_key(u64 seed, u64 index) {
  return split_mix(split_mix(seed) ^ index >> 32);
}

// A uniform integer below 2^24.
NARROWCAST_FUNCTION constexpr u32 noise(u64 key, u64 index) {
  u32 x = u32(index) * 0x9E3779B9 + u32(key);
  x = (x ^ x >> 16) * 0x7FEB352D + u32(key >> 32);
  return (x ^ x >> 15) * 0x846CA68B >> 8;
}

}  // namespace narrowcast::detail
