//! Quantizes a model's linear layers, for an engine.

use std::path::{Path, PathBuf};

use narrowcast::{Block, ScaleRule, Scheme};

use super::patterns::Patterns;
use super::rewrite::{Request, Targets, rewrite};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::output::Output;
use crate::plan::Plan;

/// What [`Plan::quantize`] quantizes to, and how.
#[derive(Clone, Debug)]
pub struct QuantizeOptions {
    scheme: Scheme,
    engine: Engine,
    layers: Vec<(String, Scheme)>,
    rule: Option<ScaleRule>,
    group_size: Option<usize>,
    keep: Vec<String>,
    assume_unscaled: bool,
    calibration: Option<PathBuf>,
    activations: bool,
}

impl QuantizeOptions {
    /// Seven schemes that the default engine loads. This list never grows: [`Engine::schemes`] has
    /// all of an engine's.
    pub const SCHEMES: &[Scheme] = &[
        Scheme::FP8,
        Scheme::FP8_TENSOR,
        Scheme::FP8_BLOCK,
        Scheme::MXFP8,
        Scheme::MXFP4,
        Scheme::NVFP4,
        Scheme::INT4,
    ];

    /// Quantizes to one of the [engine's schemes](Engine::schemes), searching for scales where it can.
    pub fn new(scheme: Scheme) -> Self {
        Self {
            scheme,
            rule: None,
            group_size: None,
            keep: Vec::new(),
            assume_unscaled: false,
            engine: Engine::default(),
            layers: Vec::new(),
            calibration: None,
            activations: false,
        }
    }

    /// Sets the engine that must load the result. The default is transformers.
    #[must_use]
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Gives another scheme to the weights whose whole name, with or without `.weight`, matches this
    /// glob. The last match wins.
    #[must_use]
    pub fn layer(mut self, pattern: impl Into<String>, scheme: Scheme) -> Self {
        self.layers.push((pattern.into(), scheme));
        self
    }

    /// Names a file from Python's `narrowcast.calibrate`, by which a search weights its errors.
    #[must_use]
    pub fn calibration(self, calibration: Option<PathBuf>) -> Self {
        Self { calibration, ..self }
    }

    /// Has the engine quantize each layer's input to the scheme of its weights. NVFP4 then needs a
    /// [`calibration`](Self::calibration).
    #[must_use]
    pub fn activations(self, activations: bool) -> Self {
        Self { activations, ..self }
    }

    /// Sets the scale rule, for each scheme that has it.
    #[must_use]
    pub fn scale_rule(self, rule: Option<ScaleRule>) -> Self {
        Self { rule, ..self }
    }

    /// Sets the group size of int4, a multiple of 8 up to 4096, or of the affine schemes: 32, 64 or
    /// 128. The default is the largest of 128 (for int4), 64 and 32 that divides the rows of every layer.
    #[must_use]
    pub fn group_size(self, group_size: Option<usize>) -> Self {
        Self { group_size, ..self }
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn assume_unscaled(self, assume_unscaled: bool) -> Self {
        Self { assume_unscaled, ..self }
    }

    /// Leaves the tensors whose whole name matches this glob as they are: plain, or quantized if
    /// the engine loads their scheme. Unlike a [`layer`](Self::layer)'s, the glob must cover the
    /// name's `.weight` too.
    #[must_use]
    pub fn keep(mut self, pattern: impl Into<String>) -> Self {
        self.keep.push(pattern.into());
        self
    }

    fn schemes(&self) -> impl Iterator<Item = Scheme> + Clone {
        [self.scheme].into_iter().chain(self.layers.iter().map(|&(_, scheme)| scheme))
    }

    fn check_schemes(&self) -> Result<()> {
        let engine = self.engine;
        let Some(scheme) = self.schemes().find(|scheme| !engine.schemes().contains(scheme)) else {
            return Ok(());
        };
        let other = Engine::ALL.iter().find(|other| other.schemes().contains(&scheme));
        Err(match other {
            Some(other) => Error::usage(format_args!("{engine} does not load {scheme}"))
                .choose_from(engine.schemes())
                .further_fix(&format!("Or add `engine` {other}.")),
            None => Error::usage(format_args!("no checkpoint layout holds {scheme}"))
                .choose_from(engine.schemes()),
        })
    }

    fn check_group_size(&self) -> Result<()> {
        let Some(size) = self.group_size else { return Ok(()) };
        let sizes = &self.engine.rules().group_sizes;
        let cause = match self.schemes().any(Scheme::has_adjustable_group) {
            true if !(sizes.allows)(size) => format!("`group_size` must be {}", sizes.description),
            false if self.scheme.block() != Block::Group(size) => {
                format!(
                    "`group_size` is for int4 and the affine schemes; the blocks of {} are fixed",
                    self.scheme
                )
            }
            _ => return Ok(()),
        };
        Err(Error::usage(cause))
    }

    fn check_rule(&self) -> Result<()> {
        match self.rule {
            Some(rule) if !self.schemes().any(|scheme| scheme.scale_rules().contains(&rule)) => {
                Err(Error::usage(format_args!("{} has no scale rule '{rule}'", self.scheme))
                    .choose_from(self.scheme.scale_rules()))
            }
            _ => Ok(()),
        }
    }

    fn check_activations(&self) -> Result<()> {
        let able = self.engine.rules().activations;
        if !self.activations {
            Ok(())
        } else if !self.schemes().any(|scheme| able.contains(&scheme)) {
            let cause = format!("{} does not quantize activations to {}", self.engine, self.scheme);
            Err(Error::usage(cause).fix("Leave out `activations`."))
        } else if self.calibration.is_none() && self.schemes().any(Scheme::has_tensor_scale) {
            Err(Error::usage("nvfp4 activations need the largest input of each layer")
                .fix("Add `calibration`, with a file from Python's narrowcast.calibrate."))
        } else {
            Ok(())
        }
    }
}

impl Plan {
    /// Plans to quantize the weights of a model's linear layers, and to copy its other tensors.
    /// A weight that is in its scheme already keeps its codes, and any other is decoded first.
    ///
    /// # Errors
    ///
    /// If the options do not fit together, the input is damaged, no tensor can be quantized, a
    /// loader would misread the result, or the output may not be written.
    pub fn quantize(
        input: impl AsRef<Path>,
        output: Output,
        options: &QuantizeOptions,
    ) -> Result<Self> {
        options.check_schemes()?;
        options.check_group_size()?;
        options.check_rule()?;
        options.check_activations()?;
        let layers = options.layers.iter().map(|(pattern, _)| pattern.as_str()).collect();
        let targets = Targets {
            scheme: options.scheme,
            layers: Patterns::new("`layer`", layers)?,
            layer_schemes: options.layers.iter().map(|&(_, scheme)| scheme).collect(),
            rule: options.rule,
            group_size: options.group_size,
            calibration: options.calibration.as_deref(),
            activations: options.activations,
        };
        let request = Request {
            rules: options.engine.rules(),
            targets: Some(targets),
            keep: Patterns::keep(&options.keep)?,
            assume_unscaled: options.assume_unscaled,
        };
        rewrite(input.as_ref(), output, &request)
    }
}
