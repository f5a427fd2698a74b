//! The chips and their instructions, by name.

use std::str::FromStr;

use crate::error::{Error, Result};
use crate::names::{find, named_enum};

named_enum! {
    /// A GPU. `FromStr` takes its name or its architecture's, in upper or lower case.
    ///
    /// ```
    /// use narrowcast_mma::Chip;
    ///
    /// assert_eq!("H100".parse(), Ok(Chip::H100));
    /// assert_eq!("sm_90a".parse(), Ok(Chip::H100));
    /// assert_eq!("gfx942".parse(), Ok(Chip::Mi300));
    /// ```
    Chip {
        /// Volta, `sm_70`.
        V100 = "v100",
        /// Turing, `sm_75`.
        T4 = "t4",
        /// Ampere, `sm_80`.
        A100 = "a100",
        /// Ampere, `sm_86`.
        A2 = "a2",
        /// Ada Lovelace, `sm_89`.
        Ada = "ada",
        /// Ada Lovelace too.
        L40S = "l40s",
        /// Hopper, `sm_90`.
        H100 = "h100",
        /// Hopper too.
        H200 = "h200",
        /// Blackwell, `sm_100`.
        B200 = "b200",
        /// RTX Blackwell, `sm_120`.
        Rtx5090 = "rtx5090",
        /// CDNA 1, `gfx908`.
        Mi100 = "mi100",
        /// CDNA 2, `gfx90a`.
        Mi250 = "mi250",
        /// CDNA 3, `gfx942`.
        Mi300 = "mi300",
        /// No chip, but the sum without error, rounded once to nearest even. It takes any operands.
        Exact = "exact",
    }
}

const ARCHITECTURES: [(&str, Chip); 11] = [
    ("sm_70", Chip::V100),
    ("sm_75", Chip::T4),
    ("sm_80", Chip::A100),
    ("sm_86", Chip::A2),
    ("sm_89", Chip::Ada),
    ("sm_90", Chip::H100),
    ("sm_100", Chip::B200),
    ("sm_120", Chip::Rtx5090),
    ("gfx908", Chip::Mi100),
    ("gfx90a", Chip::Mi250),
    ("gfx942", Chip::Mi300),
];

impl FromStr for Chip {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_ascii_lowercase();
        // As in `sm_90a` and `sm_100f`, which only allow more instructions.
        let plain = lower.strip_suffix(['a', 'f']).filter(|rest| rest.starts_with("sm_"));
        let names = Self::ALL.iter().map(|&chip| (chip.name(), chip)).chain(ARCHITECTURES);
        find("chip", plain.unwrap_or(&lower), name, names)
    }
}

named_enum! {
    /// A family of matrix instructions. Where it has several shapes, the longest in k is meant.
    /// `FromStr` takes its name, in upper or lower case.
    Instruction {
        /// NVIDIA's `wmma.mma`.
        Wmma = "wmma",
        /// NVIDIA's `mma.sync`.
        Mma = "mma",
        /// Hopper's `wgmma.mma_async`.
        Wgmma = "wgmma",
        /// Blackwell's `tcgen05.mma`.
        Tcgen05 = "tcgen05",
        /// AMD's `v_mfma`. For bf16 on CDNA 2, those that end in `_1k`.
        Mfma = "mfma",
        /// The bf16 `v_mfma` without `_1k`, which CDNA 2 keeps from CDNA 1.
        MfmaLegacy = "mfma-legacy",
    }
}

impl FromStr for Instruction {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let names = Self::ALL.iter().map(|&instruction| (instruction.name(), instruction));
        find("instruction", &name.to_ascii_lowercase(), name, names)
    }
}
