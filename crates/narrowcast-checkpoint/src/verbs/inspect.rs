//! Describes a checkpoint: from its headers, or with the statistics of its values.

use std::path::{Path, PathBuf};

use narrowcast::{Block, Cast, Element, Offset, Rounding, Scheme};
use serde::{Serialize, Serializer};
use serde_json::json;

use super::ReadOptions;
use super::statistics::{Distribution, Statistics, Tally, Thresholds};
use crate::container::{Checkpoint, Tensor, TensorInfo};
use crate::error::Result;
use crate::io::{Control, Crew, scratch};
use crate::plan::lossy;
use crate::values::{Values, Worker};

/// What a checkpoint holds.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The path that was read.
    #[serde(serialize_with = "lossy")]
    pub input: PathBuf,
    /// The number of files of tensors.
    pub files: usize,
    /// Their size.
    pub bytes: u64,
    /// The number of values in the model: a packed weight counts in full, and its scales do not.
    pub parameters: u64,
    /// `plain`, `unsupported`, or the name of a quantized layout, such as `compressed-tensors`, `mlx`
    /// or `gguf`.
    pub layout: &'static str,
    /// What a user should know, such as why the layout is unsupported.
    pub notes: Vec<String>,
    /// The magnitudes of all float values, quantized ones decoded. `None` unless values were read.
    pub distribution: Option<Distribution>,
    /// Each tensor as it is stored.
    pub tensors: Vec<InspectedTensor>,
}

/// One stored tensor.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InspectedTensor {
    /// Its name, type and shape.
    #[serde(flatten)]
    pub info: TensorInfo,
    /// The block format, if it holds the elements of a quantized weight. A tensor in ggml's blocks
    /// has a [`block_type`](TensorInfo::block_type) instead.
    #[serde(serialize_with = "scheme_in_parts")]
    pub scheme: Option<Scheme>,
    /// Its values, if they were read. Scales and plain integers have none.
    pub statistics: Option<Statistics>,
}

fn scheme_in_parts<S: Serializer>(
    scheme: &Option<Scheme>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let describe = |scheme: Scheme| {
        // A name leaves the type of float scales open, and the size of int4's groups.
        let is_named = |named: &&Scheme| {
            let is_group = matches!(scheme.block(), Block::Group(_));
            named.element() == scheme.element()
                && (named.offset(), named.codebook()) == (scheme.offset(), scheme.codebook())
                && (named.scale() == scheme.scale()
                    || named.scale() == Element::F32 && scheme.scale().bits() > 8)
                && (named.block() == scheme.block() || named.has_adjustable_group() && is_group)
        };
        let block = match scheme.block() {
            Block::Group(length) => [Some(1), Some(length)],
            Block::Tile { rows, columns } => [Some(rows), Some(columns)],
            Block::Row => [Some(1), None],
            _ => [None, None],
        };
        let offset = scheme.offset().map(|offset| match offset {
            Offset::Added => "added",
            Offset::ZeroPoint => "zero-point",
            _ => "other",
        });
        json!({
            "name": Scheme::ALL.iter().find(is_named).map(Scheme::to_string),
            "element": scheme.element().to_string(),
            "scale": scheme.scale().to_string(),
            "offset": offset,
            "block": block,
        })
    };
    scheme.map(describe).serialize(serializer)
}

/// Describes a checkpoint from its headers.
///
/// # Errors
///
/// If it cannot be read. A layout that is not supported is no error.
pub fn inspect(input: impl AsRef<Path>) -> Result<Inspection> {
    ReadOptions::new().inspect(input)
}

/// Like [`inspect`], and reads the values for their statistics.
///
/// # Errors
///
/// If it cannot be read, or its layout is not supported: codes are not the values.
pub fn inspect_values(input: impl AsRef<Path>, control: &Control) -> Result<Inspection> {
    ReadOptions::new().inspect_values(input, control)
}

impl ReadOptions {
    /// Like [`inspect`], with these options.
    ///
    /// # Errors
    ///
    /// Those of [`inspect`].
    pub fn inspect(&self, input: impl AsRef<Path>) -> Result<Inspection> {
        describe(input.as_ref(), self, None)
    }

    /// Like [`inspect_values`], with these options.
    ///
    /// # Errors
    ///
    /// Those of [`inspect_values`].
    pub fn inspect_values(&self, input: impl AsRef<Path>, control: &Control) -> Result<Inspection> {
        describe(input.as_ref(), self, Some(control))
    }
}

fn describe(input: &Path, options: &ReadOptions, control: Option<&Control>) -> Result<Inspection> {
    let checkpoint = Checkpoint::open(input, None)?;
    let mut notes = Vec::new();
    let (layout, values) = match options.interpret(&checkpoint) {
        Ok(interpreted) => interpreted,
        Err(error) if control.is_some() => return Err(error),
        Err(error) => {
            notes.push(format!("{}; it is shown as stored", error.cause()));
            ("unsupported", checkpoint.tensors().map(|t| Some(Values::plain(t))).collect())
        }
    };
    let stored = || checkpoint.tensors().zip(&values);
    let describe = |(tensor, values): (&Tensor, &Option<Values>)| {
        let scheme =
            if let Some(Values::Scaled(weight)) = values { Some(weight.scheme) } else { None };
        InspectedTensor { info: tensor.info.clone(), scheme, statistics: None }
    };
    let mut tensors: Vec<_> = stored().map(describe).collect();
    let count = |(tensor, values): (&Tensor, &Option<Values>)| match values {
        None => 0,
        // A complex number counts once.
        Some(Values::Plain(_)) => tensor.count(),
        Some(values) => values.info().count(),
    };
    Ok(Inspection {
        input: input.into(),
        files: checkpoint.shards.len(),
        bytes: checkpoint.shards.iter().map(|shard| shard.file.len).sum(),
        parameters: stored().map(count).sum(),
        layout,
        notes,
        distribution: control
            .map(|control| read_values(&values, &mut tensors, control))
            .transpose()?,
        tensors,
    })
}

fn read_values(
    values: &[Option<Values>],
    tensors: &mut [InspectedTensor],
    control: &Control,
) -> Result<Distribution> {
    let has_floats = |&(index, values): &(usize, &Values)| {
        !matches!(values, Values::Plain(_)) || tensors[index].info.float_element().is_some()
    };
    let present = values.iter().enumerate();
    let present = present.filter_map(|(index, values)| Some((index, values.as_ref()?)));
    let floats: Vec<_> = present.filter(has_floats).collect();
    let (thresholds, mut total) = (Thresholds::new(), Tally::default());
    // Rounding an f64 to odd keeps it on the same side of every threshold.
    let to_odd = Cast::new().rounding(Rounding::ToOdd);
    Crew::<Worker>::new(control, floats.iter().map(|(_, values)| values.windows().len()).sum())?
        .run(
            floats
                .iter()
                .flat_map(|entry| (0..entry.1.windows().len()).map(move |chunk| (entry, chunk))),
            |worker, ((index, values), chunk)| {
                let window = values.windows().get(chunk);
                let numbers = scratch(&mut worker.values, window.count());
                values.read(&window, to_odd, &mut worker.input, numbers)?;
                let mut tally = Tally::of(numbers, &thresholds);
                if !values.fit_f32() {
                    let exact = scratch(&mut worker.wide, window.count());
                    values.read(&window, Cast::new(), &mut worker.input, exact)?;
                    tally.correct_magnitudes(exact);
                }
                Ok((*index, tally))
            },
            |(index, tally)| {
                tensors[index].statistics.get_or_insert_default().add(&tally.statistics);
                total.add(&tally);
            },
        )?;
    Ok(total.distribution(&thresholds))
}
