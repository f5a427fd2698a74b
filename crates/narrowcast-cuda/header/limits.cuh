// ---- Limits, as the standard library has them ----

namespace narrowcast::detail {

// The largest n for which 10^n is at most x, where x is at least 1.
NARROWCAST_FUNCTION constexpr int floor_log10(double x) {
  return x < 10 ? 0 : 1 + floor_log10(x / 10);
}

// x × 2^exponent, for an exponent that is not negative.
NARROWCAST_FUNCTION constexpr double doubled(double x, int exponent) {
  for (int i = 0; i < exponent; i++) x *= 2;
  return x;
}

// The members of numeric_limits. `Base` is a library's own for float or int, which gives those that
// all such types share, and its enumerations.
template <class T, class Base> struct standard_limits : Base {
  NARROWCAST_FUNCTION static constexpr T min() noexcept { return numeric<T>::min(); }
  NARROWCAST_FUNCTION static constexpr T lowest() noexcept { return numeric<T>::lowest(); }
  NARROWCAST_FUNCTION static constexpr T max() noexcept { return numeric<T>::max(); }
  NARROWCAST_FUNCTION static constexpr T epsilon() noexcept { return numeric<T>::epsilon(); }
  NARROWCAST_FUNCTION static constexpr T round_error() noexcept {
    return numeric<T>::round_error();
  }
  NARROWCAST_FUNCTION static constexpr T denorm_min() noexcept { return numeric<T>::denorm_min(); }

  // Generic code names these in branches that it does not take, so they must always compile.
  NARROWCAST_FUNCTION static constexpr T infinity() noexcept {
    if constexpr (T::format::has_infinity) return numeric<T>::infinity();
    else return T{};
  }
  NARROWCAST_FUNCTION static constexpr T quiet_NaN() noexcept {
    if constexpr (T::format::has_nan) return numeric<T>::quiet_NaN();
    else return T{};
  }
  NARROWCAST_FUNCTION static constexpr T signaling_NaN() noexcept {
    if constexpr (T::format::has_infinity) return numeric<T>::signaling_NaN();
    else return T{};
  }
};

template <class Format, class Base> struct float_limits : standard_limits<floating<Format>, Base> {
  static constexpr bool is_signed = Format::is_signed;
  static constexpr bool has_infinity = Format::has_infinity;
  static constexpr bool has_quiet_NaN = Format::has_nan;
  static constexpr bool has_signaling_NaN = Format::has_infinity;
  // The one of IEEE 754's interchange formats that is among these types.
  static constexpr bool is_iec559 = Format::bits == 16 && Format::mantissa_bits == 10;
  // denorm_present is 1, and denorm_absent 0.
  static constexpr auto has_denorm = decltype(Base::has_denorm)(Format::has_zero);

  static constexpr int digits = Format::mantissa_bits + 1;
  static constexpr int digits10 = floor_log10(doubled(1, digits - 1));
  static constexpr int max_digits10 = floor_log10(doubled(1, digits)) + 2;
  static constexpr int min_exponent = Format::min_exponent + 1;
  static constexpr int max_exponent = Format::max_exponent + 1;
  static constexpr int min_exponent10 = -floor_log10(doubled(1, -Format::min_exponent));
  static constexpr int max_exponent10 = floor_log10(doubled(
      1 + double(Format::largest % Format::one_binade) / Format::one_binade, Format::max_exponent));
};

template <int Bits, bool Signed, class Base>
struct integer_limits : standard_limits<integer_subbyte<Bits, Signed>, Base> {
  static constexpr bool is_signed = Signed;
  // The constructors wrap.
  static constexpr bool is_modulo = true;
  static constexpr int digits = Bits - Signed;
  static constexpr int digits10 = floor_log10(doubled(1, digits));
};

}  // namespace narrowcast::detail

// Without these, numeric_limits would give 0 for every limit.
#define NARROWCAST_LIMITS(library)                                                          \
  template <class Format>                                                                   \
  class library::numeric_limits<narrowcast::floating<Format>>                               \
      : public narrowcast::detail::float_limits<Format, library::numeric_limits<float>> {}; \
  template <class Format>                                                                   \
  class library::numeric_limits<narrowcast::detail::widened_float<Format>>                  \
      : public library::numeric_limits<float> {};                                           \
  template <int Bits, bool Signed>                                                          \
  class library::numeric_limits<narrowcast::integer_subbyte<Bits, Signed>>                  \
      : public narrowcast::detail::integer_limits<Bits, Signed, library::numeric_limits<int>> {};
#ifdef NARROWCAST_HAS_STD
NARROWCAST_LIMITS(std)
#endif
#ifdef NARROWCAST_HAS_CUDA_STD
NARROWCAST_LIMITS(cuda::std)
#endif
#undef NARROWCAST_LIMITS
