// ---- Blocks of MX and NVFP4. docs/blocks.md defines every step ----

namespace narrowcast {

// MX has all but `max`, and NVFP4 has `max` and `search`.
enum class scale_rule { floor, even, rceil, ceil, max, search };

// NVFP4's one float for a whole tensor, which multiplies or divides each block's scale.
struct tensor_scale {
  float value;
  bool divides;

  NARROWCAST_FUNCTION static constexpr tensor_scale multiplier(float value) {
    return {value, false};
  }
  NARROWCAST_FUNCTION static constexpr tensor_scale divisor(float value) { return {value, true}; }

  // These give the block with the tensor's largest magnitude the largest scale. They are NaN if
  // that magnitude is not finite.
  NARROWCAST_FUNCTION static tensor_scale multiplier_for(float largest) {
    return multiplier(bounded(largest, detail::divide(largest, span), 0x1p-126f, false));
  }
  NARROWCAST_FUNCTION static tensor_scale divisor_for(float largest) {
    return divisor(bounded(largest, detail::divide(span, largest), 0x1p126f, true));
  }

 private:
  static constexpr float span = 6 * 448;

  NARROWCAST_FUNCTION static float bounded(float largest, float ratio, float bound, bool is_upper) {
    using namespace detail;
    u32 magnitude = single_format::magnitude(bit_cast<u32>(largest));
    if (magnitude >= infinity_bits) return bit_cast<float>(single_format::nan(false));
    return magnitude == 0 ? 1 : (ratio > bound) == is_upper ? bound : ratio;
  }
};

namespace detail {

// Whether a float lies within these powers of two, which a negative one or a NaN does not.
NARROWCAST_FUNCTION bool is_within(float x, int lowest_exponent, int highest_exponent) {
  u32 lowest = bit_cast<u32>(power_of_two(lowest_exponent));
  return bit_cast<u32>(x) - lowest <= bit_cast<u32>(power_of_two(highest_exponent)) - lowest;
}

// Divides a block by its step. `largest` is its largest magnitude.
template <int N>
NARROWCAST_FUNCTION void divide_all(float (&values)[N], float step, [[maybe_unused]] float largest,
                                    [[maybe_unused]] rounding mode) {
#ifdef NARROWCAST_HAS_INSTRUCTIONS
  // One correction of a product with the rounded reciprocal gives the rounded quotient (Markstein),
  // unless something underflows. Within these bounds that needs a quotient below 2^-40, which these
  // modes take to zero.
  if (mode != rounding::toward_positive && mode != rounding::toward_negative &&
      mode != rounding::to_odd) {
    if (!is_within(step, -60, 60) || largest > 0x1p60f) {
      return in_a_loop(values, [=](float value, int) { return divide(value, step); });
    }
    float reciprocal = divide(1.0f, step);
    NARROWCAST_UNROLL
    for (float& value : values) {
      float estimate = multiply(value, reciprocal);
      // The signs are placed so that -0 stays -0.
      float excess = chip::fma_nearest(estimate, step, chip::negated(value));
      value = chip::fma_nearest(chip::negated(excess), reciprocal, estimate);
    }
    return;
  }
#endif
  NARROWCAST_UNROLL
  for (float& value : values) value = divide(value, step);
}

// The arithmetic of a block format. With `TwoLevel` it is NVFP4, and otherwise MX.
template <class Element, bool TwoLevel> struct scheme {
  using element = Element;
  using scale_format = typename either<TwoLevel, float8_e4m3fn, float8_e8m0fnu>::format;
  static constexpr int length = TwoLevel ? 16 : 32;
  static constexpr u32 largest_scale = scale_format::largest, nan_scale = largest_scale + 1;
  using codes = group<Element::bits, length>;

  tensor_scale tensor;
  u32 smallest_scale;

  // What an element of 1 decodes to, under the scale with this code.
  NARROWCAST_FUNCTION float step(u32 scale) const {
    if constexpr (TwoLevel) {
      float value = to_float<scale_format>(scale);
      return tensor.divides ? divide(value, tensor.value) : multiply(value, tensor.value);
    } else {
      // Only the smallest scale is not a float's exponent field, and the largest code is NaN.
      constexpr u32 half = single_format::one_binade / 2;
      float value = bit_cast<float>(scale << 23 | (scale == 0 || scale == nan_scale ? half : 0));
      return Element::is_float ? value : multiply(value, unit);
    }
  }

  // Returns the code of the scale. That is NaN if the block is not finite, or has no usable step.
  template <scale_rule Rule> NARROWCAST_FUNCTION u32 choose(const float (&values)[length]) const {
    static_assert(Rule == scale_rule::search || (Rule == scale_rule::max) == TwoLevel,
                  "MX has floor, even, rceil, ceil and search, and NVFP4 has max and search");
    u32 largest = largest_bits(values);
    if (largest >= infinity_bits) return nan_scale;
    u32 first = first_scale(largest, Rule), best = first;
    if constexpr (Rule == scale_rule::search) {
      float least = 0;
      NARROWCAST_ROLLED
      for (int turn = 0; turn < (TwoLevel ? 10 : 3); turn++) {
        // After 0, NVFP4 tries -2, -1 and 1 to 7, and MX tries 1 and -1.
        int offset = turn == 0 ? 0 : !TwoLevel ? 3 - 2 * turn : turn < 3 ? turn - 3 : turn - 2;
        u32 scale = clamped(int(first) + offset);
        float score = error(values, scale);
        if (turn == 0 || score < least) least = score, best = scale;
      }
    }
    bool is_usable = !TwoLevel || bit_cast<u32>(step(best)) - 1 < single_format::largest;
    return is_usable ? best : nan_scale;
  }

  // The elements under a scale. Those under a NaN are zero.
  NARROWCAST_FUNCTION codes quantize(const float (&values)[length], u32 scale, cast how) const {
    if (scale == nan_scale) return {};
    float quotients[length];
    copy_floats<length>(values, quotients);
    divide_by_step(quotients, scale, how.mode);
    how.policy = overflow::saturate;
    return encode<Element, Element::bits, may_be::a_number>(quotients, rules(how));
  }

  template <int N>
  NARROWCAST_FUNCTION void divide_by_step(float (&values)[N], u32 scale, rounding mode) const {
    if constexpr (!TwoLevel && Element::is_float) {
      // The reciprocal of such a step is exact, and is another of them.
      float reciprocal = step(largest_scale - scale);
      NARROWCAST_UNROLL
      for (float& value : values) value = multiply(value, reciprocal);
    } else {
      divide_all(values, step(scale), bit_cast<float>(largest_bits(values)), mode);
    }
  }

  // Platforms differ in the NaN that a product gives.
  NARROWCAST_FUNCTION static float decoded(float element, float step) {
    float product = multiply(element, step);
    bool is_nan = 2 * bit_cast<u32>(product) > 2 * infinity_bits;
    return is_nan ? bit_cast<float>(single_format::nan(false)) : product;
  }

  NARROWCAST_FUNCTION void dequantize(const codes& elements, u32 scale, float* values) const {
    float wide[length], block_step = step(scale);
    widen<Element>(elements, wide);
    NARROWCAST_UNROLL
    for (int i = 0; i < length; i++) values[i] = decoded(wide[i], block_step);
  }

 private:
  // What the element code for 1 is worth.
  static constexpr float unit = Element::is_float ? 1 : 4.0f / (1 << Element::bits);

  NARROWCAST_FUNCTION u32 clamped(int scale) const {
    scale = scale < int(smallest_scale) ? int(smallest_scale) : scale;
    return scale > int(largest_scale) ? largest_scale : u32(scale);
  }

  NARROWCAST_FUNCTION u32 first_scale(u32 largest, [[maybe_unused]] scale_rule rule) const {
    float top = to_float<Element>(Element::largest) * unit;
    if constexpr (TwoLevel) {
      float wanted[] = {divide(bit_cast<float>(largest), top)};
      wanted[0] =
          tensor.divides ? multiply(wanted[0], tensor.value) : divide(wanted[0], tensor.value);
      rules nearest({rounding::ties_to_even, overflow::saturate});
      return clamped(int(encode<scale_format, 8, may_be::a_number>(wanted, nearest).get(0)));
    } else {
      constexpr int binade = single_format::one_binade, mantissa = binade - 1;
      int precision = Element::bits - 2;
      if constexpr (Element::is_float) precision = Element::mantissa_bits;
      // Adding this to a magnitude's bits carries into its exponent where the rule adds one.
      int carry = rule == scale_rule::even    ? binade >> (precision + 1)
                  : rule == scale_rule::rceil ? mantissa - (bit_cast<int>(top) & mantissa)
                  : rule == scale_rule::ceil  ? mantissa
                                              : 0;
      // Stretches the top binade of subnormals over exponent field 0.
      int bits = int(largest) < binade ? 2 * int(largest) - binade : int(largest);
      return clamped(((bits + carry) >> single_format::mantissa_bits) - exact_of(top).exponent);
    }
  }

  NARROWCAST_FUNCTION float error(const float (&values)[length], u32 scale) const {
    float elements[length], s[8] = {}, block_step = step(scale);
    widen<Element>(quantize(values, scale, {}), elements);
    NARROWCAST_UNROLL
    for (int i = 0; i < length; i++) {
      float difference = subtract(multiply(elements[i], block_step), values[i]);
      s[i % 8] = add(s[i % 8], multiply(difference, difference));
    }
    return add(add(add(s[0], s[1]), add(s[2], s[3])), add(add(s[4], s[5]), add(s[6], s[7])));
  }
};

template <class Block, scale_rule Rule, class Scheme>
NARROWCAST_FUNCTION Block quantized(const Scheme& scheme, const float* values, cast how) {
  float copy[Scheme::length];
  copy_floats<Scheme::length>(values, copy);
  u32 scale = scheme.template choose<Rule>(copy);
  return {{scheme.quantize(copy, scale, how).store()}, decltype(Block::scale)::bitcast(u8(scale))};
}

}  // namespace detail

// A block of an MX scheme, with the bits of the Rust library's. `T` is float8_e4m3fn, float8_e5m2,
// float6_e2m3fn, float6_e3m2fn, float4_e2m1fn or integer_subbyte<8>.
template <class T> struct mx_block {
  static_assert(detail::is_any_of<T, float8_e4m3fn, float8_e5m2, float6_e2m3fn, float6_e3m2fn,
                                  float4_e2m1fn, integer_subbyte<8>>,
                "MX has no such element; its FP8 types are float8_e4m3fn and float8_e5m2");
  static constexpr int length = 32;
  packed<T, length> elements;
  float8_e8m0fnu scale;

  // Quantizes 32 floats. Elements saturate, whatever the policy. A block with a NaN or an infinity
  // gets a NaN scale and elements of zero.
  template <scale_rule Rule = scale_rule::floor>
  NARROWCAST_FUNCTION static mx_block quantize(const float* values, cast how = {},
                                               float8_e8m0fnu smallest_scale = {}) {
    return detail::quantized<mx_block, Rule>(scheme{{}, smallest_scale.storage}, values, how);
  }

  // Writes 32 floats.
  NARROWCAST_FUNCTION void dequantize(float* values) const {
    scheme{}.dequantize(scheme::codes::load(elements.storage), scale.storage, values);
  }

 private:
  using scheme = detail::scheme<typename T::format, false>;
};

// A block of NVFP4, likewise. A tensor scale that gives it no positive, finite step makes its scale
// NaN too.
struct nvfp4_block {
  static constexpr int length = 16;
  packed<float4_e2m1fn, length> elements;
  float8_e4m3fn scale;

  template <scale_rule Rule = scale_rule::max>
  NARROWCAST_FUNCTION static nvfp4_block quantize(
      const float* values, tensor_scale tensor, cast how = {},
      float8_e4m3fn smallest_scale = float8_e4m3fn::bitcast(1)) {
    // A scale is never zero.
    detail::u32 smallest = float8_e4m3fn::format::magnitude(smallest_scale.storage);
    return detail::quantized<nvfp4_block, Rule>(scheme{tensor, smallest ? smallest : 1}, values,
                                                how);
  }

  NARROWCAST_FUNCTION void dequantize(float* values, tensor_scale tensor) const {
    scheme{tensor, 0}.dequantize(scheme::codes::load(elements.storage), scale.storage, values);
  }

 private:
  using scheme = detail::scheme<float4_e2m1fn::format, true>;
};

}  // namespace narrowcast
