//! Several schemes in one model: `--layer`, and `--keep` on a quantized input.

use serde_json::json;

use crate::quantize::{config, matrix};
use crate::support::{Sandbox, assert_contains};

/// Whether the tensors whose names have `part` in them are the same in two models.
fn agree(sandbox: &Sandbox, [a, b]: [&str; 2], part: &str) -> bool {
    let [a, b] = [a, b].map(|folder| {
        let mut tensors = sandbox.load(&format!("{folder}/model.safetensors"));
        tensors.retain(|name, _| name.contains(part));
        tensors
    });
    !a.is_empty() && a == b
}

#[test]
fn each_layer_is_as_in_a_model_of_its_scheme_alone() {
    let sandbox = Sandbox::with_sample();
    for scheme in ["nvfp4", "fp8", "int4"] {
        sandbox.run(&format!("quantize model {scheme} --to {scheme}"));
    }
    let layers = "--layer *.{o,down}_proj=fp8 --layer *.down_proj.weight=int4 --layer nothing=fp8";
    let (_, notes) = sandbox.run(&format!("quantize model mix --to nvfp4 {layers}"));
    assert_contains(&notes, &["--layer 'nothing' matches no layer"]);
    for (part, scheme) in
        [("q_proj", "nvfp4"), ("up_proj", "nvfp4"), ("o_proj", "fp8"), ("down_proj", "int4")]
    {
        assert!(agree(&sandbox, ["mix", scheme], part), "{part}");
    }

    let config = config(&sandbox, "mix");
    assert_eq!(config["format"], "mixed-precision");
    assert_eq!(config["config_groups"].as_object().unwrap().len(), 3);
    assert_eq!(config["config_groups"]["group_0"]["targets"], json!(["Linear"]));
    sandbox.run("compare model mix --min-sqnr 20");
}

#[test]
fn a_fused_group_cannot_be_split() {
    let sandbox = Sandbox::with_sample();
    sandbox.refuse(
        "quantize model out --to nvfp4 --layer *.v_proj=fp8",
        1,
        &["v_proj", "one layer", "--layer"],
    );
    sandbox.run("quantize model out --to nvfp4 --layer *.{q,k,v}_proj=fp8");
}

#[test]
fn schemes_must_be_the_engines() {
    let sandbox = Sandbox::with_sample();
    for (flags, words) in [
        ("--to affine4", &["transformers does not load affine4", "--for mlx"][..]),
        ("--to fp8 --layer *=affine4", &["does not load affine4"]),
        ("--to fp8 --for mlx", &["mlx does not load fp8", "affine4"]),
        ("--to fp8 --layer *=nf4", &["nf4", "Choose from"]),
        ("--to fp8 --layer fp8", &["'='"]),
        ("--to fp8 --layer [=int4", &["--layer"]),
        ("--to affine4 --for mlx --group-size 16", &["32, 64 or 128"]),
    ] {
        sandbox.refuse(&format!("quantize model out {flags}"), 2, words);
    }
}

#[test]
fn kept_layers_stay_quantized_where_the_engine_loads_them() {
    let sandbox = Sandbox::with_sample();
    sandbox.run("quantize model fp8 --to fp8");
    // Its fused partners stay with it.
    sandbox.run("quantize fp8 out --to nvfp4 --keep *.q_proj.weight");
    for part in ["q_proj", "k_proj", "v_proj"] {
        assert!(agree(&sandbox, ["fp8", "out"], part), "{part}");
    }
    assert!(!agree(&sandbox, ["fp8", "out"], "o_proj"));
    assert_eq!(config(&sandbox, "out")["config_groups"].as_object().unwrap().len(), 2);

    let (_, notes) = sandbox.run("quantize fp8 mlx --to mxfp4 --for mlx --keep *.o_proj.weight");
    assert_contains(&notes, &["not written quantized for mlx", "o_proj"]);
    sandbox.run("dequantize fp8 plain");
    assert!(agree(&sandbox, ["plain", "mlx"], "o_proj"));
}

#[test]
fn kept_layers_are_decoded_where_the_engine_would_fail_on_them() {
    let sandbox = Sandbox::new();
    let layers = ["model.layers.0.mlp.experts.0.w2.weight", "model.layers.0.o_proj.weight"];
    sandbox.save("in/model.safetensors", &layers.map(|name| (name, matrix(128, 128, 1.0))));
    sandbox.write("in/config.json", r#"{"model_type": "mixtral"}"#);
    sandbox.run("quantize in blocks --to fp8-block --for vllm");
    let (_, notes) = sandbox.run("quantize blocks out --to fp8 --keep *.experts.*");
    assert_contains(&notes, &["not written quantized for transformers", "experts.0.w2"]);
}

#[test]
fn a_shape_that_the_engine_does_not_take_is_named() {
    let sandbox = Sandbox::new();
    let tensors = [
        ("lm_head.weight", matrix(8, 192, 1.0)),
        ("layers.0.o_proj.weight", matrix(192, 192, 1.0)),
    ];
    sandbox.save("in.safetensors", &tensors);
    let command = "quantize in.safetensors out.safetensors --for vllm --to";
    sandbox.refuse(&format!("{command} fp8-block"), 1, &["o_proj", "its shape", "whole rows"]);
    sandbox.run(&format!("{command} fp8"));
}

#[test]
fn vllm_gets_only_the_shapes_that_its_kernels_take() {
    let sandbox = Sandbox::new();
    for (scheme, layer, [rows, columns], expected) in [
        ("int4", "down_proj", [32, 128], "quantize"),
        ("int4", "down_proj", [48, 128], "copy"),
        ("fp8-block", "down_proj", [48, 128], "quantize"),
        ("fp8-block", "down_proj", [128, 192], "copy"),
        ("fp8-block", "gate_up_proj", [256, 128], "quantize"),
        ("fp8-block", "gate_up_proj", [384, 128], "copy"),
        ("fp8-block", "qkv_proj", [384, 128], "quantize"),
        ("fp8-block", "qkv_proj", [256, 128], "copy"),
        ("fp8-block", "query_key_value", [384, 128], "copy"),
    ] {
        let name = format!("layers.0.{layer}.weight");
        let fitting = ("layers.0.o_proj.weight", matrix(128, 128, 1.0));
        sandbox.save("in.safetensors", &[(&name, matrix(rows, columns, 1.0)), fitting]);
        let command = "quantize in.safetensors out.safetensors --dry-run --for vllm --to";
        let report = sandbox.json(&format!("{command} {scheme}"));
        let tensors = report["tensors"].as_array().unwrap();
        let tensor = tensors.iter().find(|tensor| tensor["name"] == name).unwrap();
        assert_eq!(tensor["action"], expected, "{scheme}: {tensor}");
    }
}

#[test]
fn a_keep_that_names_a_layer_is_told_what_it_lacks() {
    let sandbox = Sandbox::with_sample();
    sandbox.run("quantize model fp8 --to fp8");
    for verb in ["quantize model out --to fp8", "cast model out --to f16", "dequantize fp8 out"] {
        let (_, notes) = sandbox.run(&format!("{verb} --dry-run --keep *.o_proj --keep o_proj"));
        assert_contains(
            &notes,
            &["so write '*.o_proj.weight'", "'o_proj' matches no tensor; a pattern must match"],
        );
    }
    sandbox.run("quantize model out --to fp8 --keep *.o_proj");
    assert!(agree(&sandbox, ["fp8", "out"], "o_proj"));
}

#[test]
fn a_pattern_for_a_numbered_module_names_its_list() {
    let sandbox = Sandbox::new();
    let layers = ["model.layers.0.attn.to_out.0.weight", "model.layers.0.fc1.weight"];
    sandbox.save("in/model.safetensors", &layers.map(|name| (name, matrix(32, 32, 1.0))));
    sandbox.write("in/config.json", "{}");
    sandbox.run("quantize in out --to fp8 --for vllm --keep *.to_out.*");
    // With `(0)$` it would also match `fc1`, where a loader calls that `mlp.layers.0`.
    let ignored =
        ["lm_head", "model.layers.0.attn.to_out.0", r"re:(\D*\.)?(\d+)\.(\D*\.)?(to_out\.0)$"];
    assert_eq!(config(&sandbox, "out")["ignore"], json!(ignored));
}
