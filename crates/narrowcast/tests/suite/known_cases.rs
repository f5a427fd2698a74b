//! Inputs that other libraries have got wrong.

use narrowcast::*;

const NEAREST: Cast = Cast::new();
const SATURATE: Cast = NEAREST.overflow(Overflow::Saturate);
const TRUNCATE: Cast = NEAREST.rounding(Rounding::TowardZero);
const TO_ODD: Cast = NEAREST.rounding(Rounding::ToOdd);

/// The value alone, and at every position of a slice with whole vectors and a tail.
fn results<S: Scalar, T: Scalar>(value: S, cast: Cast) -> Vec<T> {
    let mut results = vec![T::default(); 131];
    convert(&[value; 131], &mut results, cast);
    results.push(cast.apply(value));
    results
}

macro_rules! case {
    ($value:expr, $cast:ident => $target:ident, $code:literal) => {
        for result in results::<_, $target>($value, $cast) {
            assert_eq!(result.to_bits(), $code, "{:?}", $value);
        }
    };
}

#[test]
fn rounding_through_a_narrower_type_first_would_be_wrong() {
    case!(-431.99999999999994_f64, NEAREST => F8E4M3FN, 0xFD);
    case!(1.0039062500009095_f64, NEAREST => BF16, 0x3F81);
    case!(2047.4999999850988_f64, NEAREST => F16, 0x67FF);
    case!(1.0004882821813226_f64, NEAREST => F16, 0x3C01);
    case!(16973823_i32, NEAREST => BF16, 0x4B81);
    case!(1.0625001_f32, NEAREST => F8E4M3FN, 0x39);
}

#[test]
fn integers_round_by_the_mode() {
    case!(259_i32, NEAREST => BF16, 0x4382);
    case!(2051_u32, NEAREST => F16, 0x6802);
    case!(2051_u32, TRUNCATE => F16, 0x6801);
}

#[test]
fn ties() {
    case!(520.25_f32, NEAREST => F16, 0x6010);
    case!(2.9802322e-8_f32, NEAREST => F16, 0x0000);
    case!(1.125_f32, NEAREST => F8E5M2, 0x3C);
    case!(1.5_f32, NEAREST => F8E8M0FNU, 0x80);
    case!(3.0_f32, NEAREST => F8E8M0FNU, 0x81);
}

#[test]
fn overflow_is_judged_after_rounding() {
    case!(65520.0_f32, NEAREST => F16, 0x7C00);
    case!(65520.0_f32, TRUNCATE => F16, 0x7BFF);
    case!(464.0_f32, NEAREST => F8E4M3FN, 0x7E);
    case!(465.0_f32, NEAREST => F8E4M3FN, 0x7F);
    case!(465.0_f32, SATURATE => F8E4M3FN, 0x7E);
    case!(470.0_f32, TO_ODD => F8E4M3FN, 0x7E);
    case!(98304.0_f32, NEAREST => F8E5M2, 0x7C);
}

#[test]
fn infinities_nans_and_zeros() {
    case!(f32::INFINITY, SATURATE => F8E4M3FNUZ, 0x7F);
    case!(f32::NAN, SATURATE => F8E4M3FNUZ, 0x80);
    case!(-0.0_f32, NEAREST => F8E4M3FNUZ, 0x00);
    case!(f32::NAN, NEAREST => F4E2M1FN, 0x07);
}

#[test]
fn the_smallest_values() {
    case!(2.1175824e-22_f32, NEAREST => F8E4M3FN, 0x00);
    case!(7.34684e-40_f32, SATURATE => F8E8M0FNU, 0x00);
    case!(5.877472e-39_f32, NEAREST => F8E8M0FNU, 0x00);
    case!(9.1835e-41_f32, NEAREST => BF16, 0x0001);
    case!(1.5258789e-5_f32, NEAREST => F8E5M2, 0x01);
}

#[test]
fn any_nan_becomes_the_usual_quiet_one() {
    for bits in [0x7FC0_0000, 0x7F80_0001, 0x7FFF_FFFF] {
        let nan = f32::from_bits(bits);
        case!(nan, NEAREST => F16, 0x7E00);
        case!(nan, NEAREST => BF16, 0x7FC0);
        case!(-nan, NEAREST => BF16, 0xFFC0);
        case!(nan, NEAREST => F8E5M2, 0x7E);
        case!(nan, NEAREST => F8E4M3FN, 0x7F);
        case!(nan, NEAREST => f32, 0x7FC0_0000);
    }
}

#[test]
fn codes_that_are_often_misread() {
    for code in [0x7D, 0x7E, 0x7F, 0xFD, 0xFE, 0xFF] {
        assert!(F8E5M2::from_bits(code).is_nan());
    }
    assert!(F8E4M3FNUZ::from_bits(0x80).is_nan());
    assert!(F8E8M0FNU::from_bits(0xFF).is_nan());
    case!(F8E8M0FNU::from_bits(0), NEAREST => f32, 0x0040_0000);
}

#[test]
fn integers_clamp_at_every_position_of_every_length() {
    for length in 0..300 {
        let mut clamped = vec![0_i8; length];
        convert(&vec![200_i32; length], &mut clamped, NEAREST);
        assert_eq!(clamped, vec![127; length]);
        clamped.fill(0);
        convert(&vec![200_u8; length], &mut clamped, NEAREST);
        assert_eq!(clamped, vec![127; length]);
    }
}
