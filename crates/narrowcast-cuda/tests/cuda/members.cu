// Uses every member of the header's types, for header.rs.
#include "harness.cuh"

static_assert(sizeof(float16) == 2 && sizeof(tf32) == 4 && sizeof(float4_e2m1fn) == 1);
static_assert(numeric<float8_e4m3fn>::max().raw() == 0x7E &&
              float6_e2m3fn::bitcast(0xFF).raw() == 0x3F);

template <class T> NARROWCAST_FUNCTION void conversions(u64 a, u64 b, results& put) {
  NARROWCAST_ROLLED
  for (int i = 0; i < 14; i++) {
    cast how = cast{rounding(i / 2), overflow(i % 2), 77}.at(b);
    put(T::convert(bit_cast<float>(unsigned(a)), how).storage,
        T::convert(bit_cast<double>(a), how).storage, T::convert(int(b), how).storage,
        T::convert(unsigned(b), how).storage, T::convert(static_cast<long long>(b), how).storage,
        T::convert(b, how).storage, T::convert(bfloat16::bitcast(a >> 16 & 0xFFFF), how).storage);
  }
}

template <class T> NARROWCAST_FUNCTION void common_limits(results& put) {
  using limits = numeric<T>;
  put(limits::min().storage, limits::lowest().storage, limits::max().storage,
      limits::epsilon().storage, limits::round_error().storage, limits::denorm_min().storage,
      limits::log2e().storage);
}

template <class T> NARROWCAST_FUNCTION void floats(u64 a, u64 b, results& put) {
  conversions<T>(a, b, put);
  common_limits<T>(put);
  if constexpr (T::format::has_infinity) put(numeric<T>::infinity().raw());
  if constexpr (T::format::has_nan) put(numeric<T>::quiet_NaN().raw());
  if constexpr (T::format::has_infinity) put(numeric<T>::signaling_NaN().raw());
  if constexpr (T::format::has_zero) put(numeric<T>::zero().raw());
  put(numeric<T>::one().raw());

  const T x = T::bitcast(typename T::Storage(a)), y = T::bitcast(typename T::Storage(b));
  put(T(bit_cast<double>(a)).raw(), bit_cast<unsigned>(float(x)), bit_cast<u64>(double(x)), int(x),
      bool(x));
  put(x.signbit(), x.exponent_biased(), x.exponent(), x.mantissa());
  put(signbit(x), isnan(x), isinf(x), isfinite(x), isnormal(x));
  put(fpclassify(x) == detail::fp_nan, fpclassify(x) == detail::fp_infinite,
      fpclassify(x) == detail::fp_zero, fpclassify(x) == detail::fp_subnormal,
      fpclassify(x) == detail::fp_normal);
  put((x + y).raw(), (x - y).raw(), (x * y).raw(), (x / y).raw(), sqrt(x).raw());
  put((-x).raw(), abs(x).raw(), copysign(x, y).raw());
  put(x == y, x != y, x<y, x <= y, x> y, x >= y);
  put(T::convert(x).raw());
  T z{};
  z.raw() = x.storage;
  z += y, z *= x, z -= y, z /= x;
  put(z++.raw()), put((++z).raw()), put(z--.raw()), put((--z).raw());
}

template <class T> NARROWCAST_FUNCTION void integers(u64 a, u64 b, results& put) {
  conversions<T>(a, b, put);
  common_limits<T>(put);
  put(numeric<T>::zero().storage);
  if constexpr (T::kBits > 1 || !T::kSigned) put(numeric<T>::one().storage);

  const T x = int(a), y = unsigned(b);
  put(T::kBits, T::kSigned, T::kMask, x.storage, typename T::T(y), T(bit_cast<double>(a)).storage);
  put(x == y, x != y, x<y, x <= y, x> y, x >= y);
}

template <class T> NARROWCAST_FUNCTION void check(u64 a, u64 b, results& put) {
  if constexpr (T::format::is_float) floats<T>(a, b, put);
  else integers<T>(a, b, put);
}

// Every result goes to header.rs.
NARROWCAST_FUNCTION void assertions(u64, u64) {}

#if defined(NARROWCAST_CUDA) || defined(NARROWCAST_HIP)
extern "C" __global__ void kernel(u64* buffer) {
  // Only a trivial type can be shared.
  __shared__ float8_e4m3fn shared[32];
  results put{buffer + 2};
  check_each(types{}, buffer[0], buffer[1], put);
  shared[buffer[0] % 32] = float8_e4m3fn(buffer[1]);
  put(shared[0].raw());
}
#endif
