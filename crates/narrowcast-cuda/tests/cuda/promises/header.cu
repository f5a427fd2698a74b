// The public names of narrowcast.cuh, with their types. The compiler is the test: nothing here
// runs. It names nothing in `detail`, and none of the header's macros.
#include <functional>
#include <iostream>
#include <type_traits>

#include "narrowcast.cuh"

namespace nc = narrowcast;

#define GIVES(Type, ...) static_assert(std::is_same_v<std::decay_t<decltype(__VA_ARGS__)>, Type>)

constexpr nc::rounding modes[] = {nc::rounding::ties_to_even,    nc::rounding::ties_to_away,
                                  nc::rounding::toward_zero,     nc::rounding::toward_positive,
                                  nc::rounding::toward_negative, nc::rounding::to_odd,
                                  nc::rounding::stochastic};
constexpr nc::cast how = nc::cast{modes[6], nc::overflow::saturate, 7, 1}.at(2);
static_assert(how.mode == modes[6] && how.policy != nc::overflow::non_finite && how.seed == 7 &&
              how.index == 3);

template <class T> void limits() {
  using ours = nc::numeric<T>;
  constexpr T all[] = {ours::min(),         ours::lowest(),     ours::max(),  ours::epsilon(),
                       ours::round_error(), ours::denorm_min(), ours::log2e()};
  static_assert(sizeof all == 7 * sizeof(T));
}

template <class T> void twelve_limits() {
  using ours = nc::numeric<T>;
  limits<T>();
  constexpr T rest[] = {ours::infinity(), ours::quiet_NaN(), ours::signaling_NaN(), ours::zero(),
                        ours::one()};
  static_assert(sizeof rest == 5 * sizeof(T));
}

// The header only declares the vendors' types, so any definition of the right size stands in.
#define VENDOR(Theirs, Ours)                                                                    \
  struct Theirs {                                                                               \
    nc::Ours::Storage code;                                                                     \
  };                                                                                            \
  static_assert(nc::Ours(Theirs{3}).raw() == 3 && nc::Ours::bitcast(3).to<Theirs>().code == 3); \
  static_assert(std::is_assignable_v<nc::Ours&, Theirs> && nc::numeric<Theirs>::max().code != 0);
VENDOR(__half, float16)
#ifdef __HIP_PLATFORM_AMD__
VENDOR(__hip_bfloat16, bfloat16)
VENDOR(__hip_fp8_e4m3, float8_e4m3fn)
VENDOR(__hip_fp8_e5m2, float8_e5m2)
VENDOR(__hip_fp8_e4m3_fnuz, float8_e4m3fnuz)
VENDOR(__hip_fp8_e5m2_fnuz, float8_e5m2fnuz)
VENDOR(__hip_fp6_e2m3, float6_e2m3fn)
VENDOR(__hip_fp6_e3m2, float6_e3m2fn)
VENDOR(__hip_fp4_e2m1, float4_e2m1fn)
#else
VENDOR(__nv_bfloat16, bfloat16)
VENDOR(__nv_fp8_e4m3, float8_e4m3fn)
VENDOR(__nv_fp8_e5m2, float8_e5m2)
VENDOR(__nv_fp8_e8m0, float8_e8m0fnu)
VENDOR(__nv_fp8_ue5m3, float8_e5m3fnu)
VENDOR(__nv_fp6_e2m3, float6_e2m3fn)
VENDOR(__nv_fp6_e3m2, float6_e3m2fn)
VENDOR(__nv_fp4_e2m1, float4_e2m1fn)
#endif

template <class T> void any_type(T x, const float* in, float* out) {
  static_assert(std::is_trivial_v<T> && std::numeric_limits<T>::is_specialized);
  limits<T>();
  GIVES(typename T::Storage, x.storage);
  GIVES(T, T::convert(1.0f));
  GIVES(T, T::convert(1.0, how));
  GIVES(T, T::convert(__half{}, how));
  GIVES(__half, x.template to<__half>());
  GIVES(__half, x.template to<__half>(how));
  GIVES(std::size_t, std::hash<T>{}(x));
  GIVES(std::istream, std::cin >> x);
  GIVES(std::ostream, std::cout << x);

  using several = nc::packed<T, 8>;
  static_assert(std::is_trivial_v<several> && several::length == 8);
  static_assert(std::is_same_v<typename several::value_type, T>);
  several codes = several::convert(in);
  codes = several::convert(in, how);
  codes.set(0, x);
  codes.unpack(out);
  GIVES(T, codes[0]);
  static_assert(sizeof codes.storage == sizeof codes);
}

template <class T> void float_type(const float* in, float* out) {
  constexpr T x(1.0f), y(1, how);
  any_type(x, in, out);
  static_assert(float(x) == 1 && double(y) == 1 && int(x) == 1 && bool(x) && x == y && x <= y);
  static_assert(T::bitcast(x.raw()).mantissa() == 0 && x.exponent() == 0 && !x.signbit());
  static_assert(nc::abs(x) == x && nc::copysign(x, y) == x && !nc::signbit(x));
  static_assert(nc::isfinite(x) && nc::isnormal(x) && !nc::isnan(x) && !nc::isinf(x));
  static_assert(nc::fpclassify(x) == FP_NORMAL && fpclassify(abs(x)) == FP_NORMAL);
  GIVES(int, x.exponent_biased());
  GIVES(T, nc::sqrt(x));
  GIVES(T, -x + y * x / y - x);
  GIVES(T, T(__half{}));
  GIVES(T, T(__half{}, how));
  GIVES(__half, x.to_half());
  static_assert(std::is_convertible_v<decltype(T::convert(x)), float> &&
                std::is_convertible_v<decltype(T::convert(x)), T>);
}

template <class... T> void float_types(const float* in, float* out) {
  (float_type<T>(in, out), ...);
}

template <class T> void mx(const float* in, float* out) {
  using block = nc::mx_block<T>;
  using several = nc::packed<T, 32>;
  static_assert(std::is_trivial_v<block> && block::length == 32);
  block::quantize(in).dequantize(out);
  GIVES(several, block::elements);
  GIVES(nc::float8_e8m0fnu, block::scale);
}

template <class... T> void mx_types(const float* in, float* out) { (mx<T>(in, out), ...); }

void blocks(const float* in, float* out) {
  using nc::scale_rule;
  using nc::tensor_scale;
  mx_types<nc::float8_e4m3fn, nc::float8_e5m2, nc::float6_e2m3fn, nc::float6_e3m2fn,
           nc::float4_e2m1fn, nc::integer_subbyte<8>>(in, out);
  using mxfp4 = nc::mx_block<nc::float4_e2m1fn>;
  mxfp4::quantize<scale_rule::floor>(in, how, nc::float8_e8m0fnu(1));
  mxfp4::quantize<scale_rule::even>(in, how);
  mxfp4::quantize<scale_rule::rceil>(in);
  mxfp4::quantize<scale_rule::ceil>(in);
  mxfp4::quantize<scale_rule::search>(in);

  constexpr tensor_scale half = tensor_scale::divisor(2.0f);
  static_assert(half.value == 2 && half.divides && !tensor_scale::multiplier(2.0f).divides);
  GIVES(tensor_scale, tensor_scale::multiplier_for(1.0f));
  GIVES(tensor_scale, tensor_scale::divisor_for(1.0f));

  using nvfp4 = nc::nvfp4_block;
  using several = nc::packed<nc::float4_e2m1fn, 16>;
  static_assert(std::is_trivial_v<nvfp4> && nvfp4::length == 16);
  nvfp4::quantize(in, half).dequantize(out, half);
  nvfp4::quantize<scale_rule::max>(in, half, how, nc::float8_e4m3fn(1));
  nvfp4::quantize<scale_rule::search>(in, half, how);
  GIVES(several, nvfp4::elements);
  GIVES(nc::float8_e4m3fn, nvfp4::scale);
}

void types(const float* in, float* out) {
  float_types<nc::tf32, nc::float16, nc::bfloat16, nc::float8_e3m4, nc::float8_e4m3,
              nc::float8_e4m3b11fnuz, nc::float8_e4m3fn, nc::float8_e4m3fnuz, nc::float8_e5m2,
              nc::float8_e5m2fnuz, nc::float8_e5m3fnu, nc::float8_e8m0fnu, nc::float6_e2m3fn,
              nc::float6_e3m2fn, nc::float4_e2m1fn>(in, out);

  using int4 = nc::integer_subbyte<4>;
  static_assert(int4::kBits == 4 && int4::kSigned && int4::kMask == 15 && int4::T(int4(-3)) == -3);
  any_type(int4(1), in, out);
  any_type(nc::integer_subbyte<3, false>(1u), in, out);

  twelve_limits<nc::float16>();
  twelve_limits<float>();
  twelve_limits<double>();
  twelve_limits<int>();
  twelve_limits<unsigned char>();
}
