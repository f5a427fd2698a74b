//! A model's folder: its config, its index, and what each engine's rules make of its tensors.
//!
//! The input has four parts, with a zero byte between them: the config; the index, or nothing for
//! a true one; a listing of tensors; and their filler.

#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::fuzz_target;
use narrowcast_fuzz::{run_verbs, split, write_listing};
use serde_json::{Map, Value, json};

fuzz_target!(|bytes: &[u8]| {
    let [config, index, tensors, data] = split(bytes);
    let scratch = tempfile::tempdir().unwrap();
    let [input, output] = ["input", "output"].map(|name| scratch.path().join(name));
    fs::create_dir(&input).unwrap();

    let true_index = write_shards(&input, &String::from_utf8_lossy(tensors), data).to_string();
    let index = if index.is_empty() { true_index.as_bytes() } else { index };
    fs::write(input.join("model.safetensors.index.json"), index).unwrap();
    if !config.is_empty() {
        fs::write(input.join("config.json"), config).unwrap();
    }

    if run_verbs(&input, &output, data.len())
        && let Ok(before) = serde_json::from_slice(config)
    {
        let after = serde_json::from_slice(&fs::read(output.join("config.json")).unwrap()).unwrap();
        assert_eq!(without_dtypes(before), without_dtypes(after));
    }
});

/// Deals the tensors out to the shards `a` and `b`, and returns their index.
fn write_shards(folder: &Path, tensors: &str, data: &[u8]) -> Value {
    let mut weight_map = Map::new();
    for (first, shard) in ["a", "b"].into_iter().enumerate() {
        let names =
            write_listing(&folder.join(shard), tensors.lines().skip(first).step_by(2), data);
        weight_map.extend(names.into_iter().map(|name| (name.into(), shard.into())));
    }
    json!({ "weight_map": weight_map })
}

fn without_dtypes(config: Value) -> Value {
    let Value::Object(members) = config else { return config };
    let others = members.into_iter().filter(|(key, _)| !matches!(&**key, "dtype" | "torch_dtype"));
    others.map(|(key, value)| (key, without_dtypes(value))).collect()
}
