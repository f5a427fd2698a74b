// ---- The result of widening ----

namespace narrowcast::detail {

// What `T::convert(T)` returns. It computes as a float. Where a T is wanted it is its base, which
// is that float, rounded. A plain float would not do, because none converts to T implicitly.
template <class Format> struct widened_float : floating<Format> {
  widened_float() = default;
  NARROWCAST_FUNCTION constexpr explicit widened_float(float x)
      : narrow(x), unrounded(x), rounded_code(this->storage) {}
  NARROWCAST_FUNCTION widened_float& operator=(float x) { return *this = widened_float(x); }

  // A write to the base, as through `raw()` or a `T&`, outdates the float.
  NARROWCAST_FUNCTION constexpr operator float() const {
    return this->storage == rounded_code ? unrounded : to_float<Format>(this->storage);
  }

  // The rest hides the base's operators and functions, which would see the rounded value.
  NARROWCAST_FUNCTION constexpr explicit operator double() const {
    return double(as_single(*this));
  }
  NARROWCAST_FUNCTION constexpr explicit operator int() const { return int(as_single(*this)); }
  NARROWCAST_FUNCTION constexpr explicit operator bool() const { return bool(as_single(*this)); }

#define NARROWCAST_UNARY(Result, name) \
  NARROWCAST_FUNCTION friend Result name(widened_float x) { return Result(name(as_single(x))); }
  NARROWCAST_UNARY(bool, signbit)
  NARROWCAST_UNARY(bool, isnan)
  NARROWCAST_UNARY(bool, isinf)
  NARROWCAST_UNARY(bool, isfinite)
  NARROWCAST_UNARY(bool, isnormal)
  NARROWCAST_UNARY(int, fpclassify)
  NARROWCAST_UNARY(widened_float, abs)
  NARROWCAST_UNARY(widened_float, sqrt)
  NARROWCAST_UNARY(widened_float, operator-)
#undef NARROWCAST_UNARY

#define NARROWCAST_BINARY(Result, name, value)                                                  \
  NARROWCAST_FUNCTION friend Result name(widened_float a, widened_float b) { return value; }    \
  NARROWCAST_FUNCTION friend Result name(widened_float a, floating<Format> b) { return value; } \
  NARROWCAST_FUNCTION friend Result name(floating<Format> a, widened_float b) { return value; }
  // clang-format off
#define NARROWCAST_ARITHMETIC(sign)                                                         \
  NARROWCAST_BINARY(widened_float, operator sign, widened_float(float(a) sign float(b)))    \
  template <class Number> NARROWCAST_FUNCTION widened_float& operator sign##=(Number b) {   \
    return *this = float(float(*this) sign +b);                                             \
  }
// clang-format on
#define NARROWCAST_COMPARISON(sign) NARROWCAST_BINARY(bool, operator sign, float(a) sign float(b))
  NARROWCAST_BINARY(widened_float, copysign, widened_float(copysign(as_single(a), as_single(b))))
  NARROWCAST_ARITHMETIC(+)
  NARROWCAST_ARITHMETIC(-)
  NARROWCAST_ARITHMETIC(*)
  NARROWCAST_ARITHMETIC(/)
  NARROWCAST_COMPARISON(==)
  NARROWCAST_COMPARISON(!=)
  NARROWCAST_COMPARISON(<)
  NARROWCAST_COMPARISON(<=)
  NARROWCAST_COMPARISON(>)
  NARROWCAST_COMPARISON(>=)
#undef NARROWCAST_COMPARISON
#undef NARROWCAST_ARITHMETIC
#undef NARROWCAST_BINARY

  NARROWCAST_FUNCTION widened_float& operator++() { return *this += 1; }
  NARROWCAST_FUNCTION widened_float& operator--() { return *this -= 1; }
  NARROWCAST_FUNCTION widened_float operator++(int) {
    widened_float old = *this;
    return ++*this, old;
  }
  NARROWCAST_FUNCTION widened_float operator--(int) {
    widened_float old = *this;
    return --*this, old;
  }

 private:
  using narrow = floating<Format>;
  using single = floating<single_format>;

  // A float with the functions of these types, which NVRTC has no <cmath> for.
  NARROWCAST_FUNCTION static constexpr single as_single(float x) {
    return single::bitcast(bit_cast<u32>(x));
  }

  float unrounded;
  typename narrow::Storage rounded_code;
};

}  // namespace narrowcast::detail
