//! Products of types that are known at run time.

use narrowcast::{Element, F16};
use narrowcast_mma::{Accumulator, Matmul, Matrix};

/// The buffer of an operand.
pub(crate) struct Codes {
    element: Element,
    bytes: Vec<u8>,
}

impl Codes {
    pub(crate) fn new(element: Element, codes: impl Iterator<Item = u64>) -> Self {
        let bytes = codes.flat_map(|code| code.to_le_bytes().into_iter().take(element.bytes()));
        Self { element, bytes: bytes.collect() }
    }

    pub(crate) fn matrix(&self, rows: usize) -> Matrix<'_> {
        let columns = self.bytes.len() / self.element.bytes() / rows;
        Matrix::from_bytes(self.element, &self.bytes, rows, columns).unwrap()
    }
}

/// The codes of d, from those of c.
pub(crate) fn multiply(
    matmul: Matmul,
    a: Matrix<'_>,
    b: Matrix<'_>,
    accumulator: Element,
    c: &[u64],
) -> Vec<u64> {
    fn run<T: Accumulator>(matmul: Matmul, a: Matrix<'_>, b: Matrix<'_>, mut d: Vec<T>) -> Vec<T> {
        matmul.multiply_by_definition(a, b, &mut d).unwrap();
        d
    }
    if accumulator == Element::F16 {
        let d = run(matmul, a, b, c.iter().map(|&code| F16::from_bits(code as u16)).collect());
        d.into_iter().map(|value| value.to_bits().into()).collect()
    } else {
        let d = run(matmul, a, b, c.iter().map(|&code| f32::from_bits(code as u32)).collect());
        d.into_iter().map(|value| value.to_bits().into()).collect()
    }
}
