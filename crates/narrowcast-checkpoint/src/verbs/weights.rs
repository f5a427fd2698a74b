//! A checkpoint's weights by name, for an engine that loads them.

use std::fmt;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, allocation};
use indexmap::IndexMap;
use narrowcast::{Cast, Quantized, Scalar, Scheme};
use narrowcast_ggml::Type;

use super::ReadOptions;
use crate::container::{Checkpoint, Tensor, TensorInfo};
use crate::error::{Error, Result};
use crate::values::{Ggml, Input, Values};

/// The weights of a checkpoint in any layout that is read, each paired with its scales. Opening
/// reads only the headers.
///
/// ```no_run
/// use narrowcast::BF16;
/// use narrowcast_checkpoint::Weights;
///
/// let weights = Weights::open("model-nvfp4")?;
/// let up = weights.get("model.layers.0.mlp.up_proj.weight")?.read_quantized()?;
/// let first_row = up.view().rows(0..1)?.dequantize::<f32>();
/// let norm = weights.get("model.norm.weight")?.read_values::<BF16>()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Weights {
    path: PathBuf,
    by_name: IndexMap<String, Weight>,
}

/// One tensor of a model, whose data has not been read yet.
#[derive(Clone)]
pub struct Weight {
    values: Values,
    /// The tensor of a GGUF file that multiplies it.
    ggml_scales: Option<Tensor>,
}

/// A tensor of a GGUF file as it is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GgmlBlocks {
    /// The type of its blocks.
    pub block_type: Type,
    /// Its blocks, row by row.
    pub bytes: Vec<u8>,
    /// What multiplies the blocks' values, from the tensor `X.scale` beside `X.weight`: nothing, one
    /// number, or one for each matrix of a stack.
    pub tensor_scales: Vec<f32>,
}

impl ReadOptions {
    /// Like [`Weights::open`], with these options.
    ///
    /// # Errors
    ///
    /// Those of [`Weights::open`].
    pub fn open_weights(&self, input: impl AsRef<Path>) -> Result<Weights> {
        let checkpoint = Checkpoint::open(input.as_ref(), None)?;
        checkpoint.refuse_npy()?;
        let weights: Vec<_> = if checkpoint.is_gguf() {
            let weight = |pair: Ggml| Weight {
                ggml_scales: pair.scales.clone(),
                values: pair.into_values(),
            };
            Ggml::pair_up(&checkpoint).into_iter().flatten().map(weight).collect()
        } else {
            let (_, values) = self.interpret(&checkpoint)?;
            values
                .into_iter()
                .flatten()
                .map(|values| Weight { values, ggml_scales: None })
                .collect()
        };
        let mut by_name = IndexMap::new();
        for weight in weights {
            if let Some(twin) = by_name.insert(weight.info().name().into(), weight) {
                return Err(twin
                    .values
                    .stored()
                    .error("another tensor stands for the same weight"));
            }
        }
        Ok(Weights { path: input.as_ref().into(), by_name })
    }
}

impl Weights {
    /// Opens a safetensors or GGUF file, a model's folder or an index.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is a `.npy` file, or is quantized in a layout that is not supported.
    pub fn open(input: impl AsRef<Path>) -> Result<Self> {
        ReadOptions::new().open_weights(input)
    }

    /// The weight of this name: a packed one has the name that it had before it was quantized.
    ///
    /// # Errors
    ///
    /// If there is none.
    pub fn get(&self, name: &str) -> Result<&Weight> {
        let missing = || Error::in_file(&self.path, format_args!("it has no weight '{name}'"));
        self.by_name.get(name).ok_or_else(missing)
    }

    /// Every weight, in the order of the files. Scales are not weights.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Weight> {
        self.by_name.values()
    }
}

impl Weight {
    /// The name and shape of its values, and the type of their codes. A bool is a byte, and a
    /// complex number is a last dimension of two.
    pub fn info(&self) -> &TensorInfo {
        self.values.info()
    }

    /// Its block format, if it is quantized; the nearest one, if the library has no form for it.
    /// A GGUF file's tensors have a [`block_type`](TensorInfo::block_type) instead.
    pub fn scheme(&self) -> Option<Scheme> {
        match &self.values {
            Values::Scaled(scaled) => Some(scaled.whole_scheme()),
            _ => None,
        }
    }

    /// Whether the rows of [`read_quantized`](Self::read_quantized) are the columns of each matrix
    /// that [`info`](Self::info) describes, as in the experts of gpt-oss.
    pub fn is_stored_transposed(&self) -> bool {
        matches!(&self.values, Values::Scaled(scaled) if scaled.is_transposed())
    }

    /// Its values in row-major order, decoded if it is quantized, and converted by the default
    /// [`Cast`].
    ///
    /// # Errors
    ///
    /// If its file cannot be read or has changed, or there is too little memory.
    pub fn read_values<T: Scalar + Pod>(&self) -> Result<Vec<T>> {
        let count = usize::try_from(self.info().count()).map_err(|_| Error::out_of_memory())?;
        let mut values = allocation::try_zeroed_vec(count).map_err(|()| Error::out_of_memory())?;
        let row_length = self.info().matrix()[1];

        let mut input = Input::default();
        let mut piece = Vec::new();
        for window in self.values.windows().iter() {
            piece.resize(window.count(), T::default());
            self.values.read(&window, Cast::new(), &mut input, &mut piece)?;
            for (row, piece) in window.rows.clone().zip(piece.chunks(window.width())) {
                let start = (row * row_length + window.columns.start) as usize;
                values[start..][..piece.len()].copy_from_slice(piece);
            }
        }
        self.check_unchanged().map(|()| values)
    }

    /// Its elements and scales, without decoding. Any leading dimensions count as rows.
    ///
    /// # Errors
    ///
    /// As for [`read_values`](Self::read_values); or if it is not quantized; or if the library has no
    /// form for it, as for GPTQ's reordered groups or rows that are no whole bytes.
    pub fn read_quantized(&self) -> Result<Quantized> {
        let Values::Scaled(scaled) = &self.values else {
            let tensor = self.values.stored();
            return Err(match tensor.blocks {
                Some(_) => tensor.error("it is in ggml's blocks").fix("Use `read_ggml_blocks`."),
                None => tensor.error("it is not quantized").fix("Read its values."),
            });
        };
        let quantized = scaled.read_whole()?;
        self.check_unchanged().map(|()| quantized)
    }

    /// Its blocks in a GGUF file, without decoding. They can be of any of ggml's block types.
    ///
    /// # Errors
    ///
    /// If it is not in ggml's blocks, its file cannot be read or has changed, or there is too little
    /// memory.
    pub fn read_ggml_blocks(&self) -> Result<GgmlBlocks> {
        let tensor = self.values.stored();
        let Some(block_type) = tensor.blocks else {
            return Err(tensor.error("it is not in ggml's blocks").fix("Read its values."));
        };
        let bytes = read_stored(tensor)?;
        let tensor_scales =
            self.ggml_scales.as_ref().map(read_stored).transpose()?.unwrap_or_default();
        self.check_unchanged().map(|()| GgmlBlocks { block_type, bytes, tensor_scales })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.ggml_scales.iter().try_for_each(|scales| scales.file.check_unchanged())?;
        if let Values::Scaled(scaled) = &self.values {
            scaled.scale_tensors().try_for_each(|tensor| tensor.file.check_unchanged())?;
        }
        self.values.stored().file.check_unchanged()
    }
}

fn read_stored<T: Pod>(tensor: &Tensor) -> Result<Vec<T>> {
    let bytes = usize::try_from(tensor.bytes()).map_err(|_| Error::out_of_memory())?;
    let mut items =
        allocation::try_zeroed_vec(bytes / size_of::<T>()).map_err(|()| Error::out_of_memory())?;
    tensor.file.open()?.read_into(tensor.offset, bytemuck::cast_slice_mut(&mut items))?;
    Ok(items)
}

impl fmt::Debug for Weight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weight").field("info", self.info()).field("scheme", &self.scheme()).finish()
    }
}
