//! Decimal numbers, against the standard library's correctly rounded parsers.

#![no_main]

use libfuzzer_sys::fuzz_target;
use narrowcast::*;

fuzz_target!(|text: &str| {
    assert_eq!(text.parse::<I4>().ok(), text.parse().ok().and_then(I4::new));

    let parse = |element: Element, mode| element.parse(text, Cast::new().rounding(mode));
    let Ok(nearest) = text.parse::<f64>() else {
        return assert!(parse(Element::F64, Rounding::TiesToEven).is_err());
    };
    if nearest.is_nan() {
        return assert!(text.parse::<BF16>().unwrap().is_nan());
    }
    assert_eq!(parse(Element::F64, Rounding::TiesToEven), Ok(nearest.to_bits()));
    let single = text.parse::<f32>().unwrap().to_bits();
    assert_eq!(parse(Element::F32, Rounding::TiesToEven), Ok(single.into()));

    let [below, above, odd] = [Rounding::TowardNegative, Rounding::TowardPositive, Rounding::ToOdd]
        .map(|mode| f64::from_bits(parse(Element::F64, mode).unwrap()));
    assert!(below <= nearest && nearest <= above && above <= below.next_up());
    // Rounding to odd first is harmless, within the range of an `f64`.
    for element in [Element::F16, Element::BF16, Element::F8E4M3FN, Element::F4E2M1FN, Element::I8]
    {
        for mode in [Rounding::TiesToEven, Rounding::TiesToAway, Rounding::TowardPositive] {
            assert_eq!(parse(element, mode), Ok(element.encode(odd, Cast::new().rounding(mode))));
        }
    }
    let half: F16 = text.parse().unwrap();
    assert_eq!(half.to_string().parse::<F16>().unwrap().to_bits(), half.to_bits());
});
