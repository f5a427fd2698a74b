// ---- Shortcuts: a few instructions that give the rounding routine's bits for most values ----

#ifdef NARROWCAST_HAS_INSTRUCTIONS
namespace narrowcast::detail {

constexpr u32 all_samples = (1 << 24) - 1;

// A lane's worth of `bits` in each lane of a word.
template <int Lane> NARROWCAST_FUNCTION constexpr u32 in_each_lane(u32 bits) {
  return bits * (~0u / (~0u >> (32 - Lane)));
}

// The lowest `Lane` bits of each word, side by side.
template <int Lane, int N> NARROWCAST_FUNCTION group<Lane, N> lowest_bits(const u32 (&words)[N]) {
  constexpr int lanes = 32 / Lane;
  group<Lane, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    codes.words[i / lanes] = chip::funnel<Lane>(words[i], codes.words[i / lanes]);
  }
  if constexpr (N % lanes != 0) codes.words[N / lanes] >>= 32 - N % lanes * Lane;
  return codes;
}

// The highest `Lane` bits of each value, side by side.
template <int Lane, int N>
NARROWCAST_FUNCTION group<Lane, N> highest_bits(const float (&values)[N]) {
  constexpr int lanes = 32 / Lane;
  group<Lane, N> codes;
  NARROWCAST_UNROLL
  for (int i = N - 1; i >= 0; i--) {
    u32& word = codes.words[i / lanes];
    word = chip::funnel<32 - Lane>(word, bit_cast<u32>(values[i]));
  }
  return codes;
}

// The lanes in which to gather codes of `Bits` bits that are wanted `Stride` apart.
template <int Bits, int Stride>
constexpr int lane_for = Bits <= 4 && Stride <= 4 ? 4
                         : Bits <= 8              ? 8
                                                  : 16;

// Rounds a magnitude to a multiple of `step` = `binade` / 2^Precision, by the chip's own addition:
//
//   anchor = (2^23 + Offset) × step     a float whose last bit is worth one step
//   sum    = anchor + magnitude         its fraction bits are Offset plus the number of steps
//
// The modes that the chip lacks first add a part of a step, and then round down. Returns the bits
// of the sum. `Offset` is even, so that ties go the right way.
template <int Precision, u32 Offset>
NARROWCAST_FUNCTION u32 count_steps(float magnitude, bool negative, float binade, const rules& each,
                                    int i) {
  constexpr float to_anchor = float((1 << 23) + Offset) / (1 << Precision);
  if (each.how.mode == rounding::ties_to_away) {
    magnitude = chip::fma_down(binade, power_of_two(-Precision - 1), magnitude);
  } else if (each.how.mode == rounding::stochastic) {
    float part = float(~(each.sample(i) << 8) & all_samples << 8);
    magnitude = chip::fma_down(part, binade * power_of_two(-Precision - 32), magnitude);
  }
  u32 down = bit_cast<u32>(chip::fma_down(binade, to_anchor, magnitude));
  u32 up = bit_cast<u32>(chip::fma_up(binade, to_anchor, magnitude));
  switch (each.how.mode) {
    case rounding::ties_to_even:
      return bit_cast<u32>(chip::fma_nearest(binade, to_anchor, magnitude));
    case rounding::toward_positive: return negative ? down : up;
    case rounding::toward_negative: return negative ? up : down;
    case rounding::to_odd: return down | (up & 1);
    default: return down;
  }
}

// For a float format whose range lies well within float's, and values that saturate or are in
// range.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_by_addition(const float (&values)[N],
                                                       const rules& each) {
  constexpr int precision = Format::mantissa_bits, lane = lane_for<Format::bits, Stride>;
  constexpr u32 lowest_field = single_format::bias + Format::min_exponent;
  // Subnormals share the step of the lowest binade, whose codes this makes start from zero.
  constexpr u32 lowest_binade = lowest_field << 23, offset = u16(0 - (lowest_field << precision));
  bool saturates = !Format::has_nan || each.how.policy == overflow::saturate;
  u32 magnitudes[N];
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    float magnitude = chip::magnitude(values[i]);
    if (saturates) magnitude = chip::smaller(magnitude, to_float<Format>(Format::largest));
    u32 binade = bit_cast<u32>(saturates ? magnitude : values[i]) & infinity_bits;
    binade = binade > lowest_binade ? binade : lowest_binade;
    bool negative = bit_cast<int>(values[i]) < 0;
    u32 steps =
        count_steps<precision, offset>(magnitude, negative, bit_cast<float>(binade), each, i);
    magnitudes[i] = steps + (binade >> (23 - precision));
  }
  group<lane, N> codes = lowest_bits<lane>(magnitudes), tops = highest_bits<lane>(values);
  NARROWCAST_UNROLL
  for (int w = 0; w < (codes.bytes + 3) / 4; w++) {
    u32 signs = tops.words[w] >> (lane - Format::bits) & in_each_lane<lane>(Format::sign_mask);
    // Any magnitude but zero carries into the sign's place.
    if constexpr (!Format::has_negative_zero) {
      signs &= codes.words[w] + in_each_lane<lane>(Format::magnitude_mask);
    }
    codes.words[w] |= signs;
  }
  return codes.template with_stride<Stride>();
}

template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_to_integers(const float (&values)[N],
                                                       const rules& each) {
  constexpr int lane = lane_for<Format::bits, Stride>;
  constexpr float highest = Format::largest, lowest = Format::value(Format::largest + 1);
  u32 integers[N];
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 sign = bit_cast<u32>(values[i]) & single_format::sign_mask;
    u32 sum = count_steps<0, 0>(chip::magnitude(values[i]), sign != 0, 1, each, i);
    float rounded = bit_cast<float>(bit_cast<u32>(subtract(bit_cast<float>(sum), 0x1p23f)) ^ sign);
    float clamped = -chip::smaller(-chip::smaller(rounded, highest), -lowest);
    // The low bits of this sum are the two's complement.
    integers[i] = bit_cast<u32>(add(clamped, 0x1.8p23f));
  }
  group<lane, N> codes = lowest_bits<lane>(integers);
  NARROWCAST_UNROLL
  for (u32& word : codes.words) word &= in_each_lane<lane>(Format::mask);
  return codes.template with_stride<Stride>();
}

// For a format that is float with fewer mantissa bits: an addition to the bits carries where the
// value rounds up, as far as infinity.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_by_carry(const float (&values)[N], const rules& each) {
  constexpr int dropped = single_format::mantissa_bits - Format::mantissa_bits;
  constexpr u32 fraction = (1u << dropped) - 1, largest = Format::largest << dropped;
  group<Stride, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 bits = bit_cast<u32>(values[i]), sign = bits & single_format::sign_mask;
    if (each.how.policy == overflow::saturate && bits - sign > largest) bits = sign | largest;
    switch (each.how.mode) {
      case rounding::ties_to_even: bits += fraction / 2 + (bits >> dropped & 1 & fraction); break;
      case rounding::ties_to_away: bits += (fraction + 1) / 2; break;
      case rounding::toward_positive: bits += sign ? 0 : fraction; break;
      case rounding::toward_negative: bits += sign ? fraction : 0; break;
      case rounding::to_odd: bits |= (bits & fraction) + fraction; break;
      case rounding::stochastic: bits += (all_samples - each.sample(i)) >> (24 - dropped); break;
      default: break;
    }
    codes.set(i, (bits & ~fraction) >> (32 - Format::bits));
  }
  return codes;
}

template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_pairwise(const float (&values)[N]) {
  constexpr int lane = chip::pairwise<Format>::lane_bits;
  group<lane, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i += 2) {
    codes.set(i, chip::pairwise<Format>::round(values[i], i + 1 < N ? values[(i + 1) % N] : 0));
  }
  return codes.template with_stride<Stride>();
}

enum class shortcut { none, integer, addition, carry };

template <class Format> NARROWCAST_FUNCTION constexpr shortcut shortcut_for() {
  if constexpr (!Format::is_float) {
    return shortcut::integer;
  } else if (!Format::is_signed || !Format::has_zero) {
    return shortcut::none;
  } else if (Format::has_infinity && Format::bias == 127 && Format::max_exponent == 127) {
    return shortcut::carry;
  } else {
    bool is_inside = Format::min_exponent > -64 && Format::max_exponent < 64 && Format::bias > 0;
    bool suits = is_inside && Format::bits <= 16 && Format::mantissa_bits > 0;
    return suits ? shortcut::addition : shortcut::none;
  }
}

// The bits of the largest magnitude that `round_by_shortcut` gets right. A NaN lies beyond it.
template <class Format> NARROWCAST_FUNCTION u32 shortcut_limit(cast how) {
  if constexpr (shortcut_for<Format>() == shortcut::addition && Format::has_nan) {
    bool chip_overflows =
        chip::pairwise<Format>::lane_bits == 16 && how.mode == rounding::ties_to_even;
    if (how.policy == overflow::non_finite && !chip_overflows) {
      return bit_cast<u32>(to_float<Format>(Format::largest));
    }
  }
  return infinity_bits;
}

template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_by_shortcut(const float (&values)[N],
                                                       const rules& each) {
  if constexpr (constexpr int lane = chip::pairwise<Format>::lane_bits; lane != 0) {
    bool suits_policy = lane <= 8 || each.how.policy == overflow::non_finite;
    if (each.how.mode == rounding::ties_to_even && suits_policy) {
      return round_pairwise<Format, Stride>(values);
    }
  }
  if constexpr (shortcut_for<Format>() == shortcut::integer) {
    return round_to_integers<Format, Stride>(values, each);
  } else if constexpr (shortcut_for<Format>() == shortcut::carry) {
    return round_by_carry<Format, Stride>(values, each);
  } else {
    return round_by_addition<Format, Stride>(values, each);
  }
}

// Decodes the codes of a float format that has a shortcut. Returns false if one may be wrong.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION bool widen_by_shortcut(const group<Stride, N>& codes, float (&values)[N]) {
  constexpr u32 fields = single_format::sign_mask | Format::magnitude_mask
                                                        << (23 - Format::mantissa_bits);
  constexpr bool is_half = Format::bits == 16 && Format::bias == 15 && Format::has_infinity &&
                           Format::mantissa_bits == 10;
  bool has_negative_zero = false;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 at_top = codes.get(i) << (32 - Format::bits);
    if constexpr (shortcut_for<Format>() == shortcut::carry) {
      values[i] = bit_cast<float>(at_top & fields);
    } else if constexpr (is_half) {
      values[i] = chip::from_half(u16(codes.get(i)));
    } else {
      // In a float's places, the fields stand for the value over a power of two. The signed shift
      // leaves the sign where it is.
      constexpr int exponent_bits = Format::bits - 1 - Format::mantissa_bits;
      u32 bits = u32(int(at_top) >> (8 - exponent_bits)) & fields;
      has_negative_zero |= bits == single_format::sign_mask;
      values[i] = multiply(bit_cast<float>(bits), power_of_two(127 - Format::bias));
    }
  }
  if (shortcut_for<Format>() == shortcut::carry || !Format::has_nan) return true;
  if (!Format::has_negative_zero) return !has_negative_zero;
  return largest_bits(values) <=
         (is_half ? infinity_bits : bit_cast<u32>(to_float<Format>(Format::largest)));
}

}  // namespace narrowcast::detail
#endif
