use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use narrowcast::{ScaleRule, Scheme};
use narrowcast_checkpoint::{Engine, Plan, QuantizeOptions};

use crate::failure::Failure;
use crate::job::{Job, Keep};
use crate::print::Printer;
use crate::signals::Signals;
use crate::type_name;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The scheme
    #[arg(long, value_name = "SCHEME", ignore_case = true, value_parser = scheme())]
    to: Scheme,
    /// The engine that must load the result
    #[arg(long = "for", value_name = "ENGINE", default_value_t, ignore_case = true, value_parser = engine())]
    engine: Engine,
    /// Give the layers whose whole name matches another scheme, as in '*down_proj=fp8' (repeatable; the last match wins)
    #[arg(long, value_name = "GLOB=SCHEME", value_parser = layer)]
    layer: Vec<(String, Scheme)>,
    /// Weight the errors of a search by this file, from Python's narrowcast.calibrate
    #[arg(long, visible_alias = "imatrix", value_name = "FILE")]
    calibration: Option<PathBuf>,
    /// Have the engine quantize activations too; nvfp4 then needs --calibration
    #[arg(long)]
    activations: bool,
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

fn scheme() -> impl TypedValueParser<Value = Scheme> {
    PossibleValuesParser::new(type_name::written_schemes().map(|scheme| scheme.to_string()))
        .try_map(|name| name.parse())
}

pub(super) fn engine() -> impl TypedValueParser<Value = Engine> {
    PossibleValuesParser::new(Engine::ALL.iter().map(|engine| engine.name()))
        .try_map(|name| name.parse())
}

fn layer(text: &str) -> Result<(String, Scheme), String> {
    let (pattern, name) = text.rsplit_once('=').ok_or("write a pattern, '=' and a scheme")?;
    Ok((pattern.into(), name.parse().map_err(|error: narrowcast::Error| error.to_string())?))
}

fn scale_rule() -> impl TypedValueParser<Value = ScaleRule> {
    PossibleValuesParser::new(ScaleRule::ALL.iter().map(|rule| rule.name()))
        .try_map(|name| name.parse())
}

impl Arguments {
    pub(super) fn run(self, printer: &mut Printer, signals: &Signals) -> Result<(), Failure> {
        let options = QuantizeOptions::new(self.to)
            .engine(self.engine)
            .calibration(self.calibration)
            .activations(self.activations)
            .scale_rule(self.scale_rule)
            .group_size(self.group_size)
            .unscaled(self.job.reading.unscaled);
        let options = self.kept.keep.iter().fold(options, QuantizeOptions::keep);
        let options = self
            .layer
            .iter()
            .fold(options, |options, (pattern, scheme)| options.layer(pattern, *scheme));
        self.job.run(printer, signals, |input, output| Plan::quantize(input, output, &options))
    }
}
