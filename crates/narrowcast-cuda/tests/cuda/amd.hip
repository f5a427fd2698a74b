// The header as HIP, without HIP's headers.
#include "constants.cu"
#include "members.cu"

// Stand-ins for HIP's types, each of which holds only a code.
#define STAND_IN(Name, Code, one_and_a_half, largest)                   \
  struct Name {                                                         \
    Code code;                                                          \
  };                                                                    \
  static_assert(tf32(Name{one_and_a_half}) == 1.5f);                    \
  static_assert(float4_e2m1fn(1.5f).to<Name>().code == one_and_a_half); \
  static_assert(tf32(3.4e38f).to<Name>({rounding::toward_zero}).code == largest);
STAND_IN(__half, unsigned short, 0x3E00, 0x7BFF)
STAND_IN(hip_bfloat16, unsigned short, 0x3FC0, 0x7F7F)
STAND_IN(__hip_bfloat16, unsigned short, 0x3FC0, 0x7F7F)
STAND_IN(__hip_fp8_e4m3, unsigned char, 0x3C, 0x7E)
STAND_IN(__hip_fp8_e5m2, unsigned char, 0x3E, 0x7B)
STAND_IN(__hip_fp8_e4m3_fnuz, unsigned char, 0x44, 0x7F)
STAND_IN(__hip_fp8_e5m2_fnuz, unsigned char, 0x42, 0x7F)
STAND_IN(__hip_fp6_e2m3, unsigned char, 0x0C, 0x1F)
STAND_IN(__hip_fp6_e3m2, unsigned char, 0x0E, 0x1F)
STAND_IN(__hip_fp4_e2m1, unsigned char, 0x3, 0x7)

static_assert(bfloat16(_Float16(1.5f)) == 1.5f && float16(__bf16(1.5f)) == 1.5f);
static_assert(bfloat16(1.5f).to<_Float16>() == 1.5f && numeric<_Float16>::max() == 65504);

extern "C" __global__ void several_at_a_time(float* values) {
  packed<float6_e2m3fn, 4>::convert(values).unpack(values + 4);
  const tensor_scale tensor{values[0], false};
  nvfp4_block::quantize(values + 16, tensor).dequantize(values + 32, tensor);
}

// It sums the squares of errors. It has no division, in which fused instructions are right.
extern "C" __global__ void search_for_a_scale(const float* values, float8_e8m0fnu* scale) {
  *scale = mx_block<float4_e2m1fn>::quantize<scale_rule::search>(values).scale;
}

// Ports from CUDA do this.
using __nv_bfloat16 = __hip_bfloat16;
