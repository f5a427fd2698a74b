//! Enums whose variants have names.

use std::fmt;

use crate::error::{Error, Result, list};

/// An enum whose variants have names, which `Display` gives.
macro_rules! named_enum {
    ($(#[$doc:meta])* $enum:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`.")] $(#[$variant_doc])* $variant,)*
        }

        impl $enum {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name, as `Display` gives it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use named_enum;

/// The value whose name is `key`. The error quotes the name as it was given, and lists the others.
pub(crate) fn find<T>(
    kind: &str,
    key: &str,
    as_given: impl fmt::Debug,
    names: impl Iterator<Item = (&'static str, T)> + Clone,
) -> Result<T> {
    let found = names.clone().find_map(|(name, value)| (name == key).then_some(value));
    found.ok_or_else(|| {
        let names = list(names.map(|(name, _)| name), ", ");
        Error::new(format_args!("unknown {kind} {as_given:?}; the {kind}s are {names}"))
    })
}
