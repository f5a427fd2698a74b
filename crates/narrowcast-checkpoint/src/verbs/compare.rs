//! Measures one checkpoint against another, window by window.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use narrowcast::Cast;
use serde::Serialize;

use super::ReadOptions;
use crate::container::{Checkpoint, Container};
use crate::error::{Error, Result};
use crate::io::{Control, Crew, Window, scratch};
use crate::plan::lossy;
use crate::values::{Accuracy, Values, Worker};

/// How far one checkpoint lies from another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The checkpoint that counts as the signal.
    #[serde(serialize_with = "lossy")]
    pub original: PathBuf,
    /// The other one.
    #[serde(serialize_with = "lossy")]
    pub other: PathBuf,
    /// The sum over the tensors that differ. Equal ones would only flatter it.
    #[serde(flatten)]
    pub accuracy: Accuracy,
    /// The names that the other lacks.
    pub only_in_original: Vec<String>,
    /// The names that the original lacks.
    pub only_in_other: Vec<String>,
    /// Each tensor that both have.
    pub tensors: Vec<TensorComparison>,
}

/// How far one tensor lies from its namesake.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TensorComparison {
    /// The name; for a quantized weight, the name that it decodes to.
    pub name: String,
    /// The length of each dimension.
    pub shape: Vec<u64>,
    /// The other's values against the original's.
    #[serde(flatten)]
    pub accuracy: Accuracy,
}

/// Compares the values of the tensors that two checkpoints share. Either may be quantized.
///
/// # Errors
///
/// If one cannot be read, they share no tensor, or a shared one differs in shape.
pub fn compare(
    original: impl AsRef<Path>,
    other: impl AsRef<Path>,
    control: &Control,
) -> Result<Comparison> {
    ReadOptions::new().compare(original, other, control)
}

impl ReadOptions {
    /// Like [`compare`], with these options for both checkpoints.
    ///
    /// # Errors
    ///
    /// Those of [`compare`].
    pub fn compare(
        &self,
        original: impl AsRef<Path>,
        other: impl AsRef<Path>,
        control: &Control,
    ) -> Result<Comparison> {
        compare_paths(original.as_ref(), other.as_ref(), self, control)
    }
}

fn compare_paths(
    original: &Path,
    other: &Path,
    options: &ReadOptions,
    control: &Control,
) -> Result<Comparison> {
    let (original, other) = (Checkpoint::open(original, None)?, Checkpoint::open(other, None)?);
    let by_name = |checkpoint| -> Result<IndexMap<_, _>> {
        let (_, values) = options.interpret(checkpoint)?;
        Ok(values
            .into_iter()
            .flatten()
            .map(|values| (values.info().name.clone(), values))
            .collect())
    };
    let (ours, theirs) = (by_name(&original)?, by_name(&other)?);
    let pairs: Vec<_> =
        ours.iter().filter_map(|(name, values)| Some((values, theirs.get(name)?))).collect();
    if pairs.is_empty() && !(ours.is_empty() && theirs.is_empty()) {
        return Err(Error::in_file(
            &other.path,
            format_args!("it shares no tensor name with {}", original.path.display()),
        ));
    }
    let is_fortran = |checkpoint: &Checkpoint| {
        matches!(checkpoint.container, Container::Npy { fortran_order: true })
    };
    for (a, b) in &pairs {
        let (expected, shape) = (a.info().shape(), b.info().shape());
        if shape != expected {
            return Err(b.stored().error(format_args!(
                "its shape is {shape:?}, but {expected:?} in {}",
                original.path.display()
            )));
        }
        if is_fortran(&original) != is_fortran(&other)
            && shape.iter().filter(|&&length| length > 1).count() > 1
        {
            return Err(b
                .stored()
                .error("one array is in C order and the other in Fortran order")
                .fix("Save both in one order."));
        }
    }

    let describe = |(a, _): &(&Values, _)| TensorComparison {
        name: a.info().name().into(),
        shape: a.info().shape().into(),
        accuracy: Accuracy::default(),
    };
    let mut tensors: Vec<_> = pairs.iter().map(describe).collect();
    // A quantized side is the one that cares about the shape of a window.
    let windows = |index: usize| {
        if let (Values::Plain(_), b) = pairs[index] {
            b.windows()
        } else {
            pairs[index].0.windows()
        }
    };
    Crew::new(control, (0..pairs.len()).map(|index| windows(index).len()).sum())?.run(
        (0..pairs.len())
            .flat_map(|index| (0..windows(index).len()).map(move |chunk| (index, chunk))),
        |worker, (index, chunk)| {
            Ok((index, measure(pairs[index], &windows(index).get(chunk), worker)?))
        },
        |(index, accuracy)| tensors[index].accuracy += accuracy,
    )?;
    original
        .shards
        .iter()
        .chain(&other.shards)
        .try_for_each(|shard| shard.file.check_unchanged())?;

    let mut accuracy = Accuracy::default();
    tensors
        .iter()
        .filter(|tensor| !tensor.accuracy.is_exact())
        .for_each(|tensor| accuracy += tensor.accuracy);
    let only_in = |a: &IndexMap<Arc<str>, _>, b: &IndexMap<_, _>| {
        a.keys().filter(|name| !b.contains_key(*name)).map(|name| name.to_string()).collect()
    };
    let (only_in_original, only_in_other) = (only_in(&ours, &theirs), only_in(&theirs, &ours));
    Ok(Comparison {
        original: original.path,
        other: other.path,
        accuracy,
        only_in_original,
        only_in_other,
        tensors,
    })
}

fn measure((a, b): (&Values, &Values), window: &Window, worker: &mut Worker) -> Result<Accuracy> {
    let count = window.count();
    if a.fit_f32() && b.fit_f32() {
        let (originals, results) =
            (scratch(&mut worker.values, count), scratch(&mut worker.results, count));
        a.read(window, Cast::new(), &mut worker.input, originals)?;
        b.read(window, Cast::new(), &mut worker.input, results)?;
        return Ok(Accuracy::of_f32(originals, results));
    }
    let (originals, results) = scratch(&mut worker.wide, 2 * count).split_at_mut(count);
    a.read(window, Cast::new(), &mut worker.input, originals)?;
    b.read(window, Cast::new(), &mut worker.input, results)?;
    Ok(Accuracy::of_f64(originals, results))
}
