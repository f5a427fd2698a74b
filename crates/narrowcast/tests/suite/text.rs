//! Printing and parsing.

use narrowcast::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::oracle::{self, Rule};
use crate::types::each_float;

/// The decimals of `digits` significant digits on both sides of a positive value.
fn decimals_around(value: f64, digits: usize) -> [f64; 2] {
    let exact = format!("{value:.130e}");
    let (mantissa, power) = exact.split_once('e').unwrap();
    let below: u64 = mantissa.replace('.', "")[..digits].parse().unwrap();
    [below, below + 1].map(|n| {
        format!("{n}e{}", power.parse::<i32>().unwrap() + 1 - digits as i32).parse().unwrap()
    })
}

#[test]
fn every_value_prints_as_its_shortest_closest_decimal_and_parses_back() {
    macro_rules! check {
        ($type:ident) => {
            let table = oracle::float_table(Element::$type);
            for &(code, value) in
                table.codes.iter().step_by(if table.codes.len() > 1 << 16 { 17 } else { 1 })
            {
                let typed = $type::from_bits(code as _);
                for text in [format!("{typed}"), format!("{typed:?}"), format!("{typed:e}")] {
                    let parsed: $type = text.parse().unwrap();
                    assert!(
                        parsed.to_bits() == typed.to_bits() || value.is_nan() && parsed.is_nan(),
                        "{text}"
                    );
                }
                if !(value > 0.0 && value.is_finite()) {
                    continue;
                }
                // The ends of the range have a neighbour too, as if the exponent were unbounded.
                let at = table.points.partition_point(|point| point.value < value);
                let below = if at == 0 { value / 2.0 } else { table.points[at - 1].value };
                let (low, high) =
                    ((below + value) / 2.0, (value + table.points[at + 1].value) / 2.0);
                let at_a_tie = |x: f64| x == low || x == high && value < table.largest();
                let inside = |&x: &f64| {
                    low < x && x < high || at_a_tie(x) && table.convert(x, Rule::DEFAULT) == code
                };
                let shown: f64 = typed.to_string().parse().unwrap();
                if value.fract() == 0.0 && value < 16_777_216.0 {
                    assert_eq!(shown, value);
                    continue;
                }
                let best = (1..)
                    .map(|digits| decimals_around(value, digits))
                    .find(|pair| pair.iter().any(inside))
                    .unwrap();
                let closest = best
                    .into_iter()
                    .filter(inside)
                    .map(|x| (x - value).abs())
                    .fold(f64::MAX, f64::min);
                assert!(
                    best.contains(&shown) && inside(&shown),
                    "{value:e} printed as {shown:e}, not one of {best:?}"
                );
                assert!(
                    (shown - value).abs() <= closest * (1.0 + 1e-9),
                    "{value:e} printed as {shown:e}"
                );
            }
        };
    }
    each_float!(check);
}

#[test]
fn printing_follows_the_standard_librarys_flags() {
    assert_eq!(F6E2M3FN::MAX.to_string(), "7.5");
    assert_eq!(F8E4M3FN::MAX.to_string(), "448");
    assert_eq!(F16::MAX.to_string(), "65504");
    let tenth = F16::from_f32(0.1);
    assert_eq!(
        format!("{tenth} {tenth:.8} {tenth:e} {tenth:.2E} {tenth:+06} {tenth:#06x}"),
        "0.1 0.09997559 1e-1 1.00E-1 +000.1 0x2e66"
    );
    assert_eq!(
        format!("{:?} {:?} {} {}", BF16::ONE, BF16::MAX, F16::NEG_ZERO, F16::NEG_INFINITY),
        "1.0 3.39e38 -0 -inf"
    );
}

#[test]
fn decimals_just_beside_a_tie() {
    for table in oracle::built_in() {
        for pair in table.points.windows(2).step_by(table.points.len() / 300 + 1) {
            let tie = pair[0].value / 2.0 + pair[1].value / 2.0;
            for point in [tie, pair[1].value] {
                let exact = format!("{point:.200e}");
                let (mantissa, power) = exact.split_once('e').unwrap();
                let last = mantissa.rfind(|c| !"0.".contains(c)).unwrap();
                let lowered = char::from(mantissa.as_bytes()[last] - 1);
                let below = format!(
                    "{}{lowered}{}e{power}",
                    &mantissa[..last],
                    mantissa[last + 1..].replace('0', "9")
                );
                let above = format!("{mantissa}{}1e{power}", "0".repeat(700));
                for (text, value) in
                    [(exact.clone(), point), (below, point.next_down()), (above, point.next_up())]
                {
                    for rule in Rule::deterministic() {
                        assert_eq!(
                            table.element.parse(&text, rule.cast()),
                            Ok(table.convert(value, rule)),
                            "{text} {rule:?}"
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn parsing_agrees_with_the_standard_library_on_f32_and_f64() {
    let mut rng = SmallRng::seed_from_u64(1);
    let digits = |rng: &mut SmallRng| {
        (0..rng.random_range(1..30)).map(|_| rng.random_range('0'..='9')).collect::<String>()
    };
    let random = (0..5000).map(|_| {
        format!("{}.{}e{}", digits(&mut rng), digits(&mut rng), rng.random_range(-370..330))
    });
    let odd = [
        "0",
        "-0.0",
        "+.5",
        "5.",
        "1E3",
        "-inf",
        "Infinity",
        "0e99999999999999999999",
        "1e99999999999999999999",
        "-1e-99999999999999999999",
        "2.4703282292062327e-324",
        "2.4703282292062328e-324",
    ];
    let long = [
        format!("0.{}1e1000", "0".repeat(999)),
        format!("{}e-1300", "9".repeat(1000)),
        format!("0.{}e-9999", "9".repeat(900)),
        "9".repeat(1000),
    ];
    for text in random.chain(odd.map(String::from)).chain(long) {
        assert_eq!(
            Element::F64.parse(&text, Cast::new()),
            Ok(text.parse::<f64>().unwrap().to_bits()),
            "{text}"
        );
        assert_eq!(
            Element::F32.parse(&text, Cast::new()),
            Ok(text.parse::<f32>().unwrap().to_bits().into()),
            "{text}"
        );
    }
    assert_eq!(Element::U64.parse("18446744073709551613.5", Cast::new()), Ok(u64::MAX - 1));
    for text in ["", " 1", "1e", "0x10", "1_0", "--1", ".", "１"] {
        assert!(text.parse::<F16>().unwrap_err().to_string().contains("not a decimal number"));
    }
}
