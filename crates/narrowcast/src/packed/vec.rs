use alloc::vec::Vec;
use core::fmt;
use core::iter::FusedIterator;
use core::ops::{Range, RangeBounds};

use super::iter::iterator;
use super::slice_mut::{reading_methods, writing_methods};
use super::span::Span;
use super::{PackedIter, PackedSlice, PackedSliceMut};
use crate::{Cast, Error, Packable, Scalar};

/// A growable vector of packed values, laid out as [`PackedSlice`] says. Spare bits in its last
/// byte are zero.
///
/// ```
/// use narrowcast::{Cast, I4, PackedVec};
///
/// let mut packed = PackedVec::<I4>::from_slice(&[1.0_f32, 2.0, 3.0], Cast::new());
/// packed.push(I4::new(-1).unwrap());
/// assert_eq!(packed.as_bytes(), [0x21, 0xF3]);
///
/// let doubled: PackedVec<I4> = packed.iter().map(|x| x.wrapping_add(x)).collect();
/// assert_eq!(doubled.to_vec::<i8>(Cast::new()), [2, 4, 6, -2]);
/// ```
#[derive(Clone)]
pub struct PackedVec<T> {
    bytes: Vec<u8>,
    span: Span<T>,
}

impl<T: Packable> PackedVec<T> {
    /// An empty vector.
    pub const fn new() -> Self {
        Self { bytes: Vec::new(), span: Span::new(0) }
    }

    /// An empty vector with room for `capacity` values.
    ///
    /// # Panics
    ///
    /// If that takes more than `isize::MAX` bytes.
    pub fn with_capacity(capacity: usize) -> Self {
        Self { bytes: Vec::with_capacity(Span::<T>::bytes_of(capacity)), span: Span::new(0) }
    }

    /// Converts `values` as [`convert`](crate::convert) does, and packs them.
    pub fn from_slice<U: Scalar>(values: &[U], cast: Cast) -> Self {
        let mut packed = Self::new();
        packed.extend_from_slice(values, cast);
        packed
    }

    /// Takes over `len` values that are already packed, and clears the spare bits.
    ///
    /// # Errors
    ///
    /// If `bytes` is not exactly as long as they need.
    pub fn from_bytes(bytes: Vec<u8>, len: usize) -> Result<Self, Error> {
        let mut packed = Self { span: Span::checked(&bytes, len)?, bytes };
        packed.set_len(len);
        Ok(packed)
    }

    /// The packed bytes.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The packed bytes.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    reading_methods!();
    writing_methods!();

    /// A writable view of all the values.
    pub fn as_mut_slice(&mut self) -> PackedSliceMut<'_, T> {
        self.slice_mut(..)
    }

    /// The values unpacked, and converted as [`convert`](crate::convert) does.
    pub fn to_vec<U: Scalar>(&self, cast: Cast) -> Vec<U> {
        self.as_slice().to_vec(cast)
    }

    /// Appends a value.
    #[inline]
    pub fn push(&mut self, value: T) {
        self.set_len(self.len() + 1);
        self.set(self.len() - 1, value);
    }

    /// Removes the last value.
    pub fn pop(&mut self) -> Option<T> {
        let last = self.iter().next_back()?;
        self.set_len(self.len() - 1);
        Some(last)
    }

    /// Converts `values` as [`convert`](crate::convert) does, and appends them.
    pub fn extend_from_slice<U: Scalar>(&mut self, values: &[U], cast: Cast) {
        let start = self.len();
        self.set_len(start + values.len());
        self.slice_mut(start..).convert_from(values, cast);
    }

    /// Keeps at most the first `len` values.
    pub fn truncate(&mut self, len: usize) {
        self.set_len(len.min(self.len()));
    }

    /// Removes every value.
    pub fn clear(&mut self) {
        self.set_len(0);
    }

    /// New values have code 0.
    #[inline]
    fn set_len(&mut self, len: usize) {
        self.span = Span::new(len);
        self.bytes.resize(Span::<T>::bytes_of(len), 0);
        let spare_bits = (len % 8 * T::ELEMENT.bits() as usize).wrapping_neg() % 8;
        if let Some(last) = self.bytes.last_mut() {
            *last &= u8::MAX >> spare_bits;
        }
    }
}

impl<T: Packable> PackedSlice<'_, T> {
    /// The values unpacked, and converted as [`convert`](crate::convert) does.
    pub fn to_vec<U: Scalar>(&self, cast: Cast) -> Vec<U> {
        let mut values = alloc::vec![U::default(); self.len()];
        self.convert_to(&mut values, cast);
        values
    }
}

impl<T: Packable> Default for PackedVec<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Packable> Extend<T> for PackedVec<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        let values = values.into_iter();
        self.bytes.reserve(Span::<T>::bytes_of(values.size_hint().0));
        values.for_each(|value| self.push(value));
    }
}

impl<T: Packable> FromIterator<T> for PackedVec<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut packed = Self::new();
        packed.extend(values);
        packed
    }
}

/// Compares values, as `Vec` does.
impl<T: Packable> PartialEq for PackedVec<T> {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl<T: Packable + Eq> Eq for PackedVec<T> {}

impl<T: Packable> fmt::Debug for PackedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_slice().fmt(f)
    }
}

impl<'a, T: Packable> IntoIterator for &'a PackedVec<T> {
    type Item = T;
    type IntoIter = PackedIter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T: Packable> IntoIterator for PackedVec<T> {
    type Item = T;
    type IntoIter = PackedIntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        PackedIntoIter { indices: 0..self.len(), values: self }
    }
}

/// The values of a [`PackedVec`], which it owns.
#[derive(Clone)]
pub struct PackedIntoIter<T> {
    values: PackedVec<T>,
    indices: Range<usize>,
}

iterator!(PackedIntoIter<T>, values);
