//! What could change a value must be explained, and ordinary files must still pass.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::layouts::{bytes, fp8, model, scale};
use crate::quantize::{SCHEMES, matrix};
use crate::support::{Sandbox, Tensor, assert_contains};

fn declared(config: Value) -> Value {
    json!({ "quantization_config": config })
}

pub(crate) fn nvfp4() -> Vec<(&'static str, Tensor)> {
    vec![
        ("m.weight", bytes(Dtype::U8, &[2, 16], 0x22)),
        ("m.weight_scale", bytes(Dtype::F8_E4M3, &[2, 2], 0x38)),
        scale("m.weight_scale_2", 1.0),
    ]
}

#[test]
fn codes_with_a_neighbour_that_could_scale_them() {
    let codes = |name, dtype| (name, bytes(dtype, &[2, 32], 0x38));
    for (codes, neighbour) in [
        (fp8(), "m.alpha"),
        (fp8(), "m.s"),
        (fp8(), "m.output_scale"),
        (fp8(), "m.row_norms"),
        (fp8(), "m.scales"),
        (fp8(), "m.weight_exponent"),
        (fp8(), "m.weight.factor"),
        (fp8(), "m.weight_quantizer._amax"),
        (fp8(), "m.quantizer.scale"),
        (fp8(), "m_scale"),
        (fp8(), "scales.m.weight"),
        (codes("weight", Dtype::F8_E5M2), "factor"),
        (codes("m.weight", Dtype::F4), "m.scale"),
        (codes("m.weight", Dtype::I8), "m.step"),
        (codes("m.weight", Dtype::U8), "m.lut"),
        (codes("m.weight", Dtype::I32), "m.scales"),
        (codes("m.packed", Dtype::I16), "m.zeros"),
        (codes("experts.up_proj", Dtype::F8_E4M3), "experts.up_proj_scale"),
        (codes("experts.up_proj", Dtype::F8_E4M3), "experts.up_proj_s"),
        (codes("experts.w13_weight", Dtype::F8_E4M3), "experts.w13_scale"),
        (codes("m.data", Dtype::U8), "m.absmax"),
    ] {
        let words = [neighbour, codes.0, "unknown layout"];
        let others = [codes, scale(neighbour, 0.5), ("n.weight", matrix(2, 32, 1.0))];
        model(json!({}), &others).refuse_to_read("model", &words);
    }
    for shape in [[2, 2], [2, 1], [1, 1]] {
        let grid = ("m.scale", bytes(Dtype::F8_E4M3, &shape, 0x30));
        model(json!({}), &[fp8(), grid]).refuse_to_read("model", &["m.scale"]);
    }
}

#[test]
fn one_float_for_each_row_or_column_is_a_scale_under_any_name() {
    for (codes, neighbour) in [
        ("m.kernel", "m.alpha"),
        ("m.w", "m.s"),
        ("m.matrix", "m.s"),
        ("m.linear.weight", "m.scale"),
        ("m.weight", "m.scale.weight"),
        ("m.weight", "m.q.factor"),
    ] {
        for shape in [[2, 1], [1, 32]] {
            let tensors = [(codes, fp8().1), (neighbour, bytes(Dtype::F32, &shape, 0x3C))];
            model(json!({}), &tensors).refuse_to_read("model", &[neighbour, codes]);
        }
    }
}

#[test]
fn what_cast_writes_is_read_back_or_noted() {
    let ones = |shape: &[usize]| Tensor {
        shape: shape.into(),
        ..Tensor::f32(&vec![1.0; shape.iter().product()])
    };
    let codec = json!({"quantization": {"codebook_size": 1024, "commitment_weight": 0.25}});
    for (config, neighbour, flags, is_ambiguous) in [
        (json!({}), ("m.step", bytes(Dtype::I64, &[], 0)), "e4m3", false),
        (json!({}), ("m.gate.weight", ones(&[1, 32])), "e4m3 --keep *.gate.*", false),
        (codec, ("m.bias", ones(&[2])), "e4m3", false),
        (json!({"quantization": {"bits": 10}}), ("m.bias", ones(&[2])), "e4m3", true),
        (json!({}), ("m.alpha", ones(&[1])), "e4m3 --keep *.alpha", true),
        (json!({}), ("m.head.scale", ones(&[2, 4])), "e4m3", true),
    ] {
        let sandbox = model(config, &[("m.weight", ones(&[2, 32])), neighbour]);
        let notes = sandbox.run(&format!("cast model narrow --to {flags}")).1;
        assert_eq!(notes.contains("--assume-unscaled"), is_ambiguous, "{notes}");
        if is_ambiguous {
            sandbox.refuse_to_read("narrow", &["narrow", "add --assume-unscaled"]);
        }
        let flag = if is_ambiguous { " --assume-unscaled" } else { "" };
        sandbox.run(&format!("cast narrow wide --to f32{flag}"));
        assert_eq!(sandbox.load("wide/model.safetensors"), sandbox.load("model/model.safetensors"));
        sandbox.run(&format!("compare model narrow --min-sqnr inf{flag}"));
        assert_eq!(sandbox.json(&format!("inspect narrow --stats{flag}"))["layout"], "plain");
        sandbox.run(&format!("quantize narrow quantized --to mxfp8{flag}"));
        sandbox.run("compare model quantized --min-sqnr inf");
    }
}

#[test]
fn unscaled_neither_skips_known_scales_nor_admits_an_unread_layout() {
    let sandbox = model(json!({}), &[fp8(), scale("m.weight_scale_inv", 2.0)]);
    sandbox.refuse("cast model out --to f32 --assume-unscaled", 1, &["dequantize"]);
    sandbox.run("dequantize model out --to f32 --assume-unscaled");
    assert_eq!(
        sandbox.load("out/model.safetensors")["m.weight"].data,
        Tensor::f32(&[2.0; 64]).data
    );

    let swapped = json!({"quant_algo": "NVFP4", "swap_weight_nibbles": true});
    let sandbox = model(json!({ "llm_config": declared(swapped) }), &nvfp4());
    sandbox.refuse("dequantize model out --assume-unscaled", 1, &["swap_weight_nibbles"]);
    assert!(!sandbox.run_to_status("dequantize model out", 1).1.contains("--assume-unscaled"));
}

#[test]
fn only_the_config_that_quantize_writes_vouches_for_neighbours() {
    let weights = json!({"strategy": "tensor", "type": "float", "num_bits": 8});
    let config = json!({"quant_method": "compressed-tensors", "format": "float-quantized", "ignore": ["lm_head"],
                        "quantization_status": "compressed", "config_groups": {"group_0": {"weights": weights}}});
    let tensors = [fp8(), scale("m.weight_scale", 1.0), scale("m.smooth_scale", 2.0)];
    model(declared(config), &tensors).refuse_to_read("model", &["m.smooth_scale"]);
}

#[test]
fn a_known_layout_with_one_tensor_more() {
    let with_scale = |name| vec![fp8(), scale(name, 2.0)];
    for (config, tensors) in [
        (json!({"quant_method": "fp8"}), with_scale("m.weight_scale_inv")),
        (json!({"quant_method": "compressed-tensors"}), with_scale("m.weight_scale")),
        (json!({"qformat_weight": "fp8_e4m3"}), with_scale("m.qscale_weight")),
        (json!({"quant_algo": "NVFP4"}), nvfp4()),
    ] {
        for extra in ["m.weight_offset", "m.smooth_factor", "m.input_quantizer._pre_quant_scale"] {
            let tensors = [&tensors[..], &[scale(extra, 2.0)]].concat();
            model(declared(config.clone()), &tensors).refuse_to_read("model", &[extra]);
        }
        let tensors = [&tensors[..], &[scale("m.bias", 2.0), scale("m.input_scale", 2.0)]].concat();
        let sandbox = model(declared(config), &tensors);
        sandbox.run("dequantize model out");
        assert!(sandbox.load("out/model.safetensors").keys().eq(["m.bias", "m.weight"]));
    }
    // A config's `ignore` says that a weight has no scales, and cannot explain one.
    let ignoring = declared(json!({"quant_method": "compressed-tensors", "ignore": ["m"]}));
    model(ignoring, &with_scale("m.qscale_weight")).refuse_to_read("model", &["m.qscale_weight"]);
}

#[test]
fn a_config_key_that_could_change_the_decoding() {
    let modelopt = |key: &str, value: Value| json!({"quant_algo": "NVFP4", key: value});
    let weights = |weights: Value| json!({"quant_method": "compressed-tensors", "config_groups": {"g": {"weights": weights}}});
    for (config, word) in [
        (modelopt("swap_weight_nibbles", json!(true)), "swap_weight_nibbles"),
        (modelopt("checkpoint_weight_scale_layout", json!("swizzled")), "swizzled"),
        (modelopt("quantized_layers", json!({"m": {"transposed": 1}})), "m.transposed"),
        (modelopt("config_groups", json!({"g": {"has_zero_point": true}})), "has_zero_point"),
        (json!({"quantization": modelopt("rotation", json!("hadamard"))}), "quantization.rotation"),
        (json!({"quant_method": "fp8", "scale_fmt": "log2"}), "scale_fmt"),
        (json!({"quant_method": "fp8", "weight_block_size": 128}), "weight_block_size"),
        (json!({"quant_method": "fp8", "symmetric": false}), "symmetric"),
        (json!({"quant_method": "fp8", "scale_is_multiplier": false}), "scale_is_multiplier"),
        (json!({"quant_method": "mxfp4", "interleave": 4}), "interleave"),
        (weights(json!({"sub_block_structure": [1, 8]})), "sub_block_structure"),
        (weights(json!({"type": "codebook"})), "codebook"),
        (weights(json!({"actorder": "random"})), "actorder"),
        (weights(json!({"type": "float", "num_bits": 6})), "6 bits"),
    ] {
        model(declared(config), &nvfp4()).refuse_to_read("model", &[word]);
    }
}

#[test]
fn a_config_counts_wherever_it_lies() {
    let sound = json!({"quant_algo": "NVFP4"});
    let swapped = json!({"quant_algo": "NVFP4", "swap_weight_nibbles": true});
    let side = |name, config| (Some(name), config);
    for (file, config) in [
        (None, json!({"thinker_config": {"text_config": declared(swapped.clone())}})),
        (None, json!({"quantization_config": sound, "llm_config": declared(swapped.clone())})),
        (None, json!({"quant_config": swapped})),
        side("hf_quant_config.json", declared(sound.clone())),
        side("quantization_config.json", json!({})),
    ] {
        let sandbox = model(config, &nvfp4());
        file.iter().for_each(|name| sandbox.write(&format!("model/{name}"), swapped.to_string()));
        sandbox.refuse_to_read("model", &["swap_weight_nibbles"]);
    }
    let sandbox = model(declared(sound), &nvfp4());
    let metadata = [("quantization_config".into(), swapped.to_string())].into();
    sandbox.save_with("model/model.safetensors", &nvfp4(), Some(metadata));
    sandbox.refuse_to_read("model", &["swap_weight_nibbles"]);

    let sandbox = Sandbox::with_sample();
    sandbox.run("quantize model own --to fp8");
    sandbox.write("own/hf_quant_config.json", swapped.to_string());
    sandbox.run("compare model own --min-sqnr 30");

    // As in Python, the last of a repeated key counts.
    let sandbox = model(json!({}), &nvfp4());
    let [first, last] = [swapped, json!({"quant_algo": "NVFP4"})];
    sandbox.write(
        "model/config.json",
        format!(r#"{{"quantization_config": {first}, "quantization_config": {last}}}"#),
    );
    sandbox.run("dequantize model out");
}

/// The keys are those of DeepSeek's, Qwen's, NVIDIA's and SGLang's releases. `test_read_layouts.py`
/// has the configs that libraries write.
#[test]
fn the_keys_of_published_configs_pass() {
    let block_fp8 = vec![fp8(), scale("m.weight_scale_inv", 1.0)];
    let four_bits = json!({"dynamic": false, "num_bits": 4, "type": "float", "group_size": 16});
    for (config, tensors) in [
        (
            json!({"quant_method": "fp8", "activation_scheme": "dynamic", "fmt": "e4m3", "scale_fmt": "ue8m0",
                   "weight_block_size": [128, 128], "modules_to_not_convert": ["lm_head"]}),
            block_fp8.clone(),
        ),
        (
            json!({"quant_method": "fp8", "activation_scheme": "static", "fmt": "float8_e4m3fn",
                   "weight_block_size": null, "ignored_layers": ["lm_head"], "dequantize": false}),
            block_fp8,
        ),
        (
            json!({"quant_method": "modelopt", "quant_algo": "NVFP4", "group_size": 16, "ignore": [],
                   "swap_weight_nibbles": false, "checkpoint_weight_scale_layout": "linear", "quant_type": "NVFP4",
                   "kv_cache_scheme": {"dynamic": false, "num_bits": 8, "type": "float"},
                   "config_groups": {"group_0": {"targets": ["Linear"], "weights": four_bits, "input_activations": four_bits}}}),
            nvfp4(),
        ),
        (
            json!({"producer": {"name": "modelopt", "version": "0.41.0"},
                   "quantization": {"quant_algo": "MIXED_PRECISION", "kv_cache_quant_algo": "FP8", "exclude_modules": ["lm_head"],
                                    "quantized_layers": {"m": {"quant_algo": "NVFP4", "group_size": 16}, "n": {"quant_algo": "FP8"}}}}),
            nvfp4(),
        ),
    ] {
        let sandbox = model(declared(config), &tensors);
        sandbox.run("dequantize model out --to f32");
        assert_eq!(
            sandbox.load("out/model.safetensors")["m.weight"].data,
            Tensor::f32(&[1.0; 64]).data
        );
    }
}

/// Parameters of real models, beside matrices.
fn ordinary() -> Vec<(&'static str, Tensor)> {
    let vector = |name| (name, Tensor::f32(&[0.5; 32]));
    let layer = |name| (name, matrix(32, 32, 1.0));
    vec![
        layer("l.0.proj.weight"),
        vector("l.0.proj.bias"),
        vector("l.0.proj.layer_scale"),
        vector("l.0.layer_scale_1"),
        vector("l.0.layer_scale.lambda1"),
        layer("l.0.scale_proj.weight"),
        layer("l.0.gate.weight"),
        vector("l.0.gate.e_score_correction_bias"),
        ("l.0.gate.tid2eid", bytes(Dtype::I32, &[4, 2], 0)),
        layer("l.0.router.proj.weight"),
        vector("l.0.router.scale"),
        vector("l.0.router.per_expert_scale"),
        vector("l.0.query_norm.scale"),
        layer("l.0.attn_hc.fn"),
        vector("l.0.attn_hc.scale"),
        layer("l.0.mixer.A_log"),
        vector("l.0.mixer.D"),
        layer("l.0.attn.in_proj_weight"),
        vector("l.0.attn.in_proj_bias"),
        scale("l.0.attn.logit_scale", 2.0),
        scale("l.0.self_attn.q_scale", 2.0),
        ("l.0.attn.bias", bytes(Dtype::U8, &[1, 4, 4], 1)),
        ("l.0.attn.relative_position_index", bytes(Dtype::I64, &[4, 4], 0)),
        vector("l.0.bn.weight"),
        vector("l.0.bn.running_var"),
        ("l.0.bn.num_batches_tracked", bytes(Dtype::I64, &[], 0)),
        layer("l.0.scale_shift_table"),
        layer("text_projection"),
        scale("logit_scale", 2.0),
    ]
}

#[test]
fn ordinary_parameters_pass_in_any_type() {
    let sandbox = model(json!({"quantization": {"levels": [8, 8]}}), &ordinary());
    sandbox.write("model/params.json", "[]");
    for flags in ["f32", "e4m3", "e5m2 --keep *scale* --keep *bias --keep *.D --keep *running*"] {
        sandbox.run(&format!("cast model narrow --to {flags} --force"));
        assert_eq!(sandbox.json("inspect narrow --stats")["layout"], "plain");
        sandbox.run("cast narrow wide --to bf16 --force");
        sandbox.run("quantize narrow quantized --to int4 --force");
        sandbox.run("dequantize quantized decoded --force");
        // This fails if a tensor is missing.
        sandbox.run("compare model decoded --min-sqnr 15");
    }
}

#[test]
fn any_parameter_passes_where_narrowcast_converted_the_weight() {
    let sandbox = Sandbox::new();
    let tensors = [
        ("m.weight", matrix(2, 32, 1.0)),
        scale("m.scale", 0.5),
        scale("m.output_scale", 0.5),
        scale("m.gain", 2.0),
    ];
    sandbox.save("in.safetensors", &tensors);
    for verb in ["cast in.safetensors out --to e4m3", "quantize in.safetensors out --to fp8"] {
        sandbox.run(&format!("{verb} --force"));
        sandbox.run("compare in.safetensors out --min-sqnr 25");
    }
    sandbox.save("in.safetensors", &[&tensors[..], &[scale("m.weight_gain", 2.0)]].concat());
    for scheme in SCHEMES {
        sandbox.run(&format!("quantize in.safetensors out --to {scheme} --force"));
        sandbox.run("compare in.safetensors out --min-sqnr 15");
    }
    // The config that vouched for them is gone.
    sandbox.run("dequantize out kept --keep m.weight");
    assert_contains(&sandbox.run_to_status("dequantize kept decoded", 1).1, &["--assume-unscaled"]);
    sandbox.run("dequantize kept decoded --assume-unscaled");
    sandbox.run("compare in.safetensors decoded --min-sqnr 15");
}
