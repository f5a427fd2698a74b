// Kernels for MX and NVFP4.

namespace narrowcast::detail {

template <class Scheme> NARROWCAST_FUNCTION Scheme scheme_of(const arguments& given) {
  float value = given.tensor_scale_address ? *given.tensor_scale_address : given.tensor_scale;
  return {{value, given.divides != 0}, given.smallest_scale};
}

// From the largest magnitude in the source, to a tensor scale in the target.
template <bool Divides> struct find_tensor_scale {
  NARROWCAST_FUNCTION static void run(thread_index thread, const arguments& given, cast) {
    if (thread.within != 0) return;
    float largest = *reinterpret_cast<const float*>(given.source);
    auto scale =
        Divides ? tensor_scale::divisor_for(largest) : tensor_scale::multiplier_for(largest);
    *reinterpret_cast<float*>(given.target) = scale.value;
  }
};

// Where blocks fill the rows. A thread takes whole blocks.
template <class From, class Scheme, scale_rule Rule> struct quantize {
  static constexpr int N = Scheme::length, groups = thread_elements / N;

  NARROWCAST_FUNCTION static void run(thread_index thread, const arguments& given, cast how) {
    Scheme scheme = scheme_of<Scheme>(given);
    auto fetch = [&](place<N> where) { return where.template load<From::bits>(given.source); };
    auto finish = [&](const group<From::bits, N>& codes, place<N> where, u32) {
      float values[N];
      widen<From>(codes, values);
      u32 scale = scheme.template choose<Rule>(values);
      given.scales[where.index] = u8(scale);
      where.store(scheme.quantize(values, scale, how.at(where.index * N)), given.target);
    };
    bool aligned = is_aligned<From::bits, N>(given.source) &&
                   is_aligned<Scheme::element::bits, N>(given.target);
    for_each_group<N, groups>(first_group<groups>(thread), given.count, aligned, fetch, finish);
  }
};

// The first of two kernels for other rows, where two blocks can share a byte of elements. A thread
// takes one block.
template <class From, class Scheme, scale_rule Rule> struct choose_scales {
  NARROWCAST_FUNCTION static void run(thread_index thread, const arguments& given, cast) {
    constexpr int N = Scheme::length, size = From::bits / 8;
    u64 block = first_group<1>(thread), across = (given.row_length + N - 1) / N;
    u64 column = block % across * N, first = block / across * given.row_length + column;
    if (first >= given.count) return;
    // The rest of a short block reads as zeros, which change no maximum and no error.
    u64 left = given.row_length - column;
    place<N> part{0, left < N ? int(left) : N, false};
    float values[N];
    widen<From>(part.template load<From::bits>(given.source + first * size), values);
    given.scales[block] = u8(scheme_of<Scheme>(given).template choose<Rule>(values));
  }
};

// Replaces each value of a group by `function(value, scale)`, in rows of any length.
template <class Scheme, int N, class Function>
NARROWCAST_FUNCTION void under_each_scale(float (&values)[N], place<N> where,
                                          const arguments& given, Function function) {
  u64 row = where.index * N / given.row_length, column = where.index * N - row * given.row_length;
  u64 across = (given.row_length + Scheme::length - 1) / Scheme::length;
  const u8* scale = given.scales + row * across + column / Scheme::length;
  in_a_loop(values, [&](float value, int i) {
    if (i >= where.count) return value;
    value = function(value, *scale);
    column = column + 1 == given.row_length ? 0 : column + 1;
    scale += column % Scheme::length == 0;
    return value;
  });
}

// The scaling of `convert` that makes the second of those kernels.
template <class Scheme> struct divided {
  NARROWCAST_FUNCTION explicit divided(const arguments& job)
      : given(job), scheme(scheme_of<Scheme>(job)) {}

  template <int N> NARROWCAST_FUNCTION u32 fetch(place<N>) const { return 0; }

  template <int N> NARROWCAST_FUNCTION void apply(float (&values)[N], place<N> where, u32) const {
    under_each_scale<Scheme>(values, where, given, [&](float value, u32 scale) {
      return scale == Scheme::nan_scale ? 0 : divide(value, scheme.step(scale));
    });
  }

  const arguments& given;
  Scheme scheme;
};

// The scaling of `convert` that dequantizes. With `Filled` rows, a group lies within a block.
template <class Scheme, bool Filled> struct multiplied {
  NARROWCAST_FUNCTION explicit multiplied(const arguments& job)
      : given(job), scheme(scheme_of<Scheme>(job)) {}

  template <int N> NARROWCAST_FUNCTION u32 fetch(place<N> where) const {
    return Filled ? given.scales[where.index / (Scheme::length / N)] : 0;
  }

  template <int N>
  NARROWCAST_FUNCTION void apply(float (&values)[N], place<N> where, u32 shared_scale) const {
    if constexpr (Filled) {
      float step = scheme.step(shared_scale);
      NARROWCAST_UNROLL
      for (float& value : values) value = Scheme::decoded(value, step);
    } else {
      under_each_scale<Scheme>(values, where, given, [&](float value, u32 scale) {
        return Scheme::decoded(value, scheme.step(scale));
      });
    }
  }

  const arguments& given;
  Scheme scheme;
};

}  // namespace narrowcast::detail
