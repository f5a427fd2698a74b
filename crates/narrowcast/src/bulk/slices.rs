use super::{Job, Kernel, Losses, Side};
use crate::scalar::{as_bytes, as_bytes_mut};
use crate::{Cast, Scalar};

/// Converts a slice: `target[i]` becomes `cast.at(i).apply(source[i])`, at SIMD speed.
///
/// ```
/// use narrowcast::{BF16, Cast, Rounding, convert};
///
/// let ones = vec![1.001_f32; 10_000];
/// let mut rounded = vec![BF16::default(); ones.len()];
/// convert(&ones, &mut rounded, Cast::new().rounding(Rounding::Stochastic { seed: 7 }));
///
/// let mean = rounded.iter().map(|x| x.to_f64()).sum::<f64>() / 10_000.0;
/// assert!((mean - 1.001).abs() < 1e-4);
/// ```
///
/// # Panics
///
/// If the slices differ in length.
#[track_caller]
pub fn convert<S: Scalar, T: Scalar>(source: &[S], target: &mut [T], cast: Cast) {
    slice_job(source, target, cast).run(as_bytes(source), as_bytes_mut(target));
}

/// Like [`convert`], and counts what was lost.
///
/// # Panics
///
/// If the slices differ in length.
#[track_caller]
pub fn convert_counted<S: Scalar, T: Scalar>(source: &[S], target: &mut [T], cast: Cast) -> Losses {
    slice_job(source, target, cast).counted().run(as_bytes(source), as_bytes_mut(target))
}

#[track_caller]
pub(super) fn slice_job<S: Scalar, T: Scalar>(source: &[S], target: &[T], cast: Cast) -> Job {
    assert_eq!(source.len(), target.len(), "source and target slices differ in length");
    // Choosing a kernel takes longer than converting this few.
    let kernel =
        if source.len() < 16 { None } else { Kernel::select(S::ELEMENT, T::ELEMENT, cast) };
    Job::new(Side::unpacked(S::ELEMENT), Side::unpacked(T::ELEMENT), cast, source.len(), kernel)
}
