//! The value of `--for`.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use narrowcast_checkpoint::Engine;

const LLAMA_CPP: &str = "llama.cpp";

#[derive(Clone, Copy)]
pub(super) enum For {
    Safetensors(Engine),
    LlamaCpp,
}

/// A verb that does not write GGUF still takes llama.cpp's name, to say what to do instead.
pub(super) fn parser(writes_gguf: bool) -> impl TypedValueParser<Value = For> {
    let names = Engine::ALL.iter().map(|engine| PossibleValue::new(engine.name()));
    let names = names.chain([PossibleValue::new(LLAMA_CPP).hide(!writes_gguf)]);
    PossibleValuesParser::new(names).try_map(|name| match name.eq_ignore_ascii_case(LLAMA_CPP) {
        true => Ok(For::LlamaCpp),
        false => name.parse().map(For::Safetensors),
    })
}
