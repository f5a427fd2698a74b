// nvcc -std=c++17 -arch=sm_90 -I crates/narrowcast-cuda/include -c own_kernel.cu
#include <cuda_fp16.h>

#include "narrowcast.cuh"

namespace nc = narrowcast;

// Scales halves and rounds them stochastically to FP8, with the same bits as the Rust library.
__global__ void scale_to_fp8(const __half* in, nc::float8_e4m3fn* out, float scale, int count,
                             unsigned long long seed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  nc::cast how{nc::rounding::stochastic, nc::overflow::saturate, seed};
  out[i] = nc::float8_e4m3fn(nc::float16(in[i]) * scale, how.at(i));
}

__device__ __half largest_half() { return nc::numeric<nc::float16>::max().to_half(); }
