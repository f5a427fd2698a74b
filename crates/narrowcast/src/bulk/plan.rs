//! What a conversion decides before it sees any data.
//!
//! Selecting is a `const fn`, and the loops are generic. So a selection made at compile time
//! compiles only the loops that it names. For the same reason, whatever selects at run time is
//! `#[inline]`: all the loops are then compiled by the crate that calls it, and not by this one.

use super::express::{self, Express};
use super::general::{Finish, General};
use super::packing::{self, Repack};
use crate::format::{Anchors, Kind};
use crate::simd::byte_lanes::ByteWidener;
use crate::simd::decode_narrow::{AsHalves, Nibbles};
use crate::{Cast, Element, Format, Overflow, Rounding};

/// How one buffer holds its elements.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Side {
    pub element: Element,
    /// Set only where packing differs from one element per `element.bytes()`.
    pub packed: bool,
}

impl Side {
    #[inline]
    pub(crate) const fn new(element: Element, packed: bool) -> Self {
        Self { element, packed: packed && element.bits() as usize != element.bytes() * 8 }
    }

    #[inline]
    pub(crate) const fn unpacked(element: Element) -> Self {
        Self::new(element, false)
    }

    pub(crate) const fn packed(element: Element) -> Self {
        Self::new(element, true)
    }

    #[inline]
    pub(crate) const fn checked_bytes(self, count: usize) -> Option<usize> {
        if !self.packed {
            return count.checked_mul(self.element.bytes());
        }
        match self.element.packed_bytes(count as u64) {
            Some(bytes) if bytes <= usize::MAX as u64 => Some(bytes as usize),
            _ => None,
        }
    }

    /// The space that one element takes.
    #[inline]
    pub(crate) const fn stride_bits(self) -> u32 {
        if self.packed { self.element.bits() } else { 8 * self.element.bytes() as u32 }
    }

    /// For a `count` that is small, or that an existing buffer holds.
    #[inline]
    pub(crate) const fn bytes(self, count: usize) -> usize {
        self.checked_bytes(count).expect("the elements fit in memory")
    }
}

/// All that the loops know about a pair of types under one mode and policy. A field is `None` if
/// its way of reading or writing does not suit the type.
#[derive(Clone, Copy)]
pub(crate) struct Constants {
    pub(super) from: Element,
    pub(super) to: Element,
    /// Reads the source as bf16, which is the upper half of an `f32`.
    pub(super) to_bf16: Option<ByteWidener>,
    /// Converts the source straight to a target of 16 bits.
    pub(super) to_target: Option<ByteWidener>,
    pub(super) as_halves: Option<AsHalves>,
    pub(super) nibbles: Option<Nibbles>,
    /// This field and those below describe the target.
    pub(super) anchors: Option<Anchors>,
    pub(super) finish: Finish,
    pub(super) range: express::Range,
}

impl Constants {
    pub(crate) const fn new(from: Element, to: Element, cast: Cast) -> Self {
        let finish = Finish::new(to, cast);
        let mut constants = Self {
            from,
            to,
            to_bf16: None,
            to_target: None,
            as_halves: None,
            nibbles: None,
            anchors: match to.0 {
                Kind::Float(format) => Anchors::of(format),
                Kind::Int(integer) if integer.bits <= 16 => Some(Anchors::INTEGERS),
                Kind::Int(_) => None,
            },
            finish,
            range: express::Range::new(from, to, &finish),
        };
        let mut is_finite = true;
        if let Kind::Float(format) = from.0 {
            is_finite = false;
            if format.bits() <= 8 && Anchors::of(format).is_some() {
                is_finite = !format.has_nan();
                constants.as_halves = AsHalves::new(format);
                constants.to_bf16 = ByteWidener::new(format, Format::BF16);
                constants.to_target = match to {
                    Element::BF16 => constants.to_bf16,
                    Element::F16 => ByteWidener::new(format, Format::F16),
                    _ => None,
                };
            }
        }
        if from.bits() == 4 && is_finite {
            constants.nibbles = Some(Nibbles::new(from));
        }
        constants
    }
}

/// The code for one kind of conversion. Of the cast, it depends only on whether the mode is ties to
/// even, ties to away or stochastic, and on the policy.
#[derive(Clone, Copy)]
pub(crate) struct Loops {
    pub source: Side,
    pub target: Side,
    pub(super) counting: bool,
    pub(super) express: Option<Express>,
    /// `None` for a pair that only the scalar routine converts.
    pub(super) general: Option<General>,
    pub(super) unpack: Option<Repack>,
    pub(super) pack: Option<Repack>,
}

/// A conversion that is ready to run.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    pub constants: Constants,
    pub loops: Loops,
}

impl Plan {
    #[inline]
    pub(crate) const fn new(source: Side, target: Side, cast: Cast, counting: bool) -> Self {
        let constants = Constants::new(source.element, target.element, cast);
        Self {
            loops: Loops::select(&constants, [source.packed, target.packed], cast, counting),
            constants,
        }
    }
}

impl Loops {
    /// `packed` is for the source and the target.
    #[cfg_attr(not(precompiled), inline)]
    #[cfg_attr(precompiled, inline(never))]
    pub(super) const fn select(
        constants: &Constants,
        packed: [bool; 2],
        cast: Cast,
        counting: bool,
    ) -> Self {
        let source = Side::new(constants.from, packed[0]);
        let target = Side::new(constants.to, packed[1]);
        Self {
            source,
            target,
            counting,
            express: Express::select(constants, source, target, cast.rounding, counting),
            general: General::select(constants, cast, counting),
            unpack: packing::select_unpack(source),
            pack: packing::select_pack(target),
        }
    }
}

/// The plans of one pair of types for every mode and policy, to be made at compile time.
pub(crate) struct Plans([[Plan; Overflow::ALL.len()]; Rounding::ALL.len()]);

impl Plans {
    #[inline]
    pub(crate) const fn new(source: Side, target: Side, counting: bool) -> Self {
        let mut plans = [[Plan::new(source, target, Cast::new(), counting); _]; _];
        let mut index = 1;
        while index < Rounding::ALL.len() * Overflow::ALL.len() {
            let mode = Rounding::ALL[index / Overflow::ALL.len()];
            let policy = Overflow::ALL[index % Overflow::ALL.len()];
            let cast = Cast::new().rounding(mode).overflow(policy);
            plans[mode.position()][policy as usize] = Plan::new(source, target, cast, counting);
            index += 1;
        }
        Self(plans)
    }

    #[inline]
    pub(crate) const fn get(&self, cast: Cast) -> &Plan {
        &self.0[cast.rounding.position()][cast.overflow as usize]
    }
}
