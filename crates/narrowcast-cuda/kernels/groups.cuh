// What the kernels share. Each follows narrowcast.cuh and the files before it, with no #include.
//
// A kernel's body is a function of a thread's index alone, with no shared memory and no
// communication but atomics. So a loop on the host can run it.

#ifdef __CUDACC__
#define NARROWCAST_UNROLL _Pragma("unroll")
#define NARROWCAST_ROLLED _Pragma("unroll 1")
#else
#define NARROWCAST_UNROLL
#define NARROWCAST_ROLLED
#endif

// One kernel. The mode and the policy are constants in it.
#define NARROWCAST_KERNEL(mode, policy, ...)                                               \
  extern "C" __global__ void __launch_bounds__(narrowcast::detail::block_threads)          \
      kernel(narrowcast::detail::arguments given) {                                        \
    using namespace narrowcast;                                                            \
    using namespace narrowcast::detail;                                                    \
    __VA_ARGS__::run(u64(blockIdx.x) * block_threads + threadIdx.x, given, rounding::mode, \
                     overflow::policy);                                                    \
  }

namespace narrowcast::detail {

// The launcher has the same two constants and the same struct.
constexpr int block_threads = 256;
constexpr int thread_elements = 32;

struct arguments {
  const u8* source;
  u8* target;
  u8* scales;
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

// Gives each element its rule, and hashes the seed only once for a thread.
struct rules {
  NARROWCAST_FUNCTION rules(const arguments& given, rounding mode, overflow policy, u64 first)
      : how{mode, policy, given.seed, given.index},
        upper((given.index + first) >> 32),
        key(noise_key(given.seed, given.index + first)) {}

  NARROWCAST_FUNCTION rule at(u64 element) {
    if (how.mode != rounding::stochastic) return {how.mode, how.policy};
    u64 index = how.index + element;
    if (index >> 32 != upper) upper = index >> 32, key = noise_key(how.seed, index);
    return {how.mode, how.policy, noise(key, index)};
  }

  cast how;
  u64 upper, key;
};

struct alignas(16) u128 {
  u32 words[4];
};

// N codes that lie Stride bits apart, and fill whole bytes.
template <int Stride, int N> struct group {
  static_assert(Stride * N % 8 == 0);
  static constexpr int bytes = Stride * N / 8;
  // The widest access that divides the group.
  static constexpr int width = (bytes & -bytes) < 16 ? bytes & -bytes : 16;
  static constexpr u32 mask = ~0u >> (32 - Stride);
  using unit = either<width == 16, u128, storage_for<8 * width>>;

  u32 words[(bytes + 3) / 4] = {};

  NARROWCAST_FUNCTION u32 get(int i) const {
    int word = i * Stride / 32, shift = i * Stride % 32;
    u32 code = words[word] >> shift;
    if (shift + Stride > 32) code |= words[word + 1] << (32 - shift);
    return code & mask;
  }

  // The place is still zero.
  NARROWCAST_FUNCTION void set(int i, u32 code) {
    int word = i * Stride / 32, shift = i * Stride % 32;
    words[word] |= code << shift;
    if (shift + Stride > 32) words[word + 1] |= code >> (32 - shift);
  }

  // Reads the group that starts with element `first` of a buffer, of which `count` elements exist.
  NARROWCAST_FUNCTION void load(const u8* buffer, u64 first, int count) {
    const u8* from = buffer + first / N * bytes;
    if (count == N && reinterpret_cast<u64>(buffer) % width == 0) {
      NARROWCAST_UNROLL
      for (int i = 0; i < bytes / width; i++) insert(i, reinterpret_cast<const unit*>(from)[i]);
    } else {
      NARROWCAST_UNROLL
      for (int i = 0; i < bytes; i++) {
        if (8 * i < count * Stride) insert(i, from[i]);
      }
    }
  }

  NARROWCAST_FUNCTION void store(u8* buffer, u64 first, int count) const {
    u8* to = buffer + first / N * bytes;
    if (count == N && reinterpret_cast<u64>(buffer) % width == 0) {
      NARROWCAST_UNROLL
      for (int i = 0; i < bytes / width; i++) reinterpret_cast<unit*>(to)[i] = extract<unit>(i);
    } else {
      NARROWCAST_UNROLL
      for (int i = 0; i < bytes; i++) {
        // Spare bits at the end are zero.
        int bits = count * Stride - 8 * i;
        if (bits > 0) to[i] = extract<u8>(i) & (bits < 8 ? (1 << bits) - 1 : 0xFF);
      }
    }
  }

 private:
  template <class Unit> NARROWCAST_FUNCTION void insert(int i, Unit part) {
    if constexpr (sizeof(Unit) == 16) {
      NARROWCAST_UNROLL
      for (int k = 0; k < 4; k++) words[4 * i + k] = part.words[k];
    } else if constexpr (sizeof(Unit) == 8) {
      words[2 * i] = u32(part), words[2 * i + 1] = u32(part >> 32);
    } else {
      words[i * sizeof(Unit) / 4] |= u32(part) << i * sizeof(Unit) % 4 * 8;
    }
  }

  template <class Unit> NARROWCAST_FUNCTION Unit extract(int i) const {
    if constexpr (sizeof(Unit) == 16) {
      return {{words[4 * i], words[4 * i + 1], words[4 * i + 2], words[4 * i + 3]}};
    } else if constexpr (sizeof(Unit) == 8) {
      return u64(words[2 * i + 1]) << 32 | words[2 * i];
    } else {
      return Unit(words[i * sizeof(Unit) / 4] >> i * sizeof(Unit) % 4 * 8);
    }
  }
};

}  // namespace narrowcast::detail
