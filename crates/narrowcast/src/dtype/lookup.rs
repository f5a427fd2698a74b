//! Finds a type by any spelling that a user may have met.

use core::str::FromStr;

use super::TypeNames;
use super::names::NO_ELEMENT;
use crate::{Element, Error};

const NAMESPACES: [&str; 8] =
    ["torch.", "numpy.", "np.", "jnp.", "ml_dtypes.", "cutlass::", "narrowcast::", "."];

const AMBIGUOUS: [(&[&str], &str); 3] = [
    (
        &["fp8", "f8", "float8"],
        "this name is ambiguous; choose float8_e4m3fn (the usual one for weights), float8_e5m2, \
         float8_e4m3fnuz, float8_e5m2fnuz, float8_e4m3, float8_e4m3b11fnuz, float8_e3m4, \
         float8_e5m3fnu or float8_e8m0fnu",
    ),
    (&["fp6", "f6", "float6"], "this name is ambiguous; choose float6_e2m3fn or float6_e3m2fn"),
    (
        &["f8_e4m3", "fp8_e4m3"],
        "this name is ambiguous; choose float8_e4m3fn (safetensors' F8_E4M3, up to 448) or \
         float8_e4m3 (TVM's f8_e4m3, up to 240, with infinities)",
    ),
];

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(prefix.len())?;
    head.eq_ignore_ascii_case(prefix).then_some(rest)
}

fn without_namespace(name: &str) -> &str {
    NAMESPACES.iter().find_map(|namespace| strip_prefix(name, namespace)).unwrap_or(name)
}

impl TypeNames {
    /// Finds a type by its name in any system, in any letter case: `bf16`, `torch.bfloat16`,
    /// `half`, `.e5m2`, `F8_E4M3`, `float4_e2m1`. A bare `e4m3` is float8_e4m3fn, as in PTX.
    ///
    /// # Errors
    ///
    /// If the name is unknown, or ambiguous like `fp8`. Then the error lists the candidates.
    pub fn lookup(name: &str) -> Result<&'static Self, Error> {
        // A system's exact spelling is never ambiguous.
        if let Some(row) =
            Self::ALL.iter().find(|row| !name.is_empty() && row.names.contains(&name))
        {
            return Ok(row);
        }
        let name = without_namespace(name);
        let is_name =
            |known: &&str| !known.is_empty() && name.eq_ignore_ascii_case(without_namespace(known));
        if let Some((_, choices)) = AMBIGUOUS.iter().find(|(names, _)| names.iter().any(is_name)) {
            return Err(Error::invalid(choices));
        }
        let listed =
            |row: &&Self| row.names.iter().chain(row.aliases).chain([&row.name]).any(is_name);
        let found = Self::ALL.iter().find(listed).or_else(|| Self::lookup_by_family(name));
        found.ok_or(Error::unknown_name("unknown type name"))
    }

    /// A family and its width, then a short name: `fp8_e5m2`, `float4_e2m1`.
    fn lookup_by_family(name: &str) -> Option<&'static Self> {
        let rest = ["float", "fp", "f"].iter().find_map(|family| strip_prefix(name, family))?;
        let (bits, short) = rest.split_once('_')?;
        Self::ALL.iter().find(|row| {
            row.element.is_some_and(|element| bits.parse() == Ok(element.bits()))
                && row.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(short))
        })
    }
}

/// Takes any spelling that [`TypeNames::lookup`] does.
impl FromStr for Element {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        TypeNames::lookup(name)?.element.ok_or(NO_ELEMENT)
    }
}

impl TryFrom<&str> for Element {
    type Error = Error;

    fn try_from(name: &str) -> Result<Self, Error> {
        name.parse()
    }
}
