//! `DataType`, `PtxType` and the table of names. The tests in Python compare them with other projects.

use std::collections::HashSet;

use narrowcast::*;

use crate::types::each_float;

fn parse(text: &str) -> DataType {
    text.parse().unwrap()
}

#[test]
fn exactly_the_valid_types_exist_and_each_parses_back() {
    for (code, bits) in (0..=255).flat_map(|code| (0..=255).map(move |bits| (code, bits))) {
        for lanes in [0, 1, 2, 10, 32767, -32768, -32767, -4, -2, -1_i16] {
            let raw = DLDataType { code, bits, lanes: lanes as u16 };
            let width_fits = match code {
                4 => bits == 16,
                7..=14 => bits == 8,
                15 | 16 => bits == 6,
                17 => bits == 4,
                19..129 => false,
                _ => bits > 0,
            };
            let valid =
                width_fits && ![0, -1, -32768].contains(&lanes) || (code, bits, lanes) == (3, 0, 0);
            assert_eq!(DataType::try_from(raw).is_ok(), valid, "{raw:?}");
            if let Ok(data_type) = DataType::try_from(raw) {
                assert_eq!(DLDataType::from(parse(&data_type.to_string())), raw);
            }
        }
    }
    assert_eq!((size_of::<DataType>(), align_of::<DataType>()), (4, 2));
}

#[test]
fn short_forms() {
    for (text, printed) in [
        ("", "void"),
        ("int", "int32"),
        ("u8x1", "uint8"),
        ("f16x4", "float16x4"),
        ("bf16", "bfloat16"),
        ("bfloat", "bfloat16"),
        ("bool8x4", "boolx4"),
        ("handle64", "handle"),
        ("handle32x2", "handle32x2"),
        ("f8_e4m3", "float8_e4m3"),
        ("fp4_e2m1fn_x2", "float4_e2m1fnx2"),
        ("custom[131]", "custom[131]32"),
        ("fp8_e4m3fnxvscalex4", "float8_e4m3fnxvscalex4"),
    ] {
        assert_eq!(parse(text).to_string(), printed);
    }
}

#[test]
fn malformed_strings_name_their_fault() {
    for (text, fault) in [
        ("int0", "at least one bit"),
        ("int256", "at most 255"),
        ("bfloat32", "16 bits"),
        ("int32x0", "at least one lane"),
        ("int32x65532", "32767"),
        ("int32x99999999999", "32767"),
        ("int8xvscale", "only lanes"),
        ("int8xvscalex1", "factor"),
        ("int8x", "only lanes"),
        ("int8 ", "only lanes"),
        ("int8x+2", "only lanes"),
        ("float4_e2m1fn_", "only lanes"),
        ("handle0x0", "at least one bit"),
        ("float8_e4m3fn8", "no further bits"),
        ("complex", "needs its bits"),
        ("float8_e9m9", "unknown base"),
        ("Float32", "unknown base"),
        ("é", "unknown base"),
        ("custom32", "brackets"),
        ("custom[5]32", "129 to 255"),
        ("custom[posit]32", "not registered"),
    ] {
        let message = text.parse::<DataType>().unwrap_err().to_string();
        assert!(message.contains(fault), "{text}: {message}");
    }
}

#[test]
fn predicates() {
    macro_rules! holds_for {
        ($($predicate:ident: $names:literal,)*) => {
            let all: HashSet<&str> = [$($names),*].iter().flat_map(|names| names.split(' ')).collect();
            $(for name in &all {
                let expected = $names.split(' ').any(|listed| listed == *name);
                assert_eq!(parse(name).$predicate(), expected, "{} of {name}", stringify!($predicate));
            })*
        };
    }
    holds_for! {
        is_int: "int8", is_uint: "uint1 uint8", is_float: "float16x2 float32", is_bfloat: "bfloat16",
        is_handle: "handle", is_void: "void", is_float16: "float16x2", is_bfloat16: "bfloat16", is_bool: "bool boolx2 uint1",
        is_float8: "float8_e3m4 float8_e4m3 float8_e4m3b11fnuz float8_e4m3fnx4 float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu",
        is_float6: "float6_e2m3fn float6_e3m2fn", is_float4: "float4_e2m1fn",
        is_float8_e3m4: "float8_e3m4", is_float8_e4m3: "float8_e4m3", is_float8_e4m3b11fnuz: "float8_e4m3b11fnuz",
        is_float8_e4m3fn: "float8_e4m3fnx4", is_float8_e4m3fnuz: "float8_e4m3fnuz", is_float8_e5m2: "float8_e5m2",
        is_float8_e5m2fnuz: "float8_e5m2fnuz", is_float8_e8m0fnu: "float8_e8m0fnu", is_float6_e2m3fn: "float6_e2m3fn",
        is_float6_e3m2fn: "float6_e3m2fn", is_float4_e2m1fn: "float4_e2m1fn",
    }
    holds_for! {
        is_void: "void", is_scalar: "int8 bool", is_fixed_length_vector: "int8x2 uint1x2", is_scalable_vector: "boolxvscalex2",
        is_vector: "int8x2 uint1x2 boolxvscalex2", is_scalable_or_fixed_length_vector: "int8x2 uint1x2 boolxvscalex2",
        is_vector_bool: "uint1x2 boolxvscalex2",
    }
}

#[test]
fn lanes_and_sizes() {
    let (fixed, scalable) = (DataType::int(12, 3).unwrap(), parse("int12xvscalex4"));
    assert_eq!(
        (fixed.lanes(), fixed.vscale_factor(), fixed.lanes_or_vscale_factor()),
        (Some(3), None, 3)
    );
    assert_eq!(
        (scalable.lanes(), scalable.vscale_factor(), scalable.lanes_or_vscale_factor()),
        (None, Some(4), 4)
    );
    assert_eq!(scalable.with_lanes(3), Ok(fixed));
    assert_eq!(fixed.with_scalable_vscale_factor(4), Ok(scalable));
    assert_eq!(scalable.with_bits(8), Ok(parse("int8xvscalex4")));
    assert_eq!(
        (scalable.element_of(), DataType::default().element_of()),
        (parse("int12"), DataType::VOID)
    );

    assert_eq!(
        (fixed.bytes(), fixed.packed_bytes(3), scalable.packed_bytes(1)),
        (2, Some(14), None)
    );
    assert_eq!(
        (parse("uint1").packed_bytes(9), DataType::BOOL.packed_bytes(9)),
        (Some(2), Some(9))
    );
    assert_eq!(
        (DataType::FLOAT32.packed_bytes(1 << 27), DataType::FLOAT32.packed_bytes(1 << 62)),
        (Some(1 << 29), None)
    );

    let made = [
        DataType::uint(4, 2),
        DataType::float(32, 1),
        DataType::bfloat(16, 2),
        DataType::handle(64, 1),
        Ok(DataType::SHAPE_INDEX),
    ];
    assert_eq!(
        made.map(|made| made.unwrap().to_string()),
        ["uint4x2", "float32", "bfloat16x2", "handle", "int64"]
    );
}

#[test]
fn a_registry_refuses_clashes() {
    let mut registry = TypeRegistry::new();
    registry.register("posit", TypeCode::CUSTOM_BEGIN).unwrap();
    for (name, code) in
        [("posit", 130), ("other", 129), ("other", 5), ("131", 131), ("a]", 131), ("", 131)]
    {
        assert!(registry.register(name, code.into()).is_err(), "{name} {code}");
    }
    assert_eq!(registry.format(registry.parse("custom[posit]8x2").unwrap()), "custom[posit]8x2");
}

#[test]
fn every_type_has_its_row() {
    let mut listed = 0;
    let mut check_row = |element: Element, rust: &str| {
        let row = TypeNames::of_element(element).unwrap_or_else(|| panic!("{rust} has no row"));
        assert_eq!(TypeNames::lookup(rust), Ok(row));
        listed += 1;
    };
    macro_rules! check {
        ($($type:ty),*) => { $(check_row(<$type>::ELEMENT, stringify!($type));)* };
    }
    each_float!(check);
    check!(
        f32,
        f64,
        i16,
        i32,
        i64,
        u16,
        u32,
        u64,
        Int<1>,
        Int<2>,
        Int<3>,
        Int<4>,
        Int<5>,
        Int<6>,
        Int<7>,
        Int<8>
    );
    check!(UInt<1>, UInt<2>, UInt<3>, UInt<4>, UInt<5>, UInt<6>, UInt<7>, UInt<8>);
    assert_eq!(TypeNames::ALL.iter().filter_map(TypeNames::element).count(), listed);
    for code in 7..=17 {
        let data_type = [4, 6, 8]
            .into_iter()
            .find_map(|bits| DataType::new(code.into(), bits, 1).ok())
            .unwrap();
        assert_eq!(Element::try_from(data_type).and_then(DataType::try_from), Ok(data_type));
    }
}

#[test]
fn every_name_leads_back_to_its_row() {
    for row in TypeNames::ALL {
        assert_eq!(
            row.data_type().map_or(row.name().into(), |data_type| data_type.to_string()),
            row.name()
        );
        assert_eq!(TypeNames::lookup(&row.name().to_uppercase()), Ok(row));
        assert_eq!(
            row.ptx_type().and_then(|ptx| ptx.to_data_type()),
            row.name_in(System::Ptx).and(row.data_type())
        );
        assert_eq!(
            row.onnx_number().and_then(TypeNames::of_onnx_number),
            row.name_in(System::Onnx).map(|_| row)
        );
        for (system, name) in
            System::ALL.iter().filter_map(|&system| Some((system, row.name_in(system)?)))
        {
            assert_eq!(
                (TypeNames::find(system, name), TypeNames::lookup(name)),
                (Some(row), Ok(row))
            );
            if name != "F8_E4M3" {
                assert_eq!(TypeNames::lookup(&name.to_lowercase()), Ok(row));
            }
        }
    }
    assert_eq!(
        Format::new(3, 3, -2, Specials::NanNegativeZero).unwrap().to_string(),
        "float7_e3m3b-2fnuz"
    );
}

#[test]
fn ptx_types() {
    for &ptx in PtxType::ALL {
        assert_eq!([PtxType::from_name(ptx.name()), ptx.ptx().parse()], [Ok(ptx), Ok(ptx)]);
        assert!(
            ptx.to_data_type()
                .is_none_or(|data_type| PtxType::from_data_type(data_type) == Some(ptx))
        );
        assert!(ptx.register_type().bits() >= ptx.bits());
    }
    assert_eq!(
        [PtxType::F16X2, PtxType::B32, PtxType::TF32].map(|ptx| ptx.to_data_type()),
        [Some(parse("float16x2")), None, None]
    );
    assert_eq!(PtxType::from_data_type(DataType::FLOAT8_E4M3), None);
    let held = [PtxType::TF32, PtxType::E2M1X2, PtxType::E4M3X2, PtxType::F32, PtxType::PRED];
    assert_eq!(
        held.map(|ptx| ptx.register_type().to_string()),
        ["b32", "b8", "b16", "f32", "pred"]
    );

    let own = PtxType::new(&String::from("s2f6x2"), 16).unwrap();
    assert_eq!((own.ptx(), own.register_type()), (".s2f6x2", PtxType::B16));
    assert!(
        PtxType::from_name("s2f6x2").is_err()
            && PtxType::new("", 8).is_err()
            && PtxType::new("x", 0).is_err()
    );
}

#[test]
fn every_kind_of_name_says_when_it_is_unknown() {
    let unknown = [
        "posit".parse::<Element>().err(),
        "posit".parse::<DataType>().err(),
        "posit".parse::<PtxType>().err(),
        "posit".parse::<Scheme>().err(),
        "posit".parse::<ScaleRule>().err(),
        "posit".parse::<Rounding>().err(),
        "posit".parse::<Overflow>().err(),
    ];
    for error in unknown.map(Option::unwrap) {
        assert!(error.is_unknown_name(), "{error}");
    }
    let known = [
        "fp8".parse::<Element>().err(),
        "bool".parse::<Element>().err(),
        "int32y4".parse::<DataType>().err(),
    ];
    for error in known.map(Option::unwrap) {
        assert!(!error.is_unknown_name(), "{error}");
    }
}
