// ---- Correctly rounded operations, which neither fast math nor contraction may change ----

namespace narrowcast::detail {

#ifdef NARROWCAST_CUDA_DEVICE
#define NARROWCAST_OPERATION(name, type, intrinsic, sign) \
  NARROWCAST_FUNCTION type name(type a, type b) { return intrinsic(a, b); }
#else
#define NARROWCAST_OPERATION(name, type, intrinsic, sign) \
  NARROWCAST_FUNCTION type name(type a, type b) { return a sign b; }
#endif
NARROWCAST_OPERATION(add, float, __fadd_rn, +)
NARROWCAST_OPERATION(subtract, float, __fsub_rn, -)
NARROWCAST_OPERATION(multiply, float, __fmul_rn, *)
NARROWCAST_OPERATION(divide, float, __fdiv_rn, /)
NARROWCAST_OPERATION(add, double, __dadd_rn, +)
NARROWCAST_OPERATION(subtract, double, __dsub_rn, -)
NARROWCAST_OPERATION(multiply, double, __dmul_rn, *)
NARROWCAST_OPERATION(divide, double, __ddiv_rn, /)
#undef NARROWCAST_OPERATION

NARROWCAST_FUNCTION double square_root(double x) {
#ifdef NARROWCAST_CUDA_DEVICE
  return __dsqrt_rn(x);
#else
  return std::sqrt(x);
#endif
}

}  // namespace narrowcast::detail
