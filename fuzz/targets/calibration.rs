//! Calibration files, and the patterns that choose layers, on a fixed model.
//!
//! The input has three parts, with a zero byte between them: a pattern of layers to keep and one of
//! layers for another scheme, a line each; a listing of the calibration's tensors; and their filler.

#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use narrowcast::Scheme;
use narrowcast_checkpoint::*;
use narrowcast_fuzz::{control, execute, quantize_options, split, write_listing};

const MODEL: &str = "\
model.layers.0.self_attn.q_proj.weight BF16 32 128
model.layers.0.self_attn.k_proj.weight BF16 32 128
model.layers.1.mlp.down_proj.weight BF16 32 128";

fuzz_target!(|bytes: &[u8]| {
    let [patterns, tensors, filler] = split(bytes);
    let scratch = tempfile::tempdir().unwrap();
    let [model, calibration, output] =
        ["model", "calibration", "output"].map(|name| scratch.path().join(name));
    fs::create_dir(&model).unwrap();
    fs::write(model.join("config.json"), r#"{"model_type": "llama"}"#).unwrap();
    write_listing(&model.join("model.safetensors"), MODEL.lines(), b"<=\xBC;\xBD>");
    write_listing(&calibration, String::from_utf8_lossy(tensors).lines(), filler);

    let mut options = quantize_options(filler.len() / 2)
        .calibration(Some(calibration))
        .activations(filler.len() % 2 == 1);
    let patterns = String::from_utf8_lossy(patterns);
    let (keep, layer) = patterns.split_once('\n').unwrap_or_default();
    if !keep.is_empty() {
        options = options.keep(keep);
    }
    if !layer.is_empty() {
        options = options.layer(layer, Scheme::MXFP8);
    }
    if execute(Plan::quantize(&model, Output::new(&output), &options), &output) {
        compare(&model, &output, &control()).expect("a quantized copy compares with its source");
    }
});
