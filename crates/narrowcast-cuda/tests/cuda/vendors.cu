// Converts every type to and from each of CUDA's, for vendors.rs.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cassert>

#include "harness.cuh"

// These may come after the header too.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

// Assignment never rounds, whether in our way or in CUDA's.
static_assert(__is_assignable(float16&, __half) && __is_assignable(float4_e2m1fn&, __nv_fp4_e2m1));
static_assert(!__is_assignable(float16&, float) && !__is_assignable(bfloat16&, __half));

template <class Vendor> using code_of = detail::storage_for<8 * sizeof(Vendor)>;

template <class Vendor> NARROWCAST_FUNCTION u64 bits(Vendor x) {
  return bit_cast<code_of<Vendor>>(x);
}

template <class T, class Vendor>
NARROWCAST_FUNCTION void both_ways(u64 a, u64 b, cast how, results& put) {
  const Vendor theirs = bit_cast<Vendor>(code_of<Vendor>(b));
  const T ours = from_code<T>(a);
  put(T::convert(theirs, how).storage, bits(ours.template to<Vendor>(how)));
  put(bits(ours.template to<Vendor>()));
  if constexpr (T::format::is_float) put(T(theirs).raw());
  else put(T::convert(theirs).storage);
}

// CUDA's own reading of a code shows that its type is paired with the right format.
template <class Vendor> NARROWCAST_FUNCTION void check_value(u64 code) {
  const Vendor theirs = bit_cast<Vendor>(code_of<Vendor>(code));
  const tf32 ours(theirs);
  const float value = float(theirs);
  assert(isnan(ours) ? value != value : bit_cast<unsigned>(value) == ours.raw());
}

// Only the latest toolkits define this one.
template <class Vendor>
NARROWCAST_FUNCTION auto check_if_defined(u64 code) -> decltype(void(sizeof(Vendor))) {
  check_value<Vendor>(code);
}
template <class Vendor> NARROWCAST_FUNCTION void check_if_defined(double) {}

using vendors = list<__half, __nv_bfloat16, __nv_fp8_e4m3, __nv_fp8_e5m2, __nv_fp8_e8m0,
                     __nv_fp6_e2m3, __nv_fp6_e3m2, __nv_fp4_e2m1>;

template <class T, class... Vendors>
NARROWCAST_FUNCTION void with_each(list<Vendors...>, u64 a, u64 b, results& put) {
  const cast how{rounding((a ^ b) % 7), overflow((a ^ b) / 7 % 2), 77, b};
  (both_ways<T, Vendors>(a, b, how, put), ...);
}

template <class T> NARROWCAST_FUNCTION void check(u64 a, u64 b, results& put) {
  with_each<T>(vendors{}, a, b, put);
}

template <class... Vendors> NARROWCAST_FUNCTION void check_values(list<Vendors...>, u64 code) {
  (check_value<Vendors>(code), ...);
}

NARROWCAST_FUNCTION void assertions(u64, u64 b) {
  check_values(vendors{}, b);
  check_if_defined<__nv_fp8_ue5m3>(b);

  float16 x;
  x = {};
  x = bit_cast<__half>(static_cast<unsigned short>(b));
  assert(x.raw() == (b & 0xFFFF) && bits(x.to_half()) == x.raw());
  assert(bits(float4_e2m1fn(1.5f).to_half()) == 0x3E00);
  assert(bits(numeric<__half>::max()) == 0x7BFF && bits(numeric<__nv_fp8_e4m3>::max()) == 0x7E);

  // CUDA's constructors still take our types, as floats.
  assert(isnan(x) || bits(__half(x)) == x.raw());
  assert(bits(__nv_fp8_e4m3(float16(1.5f))) == 0x3C &&
         bits(__nv_bfloat16(float16(1.5f))) == 0x3FC0);
}
