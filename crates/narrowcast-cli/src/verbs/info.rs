use narrowcast::{Element, System};
use serde_json::json;

use crate::code::{Code, FIELD_STYLES, join_fields};
use crate::description::{Description, specials};
use crate::failure::Failure;
use crate::print::Printer;
use crate::type_name;

/// tf32 has the most codes that are worth listing.
const MOST_LISTED_BITS: u32 = 19;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A type in any system's spelling, a TVM type string or a PTX type: e4m3, float32x4, .f16x2
    #[arg(value_name = "TYPE", value_parser = Description::parse)]
    description: Description,
    /// Also list every code and its value
    #[arg(long)]
    values: bool,
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer) -> Result<(), Failure> {
        let description = self.description;
        type_name::note_if_misleading(printer, description.lane());
        let codes = self.values.then(|| every_code(&description)).transpose()?;
        if printer.json {
            let mut json = description.json();
            if let Some(codes) = codes {
                json["values"] = json!(codes.map(Code::json).collect::<Vec<_>>());
            }
            printer.json(&json);
            return Ok(());
        }

        print_layout(printer, &description);
        if let Some(limits) = description.limits() {
            let row = |(name, code): (&str, Option<Code>)| match code {
                Some(code) => [name.into(), code.hex(), code.text()],
                None => [name, "", "none"].map(String::from),
            };
            printer.line("");
            printer.table(["Limit", "Code", "Value"], limits.map(row));
        }
        printer.line("");
        print_names(printer, &description);
        if let Some(codes) = codes {
            printer.line("");
            let row = |code: Code| [code.hex(), code.binary(), code.class().into(), code.text()];
            printer.table(["Code", "Bits", "Class", "Value"], codes.map(row));
        }
        Ok(())
    }
}

fn every_code(
    description: &Description,
) -> Result<impl Iterator<Item = Code> + Clone + use<>, Failure> {
    let listable = |element: &Element| element.code_mask().count_ones() <= MOST_LISTED_BITS;
    let element = description.lane().filter(listable).ok_or_else(|| {
        Failure::usage(format_args!(
            "--values lists number types of up to {MOST_LISTED_BITS} bits, and {} is not one",
            description.name()
        ))
    })?;
    let mask = element.code_mask();
    Ok((0..=mask).step_by(1 << mask.trailing_zeros()).map(move |bits| Code { element, bits }))
}

fn print_layout(printer: &mut Printer, description: &Description) {
    printer.field("Type", description.name());
    match description.dlpack() {
        Some((_, bits, lanes @ 2..)) => {
            printer.field("Bits", format_args!("{lanes} lanes of {bits}"))
        }
        Some((_, bits, lanes @ ..0)) => {
            printer.field("Bits", format_args!("{} × vscale lanes of {bits}", -lanes))
        }
        _ => printer.field("Bits", description.bits()),
    }
    let Some(format) = description.lane().and_then(Element::format) else { return };
    let (sign, exponent, mantissa) =
        (u32::from(format.is_signed()), format.exponent_bits(), format.mantissa_bits());
    let letters = [("S", sign), ("E", exponent), ("M", mantissa)]
        .map(|(letter, bits)| letter.repeat(bits as usize));
    let padding = match format.padding_bits() {
        0 => String::new(),
        bits => format!(", then {bits} zeros"),
    };
    let layout = join_fields(letters, FIELD_STYLES);
    printer.field(
        "Layout",
        format_args!("{layout}  ({sign} sign, {exponent} exponent, {mantissa} mantissa{padding})"),
    );
    let (bias, low, high) = (format.bias(), format.min_exponent(), format.max_exponent());
    printer.field("Exponent", format_args!("{low} to {high}, bias {bias}"));
    printer.field("Special codes", specials(format));
}

fn print_names(printer: &mut Printer, description: &Description) {
    let named = System::ALL.iter().map(|&system| {
        let detail = match system {
            System::Onnx => description.onnx_number().map(|number| format!(" = {number}")),
            System::Ptx => {
                description.ptx.map(|ptx| format!(", in a {} register", ptx.register_type().ptx()))
            }
            _ => None,
        };
        (
            system.to_string(),
            description.name_in(system).map(|name| name + &detail.unwrap_or_default()),
        )
    });
    let dlpack = description
        .dlpack()
        .map(|(code, bits, lanes)| format!("code {code}, bits {bits}, lanes {lanes}"));
    let own = [
        ("TVM".into(), description.data_type.map(|data_type| data_type.to_string())),
        ("DLPack".into(), dlpack),
    ];
    printer.table(
        ["System", "Name"],
        named.chain(own).map(|(system, name)| [system, name.unwrap_or("none".into())]),
    );
}
