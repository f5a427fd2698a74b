//! Formats that a user describes.

use narrowcast::{Cast, Element, Format, Specials};

use crate::oracle::Table;
use crate::rounding::{check_decoding, check_ties};
use crate::types::convert_codes;

const SPECIALS: [Specials; 4] =
    [Specials::Ieee, Specials::NanAllOnes, Specials::NanNegativeZero, Specials::None];

#[test]
fn every_small_format_against_the_oracle() {
    let mut checked = 0;
    for (sign, exponent, mantissa) in
        (0..=1).flat_map(|s| (1..=5).flat_map(move |e| (0..=4).map(move |m| (s, e, m))))
    {
        for (bias, specials) in [-90, 0, 3, 140].into_iter().flat_map(|b| SPECIALS.map(|s| (b, s)))
        {
            let format = match (sign, mantissa, specials) {
                (1, ..) => Format::new(exponent, mantissa, bias, specials),
                (_, 0, Specials::NanAllOnes) => Format::powers_of_two(exponent, bias),
                (_, 0, _) => continue,
                _ => Format::unsigned(exponent, mantissa, bias, specials),
            };
            let Ok(format) = format else { continue };
            let table = Table::float(format.into(), [sign, exponent, mantissa], bias, specials);
            check_decoding(&table);
            check_ties(&table);
            checked += 1;
        }
    }
    // For each bias: 90 signed formats, 56 unsigned and 5 of powers of two.
    assert_eq!(checked, 4 * (90 + 56 + 5));
}

#[test]
fn formats_wider_than_f32_in_range_or_precision() {
    let long_range = Format::new(10, 3, 511, Specials::Ieee).unwrap();
    check_ties(&Table::float(long_range.into(), [1, 10, 3], 511, Specials::Ieee));

    let precise = Format::new(2, 29, 1, Specials::None).unwrap();
    let inputs = [1.0 + 0.5_f64.powi(29), 1.0 + 0.5_f64.powi(30), -100.0].map(f64::to_bits);
    let (codes, losses) = convert_codes(Element::F64, precise.into(), Cast::new(), &inputs);
    assert_eq!(codes, [0x2000_0001, 0x2000_0000, 0xFFFF_FFFF]);
    assert_eq!(losses.overflowed(), 1);
}

#[test]
fn a_description_of_a_built_in_format_is_that_format() {
    const E4M3FN: Format = match Format::new(4, 3, 7, Specials::NanAllOnes) {
        Ok(format) => format,
        Err(_) => panic!(),
    };
    assert_eq!(E4M3FN, Format::F8E4M3FN);
    assert_eq!(Format::powers_of_two(8, 127), Ok(Format::F8E8M0FNU));
    assert_eq!(Format::unsigned(5, 3, 15, Specials::NanAllOnes), Ok(Format::F8E5M3FNU));
}

#[test]
fn impossible_descriptions_name_their_fault() {
    for (format, fault) in [
        (Format::new(8, 24, 127, Specials::Ieee), "at most 32 bits"),
        (Format::new(u32::MAX, u32::MAX, 0, Specials::Ieee), "at most 32 bits"),
        (Format::new(0, 3, 0, Specials::None), "one exponent bit"),
        (Format::new(4, 0, 7, Specials::Ieee), "mantissa bit"),
        (Format::new(1, 3, 0, Specials::Ieee), "no normal number"),
        (Format::unsigned(4, 3, 7, Specials::NanNegativeZero), "no negative zero"),
        (Format::new(12, 3, 2047, Specials::Ieee), "f64"),
        (Format::new(11, 3, 1023, Specials::None), "f64"),
        (Format::new(4, 3, i32::MIN, Specials::None), "f64"),
        (Format::powers_of_two(32, 0), "f64"),
    ] {
        let message = format.unwrap_err().to_string();
        assert!(message.contains(fault), "{message}");
    }
}
