//! Figures that ggml 0.12's own library gave, on the data of `samples.rs`.

use narrowcast_ggml::{Quantizer, Type};

use crate::samples::{block_types, bytes, decode, digest, importance, round_trip, sqnr, weights};

const COUNT: usize = 65_536;
const ROW_LENGTH: usize = 1024;

/// The digest of what `dequantize_row_*` makes of random bytes; and the SQNR of `ggml_quantize_chunk`,
/// without importance and with it.
const CODECS: [(Type, u32, f64, f64); 14] = [
    (Type::Q4_0, 0xABCE_12C9, 21.506, 22.600),
    (Type::Q4_1, 0xEF7B_B42E, 22.256, 24.306),
    (Type::Q5_0, 0x8700_7A39, 27.574, 28.659),
    (Type::Q5_1, 0x9BB9_A819, 28.587, 30.618),
    (Type::Q8_0, 0xEF1B_5B14, 45.616, 45.576),
    (Type::Q2_K, 0x30A9_ED69, 10.673, 13.134),
    (Type::Q3_K, 0xB299_8024, 16.552, 17.867),
    (Type::Q4_K, 0x3EE1_1DD9, 23.087, 24.166),
    (Type::Q5_K, 0xA806_69D7, 28.960, 29.982),
    (Type::Q6_K, 0x69D3_25EF, 35.189, 36.262),
    (Type::IQ4_NL, 0x02E3_AD2B, 22.491, 23.406),
    (Type::IQ4_XS, 0x2C78_5F2B, 22.425, 23.301),
    (Type::MXFP4, 0x4B19_62C7, 18.817, 18.875),
    (Type::NVFP4, 0x7726_5E37, 20.106, 20.147),
];

/// The id, `ggml_type_name`, `ggml_blck_size` and `ggml_type_size` of each type that has a size.
#[rustfmt::skip]
const TYPES: [(u32, &str, usize, usize); 34] = [
    (0, "f32", 1, 4), (1, "f16", 1, 2), (2, "q4_0", 32, 18), (3, "q4_1", 32, 20),
    (6, "q5_0", 32, 22), (7, "q5_1", 32, 24), (8, "q8_0", 32, 34), (9, "q8_1", 32, 36),
    (10, "q2_K", 256, 84), (11, "q3_K", 256, 110), (12, "q4_K", 256, 144), (13, "q5_K", 256, 176),
    (14, "q6_K", 256, 210), (15, "q8_K", 256, 292), (16, "iq2_xxs", 256, 66), (17, "iq2_xs", 256, 74),
    (18, "iq3_xxs", 256, 98), (19, "iq1_s", 256, 50), (20, "iq4_nl", 32, 18), (21, "iq3_s", 256, 110),
    (22, "iq2_s", 256, 82), (23, "iq4_xs", 256, 136), (24, "i8", 1, 1), (25, "i16", 1, 2),
    (26, "i32", 1, 4), (27, "i64", 1, 8), (28, "f64", 1, 8), (29, "iq1_m", 256, 56),
    (30, "bf16", 1, 2), (34, "tq1_0", 256, 54), (35, "tq2_0", 256, 66), (39, "mxfp4", 32, 17),
    (40, "nvfp4", 64, 36), (41, "q1_0", 128, 18),
];

#[test]
fn types_have_its_names_and_sizes() {
    for (id, name, block_length, block_bytes) in TYPES {
        let known = Type::from_id(id).unwrap();
        assert_eq!(name.parse(), Ok(known));
        assert_eq!(known.to_string(), name.to_lowercase());
        assert_eq!(format!("{known:?}"), name.to_uppercase());
        assert_eq!((known.block_length(), known.block_bytes()), (block_length, block_bytes));
        assert_eq!(known.element().is_some(), block_length == 1);
    }
    assert!(Type::ALL.iter().copied().map(Type::id).eq(TYPES.map(|row| row.0)));
    assert_eq!((0..1000).filter_map(Type::from_id).count(), TYPES.len());
    assert!(block_types().eq(CODECS.map(|row| row.0)));
}

#[test]
fn random_bytes_decode_to_its_bits() {
    for (from, expected, ..) in CODECS {
        let blocks: Vec<u8> = bytes(0).take(from.bytes(COUNT as u64).unwrap() as usize).collect();
        let bits = |value: f32| if value.is_nan() { 0x7FC0_0000 } else { value.to_bits() };
        let values = decode(from, &blocks).into_iter().map(bits);
        assert_eq!(digest(values.flat_map(u32::to_le_bytes)), expected, "{from}");
    }
}

#[test]
fn searches_lose_less_than_its_own() {
    let values = weights(COUNT);
    let importance = importance(ROW_LENGTH);
    for (to, _, plain, weighted) in CODECS {
        let measure = |quantizer: Quantizer, importance| {
            sqnr(
                &values,
                &decode(to, &quantizer.quantize(&values, ROW_LENGTH).unwrap()),
                importance,
            )
        };
        let quantizer = Quantizer::new(to);
        let ours =
            [measure(quantizer, &[1.0]), measure(quantizer.importance(&importance), &importance)];
        assert!(ours[0] >= plain && ours[1] >= weighted, "{to}: {ours:?}");
    }
}

/// The offsets of these types cannot be positive, as the best ones for such values would be.
#[test]
fn values_far_above_zero_lose_less_too() {
    let values: Vec<f32> = weights(COUNT).iter().map(|weight| weight + 0.25).collect();
    for (to, theirs) in [(Type::Q2_K, 20.180), (Type::Q4_K, 33.281), (Type::Q5_K, 39.355)] {
        assert!(sqnr(&values, &round_trip(to, &values), &[1.0]) >= theirs, "{to}");
    }
}
