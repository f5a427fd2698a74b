use core::fmt;
use core::iter::FusedIterator;
use core::ops::Range;

use super::PackedSlice;
use crate::Packable;

/// The values of a packed container, in order.
#[derive(Clone)]
pub struct PackedIter<'a, T> {
    pub(super) slice: PackedSlice<'a, T>,
    pub(super) indices: Range<usize>,
}

/// For an iterator with `indices`, and a container in the field `$values`.
macro_rules! iterator {
    ($iterator:ty, $values:ident) => {
        impl<T: Packable> Iterator for $iterator {
            type Item = T;

            #[inline]
            fn next(&mut self) -> Option<T> {
                self.$values.get(self.indices.next()?)
            }

            #[inline]
            fn nth(&mut self, n: usize) -> Option<T> {
                self.$values.get(self.indices.nth(n)?)
            }

            fn size_hint(&self) -> (usize, Option<usize>) {
                self.indices.size_hint()
            }
        }

        impl<T: Packable> DoubleEndedIterator for $iterator {
            #[inline]
            fn next_back(&mut self) -> Option<T> {
                self.$values.get(self.indices.next_back()?)
            }
        }

        impl<T: Packable> ExactSizeIterator for $iterator {}

        impl<T: Packable> FusedIterator for $iterator {}

        impl<T: Packable> fmt::Debug for $iterator {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.$values.slice(self.indices.clone()).fmt(f)
            }
        }
    };
}

#[cfg(feature = "alloc")]
pub(super) use iterator;

iterator!(PackedIter<'_, T>, slice);
