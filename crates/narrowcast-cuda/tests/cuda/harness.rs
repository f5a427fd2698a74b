//! Runs a program that has the `main` of harness.cuh, and compares its results with the library's.

use std::fs::{self, File};
use std::process::Command;

use narrowcast::*;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tempfile::TempDir;

use crate::tools::{CRATE, succeed};

/// The results, each with its type and with what gave it.
pub(crate) type Results = Vec<(u64, Element, &'static str)>;

/// The types of harness.cuh, in its order.
pub(crate) const TYPES: [Element; 21] = [
    F16::ELEMENT,
    BF16::ELEMENT,
    TF32::ELEMENT,
    F8E3M4::ELEMENT,
    F8E4M3::ELEMENT,
    F8E4M3B11FNUZ::ELEMENT,
    F8E4M3FN::ELEMENT,
    F8E4M3FNUZ::ELEMENT,
    F8E5M2::ELEMENT,
    F8E5M2FNUZ::ELEMENT,
    F8E5M3FNU::ELEMENT,
    F8E8M0FNU::ELEMENT,
    F6E2M3FN::ELEMENT,
    F6E3M2FN::ELEMENT,
    F4E2M1FN::ELEMENT,
    Int::<1>::ELEMENT,
    Int::<4>::ELEMENT,
    Int::<8>::ELEMENT,
    UInt::<1>::ELEMENT,
    UInt::<3>::ELEMENT,
    UInt::<8>::ELEMENT,
];

/// Mostly floats near the formats' ranges, whose low bits are often zero, so that there are ties.
fn inputs(rng: &mut SmallRng) -> [u64; 2] {
    let mut sparse = || rng.random::<u64>() >> rng.random_range(0..64) << rng.random_range(0..64);
    let (double, single, integer) = (sparse(), sparse() >> 32, sparse());
    let special = [0.0, f64::INFINITY, f64::NAN, 5e-324][rng.random_range(0..4)];
    let wide = 2_f64.powi(rng.random_range(-30..20)).to_bits() | double & !f64::INFINITY.to_bits();
    let narrow = u64::from(2_f32.powi(rng.random_range(-30..20)).to_bits()) | single & 0x807F_FFFF;
    let a = [
        wide,
        wide ^ 1,
        narrow,
        narrow ^ 1,
        special.to_bits(),
        (special as f32).to_bits().into(),
        rng.random(),
        rng.random(),
    ];
    [
        a[rng.random_range(0..a.len())],
        [integer, integer.wrapping_neg(), integer % 600, rng.random()][rng.random_range(0..4)],
    ]
}

pub(crate) struct Program {
    folder: TempDir,
    inputs: Vec<[u64; 2]>,
}

impl Program {
    pub(crate) fn build(compiler: &mut Command, source: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        compiler.args(["-x", "c++", &format!("{CRATE}/tests/cuda/{source}"), "-o"]);
        succeed(compiler.arg(folder.path().join("program")));

        let rng = &mut SmallRng::seed_from_u64(1);
        let inputs: Vec<_> = (0..5000).map(|_| inputs(rng)).collect();
        let bytes: Vec<_> = inputs.iter().flatten().flat_map(|word| word.to_le_bytes()).collect();
        fs::write(folder.path().join("inputs"), bytes).unwrap();
        Self { folder, inputs }
    }

    /// The output in a floating-point environment of harness.cuh.
    pub(crate) fn run_in(&self, environment: &str) -> Vec<u8> {
        let mut command = Command::new(self.folder.path().join("program"));
        command.arg(environment).env("ASAN_OPTIONS", "detect_leaks=0");
        succeed(command.stdin(File::open(self.folder.path().join("inputs")).unwrap())).stdout
    }

    /// Returns the output.
    pub(crate) fn assert_gives(&self, expected: fn(u64, u64) -> Results) -> Vec<u8> {
        let output = self.run_in("default");
        let mut actual = output.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        for &[a, b] in &self.inputs {
            for (value, element, what) in expected(a, b) {
                assert_eq!(
                    actual.next(),
                    Some(value),
                    "{what} of {element}, with a = {a:#x} and b = {b:#x}"
                );
            }
        }
        assert_eq!(actual.next(), None);
        output
    }
}
