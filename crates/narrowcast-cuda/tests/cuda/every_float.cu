// On a GPU: `packed::convert`, with its shortcuts, against the rounding routine, for all 2^32
// floats in every mode and policy. Then NVFP4's division by a reciprocal against true division.
#include <cstdio>

#include "narrowcast.cuh"

using namespace narrowcast;
using namespace narrowcast::detail;

__device__ unsigned long long different;

// A group has floats whose bits are near one another, so most groups take a shortcut.
template <class T> __global__ void round_every_float(cast how) {
  constexpr int N = 8;
  u32 first = (blockIdx.x * blockDim.x + threadIdx.x) * N;
  float values[N];
  for (int i = 0; i < N; i++) values[i] = bit_cast<float>(first + i);
  auto codes = packed<T, N>::convert(values, how.at(first));
  for (int i = 0; i < N; i++) {
    if (codes[i].storage != T::convert(values[i], how.at(first + i)).storage)
      atomicAdd(&different, 1);
  }
}

// Every significand of a step, with the values around those that it takes to each tie of e2m1.
__global__ void divide_near_ties(u32 binade) {
  float step = bit_cast<float>(binade + blockIdx.x * blockDim.x + threadIdx.x);
  for (int quarters = 1; quarters <= 28; quarters++) {
    float values[7], quotients[7];
    u32 middle = bit_cast<u32>(multiply(step, quarters / 4.f));
    for (int i = 0; i < 7; i++) quotients[i] = values[i] = bit_cast<float>(middle + i - 3);
    divide_all(quotients, step, values[6], rounding::ties_to_even);
    for (int i = 0; i < 7; i++) {
      if (quotients[i] != divide(values[i], step)) atomicAdd(&different, 1);
    }
  }
}

bool report(const char* what) {
  unsigned long long count = 0, zero = 0;
  cudaError_t error = cudaGetLastError();
  if (error == cudaSuccess) error = cudaMemcpyFromSymbol(&count, different, sizeof count);
  if (error == cudaSuccess) error = cudaMemcpyToSymbol(different, &zero, sizeof zero);
  if (error == cudaSuccess) printf("%s: %llu differ\n", what, count);
  else printf("%s: %s\n", what, cudaGetErrorString(error));
  return error == cudaSuccess && count == 0;
}

template <class T> bool sweep(const char* name) {
  for (int i = 0; i < 14; i++) {
    round_every_float<T><<<1 << 21, 256>>>({rounding(i / 2), overflow(i % 2), 77});
  }
  return report(name);
}

int main() {
  using int4 = integer_subbyte<4>;
  using int8 = integer_subbyte<8>;
  using uint3 = integer_subbyte<3, false>;
  bool same = true;
#define SWEEP(T) same &= sweep<T>(#T)
  SWEEP(float16), SWEEP(bfloat16), SWEEP(tf32), SWEEP(float8_e3m4), SWEEP(float8_e4m3);
  SWEEP(float8_e4m3b11fnuz), SWEEP(float8_e4m3fn), SWEEP(float8_e4m3fnuz), SWEEP(float8_e5m2);
  SWEEP(float8_e5m2fnuz), SWEEP(float6_e2m3fn), SWEEP(float6_e3m2fn), SWEEP(float4_e2m1fn);
  SWEEP(int4), SWEEP(int8), SWEEP(uint3);

  for (int exponent : {-60, 0, 56}) divide_near_ties<<<1 << 15, 256>>>((127 + exponent) << 23);
  same &= report("division");
  return !same;
}
