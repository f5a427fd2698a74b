// What the kernels share. Each file follows narrowcast.cuh and those before it, with no #include.
//
// A kernel's body is a function of a thread's index alone, with no shared memory and no
// communication but atomics. So a loop on the host can run it.

// One kernel. The mode and the policy are constants in it.
#define NARROWCAST_KERNEL(mode, policy, ...)                                       \
  extern "C" __global__ void __launch_bounds__(narrowcast::detail::block_threads)  \
      kernel(narrowcast::detail::arguments given) {                                \
    using namespace narrowcast;                                                    \
    using namespace narrowcast::detail;                                            \
    __VA_ARGS__::run({blockIdx.x, threadIdx.x}, given,                             \
                     {rounding::mode, overflow::policy, given.seed, given.index}); \
  }

namespace narrowcast::detail {

// The launcher has the same constants and the same struct.
constexpr int block_threads = 256;
constexpr int thread_elements = 32;
constexpr int thread_elements_in_reduction = 256;

struct arguments {
  const u8* source;
  u8* target;
  u8* scales;
  // If not null, it stands for `tensor_scale`.
  const float* tensor_scale_address;
  u64 count;
  u64 row_length;
  u64 seed;
  u64 index;
  float tensor_scale;
  // Whether the tensor scale is a divisor.
  u32 divides;
  // The code of the smallest scale.
  u32 smallest_scale;
};

struct thread_index {
  u32 block, within;
};

// The part of a buffer that holds one group of N elements.
template <int N> struct place {
  // Counted in groups.
  u64 index;
  // How many of the N exist.
  int count;
  // Whether all do, and the source and the target are aligned for the widest accesses.
  bool is_whole;

  template <int Stride> NARROWCAST_FUNCTION group<Stride, N> load(const u8* buffer) const {
    using codes = group<Stride, N>;
    static_assert(Stride * N % 8 == 0);
    if (is_whole)
      return codes::load(reinterpret_cast<const typename codes::stored*>(buffer)[index]);
    codes loaded;
    in_a_loop(loaded.words, [&](u32 word, int w) {
      NARROWCAST_UNROLL
      for (int k = 0; k < 4; k++) {
        int i = 4 * w + k;
        if (8 * i < count * Stride) word |= u32(buffer[index * codes::bytes + i]) << 8 * k;
      }
      return word;
    });
    return loaded;
  }

  template <int Stride> NARROWCAST_FUNCTION void store(group<Stride, N> codes, u8* buffer) const {
    using stored = typename group<Stride, N>::stored;
    static_assert(Stride * N % 8 == 0);
    if (is_whole) {
      reinterpret_cast<stored*>(buffer)[index] = codes.store();
      return;
    }
    in_a_loop(codes.words, [&](u32 word, int w) {
      NARROWCAST_UNROLL
      for (int k = 0; k < 4; k++) {
        // Spare bits at the end are zero.
        int i = 4 * w + k, bits = count * Stride - 8 * i;
        u32 mask = bits < 8 ? (1u << (bits & 7)) - 1 : 0xFF;
        if (bits > 0) buffer[index * sizeof(stored) + i] = u8(word >> 8 * k & mask);
      }
      return word;
    });
  }
};

// Whether a buffer allows the widest accesses to its groups.
template <int Stride, int N> NARROWCAST_FUNCTION bool is_aligned(const u8* buffer) {
  return reinterpret_cast<u64>(buffer) % access_width(Stride * N / 8) == 0;
}

// Calls `finish(fetch(place), place, offset)` for a thread's groups, of which the first has the
// index `first`. `offset` counts the elements from that one's start.
template <int N, int Groups, class Fetch, class Finish>
NARROWCAST_FUNCTION void for_each_group(u64 first, u64 count, bool aligned, Fetch fetch,
                                        Finish finish) {
  // Neighbouring threads take neighbouring groups, so that a warp's accesses are contiguous.
  constexpr int apart = block_threads;
  if (aligned && first + (Groups - 1) * apart < count / N) {
    // All the loads are under way before the first is needed.
    decltype(fetch(place<N>{})) fetched[Groups];
    NARROWCAST_UNROLL
    for (int g = 0; g < Groups; g++) fetched[g] = fetch(place<N>{first + g * apart, N, true});
    NARROWCAST_UNROLL
    for (int g = 0; g < Groups; g++) {
      finish(fetched[g], place<N>{first + g * apart, N, true}, g * apart * N);
    }
    return;
  }
  NARROWCAST_ROLLED
  for (int g = 0; g < Groups && (first + g * apart) * N < count; g++) {
    u64 index = first + g * apart, left = count - index * N;
    place<N> part{index, left < N ? int(left) : N, aligned && left >= N};
    finish(fetch(part), part, g * apart * N);
  }
}

// The index of the first of a thread's groups.
template <int Groups> NARROWCAST_FUNCTION u64 first_group(thread_index thread) {
  return u64(thread.block) * (block_threads * Groups) + thread.within;
}

}  // namespace narrowcast::detail
