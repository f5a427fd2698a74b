use core::fmt;

use super::{Constants, Loops, Losses, Plan};
use crate::{Cast, Element, Error};

/// Converts byte buffers between types that are known only at run time.
///
/// Buffers are little-endian and need no alignment. An unpacked element takes
/// [`Element::bytes`] bytes; spare bits are ignored when read and written as zero. In a packed
/// buffer of `w`-bit elements, element `i` takes the `w` bits from bit `i * w` up, lowest first,
/// as in DLPack and ONNX.
///
/// ```
/// use narrowcast::{Cast, Converter, Element};
///
/// let pack = Converter::new(Element::I8, Element::int(4)?, Cast::new())?.packed_target(true);
/// let mut packed = [0; 2];
/// pack.convert(&[1, 2, 100], &mut packed, 3)?;
/// assert_eq!(packed, [0x21, 0x07]);
/// # Ok::<(), narrowcast::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Converter {
    pub(super) plan: Plan,
    counting_loops: Loops,
    pub(super) cast: Cast,
}

impl fmt::Debug for Converter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { plan: Plan { loops: Loops { source, target, .. }, .. }, cast, .. } = self;
        f.debug_struct("Converter")
            .field("source", source)
            .field("target", target)
            .field("cast", cast)
            .finish()
    }
}

impl Converter {
    /// A converter between unpacked buffers. Each type is an [`Element`], or something that
    /// names one, such as a [`Format`](crate::Format) or a string.
    ///
    /// # Errors
    ///
    /// If `from` or `to` names no element.
    pub fn new<F, T>(from: F, to: T, cast: Cast) -> Result<Self, Error>
    where
        F: TryInto<Element, Error: Into<Error>>,
        T: TryInto<Element, Error: Into<Error>>,
    {
        Ok(Self::between(
            from.try_into().map_err(Into::into)?,
            to.try_into().map_err(Into::into)?,
            cast,
        ))
    }

    /// Like [`new`](Self::new), for two elements, so it cannot fail.
    #[inline]
    pub fn between(from: Element, to: Element, cast: Cast) -> Self {
        Self::select(Constants::new(from, to, cast), [false; 2], cast)
    }

    #[inline]
    const fn select(constants: Constants, packed: [bool; 2], cast: Cast) -> Self {
        let loops = Loops::select(&constants, packed, cast, false);
        let counting_loops = Loops::select(&constants, packed, cast, true);
        Self { plan: Plan { constants, loops }, counting_loops, cast }
    }

    /// Says whether the source buffer is packed.
    #[inline]
    #[must_use]
    pub const fn packed_source(self, packed: bool) -> Self {
        Self::select(self.plan.constants, [packed, self.plan.loops.target.packed], self.cast)
    }

    /// Says whether the target buffer is packed. Spare bits in its last byte become zero.
    #[inline]
    #[must_use]
    pub const fn packed_target(self, packed: bool) -> Self {
        Self::select(self.plan.constants, [self.plan.loops.source.packed, packed], self.cast)
    }

    /// Adds to the index of the first element, as [`Cast::at`] does.
    #[must_use]
    pub const fn at(self, index: u64) -> Self {
        Self { cast: self.cast.at(index), ..self }
    }

    /// The type that it reads.
    pub const fn source(&self) -> Element {
        self.plan.loops.source.element
    }

    /// The type that it writes.
    pub const fn target(&self) -> Element {
        self.plan.loops.target.element
    }

    /// The bits from one element of the source buffer to the next: [`Element::bits`] if it is
    /// packed, and otherwise eight times [`Element::bytes`].
    pub const fn source_stride_bits(&self) -> u32 {
        self.plan.loops.source.stride_bits()
    }

    /// Like [`source_stride_bits`](Self::source_stride_bits), for the target buffer.
    pub const fn target_stride_bits(&self) -> u32 {
        self.plan.loops.target.stride_bits()
    }

    /// How it converts.
    pub const fn cast(&self) -> Cast {
        self.cast
    }

    /// The length of a source buffer of `count` elements, or `None` if that exceeds `usize`.
    pub const fn source_bytes(&self, count: usize) -> Option<usize> {
        self.plan.loops.source.checked_bytes(count)
    }

    /// The length of a target buffer of `count` elements, or `None` if that exceeds `usize`.
    pub const fn target_bytes(&self, count: usize) -> Option<usize> {
        self.plan.loops.target.checked_bytes(count)
    }

    /// Converts `count` elements.
    ///
    /// # Errors
    ///
    /// If a buffer is not exactly as long as `count` elements. Then `target` is unchanged.
    pub fn convert(&self, source: &[u8], target: &mut [u8], count: usize) -> Result<(), Error> {
        self.check(source, target, count)?;
        self.plan.run(self.cast, count, count, source, target);
        Ok(())
    }

    /// Like [`convert`](Self::convert), and counts what was lost.
    ///
    /// # Errors
    ///
    /// As for [`convert`](Self::convert).
    pub fn convert_counted(
        &self,
        source: &[u8],
        target: &mut [u8],
        count: usize,
    ) -> Result<Losses, Error> {
        self.check(source, target, count)?;
        Ok(self.counting_plan().run(self.cast, count, count, source, target))
    }

    pub(super) fn counting_plan(&self) -> Plan {
        Plan { loops: self.counting_loops, ..self.plan }
    }

    pub(super) fn check(&self, source: &[u8], target: &[u8], count: usize) -> Result<(), Error> {
        let (Some(source_bytes), Some(target_bytes)) =
            (self.source_bytes(count), self.target_bytes(count))
        else {
            return Err(Error::invalid("the element count is too large for any buffer"));
        };
        Error::check_length("source buffer", source_bytes, source.len())?;
        Error::check_length("target buffer", target_bytes, target.len())
    }
}
