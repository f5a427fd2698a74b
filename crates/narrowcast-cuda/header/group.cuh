// ---- Codes side by side, the first in the lowest bits ----

#if defined(NARROWCAST_CUDA_DEVICE) || defined(NARROWCAST_HIP_DEVICE)
#define NARROWCAST_UNROLL _Pragma("unroll")
#define NARROWCAST_ROLLED _Pragma("unroll 1")
#else
#define NARROWCAST_UNROLL
#define NARROWCAST_ROLLED
#endif

namespace narrowcast::detail {

// Code `i` of those that lie `Stride` bits apart. A unit has at least that many bits.
template <int Stride, class Unit>
NARROWCAST_FUNCTION constexpr u32 code_at(const Unit* units, int i) {
  constexpr int unit_bits = 8 * sizeof(Unit);
  int unit = i * Stride / unit_bits, shift = i * Stride % unit_bits;
  u32 code = units[unit] >> shift;
  if (shift + Stride > unit_bits) code |= u32(units[unit + 1]) << (unit_bits - shift);
  return code & ~0u >> (32 - Stride);
}

// Replaces code `i`. The result does not depend on its old bits, which may never have been set.
template <int Stride, class Unit>
NARROWCAST_FUNCTION constexpr void replace_code(Unit* units, int i, u32 code) {
  constexpr int unit_bits = 8 * sizeof(Unit);
  constexpr u32 mask = ~0u >> (32 - Stride);
  int unit = i * Stride / unit_bits, shift = i * Stride % unit_bits;
  units[unit] = Unit((units[unit] & ~(mask << shift)) | code << shift);
  if (int done = unit_bits - shift; done < Stride) {
    units[unit + 1] = Unit((units[unit + 1] & ~(mask >> done)) | code >> done);
  }
}

// The widest access, up to 16 bytes, that divides this many.
NARROWCAST_FUNCTION constexpr int access_width(int bytes) {
  return bytes % 16 == 0 ? 16 : bytes & -bytes;
}

// Bytes in memory, aligned so that a copy of them takes the fewest accesses.
template <int Bytes> struct alignas(access_width(Bytes)) stored_bytes {
  using unit = either<Bytes % 4 == 0, u32, either<Bytes % 2 == 0, u16, u8>>;
  static constexpr int count = Bytes / sizeof(unit);
  unit units[count];
};

// N codes in registers, `Stride` bits apart.
template <int Stride, int N> struct group {
  static constexpr int bytes = (Stride * N + 7) / 8;
  using stored = stored_bytes<bytes>;

  u32 words[(bytes + 3) / 4] = {};

  NARROWCAST_FUNCTION u32 get(int i) const { return code_at<Stride>(words, i); }

  // The place is still zero.
  NARROWCAST_FUNCTION void set(int i, u32 code) {
    int word = i * Stride / 32, shift = i * Stride % 32;
    words[word] |= code << shift;
    if (shift + Stride > 32) words[word + 1] |= code >> (32 - shift);
  }

  template <int OtherStride> NARROWCAST_FUNCTION group<OtherStride, N> with_stride() const {
    if constexpr (OtherStride == Stride) {
      return *this;
    } else {
      group<OtherStride, N> other;
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i++) other.set(i, get(i));
      return other;
    }
  }

  NARROWCAST_FUNCTION static group load(stored from) {
    constexpr int size = sizeof(typename stored::unit);
    group codes;
    NARROWCAST_UNROLL
    for (int i = 0; i < stored::count; i++) {
      codes.words[i * size / 4] |= u32(from.units[i]) << i * size % 4 * 8;
    }
    return codes;
  }

  NARROWCAST_FUNCTION stored store() const {
    constexpr int size = sizeof(typename stored::unit);
    stored to;
    NARROWCAST_UNROLL
    for (int i = 0; i < stored::count; i++) {
      to.units[i] = typename stored::unit(words[i * size / 4] >> i * size % 4 * 8);
    }
    return to;
  }
};

}  // namespace narrowcast::detail
