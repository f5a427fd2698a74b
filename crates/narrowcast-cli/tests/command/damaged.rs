//! Damaged input gets a message that names the cause.

use serde_json::json;

use crate::folders::{set_weight_map, sharded};
use crate::support::{Sandbox, Tensor};

const CAST_FILE: &str = "cast in.safetensors out.safetensors --to f16";
const CAST_FOLDER: &str = "cast model out --to f16";

#[test]
fn something_else_in_place_of_a_file() {
    let sandbox = Sandbox::new();
    sandbox.refuse(CAST_FILE, 1, &["in.safetensors", "cannot read"]);
    let huge_header = [&100_000_001_u64.to_le_bytes()[..], b"{}"].concat();
    for (bytes, cause) in [
        (&b""[..], "empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><html>401</html>", "web page"),
        (b"PK\x03\x04archive/data.pkl", "pickle"),
        (b"\x80\x02\x8a\nl\xfc\x9cF\xf9", "pickle"),
        (b"GGUF\x03\0\0\0\0\0\0\0", "GGUF"),
        (b"Entry not found", "safetensors header"),
        (&[0; 300], "download"),
        (&huge_header, "the limit is 100000000"),
    ] {
        sandbox.write("in.safetensors", bytes);
        sandbox.refuse(CAST_FILE, 1, &["in.safetensors", cause]);
        let model = sharded();
        model.write("model/two.safetensors", bytes);
        model.refuse(CAST_FOLDER, 1, &["two.safetensors", cause]);
    }
}

#[test]
fn a_file_cut_at_any_byte() {
    let sandbox = Sandbox::new();
    sandbox.save("in.safetensors", &[("x", Tensor::f32(&[1.0; 2]))]);
    let whole = sandbox.read("in.safetensors");
    for length in 9..whole.len() {
        sandbox.write("in.safetensors", &whole[..length]);
        sandbox.refuse(CAST_FILE, 1, &["cut short"]);
    }
    sandbox.write("in.safetensors", [&whole[..], &[0]].concat());
    sandbox.refuse(CAST_FILE, 1, &["past its last tensor"]);
}

#[test]
fn headers_that_contradict_themselves() {
    let sandbox = Sandbox::new();
    let entry = |dtype: &str, shape: &str, offsets: &str| {
        format!(r#"{{"dtype":"{dtype}","shape":[{shape}],"data_offsets":[{offsets}]}}"#)
    };
    let good = entry("F32", "1", "0,4");
    for (entries, cause) in [
        (entry("F32", "2", "0,4"), "does not fill"),
        (entry("F32", "1", "4,0"), "does not fill"),
        (entry("F4", "7", "0,4"), "does not fill"),
        (entry("F32", "1", "4,8"), "starts at 4"),
        (entry("F32", "4294967296,4294967296", "0,4"), "overflows"),
        (entry("F32", "-1", "0,4"), "malformed"),
        (entry("F33", "1", "0,4"), "F33"),
        (entry("F32", &["1"; 65].join(","), "0,4"), "64"),
        (format!(r#"{good},"x":{good}"#), "twice"),
        (format!(r#"{good},"y":{good}"#), "starts at 0"),
    ] {
        sandbox.save_raw("in.safetensors", &format!(r#"{{"x":{entries}}}"#), &[0; 4]);
        sandbox.refuse(CAST_FILE, 1, &["tensor '", cause]);
    }
}

#[test]
fn an_index_that_disagrees_with_its_shards() {
    let sandbox = sharded();
    sandbox.save("outside.safetensors", &[("a", Tensor::f32(&[1.0]))]);
    let outside = sandbox.path("outside.safetensors");
    for (weight_map, cause) in [
        (
            json!({"a": "one.safetensors", "b": "three.safetensors"}),
            "three.safetensors: this shard is missing",
        ),
        (json!({"a": "one.safetensors", "c": "one.safetensors"}), "'c': the index lists it"),
        (
            json!({"a": "two.safetensors", "b": "one.safetensors"}),
            "'a': the index does not list it",
        ),
        (json!({"a": "../outside.safetensors"}), "not inside"),
        (json!({"a": "x/../../outside.safetensors"}), "not inside"),
        (json!({"a": "..\\outside.safetensors"}), "not inside"),
        (json!({"a": outside}), "not inside"),
        (json!({"a": 1}), "malformed"),
        (json!(null), "no \"weight_map\""),
    ] {
        set_weight_map(&sandbox, weight_map);
        sandbox.refuse(CAST_FOLDER, 1, &[cause]);
    }
}

#[test]
fn folders_without_a_usable_model() {
    let sandbox = Sandbox::new();
    sandbox.write("model/snapshots/0a1b/config.json", "{}");
    sandbox.refuse(CAST_FOLDER, 1, &["no safetensors file", "download cache"]);
    sandbox.write("model/pytorch_model.bin", "");
    sandbox.refuse(CAST_FOLDER, 1, &["no safetensors file", "pytorch_model.bin"]);
    sandbox.write("model/model.safetensors.crdownload", "");
    sandbox.refuse(CAST_FOLDER, 1, &["model.safetensors.crdownload", "Let the download finish"]);
    sandbox.save("model/model-00001-of-00002.safetensors", &[]);
    sandbox.refuse(CAST_FOLDER, 1, &["no index"]);
    sandbox.save("model/model.safetensors", &[]);
    sandbox.write("model/config.json", "{\"a\": 1,");
    sandbox.refuse(CAST_FOLDER, 1, &["config.json", "not a JSON object"]);
}

#[test]
#[cfg(unix)]
fn a_link_into_a_cache_that_has_been_emptied() {
    let sandbox = sharded();
    std::fs::remove_file(sandbox.path("model/two.safetensors")).unwrap();
    std::os::unix::fs::symlink("../blobs/0a1b", sandbox.path("model/two.safetensors")).unwrap();
    sandbox.refuse(
        CAST_FOLDER,
        1,
        &["two.safetensors", "a link to ../blobs/0a1b, which is missing"],
    );
}
