// ---- The instructions of NVIDIA's chips that the shortcuts below are made of ----
//
// They are written as PTX, so that no compiler flag makes them flush subnormals.

#ifdef NARROWCAST_CUDA_DEVICE
#define NARROWCAST_HAS_INSTRUCTIONS

namespace narrowcast::detail::chip {

// a × b + c, rounded once.
#define NARROWCAST_FMA(name, direction)                                              \
  NARROWCAST_FUNCTION float name(float a, float b, float c) {                        \
    asm("fma." direction ".f32 %0, %1, %2, %3;" : "=f"(c) : "f"(a), "f"(b), "f"(c)); \
    return c;                                                                        \
  }
NARROWCAST_FMA(fma_nearest, "rn")
NARROWCAST_FMA(fma_down, "rm")
NARROWCAST_FMA(fma_up, "rp")
#undef NARROWCAST_FMA

NARROWCAST_FUNCTION float magnitude(float x) {
  asm("abs.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
}

NARROWCAST_FUNCTION float negated(float x) {
  asm("neg.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
}

NARROWCAST_FUNCTION float smaller(float a, float b) {
  asm("min.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
}

// The 32 bits from bit `Shift` upward of the 64 in `high` and `low`.
template <int Shift> NARROWCAST_FUNCTION u32 funnel(u32 high, u32 low) {
  asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(low) : "r"(low), "r"(high), "n"(Shift));
  return low;
}

// A NaN loses its sign.
NARROWCAST_FUNCTION float from_half(u16 code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

// Rounds two values, ties to even. Each code comes in a lane of `lane_bits`, the first lowest.
// Formats of a byte or less saturate. A NaN loses its sign.
template <class Format> struct pairwise {
  static constexpr int lane_bits = 0;
};

#define NARROWCAST_PAIRWISE(type, bits, Pair, constraint, text)       \
  template <> struct pairwise<type::format> {                         \
    static constexpr int lane_bits = bits;                            \
    NARROWCAST_FUNCTION static u32 round(float first, float second) { \
      Pair pair;                                                      \
      asm(text : constraint(pair) : "f"(second), "f"(first));         \
      return pair;                                                    \
    }                                                                 \
  };
#if __CUDA_ARCH__ >= 800
NARROWCAST_PAIRWISE(float16, 16, u32, "=r", "cvt.rn.f16x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(bfloat16, 16, u32, "=r", "cvt.rn.bf16x2.f32 %0, %1, %2;")
#endif
#if __CUDA_ARCH__ >= 890
NARROWCAST_PAIRWISE(float8_e4m3fn, 8, u16, "=h", "cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(float8_e5m2, 8, u16, "=h", "cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;")
#endif
// Only the targets of Blackwell that end in a or f have these. CUDA 12.8 lacks the first macro.
#if __CUDA_ARCH__ >= 1000 &&                                                          \
    (defined(__CUDA_ARCH_FAMILY_SPECIFIC__) || defined(__CUDA_ARCH_FEAT_SM100_ALL) || \
     defined(__CUDA_ARCH_FEAT_SM101_ALL) || defined(__CUDA_ARCH_FEAT_SM120_ALL))
NARROWCAST_PAIRWISE(float6_e2m3fn, 8, u16, "=h", "cvt.rn.satfinite.e2m3x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(float6_e3m2fn, 8, u16, "=h", "cvt.rn.satfinite.e3m2x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(float4_e2m1fn, 4, u32, "=r",
                    "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %1, %2; cvt.u32.u8 %0, t; }")
#endif
#undef NARROWCAST_PAIRWISE

}  // namespace narrowcast::detail::chip

#elif defined(NARROWCAST_STAND_IN)
// The tests name a file that does the same on the host.
#define NARROWCAST_HAS_INSTRUCTIONS
#include NARROWCAST_STAND_IN
#endif
