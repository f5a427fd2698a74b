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

#include "platform.cuh"
#include "cast.cuh"
#include "bits.cuh"
#include "noise.cuh"
#include "rounding.cuh"
#include "formats.cuh"
#include "primitives.cuh"
#include "arithmetic.cuh"
#include "floating.cuh"
#include "widened.cuh"
#include "integer.cuh"
#include "types.cuh"
#include "vendors.cuh"
#include "functions.cuh"
#include "numeric.cuh"
#include "limits.cuh"
#include "hash.cuh"
#include "streams.cuh"
#include "group.cuh"
#include "group_rules.cuh"
#include "instructions.cuh"
#include "shortcuts.cuh"
#include "packed.cuh"
#include "blocks.cuh"

#endif  // NARROWCAST_CUH
