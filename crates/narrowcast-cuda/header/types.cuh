// ---- The formats by name ----

namespace narrowcast {

// The formats: sign, exponent bits, mantissa bits, padding bits, bias, special codes, zero.
// BEGIN GENERATED from the Rust formats
// clang-format off
using tf32 = floating<
    detail::float_format<true, 8, 10, 13, 127, detail::specials::ieee, true>>;
using float16 = floating<
    detail::float_format<true, 5, 10, 0, 15, detail::specials::ieee, true>>;
using bfloat16 = floating<
    detail::float_format<true, 8, 7, 0, 127, detail::specials::ieee, true>>;
using float8_e3m4 = floating<
    detail::float_format<true, 3, 4, 0, 3, detail::specials::ieee, true>>;
using float8_e4m3 = floating<
    detail::float_format<true, 4, 3, 0, 7, detail::specials::ieee, true>>;
using float8_e4m3b11fnuz = floating<
    detail::float_format<true, 4, 3, 0, 11, detail::specials::nan_negative_zero, true>>;
using float8_e4m3fn = floating<
    detail::float_format<true, 4, 3, 0, 7, detail::specials::nan_all_ones, true>>;
using float8_e4m3fnuz = floating<
    detail::float_format<true, 4, 3, 0, 8, detail::specials::nan_negative_zero, true>>;
using float8_e5m2 = floating<
    detail::float_format<true, 5, 2, 0, 15, detail::specials::ieee, true>>;
using float8_e5m2fnuz = floating<
    detail::float_format<true, 5, 2, 0, 16, detail::specials::nan_negative_zero, true>>;
using float8_e5m3fnu = floating<
    detail::float_format<false, 5, 3, 0, 15, detail::specials::nan_all_ones, true>>;
using float8_e8m0fnu = floating<
    detail::float_format<false, 8, 0, 0, 127, detail::specials::nan_all_ones, false>>;
using float6_e2m3fn = floating<
    detail::float_format<true, 2, 3, 0, 1, detail::specials::none, true>>;
using float6_e3m2fn = floating<
    detail::float_format<true, 3, 2, 0, 3, detail::specials::none, true>>;
using float4_e2m1fn = floating<
    detail::float_format<true, 2, 1, 0, 1, detail::specials::none, true>>;
// clang-format on
// END GENERATED

}  // namespace narrowcast
