//! One code of one type, as people and JSON see it.

use anstyle::{AnsiColor, Style};
use narrowcast::{Cast, Element, Rounding};
use serde_json::{Value, json};

/// Sign, exponent and mantissa.
pub(crate) const FIELD_STYLES: [Style; 3] =
    [AnsiColor::Magenta.on_default(), AnsiColor::Green.on_default(), AnsiColor::Cyan.on_default()];

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Code {
    pub element: Element,
    pub bits: u64,
}

impl Code {
    pub(crate) fn value(self) -> f64 {
        self.element.decode(self.bits)
    }

    /// The value of an integer, which an `f64` cannot always hold.
    fn integer(self) -> Option<i128> {
        let wraps = self.value() < 0.0;
        self.element
            .format()
            .is_none()
            .then(|| i128::from(self.bits) - (i128::from(wraps) << self.element.bits()))
    }

    pub(crate) fn hex(self) -> String {
        format!("0x{:01$X}", self.bits, self.element.bits().div_ceil(4) as usize)
    }

    /// The sign, exponent and mantissa in binary. An integer has only the last.
    fn fields(self) -> [String; 3] {
        let all = format!("{:01$b}", self.bits, self.element.bits() as usize);
        let Some(format) = self.element.format() else {
            return [String::new(), String::new(), all];
        };
        let (sign, rest) = all.split_at(format.is_signed().into());
        let (exponent, rest) = rest.split_at(format.exponent_bits() as usize);
        [sign, exponent, &rest[..format.mantissa_bits() as usize]].map(String::from)
    }

    pub(crate) fn binary(self) -> String {
        join_fields(self.fields(), [Style::new(); 3])
    }

    pub(crate) fn coloured_binary(self) -> String {
        join_fields(self.fields(), FIELD_STYLES)
    }

    /// Enough digits to tell the value from every other `f64`.
    pub(crate) fn text(self) -> String {
        self.integer().map_or_else(|| number(self.value()), |integer| integer.to_string())
    }

    /// Every digit of the value.
    pub(crate) fn exact_text(self) -> String {
        let value = self.value();
        if self.integer().is_some() || !value.is_finite() {
            return self.text();
        }
        // No f64 has more decimal places than this.
        let text = if number(value).contains('e') {
            format!("{value:.1074e}")
        } else {
            format!("{value:.1074}")
        };
        let (digits, power) = text.split_at(text.find('e').unwrap_or(text.len()));
        format!("{}{power}", digits.trim_end_matches('0').trim_end_matches('.'))
    }

    pub(crate) fn class(self) -> &'static str {
        let value = self.value();
        match self.element.format() {
            None => "integer",
            Some(_) if value.is_nan() => "nan",
            Some(_) if value.is_infinite() => "infinite",
            Some(_) if value == 0.0 => "zero",
            Some(format) if value.abs() < format.limits().min() => "subnormal",
            Some(_) => "normal",
        }
    }

    /// The codes of the next values below and above, where there are any.
    pub(crate) fn neighbours(self) -> [Option<Self>; 2] {
        let codes = match (self.element.format(), self.integer()) {
            (Some(format), _) => [format.next_down(self.bits), format.next_up(self.bits)],
            (None, integer) => [-1, 1].map(|step| {
                let neighbour = integer.unwrap_or_default() + step;
                self.element.parse(&neighbour.to_string(), Cast::new()).unwrap_or(self.bits)
            }),
        };
        codes.map(|bits| (bits != self.bits).then_some(Self { bits, ..self }))
    }

    /// The spacing of this type's values around `value`.
    pub(crate) fn step_at(element: Element, value: f64) -> f64 {
        let Some(format) = element.format() else { return 1.0 };
        let truncate = Cast::new().rounding(Rounding::TowardZero);
        let bits = format.encode(value.abs().max(format.limits().min()), truncate);
        let binade = f64::from_bits(format.decode(bits).to_bits() & f64::INFINITY.to_bits());
        binade * format.limits().epsilon()
    }

    pub(crate) fn json(self) -> Value {
        let value = match self.integer() {
            Some(integer) => json!(integer),
            None => json_number(self.value()),
        };
        json!({ "code": self.bits, "value": value })
    }
}

pub(crate) fn join_fields(fields: [String; 3], styles: [Style; 3]) -> String {
    let present = fields.iter().zip(styles).filter(|(field, _)| !field.is_empty());
    present.map(|(field, style)| format!("{style}{field}{style:#}")).collect::<Vec<_>>().join(" ")
}

pub(crate) fn number(value: f64) -> String {
    format!("{value:?}").trim_end_matches(".0").into()
}

/// JSON has no infinity or NaN, so those are strings.
pub(crate) fn json_number(value: f64) -> Value {
    if value.is_finite() { json!(value) } else { json!(value.to_string().to_lowercase()) }
}
