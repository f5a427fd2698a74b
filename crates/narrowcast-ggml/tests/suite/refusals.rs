use narrowcast::{BF16, F16};
use narrowcast_ggml::{Error, Quantizer, Type, dequantize_into};

use crate::samples::{block_types, weights};

#[track_caller]
fn assert_says<T>(result: Result<T, Error>, words: &str) {
    let message = result.err().expect("an error").to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn the_first_value_that_is_not_finite_is_named() {
    for quantizer in block_types().map(Quantizer::new) {
        for bad in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
            for index in [0, 31, 700, 1279] {
                let mut values = weights(1280);
                values[1279] = bad;
                values[index] = bad;
                let halves: Vec<F16> = values.iter().copied().map(F16::from_f32).collect();
                let brains: Vec<BF16> = values.iter().copied().map(BF16::from_f32).collect();
                for result in [
                    quantizer.quantize(&values, 256),
                    quantizer.quantize(&halves, 256),
                    quantizer.quantize(&brains, 256),
                ] {
                    assert_eq!(result.unwrap_err().non_finite_index(), Some(index));
                }
            }
        }
    }
}

#[test]
fn lengths_must_fit() {
    let quantizer = Quantizer::new(Type::Q4_K);
    let mut values = [0.5_f32; 512];
    assert_says(
        quantizer.quantize(&values, 128),
        "q4_k needs a multiple of 256 values in a row, not 128",
    );
    assert_says(quantizer.quantize(&values, 768), "512 values are not whole rows of 768");
    assert_says(quantizer.quantize(&values, 0), "512 values are not whole rows of 0");
    assert_says(
        quantizer.quantize_into(&values, 256, &mut [0; 289]),
        "take 288 bytes in q4_k, not 289",
    );
    assert_says(
        dequantize_into(Type::Q4_K, &[0; 144], &mut values),
        "take 288 bytes in q4_k, not 144",
    );
    assert_says(dequantize_into(Type::Q4_K, &[0; 144], &mut values[..300]), "multiple of 256");
    assert_eq!(Type::Q4_K.bytes(300), None);
    assert_eq!(Type::F32.bytes(1 << 62), None);
}

#[test]
fn nothing_is_no_error() {
    for to in block_types() {
        let quantizer = Quantizer::new(to);
        assert_eq!(quantizer.quantize::<f32>(&[], 256), Ok(vec![]));
        assert_eq!(quantizer.importance(&[]).quantize::<f32>(&[], 0), Ok(vec![]));
        assert_eq!(dequantize_into::<F16>(to, &[], &mut []), Ok(()));
    }
}

#[test]
fn importance_must_be_sound() {
    let quantize = |weights: &[f32]| {
        Quantizer::new(Type::Q8_0).importance(weights).quantize(&[1.0_f32; 64], 32)
    };
    assert_says(quantize(&[1.0; 64]), "one weight for each of 32 columns");
    for bad in [-1e-30, f32::NAN, f32::INFINITY] {
        let mut weights = [-0.0; 32];
        weights[7] = bad;
        assert_says(quantize(&weights), "column 7 must be finite and not negative");
    }
}

#[test]
fn other_types_are_refused_by_name() {
    for other in Type::ALL.iter().copied().filter(|other| !other.has_codec()) {
        let words = format!("{other} is not among");
        assert_says(Quantizer::new(other).quantize(&[0.0_f32; 256], 256), &words);
        assert_says(dequantize_into(other, &[], &mut [0.0_f32; 256]), &words);
    }
    assert_says("q4_k_m\n".parse::<Type>(), r#"no type "q4_k_m\n": its types are f32, f16, q4_0"#);
}
