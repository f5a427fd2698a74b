// ---- How to convert ----

namespace narrowcast {

enum class rounding {
  ties_to_even,
  ties_to_away,
  toward_zero,
  toward_positive,
  toward_negative,
  to_odd,
  stochastic
};

// What becomes of a value outside a float format's range. Integers always clamp.
enum class overflow { non_finite, saturate };

// How to convert. Only stochastic rounding reads the seed and the element's index.
struct cast {
  rounding mode = rounding::ties_to_even;
  overflow policy = overflow::non_finite;
  unsigned long long seed = 0;
  unsigned long long index = 0;

  // Adds to the index, wrapping.
  NARROWCAST_FUNCTION constexpr cast at(unsigned long long offset) const {
    return {mode, policy, seed, index + offset};
  }
};

}  // namespace narrowcast
