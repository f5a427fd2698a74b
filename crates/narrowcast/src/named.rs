/// Gives an enum with `ALL` and `name` its `Display` and `FromStr`.
macro_rules! text_by_name {
    ($enum:ty, $unknown:literal) => {
        impl core::fmt::Display for $enum {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.pad(self.name())
            }
        }

        impl core::str::FromStr for $enum {
            type Err = crate::Error;

            fn from_str(name: &str) -> Result<Self, crate::Error> {
                let found = Self::ALL.iter().find(|choice| choice.name() == name);
                found.copied().ok_or(crate::Error::unknown_name($unknown))
            }
        }
    };
}

pub(crate) use text_by_name;
