// ---- Words, and the bits of a value ----

namespace narrowcast::detail {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;

template <bool Condition, class Then, class Otherwise> struct choice {
  using type = Then;
};
template <class Then, class Otherwise> struct choice<false, Then, Otherwise> {
  using type = Otherwise;
};
template <bool Condition, class Then, class Otherwise>
using either = typename choice<Condition, Then, Otherwise>::type;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T, class... Types> constexpr bool is_any_of = (is_same<T, Types> || ...);

// Takes a template out of overload resolution unless the condition holds.
template <bool Condition> struct requirement {};
template <> struct requirement<true> {
  using met = void;
};
template <bool Condition> using only_if = typename requirement<Condition>::met;

template <int Bits>
using storage_for = either<Bits <= 8, u8, either<Bits <= 16, u16, either<Bits <= 32, u32, u64>>>;

template <class To, class From> NARROWCAST_FUNCTION constexpr To bit_cast(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
#ifdef NARROWCAST_HAS_BIT_CAST
  return __builtin_bit_cast(To, from);
#else
  To to{};
  memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
#endif
}

}  // namespace narrowcast::detail
