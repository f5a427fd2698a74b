//! Quantized checkpoints from elsewhere. The tests in Python hold each layout against its own decoder.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Sandbox, Tensor, assert_contains};

fn bytes(dtype: Dtype, shape: &[usize], byte: u8) -> Tensor {
    Tensor::new(dtype, shape, &vec![byte; shape.iter().product::<usize>() * dtype.bitsize() / 8])
}

/// Ones.
fn fp8() -> (&'static str, Tensor) {
    ("m.weight", bytes(Dtype::F8_E4M3, &[2, 32], 0x38))
}

fn scale(name: &'static str, value: f32) -> (&'static str, Tensor) {
    (name, Tensor::f32(&[value]))
}

fn model(config: Value, tensors: &[(&str, Tensor)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("model/model.safetensors", tensors);
    sandbox.write("model/config.json", config.to_string());
    sandbox
}

#[test]
fn names_alone_show_the_layout() {
    // Each nibble is 1, and each e4m3fn scale is 2.
    let nibbles = |name| (name, bytes(Dtype::U8, &[2, 16], 0x22));
    let block_scales = ("m.weight_scale", bytes(Dtype::F8_E4M3, &[2, 2], 0x40));
    for (layout, value, tensors) in [
        ("block-fp8", 4.0, vec![fp8(), scale("m.weight_scale_inv", 4.0)]),
        ("compressed-tensors", 4.0, vec![fp8(), scale("m.weight_scale", 4.0)]),
        (
            "compressed-tensors",
            0.5,
            vec![
                nibbles("m.weight_packed"),
                block_scales.clone(),
                scale("m.weight_global_scale", 4.0),
            ],
        ),
        ("modelopt", 8.0, vec![nibbles("m.weight"), block_scales, scale("m.weight_scale_2", 4.0)]),
        (
            "gpt-oss",
            4.0,
            vec![
                ("m_blocks", bytes(Dtype::U8, &[1, 2, 1, 16], 0x22)),
                ("m_scales", bytes(Dtype::U8, &[1, 2, 1], 129)),
            ],
        ),
    ] {
        let sandbox = model(json!({}), &tensors);
        let inspection = sandbox.json("inspect model");
        assert_eq!(
            (&inspection["layout"], &inspection["parameters"]),
            (&json!(layout), &json!(64))
        );
        sandbox.run("dequantize model out --to f32");
        let decoded: Vec<_> =
            sandbox.load("out/model.safetensors").into_values().map(|tensor| tensor.data).collect();
        assert_eq!(decoded, [Tensor::f32(&[value; 64]).data]);
    }
}

#[test]
fn what_would_decode_wrongly_is_refused_by_name() {
    let declared = |config: Value| json!({ "quantization_config": config });
    let method = |name: &str| declared(json!({ "quant_method": name }));
    let compressed = |key: &str, value: Value| {
        declared(json!({ "quant_method": "compressed-tensors", key: value }))
    };
    let asymmetric = json!({"g": {"weights": {"symmetric": false}}});
    for (config, extra, name) in [
        (method("gptq"), "m.other", "GPTQ"),
        (method("awq"), "m.other", "AWQ"),
        (method("hqq"), "m.other", "hqq"),
        (json!({ "text_config": method("bitsandbytes") }), "m.other", "bitsandbytes"),
        (declared(json!({"quant_algo": "W4A8_AWQ"})), "m.other", "W4A8_AWQ"),
        (
            compressed("sparsity_config", json!({"format": "sparse-24-bitmask"})),
            "m.other",
            "sparsity",
        ),
        (compressed("transform_config", json!({"config_groups": {}})), "m.other", "transforms"),
        (compressed("config_groups", asymmetric), "m.other", "zero points"),
        (compressed("format", json!("marlin-24")), "m.other", "marlin-24"),
        (json!({}), "scaled_fp8", "ComfyUI"),
        (json!({}), "m.comfy_quant", "ComfyUI"),
        (json!({}), "n.qweight", "GPTQ or AWQ"),
        (json!({}), "m.SCB", "bitsandbytes"),
        (json!({}), "m.scale", "unknown layout"),
        (json!({}), "m.weight_zero_point", "zero points"),
        (json!({}), "m.weight_g_idx", "g_idx"),
        (json!({}), "m.pre_quant_scale", "pre_quant_scale"),
    ] {
        let sandbox = model(config, &[fp8(), scale("m.weight_scale", 2.0), scale(extra, 1.0)]);
        for verb in [
            "dequantize model out",
            "quantize model out --to fp8",
            "cast model out --to f16",
            "compare model model",
        ] {
            sandbox.refuse(verb, 1, &[name]);
        }
        assert_contains(&sandbox.run("inspect model").1, &[name]);
    }
    let sandbox = Sandbox::new();
    sandbox.save_with(
        "in.safetensors",
        &[fp8()],
        Some([("_quantization_metadata".into(), "{}".into())].into()),
    );
    sandbox.refuse("dequantize in.safetensors out.safetensors", 1, &["ComfyUI"]);
}

#[test]
fn scales_that_do_not_fit_their_weight() {
    let block_fp8 =
        json!({"quantization_config": {"quant_method": "fp8", "weight_block_size": [1, 8]}});
    for (config, tensors, cause) in [
        (block_fp8.clone(), vec![fp8()], "no partner"),
        (block_fp8.clone(), vec![scale("m.weight_scale_inv", 1.0)], "no partner"),
        (
            block_fp8,
            vec![fp8(), ("m.weight_scale_inv", bytes(Dtype::F32, &[2, 2], 0))],
            "fits no block size",
        ),
        (json!({}), vec![fp8(), ("m.weight_scale", bytes(Dtype::I32, &[1], 0))], "not supported"),
        (
            json!({}),
            vec![fp8(), ("m.weight_scale", bytes(Dtype::F32, &[0], 0))],
            "fits no block size",
        ),
        (
            json!({}),
            vec![("m.weight", bytes(Dtype::F8_E4M3, &[4], 0)), scale("m.weight_scale", 1.0)],
            "not a matrix",
        ),
        (
            json!({}),
            vec![("m.weight_packed", bytes(Dtype::I32, &[2, 4], 0)), scale("m.weight_scale", 1.0)],
            "weight_shape",
        ),
        (
            json!({}),
            vec![
                ("m.weight_packed", bytes(Dtype::U8, &[1, 8], 0)),
                ("m.weight_scale", bytes(Dtype::F8_E4M3, &[1, 1], 0)),
            ],
            "global scale",
        ),
    ] {
        model(config, &tensors).refuse("dequantize model out", 1, &["tensor 'm.", cause]);
    }
    model(json!({}), &[fp8(), scale("m.weight_scale", 1e6)]).refuse(
        "dequantize model out --to f16",
        1,
        &["cannot hold", "float32"],
    );
}

#[test]
fn nothing_is_lost_silently() {
    let huge = ("m.weight", bytes(Dtype::F8_E4M3, &[2, 32], 0x7E));
    model(json!({}), &[huge, scale("m.weight_scale", 1e38)]).refuse(
        "dequantize model out",
        1,
        &["infinity"],
    );

    let parameter = ("attention.q_scale", Tensor::f32(&[1.0; 64]));
    let sandbox = model(
        json!({}),
        &[fp8(), scale("m.weight_scale", 1.0), scale("attention.k_scale", 1.0), parameter],
    );
    sandbox.run("dequantize model out");
    assert!(sandbox.load("out/model.safetensors").keys().eq(["attention.q_scale", "m.weight"]));
}

#[test]
fn the_config_loses_only_its_quantization() {
    let quantization = r#""quantization_config": {"quant_method": "fp8"}"#;
    for (before, after) in [
        (format!("{{{quantization}}}"), "{}"),
        (format!(r#"{{{quantization}, "a,{{": NaN}}"#), r#"{ "a,{": NaN}"#),
        (
            format!(r#"{{"a": [1, {{"b\\": ","}}], {quantization}, "z": 1e-05}}"#),
            r#"{"a": [1, {"b\\": ","}], "z": 1e-05}"#,
        ),
        (format!(r#"{{{0},{0},"a":1,{0},"z":2,{0}}}"#, quantization), r#"{"a":1,"z":2}"#),
        (format!("{{{}}}", vec![quantization; 100_000].join(",")), "{}"),
    ] {
        let sandbox = model(json!({}), &[fp8(), scale("m.weight_scale_inv", 1.0)]);
        sandbox.write("model/config.json", before);
        sandbox.run("dequantize model out");
        assert_eq!(sandbox.text("out/config.json"), after);
    }
}
