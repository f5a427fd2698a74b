//! A tensor's name, type and shape, and where its data lies.

use std::collections::HashSet;
use std::fmt::Display;
use std::sync::Arc;

use narrowcast::{DataType, Element, TypeNames};
use narrowcast_ggml::Type;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::error::Error;
use crate::io::SourceFile;

/// A tensor's name, type and shape.
#[derive(Clone, Debug)]
pub struct TensorInfo {
    pub(crate) name: Arc<str>,
    pub(crate) dtype: &'static TypeNames,
    pub(crate) shape: Arc<[u64]>,
    /// Whether narrow elements share bytes, as in safetensors, or have one each, as in `.npy`.
    pub(crate) packed: bool,
    /// The type of its blocks, if a GGUF file holds it in blocks.
    pub(crate) blocks: Option<Type>,
}

impl TensorInfo {
    /// Describes a tensor to [`stored::save`](crate::stored::save).
    pub fn new(name: &str, dtype: &'static TypeNames, shape: &[u64]) -> Self {
        Self { name: name.into(), dtype, shape: shape.into(), packed: true, blocks: None }
    }

    /// Its rows are whole blocks of `stored`.
    pub(crate) fn of_ggml(name: Arc<str>, stored: Type, shape: Arc<[u64]>) -> Self {
        let dtype = names(stored.element().unwrap_or(Element::F32));
        let blocks = stored.element().is_none().then_some(stored);
        Self { name, dtype, shape, packed: true, blocks }
    }

    /// The name. The array of a `.npy` file is called `array`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its elements. For a tensor in ggml's blocks it is float32, which they decode to.
    pub fn dtype(&self) -> &'static TypeNames {
        self.dtype
    }

    /// The type of its blocks, if a GGUF file holds it in ggml's blocks.
    pub fn block_type(&self) -> Option<Type> {
        self.blocks
    }

    /// How it is stored, if ggml has that type. Every tensor of a GGUF file has one.
    pub(crate) fn ggml_type(&self) -> Option<Type> {
        let element = self.dtype.element()?;
        self.blocks
            .or_else(|| Type::ALL.iter().copied().find(|plain| plain.element() == Some(element)))
    }

    /// The name of the type that it is stored in, such as `bfloat16` or `q4_k`.
    pub fn type_name(&self) -> &'static str {
        self.blocks.map_or(self.dtype.name(), Type::name)
    }

    /// The length of each dimension, in elements.
    pub fn shape(&self) -> &[u64] {
        &self.shape
    }

    /// The number of elements.
    pub fn count(&self) -> u64 {
        self.shape.iter().fold(1, |count, &length| count.saturating_mul(length))
    }

    /// The rows and columns when all dimensions but the last count as rows.
    pub(crate) fn matrix(&self) -> [u64; 2] {
        let columns = self.shape.last().copied().unwrap_or(1);
        [self.count().checked_div(columns).unwrap_or(0), columns]
    }

    /// The size of its data.
    pub fn bytes(&self) -> u64 {
        self.bytes_of(self.count())
    }

    /// The size of `count` elements. It saturates, so an absurd shape fits no file.
    pub(crate) fn bytes_of(&self, count: u64) -> u64 {
        if let Some(blocks) = self.blocks {
            return blocks.bytes(count).unwrap_or(u64::MAX);
        }
        let bits = match self.dtype.element() {
            Some(element) if self.packed => element.bits(),
            Some(element) => 8 * element.bytes() as u32,
            None => self.dtype.data_type().map_or(0, DataType::bits).into(),
        };
        (u128::from(count) * u128::from(bits)).div_ceil(8).try_into().unwrap_or(u64::MAX)
    }

    /// Whether the data ends at the end of a byte, as safetensors requires.
    pub(crate) fn fills_whole_bytes(&self) -> bool {
        (self.count() % 8 * self.bytes_of(8)).is_multiple_of(8)
    }

    /// The name, split at its last dot.
    pub(crate) fn module_and_last(&self) -> (&str, &str) {
        self.name.rsplit_once('.').unwrap_or(("", &self.name))
    }

    pub(crate) fn float_element(&self) -> Option<Element> {
        self.dtype.element().filter(|element| element.format().is_some())
    }

    pub(crate) fn with_element(&self, element: Element) -> Self {
        Self { dtype: names(element), blocks: None, ..self.clone() }
    }
}

/// A model has few different shapes, so its many tensors can share them.
#[derive(Default)]
pub(crate) struct Shapes(HashSet<Arc<[u64]>>);

impl Shapes {
    pub(crate) fn share(&mut self, shape: &[u64]) -> Arc<[u64]> {
        self.0.get(shape).cloned().unwrap_or_else(|| {
            let shared = Arc::from(shape);
            self.0.insert(Arc::clone(&shared));
            shared
        })
    }
}

/// The row of a built-in element.
pub(crate) fn names(element: Element) -> &'static TypeNames {
    TypeNames::of_element(element).expect("custom formats are refused with the options")
}

impl Serialize for TensorInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("TensorInfo", 4)?;
        fields.serialize_field("name", self.name())?;
        fields.serialize_field("dtype", self.type_name())?;
        fields.serialize_field("shape", self.shape())?;
        fields.serialize_field("bytes", &self.bytes())?;
        fields.end()
    }
}

/// A tensor, and where its data lies.
#[derive(Clone, Debug)]
pub(crate) struct Tensor {
    pub info: TensorInfo,
    pub file: Arc<SourceFile>,
    pub offset: u64,
    pub big_endian: bool,
}

impl Tensor {
    pub(crate) fn error(&self, cause: impl Display) -> Error {
        Error::in_tensor(&self.file.path, self.info.name(), cause)
    }
}

impl std::ops::Deref for Tensor {
    type Target = TensorInfo;

    fn deref(&self) -> &TensorInfo {
        &self.info
    }
}
