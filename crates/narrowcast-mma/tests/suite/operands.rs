//! What only Rust's operands can be, and what only its callers can get wrong.

use narrowcast::{BF16, Element, QuantizedView, Scheme, TensorScale};
use narrowcast_mma::{Chip, Error, Matmul, Matrix};

use crate::support::multiply;

#[test]
fn a_tensor_scale_may_divide() {
    // The e2m1 codes of 1, 6, -0.5 and 0, under the scale 2. Their squares sum to 149.
    let layout = Scheme::NVFP4.layout(4, 4).unwrap();
    let divisor = Some(TensorScale::Divisor(4.0));
    let row =
        Matrix::quantized(QuantizedView::new(layout, &[0x72, 0x09], &[0x40], divisor).unwrap());
    for chip in [Chip::B200, Chip::Exact] {
        let d = multiply(Matmul::new(chip), row, row, Element::F32, &[0]);
        assert_eq!(d, [u64::from((149.0_f32 / 16.0).to_bits())]);
    }
}

#[test]
fn even_exact_takes_the_rounded_reciprocal_of_a_divisor() {
    // 3 / 3 − 1, where the `f32` nearest to a third is 11184811 × 2^-25.
    let layout = Scheme::NVFP4.layout(1, 1).unwrap();
    let divisor = Some(TensorScale::Divisor(3.0));
    let a = Matrix::quantized(QuantizedView::new(layout, &[0x05], &[0x38], divisor).unwrap());
    let b = Matrix::new(&[1.0_f32], 1, 1).unwrap();
    let mut d = [-1.0_f32];
    Matmul::new(Chip::Exact).multiply_transposed(a, b, &mut d).unwrap();
    assert_eq!(d, [2_f32.powi(-25)]);
}

#[test]
fn rows_of_rows_count_from_the_view() {
    let values = [1.0, 2.0, 3.0, 4.0].map(BF16::from_f32);
    let whole = Matrix::new(&values, 4, 1).unwrap();
    let third = whole.rows(1..4).unwrap().rows(1..2).unwrap();
    let mut d = [0.0_f32; 4];
    Matmul::new(Chip::A100).multiply_transposed(third, whole, &mut d).unwrap();
    assert_eq!(d, [3.0, 6.0, 9.0, 12.0]);
}

#[test]
fn wrong_shapes_are_refused() {
    fn message<T>(result: Result<T, Error>) -> String {
        result.err().unwrap().to_string()
    }
    let values = [1.0_f32; 6];
    let [wide, tall] = [(2, 3), (3, 2)].map(|(m, k)| Matrix::new(&values, m, k).unwrap());
    let matmul = Matmul::new(Chip::H100);
    let mut d = [7.0_f32; 6];
    assert!(message(Matrix::new(&values, 2, 2)).contains("not 2 × 2 elements"));
    assert!(message(Matrix::new(&values, usize::MAX, 2)).contains("24 bytes"));
    assert!(message(wide.rows(1..3)).contains("0..2"));
    assert!(message(matmul.multiply_transposed(wide, tall, &mut d)).contains("run along k"));
    assert!(message(matmul.multiply_transposed(wide, wide, &mut d)).contains("must have 2 × 2"));
    assert_eq!(d, [7.0; 6]);
}

#[test]
fn a_refusal_names_every_accumulator_that_would_do() {
    for (input, words) in
        [(Element::F16, "in float32 or float16 only"), (Element::BF16, "in float32 only")]
    {
        let empty = Matrix::from_bytes(input, &[], 0, 0).unwrap();
        let error = Matmul::new(Chip::H100).unit(empty, empty, Element::BF16).unwrap_err();
        assert!(error.to_string().ends_with(words), "{error}");
    }
}
