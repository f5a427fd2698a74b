// `mx_block` and `nvfp4_block`, in the order of several.rs.
#ifndef TYPES
#define TYPES \
  float8_e4m3fn, float8_e5m2, float6_e2m3fn, float6_e3m2fn, float4_e2m1fn, integer_subbyte<8>
#endif
#include "several.cuh"

template <class Block, class... Tensor>
NARROWCAST_FUNCTION void put_block(const Block& block, results& put, Tensor... tensor) {
  float values[Block::length];
  block.dequantize(values, tensor...);
  put(block.scale.raw());
  put_bytes(block.elements, put);
  for (float value : values) put(bit_cast<unsigned>(value));
}

NARROWCAST_FUNCTION void check_nvfp4(u64 a, u64 b, results& put) {
  float values[16], largest = bit_cast<float>(unsigned(a + (b & 0x07FFFFFF)) & 0x7F7FFFFF);
  fill(values, a, b);
  auto tensor = b & 32 ? tensor_scale::divisor_for(largest) : tensor_scale::multiplier_for(largest);
  put(bit_cast<unsigned>(tensor.value));
  put_block(nvfp4_block::quantize(values, tensor, cast_from(b)), put, tensor);
  auto smallest = float8_e4m3fn(0x1p-6f);
  put_block(nvfp4_block::quantize<scale_rule::search>(values, tensor, {}, smallest), put, tensor);
}

template <class T> NARROWCAST_FUNCTION void check(u64 a, u64 b, results& put) {
  using block = mx_block<T>;
  float values[32];
  fill(values, a, b);
  put_block(block::quantize(values, cast_from(b)), put);
  put(block::template quantize<scale_rule::even>(values).scale.raw(),
      block::template quantize<scale_rule::rceil>(values).scale.raw(),
      block::template quantize<scale_rule::ceil>(values, {}, float8_e8m0fnu(0x1p-6f)).scale.raw(),
      block::template quantize<scale_rule::search>(values).scale.raw());
  if constexpr (T::format::bits == 4) check_nvfp4(a, b, put);
}

NARROWCAST_FUNCTION void assertions(u64, u64) {}
