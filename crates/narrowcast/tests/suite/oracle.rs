//! A slow and obvious conversion: list every value of the target, and search the list.
//!
//! It shares no code with the library, and states each format again from its definition.

use std::cmp::Ordering;

use narrowcast::{Cast, Element, Overflow, Rounding, Specials};

/// A mode and a policy. `Cast` hides its own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Rule(pub Rounding, pub Overflow);

impl Rule {
    pub(crate) const DEFAULT: Self = Self(Rounding::TiesToEven, Overflow::NonFinite);

    pub(crate) fn deterministic() -> impl Iterator<Item = Self> {
        Self::all().filter(|rule| !matches!(rule.0, Rounding::Stochastic { .. }))
    }

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Rounding::ALL
            .iter()
            .flat_map(|&mode| Overflow::ALL.iter().map(move |&policy| Self(mode, policy)))
    }

    pub(crate) fn cast(self) -> Cast {
        Cast::new().rounding(self.0).overflow(self.1)
    }
}

/// A non-negative value of the target, or the first one past its range.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point {
    pub value: f64,
    /// The integer significand.
    significand: u64,
    code: u64,
}

pub(crate) struct Table {
    pub element: Element,
    /// In ascending order.
    pub points: Vec<Point>,
    /// The value of every code.
    pub codes: Vec<(u64, f64)>,
    shape: Shape,
}

enum Shape {
    Float {
        sign: u64,
        infinity: Option<u64>,
        nan: Option<u64>,
        nan_has_sign: bool,
        negative_zero: bool,
    },
    Integer {
        lowest: i64,
        highest: i64,
        mask: u64,
    },
}

#[rustfmt::skip]
pub(crate) fn built_in_floats() -> Vec<Table> {
    use Specials::{Ieee, NanAllOnes, NanNegativeZero, None};
    let float = |element, fields, bias, specials, largest: f64, smallest: i32| {
        let table = Table::float(element, fields, bias, specials);
        assert_eq!(table.largest(), largest);
        assert_eq!(table.points.iter().find(|p| p.value > 0.0).unwrap().value, power(smallest));
        table
    };
    vec![
        float(Element::F16, [1, 5, 10], 15, Ieee, 65504.0, -24),
        float(Element::BF16, [1, 8, 7], 127, Ieee, 3.3895313892515355e38, -133),
        float(Element::TF32, [1, 8, 10], 127, Ieee, 3.4011621342146535e38, -136),
        float(Element::F8E3M4, [1, 3, 4], 3, Ieee, 15.5, -6),
        float(Element::F8E4M3, [1, 4, 3], 7, Ieee, 240.0, -9),
        float(Element::F8E4M3B11FNUZ, [1, 4, 3], 11, NanNegativeZero, 30.0, -13),
        float(Element::F8E4M3FN, [1, 4, 3], 7, NanAllOnes, 448.0, -9),
        float(Element::F8E4M3FNUZ, [1, 4, 3], 8, NanNegativeZero, 240.0, -10),
        float(Element::F8E5M2, [1, 5, 2], 15, Ieee, 57344.0, -16),
        float(Element::F8E5M2FNUZ, [1, 5, 2], 16, NanNegativeZero, 57344.0, -17),
        float(Element::F8E5M3FNU, [0, 5, 3], 15, NanAllOnes, 114688.0, -17),
        float(Element::F8E8M0FNU, [0, 8, 0], 127, NanAllOnes, power(127), -127),
        float(Element::F6E2M3FN, [1, 2, 3], 1, None, 7.5, -3),
        float(Element::F6E3M2FN, [1, 3, 2], 3, None, 28.0, -4),
        float(Element::F4E2M1FN, [1, 2, 1], 1, None, 6.0, -1),
    ]
}

pub(crate) fn float_table(element: Element) -> Table {
    built_in_floats().into_iter().find(|table| table.element == element).unwrap()
}

/// Every built-in type of up to 16 bits, and tf32.
pub(crate) fn built_in() -> Vec<Table> {
    let widths = (1..=8).chain([16]);
    let integers =
        widths.flat_map(|bits| [Table::integer(bits, true), Table::integer(bits, false)]);
    built_in_floats().into_iter().chain(integers).collect()
}

pub(crate) fn power(exponent: i32) -> f64 {
    (0..exponent.abs()).fold(1.0, |x, _| if exponent < 0 { x / 2.0 } else { x * 2.0 })
}

impl Table {
    /// `fields` are the widths of sign, exponent and mantissa. A format with no sign and no
    /// mantissa has no zero.
    pub(crate) fn float(element: Element, fields: [u32; 3], bias: i32, specials: Specials) -> Self {
        let [sign_bits, exponent_bits, mantissa_bits] = fields;
        let padding = if element == Element::TF32 { 13 } else { 0 };
        let (per_binade, count) =
            (1_u64 << mantissa_bits, 1_u64 << (exponent_bits + mantissa_bits));
        let finite = match specials {
            Specials::Ieee => count - per_binade,
            Specials::NanAllOnes => count - 1,
            _ => count,
        };
        let point = |magnitude: u64| {
            let (field, mantissa) = ((magnitude / per_binade) as i32, magnitude % per_binade);
            let subnormal = field == 0 && sign_bits + mantissa_bits > 0;
            let (significand, field) =
                if subnormal { (mantissa, 1) } else { (per_binade + mantissa, field) };
            let value = significand as f64 * power(field - bias - mantissa_bits as i32);
            Point { value, significand, code: magnitude << padding }
        };
        let points: Vec<Point> = (0..=finite).map(point).collect();

        let sign = (u64::from(sign_bits) * count) << padding;
        let infinity = (specials == Specials::Ieee).then_some(finite << padding);
        let nan = match specials {
            Specials::Ieee => Some((finite + per_binade / 2) << padding),
            Specials::NanAllOnes => Some(finite),
            Specials::NanNegativeZero => Some(sign),
            _ => None,
        };
        let negative_zero = specials != Specials::NanNegativeZero;
        let mut codes = Vec::new();
        for magnitude in 0..count {
            let code = magnitude << padding;
            let special = if Some(code) == infinity { f64::INFINITY } else { f64::NAN };
            let value = if magnitude < finite { points[magnitude as usize].value } else { special };
            codes.push((code, value));
            if sign != 0 {
                codes.push((
                    code | sign,
                    if code == 0 && !negative_zero { f64::NAN } else { -value },
                ));
            }
        }
        let shape =
            Shape::Float { sign, infinity, nan, nan_has_sign: negative_zero, negative_zero };
        Self { element, points, codes, shape }
    }

    fn integer(bits: u32, signed: bool) -> Self {
        let element = if signed { Element::int(bits) } else { Element::uint(bits) }.unwrap();
        let lowest: i64 = if signed { -(1 << (bits - 1)) } else { 0 };
        let (highest, mask) = (lowest + (1 << bits) - 1, (1 << bits) - 1);
        let points = (0..=mask + 2).map(|n| Point { value: n as f64, significand: n, code: n });
        let codes = (lowest..=highest).map(|n| (n as u64 & mask, n as f64)).collect();
        Self {
            element,
            points: points.collect(),
            codes,
            shape: Shape::Integer { lowest, highest, mask },
        }
    }

    pub(crate) fn largest(&self) -> f64 {
        self.points[self.points.len() - 2].value
    }

    /// Whether `code` is a right result for `value`. Stochastic rounding may give either neighbour.
    pub(crate) fn accepts(&self, value: f64, rule: Rule, code: u64) -> bool {
        let Rounding::Stochastic { .. } = rule.0 else { return code == self.convert(value, rule) };
        let away = if value < 0.0 { Rounding::TowardNegative } else { Rounding::TowardPositive };
        let past_the_table = value.abs() >= self.points.last().unwrap().value;
        code == self.convert(value, Rule(away, rule.1))
            || !past_the_table && code == self.convert(value, Rule(Rounding::TowardZero, rule.1))
    }

    pub(crate) fn convert(&self, value: f64, rule: Rule) -> u64 {
        let negative = value.is_sign_negative();
        if value.is_nan() {
            return match self.shape {
                Shape::Float { nan: Some(nan), nan_has_sign: true, sign, .. } if negative => {
                    nan | sign
                }
                Shape::Float { nan, .. } => nan.unwrap_or(self.points[self.points.len() - 2].code),
                Shape::Integer { .. } => 0,
            };
        }
        // Nothing overflows more surely than a finite value that is rounded away from zero.
        let away = if negative { Rounding::TowardNegative } else { Rounding::TowardPositive };
        let rule = if value.is_infinite() { Rule(away, rule.1) } else { rule };
        self.convert_real(negative, |point| value.abs().total_cmp(&point), rule)
    }

    /// Converts a real number, given its sign and how its magnitude compares with any `f64`.
    pub(crate) fn convert_real(
        &self,
        negative: bool,
        compare: impl Fn(f64) -> Ordering,
        rule: Rule,
    ) -> u64 {
        let Rule(mode, policy) = rule;
        let toward_zero = match mode {
            Rounding::TowardPositive => negative,
            Rounding::TowardNegative => !negative,
            _ => mode == Rounding::TowardZero,
        };
        let last = self.points.len() - 1;
        let chosen = match self.points.partition_point(|point| compare(point.value).is_ge()) {
            0 => 0,
            above if above > last || compare(self.points[above - 1].value).is_eq() => above - 1,
            above => {
                let (low, high) = (self.points[above - 1], self.points[above]);
                let to_middle = compare(low.value / 2.0 + high.value / 2.0);
                let low_is_odd = low.significand % 2 == 1;
                let up = match mode {
                    Rounding::TiesToEven => to_middle.is_gt() || to_middle.is_eq() && low_is_odd,
                    Rounding::TiesToAway => to_middle.is_ge(),
                    Rounding::ToOdd => !low_is_odd,
                    _ => !toward_zero,
                };
                above - usize::from(!up)
            }
        };

        match self.shape {
            Shape::Integer { lowest, highest, mask } => {
                let integer = if negative { -(chosen as i64) } else { chosen as i64 };
                integer.clamp(lowest, highest) as u64 & mask
            }
            Shape::Float { sign, infinity, nan, nan_has_sign, negative_zero } => {
                let non_finite = policy == Overflow::NonFinite;
                let is_zero = compare(0.0).is_eq();
                if negative && sign == 0 && !is_zero || is_zero && self.points[0].value > 0.0 {
                    return nan.filter(|_| non_finite).unwrap_or(0);
                }
                let sign = if negative { sign } else { 0 };
                let overflows = chosen == last && !toward_zero && mode != Rounding::ToOdd;
                match (infinity, nan) {
                    (Some(infinity), _) if overflows && non_finite => infinity | sign,
                    (_, Some(nan)) if overflows && non_finite => {
                        nan | if nan_has_sign { sign } else { 0 }
                    }
                    _ if chosen == 0 && !negative_zero => 0,
                    _ => self.points[chosen.min(last - 1)].code | sign,
                }
            }
        }
    }

    /// Every value and every tie, with the `f32` and `f64` on both sides of each, in both signs.
    pub(crate) fn hard_inputs(&self) -> Vec<f64> {
        let ties = self.points.windows(2).map(|pair| pair[0].value / 2.0 + pair[1].value / 2.0);
        let extremes =
            [0.0, 1e-45, 1e-30, 7e-40, 1e30, f32::MAX.into(), 1e300, f64::MAX, f64::INFINITY];
        let centres = self.points.iter().map(|point| point.value).chain(ties).chain(extremes);
        let around = |x: f64| {
            let single = x as f32;
            [x, x.next_up(), x.next_down(), single.next_up().into(), single.next_down().into()]
        };
        centres.flat_map(around).chain([f64::NAN]).flat_map(|x| [x, -x]).collect()
    }
}
