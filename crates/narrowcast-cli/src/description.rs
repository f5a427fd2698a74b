//! All that is known about the type that a name stands for.

use narrowcast::{DLDataType, DataType, Element, Format, PtxType, Specials, System, TypeNames};
use serde_json::{Map, Value, json};

use crate::code::Code;
use crate::type_name;

#[derive(Clone, Copy)]
pub(crate) struct Description {
    row: Option<&'static TypeNames>,
    pub data_type: Option<DataType>,
    pub ptx: Option<PtxType>,
}

impl From<&'static TypeNames> for Description {
    fn from(row: &'static TypeNames) -> Self {
        Self { row: Some(row), data_type: row.data_type(), ptx: row.ptx_type() }
    }
}

impl Description {
    /// For clap: a TVM type string, else a name in the table, else a PTX type.
    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        let error = match TypeNames::lookup(name) {
            Ok(row) if name.parse::<DataType>().is_err() => return Ok(row.into()),
            Err(ambiguous) if !ambiguous.is_unknown_name() && !is_plain_float(name) => {
                return Err(ambiguous.to_string());
            }
            found => found.err(),
        };
        let lower_case = name.to_ascii_lowercase();
        let (data_type, ptx) =
            match (lower_case.parse::<DataType>(), PtxType::from_name(&lower_case)) {
                (Ok(data_type), _) => (Some(data_type), PtxType::from_data_type(data_type)),
                (_, Ok(ptx)) => (ptx.to_data_type(), Some(ptx)),
                // Unless the base type is the fault, TVM's grammar says more than a guess would.
                (Err(fault), _) if !fault.is_unknown_name() => return Err(fault.to_string()),
                (Err(fault), _) => return Err(type_name::explain(name, error.unwrap_or(fault))),
            };
        Ok(Self { row: data_type.and_then(TypeNames::of_data_type), data_type, ptx })
    }

    pub(crate) fn name(&self) -> String {
        match (self.data_type, self.row, self.ptx) {
            (Some(data_type), ..) => data_type.to_string(),
            (_, Some(row), _) => row.name().into(),
            (.., ptx) => ptx.map(|ptx| ptx.to_string()).unwrap_or_default(),
        }
    }

    /// The width of one lane.
    pub(crate) fn bits(&self) -> u32 {
        let of_data_type = self.data_type.map(|data_type| data_type.bits().into());
        of_data_type
            .or(self.lane().map(Element::bits))
            .or(self.ptx.map(|ptx| ptx.bits()))
            .unwrap_or(0)
    }

    /// What one lane holds, if that is a number type.
    pub(crate) fn lane(&self) -> Option<Element> {
        let of_vector = || self.data_type?.element_of().try_into().ok();
        self.row.and_then(TypeNames::element).or_else(of_vector)
    }

    pub(crate) fn name_in(&self, system: System) -> Option<String> {
        match system {
            System::Ptx => self.ptx.map(|ptx| ptx.name().into()),
            _ => self.row?.name_in(system).map(String::from),
        }
    }

    pub(crate) fn onnx_number(&self) -> Option<u32> {
        self.row?.onnx_number()
    }

    /// Code, bits and lanes, the last negative for a scalable vector.
    pub(crate) fn dlpack(&self) -> Option<(u8, u8, i16)> {
        self.data_type.map(DLDataType::from).map(|raw| (raw.code, raw.bits, raw.lanes as i16))
    }

    pub(crate) fn limits(
        &self,
    ) -> Option<impl Iterator<Item = (&'static str, Option<Code>)> + Clone> {
        let element = self.lane()?;
        Some(
            element
                .limit_codes()
                .named()
                .map(move |(name, bits)| (name, bits.map(|bits| Code { element, bits }))),
        )
    }

    pub(crate) fn json(&self) -> Value {
        let names = System::ALL
            .iter()
            .map(|&system| (system.to_string().to_lowercase(), json!(self.name_in(system))));
        let limit = |(name, code): (&str, Option<Code>)| (name.into(), json!(code.map(Code::json)));
        json!({
            "name": self.name(),
            "bits": self.bits(),
            "dlpack": self.dlpack().map(|(code, bits, lanes)| json!({ "code": code, "bits": bits, "lanes": lanes })),
            "ptx": self.ptx.map(|ptx| json!({ "name": ptx.name(), "bits": ptx.bits(), "register": ptx.register_type().name() })),
            "names": Map::from_iter(names),
            "onnx_number": self.onnx_number(),
            "format": self.lane().and_then(Element::format).map(|format| json!({
                "sign_bits": u32::from(format.is_signed()),
                "exponent_bits": format.exponent_bits(),
                "mantissa_bits": format.mantissa_bits(),
                "bias": format.bias(),
                "has_infinity": format.has_infinity(),
                "has_nan": format.has_nan(),
                "has_zero": format.has_zero(),
                "has_negative_zero": format.has_negative_zero(),
            })),
            "limits": self.limits().map(|limits| Map::from_iter(limits.map(limit))),
        })
    }
}

/// Whether TVM reads `name` as a float of no stated layout, as it does `float8`.
fn is_plain_float(name: &str) -> bool {
    name.parse().is_ok_and(DataType::is_float)
}

/// Which codes are special, in a few words.
pub(crate) fn specials(format: Format) -> String {
    let nan = Code {
        element: format.into(),
        bits: Element::float(format).limit_codes().quiet_nan().unwrap_or(0),
    };
    match format.specials() {
        Specials::Ieee => "Inf and NaN as in IEEE 754".into(),
        Specials::NanNegativeZero => format!("NaN is {}; no Inf, no -0", nan.hex()),
        _ if !format.has_nan() => "no Inf, no NaN".into(),
        _ if !format.has_zero() => format!("NaN is {}; no Inf, no zero", nan.hex()),
        _ => format!("NaN is {}{}; no Inf", if format.is_signed() { "±" } else { "" }, nan.hex()),
    }
}
