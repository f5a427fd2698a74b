// ---- The integer types ----

namespace narrowcast {

// An integer of 1 to 8 bits in one byte, with the members of CUTLASS's type of this name.
template <int Bits, bool Signed = true> struct integer_subbyte {
  static_assert(Bits >= 1 && Bits <= 8, "integer_subbyte has 1 to 8 bits");
  using format = detail::integer_format<Bits, Signed>;
  using Storage = detail::u8;
  using T = detail::either<Signed, int, unsigned>;
  static constexpr int kBits = Bits;
  static constexpr bool kSigned = Signed;
  static constexpr Storage kMask = format::mask;

  // The code, with spare bits zero.
  Storage storage;

  integer_subbyte() = default;

  // These keep the lowest bits. A double is truncated first, and NaN and infinity give 0.
  NARROWCAST_FUNCTION constexpr integer_subbyte(unsigned x) : storage(x & kMask) {}
  NARROWCAST_FUNCTION constexpr integer_subbyte(int x) : integer_subbyte(unsigned(x)) {}
  NARROWCAST_FUNCTION constexpr explicit integer_subbyte(double x)
      : integer_subbyte(x > -0x1p62 && x < 0x1p62 ? unsigned(static_cast<long long>(x)) : 0u) {}

  // Rounds by the mode, and clamps. NaN gives 0.
  template <class Source, class = typename detail::vendor<Source>::absent>
  NARROWCAST_FUNCTION static constexpr integer_subbyte convert(Source x, cast how = {}) {
    return format::round(detail::exact_of(x), detail::rule_of(how));
  }
  template <class Vendor, class = detail::twin<Vendor>>
  NARROWCAST_FUNCTION static constexpr integer_subbyte convert(const Vendor& x, cast how = {}) {
    return convert(detail::twin_of(x), how);
  }

  template <class Vendor> NARROWCAST_FUNCTION constexpr Vendor to(cast how = {}) const {
    return detail::bit_cast<Vendor>(detail::twin<Vendor>(*this, how).storage);
  }

  // Comparisons go through this, and so are by value.
  NARROWCAST_FUNCTION constexpr operator T() const { return T(format::value(storage)); }
};

}  // namespace narrowcast
