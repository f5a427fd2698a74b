// Kernels that treat each element alike.

namespace narrowcast::detail {

struct unchanged {
  template <int N> NARROWCAST_FUNCTION static void apply(float (&)[N], u64, int, const arguments&) {}
};

// Decodes, lets `Scaling` change the values, and encodes. The strides are in bits.
//
// A group is 16 bytes on the wider side, or more where the other side needs that to fill its bytes.
// Neighbouring threads take neighbouring groups, so that a warp's accesses are contiguous.
template <class From, int FromStride, class To, int ToStride, class Scaling = unchanged>
struct convert {
  static constexpr int wider = FromStride > ToStride ? FromStride : ToStride;
  static constexpr int N = wider == 32 && (FromStride | ToStride) % 4 == 0 ? 4 : wider > 8 ? 8 : 16;
  static constexpr int groups = thread_elements / N;

  NARROWCAST_FUNCTION static void run(u64 thread, const arguments& given, rounding mode,
                                      overflow policy) {
    u64 start = (thread / block_threads * block_threads * groups + thread % block_threads) * N;
    constexpr u64 apart = block_threads * N;
    rules each(given, mode, policy, start);
    bool aligned = reinterpret_cast<u64>(given.source) % group<FromStride, N>::width == 0 &&
                   reinterpret_cast<u64>(given.target) % group<ToStride, N>::width == 0;
    if (aligned && start + (groups - 1) * apart + N <= given.count) {
      // All the loads are under way before the first is needed.
      group<FromStride, N> codes[groups];
      NARROWCAST_UNROLL
      for (int g = 0; g < groups; g++) codes[g].load(given.source, start + g * apart, N);
      NARROWCAST_UNROLL
      for (int g = 0; g < groups; g++) finish(codes[g], start + g * apart, N, given, each);
      return;
    }
    NARROWCAST_ROLLED
    for (u64 first = start; first < start + groups * apart && first < given.count; first += apart) {
      int count = given.count - first < N ? int(given.count - first) : N;
      group<FromStride, N> codes;
      codes.load(given.source, first, count);
      finish(codes, first, count, given, each);
    }
  }

  NARROWCAST_FUNCTION static void finish(const group<FromStride, N>& codes, u64 first, int count,
                                         const arguments& given, rules& each) {
    float values[N];
    NARROWCAST_UNROLL
    for (int i = 0; i < N; i++) values[i] = to_float<From>(codes.get(i));
    Scaling::apply(values, first, count, given);
    encode<To, ToStride>(values, first, each).store(given.target, first, count);
  }
};

// Raises the float at `target` to the largest magnitude. Those are ordered as their bits are.
template <class From> struct largest_magnitude {
  static constexpr int N = 128 / From::bits, groups = thread_elements / N;

  NARROWCAST_FUNCTION static void run(u64 thread, const arguments& given, rounding, overflow) {
    u64 start = (thread / block_threads * block_threads * groups + thread % block_threads) * N;
    u32 largest = 0;
    NARROWCAST_UNROLL
    for (int g = 0; g < groups; g++) {
      u64 first = start + g * block_threads * N;
      if (first >= given.count) break;
      group<From::bits, N> codes;
      codes.load(given.source, first, given.count - first < N ? int(given.count - first) : N);
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i++) {
        u32 magnitude = From::magnitude(codes.get(i));
        largest = magnitude > largest ? magnitude : largest;
      }
    }
    u32 bits = bit_cast<u32>(to_float<From>(largest)), *result = reinterpret_cast<u32*>(given.target);
    // Few threads have anything to add, so looking first saves nearly all the atomics.
    if (bits <= *const_cast<volatile u32*>(result)) return;
#ifdef __CUDA_ARCH__
    atomicMax(result, bits);
#else
    *result = bits;
#endif
  }
};

}  // namespace narrowcast::detail
