//! Every unit's parameters and evidence. These rows are the only facts about chips that are typed in.

use std::sync::LazyLock;

use narrowcast::Element;

use crate::Algorithm::{self, *};
use crate::Chip::{
    self, A2, A100, Ada, B200, H100, H200, L40S, Mi100, Mi250, Mi300, Rtx5090, T4, V100,
};
use crate::Instruction::{self, *};
use crate::unit::{Arithmetic, BlockScale};
use crate::{Evidence, Unit};

type Inputs = &'static [Element];

const F16: Inputs = &[Element::F16];
const BF16: Inputs = &[Element::BF16];
const TF32: Inputs = &[Element::TF32];
const FP8: Inputs = &[Element::F8E4M3FN, Element::F8E5M2];
pub(crate) const FNUZ: Inputs = &[Element::F8E4M3FNUZ, Element::F8E5M2FNUZ];
const FP4: Inputs = &[Element::F4E2M1FN];
pub(crate) const F8F6F4: Inputs =
    &[Element::F8E4M3FN, Element::F8E5M2, Element::F6E2M3FN, Element::F6E3M2FN, Element::F4E2M1FN];

pub(crate) const MX: BlockScale = BlockScale { element: Element::F8E8M0FNU, length: 32 };
pub(crate) const FP4_SCALES: &[BlockScale] =
    &[MX, BlockScale { length: 16, ..MX }, BlockScale { element: Element::F8E4M3FN, length: 16 }];

/// A unit for each of its chips, instructions, inputs, scales and accumulators.
struct Row {
    chips: &'static [Chip],
    instructions: &'static [Instruction],
    inputs: &'static [Inputs],
    /// Empty for a unit without scales.
    scales: &'static [BlockScale],
    /// With an `f32` accumulator.
    arithmetic: Arithmetic,
}

const fn row(
    chips: &'static [Chip],
    instructions: &'static [Instruction],
    inputs: &'static [Inputs],
    arithmetic: Arithmetic,
) -> Row {
    Row { chips, instructions, inputs, scales: &[], arithmetic }
}

const fn unaligned(algorithm: Algorithm, length: usize) -> Arithmetic {
    Arithmetic {
        algorithm,
        length,
        alignment_bits: None,
        min_exponent: None,
        result_bits: 23,
        accumulator: Element::F32,
    }
}

const fn nvidia(algorithm: Algorithm, length: usize, bits: i32, min_exponent: i32) -> Arithmetic {
    Arithmetic {
        alignment_bits: Some(bits),
        min_exponent: Some(min_exponent),
        ..unaligned(algorithm, length)
    }
}

/// The FP8 units of Ada and Hopper, whose results are as short as their terms.
const fn short(length: usize, min_exponent: i32) -> Arithmetic {
    Arithmetic { result_bits: 13, ..nvidia(Aligned, length, 13, min_exponent) }
}

const fn cdna3(algorithm: Algorithm, length: usize) -> Arithmetic {
    Arithmetic { alignment_bits: Some(24), ..unaligned(algorithm, length) }
}

const AMPERE_AND_ADA: &[Chip] = &[A100, A2, Ada, L40S];
const HOPPER: &[Chip] = &[H100, H200];
const HOPPER_AND_B200: &[Chip] = &[H100, H200, B200];

/// A chip's newer instructions come first.
#[rustfmt::skip]
const ROWS: &[Row] = &[
    row(&[V100],         &[Mma, Wmma], &[F16],       nvidia(Aligned, 4, 23, -131)),
    row(&[T4],           &[Mma],       &[F16],       nvidia(Aligned, 8, 24, -132)),
    row(AMPERE_AND_ADA,  &[Mma, Wmma], &[F16, BF16], nvidia(Aligned, 8, 24, -132)),
    row(AMPERE_AND_ADA,  &[Mma, Wmma], &[TF32],      nvidia(Aligned, 4, 24, -132)),
    row(&[Ada, L40S],    &[Mma],       &[FP8],       short(16, -132)),

    row(HOPPER,          &[Wgmma],     &[F16, BF16], nvidia(Aligned, 16, 25, -133)),
    row(HOPPER,          &[Wgmma],     &[TF32],      nvidia(Aligned, 8, 25, -133)),
    row(HOPPER,          &[Wgmma],     &[FP8],       short(32, -133)),

    row(&[B200],         &[Tcgen05],   &[F16, BF16], nvidia(Aligned, 16, 25, -133)),
    row(&[B200],         &[Tcgen05],   &[TF32],      nvidia(Aligned, 8, 25, -133)),
    row(&[B200],         &[Tcgen05],   &[F8F6F4],    nvidia(Aligned, 32, 25, -133)),
    Row { scales: FP4_SCALES, ..row(&[B200], &[Tcgen05], &[FP4],    nvidia(Grouped, 64, 35, -139)) },
    Row { scales: &[MX],      ..row(&[B200], &[Tcgen05], &[F8F6F4], nvidia(Aligned, 32, 25, -133)) },

    row(HOPPER_AND_B200, &[Mma, Wmma], &[F16, BF16], nvidia(Aligned, 16, 25, -133)),
    row(HOPPER_AND_B200, &[Mma],       &[TF32],      nvidia(Aligned, 8, 25, -133)),
    row(HOPPER_AND_B200, &[Wmma],      &[TF32],      nvidia(Aligned, 4, 25, -133)),
    row(HOPPER_AND_B200, &[Mma],       &[FP8],       nvidia(Split, 32, 25, -133)),

    row(&[Rtx5090],      &[Mma],       &[F16, BF16], nvidia(Aligned, 16, 25, -133)),
    row(&[Rtx5090],      &[Mma],       &[TF32],      nvidia(Aligned, 8, 25, -133)),
    row(&[Rtx5090],      &[Mma],       &[F8F6F4],    nvidia(Aligned, 32, 25, -133)),
    Row { scales: FP4_SCALES, ..row(&[Rtx5090], &[Mma], &[FP4],    nvidia(Grouped, 64, 35, -139)) },
    Row { scales: &[MX],      ..row(&[Rtx5090], &[Mma], &[F8F6F4], nvidia(Aligned, 32, 25, -133)) },

    row(&[Mi100],        &[Mfma],       &[F16],       unaligned(Exact, 4)),
    row(&[Mi100],        &[Mfma],       &[BF16],      unaligned(Exact, 2)),
    row(&[Mi250],        &[Mfma],       &[F16, BF16], unaligned(Tree, 4)),
    row(&[Mi250],        &[MfmaLegacy], &[BF16],      unaligned(Tree, 2)),
    row(&[Mi300],        &[Mfma],       &[F16, BF16], cdna3(Staged, 8)),
    row(&[Mi300],        &[Mfma],       &[TF32],      cdna3(Staged, 4)),
    row(&[Mi300],        &[Mfma],       &[FNUZ],      cdna3(StagedPairs, 16)),
];

static UNITS: LazyLock<Vec<Unit>> = LazyLock::new(|| {
    let mut units = Vec::new();
    for &chip in Chip::ALL {
        for row in ROWS.iter().filter(|row| row.chips.contains(&chip)) {
            row.list_units(chip, &mut units);
        }
    }
    let arithmetic = unaligned(Exact, 1);
    let exact = Unit { chip: Chip::Exact, instruction: None, inputs: &[], scale: None, arithmetic };
    units.extend([exact, accumulating_in_f16(exact)]);
    units
});

impl Row {
    fn list_units(&self, chip: Chip, units: &mut Vec<Unit>) {
        for instruction in self.instructions.iter().copied().map(Some) {
            for &inputs in self.inputs {
                let unit =
                    Unit { chip, instruction, inputs, scale: None, arithmetic: self.arithmetic };
                units.extend(self.scales.iter().map(|&scale| Unit { scale: Some(scale), ..unit }));
                if self.scales.is_empty() {
                    units.push(unit);
                    let is_nvidia = matches!(unit.algorithm(), Aligned | Split);
                    if is_nvidia && inputs != BF16 && inputs != TF32 {
                        units.push(accumulating_in_f16(unit));
                    }
                }
            }
        }
    }
}

fn accumulating_in_f16(unit: Unit) -> Unit {
    // The floor lies as far below the smallest normal exponent as it does for `f32`.
    let min_exponent = unit.min_exponent().map(|exponent| exponent + 126 - 14);
    let arithmetic =
        Arithmetic { min_exponent, result_bits: 10, accumulator: Element::F16, ..unit.arithmetic };
    Unit { arithmetic, ..unit }
}

impl Unit {
    /// Every unit, by chip. A product uses the first that fits, so the newest instructions lead.
    pub fn all() -> &'static [Self] {
        &UNITS
    }

    /// The best that the model has been compared with. A later release may have better.
    pub fn evidence(&self) -> Evidence {
        let is_fp8 = self.inputs == FP8;
        let in_f32 = self.accumulator() == Element::F32;
        match (self.chip, self.instruction) {
            (Chip::Exact, _) => Evidence::Rational,
            (_, Some(Wmma)) => Evidence::Recorded,
            (Ada | B200, Some(Mma)) if is_fp8 => Evidence::Recorded,
            (L40S, Some(Mma)) if is_fp8 && in_f32 => Evidence::Recorded,
            (H100 | H200, Some(Wgmma)) if is_fp8 && in_f32 => Evidence::RecordedFromZero,
            (H100 | H200, Some(Mma)) if is_fp8 && !in_f32 => Evidence::Recorded,
            (L40S | H100 | H200, Some(Mma)) if is_fp8 => Evidence::Architecture,
            _ => Evidence::Peer,
        }
    }
}
