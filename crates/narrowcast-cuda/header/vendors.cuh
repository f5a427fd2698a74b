// ---- The vendors' types ----

// They are only declared, so their headers can come before this one, after it, or not at all. Ports
// often define one vendor's names as aliases of the other's, so only one set is declared.
#define NARROWCAST_PAIR(Theirs, Ours)                     \
  template <> struct narrowcast::detail::vendor<Theirs> { \
    using twin = narrowcast::Ours;                        \
  };
#define NARROWCAST_VENDOR(Theirs, Ours) \
  struct Theirs;                        \
  NARROWCAST_PAIR(Theirs, Ours)

NARROWCAST_PAIR(__half, float16)

#if defined(NARROWCAST_HIP) || defined(__HIP_PLATFORM_AMD__)
NARROWCAST_VENDOR(__hip_bfloat16, bfloat16)
NARROWCAST_VENDOR(__hip_fp8_e4m3, float8_e4m3fn)
NARROWCAST_VENDOR(__hip_fp8_e5m2, float8_e5m2)
NARROWCAST_VENDOR(__hip_fp8_e4m3_fnuz, float8_e4m3fnuz)
NARROWCAST_VENDOR(__hip_fp8_e5m2_fnuz, float8_e5m2fnuz)
NARROWCAST_VENDOR(__hip_fp6_e2m3, float6_e2m3fn)
NARROWCAST_VENDOR(__hip_fp6_e3m2, float6_e3m2fn)
NARROWCAST_VENDOR(__hip_fp4_e2m1, float4_e2m1fn)
#else
NARROWCAST_VENDOR(__nv_bfloat16, bfloat16)
NARROWCAST_VENDOR(__nv_fp8_e4m3, float8_e4m3fn)
NARROWCAST_VENDOR(__nv_fp8_e5m2, float8_e5m2)
NARROWCAST_VENDOR(__nv_fp8_e8m0, float8_e8m0fnu)
NARROWCAST_VENDOR(__nv_fp8_ue5m3, float8_e5m3fnu)
NARROWCAST_VENDOR(__nv_fp6_e2m3, float6_e2m3fn)
NARROWCAST_VENDOR(__nv_fp6_e3m2, float6_e3m2fn)
NARROWCAST_VENDOR(__nv_fp4_e2m1, float4_e2m1fn)
#endif

#ifdef NARROWCAST_HIP
// For other compilers, HIP's header makes this name a typedef.
NARROWCAST_VENDOR(hip_bfloat16, bfloat16)
// Composable Kernel's 16-bit floats are clang's own.
NARROWCAST_PAIR(_Float16, float16)
#if __clang_major__ >= 17
NARROWCAST_PAIR(__bf16, bfloat16)
#endif
#endif

#undef NARROWCAST_VENDOR
#undef NARROWCAST_PAIR
