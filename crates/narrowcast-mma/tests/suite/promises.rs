//! What a release promises for good. Add to this file, but never change or remove a line.
//!
//! A model's bits, parameters and evidence change only to bring it closer to the hardware.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Range;
use std::str::FromStr;

use bytemuck::NoUninit;
use narrowcast::{Element, F16, QuantizedView, Scalar};
use narrowcast_mma::{
    Accumulator, Algorithm, Chip, Error, Evidence, Instruction, Matmul, Matrix, Unit,
};

type Checked<T> = Result<T, Error>;
type Multiply<T> = fn(&Matmul, Matrix<'_>, Matrix<'_>, &mut [T]) -> Checked<()>;

/// The compiler is the test: a change to a name, a type or a bound stops this from building.
#[expect(dead_code)]
fn signatures<'a, S: Scalar + NoUninit, T: Accumulator>(values: &'a [S], unit: &Unit) {
    let _: Checked<Matrix<'a>> = Matrix::new(values, 0_usize, 0_usize);
    let _: fn(Element, &'a [u8], usize, usize) -> Checked<Matrix<'a>> = Matrix::from_bytes;
    let _: fn(QuantizedView<'a>) -> Matrix<'a> = Matrix::quantized;
    let _: fn(&Matrix<'a>, Range<usize>) -> Checked<Matrix<'a>> = Matrix::rows;

    let _: fn(&Matmul, Matrix<'_>, Matrix<'_>, Element) -> Checked<&'static Unit> = Matmul::unit;
    let _: [Multiply<T>; 2] =
        [Matmul::multiply_transposed, Matmul::multiply_transposed_by_definition];
    let _: (Multiply<f32>, Multiply<F16>) =
        (Matmul::multiply_transposed, Matmul::multiply_transposed);
    #[cfg(feature = "rayon")]
    let _: Multiply<T> = Matmul::par_multiply_transposed;
    let _: Element = <T as Scalar>::ELEMENT;

    let _: &'static [Unit] = Unit::all();
    let _: Option<(Element, usize)> = unit.block_scale();
    let _: Option<usize> = unit.products_per_step();
    let _: Option<u32> = unit.alignment_bits();
    let _: Evidence = unit.evidence();
}

/// The same, and these stay `const`.
#[expect(dead_code)]
const fn constant(matrix: &Matrix<'_>, unit: &Unit, evidence: Evidence) {
    let _: [usize; 2] = matrix.shape();
    let _: Matmul = Matmul::new(Chip::H100)
        .instruction(Instruction::Mma)
        .promote_every(1_usize)
        .split_k(1_usize);

    let _: Chip = unit.chip();
    let _: Option<Instruction> = unit.instruction();
    let _: &'static [Element] = unit.inputs();
    let _: Element = unit.accumulator();
    let _: Algorithm = unit.algorithm();
    let _: Option<i32> = unit.min_exponent();
    let _: u32 = unit.result_bits();
    let _: [&'static str; 4] =
        [unit.chip().name(), Instruction::Mma.name(), unit.algorithm().name(), evidence.name()];

    const fn value<T: Copy + Debug + Eq + Hash + Send + Sync>() {}
    const fn view<T: Copy + Debug + Send + Sync>() {}
    const fn fault<T: std::error::Error + Clone + Eq + Send + Sync + 'static>() {}
    value::<(Matmul, Unit, Chip, Instruction, Algorithm, Evidence)>();
    view::<Matrix<'_>>();
    fault::<Error>();
}

/// The variants are in `all`, and have these names.
#[track_caller]
fn assert_named<T: Display + PartialEq>(all: &'static [T], variants: &[T], names: &str) {
    assert!(variants.iter().all(|variant| all.contains(variant)));
    assert_eq!(variants.iter().map(T::to_string).collect::<Vec<_>>().join(" "), names);
}

#[track_caller]
fn assert_parsed<T: FromStr<Err = Error> + Debug + PartialEq>(names: &str, variants: &[T]) {
    for names in [names.to_lowercase(), names.to_uppercase()] {
        let parsed: Checked<Vec<T>> = names.split(' ').map(str::parse).collect();
        assert_eq!(parsed.unwrap(), variants);
    }
}

#[test]
fn the_chips_of_0_2() {
    use Chip::*;
    let chips =
        [V100, T4, A100, A2, Ada, L40S, H100, H200, B200, Rtx5090, Mi100, Mi250, Mi300, Exact];
    let names = "v100 t4 a100 a2 ada l40s h100 h200 b200 rtx5090 mi100 mi250 mi300 exact";
    assert_named(Chip::ALL, &chips, names);
    assert_parsed(names, &chips);
    assert_parsed(
        "sm_70 sm_75 sm_80 sm_86 sm_89 sm_90 sm_90a",
        &[V100, T4, A100, A2, Ada, H100, H100],
    );
    assert_parsed("sm_100 sm_100f sm_120", &[B200, B200, Rtx5090]);
    assert_parsed("gfx908 gfx90a gfx942", &[Mi100, Mi250, Mi300]);
}

#[test]
fn the_instructions_of_0_2() {
    use Instruction::*;
    let instructions = [Wmma, Mma, Wgmma, Tcgen05, Mfma, MfmaLegacy];
    let names = "wmma mma wgmma tcgen05 mfma mfma-legacy";
    assert_named(Instruction::ALL, &instructions, names);
    assert_parsed(names, &instructions);
}

#[test]
fn the_algorithms_and_evidence_of_0_2() {
    use Algorithm::*;
    use Evidence::*;
    assert_named(
        Algorithm::ALL,
        &[Aligned, Split, Grouped, Exact, Tree, Staged, StagedPairs],
        "aligned split grouped exact tree staged staged-pairs",
    );
    assert_named(
        Evidence::ALL,
        &[Recorded, RecordedFromZero, Architecture, Peer, Rational],
        "recorded recorded-from-zero architecture peer rational",
    );
}
