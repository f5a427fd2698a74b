//! Numbers that are no one stored tensor's, such as one expert of a stack.

use narrowcast::{Element, Scheme};

use super::{Blocks, Input};
use crate::container::{Tensor, TensorInfo};
use crate::error::Result;
use crate::io::Window;

/// Each method is that of [`Values`](super::Values) with the same name.
pub(crate) trait View: Send + Sync {
    fn info(&self) -> &TensorInfo;

    /// The first, if there are several.
    fn stored(&self) -> &Tensor;

    fn plain_element(&self) -> Option<Element>;

    fn read(&self, window: &Window, input: &mut Input, values: &mut [f32]) -> Result<()>;

    fn block_scheme(&self) -> Option<Scheme>;

    fn read_blocks<'a>(&self, window: &Window, input: &'a mut Input) -> Result<Blocks<'a>>;

    /// The rows and columns that a window is best made of.
    fn unit(&self) -> [u64; 2] {
        [1, 8]
    }
}
