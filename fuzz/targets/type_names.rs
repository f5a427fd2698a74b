//! Whatever parses as a type prints to a string that parses back to it.

#![no_main]

use std::fmt::{Debug, Display};
use std::str::FromStr;

use libfuzzer_sys::fuzz_target;
use narrowcast::*;

fn round_trip<T: FromStr + Display + Debug + PartialEq>(text: &str) {
    if let Ok(parsed) = text.parse::<T>() {
        assert_eq!(parsed.to_string().parse().ok(), Some(parsed));
    }
}

fuzz_target!(|text: &str| {
    round_trip::<DataType>(text);
    round_trip::<Element>(text);
    round_trip::<PtxType>(text);
    round_trip::<Scheme>(text);
    round_trip::<ScaleRule>(text);
    round_trip::<Rounding>(text);
    round_trip::<Overflow>(text);
    if let Ok(custom) = PtxType::new(text, 8) {
        assert_eq!(custom.ptx().strip_prefix('.'), Some(custom.name()));
    }

    let (name, text) = text.split_once(' ').unwrap_or(("posit", text));
    let mut registry = TypeRegistry::new();
    if registry.register(name, TypeCode::CUSTOM_BEGIN).is_ok() {
        let custom = DataType::new(TypeCode::CUSTOM_BEGIN, 8, 1).unwrap();
        for parsed in registry.parse(text).into_iter().chain([custom]) {
            assert_eq!(registry.parse(&registry.format(parsed)), Ok(parsed));
        }
    }
});
