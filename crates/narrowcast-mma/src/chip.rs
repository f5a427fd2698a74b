//! The chips and their instructions, by name.

use std::fmt;
use std::str::FromStr;

use crate::error::{Error, Result, list};

/// An enum whose variants have names, which `Display` gives.
macro_rules! named_enum {
    ($(#[$doc:meta])* $enum:ident { $($(#[$variant_doc:meta])* $variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $enum {
            $(#[doc = concat!("`", $name, "`:")] $(#[$variant_doc])* $variant,)*
        }

        impl $enum {
            /// Every one.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name, as `Display` gives it.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }

        impl std::fmt::Display for $enum {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
pub(crate) use named_enum;

named_enum! {
    /// A GPU. `FromStr` takes its name or its architecture's, in either case.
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
        /// no chip, but the sum without error, rounded once to nearest even. It takes any operands.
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
        /// the bf16 `v_mfma` without `_1k`, which CDNA 2 keeps from CDNA 1.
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

fn find<T>(
    kind: &str,
    key: &str,
    as_given: impl fmt::Debug,
    names: impl Iterator<Item = (&'static str, T)> + Clone,
) -> Result<T> {
    let found = names.clone().find_map(|(name, value)| (name == key).then_some(value));
    found.ok_or_else(|| {
        let names = list(names.map(|(name, _)| name), ", ");
        Error::new(format_args!("unknown {kind} {as_given:?}; the {kind}s are {names}"))
    })
}
