// Uses every member of the header's types. On the host, it reads pairs of 64-bit inputs and writes
// the results of each type in turn, which header.rs compares with the Rust types'. For a GPU, it is
// only compiled.
#include "narrowcast.cuh"

using namespace narrowcast;
using detail::bit_cast;
using u64 = unsigned long long;

static_assert(sizeof(float16) == 2 && sizeof(tf32) == 4 && sizeof(float4_e2m1fn) == 1);
static_assert(numeric<float8_e4m3fn>::max().raw() == 0x7E &&
              float6_e2m3fn::bitcast(0xFF).raw() == 0x3F);

struct results {
  u64* next;
  template <class... Values> NARROWCAST_FUNCTION void operator()(Values... values) {
    ((*next++ = u64(values)), ...);
  }
};

template <class T> NARROWCAST_FUNCTION void conversions(u64 a, u64 b, results& put) {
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
  put((x + y).raw(), (x - y).raw(), (x * y).raw(), (x / y).raw(), sqrt(x).raw());
  put((-x).raw(), abs(x).raw(), copysign(x, y).raw());
  put(x == y, x != y, x<y, x <= y, x> y, x >= y);
  put(T::convert(x).raw());
  T z{};
  z.raw() = x.storage;
  z += y, z *= x, z -= y, z /= x;
  put(z++.raw()), put((++z).raw()), put(z--.raw()), put((--z).raw());
}

template <int Bits, bool Signed> NARROWCAST_FUNCTION void integers(u64 a, u64 b, results& put) {
  using T = integer_subbyte<Bits, Signed>;
  conversions<T>(a, b, put);
  common_limits<T>(put);
  put(numeric<T>::zero().storage);
  if constexpr (Bits > 1 || !Signed) put(numeric<T>::one().storage);

  const T x = int(a), y = unsigned(b);
  put(T::kBits, T::kSigned, T::kMask, x.storage, typename T::T(y), T(bit_cast<double>(a)).storage);
  put(x == y, x != y, x<y, x <= y, x> y, x >= y);
}

NARROWCAST_FUNCTION void every_type(u64 a, u64 b, results& put) {
#define FLOAT(T) floats<T>(a, b, put);
#ifdef __CUDACC__
  // The device compiler inlines everything, and takes minutes over all the types.
  FLOAT(bfloat16) FLOAT(float8_e4m3fnuz) integers<4, true>(a, b, put);
#else
  FLOAT(float16)
  FLOAT(bfloat16)
  FLOAT(tf32) FLOAT(float8_e3m4) FLOAT(float8_e4m3) FLOAT(float8_e4m3b11fnuz) FLOAT(float8_e4m3fn)
      FLOAT(float8_e4m3fnuz) FLOAT(float8_e5m2) FLOAT(float8_e5m2fnuz) FLOAT(float8_e5m3fnu)
          FLOAT(float8_e8m0fnu) FLOAT(float6_e2m3fn) FLOAT(float6_e3m2fn) FLOAT(float4_e2m1fn)
              integers<1, true>(a, b, put),
      integers<4, true>(a, b, put), integers<8, true>(a, b, put);
  integers<1, false>(a, b, put), integers<3, false>(a, b, put), integers<8, false>(a, b, put);
#endif
}

// Stands in for CUDA's type, which converts to and from float by itself.
struct __half {
  unsigned short bits;
  NARROWCAST_FUNCTION explicit __half(unsigned short code) : bits(code) {}
  NARROWCAST_FUNCTION __half(float) : bits(0) {}
  NARROWCAST_FUNCTION operator float() const { return 0; }
  __half() = default;
};

// A float must not reach float16 by way of CUDA's rounding.
static_assert(!__is_assignable(float16&, float));

NARROWCAST_FUNCTION void halves(u64 a, results& put) {
  float16 x(__half{static_cast<unsigned short>(a)}), y;
  y = {};
  y = x.to_half();
  put(y.raw());
}

#ifdef __CUDACC__
extern "C" __global__ void kernel(u64* buffer) {
  __shared__ float8_e4m3fn shared[32];
  results put{buffer + 2};
  every_type(buffer[0], buffer[1], put);
  halves(buffer[0], put);
  shared[threadIdx.x] = float8_e4m3fn(threadIdx.x);
  put(shared[0].raw());
}
#else
#include <cfenv>
#include <cstdio>
#include <string>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

// The argument names the floating-point environment to run in.
int main(int, char** arguments) {
  std::string environment = arguments[1];
  if (environment == "upward") fesetround(FE_UPWARD);
  if (environment == "downward") fesetround(FE_DOWNWARD);
  if (environment == "toward-zero") fesetround(FE_TOWARDZERO);
#ifdef __x86_64__
  // Subnormal results become zero, and subnormal operands are taken for zero.
  if (environment == "flushing") _mm_setcsr(_mm_getcsr() | 0x8040);
#endif

  static u64 inputs[2], outputs[1 << 14];
  while (fread(inputs, sizeof inputs, 1, stdin)) {
    results put{outputs};
    every_type(inputs[0], inputs[1], put);
    halves(inputs[0], put);
    fwrite(outputs, sizeof(u64), put.next - outputs, stdout);
  }
}
#endif
