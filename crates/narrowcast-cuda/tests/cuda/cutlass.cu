// Our types in CUTLASS's arrays and converters. The results are for cutlass.rs, and the assertions
// hold them against CUTLASS's own types.
#include <cassert>

// CUTLASS comes first, so that the header's templates see the operators of CUDA's types.
#include "narrowcast_cutlass.cuh"
#include "harness.cuh"
#include "promises/cutlass.cuh"

using cutlass::Array;
using cutlass::NumericArrayConverter;
using cutlass::NumericConverter;
using Style = cutlass::FloatRoundStyle;
using int4_t = integer_subbyte<4>;

template <class Ours, class Theirs> constexpr bool is_laid_out_as() {
  return cutlass::sizeof_bits<const Ours>::value == cutlass::sizeof_bits<Theirs>::value &&
         sizeof(Array<Ours, 8>) == sizeof(Array<Theirs, 8>);
}
static_assert(is_laid_out_as<float4_e2m1fn, cutlass::float_e2m1_t>());
static_assert(is_laid_out_as<float6_e3m2fn, cutlass::float_e3m2_t>());
static_assert(is_laid_out_as<tf32, cutlass::tfloat32_t>() &&
              is_laid_out_as<int4_t, cutlass::int4b_t>());
static_assert(sizeof(Array<float4_e2m1fn, 8>) == 4);

template <class T> using limits = cutlass::platform::numeric_limits<T>;
static_assert(limits<float8_e4m3fn>::max() == 448.f && !limits<float8_e4m3fn>::has_infinity);
static_assert(limits<int4_t>::lowest() == -8 && limits<int4_t>::is_integer);
static_assert(cutlass::platform::identity_for_maximum<float16>().raw() == 0xFC00);
static_assert(cutlass::platform::identity_for_maximum<float4_e2m1fn>() == -6.f);

NARROWCAST_FUNCTION float single(u64 bits) { return bit_cast<float>(unsigned(bits)); }
NARROWCAST_FUNCTION bool is_nan(float x) { return isnan(tf32(x)); }

template <class T, Style... Styles> NARROWCAST_FUNCTION void scalars(u64 a, results& put) {
  put(NumericConverter<T, float, Styles>::convert(single(a)).storage...);
}

// An odd length leaves spare bits.
template <class T, int N, Style Round> NARROWCAST_FUNCTION void arrays(u64 a, u64 b, results& put) {
  Array<float, N> values;
  for (int i = 0; i < N; i++) values[i] = single(a ^ b * i << 20 >> 38);
  const Array<T, N> codes = NumericArrayConverter<T, float, N, Round>{}(values);
  const Array<float, N> widened = NumericArrayConverter<float, T, N, Round>::convert(codes);
  for (int i = 0; i < N; i++) put(T(codes[i]).storage, bit_cast<unsigned>(widened[i]));
}

// Equal codes, but for NaN, of which CUTLASS picks another.
template <class Ours, class Theirs, Style OurStyle, Style TheirStyle = OurStyle>
NARROWCAST_FUNCTION void agree(float x) {
  if (is_nan(x)) return;
  const Ours ours = NumericConverter<Ours, float, OurStyle>{}(x);
  // CUTLASS leaves bits in tf32's padding.
  const Theirs theirs = NumericConverter<Theirs, float, TheirStyle>{}(x);
  assert(ours.raw() == Ours::bitcast(theirs.raw()).raw());
  assert((NumericConverter<Ours, Theirs>{}(theirs).raw() == ours.raw()));
}

template <class Ours, class Theirs> NARROWCAST_FUNCTION void arrays_agree(u64 a, u64 b) {
  constexpr int n = 8;
  Array<float, n> values;
  Array<Theirs, n> theirs;
  theirs.clear();
  for (int i = 0; i < n; i++) {
    float x = single(a ^ b * i << 20 >> 38);
    values[i] = is_nan(x) ? 0.f : x;
    theirs[i] = Theirs(values[i]);
  }
  const auto ours = NumericArrayConverter<Ours, float, n>{}(values);
  for (int i = 0; i < int(ours.kStorageElements); i++) {
    assert(ours.raw_data()[i] == theirs.raw_data()[i]);
  }
}

// There and back, through a type that holds every value of T.
template <class T, class Wider> NARROWCAST_FUNCTION void survives(u64 codes) {
  constexpr int n = 8;
  Array<T, n> before;
  before.clear();
  for (int i = 0; i < n; i++) before[i] = from_code<T>(codes >> 6 * i);
  const Array<Wider, n> wide = NumericArrayConverter<Wider, T, n>{}(before);
  const Array<T, n> after = NumericArrayConverter<T, Wider, n>{}(wide);
  for (int i = 0; i < n; i++) {
    assert(float(Wider(wide[i])) == float(T(before[i])) && T(after[i]) == T(before[i]));
  }
}

NARROWCAST_FUNCTION void assertions(u64 a, u64 b) {
  using namespace cutlass;
  const float x = single(a);
  agree<float16, half_t, Style::round_to_nearest>(x);
  agree<bfloat16, bfloat16_t, Style::round_to_nearest>(x);
  agree<bfloat16, bfloat16_t, Style::round_toward_zero>(x);
  agree<bfloat16, bfloat16_t, Style::round_half_ulp_truncate>(x);
  agree<tf32, tfloat32_t, Style::round_half_ulp_truncate>(x);
  agree<float8_e4m3fn, float_e4m3_t, Style::round_to_nearest>(x);
  agree<float8_e5m2, float_e5m2_t, Style::round_to_nearest>(x);
  agree<float6_e2m3fn, float_e2m3_t, Style::round_to_nearest>(x);
  agree<float6_e3m2fn, float_e3m2_t, Style::round_to_nearest>(x);
  agree<float4_e2m1fn, float_e2m1_t, Style::round_to_nearest>(x);
  // CUTLASS rounds a scale up, whatever the style.
  if (isfinite(tf32(x)) && !signbit(tf32(x))) {
    agree<float8_e8m0fnu, float_ue8m0_t, Style::round_toward_infinity, Style::round_to_nearest>(x);
  }

  arrays_agree<float8_e4m3fn, float_e4m3_t>(a, b);
  arrays_agree<float6_e2m3fn, float_e2m3_t>(a, b);
  arrays_agree<float4_e2m1fn, float_e2m1_t>(a, b);
  survives<float6_e2m3fn, float_e4m3_t>(b);
  survives<float4_e2m1fn, half_t>(b);
  survives<float4_e2m1fn, float_e2m1_t>(b);
  survives<float4_e2m1fn, float4_e2m1fn>(b);
  survives<float6_e3m2fn, bfloat16>(b);
  survives<int4_t, bfloat16_t>(b);
  survives<int4_t, float16>(b);
  survives<int4_t, int>(b);
  survives<int4_t, narrowcast::integer_subbyte<8>>(b);
  survives<int4_t, int4_t>(b);

  assert((NumericConverter<float16, float, Style::round_toward_zero>{}(1.9999f).raw() == 0x3FFF));
  assert((NumericConverter<float16, double>{}(2049 + 0x1p-30) == 2050.f));
  assert((NumericConverter<double, bfloat16>{}(bfloat16::bitcast(1)) == 0x1p-133));
  assert((NumericConverter<int, float16>{}(float16(2.75f)) == 3));
  assert((NumericConverterClamp<float16, float>{}(1e9f) == 65504.f));
  const __half truncated = NumericConverter<__half, tf32, Style::round_toward_zero>{}(tf32(1e9f));
  assert(float16(truncated) == 65504.f);
}

template <class T> NARROWCAST_FUNCTION void check(u64 a, u64 b, results& put) {
  scalars<T, Style::round_indeterminate, Style::round_toward_zero, Style::round_to_nearest,
          Style::round_to_nearest_satfinite, Style::round_toward_infinity,
          Style::round_toward_neg_infinity, Style::round_half_ulp_truncate,
          Style::round_half_ulp_trunc_dntz>(a, put);
  arrays<T, 8, Style::round_to_nearest>(a, b, put);
  arrays<T, 5, Style::round_toward_zero>(a, b, put);
  arrays<T, 2, Style::round_half_ulp_trunc_dntz>(a, b, put);
}
