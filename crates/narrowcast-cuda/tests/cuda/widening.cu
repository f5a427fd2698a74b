// CUTLASS's `convert(half_t)` returns a float, so the expected values are those of floats. For a
// GPU, this is only compiled.
#include <cassert>

#include "narrowcast.cuh"

using namespace narrowcast;
using H = float16;

NARROWCAST_FUNCTION void computes_as_a_float() {
  const H small(1.5f), large(60000.f);
  float f = H::convert(H(1.5f)) * H::convert(H(60000.f));
  assert(f == 90000);
  assert(H::convert(small) * large == 90000.f && small * H::convert(large) == 90000.f);
  assert(H::convert(large) * 1.5f == 90000.f && 2 * H::convert(large) == 120000.f);
  assert(H::convert(large) + small == 60001.5f && H::convert(large) - small == 59998.5f);
  assert(H::convert(large) / H::convert(H(0.125f)) == 480000.f);
  assert(H::convert(large) * bfloat16::convert(bfloat16(2)) == 120000.f);

  const auto product = H::convert(small) * H::convert(large);
  assert(double(product) == 90000 && int(product) == 90000 && bfloat16(product) == bfloat16(90112));
  assert(sqrt(product) == 300.f && -product == -90000.f && abs(-product) == 90000.f);
  assert(copysign(product, -small) == -90000.f && signbit(-product));
  assert(isfinite(product) && isnormal(product) && !isinf(product));
  assert(product < product + small && product > large && product != numeric<H>::infinity());
  const auto tiny = H::convert(numeric<H>::min()) * numeric<H>::min();
  assert(bool(tiny) && tiny == 0x1p-28f);

  auto sum = H::convert(large);
  sum += large, sum *= 2, sum -= 0.5f, sum /= H::convert(H(0.5f));
  assert(sum++ == 479999.f && --sum == 479999.f);
  sum = 70000.f;
  assert(sum == 70000.f);

  using F8 = float8_e4m3fn;
  const auto beyond = F8::convert(F8(448)) * F8::convert(F8(2));
  assert(!isnan(beyond) && beyond == 896.f);
}

NARROWCAST_FUNCTION void set_to_two(H& x) { x = H(2); }

NARROWCAST_FUNCTION void serves_as_the_type_itself() {
  const H x(1.5f);
  H y = H::convert(x);
  assert(y.raw() == 0x3E00 && H::convert(x).raw() == 0x3E00 && H::convert(x).storage == 0x3E00);
  y = H::convert(x) * x;
  y += H::convert(x);
  assert(y == H(3.75f));
  H overflowed = H::convert(x) * H(60000.f);
  assert(isinf(overflowed) && isinf(H::convert(H::convert(x) * H(60000.f))));

  auto changed = H::convert(x);
  set_to_two(changed);
  assert(changed * x == 3.f);
  changed.raw() = 0x4400;
  assert(float(changed) == 4);
  changed = x;
  assert(float(changed) == 1.5f);

  // With a cast it stays a conversion to the type.
  assert(isinf(H::convert(x, cast{}) * H::convert(H(60000.f), cast{})));
}

#ifdef __CUDACC__
__global__ void kernel() { computes_as_a_float(), serves_as_the_type_itself(); }
#else
int main() { computes_as_a_float(), serves_as_the_type_itself(); }
#endif
