// Kernels that treat each element alike.

namespace narrowcast::detail {

// A scaling fetches a word for a group, and then applies itself to the group's values.
struct unchanged {
  NARROWCAST_FUNCTION explicit unchanged(const arguments&) {}
  template <int N> NARROWCAST_FUNCTION u32 fetch(place<N>) const { return 0; }
  template <int N> NARROWCAST_FUNCTION void apply(float (&)[N], place<N>, u32) const {}
};

// Decodes, lets `Scaling` change the values, and encodes. The strides are in bits.
template <class From, int FromStride, class To, int ToStride, class Scaling = unchanged>
struct convert {
  // A group is 16 bytes on the wider side, or more where the other side needs that to fill its
  // bytes.
  static constexpr int wider = FromStride > ToStride ? FromStride : ToStride;
  static constexpr int N = wider == 32 && (FromStride | ToStride) % 4 == 0 ? 4 : wider > 8 ? 8 : 16;
  static constexpr int groups = thread_elements / N;

  struct inputs {
    group<FromStride, N> codes;
    u32 for_scaling;
  };

  NARROWCAST_FUNCTION static void run(thread_index thread, const arguments& given, cast how) {
    u64 first = first_group<groups>(thread);
    rules each(how.at(first * N));
    Scaling scaling(given);
    auto fetch = [&](place<N> where) {
      return inputs{where.template load<FromStride>(given.source), scaling.fetch(where)};
    };
    auto finish = [&](const inputs& fetched, place<N> where, u32 offset) {
      float values[N];
      widen<From>(fetched.codes, values);
      scaling.apply(values, where, fetched.for_scaling);
      where.store(encode<To, ToStride>(values, each.after(offset)), given.target);
    };
    bool aligned = is_aligned<FromStride, N>(given.source) && is_aligned<ToStride, N>(given.target);
    for_each_group<N, groups>(first, given.count, aligned, fetch, finish);
  }
};

// Raises the float at `target` to the largest magnitude. Those are ordered as their bits are.
template <class From> struct largest_magnitude {
  static constexpr int N = 128 / From::bits, groups = thread_elements / N;
  static constexpr int rounds = thread_elements_in_reduction / thread_elements;

  NARROWCAST_FUNCTION static void run(thread_index thread, const arguments& given, cast) {
    u32 largest = 0;
    auto fetch = [&](place<N> where) { return where.template load<From::bits>(given.source); };
    auto finish = [&](const group<From::bits, N>& codes, place<N>, u32) {
      NARROWCAST_UNROLL
      for (int i = 0; i < N; i++) {
        u32 magnitude = From::magnitude(codes.get(i));
        largest = magnitude > largest ? magnitude : largest;
      }
    };
    NARROWCAST_ROLLED
    for (int round = 0; round < rounds; round++) {
      u64 first = first_group<rounds * groups>(thread) + round * groups * block_threads;
      bool aligned = is_aligned<From::bits, N>(given.source);
      for_each_group<N, groups>(first, given.count, aligned, fetch, finish);
    }
    u32 bits = bit_cast<u32>(to_float<From>(largest));
    u32* result = reinterpret_cast<u32*>(given.target);
    // Few threads have anything to add, so looking first saves nearly all the atomics.
    if (bits <= *const_cast<volatile u32*>(result)) return;
#ifdef NARROWCAST_CUDA_DEVICE
    atomicMax(result, bits);
#else
    *result = bits;
#endif
  }
};

}  // namespace narrowcast::detail
