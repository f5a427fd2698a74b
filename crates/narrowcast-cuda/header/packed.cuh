// ---- Several values at a time ----

namespace narrowcast {
namespace detail {

// Applies `function` to each word and its place, in a loop that stays a loop. That keeps rare cases
// short, and the copy keeps the caller's words in registers.
template <class Word, int N, class Function>
NARROWCAST_FUNCTION void in_a_loop(Word (&words)[N], Function function) {
  Word copy[N];
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) copy[i] = words[i];
  NARROWCAST_ROLLED
  for (int i = 0; i < N; i++) copy[i] = function(copy[i], i);
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) words[i] = copy[i];
}

// What a caller can tell `encode`, to save it a look at the values.
enum class may_be { anything, a_number };

template <class Format, int Stride, may_be Values = may_be::anything, int N>
NARROWCAST_FUNCTION group<Stride, N> encode(const float (&values)[N], const rules& each) {
  auto routine = [&](u32 bits, int i) {
    return u32(Format::round(single_format::decode(bits), each.at(i)));
  };
  u32 words[N];
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) words[i] = bit_cast<u32>(values[i]);
#ifdef NARROWCAST_HAS_INSTRUCTIONS
  if constexpr (shortcut_for<Format>() != shortcut::none) {
    u32 limit = shortcut_limit<Format>(each.how);
    bool in_range =
        (Values == may_be::a_number && limit == infinity_bits) || largest_bits(values) <= limit;
    if (in_range && each.key_covers(N)) return round_by_shortcut<Format, Stride>(values, each);
    in_a_loop(words, routine);
  } else
#endif
  {
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) words[i] = routine(words[i], i);
  }
  group<Stride, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) codes.set(i, words[i]);
  return codes;
}

// As `to_float`, but that a NaN may keep its payload.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION void widen(const group<Stride, N>& codes, float (&values)[N]) {
#ifdef NARROWCAST_HAS_INSTRUCTIONS
  if constexpr (Format::is_float && shortcut_for<Format>() != shortcut::none) {
    if (widen_by_shortcut<Format>(codes, values)) return;
    u32 words[N];
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) words[i] = codes.get(i);
    in_a_loop(words, [](u32 code, int) { return bit_cast<u32>(to_float<Format>(code)); });
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) values[i] = bit_cast<float>(words[i]);
  } else
#endif
  {
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) values[i] = to_float<Format>(codes.get(i));
  }
}

template <int N> NARROWCAST_FUNCTION void copy_floats(const float* from, float* to) {
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) to[i] = from[i];
}

}  // namespace detail

// N values with no gaps between their codes, the first in the lowest bits: the bytes of the Rust
// library's packed slices. It is trivial, and aligned so that a copy takes the fewest accesses.
template <class T, int N> struct packed {
  static_assert(N > 0);
  using value_type = T;
  static constexpr int length = N;

  // Its type is internal. It is as long as the codes. `packed{}` and `convert` clear spare bits.
  typename detail::group<T::format::bits, N>::stored storage;

  // Rounds N floats. Value i has the index `how.index + i`.
  NARROWCAST_FUNCTION static packed convert(const float* values, cast how = {}) {
    float copy[N];
    detail::copy_floats<N>(values, copy);
    return {detail::encode<typename T::format, bits>(copy, detail::rules(how)).store()};
  }

  // Writes N floats.
  NARROWCAST_FUNCTION void unpack(float* values) const {
    using detail::single_format;
    float wide[N];
    detail::widen<typename T::format>(detail::group<bits, N>::load(storage), wide);
    // A NaN loses its payload, as in `float(x)`.
    if constexpr (T::format::has_infinity) {
      auto codes = detail::encode<single_format, 32>(wide, detail::rules({}));
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i++) wide[i] = detail::bit_cast<float>(codes.get(i));
    }
    detail::copy_floats<N>(wide, values);
  }

  // For `i` from 0 to N - 1.
  NARROWCAST_FUNCTION constexpr T operator[](int i) const {
    T value{};
    value.storage = typename T::Storage(detail::code_at<bits>(storage.units, i));
    return value;
  }

  NARROWCAST_FUNCTION constexpr void set(int i, T value) {
    detail::replace_code<bits>(storage.units, i, value.storage);
  }

 private:
  static constexpr int bits = T::format::bits;
};

}  // namespace narrowcast
