//! A float is its code, so that every value survives in every data format, NaN included.

use core::fmt;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::*;

macro_rules! floats {
    ($($name:ident)*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.to_bits().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let bits = Deserialize::deserialize(deserializer)?;
                let value = Self::from_bits(bits);
                if value.to_bits() == bits {
                    Ok(value)
                } else {
                    Err(de::Error::custom(format_args!("{bits:#X} is not a code of {}", Self::ELEMENT)))
                }
            }
        }
    )*};
}

floats!(F16 BF16 TF32 F8E3M4 F8E4M3 F8E4M3B11FNUZ F8E4M3FN F8E4M3FNUZ F8E5M2 F8E5M2FNUZ);
floats!(F8E5M3FNU F8E8M0FNU F6E2M3FN F6E3M2FN F4E2M1FN);

macro_rules! integers {
    ($($name:ident: $primitive:ident),*) => {$(
        impl<const N: u32> Serialize for $name<N> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.get().serialize(serializer)
            }
        }

        impl<'de, const N: u32> Deserialize<'de> for $name<N> {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                $primitive::deserialize(deserializer)?.try_into().map_err(de::Error::custom)
            }
        }
    )*};
}

integers!(Int: i8, UInt: u8);

impl Serialize for DataType {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for DataType {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TypeString)
    }
}

struct TypeString;

impl Visitor<'_> for TypeString {
    type Value = DataType;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a type string, such as \"float32x4\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<DataType, E> {
        text.parse().map_err(E::custom)
    }
}
