// ---- Reading from a stream. Writing needs nothing: the types convert to float and to int ----

#ifdef NARROWCAST_HAS_STD

namespace narrowcast::detail {

// The magnitude 0.digits × 10^point. It is kept exact, because a decimal that went through a double
// would be rounded twice.
struct decimal {
  // The values 0 to 9, and not their characters. The first is not 0.
  std::string digits;
  long long point = 0;

  // Divides by 2. The value is not zero.
  void halve() {
    int remainder = 0;
    for (char& digit : digits) {
      int dividend = 10 * remainder + digit;
      digit = char(dividend / 2), remainder = dividend % 2;
    }
    if (remainder != 0) digits.push_back(5);
    if (digits[0] == 0) digits.erase(0, 1), point--;
  }

  // Doubles a value whose point is 0, and takes away its integer part.
  u32 next_bit() {
    int carry = 0;
    for (auto digit = digits.rbegin(); digit != digits.rend(); ++digit) {
      int product = 2 * *digit + carry;
      *digit = char(product % 10), carry = product / 10;
    }
    return u32(carry);
  }
};

// The leading 32 bits, of which the lowest stands for all that follow.
inline exact<u32> binary_of(bool negative, decimal x) {
  if (x.digits.empty()) return {negative, kind::zero};
  // Every format lies well within 10^±50, so all values beyond that round alike.
  x.point = x.point < -50 ? -50 : x.point > 50 ? 50 : x.point;

  int scale = 0;
  for (; x.point > 0; scale++) x.halve();
  x.digits.insert(0, std::size_t(-x.point), '\0');
  u32 integer = 0;
  for (; integer >> 31 == 0; scale--) integer = integer << 1 | x.next_bit();
  bool inexact = x.digits.find_first_not_of('\0') != std::string::npos;
  return scaled(negative, integer | inexact, scale);
}

// Reads the parts of a number. Each function takes only the characters that belong to its part.
template <class Char, class Traits> class scanner {
 public:
  explicit scanner(std::basic_istream<Char, Traits>& source)
      : stream(source),
        characters(std::use_facet<std::ctype<Char>>(source.getloc())),
        punctuation(std::use_facet<std::numpunct<Char>>(source.getloc())) {}

  // Returns whether there was a number.
  bool number(exact<u32>& x) {
    bool negative = sign();
    if (take('i')) {
      x = {negative, kind::infinite};
      return take("nf") && (!take('i') || take("nity"));
    }
    if (take('n')) {
      x = {negative, kind::nan};
      return take("an");
    }
    decimal magnitude;
    if (!significand(magnitude) || (take('e') && !exponent(magnitude))) return false;
    x = binary_of(negative, magnitude);
    return true;
  }

 private:
  bool sign() { return !take('+') && take('-'); }

  bool significand(decimal& x) {
    bool found = false;
    for (char digit; take_digit(digit); found = true) {
      if (digit != 0 || !x.digits.empty()) x.digits.push_back(digit), x.point++;
      if (!punctuation.grouping().empty()) take_exactly(punctuation.thousands_sep());
    }
    if (!take_exactly(punctuation.decimal_point())) return found;
    for (char digit; take_digit(digit); found = true) {
      if (digit != 0 || !x.digits.empty()) x.digits.push_back(digit);
      else x.point--;
    }
    return found;
  }

  bool exponent(decimal& x) {
    bool negative = sign(), found = false;
    long long power = 0;
    for (char digit; take_digit(digit); found = true) {
      // No text has enough digits to bring a larger power back into range.
      if (power < 1LL << 56) power = 10 * power + digit;
    }
    x.point += negative ? -power : power;
    return found;
  }

  // The next character in lower case, or 0 at the end.
  char peek() {
    if (!stream.good() || Traits::eq_int_type(stream.peek(), Traits::eof())) return 0;
    char next = characters.narrow(Traits::to_char_type(stream.peek()), '?');
    return next >= 'A' && next <= 'Z' ? char(next - 'A' + 'a') : next;
  }

  bool skip_if(bool wanted) {
    if (wanted) stream.get();
    return wanted;
  }
  bool take(char wanted) { return skip_if(peek() == wanted); }
  bool take(const char* word) {
    while (*word != 0 && take(*word)) word++;
    return *word == 0;
  }
  bool take_exactly(Char wanted) {
    return skip_if(peek() != 0 && Traits::eq(Traits::to_char_type(stream.peek()), wanted));
  }
  bool take_digit(char& digit) {
    char next = peek();
    digit = char(next - '0');
    return skip_if(next >= '0' && next <= '9');
  }

  std::basic_istream<Char, Traits>& stream;
  const std::ctype<Char>& characters;
  const std::numpunct<Char>& punctuation;
};

}  // namespace narrowcast::detail

namespace narrowcast {

// Reads a decimal of any length, "inf", "infinity" or "nan", and rounds it once, ties to even.
// Anything else fails the stream, and leaves x as it was.
template <class Char, class Traits, class Format>
std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& stream,
                                             floating<Format>& x) {
  if (typename std::basic_istream<Char, Traits>::sentry ready{stream}) {
    detail::exact<detail::u32> value{};
    if (detail::scanner<Char, Traits>(stream).number(value)) {
      x.storage = typename floating<Format>::Storage(Format::round(value, {}));
    } else {
      stream.setstate(std::ios_base::failbit);
    }
  }
  return stream;
}

// An integer that is out of range fails the stream too.
template <class Char, class Traits, int Bits, bool Signed>
std::basic_istream<Char, Traits>& operator>>(std::basic_istream<Char, Traits>& stream,
                                             integer_subbyte<Bits, Signed>& x) {
  if (int value = 0; stream >> value) {
    integer_subbyte<Bits, Signed> wrapped = value;
    if (int(wrapped) == value) x = wrapped;
    else stream.setstate(std::ios_base::failbit);
  }
  return stream;
}

}  // namespace narrowcast

#endif
