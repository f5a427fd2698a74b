//! GGUF files and both formats of the imatrix. The input is read as it is, and then with data after
//! it, because a fuzzer would rarely make a file as long as its header says.

#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::fuzz_target;
use narrowcast_checkpoint::*;
use narrowcast_fuzz::{MAX_DATA, control, execute};

fuzz_target!(|bytes: &[u8]| {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch.path();
    let input = folder.join("input.gguf");
    fs::write(&input, bytes).unwrap();
    let _ = inspect(&input);

    fs::write(&input, [bytes, &[0x38; MAX_DATA]].concat()).unwrap();
    let options = GgufQuantizeOptions::new(GgufMix::ALL[bytes.len() % GgufMix::ALL.len()]);
    if inspect(&input).is_ok() {
        check_model(&input, folder, &options);
    }

    if !bytes.starts_with(b"GGUF") {
        fs::write(&input, bytes).unwrap();
    }
    let [model, output] = ["model.gguf", "calibrated.gguf"].map(|name| folder.join(name));
    fs::write(&model, two_experts()).unwrap();
    let options = options.calibration(Some(input));
    execute(Plan::quantize_gguf(&model, Output::new(&output), &options), &output);
});

fn check_model(input: &Path, folder: &Path, options: &GgufQuantizeOptions) {
    let is_decoded = inspect_values(input, &control()).is_ok();
    let quantize =
        |from: &Path, to: &Path| execute(Plan::quantize_gguf(from, Output::new(to), options), to);
    let [once, twice] = ["once.gguf", "twice.gguf"].map(|name| folder.join(name));
    if quantize(input, &once) {
        assert!(quantize(&once, &twice));
        assert!(fs::read(&once).unwrap() == fs::read(&twice).unwrap(), "all is carried over");
        assert_eq!(compare(input, &once, &control()).is_ok(), is_decoded);
    }
    for output in ["decoded.gguf", "decoded.safetensors"].map(|name| folder.join(name)) {
        let plan = Plan::dequantize(input, Output::new(&output), &DequantizeOptions::new());
        if execute(plan, &output) && output.ends_with("decoded.safetensors") {
            safetensors::SafeTensors::deserialize(&fs::read(output).unwrap()).unwrap();
        }
    }
}

/// A file with the float32 tensor `x.weight` of shape [2, 2, 32].
fn two_experts() -> Vec<u8> {
    let counts = [1_u64, 0].map(u64::to_le_bytes).concat();
    let name = b"\x08\0\0\0\0\0\0\0x.weight";
    let lengths = [32_u64, 2, 2].map(u64::to_le_bytes).concat();
    let type_and_offset = [0; 12];
    let mut file =
        [&b"GGUF\x03\0\0\0"[..], &counts, name, &3_u32.to_le_bytes(), &lengths, &type_and_offset]
            .concat();
    file.resize(file.len().next_multiple_of(32), 0);
    file.extend((0..128_i16).flat_map(|index| f32::from(index - 50).to_le_bytes()));
    file
}
