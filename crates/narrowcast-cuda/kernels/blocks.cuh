// MX and NVFP4. docs/blocks.md defines every step.

namespace narrowcast::detail {

enum class scale_rule { floor, even, rceil, ceil, max, search };

// With `TwoLevel` it is NVFP4, and otherwise MX.
template <class Element, bool TwoLevel> struct scheme {
  using element = Element;
  using scale = either<TwoLevel, float8_e4m3fn, float8_e8m0fnu>;
  static constexpr int length = TwoLevel ? 16 : 32;
  static constexpr u32 largest_scale = scale::format::largest, nan_scale = largest_scale + 1;

  // What the element code for 1 is worth.
  static constexpr float unit = Element::is_float ? 1 : 4.0f / (1 << Element::bits);

  NARROWCAST_FUNCTION static float step(u32 code, const arguments& given) {
    float value = to_float<typename scale::format>(code);
    if (!TwoLevel) return multiply(value, unit);
    return given.divides ? divide(value, given.tensor_scale) : multiply(value, given.tensor_scale);
  }

  // A block that is not finite has elements of zero.
  NARROWCAST_FUNCTION static float quotient(float value, u32 code, const arguments& given) {
    if (code == nan_scale) return 0;
    // The reciprocal of these steps is exact.
    if (!TwoLevel && Element::is_float) return multiply(value, step(largest_scale - code, given));
    return divide(value, step(code, given));
  }

  NARROWCAST_FUNCTION static u32 clamped(int code, const arguments& given) {
    return code < int(given.smallest_scale) ? given.smallest_scale
           : code > int(largest_scale)      ? largest_scale
                                            : u32(code);
  }

  NARROWCAST_FUNCTION static u32 first_scale(u32 maximum, scale_rule choice, const arguments& given) {
    float top = to_float<Element>(Element::largest) * unit;
    if constexpr (TwoLevel) {
      float wanted = divide(bit_cast<float>(maximum), top);
      wanted = given.divides ? multiply(wanted, given.tensor_scale) : divide(wanted, given.tensor_scale);
      return clamped(scale(wanted, {rounding::ties_to_even, overflow::saturate}).storage, given);
    } else {
      constexpr int binade = single_format::one_binade, mantissa = binade - 1;
      int precision = Element::bits - 2;
      if constexpr (Element::is_float) precision = Element::mantissa_bits;
      // Adding this to a magnitude's bits carries into its exponent where the rule adds one.
      int carry = choice == scale_rule::even    ? binade >> (precision + 1)
                  : choice == scale_rule::rceil ? mantissa - (bit_cast<int>(top) & mantissa)
                  : choice == scale_rule::ceil  ? mantissa
                                                : 0;
      // Stretches the top binade of subnormals over exponent field 0.
      int bits = int(maximum) < binade ? 2 * int(maximum) - binade : int(maximum);
      return clamped(((bits + carry) >> single_format::mantissa_bits) - exact_of(top).exponent, given);
    }
  }

  NARROWCAST_FUNCTION static float error(const float (&values)[length], u32 code,
                                         const arguments& given) {
    rules nearest(given, rounding::ties_to_even, overflow::saturate, 0);
    float quotients[length], s[8] = {}, d = step(code, given);
    NARROWCAST_UNROLL
    for (int i = 0; i < length; i++) quotients[i] = quotient(values[i], code, given);
    auto codes = encode<Element, 8>(quotients, 0, nearest);
    NARROWCAST_UNROLL
    for (int i = 0; i < length; i++) {
      float difference = subtract(multiply(to_float<Element>(codes.get(i)), d), values[i]);
      s[i % 8] = add(s[i % 8], multiply(difference, difference));
    }
    return add(add(add(s[0], s[1]), add(s[2], s[3])), add(add(s[4], s[5]), add(s[6], s[7])));
  }

  NARROWCAST_FUNCTION static u32 choose(const float (&values)[length], scale_rule choice,
                                        const arguments& given) {
    u32 maximum = largest_bits(values);
    if (maximum > single_format::largest) return nan_scale;
    u32 first = first_scale(maximum, choice, given), best = first;
    if (choice != scale_rule::search) return best;
    float least = 0;
    NARROWCAST_ROLLED
    for (int turn = 0; turn < (TwoLevel ? 10 : 3); turn++) {
      // After 0, NVFP4 tries -2, -1 and 1 to 7, and MX tries 1 and -1.
      int offset = turn == 0 ? 0 : !TwoLevel ? 3 - 2 * turn : turn < 3 ? turn - 3 : turn - 2;
      u32 code = clamped(int(first) + offset, given);
      float score = error(values, code, given);
      if (turn == 0 || score < least) least = score, best = code;
    }
    return best;
  }

  // The scale of an element, in rows of any length.
  NARROWCAST_FUNCTION static u32 scale_of(u64 element, const arguments& given) {
    if (given.row_length % length == 0) return given.scales[element / length];
    u64 across = given.row_length / length + 1;
    return given.scales[element / given.row_length * across + element % given.row_length / length];
  }
};

// A thread for each block, where blocks fill the rows.
template <class From, class Scheme, scale_rule Rule> struct quantize {
  NARROWCAST_FUNCTION static void run(u64 block, const arguments& given, rounding mode, overflow) {
    constexpr int N = Scheme::length;
    u64 first = block * N;
    if (first >= given.count) return;
    group<From::bits, N> codes;
    codes.load(given.source, first, N);
    float values[N];
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) values[i] = to_float<From>(codes.get(i));

    u32 scale = Scheme::choose(values, Rule, given);
    given.scales[block] = u8(scale);
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) values[i] = Scheme::quotient(values[i], scale, given);
    rules each(given, mode, overflow::saturate, first);
    using element = typename Scheme::element;
    encode<element, element::bits>(values, first, each).store(given.target, first, N);
  }
};

// The first of two kernels for other rows, where two blocks can share a byte of elements.
template <class From, class Scheme, scale_rule Rule> struct choose_scales {
  NARROWCAST_FUNCTION static void run(u64 block, const arguments& given, rounding, overflow) {
    constexpr int N = Scheme::length;
    u64 across = (given.row_length + N - 1) / N, column = block % across * N;
    u64 first = block / across * given.row_length + column;
    if (first >= given.count) return;
    // Zeros change no maximum and no error.
    float values[N] = {};
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) {
      group<From::bits, 1> code;
      if (column + i < given.row_length) code.load(given.source, first + i, 1);
      values[i] = to_float<From>(code.get(0));
    }
    given.scales[block] = u8(Scheme::choose(values, Rule, given));
  }
};

// The scaling of `convert` that makes the second of those kernels.
template <class Scheme> struct divided {
  template <int N>
  NARROWCAST_FUNCTION static void apply(float (&values)[N], u64 first, int count, const arguments& given) {
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) {
      if (i < count) values[i] = Scheme::quotient(values[i], Scheme::scale_of(first + i, given), given);
    }
  }
};

// The scaling of `convert` that dequantizes. With `Filled` rows, a group lies within a block.
template <class Scheme, bool Filled> struct multiplied {
  template <int N>
  NARROWCAST_FUNCTION static void apply(float (&values)[N], u64 first, int count, const arguments& given) {
    float step = Filled ? Scheme::step(given.scales[first / Scheme::length], given) : 0;
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) {
      if (!Filled && i < count) step = Scheme::step(Scheme::scale_of(first + i, given), given);
      float product = multiply(values[i], step);
      values[i] = product == product ? product : bit_cast<float>(single_format::nan(false));
    }
  }
};

}  // namespace narrowcast::detail
