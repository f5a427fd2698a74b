//! What the targets that write files share.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use narrowcast::Element;
use narrowcast_checkpoint::*;

/// The most bytes of data that a target makes up for one file.
pub const MAX_DATA: usize = 1 << 15;

/// One thread, so that a run is repeatable.
pub fn control() -> Control {
    Control::new().threads(NonZeroUsize::new(1))
}

/// Writes a safetensors file whose data is `filler` repeated.
pub fn write_safetensors(path: &Path, header: &[u8], filler: &[u8], length: usize) -> Vec<u8> {
    let mut file = [&(header.len() as u64).to_le_bytes(), header].concat();
    file.extend(filler.iter().chain(&[0x38]).cycle().take(length));
    fs::write(path, &file).unwrap();
    file
}

/// Runs every verb on `input`. Any may refuse it, but what one writes must read back, and a refusal
/// must leave nothing. Returns the first verb's success: a cast to `output`, which stays.
pub fn run_verbs(input: &Path, output: &Path, choice: usize) -> bool {
    if inspect_values(input, &control()).is_err() && inspect(input).is_err() {
        return false;
    }
    let scheme = QuantizeOptions::SCHEMES[choice % QuantizeOptions::SCHEMES.len()];
    let scratch = tempfile::tempdir().unwrap();
    let [quantized, decoded] = ["quantized", "decoded"].map(|name| scratch.path().join(name));
    let quantize = Plan::quantize(input, Output::new(&quantized), &QuantizeOptions::new(scheme));
    if execute(quantize, &quantized) {
        compare(input, &quantized, &control()).expect("a quantized copy compares with its source");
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
