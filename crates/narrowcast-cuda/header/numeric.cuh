// ---- Limits, as Composable Kernel has them ----

namespace narrowcast {

// The twelve limits of Composable Kernel's numeric<T>. One that a type lacks does not compile.
template <class T> struct numeric;

template <class Format> struct numeric<floating<Format>> {
 private:
  using T = floating<Format>;

  NARROWCAST_FUNCTION static constexpr T positive(detail::u32 magnitude) {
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

}  // namespace narrowcast
