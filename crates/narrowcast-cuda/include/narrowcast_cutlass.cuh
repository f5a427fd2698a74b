// narrowcast's types in CUTLASS 3.8 or later: their sizes in bits, their limits, and converters
// that honour the rounding style. It changes the layout of `cutlass::Array` for FP6, FP4 and the
// integers, so every file of a program that puts them in one must include it.
//
//   using Round = cutlass::FloatRoundStyle;
//   cutlass::NumericArrayConverter<narrowcast::float4_e2m1fn, float, 8, Round::round_toward_zero>
//   to_fp4;
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef NARROWCAST_CUTLASS_CUH
#define NARROWCAST_CUTLASS_CUH

#include <cutlass/array.h>
#include <cutlass/numeric_conversion.h>
#include <cutlass/numeric_types.h>

#include "narrowcast.cuh"

namespace narrowcast::detail {

using round_style = cutlass::FloatRoundStyle;

template <class T> constexpr bool is_ours = false;
template <class Format> constexpr bool is_ours<floating<Format>> = true;
template <int Bits, bool Signed> constexpr bool is_ours<integer_subbyte<Bits, Signed>> = true;

template <class T, class = void> constexpr bool has_twin = false;
template <class T> constexpr bool has_twin<T, only_if<is_ours<twin<T>>>> = true;

NARROWCAST_FUNCTION constexpr rounding mode_of(round_style style) {
  switch (style) {
    case round_style::round_toward_zero: return rounding::toward_zero;
    case round_style::round_toward_infinity: return rounding::toward_positive;
    case round_style::round_toward_neg_infinity: return rounding::toward_negative;
    // Adding half a step to the magnitude, and truncating, takes ties away from zero.
    case round_style::round_half_ulp_truncate:
    case round_style::round_half_ulp_trunc_dntz: return rounding::ties_to_away;
    default: return rounding::ties_to_even;
  }
}

// CUTLASS's floats of a byte or less saturate in every style.
template <class T> NARROWCAST_FUNCTION constexpr cast cast_of(round_style style) {
  bool saturates = T::format::bits <= 8 || style == round_style::round_to_nearest_satfinite;
  return {mode_of(style), saturates ? overflow::saturate : overflow::non_finite};
}

// The one style that no single cast describes.
constexpr round_style truncating_subnormals = round_style::round_half_ulp_trunc_dntz;

template <class T, round_style Style, class Source>
NARROWCAST_FUNCTION T round_in_style(const Source& x) {
  if constexpr (T::format::is_float && Style == truncating_subnormals) {
    T truncated = T::convert(x, cast_of<T>(round_style::round_toward_zero));
    if (fpclassify(truncated) == fp_zero || fpclassify(truncated) == fp_subnormal) return truncated;
  }
  return T::convert(x, cast_of<T>(Style));
}

// At least one of T and Source is ours.
template <class T, class Source, round_style Style> struct cutlass_converter {
  using result_type = T;
  using source_type = Source;
  static constexpr cutlass::FloatRoundStyle round_style = Style;

  NARROWCAST_FUNCTION static T convert(const Source& x) {
    if constexpr (is_same<T, Source>) {
      return x;
    } else if constexpr (is_ours<T>) {
      return round_in_style<T, Style>(x);
    } else if constexpr (has_twin<T>) {
      return bit_cast<T>(round_in_style<twin<T>, Style>(x).storage);
    } else if constexpr (is_same<T, double>) {
      // Not through a float, which a compiler's flag could flush.
      return double(x);
    } else {
      // Widening is exact, so CUTLASS's rounding to its own type is the only one.
      return cutlass::NumericConverter<T, float, Style>::convert(float(x));
    }
  }

  NARROWCAST_FUNCTION T operator()(const Source& x) const { return convert(x); }
};

// CUTLASS lets no code span two words. So its arrays are `packed` only where none would.
template <class T, class = void> constexpr bool fills_words = false;
template <class T> constexpr bool fills_words<T, only_if<is_ours<T>>> = 32 % T::format::bits == 0;

template <class T, int N>
NARROWCAST_FUNCTION void unpack_array(const cutlass::Array<T, N>& array, float (&values)[N]) {
  if constexpr (fills_words<T>) {
    bit_cast<packed<T, N>>(array).unpack(values);
  } else {
    CUTLASS_PRAGMA_UNROLL
    for (int i = 0; i < N; i++) values[i] = float(T(array[i]));
  }
}

template <class T, int N> NARROWCAST_FUNCTION cutlass::Array<T, N> array_of(packed<T, N> codes) {
  if constexpr (fills_words<T>) {
    return bit_cast<cutlass::Array<T, N>>(codes);
  } else {
    cutlass::Array<T, N> array{};
    CUTLASS_PRAGMA_UNROLL
    for (int i = 0; i < N; i++) array[i] = codes[i];
    return array;
  }
}

// At least one of T and Source is ours, and a float holds every value of Source.
template <class T, class Source, int N, round_style Style> struct cutlass_array_converter {
  using result_type = cutlass::Array<T, N>;
  using source_type = cutlass::Array<Source, N>;
  static constexpr cutlass::FloatRoundStyle round_style = Style;

  NARROWCAST_FUNCTION static result_type convert(const source_type& source) {
    if constexpr (is_same<T, Source>) {
      return source;
    } else {
      float values[N];
      unpack_array(source, values);
      return from_floats(values);
    }
  }

  NARROWCAST_FUNCTION result_type operator()(const source_type& source) const {
    return convert(source);
  }

 private:
  NARROWCAST_FUNCTION static result_type from_floats(const float (&values)[N]) {
    if constexpr (is_ours<T> && Style != truncating_subnormals) {
      return array_of(packed<T, N>::convert(values, cast_of<T>(Style)));
    } else {
      result_type result{};
      CUTLASS_PRAGMA_UNROLL
      for (int i = 0; i < N; i++) {
        result[i] = cutlass::NumericConverter<T, float, Style>::convert(values[i]);
      }
      return result;
    }
  }
};

}  // namespace narrowcast::detail

namespace cutlass {

template <class Format> struct sizeof_bits<narrowcast::floating<Format>> {
  static constexpr int value = Format::bits;
};
template <int Bits, bool Signed> struct sizeof_bits<narrowcast::integer_subbyte<Bits, Signed>> {
  static constexpr int value = Bits;
};

template <class Format>
struct platform::numeric_limits<narrowcast::floating<Format>>
    : narrowcast::detail::float_limits<Format, CUTLASS_STL_NAMESPACE::numeric_limits<float>> {};
template <int Bits, bool Signed>
struct platform::numeric_limits<narrowcast::integer_subbyte<Bits, Signed>>
    : narrowcast::detail::integer_limits<Bits, Signed, CUTLASS_STL_NAMESPACE::numeric_limits<int>> {
};

// Each of these specialises a converter from Source to T. What follows is their parameters.
#define NARROWCAST_SCALAR(T, Source, ...)       \
  template <__VA_ARGS__, FloatRoundStyle Style> \
  struct NumericConverter<T, Source, Style>     \
      : narrowcast::detail::cutlass_converter<T, Source, Style> {};
#define NARROWCAST_ARRAY(T, Source, ...)               \
  template <__VA_ARGS__, int N, FloatRoundStyle Style> \
  struct NumericArrayConverter<T, Source, N, Style>    \
      : narrowcast::detail::cutlass_array_converter<T, Source, N, Style> {};
#define NARROWCAST_FLOAT(Format) narrowcast::floating<Format>
#define NARROWCAST_INTEGER(Bits, Signed) narrowcast::integer_subbyte<Bits, Signed>

// Ours with any type.
NARROWCAST_SCALAR(NARROWCAST_FLOAT(F), Other, class F, class Other)
NARROWCAST_SCALAR(Other, NARROWCAST_FLOAT(F), class F, class Other)
NARROWCAST_SCALAR(NARROWCAST_INTEGER(B, S), Other, int B, bool S, class Other)
NARROWCAST_SCALAR(Other, NARROWCAST_INTEGER(B, S), int B, bool S, class Other)

// Ours with ours, which two of those would match, and with itself, which one of CUTLASS's would
// too.
NARROWCAST_SCALAR(NARROWCAST_FLOAT(F), NARROWCAST_FLOAT(G), class F, class G)
NARROWCAST_SCALAR(NARROWCAST_FLOAT(F), NARROWCAST_FLOAT(F), class F)
NARROWCAST_SCALAR(NARROWCAST_FLOAT(F), NARROWCAST_INTEGER(B, S), class F, int B, bool S)
NARROWCAST_SCALAR(NARROWCAST_INTEGER(B, S), NARROWCAST_FLOAT(F), class F, int B, bool S)
NARROWCAST_SCALAR(NARROWCAST_INTEGER(B, S), NARROWCAST_INTEGER(C, R), int B, bool S, int C, bool R)
NARROWCAST_SCALAR(NARROWCAST_INTEGER(B, S), NARROWCAST_INTEGER(B, S), int B, bool S)

// CUTLASS converts the arrays that are not named below one element at a time, by the above.
NARROWCAST_ARRAY(NARROWCAST_FLOAT(F), NARROWCAST_FLOAT(G), class F, class G)
NARROWCAST_ARRAY(NARROWCAST_FLOAT(F), NARROWCAST_FLOAT(F), class F)

#define NARROWCAST_ARRAYS_WITH(Other)                              \
  NARROWCAST_ARRAY(NARROWCAST_FLOAT(F), Other, class F)            \
  NARROWCAST_ARRAY(Other, NARROWCAST_FLOAT(F), class F)            \
  NARROWCAST_ARRAY(NARROWCAST_INTEGER(B, S), Other, int B, bool S) \
  NARROWCAST_ARRAY(Other, NARROWCAST_INTEGER(B, S), int B, bool S)
NARROWCAST_ARRAYS_WITH(float)
NARROWCAST_ARRAYS_WITH(half_t)
NARROWCAST_ARRAYS_WITH(bfloat16_t)
// For these, CUTLASS would read the other array as arrays of four, which one of FP6 is not.
NARROWCAST_ARRAYS_WITH(float_e4m3_t)
NARROWCAST_ARRAYS_WITH(float_e5m2_t)
NARROWCAST_ARRAYS_WITH(float_ue4m3_t)
NARROWCAST_ARRAYS_WITH(float_ue8m0_t)

#undef NARROWCAST_ARRAYS_WITH
#undef NARROWCAST_INTEGER
#undef NARROWCAST_FLOAT
#undef NARROWCAST_ARRAY
#undef NARROWCAST_SCALAR

}  // namespace cutlass

#endif  // NARROWCAST_CUTLASS_CUH
