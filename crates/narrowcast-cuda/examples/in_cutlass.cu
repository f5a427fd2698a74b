// nvcc -std=c++17 -arch=sm_90 -I crates/narrowcast-cuda/include -I cutlass/include -c in_cutlass.cu
#include "narrowcast_cutlass.cuh"

using fp4 = narrowcast::float4_e2m1fn;
using cutlass::Array;

// Rounds eight of CUTLASS's halves toward zero, into four bytes.
__global__ void truncate_to_fp4(const Array<cutlass::half_t, 8>* in, Array<fp4, 8>* out) {
  constexpr auto style = cutlass::FloatRoundStyle::round_toward_zero;
  cutlass::NumericArrayConverter<fp4, cutlass::half_t, 8, style> convert;
  out[threadIdx.x] = convert(in[threadIdx.x]);
}

__global__ void widen(const Array<fp4, 8>* in, Array<float, 8>* out) {
  out[threadIdx.x] = cutlass::NumericArrayConverter<float, fp4, 8>::convert(in[threadIdx.x]);
}
