// ---- Limits, as Composable Kernel has them ----

namespace narrowcast {

// The twelve limits of Composable Kernel's numeric<T>. Ours come first, and a limit that one of
// them lacks does not compile.
template <class T> struct numeric;

template <class Format> struct numeric<floating<Format>> {
 private:
  using T = floating<Format>;

  NARROWCAST_FUNCTION static constexpr T positive(typename Format::word magnitude) {
    return T::bitcast(typename T::Storage(Format::code(false, magnitude)));
  }
  NARROWCAST_FUNCTION static constexpr T nearest(detail::u64 integer, int scale) {
    return T::bitcast(
        typename T::Storage(Format::round(detail::scaled(false, integer, scale), {})));
  }

 public:
  // The smallest positive normal value.
  NARROWCAST_FUNCTION static constexpr T min() { return positive(Format::smallest_normal); }
  NARROWCAST_FUNCTION static constexpr T lowest() {
    return Format::is_signed ? -max() : positive(0);
  }
  NARROWCAST_FUNCTION static constexpr T max() { return positive(Format::largest); }
  NARROWCAST_FUNCTION static constexpr T epsilon() { return nearest(1, -Format::mantissa_bits); }
  NARROWCAST_FUNCTION static constexpr T round_error() { return nearest(1, -1); }
  NARROWCAST_FUNCTION static constexpr T denorm_min() { return positive(Format::has_zero); }
  NARROWCAST_FUNCTION static constexpr T log2e() { return nearest(0xB8AA3B295C17F0BB, -63); }
  NARROWCAST_FUNCTION static constexpr T one() { return nearest(1, 0); }
  NARROWCAST_FUNCTION static constexpr T zero() {
    static_assert(Format::has_zero, "this type has no zero");
    return positive(0);
  }
  NARROWCAST_FUNCTION static constexpr T infinity() {
    static_assert(Format::has_infinity, "this type has no infinity");
    return positive(Format::largest + 1);
  }
  NARROWCAST_FUNCTION static constexpr T quiet_NaN() {
    static_assert(Format::has_nan, "this type has no NaN");
    return T::bitcast(typename T::Storage(Format::nan(false)));
  }
  NARROWCAST_FUNCTION static constexpr T signaling_NaN() {
    static_assert(Format::has_infinity, "this type has no signalling NaN");
    return positive((Format::largest + 1) | Format::one_binade / 4);
  }
};

template <int Bits, bool Signed> struct numeric<integer_subbyte<Bits, Signed>> {
 private:
  using T = integer_subbyte<Bits, Signed>;

 public:
  NARROWCAST_FUNCTION static constexpr T min() { return lowest(); }
  NARROWCAST_FUNCTION static constexpr T lowest() { return T::format::largest + 1; }
  NARROWCAST_FUNCTION static constexpr T max() { return T::format::largest; }
  NARROWCAST_FUNCTION static constexpr T epsilon() { return 0; }
  NARROWCAST_FUNCTION static constexpr T round_error() { return 0; }
  NARROWCAST_FUNCTION static constexpr T denorm_min() { return 0; }
  NARROWCAST_FUNCTION static constexpr T log2e() { return 0; }
  NARROWCAST_FUNCTION static constexpr T zero() { return 0; }
  NARROWCAST_FUNCTION static constexpr T one() {
    static_assert(T::format::largest >= 1, "this type has no one");
    return 1;
  }
};

namespace detail {

// The limits of a float type that has the same codes as `Twin`.
template <class T, class Twin> struct twin_numeric {
#define NARROWCAST_LIMIT(name)                         \
  NARROWCAST_FUNCTION static constexpr T name() {      \
    return bit_cast<T>(numeric<Twin>::name().storage); \
  }
  NARROWCAST_LIMIT(min)
  NARROWCAST_LIMIT(lowest)
  NARROWCAST_LIMIT(max)
  NARROWCAST_LIMIT(epsilon)
  NARROWCAST_LIMIT(round_error)
  NARROWCAST_LIMIT(denorm_min)
  NARROWCAST_LIMIT(log2e)
  NARROWCAST_LIMIT(one)
  NARROWCAST_LIMIT(zero)
  NARROWCAST_LIMIT(infinity)
  NARROWCAST_LIMIT(quiet_NaN)
  NARROWCAST_LIMIT(signaling_NaN)
#undef NARROWCAST_LIMIT
};

// The integers of C++. As in Composable Kernel, a limit that only floats have is 0.
template <class T, class = void> struct other_numeric {
  static_assert(sizeof(T() % T(1)) <= sizeof(u64), "numeric<T> knows no such type");

  NARROWCAST_FUNCTION static constexpr T min() { return lowest(); }
  NARROWCAST_FUNCTION static constexpr T lowest() { return is_signed ? T(~u64(max())) : T(0); }
  NARROWCAST_FUNCTION static constexpr T max() {
    return T(~u64(0) >> (64 - 8 * sizeof(T) + is_signed));
  }
  NARROWCAST_FUNCTION static constexpr T epsilon() { return 0; }
  NARROWCAST_FUNCTION static constexpr T round_error() { return 0; }
  NARROWCAST_FUNCTION static constexpr T denorm_min() { return 0; }
  NARROWCAST_FUNCTION static constexpr T log2e() { return 0; }
  NARROWCAST_FUNCTION static constexpr T one() { return 1; }
  NARROWCAST_FUNCTION static constexpr T zero() { return 0; }
  NARROWCAST_FUNCTION static constexpr T infinity() { return 0; }
  NARROWCAST_FUNCTION static constexpr T quiet_NaN() { return 0; }
  NARROWCAST_FUNCTION static constexpr T signaling_NaN() { return 0; }

 private:
  static constexpr bool is_signed = T(-1) < T(1);
};

template <class T> struct other_numeric<const T> : numeric<T> {};
template <> struct other_numeric<float> : twin_numeric<float, floating<single_format>> {};
template <> struct other_numeric<double> : twin_numeric<double, floating<double_format>> {};
template <class T>
struct other_numeric<T, only_if<sizeof(twin<T>) != 0>> : twin_numeric<T, twin<T>> {};

#ifdef NARROWCAST_HAS_STD
// For the host alone: no GPU has this type.
template <> struct other_numeric<long double> : std::numeric_limits<long double> {
  static constexpr long double log2e() { return 1.442695040888963407359924681001892137L; }
  static constexpr long double one() { return 1; }
  static constexpr long double zero() { return 0; }
};
#endif

}  // namespace detail

// The types of C++, and the vendors'.
template <class T> struct numeric : detail::other_numeric<T> {};

}  // namespace narrowcast
