//! Plans the type of each tensor of a GGUF model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use narrowcast_ggml::Type;

use super::calibration::Calibration;
use super::is_mostly_kept;
use super::step::EncodeStep;
use crate::container::{Checkpoint, Container, MAKE_IMATRIX, Tensor, TensorInfo};
use crate::engine::llama_cpp::{
    Architecture, Choice, GgufMix, choose_types, fitting, is_token_table,
};
use crate::error::{Error, Result};
use crate::model::Reason;
use crate::output::Output;
use crate::plan::{Action, Draft, Entry, Plan};
use crate::values::Values;
use crate::verbs::patterns::Patterns;

/// What [`Plan::quantize_gguf`] quantizes to, and how.
#[derive(Clone, Debug)]
pub struct GgufQuantizeOptions {
    mix: GgufMix,
    pure: bool,
    keep: Vec<String>,
    layers: Vec<(String, Type)>,
    calibration: Option<PathBuf>,
}

impl GgufQuantizeOptions {
    /// Gives each tensor the type that `llama-quantize` gives it in this mix.
    pub fn new(mix: GgufMix) -> Self {
        Self { mix, pure: false, keep: Vec::new(), layers: Vec::new(), calibration: None }
    }

    /// Uses the mix's main type throughout, where the rows allow it.
    #[must_use]
    pub fn pure(self, pure: bool) -> Self {
        Self { pure, ..self }
    }

    /// Leaves the tensors whose whole name matches this glob as they are. Unlike a
    /// [`layer`](Self::layer)'s, the glob must cover the name's `.weight` too.
    #[must_use]
    pub fn keep(mut self, pattern: impl Into<String>) -> Self {
        self.keep.push(pattern.into());
        self
    }

    /// Gives another type to the weights whose whole name matches this glob, with or without its
    /// `.weight`. The last match wins.
    #[must_use]
    pub fn layer(mut self, pattern: impl Into<String>, to: Type) -> Self {
        self.layers.push((pattern.into(), to));
        self
    }

    /// Weights the errors by an imatrix of `llama-imatrix`, in either of its formats.
    #[must_use]
    pub fn calibration(self, imatrix: Option<PathBuf>) -> Self {
        Self { calibration: imatrix, ..self }
    }

    fn check(&self) -> Result<()> {
        let is_written =
            |to: &Type| to.has_codec() || matches!(to, Type::F16 | Type::BF16 | Type::F32);
        if let Some((_, to)) = self.layers.iter().find(|(_, to)| !is_written(to)) {
            return Err(Error::usage(format_args!("`layer`: weights are not encoded as {to}"))
                .choose_from(Type::ALL.iter().copied().filter(is_written)));
        }
        if self.mix == GgufMix::Q2_K_S && self.calibration.is_none() {
            return Err(Error::usage("q2_k_s is of no use without an imatrix")
                .fix(format_args!("{MAKE_IMATRIX} Give it as `calibration`, or use `to` q2_k.")));
        }
        Ok(())
    }
}

impl Plan {
    /// Plans to quantize a GGUF model as `llama-quantize` does, into one file with all its metadata.
    /// A tensor that has its type already is copied, and any other quantized one is decoded first.
    ///
    /// # Errors
    ///
    /// If the options do not fit together, the input is damaged or not GGUF, it has no weight to
    /// quantize or one that is not decoded, the imatrix does not fit it, or the output may not be
    /// written.
    pub fn quantize_gguf(
        input: impl AsRef<Path>,
        output: Output,
        options: &GgufQuantizeOptions,
    ) -> Result<Self> {
        options.check()?;
        let keep = Patterns::keep(&options.keep)?;
        let layers = options.layers.iter().map(|(pattern, _)| pattern.as_str());
        let layers = Patterns::new("`layer`", layers.collect())?;
        let mut checkpoint = Checkpoint::open_as_stored(input.as_ref(), None)?;
        let Container::Gguf(metadata) = &checkpoint.container else {
            return Err(not_gguf(&checkpoint.path, options.mix));
        };
        let model = Architecture::read(metadata)?;
        let calibration = options.calibration.as_deref();
        let calibration =
            calibration.map(|path| Calibration::open(path, &checkpoint)).transpose()?;

        let infos: Vec<_> = checkpoint.tensors().map(|tensor| &tensor.info).collect();
        let choices = choose_types(&infos, &model, options.mix, calibration.is_some());
        if !choices.iter().any(Choice::is_wanted) {
            return Err(Error::in_file(&checkpoint.path, "it has no weight to quantize")
                .fix("Name a model's GGUF file, whose matrices have names that end in 'weight'."));
        }
        let mut notes = keep.notes_for(infos.iter().map(|info| info.name()), "tensor");
        let weights = infos.iter().zip(&choices).filter(|(_, choice)| choice.is_wanted());
        let names = weights.flat_map(|(info, _)| layer_names(info));
        notes.extend(layers.notes_for(names, "weight that is quantized"));
        let weights = infos.iter().zip(&choices).filter(|(_, choice)| choice.is_wanted());
        let is_mostly_kept = is_mostly_kept(weights.map(|(info, _)| *info), &keep);
        let mut planner = Planner {
            options,
            keep,
            layers,
            calibration,
            fallbacks: BTreeMap::new(),
            requantizes: false,
            encoded: BTreeSet::new(),
            wants_main_type: false,
        };
        let decide = |(tensor, choice)| planner.decide(tensor, choice);
        let entries = checkpoint.tensors().zip(choices).map(decide).collect::<Result<_>>()?;
        notes.extend(planner.notes());
        if !model.is_language_model() {
            notes.push("its metadata describes no language model of llama.cpp, so every matrix is quantized; `keep` those that its engine needs whole".into());
        }

        if let Container::Gguf(metadata) = &mut checkpoint.container {
            if !is_mostly_kept {
                options.mix.record(metadata);
            }
            planner.calibration.iter().for_each(|calibration| calibration.record(metadata));
        }
        checkpoint
            .also_read
            .extend(planner.calibration.map(|calibration| calibration.imatrix.file));
        Draft { checkpoint, entries, notes }.finish(output)
    }
}

fn not_gguf(path: &Path, mix: GgufMix) -> Error {
    let cause = format!("{}: {mix} is for GGUF files, and this is not one", path.display());
    Error::usage(cause).fix(
        "Convert the model's folder with llama.cpp's convert_hf_to_gguf.py, and quantize the result. For a plain float type, use `narrowcast cast`.",
    )
}

fn layer_names(weight: &TensorInfo) -> [&str; 2] {
    [weight.name(), weight.name().trim_end_matches(".weight")]
}

/// Decides tensor by tensor, and remembers what the user should hear of.
struct Planner<'a> {
    options: &'a GgufQuantizeOptions,
    keep: Patterns<'a>,
    layers: Patterns<'a>,
    calibration: Option<Calibration>,
    /// How many tensors wanted the first type and got the second.
    fallbacks: BTreeMap<(Type, Type), usize>,
    requantizes: bool,
    /// The types that some tensor is converted to.
    encoded: BTreeSet<Type>,
    wants_main_type: bool,
}

impl Planner<'_> {
    fn decide(&mut self, tensor: &Tensor, choice: Choice) -> Result<Entry> {
        let of_mix = match choice {
            Choice::LeftAlone(reason) => return Ok(Entry::copy(tensor, reason)),
            Choice::Wanted(to) => to,
        };
        let main = self.options.mix.main_type();
        self.wants_main_type |= self.options.pure || of_mix == main;
        let (wanted, reason) = match self.layers.last_match(layer_names(tensor)) {
            _ if self.keep.matches(tensor.name()) => {
                return Ok(Entry::copy(tensor, Reason::Kept.description()));
            }
            Some(last) => (self.options.layers[last].1, "a pattern gives it this type"),
            None if self.options.pure || of_mix == main => (main, "the mix's main type"),
            None => (of_mix, "the mix gives it another type"),
        };
        let to = fitting(wanted, tensor.matrix()[1]);
        if to != wanted {
            *self.fallbacks.entry((wanted, to)).or_default() += 1;
        }
        if tensor.ggml_type() == Some(to) {
            return Ok(Entry::copy(tensor, "it has this type already"));
        }

        tensor.check_decodable()?;
        self.requantizes |= tensor.blocks.is_some();
        let importance = match &mut self.calibration {
            // Q8_0 ignores importances.
            Some(calibration) if to.has_codec() && to != Type::Q8_0 => {
                calibration.importance(tensor)?
            }
            _ => None,
        };
        let needs_importance = self.options.mix == GgufMix::Q2_K_S && to == Type::Q2_K;
        if needs_importance && importance.is_none() && !is_token_table(tensor.name()) {
            return Err(tensor
                .error("the imatrix lacks it, and q2_k_s is of no use without one")
                .fix(format_args!("{MAKE_IMATRIX} Or use `to` q2_k.")));
        }
        self.encoded.insert(to);
        let action = match (tensor.blocks, to.has_codec()) {
            (_, true) => Action::Quantize,
            (Some(_), false) => Action::Dequantize,
            (None, false) => Action::Cast,
        };
        let reason =
            if to == wanted { reason } else { "its rows are not whole blocks of its type" };
        let step = EncodeStep { values: Values::plain(tensor), to, importance };
        Ok(Entry::new(tensor.info.clone(), action, reason, vec![step.output()], step))
    }

    fn notes(&self) -> Vec<String> {
        let fallbacks = self.fallbacks.iter().map(|((wanted, to), count)| {
            let length = wanted.block_length();
            format!("{to} takes the place of {wanted} in {count} of the weights, because {length} does not divide their rows")
        });
        let mut notes: Vec<_> = fallbacks.collect();
        notes.extend(self.calibration.iter().flat_map(Calibration::notes));
        let mix = self.options.mix;
        if self.encoded.is_empty() {
            notes.push("no weight changes its type, so the output's tensors are copies".into());
        } else if !self.wants_main_type {
            notes.push(format!("{mix} gives {} to none of this model's weights", mix.main_type()));
        }
        if self.encoded.contains(&Type::NVFP4) {
            notes.push("nvfp4 is written without a tensor scale, so weights below about 0.01 lose precision; check the SQNR of each".into());
        }
        if self.requantizes {
            notes.push(
                "the input is already quantized; errors are against its decoded values".into(),
            );
        }
        notes
    }
}
