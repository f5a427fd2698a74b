use narrowcast::{Element, System, TypeNames};

use crate::code::Code;
use crate::description::{Description, specials};
use crate::print::Printer;

pub(super) fn run(printer: &mut Printer) {
    let types =
        TypeNames::ALL.iter().filter_map(|row| Some((Description::from(row), row.element()?)));
    if printer.json {
        return printer.json(&types.map(|(description, _)| description.json()).collect::<Vec<_>>());
    }
    let row = |(description, element): (Description, Element)| {
        let (limits, format) = (element.limit_codes(), element.format());
        let limit = |bits| brief(Code { element, bits });
        [
            description.name(),
            description.name_in(System::Rust).unwrap_or_default(),
            element.bits().to_string(),
            format
                .map(|f| {
                    format!(
                        "{}+{}+{}",
                        u8::from(f.is_signed()),
                        f.exponent_bits(),
                        f.mantissa_bits()
                    )
                })
                .unwrap_or_default(),
            format.map(|f| f.bias().to_string()).unwrap_or_default(),
            limit(limits.lowest()),
            limit(limits.max()),
            format.map(|_| limit(limits.denorm_min())).unwrap_or_default(),
            format.map(specials).unwrap_or_default(),
        ]
    };
    printer.table(
        [
            "Name",
            "Rust",
            ">Bits",
            "S+E+M",
            ">Bias",
            ">Lowest",
            ">Largest",
            ">Above 0",
            "Special codes",
        ],
        types.map(row),
    );
}

/// A limit in a narrow column: a long one is rounded, or shown as the power of two that it is.
fn brief(code: Code) -> String {
    let (text, value) = (code.text(), code.value());
    match value.log2() {
        _ if text.len() <= 6 => text,
        power
            if power.fract() == 0.0 && power.exp2() == value && code.element.format().is_some() =>
        {
            format!("2^{power}")
        }
        _ => format!("{value:.2e}"),
    }
}
