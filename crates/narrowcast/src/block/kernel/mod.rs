//! The loops over a tensor's elements, and the two drivers that call them.
//!
//! The [`dense`] loops take the named schemes of short blocks in one pass. All else goes by panels:
//!
//! ```text
//! quantize, for each panel:                         dequantize, for each panel:
//!     measure or search   values -> scales, steps       read_steps   scales -> steps
//!     encode              values / steps -> codes       decode       codes × steps
//! ```
//!
//! `encode` and `decode` are express loops, for blocks of regular shape whose steps are usual or, to
//! decode, finite. What they cannot take goes to [`general`], which passes through `f32` and the
//! loops of casts. Schemes with offsets have their own `measure`, `encode` and `decode`, in [`affine`].
//!
//! [`block`](super) defines step, usual, bundle and panel.

mod affine;
mod code_bytes;
mod decode;
mod dense;
mod dequantize;
mod division;
mod encode;
mod general;
mod maxima;
mod measure;
mod quantize;
mod ranges;
mod ranking;
mod search;
mod steps;
mod sweep;
#[cfg(test)]
mod tests;

pub(super) use dequantize::{Dequantize, TargetLoops};
pub(super) use maxima::largest_bits;
pub(super) use quantize::{NonFinite, Quantize, SourceLoops};

/// Compiles the loops of the usual types in this crate, for callers to share. `build.rs` says when.
#[cfg(precompiled)]
#[used]
static PRECOMPILED: [([SourceLoops; 2], TargetLoops); 3] = {
    use crate::Element;
    const fn loops(element: Element) -> ([SourceLoops; 2], TargetLoops) {
        let sources = [SourceLoops::select(element, false), SourceLoops::select(element, true)];
        (sources, TargetLoops::select(element))
    }
    [loops(Element::F32), loops(Element::BF16), loops(Element::F16)]
};
