//! The C++ text of a kernel.

use narrowcast::{Cast, Element, Format, Scheme, Specials};

use crate::error::{Error, Result};

const FILES: [&str; 4] = [
    crate::HEADER,
    include_str!("../kernels/threads.cuh"),
    include_str!("../kernels/convert.cuh"),
    include_str!("../kernels/blocks.cuh"),
];

/// The whole program for a [`kernel`] line, which comes last.
pub(crate) fn program(kernel: &str) -> String {
    FILES.concat() + kernel
}

/// The line that makes a kernel of a body. It is all that differs between two kernels.
pub(crate) fn kernel(body: &str, cast: Cast) -> String {
    let [mode, policy] = [cast.rounding_mode().name(), cast.overflow_policy().name()]
        .map(|name| name.replace('-', "_"));
    format!("NARROWCAST_KERNEL({mode}, {policy}, {body})")
}

pub(crate) fn float_format(format: Format) -> String {
    let specials = match format.specials() {
        Specials::Ieee => "ieee",
        Specials::NanAllOnes => "nan_all_ones",
        Specials::NanNegativeZero => "nan_negative_zero",
        _ => "none",
    };
    format!(
        "detail::float_format<{}, {}, {}, {}, {}, detail::specials::{specials}, {}>",
        format.is_signed(),
        format.exponent_bits(),
        format.mantissa_bits(),
        format.padding_bits(),
        format.bias(),
        format.has_zero()
    )
}

/// The kernels pass values through `f32`, so they take the types that it holds exactly.
pub(crate) fn element(element: Element) -> Result<String> {
    let fits = |value: f64| f64::from(value as f32) == value;
    match element.format() {
        Some(format)
            if fits(format.limits().max())
                && fits(format.limits().denorm_min())
                && format.mantissa_bits() <= 23 =>
        {
            Ok(float_format(format))
        }
        None if element.bits() <= 16 => {
            Ok(format!("integer_format<{}, {}>", element.bits(), element.is_signed()))
        }
        _ => Err(Error::new(format_args!(
            "the GPU kernels do not convert {element}, because float32 does not hold all its values"
        ))),
    }
}

pub(crate) fn scheme(scheme: Scheme) -> Result<String> {
    let is_mx = scheme.scale() == Element::F8E8M0FNU && scheme.block() == Scheme::MXFP4.block();
    if !is_mx && scheme != Scheme::NVFP4 {
        return Err(Error::new(format_args!(
            "the GPU kernels serve the MX schemes and nvfp4, not {scheme}"
        )));
    }
    Ok(format!("scheme<{}, {}>", element(scheme.element())?, !is_mx))
}

#[cfg(test)]
mod tests {
    use std::{env, fs};

    use narrowcast::TypeNames;

    use super::*;

    #[test]
    fn the_headers_table_is_current() {
        let mut table = String::new();
        for element in TypeNames::ALL.iter().filter_map(TypeNames::element) {
            if let Some(format) = element.format().filter(|format| format.mantissa_bits() < 23) {
                table += &format!("using {element} = floating<\n    {}>;\n", float_format(format));
            }
        }
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/header/types.cuh");
        let part = fs::read_to_string(path).unwrap().replace("\r\n", "\n");
        let rows = part.find("using ").unwrap()..part.find("// clang-format on").unwrap();
        if env::var_os("NARROWCAST_BLESS").is_some() {
            let part = [&part[..rows.start], &table, &part[rows.end..]].concat();
            return fs::write(path, part).unwrap();
        }
        assert_eq!(part[rows], table, "the table is stale; set NARROWCAST_BLESS=1 to rewrite it");
    }
}
