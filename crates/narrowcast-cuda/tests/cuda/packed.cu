// `packed`, in the order of several.rs.
#include "several.cuh"

static_assert(sizeof(packed<float4_e2m1fn, 32>) == 16 && alignof(packed<float4_e2m1fn, 32>) == 16);
static_assert(sizeof(packed<float6_e2m3fn, 4>) == 3 && sizeof(packed<float4_e2m1fn, 3>) == 2);
static_assert(__is_trivially_constructible(packed<bfloat16, 2>));

template <class T, int N> NARROWCAST_FUNCTION void check_length(u64 a, u64 b, results& put) {
  float values[N];
  fill(values, a, b);
  auto codes = packed<T, N>::convert(values, cast_from(b));
  put_bytes(codes, put);

  codes.set(b % N, from_code<T>(a));
  put_bytes(codes, put);
  codes.unpack(values);
  for (int i = 0; i < N; i++) put(codes[i].storage, bit_cast<unsigned>(values[i]));
}

template <class T> NARROWCAST_FUNCTION void check(u64 a, u64 b, results& put) {
  check_length<T, 11>(a, b, put);
}

NARROWCAST_FUNCTION void assertions(u64, u64) {}
