//! Loops on the calling thread, or on the current rayon pool.

#[cfg(feature = "rayon")]
use rayon::prelude::*;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Threads {
    One,
    #[cfg(feature = "rayon")]
    All,
}

impl Threads {
    /// How many tasks keep them busy.
    pub(super) fn tasks(self) -> usize {
        match self {
            Self::One => 1,
            #[cfg(feature = "rayon")]
            Self::All => 4 * rayon::current_num_threads(),
        }
    }

    pub(super) fn map<T: Sync, R: Send>(
        self,
        items: &[T],
        work: impl Fn(&T) -> R + Send + Sync,
    ) -> Vec<R> {
        match self {
            Self::One => items.iter().map(work).collect(),
            #[cfg(feature = "rayon")]
            Self::All => items.par_iter().map(work).collect(),
        }
    }

    pub(super) fn for_each<T: Send>(self, items: &mut [T], work: impl Fn(&mut T) + Send + Sync) {
        match self {
            Self::One => items.iter_mut().for_each(work),
            #[cfg(feature = "rayon")]
            Self::All => items.par_iter_mut().for_each(work),
        }
    }
}
