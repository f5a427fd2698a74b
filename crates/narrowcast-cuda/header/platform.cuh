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
