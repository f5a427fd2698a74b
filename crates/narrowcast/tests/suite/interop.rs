//! Other crates' traits.

use bytemuck::checked::try_cast;
use narrowcast::*;

#[test]
fn bytemuck_refuses_spare_bits() {
    assert_eq!(bytemuck::cast::<u16, F16>(0x3C00), F16::ONE);
    assert_eq!(try_cast::<u8, F4E2M1FN>(0x07), Ok(F4E2M1FN::MAX));
    assert!(try_cast::<u8, F4E2M1FN>(0x17).is_err() && try_cast::<u8, I4>(0xFF).is_err());
    assert!(try_cast::<u32, TF32>(0x3F80_1000).is_err());
}

#[test]
#[cfg(feature = "half")]
fn half_values_and_slices() {
    assert_eq!(F16::from(half::f16::PI), F16::PI);
    assert_eq!(half::bf16::from(BF16::MAX), half::bf16::MAX);
    let mut converted = [half::bf16::ZERO; 100];
    convert(&[half::f16::NEG_ONE; 100], &mut converted, Cast::new());
    assert_eq!(converted, [half::bf16::NEG_ONE; 100]);
}

#[test]
#[cfg(feature = "serde")]
fn serde_forms() {
    let values = (F16::ONE, F4E2M1FN::MIN, I4::MIN, DataType::BFLOAT16);
    let text = r#"[15360,15,-8,"bfloat16"]"#;
    assert_eq!(serde_json::to_string(&values).unwrap(), text);
    assert_eq!(serde_json::from_str::<(F16, F4E2M1FN, I4, DataType)>(text).unwrap(), values);
    assert!(
        serde_json::from_str::<F4E2M1FN>("16").is_err() && serde_json::from_str::<I4>("8").is_err()
    );
}

#[test]
#[cfg(feature = "num-traits")]
fn generic_numeric_code() {
    use num_traits::{AsPrimitive, Float, NumCast, ToPrimitive};

    fn softplus<T: Float>(x: T) -> T {
        (x.exp() + T::one()).ln().max(T::zero()).floor()
    }
    assert_eq!(softplus(F16::from_f32(2.5)).to_f32(), 2.0);
    assert_eq!(Float::sqrt(F8E5M2::from_f32(16.0)).to_f32(), 4.0);

    // Just above a tie, by less than an f64 can tell.
    let above_a_tie = (1_u64 << 60) + (1 << 52) + 1;
    let rounded_up = ((1_u64 << 60) + (1 << 53)) as f64;
    assert_eq!(<BF16 as NumCast>::from(above_a_tie).unwrap().to_f64(), rounded_up);
    assert_eq!(AsPrimitive::<BF16>::as_(-(above_a_tie as i64)).to_f64(), -rounded_up);
    assert_eq!((F16::MAX.to_u8(), F16::NAN.to_i64(), <I4 as NumCast>::from(8)), (None, None, None));
}
