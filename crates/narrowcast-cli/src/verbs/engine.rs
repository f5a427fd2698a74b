//! The value of `--for`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use narrowcast_checkpoint::Engine;

const LLAMA_CPP: &str = "llama.cpp";

#[derive(Clone, Copy)]
pub(super) enum For {
    Safetensors(Engine),
    LlamaCpp,
}

pub(super) fn parser() -> impl TypedValueParser<Value = For> {
    let names = Engine::ALL.iter().map(|engine| engine.name()).chain([LLAMA_CPP]);
    PossibleValuesParser::new(names).try_map(|name| match name.eq_ignore_ascii_case(LLAMA_CPP) {
        true => Ok(For::LlamaCpp),
        false => name.parse().map(For::Safetensors),
    })
}
