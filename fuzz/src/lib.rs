//! What the targets that write files share.

mod files;

use std::num::NonZeroUsize;
use std::path::Path;

use narrowcast::Element;
use narrowcast_checkpoint::*;

pub use files::*;

/// One thread, so that a run is repeatable.
pub fn control() -> Control {
    Control::new().threads(NonZeroUsize::new(1))
}

/// One of the pairs of an engine and a scheme that it loads.
pub fn quantize_options(choice: usize) -> QuantizeOptions {
    let engine = Engine::ALL[choice % Engine::ALL.len()];
    let schemes = engine.schemes();
    QuantizeOptions::new(schemes[choice / Engine::ALL.len() % schemes.len()]).engine(engine)
}

/// Runs every verb but `repack` on `input`. Any may refuse it, but what one writes must read back, and a refusal
/// must leave nothing. Returns the success of a cast to `output`, which stays.
pub fn run_verbs(input: &Path, output: &Path, choice: usize) -> bool {
    if inspect_values(input, &control()).is_err() && inspect(input).is_err() {
        return false;
    }
    let scratch = tempfile::tempdir().unwrap();
    let [quantized, decoded] = ["quantized", "decoded"].map(|name| scratch.path().join(name));
    let quantize = Plan::quantize(input, Output::new(&quantized), &quantize_options(choice));
    if execute(quantize, &quantized)
        && let Err(error) = compare(input, &quantized, &control())
    {
        // An engine may have other names for all of a model that is only experts.
        assert!(error.to_string().contains("shares no tensor name"), "{error}");
    }
    execute(Plan::dequantize(input, Output::new(&decoded), &DequantizeOptions::new()), &decoded);
    execute(Plan::cast(input, Output::new(output), &CastOptions::new(Element::F64)), output)
}

/// Whether the job succeeds. Either way it must keep its promises.
pub fn execute(plan: Result<Plan, Error>, output: &Path) -> bool {
    let outcome = plan.and_then(|plan| plan.execute(&control()));
    match &outcome {
        Ok(_) => drop(inspect(output).expect("the output reads back")),
        Err(error) => assert!(!output.exists() && error.to_string().lines().count() <= 2),
    }
    outcome.is_ok()
}
