// narrowcast's number types for host and device, with the same bits as the Rust library.
// C++17, for g++, clang, nvcc, NVRTC, hipcc and hipRTC. It needs no header of CUDA's or HIP's.
//
//   narrowcast::float8_e4m3fn x(0.3f);                                    // 0.3125
//   auto y = narrowcast::float4_e2m1fn::convert(x, narrowcast::cast{narrowcast::rounding::to_odd});
//
// Names in `detail`, the arguments of `floating`, and the macros are internal, and may change.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef NARROWCAST_CUH
#define NARROWCAST_CUH

// ---- The three platforms: the host, CUDA and HIP ----

// NARROWCAST_CUDA and NARROWCAST_HIP name the language. A compiler of either reads a file once for
// the host and once for each GPU, and only the passes for a GPU define the name with _DEVICE.
#if defined(__HIP__)
#define NARROWCAST_HIP
#ifdef __HIP_DEVICE_COMPILE__
#define NARROWCAST_HIP_DEVICE
#endif
// Spelled out, because the macros for these come with HIP's headers.
#define NARROWCAST_FUNCTION __attribute__((host, device, always_inline)) inline
#elif defined(__CUDACC__)
#define NARROWCAST_CUDA
#ifdef __CUDA_ARCH__
#define NARROWCAST_CUDA_DEVICE
#endif
#define NARROWCAST_FUNCTION __host__ __device__ __forceinline__
#else
#define NARROWCAST_FUNCTION inline
#endif

// NVRTC and hipRTC have no standard library.
#if !defined(__CUDACC_RTC__) && !defined(__HIPCC_RTC__)
#define NARROWCAST_HAS_STD
#include <cmath>
#include <cstring>
#include <istream>
#include <limits>
#include <locale>
#include <string>
#endif

#ifdef NARROWCAST_CUDA
#if __has_include(<cuda/std/limits>)
#define NARROWCAST_HAS_CUDA_STD
#include <cuda/std/limits>
#endif
#endif

// Without this, which came with g++ 11 and clang 9, conversions are not constant expressions. nvcc
// asks the host's compiler, so before version 12 its answer is not to be trusted.
#ifdef __has_builtin
#if __has_builtin(__builtin_bit_cast) && (!defined(__NVCC__) || __CUDACC_VER_MAJOR__ >= 12)
#define NARROWCAST_HAS_BIT_CAST
#endif
#endif

// CUDA and HIP give their halves the same name.
struct __half;

// ---- How to convert ----

namespace narrowcast {

enum class rounding {
  ties_to_even,
  ties_to_away,
  toward_zero,
  toward_positive,
  toward_negative,
  to_odd,
  stochastic
};

// What becomes of a value outside a float format's range. Integers always clamp.
enum class overflow { non_finite, saturate };

// How to convert. Only stochastic rounding reads the seed and the element's index.
struct cast {
  rounding mode = rounding::ties_to_even;
  overflow policy = overflow::non_finite;
  unsigned long long seed = 0;
  unsigned long long index = 0;

  // Adds to the index, wrapping.
  NARROWCAST_FUNCTION constexpr cast at(unsigned long long offset) const {
    return {mode, policy, seed, index + offset};
  }
};

}  // namespace narrowcast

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

// ---- The random bits of stochastic rounding ----

namespace narrowcast::detail {

NARROWCAST_FUNCTION constexpr u64 split_mix(u64 z) {
  z += 0x9E3779B97F4A7C15;
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
  z = (z ^ z >> 27) * 0x94D049BB133111EB;
  return z ^ z >> 31;
}

// All the indices that share their upper half have one key.
NARROWCAST_FUNCTION constexpr u64 noise_key(u64 seed, u64 index) {
  return split_mix(split_mix(seed) ^ index >> 32);
}

// A uniform integer below 2^24.
NARROWCAST_FUNCTION constexpr u32 noise(u64 key, u64 index) {
  u32 x = u32(index) * 0x9E3779B9 + u32(key);
  x = (x ^ x >> 16) * 0x7FEB352D + u32(key >> 32);
  return (x ^ x >> 15) * 0x846CA68B >> 8;
}

}  // namespace narrowcast::detail

// ---- Exact values, and the one place that decides a direction ----

namespace narrowcast::detail {

// A cast as it applies to one element.
struct rule {
  rounding mode = rounding::ties_to_even;
  overflow policy = overflow::non_finite;
  u32 sample = 0;
};

NARROWCAST_FUNCTION constexpr rule rule_of(cast how) {
  bool random = how.mode == rounding::stochastic;
  return {how.mode, how.policy, random ? noise(noise_key(how.seed, how.index), how.index) : 0};
}

enum class kind { zero, finite, infinite, nan };

// The top bit of a finite value's significand is set, and is worth 2^exponent.
template <class Word> struct exact {
  bool negative;
  kind what;
  Word significand = 0;
  int exponent = 0;
};

// ±integer × 2^scale.
template <class Word>
NARROWCAST_FUNCTION constexpr exact<Word> scaled(bool negative, Word integer, int scale) {
  if (integer == 0) return {negative, kind::zero};
  int exponent = scale + 8 * int(sizeof(Word)) - 1;
  for (int shift = 4 * sizeof(Word); shift > 0; shift /= 2) {
    if (integer >> (8 * sizeof(Word) - shift) == 0) integer <<= shift, exponent -= shift;
  }
  return {negative, kind::finite, integer, exponent};
}

template <class Word> NARROWCAST_FUNCTION constexpr exact<u64> widened(exact<Word> x) {
  return {x.negative, x.what, u64(x.significand) << (64 - 8 * sizeof(Word)), x.exponent};
}

// Rounds a finite value's significand / 2^shift to an integer. The shift is at least 1.
template <class Word>
NARROWCAST_FUNCTION constexpr Word round_to_integer(exact<Word> x, int shift, rule how) {
  // The fraction is in units of 2^-32. Its lowest bit stands for anything shifted past it.
  Word integer = 0;
  u32 fraction = 0;
  if constexpr (sizeof(Word) == 4) {
    u64 both = u64(x.significand) << 32 >> (shift < 63 ? shift : 63);
    integer = u32(both >> 32), fraction = u32(both);
  } else {
    u64 rest = shift <= 64 ? x.significand << (64 - shift)
                           : x.significand >> (shift < 127 ? shift - 64 : 63) | 1;
    integer = shift < 64 ? x.significand >> shift : 0;
    fraction = u32(rest >> 32) | (u32(rest) != 0);
  }
  constexpr u32 half = 0x80000000;
  u32 odd = u32(integer) & 1;
  switch (how.mode) {
    case rounding::ties_to_even: return integer + (fraction > half - odd);
    case rounding::ties_to_away: return integer + (fraction >= half);
    case rounding::toward_positive: return integer + (fraction != 0 && !x.negative);
    case rounding::toward_negative: return integer + (fraction != 0 && x.negative);
    case rounding::to_odd: return integer | (fraction != 0);
    case rounding::stochastic: return integer + (how.sample < fraction >> 8);
    default: return integer;
  }
}

}  // namespace narrowcast::detail

// ---- Formats: each decodes a code exactly, and rounds an exact value to a code ----

namespace narrowcast::detail {

enum class specials { ieee, nan_all_ones, nan_negative_zero, none };

// A code's magnitude is its exponent and mantissa fields, which count up with the absolute value.
template <bool Signed, int ExponentBits, int MantissaBits, int PaddingBits, int Bias,
          specials Specials, bool HasZero>
struct float_format {
  static constexpr int bits = Signed + ExponentBits + MantissaBits + PaddingBits;
  using word = either<bits <= 32, u32, u64>;

  static constexpr int mantissa_bits = MantissaBits, bias = Bias;
  static constexpr bool is_float = true, is_signed = Signed, has_zero = HasZero;
  static constexpr bool has_infinity = Specials == specials::ieee;
  static constexpr bool has_nan = Specials != specials::none;
  static constexpr bool has_negative_zero = Signed && Specials != specials::nan_negative_zero;

  static constexpr word sign_mask = word(Signed) << (bits - 1);
  static constexpr word one_binade = word(1) << MantissaBits;
  static constexpr word magnitude_mask =
      ~word(0) >> (8 * sizeof(word) - ExponentBits - MantissaBits);
  static constexpr word smallest_normal = HasZero ? one_binade : 0;
  static constexpr word largest =
      magnitude_mask - (has_infinity ? one_binade : Specials == specials::nan_all_ones);
  static constexpr int min_exponent = HasZero - Bias;
  static constexpr int max_exponent = int(largest >> MantissaBits) - Bias;

  NARROWCAST_FUNCTION static constexpr word magnitude(word code) {
    return code >> PaddingBits & magnitude_mask;
  }

  // Drops a sign that the format cannot give this magnitude.
  NARROWCAST_FUNCTION static constexpr word code(bool negative, word magnitude) {
    return magnitude << PaddingBits |
           (negative && (has_negative_zero || magnitude) ? sign_mask : 0);
  }

  // The usual quiet NaN, or else the largest value.
  NARROWCAST_FUNCTION static constexpr word nan(bool negative) {
    if (Specials == specials::nan_negative_zero) return sign_mask;
    if (!has_nan) return code(false, largest);
    return code(negative, (largest + 1) | (has_infinity ? one_binade / 2 : 0));
  }

  NARROWCAST_FUNCTION static constexpr word overflowed(bool negative, overflow policy) {
    if (policy == overflow::saturate || !has_nan) return code(negative, largest);
    return has_infinity ? code(negative, largest + 1) : nan(negative);
  }

  NARROWCAST_FUNCTION static constexpr exact<word> decode(word code) {
    bool negative = code & sign_mask;
    word fields = magnitude(code), mantissa = fields & (one_binade - 1);
    if (fields > largest) {
      return {negative, has_infinity && fields == largest + 1 ? kind::infinite : kind::nan};
    }
    if (!HasZero || fields >= one_binade) {
      word significand = (one_binade | mantissa) << (8 * sizeof(word) - 1 - MantissaBits);
      return {negative, kind::finite, significand, int(fields >> MantissaBits) - Bias};
    }
    // The sign bit is what makes this code NaN, so it is no sign.
    if (negative && !has_negative_zero && mantissa == 0) return {false, kind::nan};
    return scaled(negative, mantissa, min_exponent - MantissaBits);
  }

  template <class Word> NARROWCAST_FUNCTION static constexpr word round(exact<Word> x, rule how) {
    if constexpr (sizeof(Word) < sizeof(word)) {
      return round(widened(x), how);
    } else {
      if (x.what == kind::nan) return nan(x.negative);
      if (x.what == kind::zero && HasZero) return code(x.negative, 0);
      if (x.what == kind::zero || (x.negative && !Signed)) {
        return has_nan && how.policy == overflow::non_finite ? nan(false) : 0;
      }
      if (x.what == kind::infinite) return overflowed(x.negative, how.policy);
      if (x.exponent < min_exponent && !HasZero) return 0;

      // Subnormals share the step of the lowest binade.
      int binade = x.exponent < min_exponent ? min_exponent : x.exponent;
      int shift = 8 * int(sizeof(Word)) - 1 - MantissaBits + (binade - x.exponent);
      // The integer's leading bit adds one to the exponent field, and a carry adds two.
      word integer = word(round_to_integer(x, shift, how));
      word fields = (word(binade + Bias) << MantissaBits) + integer - one_binade;
      if (x.exponent <= max_exponent && fields <= largest) return code(x.negative, fields);

      rounding inward = x.negative ? rounding::toward_positive : rounding::toward_negative;
      bool stays_finite =
          how.mode == inward || how.mode == rounding::toward_zero || how.mode == rounding::to_odd;
      return overflowed(x.negative, stays_finite ? overflow::saturate : how.policy);
    }
  }
};

template <int Bits, bool Signed> struct integer_format {
  static_assert(Bits >= 1 && Bits <= 16);
  using word = u32;
  static constexpr int bits = Bits;
  static constexpr bool is_float = false, has_infinity = false, has_nan = false;
  static constexpr u32 mask = (1u << Bits) - 1, largest = mask >> Signed;

  NARROWCAST_FUNCTION static constexpr int value(u32 code) {
    return int(code & mask) - ((code & mask) > largest ? 1 << Bits : 0);
  }

  template <class Word> NARROWCAST_FUNCTION static constexpr u32 round(exact<Word> x, rule how) {
    if (x.what == kind::zero || x.what == kind::nan) return 0;
    u32 magnitude = !x.negative ? largest : Signed ? largest + 1 : 0;
    if (x.what == kind::finite && x.exponent < Bits) {
      u32 integer = u32(round_to_integer(x, 8 * int(sizeof(Word)) - 1 - x.exponent, how));
      magnitude = integer < magnitude ? integer : magnitude;
    }
    return (x.negative ? 0 - magnitude : magnitude) & mask;
  }
};

using single_format = float_format<true, 8, 23, 0, 127, specials::ieee, true>;
using double_format = float_format<true, 11, 52, 0, 1023, specials::ieee, true>;

}  // namespace narrowcast::detail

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

// ---- Correctly rounded operations, which neither fast math nor contraction may change ----

namespace narrowcast::detail {

#ifdef NARROWCAST_CUDA_DEVICE

// An instruction that names its rounding is never fused. Intrinsics such as __fmul_rn name it too,
// but --ftz=true makes them flush subnormals.
#define NARROWCAST_OPERATION(name, instruction)                             \
  NARROWCAST_FUNCTION float name(float a, float b) {                        \
    float result;                                                           \
    asm(instruction ".rn.f32 %0, %1, %2;" : "=f"(result) : "f"(a), "f"(b)); \
    return result;                                                          \
  }                                                                         \
  NARROWCAST_FUNCTION double name(double a, double b) {                     \
    double result;                                                          \
    asm(instruction ".rn.f64 %0, %1, %2;" : "=d"(result) : "d"(a), "d"(b)); \
    return result;                                                          \
  }
NARROWCAST_OPERATION(add, "add")
NARROWCAST_OPERATION(subtract, "sub")
NARROWCAST_OPERATION(multiply, "mul")
NARROWCAST_OPERATION(divide, "div")
#undef NARROWCAST_OPERATION

NARROWCAST_FUNCTION double square_root(double x) { return __dsqrt_rn(x); }

#else

// The constraint that names a register for floats.
#if defined(NARROWCAST_HIP_DEVICE)
#define NARROWCAST_REGISTER "+v"
#elif defined(__GNUC__) && defined(__x86_64__)
#define NARROWCAST_REGISTER "+x"
#elif defined(__GNUC__) && defined(__aarch64__)
#define NARROWCAST_REGISTER "+w"
#endif

// Returns x, and hides from the optimiser where it came from. An operation whose operands and
// result are all hidden cannot be fused or reordered with another. A pragma would not do, because
// -ffp-contract=fast overrides it.
template <class Float> NARROWCAST_FUNCTION Float hidden(Float x) {
#ifdef NARROWCAST_REGISTER
  // Volatile, or two divisions could be seen to share a divisor, and use its reciprocal.
  asm volatile("" : NARROWCAST_REGISTER(x));
  return x;
#else
  volatile Float stored = x;
  return stored;
#endif
}
#undef NARROWCAST_REGISTER

#define NARROWCAST_OPERATION(name, sign)                                                        \
  NARROWCAST_FUNCTION float name(float a, float b) { return hidden(hidden(a) sign hidden(b)); } \
  NARROWCAST_FUNCTION double name(double a, double b) { return hidden(hidden(a) sign hidden(b)); }
NARROWCAST_OPERATION(add, +)
NARROWCAST_OPERATION(subtract, -)
NARROWCAST_OPERATION(multiply, *)

#ifdef NARROWCAST_HIP_DEVICE
// Two of clang's flags approximate a float's division, and no pragma undoes them on this target.
// The worst that they do to a double's is to lose its last bit, which no narrower format sees, and
// its infinities and zeros, which the fix-up restores.
NARROWCAST_FUNCTION double divide(double a, double b) {
  return __builtin_amdgcn_div_fixup(hidden(hidden(a) / hidden(b)), b, a);
}
NARROWCAST_FUNCTION float divide(float a, float b) {
  return hidden(float(divide(double(a), double(b))));
}
NARROWCAST_FUNCTION double square_root(double x) { return hidden(__builtin_sqrt(hidden(x))); }
#else
NARROWCAST_OPERATION(divide, /)
NARROWCAST_FUNCTION double square_root(double x) { return hidden(std::sqrt(hidden(x))); }
#endif
#undef NARROWCAST_OPERATION

#endif

}  // namespace narrowcast::detail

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

// ---- The formats by name ----

namespace narrowcast {

// The formats: sign, exponent bits, mantissa bits, padding bits, bias, special codes, zero.
// BEGIN GENERATED from the Rust formats
// clang-format off
using tf32 = floating<
    detail::float_format<true, 8, 10, 13, 127, detail::specials::ieee, true>>;
using float16 = floating<
    detail::float_format<true, 5, 10, 0, 15, detail::specials::ieee, true>>;
using bfloat16 = floating<
    detail::float_format<true, 8, 7, 0, 127, detail::specials::ieee, true>>;
using float8_e3m4 = floating<
    detail::float_format<true, 3, 4, 0, 3, detail::specials::ieee, true>>;
using float8_e4m3 = floating<
    detail::float_format<true, 4, 3, 0, 7, detail::specials::ieee, true>>;
using float8_e4m3b11fnuz = floating<
    detail::float_format<true, 4, 3, 0, 11, detail::specials::nan_negative_zero, true>>;
using float8_e4m3fn = floating<
    detail::float_format<true, 4, 3, 0, 7, detail::specials::nan_all_ones, true>>;
using float8_e4m3fnuz = floating<
    detail::float_format<true, 4, 3, 0, 8, detail::specials::nan_negative_zero, true>>;
using float8_e5m2 = floating<
    detail::float_format<true, 5, 2, 0, 15, detail::specials::ieee, true>>;
using float8_e5m2fnuz = floating<
    detail::float_format<true, 5, 2, 0, 16, detail::specials::nan_negative_zero, true>>;
using float8_e5m3fnu = floating<
    detail::float_format<false, 5, 3, 0, 15, detail::specials::nan_all_ones, true>>;
using float8_e8m0fnu = floating<
    detail::float_format<false, 8, 0, 0, 127, detail::specials::nan_all_ones, false>>;
using float6_e2m3fn = floating<
    detail::float_format<true, 2, 3, 0, 1, detail::specials::none, true>>;
using float6_e3m2fn = floating<
    detail::float_format<true, 3, 2, 0, 3, detail::specials::none, true>>;
using float4_e2m1fn = floating<
    detail::float_format<true, 2, 1, 0, 1, detail::specials::none, true>>;
// clang-format on
// END GENERATED

}  // namespace narrowcast

// ---- The vendors' types ----

// They are only declared, so their headers can come before this one, after it, or not at all. Ports
// often define one vendor's names as aliases of the other's, so only one set is declared.
#define NARROWCAST_PAIR(Theirs, Ours)                     \
  template <> struct narrowcast::detail::vendor<Theirs> { \
    using twin = narrowcast::Ours;                        \
  };
#define NARROWCAST_VENDOR(Theirs, Ours) \
  struct Theirs;                        \
  NARROWCAST_PAIR(Theirs, Ours)

NARROWCAST_PAIR(__half, float16)

#if defined(NARROWCAST_HIP) || defined(__HIP_PLATFORM_AMD__)
NARROWCAST_VENDOR(__hip_bfloat16, bfloat16)
NARROWCAST_VENDOR(__hip_fp8_e4m3, float8_e4m3fn)
NARROWCAST_VENDOR(__hip_fp8_e5m2, float8_e5m2)
NARROWCAST_VENDOR(__hip_fp8_e4m3_fnuz, float8_e4m3fnuz)
NARROWCAST_VENDOR(__hip_fp8_e5m2_fnuz, float8_e5m2fnuz)
NARROWCAST_VENDOR(__hip_fp6_e2m3, float6_e2m3fn)
NARROWCAST_VENDOR(__hip_fp6_e3m2, float6_e3m2fn)
NARROWCAST_VENDOR(__hip_fp4_e2m1, float4_e2m1fn)
#else
NARROWCAST_VENDOR(__nv_bfloat16, bfloat16)
NARROWCAST_VENDOR(__nv_fp8_e4m3, float8_e4m3fn)
NARROWCAST_VENDOR(__nv_fp8_e5m2, float8_e5m2)
NARROWCAST_VENDOR(__nv_fp8_e8m0, float8_e8m0fnu)
NARROWCAST_VENDOR(__nv_fp8_ue5m3, float8_e5m3fnu)
NARROWCAST_VENDOR(__nv_fp6_e2m3, float6_e2m3fn)
NARROWCAST_VENDOR(__nv_fp6_e3m2, float6_e3m2fn)
NARROWCAST_VENDOR(__nv_fp4_e2m1, float4_e2m1fn)
#endif

#ifdef NARROWCAST_HIP
// For other compilers, HIP's header makes this name a typedef.
NARROWCAST_VENDOR(hip_bfloat16, bfloat16)
// Composable Kernel's 16-bit floats are clang's own.
NARROWCAST_PAIR(_Float16, float16)
#if __clang_major__ >= 17
NARROWCAST_PAIR(__bf16, bfloat16)
#endif
#endif

#undef NARROWCAST_VENDOR
#undef NARROWCAST_PAIR

// ---- The functions of <cmath>, by their qualified names ----

namespace narrowcast {

// The types define these as friends, which only an unqualified call finds. Each template here makes
// that call, and does not call itself, because a friend that is no template is the better match.
#define NARROWCAST_QUALIFIED(name)                                                      \
  template <class Format> NARROWCAST_FUNCTION constexpr auto name(floating<Format> x) { \
    return name(x);                                                                     \
  }                                                                                     \
  template <class Format>                                                               \
  NARROWCAST_FUNCTION constexpr auto name(detail::widened_float<Format> x) {            \
    return name(x);                                                                     \
  }
NARROWCAST_QUALIFIED(signbit)
NARROWCAST_QUALIFIED(isnan)
NARROWCAST_QUALIFIED(isinf)
NARROWCAST_QUALIFIED(isfinite)
NARROWCAST_QUALIFIED(isnormal)
NARROWCAST_QUALIFIED(fpclassify)
NARROWCAST_QUALIFIED(abs)
NARROWCAST_QUALIFIED(sqrt)
#undef NARROWCAST_QUALIFIED

#define NARROWCAST_QUALIFIED(Magnitude, Sign)                                           \
  template <class Format>                                                               \
  NARROWCAST_FUNCTION constexpr auto copysign(Magnitude<Format> x, Sign<Format> sign) { \
    return copysign(x, sign);                                                           \
  }
NARROWCAST_QUALIFIED(floating, floating)
NARROWCAST_QUALIFIED(floating, detail::widened_float)
NARROWCAST_QUALIFIED(detail::widened_float, floating)
NARROWCAST_QUALIFIED(detail::widened_float, detail::widened_float)
#undef NARROWCAST_QUALIFIED

}  // namespace narrowcast

// ---- Limits, as Composable Kernel has them ----

namespace narrowcast {

// The twelve limits of Composable Kernel's numeric<T>. Ours come first, and a limit that one of
// them lacks does not compile.
template <class T> struct numeric;

template <class Format> struct numeric<floating<Format>> {
 private:
  using T = floating<Format>;

  NARROWCAST_FUNCTION static constexpr T positive(typename Format::word magnitude) {
    return T::bitcast(typename T::Storage(Format::code(false, magnitude)));
  }
  NARROWCAST_FUNCTION static constexpr T nearest(detail::u64 integer, int scale) {
    return T::bitcast(
        typename T::Storage(Format::round(detail::scaled(false, integer, scale), {})));
  }

 public:
  // The smallest positive normal value.
  NARROWCAST_FUNCTION static constexpr T min() { return positive(Format::smallest_normal); }
  NARROWCAST_FUNCTION static constexpr T lowest() {
    return Format::is_signed ? -max() : positive(0);
  }
  NARROWCAST_FUNCTION static constexpr T max() { return positive(Format::largest); }
  NARROWCAST_FUNCTION static constexpr T epsilon() { return nearest(1, -Format::mantissa_bits); }
  NARROWCAST_FUNCTION static constexpr T round_error() { return nearest(1, -1); }
  NARROWCAST_FUNCTION static constexpr T denorm_min() { return positive(Format::has_zero); }
  NARROWCAST_FUNCTION static constexpr T log2e() { return nearest(0xB8AA3B295C17F0BB, -63); }
  NARROWCAST_FUNCTION static constexpr T one() { return nearest(1, 0); }
  NARROWCAST_FUNCTION static constexpr T zero() {
    static_assert(Format::has_zero, "this type has no zero");
    return positive(0);
  }
  NARROWCAST_FUNCTION static constexpr T infinity() {
    static_assert(Format::has_infinity, "this type has no infinity");
    return positive(Format::largest + 1);
  }
  NARROWCAST_FUNCTION static constexpr T quiet_NaN() {
    static_assert(Format::has_nan, "this type has no NaN");
    return T::bitcast(typename T::Storage(Format::nan(false)));
  }
  NARROWCAST_FUNCTION static constexpr T signaling_NaN() {
    static_assert(Format::has_infinity, "this type has no signalling NaN");
    return positive((Format::largest + 1) | Format::one_binade / 4);
  }
};

template <int Bits, bool Signed> struct numeric<integer_subbyte<Bits, Signed>> {
 private:
  using T = integer_subbyte<Bits, Signed>;

 public:
  NARROWCAST_FUNCTION static constexpr T min() { return lowest(); }
  NARROWCAST_FUNCTION static constexpr T lowest() { return T::format::largest + 1; }
  NARROWCAST_FUNCTION static constexpr T max() { return T::format::largest; }
  NARROWCAST_FUNCTION static constexpr T epsilon() { return 0; }
  NARROWCAST_FUNCTION static constexpr T round_error() { return 0; }
  NARROWCAST_FUNCTION static constexpr T denorm_min() { return 0; }
  NARROWCAST_FUNCTION static constexpr T log2e() { return 0; }
  NARROWCAST_FUNCTION static constexpr T zero() { return 0; }
  NARROWCAST_FUNCTION static constexpr T one() {
    static_assert(T::format::largest >= 1, "this type has no one");
    return 1;
  }
};

namespace detail {

// The limits of a float type that has the same codes as `Twin`.
template <class T, class Twin> struct twin_numeric {
#define NARROWCAST_LIMIT(name)                         \
  NARROWCAST_FUNCTION static constexpr T name() {      \
    return bit_cast<T>(numeric<Twin>::name().storage); \
  }
  NARROWCAST_LIMIT(min)
  NARROWCAST_LIMIT(lowest)
  NARROWCAST_LIMIT(max)
  NARROWCAST_LIMIT(epsilon)
  NARROWCAST_LIMIT(round_error)
  NARROWCAST_LIMIT(denorm_min)
  NARROWCAST_LIMIT(log2e)
  NARROWCAST_LIMIT(one)
  NARROWCAST_LIMIT(zero)
  NARROWCAST_LIMIT(infinity)
  NARROWCAST_LIMIT(quiet_NaN)
  NARROWCAST_LIMIT(signaling_NaN)
#undef NARROWCAST_LIMIT
};

// The integers of C++. As in Composable Kernel, a limit that only floats have is 0.
template <class T, class = void> struct other_numeric {
  static_assert(sizeof(T() % T(1)) <= sizeof(u64), "numeric<T> knows no such type");

  NARROWCAST_FUNCTION static constexpr T min() { return lowest(); }
  NARROWCAST_FUNCTION static constexpr T lowest() { return is_signed ? T(~u64(max())) : T(0); }
  NARROWCAST_FUNCTION static constexpr T max() {
    return T(~u64(0) >> (64 - 8 * sizeof(T) + is_signed));
  }
  NARROWCAST_FUNCTION static constexpr T epsilon() { return 0; }
  NARROWCAST_FUNCTION static constexpr T round_error() { return 0; }
  NARROWCAST_FUNCTION static constexpr T denorm_min() { return 0; }
  NARROWCAST_FUNCTION static constexpr T log2e() { return 0; }
  NARROWCAST_FUNCTION static constexpr T one() { return 1; }
  NARROWCAST_FUNCTION static constexpr T zero() { return 0; }
  NARROWCAST_FUNCTION static constexpr T infinity() { return 0; }
  NARROWCAST_FUNCTION static constexpr T quiet_NaN() { return 0; }
  NARROWCAST_FUNCTION static constexpr T signaling_NaN() { return 0; }

 private:
  static constexpr bool is_signed = T(-1) < T(1);
};

template <class T> struct other_numeric<const T> : numeric<T> {};
template <> struct other_numeric<float> : twin_numeric<float, floating<single_format>> {};
template <> struct other_numeric<double> : twin_numeric<double, floating<double_format>> {};
template <class T>
struct other_numeric<T, only_if<sizeof(twin<T>) != 0>> : twin_numeric<T, twin<T>> {};

#ifdef NARROWCAST_HAS_STD
// For the host alone: no GPU has this type.
template <> struct other_numeric<long double> : std::numeric_limits<long double> {
  static constexpr long double log2e() { return 1.442695040888963407359924681001892137L; }
  static constexpr long double one() { return 1; }
  static constexpr long double zero() { return 0; }
};
#endif

}  // namespace detail

// The types of C++, and the vendors'.
template <class T> struct numeric : detail::other_numeric<T> {};

}  // namespace narrowcast

// ---- Limits, as the standard library has them ----

namespace narrowcast::detail {

// The largest n for which 10^n is at most x, where x is at least 1.
NARROWCAST_FUNCTION constexpr int floor_log10(double x) {
  return x < 10 ? 0 : 1 + floor_log10(x / 10);
}

// x × 2^exponent, for an exponent that is not negative.
NARROWCAST_FUNCTION constexpr double doubled(double x, int exponent) {
  for (int i = 0; i < exponent; i++) x *= 2;
  return x;
}

// The members of numeric_limits. `Base` is a library's own for float or int, which gives those that
// all such types share, and its enumerations.
template <class T, class Base> struct standard_limits : Base {
  NARROWCAST_FUNCTION static constexpr T min() noexcept { return numeric<T>::min(); }
  NARROWCAST_FUNCTION static constexpr T lowest() noexcept { return numeric<T>::lowest(); }
  NARROWCAST_FUNCTION static constexpr T max() noexcept { return numeric<T>::max(); }
  NARROWCAST_FUNCTION static constexpr T epsilon() noexcept { return numeric<T>::epsilon(); }
  NARROWCAST_FUNCTION static constexpr T round_error() noexcept {
    return numeric<T>::round_error();
  }
  NARROWCAST_FUNCTION static constexpr T denorm_min() noexcept { return numeric<T>::denorm_min(); }

  // Generic code names these in branches that it does not take, so they must always compile.
  NARROWCAST_FUNCTION static constexpr T infinity() noexcept {
    if constexpr (T::format::has_infinity) return numeric<T>::infinity();
    else return T{};
  }
  NARROWCAST_FUNCTION static constexpr T quiet_NaN() noexcept {
    if constexpr (T::format::has_nan) return numeric<T>::quiet_NaN();
    else return T{};
  }
  NARROWCAST_FUNCTION static constexpr T signaling_NaN() noexcept {
    if constexpr (T::format::has_infinity) return numeric<T>::signaling_NaN();
    else return T{};
  }
};

template <class Format, class Base> struct float_limits : standard_limits<floating<Format>, Base> {
  static constexpr bool is_signed = Format::is_signed;
  static constexpr bool has_infinity = Format::has_infinity;
  static constexpr bool has_quiet_NaN = Format::has_nan;
  static constexpr bool has_signaling_NaN = Format::has_infinity;
  // The one of IEEE 754's interchange formats that is among these types.
  static constexpr bool is_iec559 = Format::bits == 16 && Format::mantissa_bits == 10;
  // denorm_present is 1, and denorm_absent 0.
  static constexpr auto has_denorm = decltype(Base::has_denorm)(Format::has_zero);

  static constexpr int digits = Format::mantissa_bits + 1;
  static constexpr int digits10 = floor_log10(doubled(1, digits - 1));
  static constexpr int max_digits10 = floor_log10(doubled(1, digits)) + 2;
  static constexpr int min_exponent = Format::min_exponent + 1;
  static constexpr int max_exponent = Format::max_exponent + 1;
  static constexpr int min_exponent10 = -floor_log10(doubled(1, -Format::min_exponent));
  static constexpr int max_exponent10 = floor_log10(doubled(
      1 + double(Format::largest % Format::one_binade) / Format::one_binade, Format::max_exponent));
};

template <int Bits, bool Signed, class Base>
struct integer_limits : standard_limits<integer_subbyte<Bits, Signed>, Base> {
  static constexpr bool is_signed = Signed;
  // The constructors wrap.
  static constexpr bool is_modulo = true;
  static constexpr int digits = Bits - Signed;
  static constexpr int digits10 = floor_log10(doubled(1, digits));
};

}  // namespace narrowcast::detail

// Without these, numeric_limits would give 0 for every limit.
#define NARROWCAST_LIMITS(library)                                                          \
  template <class Format>                                                                   \
  class library::numeric_limits<narrowcast::floating<Format>>                               \
      : public narrowcast::detail::float_limits<Format, library::numeric_limits<float>> {}; \
  template <class Format>                                                                   \
  class library::numeric_limits<narrowcast::detail::widened_float<Format>>                  \
      : public library::numeric_limits<float> {};                                           \
  template <int Bits, bool Signed>                                                          \
  class library::numeric_limits<narrowcast::integer_subbyte<Bits, Signed>>                  \
      : public narrowcast::detail::integer_limits<Bits, Signed, library::numeric_limits<int>> {};
#ifdef NARROWCAST_HAS_STD
NARROWCAST_LIMITS(std)
#endif
#ifdef NARROWCAST_HAS_CUDA_STD
NARROWCAST_LIMITS(cuda::std)
#endif
#undef NARROWCAST_LIMITS

// ---- std::hash ----

#ifdef NARROWCAST_HAS_STD

template <class Format> struct std::hash<narrowcast::floating<Format>> {
  // The two zeros are equal, so they must hash alike.
  std::size_t operator()(narrowcast::floating<Format> x) const noexcept {
    return bool(x) ? x.storage : 0;
  }
};

template <int Bits, bool Signed> struct std::hash<narrowcast::integer_subbyte<Bits, Signed>> {
  std::size_t operator()(narrowcast::integer_subbyte<Bits, Signed> x) const noexcept {
    return x.storage;
  }
};

#endif

// ---- Reading from a stream. Writing needs nothing: the types convert to float and to int ----

#ifdef NARROWCAST_HAS_STD

namespace narrowcast::detail {

// The magnitude 0.digits × 10^point. It is kept exact, because a decimal that went through a double
// would be rounded twice.
struct decimal {
  // The values 0 to 9, and not their characters. The first is not 0.
  std::string digits;
  long long point = 0;

  // Divides by 2. The value is not zero.
  void halve() {
    int remainder = 0;
    for (char& digit : digits) {
      int dividend = 10 * remainder + digit;
      digit = char(dividend / 2), remainder = dividend % 2;
    }
    if (remainder != 0) digits.push_back(5);
    if (digits[0] == 0) digits.erase(0, 1), point--;
  }

  // Doubles a value whose point is 0, and takes away its integer part.
  u32 next_bit() {
    int carry = 0;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
      int product = 2 * *digit + carry;
      *digit = char(product % 10), carry = product / 10;
    }
    return u32(carry);
  }
};

// The leading 32 bits, of which the lowest stands for all that follow.
inline exact<u32> binary_of(bool negative, decimal x) {
  if (x.digits.empty()) return {negative, kind::zero};
  // Every format lies well within 10^±50, so all values beyond that round alike.
  x.point = x.point < -50 ? -50 : x.point > 50 ? 50 : x.point;

  int scale = 0;
  for (; x.point > 0; scale++) x.halve();
  x.digits.insert(0, std::size_t(-x.point), '\0');
  u32 integer = 0;
  for (; integer >> 31 == 0; scale--) integer = integer << 1 | x.next_bit();
  bool inexact = x.digits.find_first_not_of('\0') != std::string::npos;
  return scaled(negative, integer | inexact, scale);
}

// Reads the parts of a number. Each function takes only the characters that belong to its part.
template <class Char, class Traits> class scanner {
 public:
  explicit scanner(std::basic_istream<Char, Traits>& source)
      : stream(source),
        characters(std::use_facet<std::ctype<Char>>(source.getloc())),
        punctuation(std::use_facet<std::numpunct<Char>>(source.getloc())) {}

  // Returns whether there was a number.
  bool number(exact<u32>& x) {
    bool negative = sign();
    if (take('i')) {
      x = {negative, kind::infinite};
      return take("nf") && (!take('i') || take("nity"));
    }
    if (take('n')) {
      x = {negative, kind::nan};
      return take("an");
    }
    decimal magnitude;
    if (!significand(magnitude) || (take('e') && !exponent(magnitude))) return false;
    x = binary_of(negative, magnitude);
    return true;
  }

 private:
  bool sign() { return !take('+') && take('-'); }

  bool significand(decimal& x) {
    bool found = false;
    for (char digit; take_digit(digit); found = true) {
      if (digit != 0 || !x.digits.empty()) x.digits.push_back(digit), x.point++;
      if (!punctuation.grouping().empty()) take_exactly(punctuation.thousands_sep());
    }
    if (!take_exactly(punctuation.decimal_point())) return found;
    for (char digit; take_digit(digit); found = true) {
      if (digit != 0 || !x.digits.empty()) x.digits.push_back(digit);
      else x.point--;
    }
    return found;
  }

  bool exponent(decimal& x) {
    bool negative = sign(), found = false;
    long long power = 0;
    for (char digit; take_digit(digit); found = true) {
      // No text has enough digits to bring a larger power back into range.
      if (power < 1LL << 56) power = 10 * power + digit;
    }
    x.point += negative ? -power : power;
    return found;
  }

  // The next character in lower case, or 0 at the end.
  char peek() {
    if (!stream.good() || Traits::eq_int_type(stream.peek(), Traits::eof())) return 0;
    char next = characters.narrow(Traits::to_char_type(stream.peek()), '?');
    return next >= 'A' && next <= 'Z' ? char(next - 'A' + 'a') : next;
  }

  bool skip_if(bool wanted) {
    if (wanted) stream.get();
    return wanted;
  }
  bool take(char wanted) { return skip_if(peek() == wanted); }
  bool take(const char* word) {
    while (*word != 0 && take(*word)) word++;
    return *word == 0;
  }
  bool take_exactly(Char wanted) {
    return skip_if(peek() != 0 && Traits::eq(Traits::to_char_type(stream.peek()), wanted));
  }
  bool take_digit(char& digit) {
    char next = peek();
    digit = char(next - '0');
    return skip_if(next >= '0' && next <= '9');
  }

  std::basic_istream<Char, Traits>& stream;
  const std::ctype<Char>& characters;
  const std::numpunct<Char>& punctuation;
};

}  // namespace narrowcast::detail

namespace narrowcast {

// Reads a decimal of any length, "inf", "infinity" or "nan", and rounds it once, ties to even.
// Anything else fails the stream, and leaves x as it was.
template <class Char, class Traits, class Format>
std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& stream,
                                             floating<Format>& x) {
  if (typename std::basic_istream<Char, Traits>::sentry ready{stream}) {
    detail::exact<detail::u32> value{};
    if (detail::scanner<Char, Traits>(stream).number(value)) {
      x.storage = typename floating<Format>::Storage(Format::round(value, {}));
    } else {
      stream.setstate(std::ios_base::failbit);
    }
  }
  return stream;
}

// An integer that is out of range fails the stream too.
template <class Char, class Traits, int Bits, bool Signed>
std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& stream,
                                             integer_subbyte<Bits, Signed>& x) {
  if (int value = 0; stream >> value) {
    integer_subbyte<Bits, Signed> wrapped = value;
    if (int(wrapped) == value) x = wrapped;
    else stream.setstate(std::ios_base::failbit);
  }
  return stream;
}

}  // namespace narrowcast

#endif

// ---- Codes side by side, the first in the lowest bits ----

#if defined(NARROWCAST_CUDA_DEVICE) || defined(NARROWCAST_HIP_DEVICE)
#define NARROWCAST_UNROLL _Pragma("unroll")
#define NARROWCAST_ROLLED _Pragma("unroll 1")
#else
#define NARROWCAST_UNROLL
#define NARROWCAST_ROLLED
#endif

namespace narrowcast::detail {

// Code `i` of those that lie `Stride` bits apart. A unit has at least that many bits.
template <int Stride, class Unit>
NARROWCAST_FUNCTION constexpr u32 code_at(const Unit* units, int i) {
  constexpr int unit_bits = 8 * sizeof(Unit);
  int unit = i * Stride / unit_bits, shift = i * Stride % unit_bits;
  u32 code = units[unit] >> shift;
  if (shift + Stride > unit_bits) code |= u32(units[unit + 1]) << (unit_bits - shift);
  return code & ~0u >> (32 - Stride);
}

// Replaces code `i`. The result does not depend on its old bits, which may never have been set.
template <int Stride, class Unit>
NARROWCAST_FUNCTION constexpr void replace_code(Unit* units, int i, u32 code) {
  constexpr int unit_bits = 8 * sizeof(Unit);
  constexpr u32 mask = ~0u >> (32 - Stride);
  int unit = i * Stride / unit_bits, shift = i * Stride % unit_bits;
  units[unit] = Unit((units[unit] & ~(mask << shift)) | code << shift);
  if (int done = unit_bits - shift; done < Stride) {
    units[unit + 1] = Unit((units[unit + 1] & ~(mask >> done)) | code >> done);
  }
}

// The widest access, up to 16 bytes, that divides this many.
NARROWCAST_FUNCTION constexpr int access_width(int bytes) {
  return bytes % 16 == 0 ? 16 : bytes & -bytes;
}

// Bytes in memory, aligned so that a copy of them takes the fewest accesses.
template <int Bytes> struct alignas(access_width(Bytes)) stored_bytes {
  using unit = either<Bytes % 4 == 0, u32, either<Bytes % 2 == 0, u16, u8>>;
  static constexpr int count = Bytes / sizeof(unit);
  unit units[count];
};

// N codes in registers, `Stride` bits apart.
template <int Stride, int N> struct group {
  static constexpr int bytes = (Stride * N + 7) / 8;
  using stored = stored_bytes<bytes>;

  u32 words[(bytes + 3) / 4] = {};

  NARROWCAST_FUNCTION u32 get(int i) const { return code_at<Stride>(words, i); }

  // The place is still zero.
  NARROWCAST_FUNCTION void set(int i, u32 code) {
    int word = i * Stride / 32, shift = i * Stride % 32;
    words[word] |= code << shift;
    if (shift + Stride > 32) words[word + 1] |= code >> (32 - shift);
  }

  template <int OtherStride> NARROWCAST_FUNCTION group<OtherStride, N> with_stride() const {
    if constexpr (OtherStride == Stride) {
      return *this;
    } else {
      group<OtherStride, N> other;
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i++) other.set(i, get(i));
      return other;
    }
  }

  NARROWCAST_FUNCTION static group load(stored from) {
    constexpr int size = sizeof(typename stored::unit);
    group codes;
    NARROWCAST_UNROLL
    for (int i = 0; i < stored::count; i++) {
      codes.words[i * size / 4] |= u32(from.units[i]) << i * size % 4 * 8;
    }
    return codes;
  }

  NARROWCAST_FUNCTION stored store() const {
    constexpr int size = sizeof(typename stored::unit);
    stored to;
    NARROWCAST_UNROLL
    for (int i = 0; i < stored::count; i++) {
      to.units[i] = typename stored::unit(words[i * size / 4] >> i * size % 4 * 8);
    }
    return to;
  }
};

}  // namespace narrowcast::detail

// ---- What decides how a group of floats is rounded ----

namespace narrowcast::detail {

// A cast for a run of elements. It hashes the seed only once.
struct rules {
  NARROWCAST_FUNCTION explicit rules(cast first)
      : how(first), key(noise_key(first.seed, first.index)) {}

  NARROWCAST_FUNCTION rules after(u32 elements) const {
    rules later = *this;
    later.offset += elements;
    return later;
  }

  // Whether this many elements all have `key`, which changes once in 2^32.
  NARROWCAST_FUNCTION bool key_covers(u32 count) const {
    return how.mode != rounding::stochastic || u32(how.index) <= 0 - (offset + count);
  }

  // The random bits of an element that has `key`.
  NARROWCAST_FUNCTION u32 sample(u32 i) const { return noise(key, u32(how.index) + offset + i); }

  NARROWCAST_FUNCTION rule at(u32 i) const {
    if (!key_covers(i + 1)) return rule_of(how.at(offset + i));
    return {how.mode, how.policy, how.mode == rounding::stochastic ? sample(i) : 0};
  }

  cast how;
  u64 key;
  u32 offset = 0;
};

constexpr u32 infinity_bits = single_format::largest + 1;

// The bits of the largest magnitude. Magnitudes are ordered as their bits are, NaN last.
template <int N> NARROWCAST_FUNCTION u32 largest_bits(const float (&values)[N]) {
  u32 largest = 0;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    // Doubling drops the sign, and a chip can add and compare in one instruction.
    u32 doubled = 2 * bit_cast<u32>(values[i]);
    largest = doubled > largest ? doubled : largest;
  }
  return largest / 2;
}

NARROWCAST_FUNCTION float power_of_two(int exponent) {
  return bit_cast<float>(u32(exponent + single_format::bias) << single_format::mantissa_bits);
}

}  // namespace narrowcast::detail

// ---- The instructions of NVIDIA's chips that the shortcuts below are made of ----
//
// They are written as PTX, so that no compiler flag makes them flush subnormals.

#ifdef NARROWCAST_CUDA_DEVICE
#define NARROWCAST_HAS_INSTRUCTIONS

namespace narrowcast::detail::chip {

// a × b + c, rounded once.
#define NARROWCAST_FMA(name, direction)                                              \
  NARROWCAST_FUNCTION float name(float a, float b, float c) {                        \
    asm("fma." direction ".f32 %0, %1, %2, %3;" : "=f"(c) : "f"(a), "f"(b), "f"(c)); \
    return c;                                                                        \
  }
NARROWCAST_FMA(fma_nearest, "rn")
NARROWCAST_FMA(fma_down, "rm")
NARROWCAST_FMA(fma_up, "rp")
#undef NARROWCAST_FMA

NARROWCAST_FUNCTION float magnitude(float x) {
  asm("abs.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
}

NARROWCAST_FUNCTION float negated(float x) {
  asm("neg.f32 %0, %1;" : "=f"(x) : "f"(x));
  return x;
}

NARROWCAST_FUNCTION float smaller(float a, float b) {
  asm("min.f32 %0, %1, %2;" : "=f"(a) : "f"(a), "f"(b));
  return a;
}

// The 32 bits from bit `Shift` upward of the 64 in `high` and `low`.
template <int Shift> NARROWCAST_FUNCTION u32 funnel(u32 high, u32 low) {
  asm("shf.r.wrap.b32 %0, %1, %2, %3;" : "=r"(low) : "r"(low), "r"(high), "n"(Shift));
  return low;
}

// A NaN loses its sign.
NARROWCAST_FUNCTION float from_half(u16 code) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(code));
  return value;
}

// Rounds two values, ties to even. Each code comes in a lane of `lane_bits`, the first lowest.
// Formats of a byte or less saturate. A NaN loses its sign.
template <class Format> struct pairwise {
  static constexpr int lane_bits = 0;
};

#define NARROWCAST_PAIRWISE(type, bits, Pair, constraint, text)       \
  template <> struct pairwise<type::format> {                         \
    static constexpr int lane_bits = bits;                            \
    NARROWCAST_FUNCTION static u32 round(float first, float second) { \
      Pair pair;                                                      \
      asm(text : constraint(pair) : "f"(second), "f"(first));         \
      return pair;                                                    \
    }                                                                 \
  };
#if __CUDA_ARCH__ >= 800
NARROWCAST_PAIRWISE(float16, 16, u32, "=r", "cvt.rn.f16x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(bfloat16, 16, u32, "=r", "cvt.rn.bf16x2.f32 %0, %1, %2;")
#endif
#if __CUDA_ARCH__ >= 890
NARROWCAST_PAIRWISE(float8_e4m3fn, 8, u16, "=h", "cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(float8_e5m2, 8, u16, "=h", "cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;")
#endif
// Only the targets of Blackwell that end in a or f have these. CUDA 12.8 lacks the first macro.
#if __CUDA_ARCH__ >= 1000 &&                                                          \
    (defined(__CUDA_ARCH_FAMILY_SPECIFIC__) || defined(__CUDA_ARCH_FEAT_SM100_ALL) || \
     defined(__CUDA_ARCH_FEAT_SM101_ALL) || defined(__CUDA_ARCH_FEAT_SM120_ALL))
NARROWCAST_PAIRWISE(float6_e2m3fn, 8, u16, "=h", "cvt.rn.satfinite.e2m3x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(float6_e3m2fn, 8, u16, "=h", "cvt.rn.satfinite.e3m2x2.f32 %0, %1, %2;")
NARROWCAST_PAIRWISE(float4_e2m1fn, 4, u32, "=r",
                    "{ .reg .b8 t; cvt.rn.satfinite.e2m1x2.f32 t, %1, %2; cvt.u32.u8 %0, t; }")
#endif
#undef NARROWCAST_PAIRWISE

}  // namespace narrowcast::detail::chip

#elif defined(NARROWCAST_STAND_IN)
// The tests name a file that does the same on the host.
#define NARROWCAST_HAS_INSTRUCTIONS
#include NARROWCAST_STAND_IN
#endif

// ---- Shortcuts: a few instructions that give the rounding routine's bits for most values ----

#ifdef NARROWCAST_HAS_INSTRUCTIONS
namespace narrowcast::detail {

constexpr u32 all_samples = (1 << 24) - 1;

// A lane's worth of `bits` in each lane of a word.
template <int Lane> NARROWCAST_FUNCTION constexpr u32 in_each_lane(u32 bits) {
  return bits * (~0u / (~0u >> (32 - Lane)));
}

// The lowest `Lane` bits of each word, side by side.
template <int Lane, int N> NARROWCAST_FUNCTION group<Lane, N> lowest_bits(const u32 (&words)[N]) {
  constexpr int lanes = 32 / Lane;
  group<Lane, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    codes.words[i / lanes] = chip::funnel<Lane>(words[i], codes.words[i / lanes]);
  }
  if constexpr (N % lanes != 0) codes.words[N / lanes] >>= 32 - N % lanes * Lane;
  return codes;
}

// The highest `Lane` bits of each value, side by side.
template <int Lane, int N>
NARROWCAST_FUNCTION group<Lane, N> highest_bits(const float (&values)[N]) {
  constexpr int lanes = 32 / Lane;
  group<Lane, N> codes;
  NARROWCAST_UNROLL
  for (int i = N - 1; i >= 0; i--) {
    u32& word = codes.words[i / lanes];
    word = chip::funnel<32 - Lane>(word, bit_cast<u32>(values[i]));
  }
  return codes;
}

// The lanes in which to gather codes of `Bits` bits that are wanted `Stride` apart.
template <int Bits, int Stride>
constexpr int lane_for = Bits <= 4 && Stride <= 4 ? 4
                         : Bits <= 8              ? 8
                                                  : 16;

// Rounds a magnitude to a multiple of `step` = `binade` / 2^Precision, by the chip's own addition:
//
//   anchor = (2^23 + Offset) × step     a float whose last bit is worth one step
//   sum    = anchor + magnitude         its fraction bits are Offset plus the number of steps
//
// The modes that the chip lacks first add a part of a step, and then round down. Returns the bits
// of the sum. `Offset` is even, so that ties go the right way.
template <int Precision, u32 Offset>
NARROWCAST_FUNCTION u32 count_steps(float magnitude, bool negative, float binade, const rules& each,
                                    int i) {
  constexpr float to_anchor = float((1 << 23) + Offset) / (1 << Precision);
  if (each.how.mode == rounding::ties_to_away) {
    magnitude = chip::fma_down(binade, power_of_two(-Precision - 1), magnitude);
  } else if (each.how.mode == rounding::stochastic) {
    float part = float(~(each.sample(i) << 8) & all_samples << 8);
    magnitude = chip::fma_down(part, binade * power_of_two(-Precision - 32), magnitude);
  }
  u32 down = bit_cast<u32>(chip::fma_down(binade, to_anchor, magnitude));
  u32 up = bit_cast<u32>(chip::fma_up(binade, to_anchor, magnitude));
  switch (each.how.mode) {
    case rounding::ties_to_even:
      return bit_cast<u32>(chip::fma_nearest(binade, to_anchor, magnitude));
    case rounding::toward_positive: return negative ? down : up;
    case rounding::toward_negative: return negative ? up : down;
    case rounding::to_odd: return down | (up & 1);
    default: return down;
  }
}

// For a float format whose range lies well within float's, and values that saturate or are in
// range.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_by_addition(const float (&values)[N],
                                                       const rules& each) {
  constexpr int precision = Format::mantissa_bits, lane = lane_for<Format::bits, Stride>;
  constexpr u32 lowest_field = single_format::bias + Format::min_exponent;
  // Subnormals share the step of the lowest binade, whose codes this makes start from zero.
  constexpr u32 lowest_binade = lowest_field << 23, offset = u16(0 - (lowest_field << precision));
  bool saturates = !Format::has_nan || each.how.policy == overflow::saturate;
  u32 magnitudes[N];
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    float magnitude = chip::magnitude(values[i]);
    if (saturates) magnitude = chip::smaller(magnitude, to_float<Format>(Format::largest));
    u32 binade = bit_cast<u32>(saturates ? magnitude : values[i]) & infinity_bits;
    binade = binade > lowest_binade ? binade : lowest_binade;
    bool negative = bit_cast<int>(values[i]) < 0;
    u32 steps =
        count_steps<precision, offset>(magnitude, negative, bit_cast<float>(binade), each, i);
    magnitudes[i] = steps + (binade >> (23 - precision));
  }
  group<lane, N> codes = lowest_bits<lane>(magnitudes), tops = highest_bits<lane>(values);
  NARROWCAST_UNROLL
  for (int w = 0; w < (codes.bytes + 3) / 4; w++) {
    u32 signs = tops.words[w] >> (lane - Format::bits) & in_each_lane<lane>(Format::sign_mask);
    // Any magnitude but zero carries into the sign's place.
    if constexpr (!Format::has_negative_zero) {
      signs &= codes.words[w] + in_each_lane<lane>(Format::magnitude_mask);
    }
    codes.words[w] |= signs;
  }
  return codes.template with_stride<Stride>();
}

template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_to_integers(const float (&values)[N],
                                                       const rules& each) {
  constexpr int lane = lane_for<Format::bits, Stride>;
  constexpr float highest = Format::largest, lowest = Format::value(Format::largest + 1);
  u32 integers[N];
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 sign = bit_cast<u32>(values[i]) & single_format::sign_mask;
    u32 sum = count_steps<0, 0>(chip::magnitude(values[i]), sign != 0, 1, each, i);
    float rounded = bit_cast<float>(bit_cast<u32>(subtract(bit_cast<float>(sum), 0x1p23f)) ^ sign);
    float clamped = -chip::smaller(-chip::smaller(rounded, highest), -lowest);
    // The low bits of this sum are the two's complement.
    integers[i] = bit_cast<u32>(add(clamped, 0x1.8p23f));
  }
  group<lane, N> codes = lowest_bits<lane>(integers);
  NARROWCAST_UNROLL
  for (u32& word : codes.words) word &= in_each_lane<lane>(Format::mask);
  return codes.template with_stride<Stride>();
}

// For a format that is float with fewer mantissa bits: an addition to the bits carries where the
// value rounds up, as far as infinity.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_by_carry(const float (&values)[N], const rules& each) {
  constexpr int dropped = single_format::mantissa_bits - Format::mantissa_bits;
  constexpr u32 fraction = (1u << dropped) - 1, largest = Format::largest << dropped;
  group<Stride, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 bits = bit_cast<u32>(values[i]), sign = bits & single_format::sign_mask;
    if (each.how.policy == overflow::saturate && bits - sign > largest) bits = sign | largest;
    switch (each.how.mode) {
      case rounding::ties_to_even: bits += fraction / 2 + (bits >> dropped & 1 & fraction); break;
      case rounding::ties_to_away: bits += (fraction + 1) / 2; break;
      case rounding::toward_positive: bits += sign ? 0 : fraction; break;
      case rounding::toward_negative: bits += sign ? fraction : 0; break;
      case rounding::to_odd: bits |= (bits & fraction) + fraction; break;
      case rounding::stochastic: bits += (all_samples - each.sample(i)) >> (24 - dropped); break;
      default: break;
    }
    codes.set(i, (bits & ~fraction) >> (32 - Format::bits));
  }
  return codes;
}

template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_pairwise(const float (&values)[N]) {
  constexpr int lane = chip::pairwise<Format>::lane_bits;
  group<lane, N> codes;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i += 2) {
    codes.set(i, chip::pairwise<Format>::round(values[i], i + 1 < N ? values[(i + 1) % N] : 0));
  }
  return codes.template with_stride<Stride>();
}

enum class shortcut { none, integer, addition, carry };

template <class Format> NARROWCAST_FUNCTION constexpr shortcut shortcut_for() {
  if constexpr (!Format::is_float) {
    return shortcut::integer;
  } else if (!Format::is_signed || !Format::has_zero) {
    return shortcut::none;
  } else if (Format::has_infinity && Format::bias == 127 && Format::max_exponent == 127) {
    return shortcut::carry;
  } else {
    bool is_inside = Format::min_exponent > -64 && Format::max_exponent < 64 && Format::bias > 0;
    bool suits = is_inside && Format::bits <= 16 && Format::mantissa_bits > 0;
    return suits ? shortcut::addition : shortcut::none;
  }
}

// The bits of the largest magnitude that `round_by_shortcut` gets right. A NaN lies beyond it.
template <class Format> NARROWCAST_FUNCTION u32 shortcut_limit(cast how) {
  if constexpr (shortcut_for<Format>() == shortcut::addition && Format::has_nan) {
    bool chip_overflows =
        chip::pairwise<Format>::lane_bits == 16 && how.mode == rounding::ties_to_even;
    if (how.policy == overflow::non_finite && !chip_overflows) {
      return bit_cast<u32>(to_float<Format>(Format::largest));
    }
  }
  return infinity_bits;
}

template <class Format, int Stride, int N>
NARROWCAST_FUNCTION group<Stride, N> round_by_shortcut(const float (&values)[N],
                                                       const rules& each) {
  if constexpr (constexpr int lane = chip::pairwise<Format>::lane_bits; lane != 0) {
    bool suits_policy = lane <= 8 || each.how.policy == overflow::non_finite;
    if (each.how.mode == rounding::ties_to_even && suits_policy) {
      return round_pairwise<Format, Stride>(values);
    }
  }
  if constexpr (shortcut_for<Format>() == shortcut::integer) {
    return round_to_integers<Format, Stride>(values, each);
  } else if constexpr (shortcut_for<Format>() == shortcut::carry) {
    return round_by_carry<Format, Stride>(values, each);
  } else {
    return round_by_addition<Format, Stride>(values, each);
  }
}

// Decodes the codes of a float format that has a shortcut. Returns false if one may be wrong.
template <class Format, int Stride, int N>
NARROWCAST_FUNCTION bool widen_by_shortcut(const group<Stride, N>& codes, float (&values)[N]) {
  constexpr u32 fields = single_format::sign_mask | Format::magnitude_mask
                                                        << (23 - Format::mantissa_bits);
  constexpr bool is_half = Format::bits == 16 && Format::bias == 15 && Format::has_infinity &&
                           Format::mantissa_bits == 10;
  bool has_negative_zero = false;
  NARROWCAST_UNROLL
  for (int i = 0; i < N; i++) {
    u32 at_top = codes.get(i) << (32 - Format::bits);
    if constexpr (shortcut_for<Format>() == shortcut::carry) {
      values[i] = bit_cast<float>(at_top & fields);
    } else if constexpr (is_half) {
      values[i] = chip::from_half(u16(codes.get(i)));
    } else {
      // In a float's places, the fields stand for the value over a power of two. The signed shift
      // leaves the sign where it is.
      constexpr int exponent_bits = Format::bits - 1 - Format::mantissa_bits;
      u32 bits = u32(int(at_top) >> (8 - exponent_bits)) & fields;
      has_negative_zero |= bits == single_format::sign_mask;
      values[i] = multiply(bit_cast<float>(bits), power_of_two(127 - Format::bias));
    }
  }
  if (shortcut_for<Format>() == shortcut::carry || !Format::has_nan) return true;
  if (!Format::has_negative_zero) return !has_negative_zero;
  return largest_bits(values) <=
         (is_half ? infinity_bits : bit_cast<u32>(to_float<Format>(Format::largest)));
}

}  // namespace narrowcast::detail
#endif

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

// ---- Blocks of MX and NVFP4. docs/blocks.md defines every step ----

namespace narrowcast {

// MX has all but `max`, and NVFP4 has `max` and `search`.
enum class scale_rule { floor, even, rceil, ceil, max, search };

// NVFP4's one float for a whole tensor, which multiplies or divides each block's scale.
struct tensor_scale {
  float value;
  bool divides;

  NARROWCAST_FUNCTION static constexpr tensor_scale multiplier(float value) {
    return {value, false};
  }
  NARROWCAST_FUNCTION static constexpr tensor_scale divisor(float value) { return {value, true}; }

  // These give the block with the tensor's largest magnitude the largest scale. They are NaN if
  // that magnitude is not finite.
  NARROWCAST_FUNCTION static tensor_scale multiplier_for(float largest) {
    return multiplier(bounded(largest, detail::divide(largest, span), 0x1p-126f, false));
  }
  NARROWCAST_FUNCTION static tensor_scale divisor_for(float largest) {
    return divisor(bounded(largest, detail::divide(span, largest), 0x1p126f, true));
  }

 private:
  static constexpr float span = 6 * 448;

  NARROWCAST_FUNCTION static float bounded(float largest, float ratio, float bound, bool is_upper) {
    using namespace detail;
    u32 magnitude = single_format::magnitude(bit_cast<u32>(largest));
    if (magnitude >= infinity_bits) return bit_cast<float>(single_format::nan(false));
    return magnitude == 0 ? 1 : (ratio > bound) == is_upper ? bound : ratio;
  }
};

namespace detail {

// Whether a float lies within these powers of two, which a negative one or a NaN does not.
NARROWCAST_FUNCTION bool is_within(float x, int lowest_exponent, int highest_exponent) {
  u32 lowest = bit_cast<u32>(power_of_two(lowest_exponent));
  return bit_cast<u32>(x) - lowest <= bit_cast<u32>(power_of_two(highest_exponent)) - lowest;
}

// Divides a block by its step. `largest` is its largest magnitude.
template <int N>
NARROWCAST_FUNCTION void divide_all(float (&values)[N], float step, [[maybe_unused]] float largest,
                                    [[maybe_unused]] rounding mode) {
#ifdef NARROWCAST_HAS_INSTRUCTIONS
  // One correction of a product with the rounded reciprocal gives the rounded quotient (Markstein),
  // unless something underflows. Within these bounds that needs a quotient below 2^-40, which these
  // modes take to zero.
  if (mode != rounding::toward_positive && mode != rounding::toward_negative &&
      mode != rounding::to_odd) {
    if (!is_within(step, -60, 60) || largest > 0x1p60f) {
      return in_a_loop(values, [=](float value, int) { return divide(value, step); });
    }
    float reciprocal = divide(1.0f, step);
    NARROWCAST_UNROLL
    for (float& value : values) {
      float estimate = multiply(value, reciprocal);
      // The signs are placed so that -0 stays -0.
      float excess = chip::fma_nearest(estimate, step, chip::negated(value));
      value = chip::fma_nearest(chip::negated(excess), reciprocal, estimate);
    }
    return;
  }
#endif
  NARROWCAST_UNROLL
  for (float& value : values) value = divide(value, step);
}

// The arithmetic of a block format. With `TwoLevel` it is NVFP4, and otherwise MX.
template <class Element, bool TwoLevel> struct scheme {
  using element = Element;
  using scale_format = typename either<TwoLevel, float8_e4m3fn, float8_e8m0fnu>::format;
  static constexpr int length = TwoLevel ? 16 : 32;
  static constexpr u32 largest_scale = scale_format::largest, nan_scale = largest_scale + 1;
  using codes = group<Element::bits, length>;

  tensor_scale tensor;
  u32 smallest_scale;

  // What an element of 1 decodes to, under the scale with this code.
  NARROWCAST_FUNCTION float step(u32 scale) const {
    if constexpr (TwoLevel) {
      float value = to_float<scale_format>(scale);
      return tensor.divides ? divide(value, tensor.value) : multiply(value, tensor.value);
    } else {
      // Only the smallest scale is not a float's exponent field, and the largest code is NaN.
      constexpr u32 half = single_format::one_binade / 2;
      float value = bit_cast<float>(scale << 23 | (scale == 0 || scale == nan_scale ? half : 0));
      return Element::is_float ? value : multiply(value, unit);
    }
  }

  // Returns the code of the scale. That is NaN if the block is not finite, or has no usable step.
  template <scale_rule Rule> NARROWCAST_FUNCTION u32 choose(const float (&values)[length]) const {
    static_assert(Rule == scale_rule::search || (Rule == scale_rule::max) == TwoLevel,
                  "MX has floor, even, rceil, ceil and search, and NVFP4 has max and search");
    u32 largest = largest_bits(values);
    if (largest >= infinity_bits) return nan_scale;
    u32 first = first_scale(largest, Rule), best = first;
    if constexpr (Rule == scale_rule::search) {
      float least = 0;
      NARROWCAST_ROLLED
      for (int turn = 0; turn < (TwoLevel ? 10 : 3); turn++) {
        // After 0, NVFP4 tries -2, -1 and 1 to 7, and MX tries 1 and -1.
        int offset = turn == 0 ? 0 : !TwoLevel ? 3 - 2 * turn : turn < 3 ? turn - 3 : turn - 2;
        u32 scale = clamped(int(first) + offset);
        float score = error(values, scale);
        if (turn == 0 || score < least) least = score, best = scale;
      }
    }
    bool is_usable = !TwoLevel || bit_cast<u32>(step(best)) - 1 < single_format::largest;
    return is_usable ? best : nan_scale;
  }

  // The elements under a scale. Those under a NaN are zero.
  NARROWCAST_FUNCTION codes quantize(const float (&values)[length], u32 scale, cast how) const {
    if (scale == nan_scale) return {};
    float quotients[length];
    copy_floats<length>(values, quotients);
    divide_by_step(quotients, scale, how.mode);
    how.policy = overflow::saturate;
    return encode<Element, Element::bits, may_be::a_number>(quotients, rules(how));
  }

  template <int N>
  NARROWCAST_FUNCTION void divide_by_step(float (&values)[N], u32 scale, rounding mode) const {
    if constexpr (!TwoLevel && Element::is_float) {
      // The reciprocal of such a step is exact, and is another of them.
      float reciprocal = step(largest_scale - scale);
      NARROWCAST_UNROLL
      for (float& value : values) value = multiply(value, reciprocal);
    } else {
      divide_all(values, step(scale), bit_cast<float>(largest_bits(values)), mode);
    }
  }

  // Platforms differ in the NaN that a product gives.
  NARROWCAST_FUNCTION static float decoded(float element, float step) {
    float product = multiply(element, step);
    bool is_nan = 2 * bit_cast<u32>(product) > 2 * infinity_bits;
    return is_nan ? bit_cast<float>(single_format::nan(false)) : product;
  }

  NARROWCAST_FUNCTION void dequantize(const codes& elements, u32 scale, float* values) const {
    float wide[length], block_step = step(scale);
    widen<Element>(elements, wide);
    NARROWCAST_UNROLL
    for (int i = 0; i < length; i++) values[i] = decoded(wide[i], block_step);
  }

 private:
  // What the element code for 1 is worth.
  static constexpr float unit = Element::is_float ? 1 : 4.0f / (1 << Element::bits);

  NARROWCAST_FUNCTION u32 clamped(int scale) const {
    scale = scale < int(smallest_scale) ? int(smallest_scale) : scale;
    return scale > int(largest_scale) ? largest_scale : u32(scale);
  }

  NARROWCAST_FUNCTION u32 first_scale(u32 largest, [[maybe_unused]] scale_rule rule) const {
    float top = to_float<Element>(Element::largest) * unit;
    if constexpr (TwoLevel) {
      float wanted[] = {divide(bit_cast<float>(largest), top)};
      wanted[0] =
          tensor.divides ? multiply(wanted[0], tensor.value) : divide(wanted[0], tensor.value);
      rules nearest({rounding::ties_to_even, overflow::saturate});
      return clamped(int(encode<scale_format, 8, may_be::a_number>(wanted, nearest).get(0)));
    } else {
      constexpr int binade = single_format::one_binade, mantissa = binade - 1;
      int precision = Element::bits - 2;
      if constexpr (Element::is_float) precision = Element::mantissa_bits;
      // Adding this to a magnitude's bits carries into its exponent where the rule adds one.
      int carry = rule == scale_rule::even    ? binade >> (precision + 1)
                  : rule == scale_rule::rceil ? mantissa - (bit_cast<int>(top) & mantissa)
                  : rule == scale_rule::ceil  ? mantissa
                                              : 0;
      // Stretches the top binade of subnormals over exponent field 0.
      int bits = int(largest) < binade ? 2 * int(largest) - binade : int(largest);
      return clamped(((bits + carry) >> single_format::mantissa_bits) - exact_of(top).exponent);
    }
  }

  NARROWCAST_FUNCTION float error(const float (&values)[length], u32 scale) const {
    float elements[length], s[8] = {}, block_step = step(scale);
    widen<Element>(quantize(values, scale, {}), elements);
    NARROWCAST_UNROLL
    for (int i = 0; i < length; i++) {
      float difference = subtract(multiply(elements[i], block_step), values[i]);
      s[i % 8] = add(s[i % 8], multiply(difference, difference));
    }
    return add(add(add(s[0], s[1]), add(s[2], s[3])), add(add(s[4], s[5]), add(s[6], s[7])));
  }
};

template <class Block, scale_rule Rule, class Scheme>
NARROWCAST_FUNCTION Block quantized(const Scheme& scheme, const float* values, cast how) {
  float copy[Scheme::length];
  copy_floats<Scheme::length>(values, copy);
  u32 scale = scheme.template choose<Rule>(copy);
  return {{scheme.quantize(copy, scale, how).store()}, decltype(Block::scale)::bitcast(u8(scale))};
}

}  // namespace detail

// A block of an MX scheme, with the bits of the Rust library's. `T` is float8_e4m3fn, float8_e5m2,
// float6_e2m3fn, float6_e3m2fn, float4_e2m1fn or integer_subbyte<8>.
template <class T> struct mx_block {
  static_assert(detail::is_any_of<T, float8_e4m3fn, float8_e5m2, float6_e2m3fn, float6_e3m2fn,
                                  float4_e2m1fn, integer_subbyte<8>>,
                "MX has no such element; its FP8 types are float8_e4m3fn and float8_e5m2");
  static constexpr int length = 32;
  packed<T, length> elements;
  float8_e8m0fnu scale;

  // Quantizes 32 floats. Elements saturate, whatever the policy. A block with a NaN or an infinity
  // gets a NaN scale and elements of zero.
  template <scale_rule Rule = scale_rule::floor>
  NARROWCAST_FUNCTION static mx_block quantize(const float* values, cast how = {},
                                               float8_e8m0fnu smallest_scale = {}) {
    return detail::quantized<mx_block, Rule>(scheme{{}, smallest_scale.storage}, values, how);
  }

  // Writes 32 floats.
  NARROWCAST_FUNCTION void dequantize(float* values) const {
    scheme{}.dequantize(scheme::codes::load(elements.storage), scale.storage, values);
  }

 private:
  using scheme = detail::scheme<typename T::format, false>;
};

// A block of NVFP4, likewise. A tensor scale that gives it no positive, finite step makes its scale
// NaN too.
struct nvfp4_block {
  static constexpr int length = 16;
  packed<float4_e2m1fn, length> elements;
  float8_e4m3fn scale;

  template <scale_rule Rule = scale_rule::max>
  NARROWCAST_FUNCTION static nvfp4_block quantize(
      const float* values, tensor_scale tensor, cast how = {},
      float8_e4m3fn smallest_scale = float8_e4m3fn::bitcast(1)) {
    // A scale is never zero.
    detail::u32 smallest = float8_e4m3fn::format::magnitude(smallest_scale.storage);
    return detail::quantized<nvfp4_block, Rule>(scheme{tensor, smallest ? smallest : 1}, values,
                                                how);
  }

  NARROWCAST_FUNCTION void dequantize(float* values, tensor_scale tensor) const {
    scheme{tensor, 0}.dequantize(scheme::codes::load(elements.storage), scale.storage, values);
  }

 private:
  using scheme = detail::scheme<float4_e2m1fn::format, true>;
};

}  // namespace narrowcast

#endif  // NARROWCAST_CUH
