//! What a job tells its caller, and the command prints as JSON.

use std::ops::AddAssign;
use std::path::PathBuf;

use narrowcast::Losses;
use serde::{Serialize, Serializer};

use crate::container::TensorInfo;
use crate::values::Accuracy;

/// What becomes of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Action {
    /// It stays as it is, bit for bit.
    Copy,
    /// Each element is converted.
    Cast,
    /// It becomes narrow elements and their scales.
    Quantize,
    /// Its elements and scales become plain values.
    Dequantize,
    /// It served the input's quantization, and is not written.
    Drop,
    /// Its codes and block scales are carried over, perhaps to another layout.
    Repack,
    /// It is written among the outputs of another tensor, and has none of its own: a scale goes with
    /// its repacked weight, and an expert with the first of its stack.
    Merge,
}

/// What converting some values did to them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Outcome {
    /// The results against the originals.
    #[serde(flatten)]
    pub accuracy: Accuracy,
    /// How many lay outside the target's range.
    pub clipped: u64,
    /// How many fell to zero.
    pub underflowed: u64,
    /// How many were NaN.
    pub nans: u64,
}

impl Outcome {
    pub(crate) fn new(accuracy: Accuracy, losses: Losses) -> Self {
        let clipped = losses.overflowed() + losses.clamped();
        Self { accuracy, clipped, underflowed: losses.underflowed(), nans: losses.nans() }
    }
}

impl AddAssign for Outcome {
    fn add_assign(&mut self, other: Self) {
        self.accuracy += other.accuracy;
        self.clipped += other.clipped;
        self.underflowed += other.underflowed;
        self.nans += other.nans;
    }
}

/// One source tensor's part in a job.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TensorReport {
    /// The tensor as it was read.
    #[serde(flatten)]
    pub source: TensorInfo,
    /// What becomes of it.
    pub action: Action,
    pub(crate) reason: &'static str,
    /// The tensors that are written for it.
    pub outputs: Vec<TensorInfo>,
    /// What that did to its values. `None` unless it is cast, quantized or dequantized, and before
    /// the plan is executed.
    #[serde(flatten)]
    pub outcome: Option<Outcome>,
}

impl TensorReport {
    /// Why that becomes of it, in words for people.
    pub fn reason(&self) -> &str {
        self.reason
    }
}

/// What a job will do or, once executed, what it did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The path that is read.
    #[serde(serialize_with = "lossy")]
    pub input: PathBuf,
    /// The path that is written.
    #[serde(serialize_with = "lossy")]
    pub output: PathBuf,
    /// The size of the files of tensors that are read.
    pub input_bytes: u64,
    /// The size of the files of tensors that are written.
    pub output_bytes: u64,
    /// The sum over all converted tensors. `None` before the plan is executed, and for
    /// [`Plan::repack`](crate::Plan::repack), which does not measure what it carries over.
    #[serde(flatten)]
    pub outcome: Option<Outcome>,
    /// What a user should know, such as which files stay behind.
    pub notes: Vec<String>,
    /// Each source tensor, shard by shard.
    pub tensors: Vec<TensorReport>,
}

/// A path need not be UTF-8, and that is no reason to fail.
pub(crate) fn lossy<S: Serializer>(
    path: &std::path::Path,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&path.display())
}
