// What narrowcast_cutlass.cuh specialises. The compiler is the test: nothing here runs.

namespace promises {

template <class T, class Other> void converts_both_ways(T x, cutlass::Array<T, 8> array) {
  constexpr auto style = cutlass::FloatRoundStyle::round_toward_zero;
  x = cutlass::NumericConverter<T, Other, style>::convert(cutlass::NumericConverter<Other, T>()(x));
  array = cutlass::NumericArrayConverter<T, Other, 8, style>::convert(
      cutlass::NumericArrayConverter<Other, T, 8>()(array));
}

template <class T, int Bits> void is_known() {
  static_assert(cutlass::sizeof_bits<T>::value == Bits && sizeof(cutlass::Array<T, 8>) == Bits);
  static_assert(cutlass::platform::numeric_limits<T>::max() == narrowcast::numeric<T>::max());
  converts_both_ways<T, float>({}, {});
  converts_both_ways<T, cutlass::half_t>({}, {});
}

inline void types() {
  is_known<narrowcast::float8_e4m3fn, 8>();
  is_known<narrowcast::float4_e2m1fn, 4>();
  is_known<narrowcast::integer_subbyte<4>, 4>();
}

}  // namespace promises
