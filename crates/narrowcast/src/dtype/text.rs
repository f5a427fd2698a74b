//! TVM's type strings: `base[bits][xN | xvscalexN]`.

use core::fmt::{self, Write};
use core::str::FromStr;

use super::code::WidthSpelling;
use super::{DataType, TypeCode};
use crate::Error;
use crate::buffer::Buffer;

impl DataType {
    /// `custom_name` is what a registry calls this type's code.
    pub(super) fn write(self, out: &mut dyn Write, custom_name: Option<&str>) -> fmt::Result {
        if self.is_void() {
            return out.write_str("void");
        }
        match (TypeCode::NAMED.get(usize::from(self.code().0)), custom_name) {
            (Some((_, name, _)), _) => out.write_str(name)?,
            (None, Some(name)) => write!(out, "custom[{name}]")?,
            (None, None) => write!(out, "custom[{}]", self.code().0)?,
        }
        match self.code().width() {
            Some(WidthSpelling::Implied(bits) | WidthSpelling::Fixed(bits))
                if bits == self.bits() => {}
            _ => write!(out, "{}", self.bits())?,
        }
        match self.lanes_or_vscale_factor() {
            1 => Ok(()),
            factor if self.is_scalable_vector() => write!(out, "xvscalex{factor}"),
            lanes => write!(out, "x{lanes}"),
        }
    }

    /// `custom_code` looks a name up in a registry.
    pub(super) fn parse(
        text: &str,
        custom_code: impl Fn(&str) -> Option<TypeCode>,
    ) -> Result<Self, Error> {
        if matches!(text, "" | "void") {
            return Ok(Self::VOID);
        }
        let (code, rest) = match text.strip_prefix("custom") {
            Some(rest) => split_custom(rest, custom_code)?,
            None => split_base(text).ok_or(Error::unknown_name(
                "unknown base type; expected int, uint, float, bfloat, bool, handle, complex, \
                 bcomplex, custom[..], or a name such as float8_e4m3fn",
            ))?,
        };

        let (digits, suffix) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
        let bits = match (digits, code.width()) {
            (
                "",
                Some(
                    WidthSpelling::Printed(bits)
                    | WidthSpelling::Implied(bits)
                    | WidthSpelling::Fixed(bits),
                ),
            ) => bits,
            ("", _) => {
                return Err(Error::invalid("this base type needs its bits, as in complex64"));
            }
            (_, Some(WidthSpelling::Fixed(_))) => {
                return Err(Error::invalid(
                    "a float8, float6 or float4 name takes no further bits",
                ));
            }
            _ => digits.parse().map_err(|_| Error::invalid("a lane has at most 255 bits"))?,
        };
        // Checked first, so that `handle0x0` does not pass for void.
        let lane = Self::new(code, bits, 1)?;

        // PyTorch spells a pair of FP4 values `float4_e2m1fn_x2`.
        let suffix = match suffix.strip_prefix('_') {
            Some(rest) if lane.is_float4() && !rest.is_empty() => rest,
            _ => suffix,
        };
        if suffix.is_empty() {
            Ok(lane)
        } else if let Some(factor) = suffix.strip_prefix("xvscalex").and_then(count) {
            lane.with_scalable_vscale_factor(factor)
        } else if let Some(lanes) = suffix.strip_prefix('x').and_then(count) {
            lane.with_lanes(lanes)
        } else {
            Err(Error::invalid("only lanes may follow a type, as in x4 or xvscalex4"))
        }
    }
}

/// A string of digits. A number too large for `u16` is too large for any use here.
fn count(digits: &str) -> Option<u16> {
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| digits.parse().unwrap_or(u16::MAX))
}

fn split_base(text: &str) -> Option<(TypeCode, &str)> {
    let named = TypeCode::NAMED.iter().filter_map(|&(code, name, width)| {
        let rest = match (width, name.strip_prefix("float")) {
            (WidthSpelling::Fixed(_), Some(tail)) => ["float", "fp", "f"]
                .iter()
                .find_map(|head| text.strip_prefix(head)?.strip_prefix(tail)),
            _ => text.strip_prefix(name),
        };
        Some((code, rest?))
    });
    let aliases = [
        ("i", TypeCode::INT),
        ("u", TypeCode::UINT),
        ("f", TypeCode::FLOAT),
        ("bf", TypeCode::BFLOAT),
    ];
    let short = aliases.into_iter().filter_map(|(alias, code)| {
        let rest = text.strip_prefix(alias)?;
        rest.starts_with(|c: char| c.is_ascii_digit()).then_some((code, rest))
    });
    // Of `float`, `float8_e4m3` and `float8_e4m3fn`, the longest is meant.
    let (code, rest) = named.chain(short).min_by_key(|(_, rest)| rest.len())?;
    let unknown_variant = code == TypeCode::FLOAT && rest.contains('_');
    (!unknown_variant).then_some((code, rest))
}

fn split_custom(
    text: &str,
    custom_code: impl Fn(&str) -> Option<TypeCode>,
) -> Result<(TypeCode, &str), Error> {
    let (name, rest) = text.strip_prefix('[').and_then(|text| text.split_once(']')).ok_or(
        Error::invalid("a custom type needs a code or name in brackets, as in custom[131]32"),
    )?;
    let code = match count(name) {
        Some(number) => u8::try_from(number)
            .ok()
            .map(TypeCode)
            .filter(|code| code.is_custom())
            .ok_or(Error::invalid("a custom type code must be 129 to 255"))?,
        None => {
            custom_code(name).ok_or(Error::invalid("this custom type name is not registered"))?
        }
    };
    Ok((code, rest))
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Buffer::<32>::new();
        self.write(&mut text, None)?;
        f.pad(text.as_str())
    }
}

impl fmt::Debug for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DataType({self})")
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::parse(text, |_| None)
    }
}
