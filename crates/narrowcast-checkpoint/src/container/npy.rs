//! Reads and writes the header of a NumPy `.npy` file.

use std::sync::Arc;

use narrowcast::Element;
use py_literal::Value;

use super::{
    DOWNLOAD_AGAIN, MAX_HEADER_BYTES, MAX_RANK, Tensor, TensorInfo, explain_impostor, names,
};
use crate::error::{Error, Result};
use crate::io::SourceFile;

pub(crate) const MAGIC: &[u8] = b"\x93NUMPY";

pub(crate) struct Array {
    pub tensor: Tensor,
    pub fortran_order: bool,
}

/// `codes` says that the items are codes of that type, whatever NumPy took them for.
pub(crate) fn read_header(file: &Arc<SourceFile>, codes: Option<Element>) -> Result<Array> {
    let path = &file.path;
    let damaged = |cause: &str| Error::in_file(path, cause).fix(DOWNLOAD_AGAIN);
    let opened = file.open()?;
    let start = opened.read_vec(0, file.len.min(256) as usize)?;
    let (text_start, length) = match start.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ..]) => (10, u16::from_le_bytes([a, b]).into()),
        Some(&[2 | 3, _, a, b, c, d, ..]) => (12, u64::from(u32::from_le_bytes([a, b, c, d]))),
        Some([0 | 4.., ..]) => {
            return Err(Error::in_file(path, "only .npy versions 1 to 3 are supported"));
        }
        Some(_) => return Err(damaged("it is cut short inside its header")),
        None => {
            let impostor = explain_impostor(path, &start);
            return Err(impostor.unwrap_or_else(|| damaged("it does not start with a .npy header")));
        }
    };
    if length > MAX_HEADER_BYTES {
        return Err(damaged(&format!(
            "its header claims {length} bytes, and the limit is {MAX_HEADER_BYTES}"
        )));
    }
    if text_start + length > file.len {
        return Err(damaged("it is cut short inside its header"));
    }
    let text = opened.read_vec(text_start, length as usize)?;
    let (descr, fortran_order, shape) =
        parse_dictionary(text.trim_ascii()).map_err(|cause| Error::in_file(path, cause))?;

    let element =
        element_of(&descr, codes).map_err(|(cause, fix)| Error::in_file(path, cause).fix(fix))?;
    let info = TensorInfo {
        blocks: None,
        name: "array".into(),
        dtype: names(element),
        shape: shape.into(),
        packed: false,
    };
    let offset = text_start + length;
    let (expected, actual) = (offset.saturating_add(info.bytes()), file.len);
    if expected != actual {
        let fault =
            if actual < expected { "it is cut short" } else { "it has bytes past its array" };
        return Err(damaged(&format!(
            "{fault}: its header describes {expected} bytes, and it has {actual}"
        )));
    }
    let tensor = Tensor { info, file: file.clone(), offset, big_endian: descr.starts_with('>') };
    Ok(Array { tensor, fortran_order })
}

fn parse_dictionary(text: &[u8]) -> Result<(String, bool, Vec<u64>), String> {
    const MALFORMED: &str = "its header is not the dictionary of a .npy file";
    let too_many_dimensions = format!("it has more than {MAX_RANK} dimensions");
    // The parser recurses and backtracks, so it sees only what a plain array's header can be:
    // one dictionary, one tuple, and a bounded number of dimensions.
    let count = |wanted: &[u8]| text.iter().filter(|byte| wanted.contains(byte)).count();
    if count(b"[") > 0 {
        return Err("it holds records, not plain numbers".into());
    }
    if count(b",") > MAX_RANK + 3 {
        return Err(too_many_dimensions);
    }
    if text.len() > 10_000 || count(b"{(") > 2 {
        return Err(MALFORMED.into());
    }
    // Python 2 wrote long integers as `3L`.
    let text = String::from_utf8_lossy(text).replace("L,", ",").replace("L)", ")");
    let Ok(Value::Dict(entries)) = text.parse() else { return Err(MALFORMED.into()) };
    let field = |key: &str| {
        entries.iter().find(|(k, _)| k.as_string().is_some_and(|k| k == key)).map(|(_, v)| v)
    };
    let (
        Some(Value::String(descr)),
        Some(&Value::Boolean(fortran_order)),
        Some(Value::Tuple(shape)),
    ) = (field("descr"), field("fortran_order"), field("shape"))
    else {
        return Err(MALFORMED.into());
    };
    if shape.len() > MAX_RANK {
        return Err(too_many_dimensions);
    }
    let shape =
        shape.iter().map(|length| length.as_integer()?.try_into().ok()).collect::<Option<_>>();
    Ok((descr.clone(), fortran_order, shape.ok_or(MALFORMED)?))
}

/// Fails with a cause and a fix.
fn element_of(descr: &str, codes: Option<Element>) -> Result<Element, (String, &'static str)> {
    let item = descr.strip_prefix(['<', '>', '|', '=']).unwrap_or(descr);
    let (kind, size) = item.split_at_checked(1).unwrap_or_default();
    let size = size.parse::<u8>().map_or(0, u32::from);
    let native = match (kind, size) {
        ("f", 2) => Some(Element::F16),
        ("f", 4) => Some(Element::F32),
        ("f", 8) => Some(Element::F64),
        ("i", 1 | 2 | 4 | 8) => Element::int(8 * size).ok(),
        ("u", 1 | 2 | 4 | 8) => Element::uint(8 * size).ok(),
        ("V", 1 | 2 | 4) | ("f", 1) => None,
        ("f", 12 | 16) => {
            let cause = format!(
                "its dtype '{descr}' is a long double, whose layout the file does not record"
            );
            return Err((cause, "Save the array as float64."));
        }
        _ => {
            let cause = format!("its dtype '{descr}' is neither a float nor an integer");
            return Err((cause, "Save the array as one of those."));
        }
    };
    let Some(codes) = codes else {
        let cause = format!("its dtype '{descr}' does not say which format its codes are in");
        return native.ok_or((cause, "Name the format with `source`, as in `source` bfloat16."));
    };
    let holds_other_floats =
        native.is_some_and(|native| native.format().is_some() && native != codes);
    if codes.bytes() != size as usize || holds_other_floats && codes != Element::TF32 {
        return Err((
            format!("its dtype '{descr}' cannot hold codes of {codes}"),
            "Correct `source`, or leave it out.",
        ));
    }
    Ok(codes)
}

/// Everything before the data. A type that NumPy lacks is described as its codes.
pub(crate) fn write_header(element: Element, shape: &[u64], fortran_order: bool) -> Vec<u8> {
    let kind = match element {
        Element::F16 | Element::TF32 | Element::F32 | Element::F64 => 'f',
        _ if element.format().is_none() && element.is_signed() => 'i',
        _ => 'u',
    };
    let (size, order) = (element.bytes(), if element.bytes() == 1 { '|' } else { '<' });
    let fortran_order = if fortran_order { "True" } else { "False" };
    let comma = if shape.len() == 1 { "," } else { "" };
    let shape = shape.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
    let text = format!(
        "{{'descr': '{order}{kind}{size}', 'fortran_order': {fortran_order}, 'shape': ({shape}{comma}), }}"
    );

    // The data starts at a multiple of 64. With at most 64 dimensions, version 1 always fits.
    let before_text = MAGIC.len() + 4;
    let length = (before_text + text.len() + 1).next_multiple_of(64) - before_text;
    let text = format!("{text:<width$}\n", width = length - 1);
    [MAGIC, &[1, 0], &(length as u16).to_le_bytes(), text.as_bytes()].concat()
}
