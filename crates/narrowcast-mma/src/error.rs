use std::fmt;

/// Why a name, a matrix or a product was refused. Its `Display` says what would work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

pub(crate) type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(message.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// The items in their order, each once.
pub(crate) fn list(items: impl Iterator<Item = impl fmt::Display>, separator: &str) -> String {
    let mut names = Vec::new();
    for name in items.map(|item| item.to_string()) {
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.join(separator)
}
