// The `main` of a program that defines `check<T>`, which turns two 64-bit inputs into results.
//
// For the host, it reads inputs and writes each type's results in turn, which harness.rs compares
// with the Rust library's. From nvcc, it makes up inputs, and compares a GPU's results with the
// host's.
#include "narrowcast.cuh"

using namespace narrowcast;
using detail::bit_cast;
using u64 = unsigned long long;

struct results {
  u64* next;
  template <class... Values> NARROWCAST_FUNCTION void operator()(Values... values) {
    ((*next++ = u64(values)), ...);
  }
};

// Writes at most `most_results`.
template <class T> NARROWCAST_FUNCTION void check(u64 a, u64 b, results& put);
constexpr int most_results = 256;

// What the program can check by itself.
NARROWCAST_FUNCTION void assertions(u64 a, u64 b);

template <class... Types> struct list {};

#if defined(TYPES)
using types = list<TYPES>;
#else
using types = list<float16, bfloat16, tf32, float8_e3m4, float8_e4m3, float8_e4m3b11fnuz,
                   float8_e4m3fn, float8_e4m3fnuz, float8_e5m2, float8_e5m2fnuz, float8_e5m3fnu,
                   float8_e8m0fnu, float6_e2m3fn, float6_e3m2fn, float4_e2m1fn, integer_subbyte<1>,
                   integer_subbyte<4>, integer_subbyte<8>, integer_subbyte<1, false>,
                   integer_subbyte<3, false>, integer_subbyte<8, false>>;
#endif

template <class... Types>
NARROWCAST_FUNCTION void check_each(list<Types...>, u64 a, u64 b, results& put) {
  (check<Types>(a, b, put), ...);
}

// The value whose code is the lowest bits.
template <class T> NARROWCAST_FUNCTION T from_code(u64 code) {
  if constexpr (T::format::is_float) return T::bitcast(typename T::Storage(code));
  else return unsigned(code);
}

#if defined(NARROWCAST_CUDA) && defined(NARROWCAST_HAS_STD)
#include "harness_gpu.cuh"
#elif !defined(NARROWCAST_CUDA) && !defined(NARROWCAST_HIP)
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

  static u64 inputs[2], outputs[32 * most_results];
  while (fread(inputs, sizeof inputs, 1, stdin)) {
    results put{outputs};
    check_each(types{}, inputs[0], inputs[1], put);
    assertions(inputs[0], inputs[1]);
    fwrite(outputs, sizeof(u64), put.next - outputs, stdout);
  }
}
#endif
