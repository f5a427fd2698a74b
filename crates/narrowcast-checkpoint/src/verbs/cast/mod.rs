//! Plans the conversion of every float tensor to one type.

mod step;

use std::path::Path;

use narrowcast::{Element, Overflow, Rounding, TypeNames};

use crate::container::{Checkpoint, Container, Tensor, TensorInfo, names, safetensors};
use crate::error::{Error, Result};
use crate::layout::{Model, remove_stale_config};
use crate::model::{Reason, preserve_model_type, set_model_type};
use crate::output::Output;
use crate::plan::{Action, Draft, Entry, Plan};
use crate::verbs::patterns::Patterns;
use step::CastStep;

/// What [`Plan::cast`] converts to, and how.
#[derive(Clone, Debug)]
pub struct CastOptions {
    to: Element,
    from: Option<Element>,
    rounding: Rounding,
    overflow: Option<Overflow>,
    keep: Vec<String>,
    assume_unscaled: bool,
}

impl CastOptions {
    /// Converts to `to`, ties to even, and stops at a value that `to` cannot hold.
    pub fn new(to: Element) -> Self {
        Self {
            to,
            from: None,
            rounding: Rounding::TiesToEven,
            overflow: None,
            keep: Vec::new(),
            assume_unscaled: false,
        }
    }

    /// Says that a `.npy` input holds codes of this type.
    #[must_use]
    pub fn source(self, from: Option<Element>) -> Self {
        Self { from, ..self }
    }

    /// Sets the rounding mode. In a checkpoint, each tensor's stochastic seed is the given one
    /// XOR the 64-bit FNV-1a hash of its name. A `.npy` array takes the seed as it is.
    #[must_use]
    pub fn rounding(self, rounding: Rounding) -> Self {
        Self { rounding, ..self }
    }

    /// Sets what becomes of a value that the target cannot hold. With `None` it stops the job.
    #[must_use]
    pub fn overflow(self, overflow: Option<Overflow>) -> Self {
        Self { overflow, ..self }
    }

    /// Vouches that there are no scales but those of a layout that is read. A narrow tensor without
    /// them is then taken at face value, whatever lies beside it.
    #[must_use]
    pub fn assume_unscaled(self, assume_unscaled: bool) -> Self {
        Self { assume_unscaled, ..self }
    }

    /// Leaves the tensors whose whole name matches this glob as they are.
    #[must_use]
    pub fn keep(mut self, pattern: impl Into<String>) -> Self {
        self.keep.push(pattern.into());
        self
    }
}

impl Plan {
    /// Plans to convert a checkpoint's float tensors and copy the rest, or to convert a `.npy`
    /// array of any number type. In a diffusers pipeline each component is converted, and a tensor is
    /// also named after it, as in `vae/decoder.conv_in.weight`.
    ///
    /// # Errors
    ///
    /// If the input is damaged or quantized, its kind of file cannot hold the target type, or the
    /// output may not be written.
    pub fn cast(input: impl AsRef<Path>, output: Output, options: &CastOptions) -> Result<Self> {
        if !is_built_in(options.to) || !options.from.is_none_or(is_built_in) {
            return Err(Error::usage("a file cannot record a custom format"));
        }
        let keep = Patterns::keep(&options.keep)?;
        let input = input.as_ref();
        let mut plan = match Checkpoint::open_pipeline(input)? {
            None => cast_model(input, output, options, &|tensor| keep.matches(tensor.name()))?,
            Some((checkpoint, names)) => {
                let cast_component = |name: String| {
                    let is_kept = |tensor: &Tensor| {
                        keep.matches(tensor.name())
                            || keep.matches(&format!("{name}/{}", tensor.name()))
                    };
                    let plan =
                        cast_model(&input.join(&name), output.within(&name), options, &is_kept)?;
                    Ok((name, plan))
                };
                let components = names.into_iter().map(cast_component).collect::<Result<_>>()?;
                let entries = std::iter::empty().collect();
                Draft { checkpoint, entries, notes: Vec::new() }
                    .finish_around(output, components)?
            }
        };
        let names = plan.report().tensors.iter().flat_map(|tensor| {
            [&tensor.source].into_iter().chain(&tensor.outputs).map(TensorInfo::name)
        });
        plan.add_notes(keep.notes_for(names, "tensor"));
        Ok(plan)
    }
}

fn cast_model(
    input: &Path,
    output: Output,
    options: &CastOptions,
    is_kept: &dyn Fn(&Tensor) -> bool,
) -> Result<Plan> {
    let to = options.to;
    let mut checkpoint = Checkpoint::open(input, options.from)?;
    checkpoint.refuse_gguf(
            "Use `narrowcast quantize` with `to` f16, bf16 or f32. For another type, first `narrowcast dequantize` it to a .safetensors file.",
        )?;

    let mut notes = Vec::new();
    let entries = if let Container::Npy { fortran_order } = checkpoint.container {
        if !options.keep.is_empty() {
            return Err(Error::usage("`keep` is for checkpoints; a .npy file has one array"));
        }
        let convert =
            |array| entry(array, CastStep::new(array, options, options.rounding, fortran_order));
        checkpoint.tensors().map(convert).collect()
    } else {
        if safetensors::stored_name(names(to)).is_none() {
            return Err(unnameable(to));
        }
        refuse_quantized(&checkpoint, options.assume_unscaled)?;
        checkpoint.tensors().map(|t| decide(t, options, is_kept(t))).collect::<Result<_>>()?
    };

    let is_array = matches!(checkpoint.container, Container::Npy { .. });
    let converts =
        is_array || checkpoint.tensors().any(|t| t.float_element().is_some() && !is_kept(t));
    if !converts {
        notes.push("there is no float tensor to convert, so the output is a copy".into());
    }
    if remove_stale_config(&mut checkpoint) {
        notes.push("a quantization config is dropped, because the weights are plain".into());
    }
    if converts {
        preserve_model_type(&mut checkpoint, to);
    }
    if !is_array {
        become_output(&mut checkpoint, &output, to, is_kept);
        if Model::is_ambiguous(&checkpoint) {
            notes.push("the output could pass for a quantized checkpoint, so narrowcast will need `assume_unscaled` to read it".into());
        }
    }
    if converts {
        set_model_type(&mut checkpoint, to);
    }
    Draft { checkpoint, entries, notes }.finish(output)
}

/// Gives the checkpoint the types and the surroundings that a reader of the output will find.
fn become_output(
    checkpoint: &mut Checkpoint,
    output: &Output,
    to: Element,
    is_kept: &dyn Fn(&Tensor) -> bool,
) {
    for tensor in checkpoint.shards.iter_mut().flat_map(|shard| &mut shard.tensors) {
        if tensor.float_element().is_some() && !is_kept(tensor) {
            tensor.info = tensor.with_element(to);
        }
    }
    checkpoint.imagine_at(&output.path);
}

fn refuse_quantized(checkpoint: &Checkpoint, assume_unscaled: bool) -> Result<()> {
    let model = Model::recognise(checkpoint, assume_unscaled)?;
    let Some(layout) = model.layout else { return Ok(()) };
    model.require_weights(checkpoint)?;
    Err(Error::in_file(&checkpoint.path, format_args!("it is quantized ({layout})"))
        .fix("Casting would part the weights from their scales; use `narrowcast dequantize`."))
}

fn is_built_in(element: Element) -> bool {
    TypeNames::of_element(element).is_some()
}

fn entry(tensor: &Tensor, step: CastStep) -> Entry {
    Entry::new(
        tensor.info.clone(),
        Action::Cast,
        "holds numbers to convert",
        vec![step.output()],
        step,
    )
}

fn decide(tensor: &Tensor, options: &CastOptions, is_kept: bool) -> Result<Entry> {
    if tensor.float_element().is_none() {
        return Ok(Entry::copy(tensor, "not a float"));
    }
    if is_kept {
        return Ok(Entry::copy(tensor, Reason::Kept.description()));
    }
    if !tensor.with_element(options.to).fills_whole_bytes() {
        let (count, to) = (tensor.count(), options.to);
        return Err(tensor
            .error(format_args!(
                "safetensors needs whole bytes, and {count} elements of {to} do not fill them"
            ))
            .fix(format_args!("Add `keep` '{}'.", globset::escape(tensor.name()))));
    }
    let rounding = match options.rounding {
        Rounding::Stochastic { seed } => Rounding::Stochastic { seed: seed ^ fnv1a(tensor.name()) },
        deterministic => deterministic,
    };
    Ok(entry(tensor, CastStep::new(tensor, options, rounding, false)))
}

/// Stored results depend on this hash, so it can never change.
fn fnv1a(name: &str) -> u64 {
    name.bytes().fold(0xCBF2_9CE4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
    })
}

fn unnameable(to: Element) -> Error {
    let is_alternative = |row: &&TypeNames| {
        let alike = |e: Element| e.format().is_some() == to.format().is_some() && e.bits() <= 8;
        safetensors::stored_name(row).is_some() && row.element().is_some_and(alike)
    };
    let alternatives: Vec<_> =
        TypeNames::ALL.iter().filter(is_alternative).map(TypeNames::name).collect();
    let quantize =
        if to.format().is_none() { " `narrowcast quantize` stores int4 with scales." } else { "" };
    Error::usage(format_args!("safetensors has no dtype for {to}; only a .npy file can hold it"))
        .fix(format_args!("Choose from {}.{quantize}", alternatives.join(", ")))
}
