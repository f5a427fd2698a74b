use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use narrowcast::{ScaleRule, Scheme};
use narrowcast_checkpoint::{
    Engine, GgufMix, GgufQuantizeOptions, Plan, QuantizeOptions, printable,
};

use super::engine::{self, For};
use crate::failure::Failure;
use crate::job::{Job, Keep};
use crate::print::Printer;
use crate::signals::Signals;
use crate::type_name;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The scheme or, for a GGUF file, llama-quantize's name for a mix
    #[arg(long, value_name = "SCHEME", ignore_case = true, value_parser = target())]
    to: Target,
    /// The engine that must load the result [default: transformers, or llama.cpp for a GGUF file]
    #[arg(long = "for", value_name = "ENGINE", ignore_case = true, value_parser = engine::parser(true))]
    engine: Option<For>,
    /// Give another scheme to the layers whose whole name matches, with or without .weight, as in '*down_proj=fp8' or '*attn_v=q6_k' (repeatable; the last match wins)
    #[arg(long, value_name = "GLOB=SCHEME", value_parser = layer)]
    layer: Vec<(String, String)>,
    /// Weight the errors of a search by this file, from Python's narrowcast.calibrate or, for a GGUF file, llama-imatrix
    #[arg(long, visible_alias = "imatrix", value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Have the engine quantize activations too; nvfp4 then needs --calibration
    #[arg(long)]
    activations: bool,
    /// Give every weight of a GGUF file the mix's main type
    #[arg(long)]
    pure: bool,
    /// How each block's scale is chosen [default: search, where the scheme has it]
    #[arg(long, value_name = "RULE", value_parser = scale_rule())]
    scale_rule: Option<ScaleRule>,
    /// How many int4 or affine elements share a scale [default: the largest of 128 (int4), 64 and 32 that fits]
    #[arg(long, value_name = "N")]
    group_size: Option<usize>,
    #[command(flatten)]
    kept: Keep,
    #[command(flatten)]
    job: Job,
}

#[derive(Clone, Copy)]
enum Target {
    Scheme(Scheme),
    Mix(GgufMix),
}

fn target() -> impl TypedValueParser<Value = Target> {
    let schemes = type_name::written_schemes().map(|scheme| PossibleValue::new(scheme.to_string()));
    let mixes = GgufMix::ALL.iter().map(|mix| {
        let plain_name = mix.main_type().element().map(|element| element.to_string());
        PossibleValue::new(mix.name()).aliases(mix.name().strip_suffix("_m")).aliases(plain_name)
    });
    PossibleValuesParser::new(schemes.chain(mixes)).try_map(|name| match name.parse() {
        Ok(mix) => Ok(Target::Mix(mix)),
        Err(_) => name.parse().map(Target::Scheme),
    })
}

/// What the name means depends on `--to`.
fn layer(text: &str) -> Result<(String, String), &'static str> {
    let (pattern, name) = text.rsplit_once('=').ok_or("write a pattern, '=' and a scheme")?;
    Ok((pattern.into(), name.into()))
}

fn parse_layer<T: FromStr<Err: Display>>(name: &str) -> Result<T, Failure> {
    name.parse().map_err(|error| Failure::usage(printable(&format!("--layer: {error}"))))
}

fn scale_rule() -> impl TypedValueParser<Value = ScaleRule> {
    PossibleValuesParser::new(ScaleRule::ALL.iter().map(|rule| rule.name()))
        .try_map(|name| name.parse())
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        match self.to {
            Target::Scheme(scheme) => {
                let options = self.for_safetensors(scheme)?;
                self.job
                    .run(printer, signals, |input, output| Plan::quantize(input, output, &options))
            }
            Target::Mix(mix) => {
                let options = self.for_gguf(mix)?;
                self.job.run(printer, signals, |input, output| {
                    Plan::quantize_gguf(input, output, &options)
                })
            }
        }
    }

    fn for_safetensors(&self, scheme: Scheme) -> Result<QuantizeOptions, Failure> {
        let engine = match self.engine {
            None => Engine::default(),
            Some(For::Safetensors(engine)) => engine,
            Some(For::LlamaCpp) => {
                return Err(Failure::usage(format_args!(
                    "llama.cpp has no mix '{scheme}'\nGive a GGUF file, from its convert_hf_to_gguf.py, and one of its names, such as --to q4_k_m."
                )));
            }
        };
        if self.pure {
            return Err(Failure::usage(format_args!(
                "--pure is for llama.cpp's mixes; {scheme} is one scheme throughout"
            )));
        }
        let options = QuantizeOptions::new(scheme)
            .engine(engine)
            .calibration(self.calibration.clone())
            .activations(self.activations)
            .scale_rule(self.scale_rule)
            .group_size(self.group_size)
            .assume_unscaled(self.job.reading.assume_unscaled);
        let options = self.kept.keep.iter().fold(options, QuantizeOptions::keep);
        self.layer.iter().try_fold(options, |options, (pattern, name)| {
            Ok(options.layer(pattern, parse_layer(name)?))
        })
    }

    fn for_gguf(&self, mix: GgufMix) -> Result<GgufQuantizeOptions, Failure> {
        if let Some(For::Safetensors(engine)) = self.engine {
            let schemes: Vec<_> = engine.schemes().iter().map(Scheme::to_string).collect();
            return Err(Failure::usage(format_args!(
                "{mix} is for llama.cpp, not {engine}\nLeave out --for, or choose from {}.",
                schemes.join(", ")
            )));
        }
        let foreign = [
            ("--activations", self.activations),
            ("--assume-unscaled", self.job.reading.assume_unscaled),
            ("--scale-rule", self.scale_rule.is_some()),
            ("--group-size", self.group_size.is_some()),
        ];
        if let Some((flag, _)) = foreign.into_iter().find(|&(_, is_given)| is_given) {
            return Err(Failure::usage(format_args!(
                "{flag} does not apply to llama.cpp's mixes, such as {mix}"
            )));
        }
        let options =
            GgufQuantizeOptions::new(mix).pure(self.pure).calibration(self.calibration.clone());
        let options = self.kept.keep.iter().fold(options, GgufQuantizeOptions::keep);
        self.layer.iter().try_fold(options, |options, (pattern, name)| {
            Ok(options.layer(pattern, parse_layer(name)?))
        })
    }
}
