//! Plans the decoding of a GGUF model.

use narrowcast::Element;

use super::is_mostly_kept;
use crate::container::{Checkpoint, Container, Tensor, has_extension, safetensors};
use crate::engine::llama_cpp::GgufMix;
use crate::error::{Error, Result};
use crate::model::Reason;
use crate::output::Output;
use crate::plan::{Draft, Entry, Plan};
use crate::values::{Ggml, Values};
use crate::verbs::dequantize;
use crate::verbs::patterns::Patterns;

/// To GGUF, unless the output's name says safetensors.
pub(in crate::verbs) fn plan_dequantize(
    checkpoint: Checkpoint,
    output: Output,
    to: Element,
    keep: &Patterns<'_>,
) -> Result<Plan> {
    let notes = keep.notes_for(checkpoint.tensors().map(|tensor| tensor.name()), "tensor");
    let draft = match has_extension(&output.path, "safetensors") {
        true => to_safetensors(checkpoint, to, keep)?,
        false => to_gguf(checkpoint, to, keep)?,
    };
    Draft { notes, ..draft }.finish(output).map_err(|error| match error.is_usage() {
        true => error.further_fix("A .safetensors file will do too."),
        false => error,
    })
}

fn decode(values: Values, to: Element) -> Result<Entry> {
    values.stored().check_decodable()?;
    Ok(dequantize::decode(values, to, "a quantized weight"))
}

/// A weight's scales stay beside it, since llama.cpp applies them to any type.
fn to_gguf(mut checkpoint: Checkpoint, to: Element, keep: &Patterns<'_>) -> Result<Draft> {
    let mix = match to {
        Element::F16 => GgufMix::F16,
        Element::BF16 => GgufMix::BF16,
        Element::F32 => GgufMix::F32,
        _ => {
            return Err(Error::usage(format_args!("llama.cpp does not compute with {to}"))
                .fix("Choose bfloat16, float16 or float32, or write a .safetensors file."));
        }
    };
    if checkpoint.tensors().all(|tensor| tensor.blocks.is_none()) {
        return Err(Error::in_file(&checkpoint.path, "it is not quantized").fix(
            "To get its tensors, write a .safetensors file. To change the type of a model's weights, use `narrowcast quantize` with `to` f16, bf16 or f32.",
        ));
    }
    let decide = |tensor: &Tensor| match tensor.blocks {
        None => Ok(Entry::copy(tensor, "not quantized")),
        Some(_) if keep.matches(tensor.name()) => {
            Ok(Entry::copy(tensor, Reason::Kept.description()))
        }
        Some(_) => decode(Values::plain(tensor), to),
    };
    let entries = checkpoint.tensors().map(decide).collect::<Result<_>>()?;
    let quantized = checkpoint.tensors().filter(|tensor| tensor.blocks.is_some());
    if !is_mostly_kept(quantized.map(|tensor| &tensor.info), keep)
        && let Container::Gguf(metadata) = &mut checkpoint.container
    {
        mix.record(metadata);
    }
    Ok(Draft { checkpoint, entries, notes: Vec::new() })
}

/// A weight's scales are multiplied into it, since no reader of safetensors would.
fn to_safetensors(mut checkpoint: Checkpoint, to: Element, keep: &Patterns<'_>) -> Result<Draft> {
    let all_values = Ggml::pair_up(&checkpoint).into_iter().map(|pair| pair.map(Ggml::into_values));
    let decide = |(tensor, values): (&Tensor, Option<Values>)| match values {
        _ if tensor.name() == safetensors::METADATA_KEY => {
            Err(tensor.error("safetensors reserves its name").fix("Write a .gguf file."))
        }
        None => Ok(Entry::drop(tensor)),
        Some(Values::Plain(_)) => Ok(Entry::copy(tensor, "not quantized")),
        Some(_) if keep.matches(tensor.name()) => Err(tensor
            .error("it matches `keep`, but safetensors cannot hold it as it is")
            .fix("Write a .gguf file, or do not keep it.")),
        Some(values) => decode(values, to),
    };
    let entries = checkpoint.tensors().zip(all_values).map(decide).collect::<Result<_>>()?;
    checkpoint.container = Container::Safetensors;
    Ok(Draft { checkpoint, entries, notes: Vec::new() })
}
