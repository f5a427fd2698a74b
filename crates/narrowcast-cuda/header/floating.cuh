// ---- The float types ----

namespace narrowcast::detail {

// Tells CUDA's half from the types that convert to it, which would round in CUDA's way.
template <class T> struct only_half {
  using other = void;
};
template <> struct only_half<__half> {
  using type = int;
};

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
  template <class Source, class = decltype(detail::exact_of(+Source())),
            class = typename detail::only_half<Source>::other>
  NARROWCAST_FUNCTION explicit floating(Source x, cast how = {})
      : storage(Storage(Format::round(detail::exact_of(+x), detail::rule_of(how)))) {}

  template <class Source> NARROWCAST_FUNCTION static floating convert(Source x, cast how = {}) {
    return floating(x, how);
  }
  // As in CUTLASS, this one goes the other way, to float. The result is also a `floating`.
  NARROWCAST_FUNCTION static detail::widened_float<Format> convert(floating x) {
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

  // CUDA's own type, if its header is included, and if this is float16.
  template <class Half, typename detail::only_half<Half>::type = 0>
  NARROWCAST_FUNCTION explicit floating(const Half& x) {
    *this = x;
  }
  template <class Half, typename detail::only_half<Half>::type = 0>
  NARROWCAST_FUNCTION floating& operator=(const Half& x) {
    static_assert(is_half, "only float16 converts from __half");
    memcpy(&storage, &x, sizeof storage);
    return *this;
  }
  template <class Half = __half> NARROWCAST_FUNCTION Half to_half() const {
    static_assert(is_half, "only float16 converts to __half");
    return detail::bit_cast<Half>(storage);
  }

  NARROWCAST_FUNCTION operator float() const { return detail::to_float<Format>(storage); }
  NARROWCAST_FUNCTION explicit operator double() const {
    return detail::bit_cast<double>(detail::double_format::round(exact(), {}));
  }
  // The integer part, clamped to the range of int. NaN gives 0.
  NARROWCAST_FUNCTION explicit operator int() const {
    float x = *this;
    return isnan(*this) ? 0 : x >= 0x1p31f ? 0x7FFFFFFF : x <= -0x1p31f ? -0x7FFFFFFF - 1 : int(x);
  }
  // Whether this is not a zero. NaN gives true.
  NARROWCAST_FUNCTION explicit operator bool() const { return exact().what != detail::kind::zero; }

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
#define NARROWCAST_COMPARISON(sign)                                       \
  NARROWCAST_FUNCTION friend bool operator sign(floating a, floating b) { \
    return !isnan(a) && !isnan(b) && a.rank() sign b.rank();              \
  }
  NARROWCAST_COMPARISON(==)
  NARROWCAST_COMPARISON(<)
  NARROWCAST_COMPARISON(<=)
  NARROWCAST_COMPARISON(>)
  NARROWCAST_COMPARISON(>=)
#undef NARROWCAST_COMPARISON
  NARROWCAST_FUNCTION friend bool operator!=(floating a, floating b) { return !(a == b); }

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
  static constexpr bool is_half = Format::bits == 16 && Format::mantissa_bits == 10;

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
    if (value != 0) return result(value);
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
