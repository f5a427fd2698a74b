// ---- Formats: each decodes a code exactly, and rounds an exact value to a code ----

namespace narrowcast::detail {

enum class specials { ieee, nan_all_ones, nan_negative_zero, none };

// A code's magnitude is its exponent and mantissa fields, which count up with the absolute value.
template <bool Signed, int ExponentBits, int MantissaBits, int PaddingBits, int Bias,
          specials Specials, bool HasZero>
struct float_format {
  static constexpr int bits = Signed + ExponentBits + MantissaBits + PaddingBits;
  using word = either<bits <= 32, u32, u64>;

  static constexpr int mantissa_bits = MantissaBits, bias = Bias;
  static constexpr bool is_float = true, is_signed = Signed, has_zero = HasZero;
  static constexpr bool has_infinity = Specials == specials::ieee;
  static constexpr bool has_nan = Specials != specials::none;
  static constexpr bool has_negative_zero = Signed && Specials != specials::nan_negative_zero;

  static constexpr word sign_mask = word(Signed) << (bits - 1);
  static constexpr word one_binade = word(1) << MantissaBits;
  static constexpr word magnitude_mask =
      ~word(0) >> (8 * sizeof(word) - ExponentBits - MantissaBits);
  static constexpr word smallest_normal = HasZero ? one_binade : 0;
  static constexpr word largest =
      magnitude_mask - (has_infinity ? one_binade : Specials == specials::nan_all_ones);
  static constexpr int min_exponent = HasZero - Bias;
  static constexpr int max_exponent = int(largest >> MantissaBits) - Bias;

  NARROWCAST_FUNCTION static constexpr word magnitude(word code) {
    return code >> PaddingBits & magnitude_mask;
  }

  // Drops a sign that the format cannot give this magnitude.
  NARROWCAST_FUNCTION static constexpr word code(bool negative, word magnitude) {
    return magnitude << PaddingBits |
           (negative && (has_negative_zero || magnitude) ? sign_mask : 0);
  }

  // The usual quiet NaN, or else the largest value.
  NARROWCAST_FUNCTION static constexpr word nan(bool negative) {
    if (Specials == specials::nan_negative_zero) return sign_mask;
    if (!has_nan) return code(false, largest);
    return code(negative, (largest + 1) | (has_infinity ? one_binade / 2 : 0));
  }

  NARROWCAST_FUNCTION static constexpr word overflowed(bool negative, overflow policy) {
    if (policy == overflow::saturate || !has_nan) return code(negative, largest);
    return has_infinity ? code(negative, largest + 1) : nan(negative);
  }

  NARROWCAST_FUNCTION static constexpr exact<word> decode(word code) {
    bool negative = code & sign_mask;
    word fields = magnitude(code), mantissa = fields & (one_binade - 1);
    if (fields > largest) {
      return {negative, has_infinity && fields == largest + 1 ? kind::infinite : kind::nan};
    }
    if (!HasZero || fields >= one_binade) {
      word significand = (one_binade | mantissa) << (8 * sizeof(word) - 1 - MantissaBits);
      return {negative, kind::finite, significand, int(fields >> MantissaBits) - Bias};
    }
    // The sign bit is what makes this code NaN, so it is no sign.
    if (negative && !has_negative_zero && mantissa == 0) return {false, kind::nan};
    return scaled(negative, mantissa, min_exponent - MantissaBits);
  }

  template <class Word> NARROWCAST_FUNCTION static constexpr word round(exact<Word> x, rule how) {
    if constexpr (sizeof(Word) < sizeof(word)) {
      return round(widened(x), how);
    } else {
      if (x.what == kind::nan) return nan(x.negative);
      if (x.what == kind::zero && HasZero) return code(x.negative, 0);
      if (x.what == kind::zero || (x.negative && !Signed)) {
        return has_nan && how.policy == overflow::non_finite ? nan(false) : 0;
      }
      if (x.what == kind::infinite) return overflowed(x.negative, how.policy);
      if (x.exponent < min_exponent && !HasZero) return 0;

      // Subnormals share the step of the lowest binade.
      int binade = x.exponent < min_exponent ? min_exponent : x.exponent;
      int shift = 8 * int(sizeof(Word)) - 1 - MantissaBits + (binade - x.exponent);
      // The integer's leading bit adds one to the exponent field, and a carry adds two.
      word integer = word(round_to_integer(x, shift, how));
      word fields = (word(binade + Bias) << MantissaBits) + integer - one_binade;
      if (x.exponent <= max_exponent && fields <= largest) return code(x.negative, fields);

      rounding inward = x.negative ? rounding::toward_positive : rounding::toward_negative;
      bool stays_finite =
          how.mode == inward || how.mode == rounding::toward_zero || how.mode == rounding::to_odd;
      return overflowed(x.negative, stays_finite ? overflow::saturate : how.policy);
    }
  }
};

template <int Bits, bool Signed> struct integer_format {
  static_assert(Bits >= 1 && Bits <= 16);
  using word = u32;
  static constexpr int bits = Bits;
  static constexpr bool is_float = false, has_infinity = false, has_nan = false;
  static constexpr u32 mask = (1u << Bits) - 1, largest = mask >> Signed;

  NARROWCAST_FUNCTION static constexpr int value(u32 code) {
    return int(code & mask) - ((code & mask) > largest ? 1 << Bits : 0);
  }

  template <class Word> NARROWCAST_FUNCTION static constexpr u32 round(exact<Word> x, rule how) {
    if (x.what == kind::zero || x.what == kind::nan) return 0;
    u32 magnitude = !x.negative ? largest : Signed ? largest + 1 : 0;
    if (x.what == kind::finite && x.exponent < Bits) {
      u32 integer = u32(round_to_integer(x, 8 * int(sizeof(Word)) - 1 - x.exponent, how));
      magnitude = integer < magnitude ? integer : magnitude;
    }
    return (x.negative ? 0 - magnitude : magnitude) & mask;
  }
};

using single_format = float_format<true, 8, 23, 0, 127, specials::ieee, true>;
using double_format = float_format<true, 11, 52, 0, 1023, specials::ieee, true>;

}  // namespace narrowcast::detail
