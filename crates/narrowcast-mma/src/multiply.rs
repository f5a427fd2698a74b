//! The calls that compute a product.

use narrowcast::Element;

use crate::error::Result;
use crate::kernel::{self, Threads};
use crate::plan::Plan;
use crate::selection::choose_unit;
use crate::{Accumulator, Matmul, Matrix, Unit, definition};

impl Matmul {
    /// The unit that would multiply these operands.
    ///
    /// # Errors
    ///
    /// If the chip has none for their types.
    pub fn unit(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        accumulator: Element,
    ) -> Result<&'static Unit> {
        choose_unit(self, &a, &b, accumulator)
    }

    /// `d += a × bᵀ`, on this thread, with the widest SIMD that the processor has. `a` is M × K, `b` is
    /// N × K, and `d` is M × N and holds c at first.
    ///
    /// # Errors
    ///
    /// If the shapes do not fit, the chip has no unit for the types, or k cannot be cut as asked.
    /// Then `d` is unchanged.
    pub fn multiply_transposed<T: Accumulator>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        d: &mut [T],
    ) -> Result<()> {
        self.run(a, b, d, |plan, d| kernel::multiply(plan, kernel::best_level(), Threads::One, d))
    }

    /// Like [`multiply_transposed`](Self::multiply_transposed), on the threads of the current
    /// rayon pool. The bits are the same.
    ///
    /// # Errors
    ///
    /// As for [`multiply_transposed`](Self::multiply_transposed).
    #[cfg(feature = "rayon")]
    pub fn par_multiply_transposed<T: Accumulator>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        d: &mut [T],
    ) -> Result<()> {
        self.run(a, b, d, |plan, d| kernel::multiply(plan, kernel::best_level(), Threads::All, d))
    }

    /// Like [`multiply_transposed`](Self::multiply_transposed), by the plain integer routine that defines
    /// the results. It is many times slower, and is for ruling out the SIMD code when hardware disagrees.
    ///
    /// # Errors
    ///
    /// As for [`multiply_transposed`](Self::multiply_transposed).
    pub fn multiply_transposed_by_definition<T: Accumulator>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        d: &mut [T],
    ) -> Result<()> {
        self.run(a, b, d, definition::multiply)
    }

    fn run<T: Accumulator>(
        &self,
        a: Matrix<'_>,
        b: Matrix<'_>,
        d: &mut [T],
        multiply: fn(&Plan, &mut [f32]),
    ) -> Result<()> {
        let plan = Plan::new(self, a, b, T::ELEMENT, d.len())?;
        if !d.is_empty() {
            T::as_f32(d, |d| multiply(&plan, d));
        }
        Ok(())
    }
}
