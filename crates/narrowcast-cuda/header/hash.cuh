// ---- std::hash ----

#ifdef NARROWCAST_HAS_STD

template <class Format> struct std::hash<narrowcast::floating<Format>> {
  // The two zeros are equal, so they must hash alike.
  std::size_t operator()(narrowcast::floating<Format> x) const noexcept {
    return bool(x) ? x.storage : 0;
  }
};

template <int Bits, bool Signed> struct std::hash<narrowcast::integer_subbyte<Bits, Signed>> {
  std::size_t operator()(narrowcast::integer_subbyte<Bits, Signed> x) const noexcept {
    return x.storage;
  }
};

#endif
