//! The flags, values and words of JSON that release 0.2 added to the command.

use std::collections::BTreeSet;

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::layouts::{bytes, model, scale};
use crate::support::Sandbox;

const ENGINES: &str = "--for transformers vllm mlx comfyui";
const MIXES: &str = "q2_k q2_k_s q3_k_s q3_k_m q3_k_l iq4_xs iq4_nl mxfp4_moe q4_0 q4_1 q4_k_s q4_k_m \
                     q5_0 q5_1 q5_k_s q5_k_m q6_k q8_0 f16 bf16 f32";

#[test]
fn flags_and_their_values() {
    const QUANTIZE: &str = "llama.cpp --layer --calibration --imatrix --activations --pure \
                            int8 affine2 affine3 affine4 affine5 affine6 affine8";
    for (verb, groups) in [
        ("cast", &[][..]),
        ("quantize", &[ENGINES, MIXES, QUANTIZE]),
        ("repack", &[ENGINES, "--threads --dry-run --force --quiet -q --json"]),
        ("dequantize", &[]),
        ("inspect", &[]),
        ("compare", &[]),
    ] {
        let help = Sandbox::new().run(&format!("{verb} --help")).0;
        let words: Vec<_> = help.split([' ', '\n', ',', ']']).collect();
        for promised in
            groups.iter().flat_map(|group| group.split(' ')).chain(["--assume-unscaled"])
        {
            assert!(words.contains(&promised), "{verb} lost {promised}");
        }
    }
}

/// The strings under `key` in a report's tensors.
fn words<'a>(tensors: &'a Value, key: &str) -> BTreeSet<&'a str> {
    tensors.as_array().unwrap().iter().map(|tensor| tensor[key].as_str().unwrap()).collect()
}

#[test]
fn names_in_any_case_and_ggmls_types() {
    let sandbox = Sandbox::with_stored("0.2/source");
    sandbox.run("quantize llama/plain out --to AFFINE4 --for MLX --dry-run");
    let quantize = |flags: &str| {
        let mut report =
            sandbox.json(&format!("quantize gguf/plain.gguf o.gguf --dry-run {flags}"));
        report["tensors"].take()
    };
    for (alias, mix) in [
        ("Q3_K", "q3_k_m"),
        ("q4_k", "q4_k_m"),
        ("q5_k", "q5_k_m"),
        ("bfloat16", "bf16"),
        ("float16", "f16"),
        ("float32", "f32"),
    ] {
        assert_eq!(quantize(&format!("--to {alias}")), quantize(&format!("--to {mix}")));
    }
    let types = "q4_0 q4_1 q5_0 q5_1 q8_0 q2_k q3_k q4_k q5_k q6_k iq4_nl iq4_xs mxfp4 nvfp4";
    for name in types.split(' ') {
        let tensors = quantize(&format!("--to q8_0 --for llama.cpp --layer *={name}"));
        let mut outputs = tensors.as_array().unwrap().iter().map(|tensor| &tensor["outputs"]);
        assert!(outputs.any(|outputs| words(outputs, "dtype") == [name].into()), "{name}");
    }
}

/// The kinds of the values that `keys` have.
fn kinds(object: &Value, keys: &str) -> Vec<std::mem::Discriminant<Value>> {
    keys.split(' ').map(|key| std::mem::discriminant(object.get(key).expect(key))).collect()
}

#[test]
fn the_new_jobs_report_as_the_others_do() {
    const REPORT: &str = "input output dry_run seconds notes input_bytes output_bytes tensors";
    const OUTCOME: &str = "max_error non_finite clipped underflowed nans";
    const TENSOR: &str = "name dtype shape bytes action reason outputs";
    let sandbox = Sandbox::with_stored("0.2/source");
    let released = sandbox.json("quantize llama/plain mxfp4 --to mxfp4");
    for (arguments, actions) in [
        ("repack mxfp4 mlx --for mlx", &["copy", "merge", "repack"][..]),
        ("quantize gguf/plain.gguf out.gguf --to q4_0", &["copy", "quantize"]),
        ("dequantize out.gguf plain.gguf", &["copy", "dequantize"]),
    ] {
        let report = sandbox.json(arguments);
        assert_eq!(kinds(&report, REPORT), kinds(&released, REPORT), "{arguments}");
        if !arguments.starts_with("repack") {
            assert_eq!(kinds(&report, OUTCOME), kinds(&released, OUTCOME), "{arguments}");
            assert!(report["sqnr_db"].is_number() || report["sqnr_db"] == "inf", "{arguments}");
        }
        for tensor in report["tensors"].as_array().unwrap() {
            assert_eq!(kinds(tensor, TENSOR), kinds(&released["tensors"][0], TENSOR));
        }
        assert!(words(&report["tensors"], "action").iter().eq(actions), "{arguments}");
    }
}

/// `stored_0_2.rs` has the layouts that are written.
#[test]
fn names_of_the_layouts_that_are_only_read() {
    for (layout, config) in [
        ("gptq", json!({"quant_method": "gptq"})),
        ("awq", json!({"quant_method": "awq"})),
        ("bitsandbytes", json!({"quant_method": "bitsandbytes"})),
        ("mistral", json!({"qformat_weight": "fp8_e4m3"})),
        ("mxfp8", json!({"quant_method": "mxfp8"})),
        ("fbgemm-fp8", json!({"quant_method": "fbgemm_fp8"})),
        ("block-fp8", json!({"quant_method": "fp8"})),
        ("modelopt", json!({"quant_algo": "FP8"})),
        ("gpt-oss", json!({"quant_method": "mxfp4"})),
        ("unsupported", json!({"quant_method": "unheard-of"})),
    ] {
        let sandbox = model(json!({"quantization_config": config}), &[scale("norm.weight", 1.0)]);
        assert_eq!(sandbox.json("inspect model")["layout"], layout);
    }
}

#[test]
fn offsets_of_schemes() {
    let offsets = |sandbox: &Sandbox, path: &str| -> BTreeSet<String> {
        let inspection = sandbox.json(&format!("inspect {path}"));
        let schemes =
            inspection["tensors"].as_array().unwrap().iter().map(|tensor| &tensor["scheme"]);
        schemes.filter_map(|scheme| Some(scheme.get("offset")?.to_string())).collect()
    };
    let stored = Sandbox::with_stored("0.2/source/llama");
    assert!(offsets(&stored, "int8").iter().eq(["null"]));
    assert!(offsets(&stored, "mlx-affine3").iter().eq([r#""added""#]));
    let tensors = [
        ("m.qweight", bytes(Dtype::I32, &[8, 1], 0)),
        ("m.qzeros", bytes(Dtype::I32, &[1, 1], 0)),
        ("m.scales", bytes(Dtype::F16, &[1, 8], 0)),
    ];
    let awq = model(json!({"quantization_config": {"quant_method": "awq"}}), &tensors);
    assert!(offsets(&awq, "model").iter().eq([r#""zero-point""#]));
}
