//! A model's folder: its config, its index, and the layouts that they and its tensors declare.
//!
//! The input has four parts, with a zero byte between them: the config; the index, or nothing for
//! a true one; a line `name dtype length...` for each tensor; and data.

#![no_main]

use std::fs;
use std::path::Path;

use libfuzzer_sys::fuzz_target;
use narrowcast_fuzz::{MAX_DATA, run_verbs, write_safetensors};
use safetensors::Dtype;
use serde_json::{Map, Value, json};

fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(4, |&byte| byte == 0);
    let [config, index, tensors, data] = [(); 4].map(|()| parts.next().unwrap_or_default());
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
        let (mut header, mut end) = (Map::new(), 0);
        for (name, dtype, shape, size) in tensors.lines().skip(first).step_by(2).filter_map(parse) {
            if size <= MAX_DATA - end && weight_map.insert(name.into(), shard.into()).is_none() {
                let entry =
                    json!({"dtype": dtype, "shape": shape, "data_offsets": [end, end + size]});
                header.insert(name.into(), entry);
                end += size;
            }
        }
        write_safetensors(&folder.join(shard), &serde_json::to_vec(&header).unwrap(), data, end);
    }
    json!({ "weight_map": weight_map })
}

fn parse(line: &str) -> Option<(&str, Dtype, Vec<usize>, usize)> {
    let mut words = line.split(' ');
    let (name, dtype): (_, Dtype) =
        (words.next()?, serde_json::from_value(words.next()?.into()).ok()?);
    let shape: Vec<usize> = words.filter_map(|word| word.parse().ok()).collect();
    let bits = shape.iter().fold(dtype.bitsize(), |bits, &length| bits.saturating_mul(length));
    Some((name, dtype, shape, bits / 8))
}

fn without_dtypes(config: Value) -> Value {
    let Value::Object(members) = config else { return config };
    let others = members.into_iter().filter(|(key, _)| !matches!(&**key, "dtype" | "torch_dtype"));
    others.map(|(key, value)| (key, without_dtypes(value))).collect()
}
