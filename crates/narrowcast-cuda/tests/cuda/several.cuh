// Makes the inputs of packed.cu and blocks.cu from two words, as several.rs does.
#include "harness.cuh"

// Magnitudes from that of `a` down through eight binades, with its lowest bits, and either sign.
template <int N> NARROWCAST_FUNCTION void fill(float (&values)[N], u64 a, u64 b) {
  for (int i = 0; i < N; i++) {
    unsigned random = unsigned((b + i) * 0x9E3779B97F4A7C15 >> 32);
    unsigned top = a & 0x7FFFFFFF, less = i == 3 ? 0 : random & 0x03F80000;
    values[i] = bit_cast<float>((random << 31) | (top > less ? top - less : 0));
  }
}

// The index is often near a multiple of 2^32, where stochastic rounding takes a new key.
NARROWCAST_FUNCTION cast cast_from(u64 b) {
  return {rounding(b % 7), overflow(b / 7 % 2), 77, (5ull << 32) - b % 61};
}

template <class T, int N> NARROWCAST_FUNCTION void put_bytes(packed<T, N> codes, results& put) {
  struct image {
    unsigned char bytes[(T::format::bits * N + 7) / 8];
  } copy = bit_cast<image>(codes);
  for (unsigned char byte : copy.bytes) put(byte);
}
