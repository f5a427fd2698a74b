//! The headers of safetensors and `.npy` files. The input is a header, then a zero byte, then data.
//! Lengths are filled in, because a fuzzer would rarely get them right.

#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::fuzz_target;
use narrowcast_checkpoint::inspect;
use narrowcast_fuzz::{MAX_DATA, repeated, run_verbs, split, write_safetensors};
use safetensors::SafeTensors;
use serde_json::Value;

fuzz_target!(|bytes: &[u8]| {
    let scratch = tempfile::tempdir().unwrap();
    let [input, output] = ["input", "output"].map(|name| scratch.path().join(name));
    fs::write(&input, bytes).unwrap();
    let _ = inspect(&input);

    let [header, data] = split(bytes);
    if header.contains(&b'\'') {
        let length = (header.len() as u16).to_le_bytes();
        fs::write(&input, [b"\x93NUMPY\x01\0", &length[..], header, data].concat()).unwrap();
        run_verbs(&input, &output, 0);
    } else {
        check_safetensors(header, data, &input, &output);
    }
});

/// Nothing is accepted, or written, that the format's own reader refuses.
fn check_safetensors(header: &[u8], data: &[u8], input: &Path, output: &Path) {
    let parsed: Value = serde_json::from_slice(header).unwrap_or_default();
    let entries = parsed.as_object().into_iter().flat_map(|entries| entries.values());
    let end = entries.filter_map(|entry| entry["data_offsets"][1].as_u64()).max().unwrap_or(0);
    let filled: Vec<_> = repeated(data, MAX_DATA.min(end as usize)).collect();
    let file = write_safetensors(input, header, &filled);
    if inspect(input).is_ok() {
        SafeTensors::deserialize(&file).unwrap();
    }
    if run_verbs(input, output, data.len()) {
        SafeTensors::deserialize(&fs::read(output).unwrap()).unwrap();
    }
}
