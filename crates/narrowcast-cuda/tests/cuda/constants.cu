// What every compiler must evaluate while it compiles. The codes are those of IEEE 754 and of the
// OCP specifications.
#include "narrowcast.cuh"

namespace nc = narrowcast;

// To the types.
static_assert(nc::float8_e4m3fn(0.3f).raw() == 0x2A && nc::float16(-2.5).raw() == 0xC100);
static_assert(nc::bfloat16(257).raw() == 0x4380 && nc::float16(0x1p-24f).raw() == 1);
static_assert(nc::float4_e2m1fn::convert(nc::float16(2.5f), {nc::rounding::ties_to_away}).raw() ==
              5);
static_assert(nc::float8_e5m2(1e9f, {nc::rounding::ties_to_even, nc::overflow::saturate}).raw() ==
              0x7B);
static_assert(nc::float8_e5m2(1e9f).raw() == 0x7C && nc::float8_e4m3fn(-1e9f).raw() == 0xFF);
static_assert(nc::float16(3, {nc::rounding::stochastic}).raw() == 0x4200);
static_assert(nc::integer_subbyte<4>::convert(-2.5f) == -2 &&
              nc::integer_subbyte<4>::convert(99) == 7);

// From them.
static_assert(float(nc::float8_e4m3fn::bitcast(0x7E)) == 448 &&
              float(nc::float16::bitcast(1)) == 0x1p-24f);
static_assert(double(nc::float8_e8m0fnu::bitcast(0)) == 0x1p-127 && int(nc::float16(-2.5f)) == -2);
static_assert(!nc::float16(-0.f) && nc::float16(-0.f) == nc::float16(0) &&
              nc::tf32(1) < nc::tf32(2));
static_assert(float(nc::float16::convert(nc::float16(1.5f))) == 1.5f);
static_assert(nc::bfloat16(nc::float16::bitcast(0xFE01)).raw() == 0xFFC0);
static_assert(nc::bfloat16(nc::float16::bitcast(0x7C00)).raw() == 0x7F80);

// The functions, by their qualified names.
constexpr nc::float16 minus_two(-2), not_a_number = nc::numeric<nc::float16>::quiet_NaN();
static_assert(nc::abs(minus_two).raw() == 0x4000 && nc::signbit(minus_two) &&
              nc::isnormal(minus_two));
static_assert(nc::copysign(nc::float16(1), minus_two).raw() == 0xBC00);
static_assert(nc::isnan(not_a_number) && !nc::isinf(not_a_number) && !nc::isfinite(not_a_number));
static_assert(nc::fpclassify(minus_two) != nc::fpclassify(not_a_number));

// The limits of C++'s types, which NVRTC and hipRTC have no library for.
static_assert(nc::numeric<float>::max() == 0x1.FFFFFEp127f &&
              nc::numeric<float>::log2e() == 1.44269504f);
static_assert(nc::numeric<double>::epsilon() == 0x1p-52 &&
              nc::numeric<int>::lowest() == -0x7FFFFFFF - 1);
