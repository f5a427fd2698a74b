//! The readers of quantized layouts, and `repack`.
//!
//! The input has three parts, with a zero byte between them: the config, a listing of tensors, and
//! their filler.

#![no_main]

use std::fs;

use libfuzzer_sys::fuzz_target;
use narrowcast_checkpoint::*;
use narrowcast_fuzz::{execute, split, write_listing};

fuzz_target!(|bytes: &[u8]| {
    let [config, tensors, filler] = split(bytes);
    let scratch = tempfile::tempdir().unwrap();
    let input = scratch.path().join("input");
    fs::create_dir(&input).unwrap();
    if !config.is_empty() {
        fs::write(input.join("config.json"), config).unwrap();
    }
    let tensors = String::from_utf8_lossy(tensors);
    write_listing(&input.join("model.safetensors"), tensors.lines(), filler);

    let Ok(weights) = Weights::open(&input) else { return };
    weights.iter().for_each(check_both_ways_of_reading);
    let decoded = scratch.path().join("decoded");
    execute(Plan::dequantize(&input, Output::new(&decoded), &DequantizeOptions::new()), &decoded);
    for &engine in Engine::ALL {
        let output = scratch.path().join(engine.name());
        let plan = Plan::repack(&input, Output::new(&output), &RepackOptions::new(engine));
        if execute(plan, &output) {
            check_repacked(&weights, &Weights::open(&output).expect("the output opens"));
        }
    }
});

fn check_both_ways_of_reading(weight: &Weight) {
    let (Ok(values), Ok(blocks)) = (weight.read_values::<f32>(), weight.read_quantized()) else {
        return;
    };
    let mut both = [values, blocks.view().dequantize::<f32>()];
    for values in &mut both {
        values.retain(|value| !value.is_nan());
        if weight.is_stored_transposed() {
            values.sort_by(f32::total_cmp);
        }
    }
    assert!(both[0] == both[1], "{}", weight.info().name());
}

/// Only a tensor scale or an offset may be rounded, so other weights keep their values.
fn check_repacked(before: &Weights, after: &Weights) {
    for weight in before.iter() {
        let Ok(twin) = after.get(weight.info().name()) else { continue };
        let is_exact = |weight: &Weight| {
            weight.scheme().is_some_and(|x| !x.has_tensor_scale() && x.offset().is_none())
        };
        if is_exact(weight) && is_exact(twin) {
            let [old, new] = [weight, twin].map(|x| x.read_values::<f32>().unwrap());
            let is_same = |(a, b): (&f32, &f32)| a == b || a.is_nan() && b.is_nan();
            assert!(old.len() == new.len() && old.iter().zip(&new).all(is_same));
        }
    }
}
