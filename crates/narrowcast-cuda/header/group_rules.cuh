// ---- What decides how a group of floats is rounded ----

namespace narrowcast::detail {

// A cast for a run of elements. It hashes the seed only once.
struct rules {
  NARROWCAST_FUNCTION explicit rules(cast first)
      : how(first), key(noise_key(first.seed, first.index)) {}

  NARROWCAST_FUNCTION rules after(u32 elements) const {
    rules later = *this;
    later.offset += elements;
    return later;
  }

  // Whether this many elements all have `key`, which changes once in 2^32.
  NARROWCAST_FUNCTION bool key_covers(u32 count) const {
    return how.mode != rounding::stochastic || u32(how.index) <= 0 - (offset + count);
  }

  // The random bits of an element that has `key`.
  NARROWCAST_FUNCTION u32 sample(u32 i) const { return noise(key, u32(how.index) + offset + i); }

  NARROWCAST_FUNCTION rule at(u32 i) const {
    if (!key_covers(i + 1)) return rule_of(how.at(offset + i));
    return {how.mode, how.policy, how.mode == rounding::stochastic ? sample(i) : 0};
  }

  cast how;
  u64 key;
  u32 offset = 0;
};

constexpr u32 infinity_bits = single_format::largest + 1;

// The bits of the largest magnitude. Magnitudes are ordered as their bits are, NaN last.
template <int N> NARROWCAST_FUNCTION u32 largest_bits(const float (&values)[N]) {
  u32 largest = 0;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    // Doubling drops the sign, and a chip can add and compare in one instruction.
    u32 doubled = 2 * bit_cast<u32>(values[i]);
    largest = doubled > largest ? doubled : largest;
  }
  return largest / 2;
}

NARROWCAST_FUNCTION float power_of_two(int exponent) {
  return bit_cast<float>(u32(exponent + single_format::bias) << single_format::mantissa_bits);
}

}  // namespace narrowcast::detail
