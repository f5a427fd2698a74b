//! Writes a quantized model's codes and block scales in another engine's layout.

use std::path::Path;

use super::patterns::Patterns;
use super::rewrite::{Request, rewrite};
use crate::engine::Engine;
use crate::error::Result;
use crate::output::Output;
use crate::plan::Plan;

/// What [`Plan::repack`] writes for.
#[derive(Clone, Debug)]
pub struct RepackOptions {
    engine: Engine,
    assume_unscaled: bool,
}

impl RepackOptions {
    /// Writes the layout of this engine.
    pub fn new(engine: Engine) -> Self {
        Self { engine, assume_unscaled: false }
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn assume_unscaled(self, assume_unscaled: bool) -> Self {
        Self { assume_unscaled, ..self }
    }
}

impl Plan {
    /// Plans to write each quantized weight with the same codes and block scales, and to copy the
    /// other tensors. A weight of a kind that the engine loads only plain is decoded, with a note.
    ///
    /// # Errors
    ///
    /// If the input is damaged or not quantized, the engine has no such scheme or would misread
    /// the result, or the output may not be written.
    pub fn repack(
        input: impl AsRef<Path>,
        output: Output,
        options: &RepackOptions,
    ) -> Result<Self> {
        let request = Request {
            rules: options.engine.rules(),
            targets: None,
            keep: Patterns::keep(&[])?,
            assume_unscaled: options.assume_unscaled,
        };
        // Carried codes are not measured, and a total would say that nothing was rounded.
        rewrite(input.as_ref(), output, &request).map(Self::without_total)
    }
}
