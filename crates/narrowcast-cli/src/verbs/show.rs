use narrowcast::{Cast, Converter, Element, Overflow, Rounding, TypeNames};
use serde_json::{Value, json};

use super::cast::{overflow, rounding};
use crate::code::{Code, json_number};
use crate::failure::Failure;
use crate::print::Printer;
use crate::type_name;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A decimal number, inf or nan; with --bits, a code such as 0x7E or 0b0111_1110
    #[arg(allow_hyphen_values = true)]
    value: String,
    /// Show it in detail in this type (repeatable) [default: a table of the float types]
    #[arg(long = "as", value_name = "TYPE", value_parser = type_name::element)]
    types: Vec<Element>,
    /// Read VALUE as a code, and decode it
    #[arg(long)]
    bits: bool,
    /// The rounding mode
    #[arg(long, value_name = "MODE", default_value_t, value_parser = rounding(), conflicts_with = "bits")]
    round: Rounding,
    /// What becomes of a value that a type cannot hold
    #[arg(long, value_name = "POLICY", default_value_t, value_parser = overflow(), conflicts_with = "bits")]
    overflow: Overflow,
}

/// A code, and how it differs from the number that was asked for.
struct Shown {
    code: Code,
    error: Option<Error>,
}

#[derive(Clone, Copy)]
enum Error {
    Exact,
    /// The result minus the number, and the same in steps of the type.
    Rounded(f64, f64),
    OutOfRange,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer) -> Result<(), Failure> {
        type_name::note_if_misleading(printer, self.types.iter().copied());
        let shown = if self.bits { self.decode()? } else { self.round()? };
        if printer.json {
            printer.json(&json!({ "input": self.value, "types": shown.iter().map(Shown::json).collect::<Vec<_>>() }));
        } else if self.types.is_empty() {
            let last = if self.bits { "Class" } else { ">Error" };
            printer.table(["Type", "Code", "Bits", "Value", last], shown.iter().map(Shown::row));
        } else {
            for (index, shown) in shown.iter().enumerate() {
                if index > 0 {
                    printer.line("");
                }
                shown.print(printer);
            }
        }
        Ok(())
    }

    /// The types that were asked for, or else the floats that `wanted` accepts.
    fn types(&self, wanted: impl Fn(&Element) -> bool) -> Vec<Element> {
        let floats = TypeNames::ALL
            .iter()
            .filter_map(TypeNames::element)
            .filter(|element| element.format().is_some());
        if self.types.is_empty() { floats.filter(wanted).collect() } else { self.types.clone() }
    }

    fn decode(&self) -> Result<Vec<Shown>, Failure> {
        let text = self.value.replace(['_', ' '], "").to_ascii_lowercase();
        let (digits, radix) = match text.split_at_checked(2) {
            Some(("0x", digits)) => (digits, 16),
            Some(("0b", digits)) => (digits, 2),
            _ => (&*text, 10),
        };
        let bits = u64::from_str_radix(digits, radix).map_err(|_| {
            Failure::usage(format_args!(
                "{:?} is not a code of up to 64 bits, such as 0x7E, 0b111 or 126",
                self.value
            ))
        })?;
        // Leading zeros say how wide the code is meant to be.
        let width = if radix == 10 {
            u64::BITS - bits.leading_zeros()
        } else {
            digits.len().min(64) as u32 * radix.ilog2()
        };
        let bytes = width.div_ceil(8).next_power_of_two().min(8) as usize;
        let fits = |element: &Element| bits & !element.code_mask() == 0;
        let decode = |element: Element| match fits(&element) {
            true => Ok(Shown { code: Code { element, bits }, error: None }),
            false => Err(Failure::usage(format_args!(
                "{bits:#X} is not a code of {element}, which uses only the bits {:#X}",
                element.code_mask()
            ))),
        };
        self.types(|element| element.bytes() == bytes && fits(element))
            .into_iter()
            .map(decode)
            .collect()
    }

    fn round(&self) -> Result<Vec<Shown>, Failure> {
        let cast = Cast::new().rounding(self.round).overflow(self.overflow);
        let round = |element: Element| {
            let parse = |cast| element.parse(&self.value, cast).map(|bits| Code { element, bits });
            let code = parse(cast)?;
            let [down, up] = [Rounding::TowardNegative, Rounding::TowardPositive]
                .map(|mode| parse(Cast::new().rounding(mode)));
            // Rounded to odd, the number stays on its side of every limit.
            let [number, odd] = [Rounding::TiesToEven, Rounding::ToOdd].map(|mode| {
                Element::F64.parse(&self.value, Cast::new().rounding(mode)).map(f64::from_bits)
            });
            let (number, odd, result) = (number?, odd?, code.value());
            let probe = Converter::between(Element::F64, element, cast);
            let losses =
                probe.convert_counted(&odd.to_le_bytes(), &mut [0; 8][..element.bytes()], 1)?;
            let below_range = losses.underflowed() > 0 && result != 0.0;
            let lost = below_range
                || losses.overflowed() + losses.clamped() > 0
                || number.is_finite() != result.is_finite();
            let error = if lost || number.is_infinite() && odd.is_finite() {
                Error::OutOfRange
            } else if down? == up? {
                Error::Exact
            } else {
                Error::Rounded(result - number, (result - number) / Code::step_at(element, number))
            };
            Ok(Shown { code, error: Some(error) })
        };
        let shown: Result<_, narrowcast::Error> =
            self.types(|&element| element != Element::F64).into_iter().map(round).collect();
        shown.map_err(|error| {
            Failure::usage(format_args!(
                "{:?} is {error}\nTo decode a code, add --bits.",
                self.value
            ))
        })
    }
}

impl Shown {
    fn row(&self) -> [String; 5] {
        let code = self.code;
        let last = match self.error {
            None => code.class().into(),
            Some(Error::Exact) => "exact".into(),
            Some(Error::Rounded(_, steps)) => format!("{steps:+.3} ulp"),
            Some(Error::OutOfRange) => "out of range".into(),
        };
        [code.element.to_string(), code.hex(), code.binary(), code.text(), last]
    }

    fn print(&self, printer: &mut Printer) {
        let code = self.code;
        printer.field("Type", code.element);
        printer.field(
            "Code",
            format_args!("{}  {}  ({})", code.hex(), code.coloured_binary(), code.class()),
        );
        printer.field("Value", code.exact_text());
        match self.error {
            None => {}
            Some(Error::Exact) => printer.field("Error", "none"),
            Some(Error::Rounded(0.0, _)) => {
                printer.field("Error", "some, but the number and the result are the same float64")
            }
            Some(Error::Rounded(error, steps)) => {
                printer.field("Error", format_args!("{steps:+.3} ulp  ({error:+.3e})"))
            }
            Some(Error::OutOfRange) => {
                printer.field("Error", "the number is out of this type's range")
            }
        }
        for (label, neighbour) in ["Next below", "Next above"].into_iter().zip(code.neighbours()) {
            printer.field(
                label,
                neighbour
                    .map_or("none".into(), |next| format!("{}  {}", next.hex(), next.exact_text())),
            );
        }
    }

    fn json(&self) -> Value {
        let code = self.code;
        let (error, steps) = match self.error {
            Some(Error::Exact) => (json!(0.0), json!(0.0)),
            Some(Error::Rounded(error, steps)) => (json_number(error), json_number(steps)),
            Some(Error::OutOfRange) | None => (Value::Null, Value::Null),
        };
        let [below, above] = code.neighbours().map(|neighbour| neighbour.map(Code::json));
        json!({
            "name": code.element.to_string(),
            "code": code.bits,
            "binary": code.binary(),
            "class": code.class(),
            "value": code.json()["value"],
            "exact_value": code.exact_text(),
            "error": error,
            "error_ulp": steps,
            "below": below,
            "above": above,
        })
    }
}
