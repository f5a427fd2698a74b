// Functions whose machine code operations.rs reads. Each `plain_` one shows what the compiler would
// do.
#include "narrowcast.cuh"

using namespace narrowcast;
using namespace narrowcast::detail;

#if defined(NARROWCAST_CUDA) || defined(NARROWCAST_HIP)
#define FUNCTION(name, type, value) \
  extern "C" __global__ void name(type* x) { x[0] = value; }
#else
#define FUNCTION(name, type, value) \
  extern "C" void name(type* x) { x[0] = value; }
#endif

FUNCTION(plain_difference, float, x[1] * x[2] - x[3])
FUNCTION(our_difference, float, subtract(multiply(x[1], x[2]), x[3]))
FUNCTION(our_squares, float, add(multiply(x[1], x[1]), multiply(x[2], x[2])))
FUNCTION(our_doubles, double, subtract(x[3], multiply(x[1], x[2])))
FUNCTION(our_product_in_a_plain_sum, float, multiply(x[1], x[2]) + x[3])
FUNCTION(our_sum_of_a_plain_product, float, add(x[1] * x[2], x[3]))
FUNCTION(our_operators, bfloat16, x[1] * x[2] - x[3])

FUNCTION(plain_quotient, float, x[1] / 6)
FUNCTION(our_quotient, float, divide(x[1], 6.f))
