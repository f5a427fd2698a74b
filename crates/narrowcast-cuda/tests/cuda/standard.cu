// The header beside the standard library, which gives the expected values.
#include <cassert>
#include <functional>
#include <sstream>
#include <unordered_set>

#include "constants.cu"

template <class T> bool identical(T a, T b) {
  // A long double has padding.
  if constexpr (sizeof(T) > 8) return a == b || (a != a && b != b);
  else return memcmp(&a, &b, sizeof a) == 0;
}

// Composable Kernel takes nine limits from the standard library.
template <class T> void check_limits() {
  using ours = nc::numeric<T>;
  using theirs = std::numeric_limits<T>;
#define AGREE(name) assert(identical(ours::name(), theirs::name()))
  AGREE(min), AGREE(lowest), AGREE(max), AGREE(epsilon), AGREE(round_error), AGREE(denorm_min);
  AGREE(infinity), AGREE(quiet_NaN), AGREE(signaling_NaN);
  static_assert(ours::zero() == T(0) && ours::one() == T(1));
  static_assert(ours::log2e() == (theirs::is_integer ? T(0) : T(M_LOG2El)));
}

template <class... Types> void check_primitives() { (check_limits<Types>(), ...); }

void check_classes() {
  for (unsigned code = 0; code < 1 << 16; code++) {
    // bfloat16 is the upper half of a float.
    const auto x = nc::bfloat16::bitcast(code);
    assert(nc::fpclassify(x) == std::fpclassify(nc::detail::bit_cast<float>(code << 16)));
  }
}

void check_qualified_functions() {
  using H = nc::float16;
  assert(nc::sqrt(H(2.25f)) == 1.5f);
  // This product is a float, beyond the range of float16.
  const auto wide = H::convert(H(-1.5f)) * H(60000.f);
  assert(nc::abs(wide) == 90000.f && nc::sqrt(-wide) == 300.f && nc::fpclassify(wide) == FP_NORMAL);
  assert(nc::isfinite(wide) && nc::isnormal(wide) && !nc::isinf(wide) && !nc::isnan(wide));
  assert(nc::signbit(wide) && nc::copysign(wide, H(1)) == 90000.f);
  assert(nc::copysign(H(1), wide) == -1.f && nc::copysign(-wide, wide) == -90000.f);

  // They take no call away from the C library, or from the friends.
  using namespace narrowcast;
  assert(abs(-3) == 3 && sqrt(6.25) == 2.5 && copysign(H(2), bfloat16(-1)) == -2.0);
  const H negative(-2);
  assert(abs(std::cref(negative)).raw() == 0x4000);
}

template <class T> std::size_t distinct_values() {
  std::unordered_set<T> values;
  std::unordered_set<std::size_t> hashes;
  for (int i = -2000; i <= 2000; i++) {
    const T x = T::convert(i / 8.f, {nc::rounding::ties_to_even, nc::overflow::saturate});
    values.insert(x), hashes.insert(std::hash<T>{}(x));
  }
  assert(hashes.size() == values.size());
  return values.size();
}

void check_hashes() {
  // Of the 16 codes of FP4, two are zeros.
  assert(distinct_values<nc::float4_e2m1fn>() == 15 &&
         distinct_values<nc::integer_subbyte<4>>() == 16);
}

void check_writing() {
  std::ostringstream text;
  text << nc::float8_e4m3fn(0.3f) << ' ' << nc::integer_subbyte<4>(-3) << ' '
       << nc::integer_subbyte<8, false>(65) << ' ' << -nc::numeric<nc::float16>::infinity();
  assert(text.str() == "0.3125 -3 65 -inf");

  // The default precision is enough to read each value back.
  std::stringstream all;
  for (unsigned code = 0; code < 1 << 16; code += 13) all << nc::float16::bitcast(code) << '\n';
  for (unsigned code = 0; code < 1 << 16; code += 13) {
    nc::float16 x;
    assert(all >> x);
    assert(isnan(nc::float16::bitcast(code)) ? isnan(x) : x.raw() == code);
  }
}

struct german : std::numpunct<wchar_t> {
  wchar_t do_decimal_point() const override { return ','; }
  wchar_t do_thousands_sep() const override { return '.'; }
  std::string do_grouping() const override { return "\3"; }
};

void check_reading() {
  nc::float16 x, y;
  nc::integer_subbyte<4> n;
  std::string rest;
  std::istringstream text(" 1.5\n-2e1,x");
  assert(text >> x >> y >> rest && x == 1.5f && y == -20.f && rest == ",x");
  assert(!(text >> x) && x == 1.5f);

  std::istringstream last("7 3");
  assert(last >> n >> x && last.eof() && n == 7 && x == 3.f);
  for (const char* wrong : {"8", "-9", "x"}) assert(!(std::istringstream(wrong) >> n) && n == 7);

  std::wistringstream wide(L"1.000,5");
  wide.imbue(std::locale(wide.getloc(), new german));
  assert(wide >> x && x == 1000.5f);
}

int main() {
  check_primitives<float, double, long double, bool, char, signed char, unsigned char, short,
                   unsigned short, int, unsigned, long, unsigned long, long long,
                   unsigned long long, wchar_t, char16_t, char32_t, const float, const int>();
  check_classes();
  check_qualified_functions();
  check_hashes();
  check_writing();
  check_reading();
}
