// ---- The float types ----

namespace narrowcast::detail {

// A vendor's type has a `twin` among ours, with the same codes. Types that merely convert to it
// have none, for they would round in the vendor's way.
template <class T> struct vendor {
  using absent = void;
};
template <class T> using twin = typename vendor<T>::twin;

template <class Vendor> NARROWCAST_FUNCTION constexpr twin<Vendor> twin_of(const Vendor& x) {
  return twin<Vendor>::bitcast(bit_cast<typename twin<Vendor>::Storage>(x));
}

#ifdef FP_NAN
constexpr int fp_nan = FP_NAN, fp_infinite = FP_INFINITE, fp_zero = FP_ZERO,
              fp_subnormal = FP_SUBNORMAL, fp_normal = FP_NORMAL;
#else
// The values that <cuda/std/cmath> gives these macros where there is no <cmath>.
constexpr int fp_nan = 0, fp_infinite = 1, fp_zero = 2, fp_subnormal = 3, fp_normal = 4;
#endif

template <class Format> struct widened_float;

}  // namespace narrowcast::detail

namespace narrowcast {

// A float type with the members of CUTLASS's half_t. Like `float`, it is trivial: `T x;` is not
// initialised, and `T{}` has code 0. Every conversion rounds once.
template <class Format> struct floating {
  using format = Format;
  using Storage = detail::storage_for<Format::bits>;

  // The code, with spare bits zero.
  Storage storage;

  floating() = default;

  // From a float, a double, an integer, or another of these types.
  template <class Source, class = typename detail::vendor<Source>::absent,
            class = decltype(detail::exact_of(Source()))>
  NARROWCAST_FUNCTION constexpr explicit floating(Source x, cast how = {})
      : storage(Storage(Format::round(detail::exact_of(x), detail::rule_of(how)))) {}

  // A vendor's type converts as ours of its format does. So if the format is this one, and there is
  // no cast, the code is copied.
  template <class Vendor, class = detail::twin<Vendor>>
  NARROWCAST_FUNCTION constexpr explicit floating(const Vendor& x) : floating(detail::twin_of(x)) {}
  template <class Vendor, class = detail::twin<Vendor>>
  NARROWCAST_FUNCTION constexpr explicit floating(const Vendor& x, cast how)
      : floating(detail::twin_of(x), how) {}
  // Assignment never rounds, so it takes only a type of this format.
  template <class Vendor, class = detail::only_if<detail::is_same<detail::twin<Vendor>, floating>>>
  NARROWCAST_FUNCTION constexpr floating& operator=(const Vendor& x) {
    return *this = detail::twin_of(x);
  }

  template <class Source>
  NARROWCAST_FUNCTION static constexpr floating convert(Source x, cast how = {}) {
    return floating(x, how);
  }
  // As in CUTLASS, this one goes the other way, to float. The result is also a `floating`.
  NARROWCAST_FUNCTION static constexpr detail::widened_float<Format> convert(floating x) {
    return detail::widened_float<Format>(x);
  }

  NARROWCAST_FUNCTION static constexpr floating bitcast(Storage code) {
    floating result{};
    result.storage =
        Storage(Format::code(false, Format::magnitude(code)) | (code & Format::sign_mask));
    return result;
  }

  NARROWCAST_FUNCTION constexpr Storage raw() const { return storage; }
  NARROWCAST_FUNCTION constexpr Storage& raw() { return storage; }

  // To a vendor's type. These are no conversion operators, which would make `__half(x)` ambiguous.
  template <class Vendor> NARROWCAST_FUNCTION constexpr Vendor to() const {
    return detail::bit_cast<Vendor>(detail::twin<Vendor>(*this).storage);
  }
  template <class Vendor> NARROWCAST_FUNCTION constexpr Vendor to(cast how) const {
    return detail::bit_cast<Vendor>(detail::twin<Vendor>(*this, how).storage);
  }
  template <class Half = __half> NARROWCAST_FUNCTION Half to_half() const { return to<Half>(); }

  NARROWCAST_FUNCTION constexpr operator float() const { return detail::to_float<Format>(storage); }
  NARROWCAST_FUNCTION constexpr explicit operator double() const {
    return detail::bit_cast<double>(detail::double_format::round(exact(), {}));
  }
  // The integer part, clamped to the range of int. NaN gives 0.
  NARROWCAST_FUNCTION constexpr explicit operator int() const {
    float x = *this;
    return isnan(*this) ? 0 : x >= 0x1p31f ? 0x7FFFFFFF : x <= -0x1p31f ? -0x7FFFFFFF - 1 : int(x);
  }
  // Whether this is not a zero. NaN gives true.
  NARROWCAST_FUNCTION constexpr explicit operator bool() const {
    return exact().what != detail::kind::zero;
  }

  // The one NaN of an fnuz format has no sign.
  NARROWCAST_FUNCTION constexpr bool signbit() const { return exact().negative; }
  NARROWCAST_FUNCTION constexpr int exponent_biased() const {
    return int(Format::magnitude(storage) >> Format::mantissa_bits);
  }
  // The field minus the bias, for zeros and subnormals too.
  NARROWCAST_FUNCTION constexpr int exponent() const { return exponent_biased() - Format::bias; }
  NARROWCAST_FUNCTION constexpr int mantissa() const {
    return int(Format::magnitude(storage) & (Format::one_binade - 1));
  }

  NARROWCAST_FUNCTION friend constexpr bool signbit(floating x) { return x.signbit(); }
  NARROWCAST_FUNCTION friend constexpr bool isnan(floating x) {
    return x.exact().what == detail::kind::nan;
  }
  NARROWCAST_FUNCTION friend constexpr bool isinf(floating x) {
    return x.exact().what == detail::kind::infinite;
  }
  NARROWCAST_FUNCTION friend constexpr bool isfinite(floating x) { return !isnan(x) && !isinf(x); }
  NARROWCAST_FUNCTION friend constexpr bool isnormal(floating x) {
    return x.exact().what == detail::kind::finite && x.exact().exponent >= Format::min_exponent;
  }
  NARROWCAST_FUNCTION friend constexpr int fpclassify(floating x) {
    if (isnan(x)) return detail::fp_nan;
    if (isinf(x)) return detail::fp_infinite;
    if (!bool(x)) return detail::fp_zero;
    return isnormal(x) ? detail::fp_normal : detail::fp_subnormal;
  }
  NARROWCAST_FUNCTION friend constexpr floating abs(floating x) { return x.with_sign(false); }
  NARROWCAST_FUNCTION friend constexpr floating copysign(floating x, floating sign) {
    return x.with_sign(sign.signbit());
  }
  NARROWCAST_FUNCTION friend floating sqrt(floating x) {
    return result(detail::square_root(double(x)));
  }
  // In a format without a sign, the negative of a positive value is NaN.
  NARROWCAST_FUNCTION friend constexpr floating operator-(floating x) {
    return x.with_sign(!x.signbit());
  }

  NARROWCAST_FUNCTION friend floating operator+(floating a, floating b) {
    return sum(detail::add(working(a), working(b)), a.signbit() && b.signbit());
  }
  NARROWCAST_FUNCTION friend floating operator-(floating a, floating b) {
    return sum(detail::subtract(working(a), working(b)), a.signbit() && !b.signbit());
  }
  NARROWCAST_FUNCTION friend floating operator*(floating a, floating b) {
    return result(detail::multiply(working(a), working(b)));
  }
  NARROWCAST_FUNCTION friend floating operator/(floating a, floating b) {
    return result(detail::divide(working(a), working(b)));
  }
  NARROWCAST_FUNCTION floating& operator+=(floating b) { return *this = *this + b; }
  NARROWCAST_FUNCTION floating& operator-=(floating b) { return *this = *this - b; }
  NARROWCAST_FUNCTION floating& operator*=(floating b) { return *this = *this * b; }
  NARROWCAST_FUNCTION floating& operator/=(floating b) { return *this = *this / b; }

  // On integers, because a processor can be set to take a subnormal float for zero.
#define NARROWCAST_COMPARISON(sign)                                                 \
  NARROWCAST_FUNCTION friend constexpr bool operator sign(floating a, floating b) { \
    return !isnan(a) && !isnan(b) && a.rank() sign b.rank();                        \
  }
  NARROWCAST_COMPARISON(==)
  NARROWCAST_COMPARISON(<)
  NARROWCAST_COMPARISON(<=)
  NARROWCAST_COMPARISON(>)
  NARROWCAST_COMPARISON(>=)
#undef NARROWCAST_COMPARISON
  NARROWCAST_FUNCTION friend constexpr bool operator!=(floating a, floating b) { return !(a == b); }

  NARROWCAST_FUNCTION floating& operator++() { return *this += floating(1); }
  NARROWCAST_FUNCTION floating& operator--() { return *this -= floating(1); }
  NARROWCAST_FUNCTION floating operator++(int) {
    floating old = *this;
    return ++*this, old;
  }
  NARROWCAST_FUNCTION floating operator--(int) {
    floating old = *this;
    return --*this, old;
  }

 private:
  // Wide enough in precision and in range that rounding a result again does no harm.
  using working = detail::either<(Format::max_exponent < 32), float, double>;

  // Processors differ in the sign that they give a NaN.
  template <class Wide> NARROWCAST_FUNCTION static floating result(Wide value) {
    auto x = detail::exact_of(value);
    x.negative &= x.what != detail::kind::nan;
    return bitcast(Storage(Format::round(x, {})));
  }

  // The sign of a sum of zero would otherwise depend on the processor's rounding mode.
  NARROWCAST_FUNCTION static floating sum(working value, bool zero_is_negative) {
    if (detail::exact_of(value).what != detail::kind::zero) return result(value);
    return bitcast(Storage(Format::round(detail::scaled(zero_is_negative, 0u, 0), {})));
  }

  NARROWCAST_FUNCTION constexpr auto exact() const { return Format::decode(storage); }

  // Ordered as the values are. Both zeros have rank 0.
  NARROWCAST_FUNCTION constexpr int rank() const {
    int magnitude = int(Format::magnitude(storage));
    return storage & Format::sign_mask ? -magnitude : magnitude;
  }

  // Where a sign bit alone makes the change, this keeps a NaN's payload.
  NARROWCAST_FUNCTION constexpr floating with_sign(bool negative) const {
    auto x = exact();
    x.negative = negative;
    return bitcast(Storage(Format::has_negative_zero
                               ? Format::code(negative, Format::magnitude(storage))
                               : Format::round(x, {})));
  }
};

}  // namespace narrowcast
