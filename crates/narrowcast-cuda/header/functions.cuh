// ---- The functions of <cmath>, by their qualified names ----

namespace narrowcast {

// The types define these as friends, which only an unqualified call finds. Each template here makes
// that call, and does not call itself, because a friend that is no template is the better match.
#define NARROWCAST_QUALIFIED(name)                                                      \
  template <class Format> NARROWCAST_FUNCTION constexpr auto name(floating<Format> x) { \
    return name(x);                                                                     \
  }                                                                                     \
  template <class Format>                                                               \
  NARROWCAST_FUNCTION constexpr auto name(detail::widened_float<Format> x) {            \
    return name(x);                                                                     \
  }
NARROWCAST_QUALIFIED(signbit)
NARROWCAST_QUALIFIED(isnan)
NARROWCAST_QUALIFIED(isinf)
NARROWCAST_QUALIFIED(isfinite)
NARROWCAST_QUALIFIED(isnormal)
NARROWCAST_QUALIFIED(fpclassify)
NARROWCAST_QUALIFIED(abs)
NARROWCAST_QUALIFIED(sqrt)
#undef NARROWCAST_QUALIFIED

#define NARROWCAST_QUALIFIED(Magnitude, Sign)                                           \
  template <class Format>                                                               \
  NARROWCAST_FUNCTION constexpr auto copysign(Magnitude<Format> x, Sign<Format> sign) { \
    return copysign(x, sign);                                                           \
  }
NARROWCAST_QUALIFIED(floating, floating)
NARROWCAST_QUALIFIED(floating, detail::widened_float)
NARROWCAST_QUALIFIED(detail::widened_float, floating)
NARROWCAST_QUALIFIED(detail::widened_float, detail::widened_float)
#undef NARROWCAST_QUALIFIED

}  // namespace narrowcast
