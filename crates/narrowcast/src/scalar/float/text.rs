//! Printing and parsing floats.

macro_rules! members {
    ($name:ident, $storage:ident) => {
        text::members!(@decimal $name: Display Debug LowerExp UpperExp);
        text::members!(@code $name: Binary Octal LowerHex UpperHex);

        /// Reads what `f64` does, and rounds it once with the default [`Cast`].
        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Ok(Self(Self::ELEMENT.parse(text, Cast::new())? as $storage))
            }
        }
    };
    (@decimal $name:ident: $($trait:ident)*) => {$(
        /// Prints the shortest decimal that rounds to this value, or an integer below
        /// 2<sup>24</sup> in full. With a precision, it rounds the exact value.
        impl fmt::$trait for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let shown = if f.precision().is_some() { self.to_f64() } else { Self::FORMAT.shortest(self.code()) };
                fmt::$trait::fmt(&shown, f)
            }
        }
    )*};
    (@code $name:ident: $($trait:ident)*) => {$(
        /// Prints the code.
        impl fmt::$trait for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::$trait::fmt(&self.0, f)
            }
        }
    )*};
}

pub(super) use members;
