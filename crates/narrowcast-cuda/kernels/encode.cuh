// Rounds a group of floats: by the chip's own instruction where that gives the same bits, and
// otherwise by the header's rounding routine.

namespace narrowcast::detail {

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

// The bits of the largest magnitude. Magnitudes are ordered as their bits are, NaN last.
template <int N> NARROWCAST_FUNCTION u32 largest_bits(const float (&values)[N]) {
  u32 largest = 0;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 magnitude = single_format::magnitude(bit_cast<u32>(values[i]));
    largest = magnitude > largest ? magnitude : largest;
  }
  return largest;
}

// Converts two values, ties to even. Each code comes in a lane of `lane_bits`, the first lowest.
// Formats of a byte or less saturate. The instructions differ from the routine in their NaN.
template <class Format> struct hardware {
  static constexpr int lane_bits = 0;
};

#ifdef __CUDA_ARCH__
#define NARROWCAST_PAIR(Lane, constraint, text)                       \
  Lane pair;                                                          \
  asm(text : constraint(pair) : "f"(second), "f"(first)); \
  return pair;
#else
// On the host this stands in for the instruction, so that the code around it runs.
#define NARROWCAST_PAIR(Lane, constraint, text)                                         \
  rule how{rounding::ties_to_even, lane_bits <= 8 ? overflow::saturate : overflow::non_finite}; \
  return format::round(exact_of(second), how) << lane_bits | format::round(exact_of(first), how);
#endif

#define NARROWCAST_HARDWARE(type, bits, ...)                                                  \
  template <> struct hardware<type::format> {                                                 \
    using format = type::format;                                                              \
    static constexpr int lane_bits = bits;                                                    \
    NARROWCAST_FUNCTION static u32 pair(float first, float second) { NARROWCAST_PAIR(__VA_ARGS__) } \
  };

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
NARROWCAST_HARDWARE(float16, 16, u32, "=r", "cvt.rn.f16x2.f32 %0, %1, %2;")
NARROWCAST_HARDWARE(bfloat16, 16, u32, "=r", "cvt.rn.bf16x2.f32 %0, %1, %2;")
#endif
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 890
NARROWCAST_HARDWARE(float8_e4m3fn, 8, u16, "=h", "cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;")
NARROWCAST_HARDWARE(float8_e5m2, 8, u16, "=h", "cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;")
#endif
#if !defined(__CUDA_ARCH__) || defined(__CUDA_ARCH_FEAT_SM100_ALL) || defined(__CUDA_ARCH_FEAT_SM120_ALL)
NARROWCAST_HARDWARE(float6_e2m3fn, 8, u16, "=h", "cvt.rn.satfinite.e2m3x2.f32 %0, %1, %2;")
NARROWCAST_HARDWARE(float6_e3m2fn, 8, u16, "=h", "cvt.rn.satfinite.e3m2x2.f32 %0, %1, %2;")
NARROWCAST_HARDWARE(float4_e2m1fn, 4, u32, "=r",
                    "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %1, %2; cvt.u32.u8 %0, t; }")
#endif
#undef NARROWCAST_HARDWARE
#undef NARROWCAST_PAIR

// `first` is the index of the first value in its buffer.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> encode(const float (&values)[N], u64 first, rules& each) {
  group<Stride, N> codes;
  [[maybe_unused]] u32 largest = largest_bits(values);
  if constexpr (same<Format, single_format>) {
    if (largest <= single_format::largest) {
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i++) codes.set(i, bit_cast<u32>(values[i]));
      return codes;
    }
  } else if constexpr (constexpr int lane = hardware<Format>::lane_bits; lane != 0) {
    bool saturates = lane <= 8 && (each.how.policy == overflow::saturate || !Format::has_nan);
    u32 highest = saturates ? single_format::largest : bit_cast<u32>(to_float<Format>(Format::largest));
    if (each.how.mode == rounding::ties_to_even && largest <= highest) {
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i += 2) {
        u32 pair = hardware<Format>::pair(values[i], values[i + 1]);
        codes.set(i, pair & ((1u << lane) - 1)), codes.set(i + 1, pair >> lane);
      }
      return codes;
    }
  }

  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) codes.set(i, Format::round(exact_of(values[i]), each.at(first + i)));
  return codes;
}

}  // namespace narrowcast::detail
