// ---- To and from the types of C++ ----

namespace narrowcast::detail {

// The value of a code that a float holds exactly. Shorter ways stand in for the rounding routine.
template <class Format> NARROWCAST_FUNCTION constexpr float to_float(u32 code) {
  using single = single_format;
  if constexpr (!Format::is_float) {
    return float(Format::value(code));
  } else {
    constexpr int widening = single::mantissa_bits - Format::mantissa_bits;
    u32 fields = Format::magnitude(code), sign = code & Format::sign_mask ? single::sign_mask : 0;
    bool ordinary = fields <= Format::largest && (Format::has_negative_zero || !sign || fields);
    if constexpr (Format::has_zero && Format::bias == single::bias) {
      if (ordinary) return bit_cast<float>(sign | fields << widening);
    } else if constexpr (Format::has_zero && Format::min_exponent > -100) {
      // Read as normal, a subnormal x comes out as (x + smallest_normal) / 2.
      constexpr u32 rebias = u32(single::bias - Format::bias) << single::mantissa_bits;
      float value = bit_cast<float>((fields << widening) + rebias);
      if (fields < Format::one_binade)
        value += value - bit_cast<float>(rebias + single::one_binade);
      // That zero is negative if the processor is set to round down.
      if (ordinary) return bit_cast<float>(sign | (bit_cast<u32>(value) & single::magnitude_mask));
    }
    return bit_cast<float>(single::round(Format::decode(code), rule{}));
  }
}

NARROWCAST_FUNCTION constexpr exact<u32> exact_of(float x) {
  return single_format::decode(bit_cast<u32>(x));
}
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(double x) {
  return double_format::decode(bit_cast<u64>(x));
}
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(unsigned long long x) {
  return scaled(false, x, 0);
}
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(long long x) {
  return scaled(x < 0, x < 0 ? 0 - u64(x) : u64(x), 0);
}
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(unsigned long x) { return exact_of(u64(x)); }
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(unsigned x) { return exact_of(u64(x)); }
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(long x) {
  return exact_of(static_cast<long long>(x));
}
NARROWCAST_FUNCTION constexpr exact<u64> exact_of(int x) {
  return exact_of(static_cast<long long>(x));
}

}  // namespace narrowcast::detail
