// Stands in for header/instructions.cuh on the host, by the definitions in PTX's manual, so that
// the shortcuts built on those instructions run without a GPU.
#include <cfenv>

namespace narrowcast::detail::chip {

// The only NaN that a chip computes.
inline float canonical(float x) { return std::isnan(x) ? bit_cast<float>(0x7FFFFFFFu) : x; }

inline float fma_in(int direction, float a, float b, float c) {
  int before = fegetround();
  fesetround(direction);
  // Volatile, so that the operation stays between the two calls.
  volatile float factor = a, result = std::fma(factor, b, c);
  fesetround(before);
  return canonical(result);
}
inline float fma_nearest(float a, float b, float c) { return fma_in(FE_TONEAREST, a, b, c); }
inline float fma_down(float a, float b, float c) { return fma_in(FE_DOWNWARD, a, b, c); }
inline float fma_up(float a, float b, float c) { return fma_in(FE_UPWARD, a, b, c); }

inline float magnitude(float x) { return canonical(std::fabs(x)); }
inline float negated(float x) { return canonical(-x); }
inline float smaller(float a, float b) { return canonical(std::fmin(a, b)); }
template <int Shift> u32 funnel(u32 high, u32 low) { return u32((u64(high) << 32 | low) >> Shift); }
inline float from_half(u16 code) { return canonical(float16::bitcast(code)); }

template <class Format> struct pairwise {
  static constexpr int lane_bits = 0;
};

template <class T, int LaneBits> struct pairwise_in_lanes {
  static constexpr int lane_bits = LaneBits;
  static u32 round(float first, float second) { return one(second) << lane_bits | one(first); }

  static u32 one(float x) {
    if (std::isnan(x)) return T::format::magnitude_mask;
    return T(x,
             {rounding::ties_to_even, lane_bits <= 8 ? overflow::saturate : overflow::non_finite})
        .storage;
  }
};

template <> struct pairwise<float16::format> : pairwise_in_lanes<float16, 16> {};
template <> struct pairwise<bfloat16::format> : pairwise_in_lanes<bfloat16, 16> {};
template <> struct pairwise<float8_e4m3fn::format> : pairwise_in_lanes<float8_e4m3fn, 8> {};
template <> struct pairwise<float8_e5m2::format> : pairwise_in_lanes<float8_e5m2, 8> {};
// One FP6 format goes as on Blackwell, and the other as on Hopper.
template <> struct pairwise<float6_e3m2fn::format> : pairwise_in_lanes<float6_e3m2fn, 8> {};
#ifdef WITH_FP4_INSTRUCTION
template <> struct pairwise<float4_e2m1fn::format> : pairwise_in_lanes<float4_e2m1fn, 4> {};
#endif

}  // namespace narrowcast::detail::chip
