//! Quantized checkpoints from elsewhere. The tests in Python hold each layout against its own decoder.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::support::{Sandbox, Tensor};

pub(crate) fn bytes(dtype: Dtype, shape: &[usize], byte: u8) -> Tensor {
    Tensor::new(dtype, shape, &vec![byte; shape.iter().product::<usize>() * dtype.bitsize() / 8])
}

/// Ones.
pub(crate) fn fp8() -> (&'static str, Tensor) {
    ("m.weight", bytes(Dtype::F8_E4M3, &[2, 32], 0x38))
}

pub(crate) fn scale(name: &'static str, value: f32) -> (&'static str, Tensor) {
    (name, Tensor::f32(&[value]))
}

pub(crate) fn model(config: Value, tensors: &[(&str, Tensor)]) -> Sandbox {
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
        ("mistral", 4.0, vec![fp8(), scale("m.qscale_weight", 4.0), scale("m.qscale_act", 8.0)]),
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
    let eight_bits = declared(json!({"quant_method": "bitsandbytes", "load_in_8bit": true}));
    let asymmetric = json!({"g": {"weights": {"type": "float", "symmetric": false}}});
    for (config, extra, name) in [
        (declared(json!({"quant_method": "gptq", "format": "marlin"})), "m.other", "marlin"),
        (declared(json!({"quant_method": "gptq", "rotation": "hadamard"})), "m.other", "rotation"),
        (declared(json!({"quant_method": "awq", "version": "gemv"})), "m.other", "gemv"),
        (declared(json!({"bits": 4, "group_size": 32, "mode": "nf4"})), "m.other", "nf4"),
        (method("hqq"), "m.other", "hqq"),
        (json!({ "text_config": eight_bits }), "m.other", "bitsandbytes"),
        (declared(json!({"quant_algo": "W4A8_AWQ"})), "m.other", "W4A8_AWQ"),
        (
            compressed("sparsity_config", json!({"format": "sparse-24-bitmask"})),
            "m.other",
            "sparsity",
        ),
        (compressed("transform_config", json!({"config_groups": {}})), "m.other", "transforms"),
        (compressed("config_groups", asymmetric), "m.other", "zero points"),
        (compressed("format", json!("marlin-24")), "m.other", "marlin-24"),
        (json!({}), "m.scale_weight", "ComfyUI"),
        (json!({}), "m.comfy_quant", "m.comfy_quant"),
        (json!({}), "n.qweight", "GPTQ or AWQ"),
        (json!({}), "m.SCB", "bitsandbytes"),
        (json!({}), "m.scale", "unknown layout"),
        (json!({}), "m.weight_zero_point", "zero points"),
        (json!({}), "m.weight_g_idx", "g_idx"),
        (json!({}), "m.pre_quant_scale", "pre_quant_scale"),
    ] {
        let sandbox = model(config, &[fp8(), scale("m.weight_scale", 2.0), scale(extra, 1.0)]);
        sandbox.refuse_to_read("model", &[name]);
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

#[test]
fn mistrals_own_fp8() {
    let sandbox = Sandbox::new();
    let bf16 = |bits: u16| Tensor::new(Dtype::BF16, &[], &bits.to_le_bytes());
    let tensors = [
        ("layers.0.attention.wo.weight", fp8().1),
        ("layers.0.attention.wo.qscale_weight", bf16(0x3A00)),
        ("layers.0.attention.wo.qscale_act", bf16(0x3F00)),
        ("layers.0.attention.k_fake_quantizer.qscale_act", bf16(0x3F00)),
    ];
    sandbox.save("model/consolidated.safetensors", &tensors);
    let quantization = r#""quantization": {"qformat_weight": "fp8_e4m3", "qscheme_act": "TENSOR"}"#;
    sandbox.write("model/params.json", format!(r#"{{"dim": 32, {quantization}}}"#));
    let weight = Tensor { shape: vec![2, 32], ..Tensor::f32(&[1.0 / 2048.0; 64]) };
    sandbox.save("expected.safetensors", &[(tensors[0].0, weight)]);

    sandbox.run("dequantize model decoded --to f32");
    assert_eq!(
        sandbox.load("decoded/consolidated.safetensors"),
        sandbox.load("expected.safetensors")
    );
    sandbox.run("quantize model mxfp8 --to mxfp8");
    sandbox.run("compare expected.safetensors mxfp8 --min-sqnr inf");
    for output in ["decoded", "mxfp8"] {
        assert_eq!(sandbox.text(&format!("{output}/params.json")), r#"{"dim": 32}"#);
    }
    sandbox.refuse("cast model out --to bf16", 1, &["mistral", "dequantize"]);

    // Its repositories also hold the model for transformers, with a config of its own.
    sandbox.save("model/model.safetensors", &[fp8(), scale("m.weight_scale_inv", 2.0)]);
    sandbox.write("model/config.json", r#"{"quantization_config": {"quant_method": "fp8"}}"#);
    sandbox.run("compare expected.safetensors model/consolidated.safetensors --min-sqnr inf");
    sandbox.run("dequantize model other");
    assert_eq!(sandbox.text("other/params.json"), r#"{"dim": 32}"#);
    sandbox.write("model/params.json", r#"{"quantization": {"qformat_weight": "int8"}}"#);
    sandbox.refuse_to_read("model/consolidated.safetensors", &["qformat_weight"]);
}

#[test]
fn a_refusal_names_the_layout() {
    let declared = |config: Value| json!({ "quantization_config": config });
    let exponents = |name, dtype| (name, bytes(dtype, &[2, 1], 127));
    let layers = json!({"a": {"quant_algo": "NVFP4"}, "m": {"quant_algo": "NVFP4_AWQ"}});
    let mix = json!({"quant_algo": "MIXED_PRECISION", "quantized_layers": layers});
    let blocks = ("mlp.mlp1_weight.blocks", bytes(Dtype::U8, &[1, 2, 1, 16], 0x22));
    let packed = |dtype| ("m.weight", bytes(dtype, &[2, 16], 0x22));
    let other = || declared(json!({"quant_method": "mxfp4"}));
    for (config, tensors, name) in [
        (json!({}), [blocks, exponents("mlp.mlp1_weight.scales", Dtype::U8)], "gpt-oss"),
        (other(), [packed(Dtype::I8), exponents("m.scale", Dtype::F8_E8M0)], "no partner"),
        (other(), [packed(Dtype::U32), exponents("m.scales", Dtype::U8)], "MLX"),
        (json!({}), [packed(Dtype::U8), exponents("m.scales", Dtype::U8)], "MLX"),
        (declared(mix), [fp8(), scale("m.weight_scale", 1.0)], "NVFP4_AWQ"),
    ] {
        let sandbox = model(config, &tensors);
        sandbox.refuse_to_read("model", &[name]);
        // These are the first releases of their models.
        let advice = sandbox.run_to_status("cast model out --to bf16", 1).1;
        assert!(!advice.contains("original release") && !advice.contains("original model"));
    }
}

#[test]
fn a_config_without_quantized_weights_is_no_success() {
    let config = json!({"quantization_config": {"quant_method": "fp8"}});
    let sandbox = model(config, &[("m.weight", bytes(Dtype::BF16, &[2, 32], 0))]);
    for verb in ["dequantize model out", "cast model out --to f32"] {
        sandbox.refuse(verb, 1, &["no weight to dequantize", "remove its quantization config"]);
    }
    sandbox.write("model/config.json", "{}");
    sandbox.run("cast model out --to f32");
}

#[test]
fn every_level_of_a_config_is_updated() {
    let config = |dtype: &str, quantization: Option<Value>| {
        let mut config = json!({
            "llm_config": {"torch_dtype": dtype},
            "thinker_config": {"text_config": {"dtype": dtype, "cache": {"dtype": "int8"}}},
            "decoder": {"model_type": "bart", "dtype": dtype},
            "parts": {"vision": {"architectures": ["ViTModel"], "dtype": dtype}},
            "router": {"dtype": "float64"},
            "features": {"action": {"dtype": "float64"}},
            "codec_config": {"quantization_config": {"codebook_size": 1024}},
        });
        if let Some(quantization) = quantization {
            config["llm_config"]["quantization_config"] = quantization.clone();
            config["thinker_config"]["text_config"]["quantization_config"] = quantization;
        }
        config
    };
    let read =
        |sandbox: &Sandbox, name| serde_json::from_str::<Value>(&sandbox.text(name)).unwrap();
    // Only the config tells these blocks, for no usual ones fit.
    let quantization = json!({"quant_method": "fp8", "weight_block_size": [2, 12]});
    let scales = ("m.weight_scale_inv", Tensor { shape: vec![1, 3], ..Tensor::f32(&[1.0; 3]) });
    let sandbox = model(config("float16", Some(quantization)), &[fp8(), scales]);

    sandbox.run("dequantize model half");
    assert_eq!(sandbox.load("half/model.safetensors")["m.weight"].dtype, Dtype::F16);
    sandbox.run("dequantize model wide --to f32");
    assert_eq!(read(&sandbox, "wide/config.json"), config("float32", None));
    sandbox.run("cast wide cast --to bf16");
    assert_eq!(read(&sandbox, "cast/config.json"), config("bfloat16", None));
    sandbox.run("quantize model int4 --to int4");
    let mut written = read(&sandbox, "int4/config.json");
    let top = written.as_object_mut().unwrap().shift_remove("quantization_config").unwrap();
    assert_eq!(top["format"], "pack-quantized");
    assert_eq!(written, config("float16", None));
}

#[test]
fn a_stack_of_experts_owns_its_activation_scale() {
    let config = json!({"quant_method": "fp8", "activation_scheme": "static"});
    for name in ["experts.down_proj_activation_scale", "experts.down_proj_input_scale"] {
        let tensors = [
            ("experts.down_proj", bytes(Dtype::F8_E4M3, &[2, 4, 32], 0x38)),
            (
                "experts.down_proj_scale_inv",
                Tensor { shape: vec![2, 1, 1], ..Tensor::f32(&[2.0, 3.0]) },
            ),
            (name, Tensor::f32(&[0.5; 2])),
        ];
        let sandbox = model(json!({ "quantization_config": config }), &tensors);
        sandbox.run("dequantize model out --to f32");
        let decoded: Vec<_> =
            sandbox.load("out/model.safetensors").into_values().map(|t| t.data).collect();
        assert_eq!(decoded, [Tensor::f32(&[[2.0; 128], [3.0; 128]].concat()).data]);
        sandbox.run("dequantize model kept --keep experts.down_proj");
        assert_eq!(sandbox.load("kept/model.safetensors"), sandbox.load("model/model.safetensors"));
    }
}

#[test]
fn a_scale_that_is_no_number_is_damage() {
    let zeros = ("m.weight", bytes(Dtype::F8_E4M3, &[2, 32], 0));
    for tensors in [
        [fp8(), scale("m.weight_scale_inv", f32::NAN)],
        [zeros, scale("m.weight_scale_inv", f32::INFINITY)],
        [fp8(), ("m.weight_scale", bytes(Dtype::U8, &[2, 1], 0xFF))],
        [fp8(), ("m.weight_scale", bytes(Dtype::BF16, &[2, 1], 0xFF))],
    ] {
        model(json!({}), &tensors).refuse("dequantize model out", 1, &[tensors[1].0, "damaged"]);
    }
    let nans = ("m.weight", bytes(Dtype::F8_E4M3, &[2, 32], 0x7F));
    model(json!({}), &[nans, scale("m.weight_scale", 1.0)]).run("dequantize model out");
}

#[test]
fn no_config_outlives_its_quantization() {
    let fp8_config = json!({"quant_method": "fp8"});
    let sandbox =
        model(json!({"quant_config": fp8_config}), &[fp8(), scale("m.weight_scale_inv", 2.0)]);
    sandbox.run("dequantize model plain");
    assert_eq!(sandbox.text("plain/config.json"), "{}");
    sandbox.run("quantize model int4 --to int4");
    assert!(!sandbox.text("int4/config.json").contains("quant_config"));

    let metadata = [("quant_config".into(), fp8_config.to_string())].into();
    sandbox.save_with("in.safetensors", &[fp8(), scale("m.weight_scale_inv", 2.0)], Some(metadata));
    sandbox.run("dequantize in.safetensors out.safetensors");
    assert!(!String::from_utf8_lossy(&sandbox.read("out.safetensors")).contains("quant"));

    let nested = json!({"llm_config": {"quantization_config": fp8_config}});
    sandbox.write("plain/config.json", nested.to_string());
    assert!(sandbox.run("cast plain narrow --to e4m3").1.contains("config is dropped"));
    assert_eq!(sandbox.text("narrow/config.json"), r#"{"llm_config":{}}"#);
    sandbox.run("compare model narrow --min-sqnr inf");
}
