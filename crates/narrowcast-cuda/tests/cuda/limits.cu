// numeric_limits against published values, and against the standard's definitions applied to each
// type's values. nvcc only compiles this, which checks CUDA's own library too.
#include <cassert>

#include "narrowcast.cuh"

using namespace narrowcast;

template <template <class> class limits> NARROWCAST_FUNCTION void published_values() {
  // Those of C23's FLT16 macros.
  using half = limits<float16>;
  static_assert(half::is_specialized && half::is_iec559 && half::is_signed && !half::is_integer);
  static_assert(half::max().raw() == 0x7BFF && half::lowest().raw() == 0xFBFF);
  static_assert(half::min().raw() == 0x0400 && half::denorm_min().raw() == 0x0001);
  static_assert(half::epsilon().raw() == 0x1400 && half::round_error().raw() == 0x3800);
  static_assert(half::infinity().raw() == 0x7C00 && half::quiet_NaN().raw() == 0x7E00);
  static_assert(half::radix == 2 && half::digits == 11 && half::digits10 == 3 &&
                half::max_digits10 == 5);
  static_assert(half::min_exponent == -13 && half::max_exponent == 16);
  static_assert(half::min_exponent10 == -4 && half::max_exponent10 == 4);
  static_assert(limits<const float16>::max().raw() == 0x7BFF);

  // Those of the OCP specifications.
  static_assert(limits<float8_e4m3fn>::max().raw() == 0x7E && !limits<float8_e4m3fn>::has_infinity);
  static_assert(limits<float4_e2m1fn>::max().raw() == 0x7 && !limits<float4_e2m1fn>::has_quiet_NaN);
  static_assert(!limits<float8_e8m0fnu>::is_signed && !limits<float8_e8m0fnu>::has_denorm);

  using int4 = limits<integer_subbyte<4>>;
  static_assert(int4::is_integer && int4::is_exact && int4::min() == -8 && int4::max() == 7);
  static_assert(limits<decltype(float16::convert(float16()))>::digits == 24);
}

#ifdef __CUDACC__
__global__ void kernel(float16* out) {
  published_values<std::numeric_limits>();
  published_values<cuda::std::numeric_limits>();
  out[0] = std::numeric_limits<float16>::max();
  out[1] = cuda::std::numeric_limits<float16>::lowest();
}
#else
#include <algorithm>
#include <vector>

template <class T> void check_float() {
  using limits = std::numeric_limits<T>;
  // tf32's low 13 bits are padding.
  constexpr int padding = T::format::bits == 32 ? 13 : 0;
  std::vector<double> finite;
  bool has_infinity = false, has_nan = false;
  for (unsigned code = 0; code < 1u << (T::format::bits - padding); code++) {
    double value = double(T::bitcast(typename T::Storage(code << padding)));
    has_infinity |= std::isinf(value), has_nan |= std::isnan(value);
    if (std::isfinite(value)) finite.push_back(value);
  }
  double lowest = INFINITY, largest = 0, smallest = INFINITY, after_one = INFINITY;
  for (double value : finite) {
    lowest = std::min(lowest, value), largest = std::max(largest, value);
    if (value > 0) smallest = std::min(smallest, value);
    if (value > 1) after_one = std::min(after_one, value);
  }

  assert(limits::is_specialized && limits::is_bounded && !limits::is_integer && !limits::is_exact);
  assert(double(limits::max()) == largest && double(limits::lowest()) == lowest);
  assert(double(limits::denorm_min()) == smallest && double(limits::epsilon()) == after_one - 1);
  assert(limits::is_signed == (lowest < 0) && limits::round_style == std::round_to_nearest);
  assert(limits::has_infinity == has_infinity && isinf(limits::infinity()) == has_infinity);
  assert(limits::has_quiet_NaN == has_nan && isnan(limits::quiet_NaN()) == has_nan);
  assert(isnan(limits::signaling_NaN()) == limits::has_signaling_NaN);

  const double normal = double(limits::min());
  assert(std::ldexp(1, 1 - limits::digits) == after_one - 1 &&
         normal * (after_one - 1) == smallest);
  assert(limits::has_denorm == (smallest < normal ? std::denorm_present : std::denorm_absent));
  assert(limits::digits10 == std::floor((limits::digits - 1) * std::log10(2)));
  assert(limits::max_digits10 == std::ceil(1 + limits::digits * std::log10(2)));
  assert(limits::min_exponent == std::ilogb(normal) + 1 &&
         limits::max_exponent == std::ilogb(largest) + 1);
  assert(limits::min_exponent10 == std::ceil(std::log10(normal)));
  assert(limits::max_exponent10 == std::floor(std::log10(largest)));
}

template <class... Types> void check_floats() { (check_float<Types>(), ...); }

template <class T, class Builtin> void check_equal() {
  using ours = std::numeric_limits<T>;
  using theirs = std::numeric_limits<Builtin>;
  assert(ours::min() == theirs::min() && ours::lowest() == theirs::lowest() &&
         ours::max() == theirs::max());
  assert(ours::digits == theirs::digits && ours::digits10 == theirs::digits10);
  assert(ours::is_signed == theirs::is_signed && ours::has_infinity == theirs::has_infinity);
  assert(ours::epsilon() == theirs::epsilon() && ours::infinity() == theirs::infinity());
}

int main() {
  published_values<std::numeric_limits>();
  check_floats<float16, bfloat16, tf32, float8_e3m4, float8_e4m3, float8_e4m3b11fnuz, float8_e4m3fn,
               float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e5m3fnu, float8_e8m0fnu,
               float6_e2m3fn, float6_e3m2fn, float4_e2m1fn>();
  check_equal<integer_subbyte<8, true>, signed char>();
  check_equal<integer_subbyte<8, false>, unsigned char>();
  check_equal<integer_subbyte<1, false>, bool>();
}
#endif
