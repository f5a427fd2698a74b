// ---- Exact values, and the one place that decides a direction ----

namespace narrowcast::detail {

// A cast as it applies to one element.
struct rule {
  rounding mode = rounding::ties_to_even;
  overflow policy = overflow::non_finite;
  u32 sample = 0;
};

NARROWCAST_FUNCTION constexpr rule rule_of(cast how) {
  bool random = how.mode == rounding::stochastic;
  return {how.mode, how.policy, random ? noise(noise_key(how.seed, how.index), how.index) : 0};
}

enum class kind { zero, finite, infinite, nan };

// The top bit of a finite value's significand is set, and is worth 2^exponent.
template <class Word> struct exact {
  bool negative;
  kind what;
  Word significand = 0;
  int exponent = 0;
};

// ±integer × 2^scale.
template <class Word>
NARROWCAST_FUNCTION constexpr exact<Word> scaled(bool negative, Word integer, int scale) {
  if (integer == 0) return {negative, kind::zero};
  int exponent = scale + 8 * int(sizeof(Word)) - 1;
  for (int shift = 4 * sizeof(Word); shift > 0; shift /= 2) {
    if (integer >> (8 * sizeof(Word) - shift) == 0) integer <<= shift, exponent -= shift;
  }
  return {negative, kind::finite, integer, exponent};
}

template <class Word> NARROWCAST_FUNCTION constexpr exact<u64> widened(exact<Word> x) {
  return {x.negative, x.what, u64(x.significand) << (64 - 8 * sizeof(Word)), x.exponent};
}

// Rounds a finite value's significand / 2^shift to an integer. The shift is at least 1.
template <class Word>
NARROWCAST_FUNCTION constexpr Word round_to_integer(exact<Word> x, int shift, rule how) {
  // The fraction is in units of 2^-32. Its lowest bit stands for anything shifted past it.
  Word integer = 0;
  u32 fraction = 0;
  if constexpr (sizeof(Word) == 4) {
    u64 both = u64(x.significand) << 32 >> (shift < 63 ? shift : 63);
    integer = u32(both >> 32), fraction = u32(both);
  } else {
    u64 rest = shift <= 64 ? x.significand << (64 - shift)
                           : x.significand >> (shift < 127 ? shift - 64 : 63) | 1;
    integer = shift < 64 ? x.significand >> shift : 0;
    fraction = u32(rest >> 32) | (u32(rest) != 0);
  }
  constexpr u32 half = 0x80000000;
  u32 odd = u32(integer) & 1;
  switch (how.mode) {
    case rounding::ties_to_even: return integer + (fraction > half - odd);
    case rounding::ties_to_away: return integer + (fraction >= half);
    case rounding::toward_positive: return integer + (fraction != 0 && !x.negative);
    case rounding::toward_negative: return integer + (fraction != 0 && x.negative);
    case rounding::to_odd: return integer | (fraction != 0);
    case rounding::stochastic: return integer + (how.sample < fraction >> 8);
    default: return integer;
  }
}

}  // namespace narrowcast::detail
