use alloc::collections::BTreeMap;
use alloc::string::String;

use super::{DataType, TypeCode};
use crate::Error;

/// Names for custom type codes. It is a value, so two libraries in one program cannot clash.
///
/// ```
/// use narrowcast::{DataType, TypeRegistry};
///
/// let mut registry = TypeRegistry::new();
/// registry.register("posit", 131.into())?;
/// let posit = registry.parse("custom[posit]32")?;
/// assert_eq!(posit, "custom[131]32".parse::<DataType>()?);
/// assert_eq!(registry.format(posit), "custom[posit]32");
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypeRegistry {
    names: BTreeMap<TypeCode, String>,
}

impl TypeRegistry {
    /// A registry with no names.
    pub const fn new() -> Self {
        Self { names: BTreeMap::new() }
    }

    /// Gives a custom code a name.
    ///
    /// # Errors
    ///
    /// If the code is not custom, the name is not an identifier, or either is already paired
    /// with another.
    pub fn register(&mut self, name: &str, code: TypeCode) -> Result<(), Error> {
        let is_identifier = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_alphanumeric() || c == '_');
        if !code.is_custom() {
            return Err(Error::invalid("a custom type code must be 129 to 255"));
        }
        if !is_identifier {
            return Err(Error::invalid(
                "a custom type name has letters, digits and underscores, and starts with no digit",
            ));
        }
        if self.code(name).is_some_and(|old| old != code)
            || self.name(code).is_some_and(|old| old != name)
        {
            return Err(Error::invalid("this custom name or code is already registered"));
        }
        self.names.insert(code, name.into());
        Ok(())
    }

    /// The code registered under `name`.
    pub fn code(&self, name: &str) -> Option<TypeCode> {
        self.names.iter().find_map(|(&code, known)| (known == name).then_some(code))
    }

    /// The name registered for `code`.
    pub fn name(&self, code: TypeCode) -> Option<&str> {
        self.names.get(&code).map(String::as_str)
    }

    /// Parses any type string, those with a registered name included.
    ///
    /// # Errors
    ///
    /// If the string is malformed or its name is not registered.
    pub fn parse(&self, text: &str) -> Result<DataType, Error> {
        DataType::parse(text, |name| self.code(name))
    }

    /// Prints any type, with a registered name where it has one.
    pub fn format(&self, data_type: DataType) -> String {
        let mut text = String::new();
        data_type.write(&mut text, self.name(data_type.code())).expect("a String accepts any text");
        text
    }
}
