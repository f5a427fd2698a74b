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

/// The codes of d, from those of c. The definition and the fast product must agree on them.
pub(crate) fn multiply(
    matmul: Matmul,
    a: Matrix<'_>,
    b: Matrix<'_>,
    accumulator: Element,
    c: &[u64],
) -> Vec<u64> {
    fn run<T: Accumulator>(
        matmul: Matmul,
        [a, b]: [Matrix<'_>; 2],
        c: impl Iterator<Item = T>,
        code: fn(T) -> u64,
    ) -> Vec<u64> {
        let mut defined: Vec<_> = c.collect();
        let mut fast = defined.clone();
        matmul.multiply_transposed_by_definition(a, b, &mut defined).unwrap();
        matmul.multiply_transposed(a, b, &mut fast).unwrap();
        let [defined, fast] = [defined, fast].map(|d| d.into_iter().map(code).collect::<Vec<_>>());
        assert_eq!(fast, defined, "{matmul:?}");
        defined
    }
    if accumulator == Element::F16 {
        let c = c.iter().map(|&code| F16::from_bits(code as u16));
        run(matmul, [a, b], c, |value| value.to_bits().into())
    } else {
        let c = c.iter().map(|&code| f32::from_bits(code as u32));
        run(matmul, [a, b], c, |value| value.to_bits().into())
    }
}
