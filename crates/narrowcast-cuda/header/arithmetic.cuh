// ---- Correctly rounded operations, which neither fast math nor contraction may change ----

namespace narrowcast::detail {

#ifdef NARROWCAST_CUDA_DEVICE

// An instruction that names its rounding is never fused. Intrinsics such as __fmul_rn name it too,
// but --ftz=true makes them flush subnormals.
#define NARROWCAST_OPERATION(name, instruction)                             \
  NARROWCAST_FUNCTION float name(float a, float b) {                        \
    float result;                                                           \
    asm(instruction ".rn.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b)); \
    return result;                                                          \
  }                                                                         \
  NARROWCAST_FUNCTION double name(double a, double b) {                     \
    double result;                                                          \
    asm(instruction ".rn.f64 %0, %1, %2;" : "=d"(result) : "d"(a), "d"(b)); \
    return result;                                                          \
  }
NARROWCAST_OPERATION(add, "add")
NARROWCAST_OPERATION(subtract, "sub")
NARROWCAST_OPERATION(multiply, "mul")
NARROWCAST_OPERATION(divide, "div")
#undef NARROWCAST_OPERATION

NARROWCAST_FUNCTION double square_root(double x) { return __dsqrt_rn(x); }

#else

// The constraint that names a register for floats.
#if defined(NARROWCAST_HIP_DEVICE)
#define NARROWCAST_REGISTER "+v"
#elif defined(__GNUC__) && defined(__x86_64__)
#define NARROWCAST_REGISTER "+x"
#elif defined(__GNUC__) && defined(__aarch64__)
#define NARROWCAST_REGISTER "+w"
#endif

// Returns x, and hides from the optimiser where it came from. An operation whose operands and
// result are all hidden cannot be fused or reordered with another. A pragma would not do, because
// -ffp-contract=fast overrides it.
template <class Float> NARROWCAST_FUNCTION Float hidden(Float x) {
#ifdef NARROWCAST_REGISTER
  // Volatile, or two divisions could be seen to share a divisor, and use its reciprocal.
  asm volatile("" : NARROWCAST_REGISTER(x));
  return x;
#else
  volatile Float stored = x;
  return stored;
#endif
}
#undef NARROWCAST_REGISTER

#define NARROWCAST_OPERATION(name, sign)                                                        \
  NARROWCAST_FUNCTION float name(float a, float b) { return hidden(hidden(a) sign hidden(b)); } \
  NARROWCAST_FUNCTION double name(double a, double b) { return hidden(hidden(a) sign hidden(b)); }
NARROWCAST_OPERATION(add, +)
NARROWCAST_OPERATION(subtract, -)
NARROWCAST_OPERATION(multiply, *)

#ifdef NARROWCAST_HIP_DEVICE
// Two of clang's flags approximate a float's division, and no pragma undoes them on this target.
// The worst that they do to a double's is to lose its last bit, which no narrower format sees, and
// its infinities and zeros, which the fix-up restores.
NARROWCAST_FUNCTION double divide(double a, double b) {
  return __builtin_amdgcn_div_fixup(hidden(hidden(a) / hidden(b)), b, a);
}
NARROWCAST_FUNCTION float divide(float a, float b) {
  return hidden(float(divide(double(a), double(b))));
}
NARROWCAST_FUNCTION double square_root(double x) { return hidden(__builtin_sqrt(hidden(x))); }
#else
NARROWCAST_OPERATION(divide, /)
NARROWCAST_FUNCTION double square_root(double x) { return hidden(std::sqrt(hidden(x))); }
#endif
#undef NARROWCAST_OPERATION

#endif

}  // namespace narrowcast::detail
