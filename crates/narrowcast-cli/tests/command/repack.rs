//! Codes that are carried over: by `repack`, and by `quantize` to the scheme that a weight has.

use safetensors::Dtype;
use serde_json::json;

use crate::quantize::{SCHEMES, config, matrix};
use crate::support::{Sandbox, Tensor, assert_contains};

fn bytes(count: usize, modulus: usize) -> Vec<u8> {
    (0..count).map(|index| (index * 7 % modulus) as u8).collect()
}

/// NVFP4 layers of `shape` as ModelOpt writes them, each with its tensor scale.
fn save_modelopt(sandbox: &Sandbox, [rows, columns]: [usize; 2], layers: &[(&str, f32)]) {
    let mut tensors = Vec::new();
    for &(layer, scale) in layers {
        let mut add =
            |last, tensor| tensors.push((format!("model.layers.0.{layer}.{last}"), tensor));
        add(
            "weight",
            Tensor::new(Dtype::U8, &[rows, columns / 2], &bytes(rows * columns / 2, 251)),
        );
        add(
            "weight_scale",
            Tensor::new(Dtype::F8_E4M3, &[rows, columns / 16], &bytes(rows * columns / 16, 127)),
        );
        add("weight_scale_2", Tensor::f32(&[scale]));
        add("input_scale", Tensor::f32(&[0.125]));
        add("k_scale", Tensor::f32(&[1.0]));
    }
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (&**name, tensor.clone())).collect();
    sandbox.save("in/model.safetensors", &tensors);
    sandbox.write("in/config.json", r#"{"quantization_config": {"quant_algo": "NVFP4"}}"#);
}

#[test]
fn quantizing_again_changes_nothing() {
    let sandbox = Sandbox::with_sample();
    for scheme in SCHEMES.into_iter().chain(["int8", "int4 --group-size 32"]) {
        sandbox.run(&format!("quantize model once --to {scheme} --force"));
        let name = scheme.split(' ').next().unwrap();
        for again in [
            format!("quantize once twice --to {name}"),
            "repack once twice --for transformers".into(),
        ] {
            let report = sandbox.json(&format!("{again} --force"));
            let tensors = report["tensors"].as_array().unwrap();
            assert_eq!(tensors.iter().filter(|tensor| tensor["action"] == "repack").count(), 7);
            assert!(
                sandbox.load("once/model.safetensors") == sandbox.load("twice/model.safetensors"),
                "{again}"
            );
            assert_eq!(config(&sandbox, "once"), config(&sandbox, "twice"));
        }
    }
}

#[test]
fn a_multiplier_becomes_a_divisor() {
    let sandbox = Sandbox::new();
    // Several windows of whole rows, and rows of several windows.
    for shape in [[300, 8192], [2, (1 << 20) + 64]] {
        save_modelopt(&sandbox, shape, &[("o_proj", 0.25)]);
        let (_, notes) = sandbox.run("repack in out --for vllm --force");
        assert_contains(&notes, &["are dropped: 'model.layers.0.o_proj.k_scale'\n"]);
        let [before, after] =
            ["in", "out"].map(|folder| sandbox.load(&format!("{folder}/model.safetensors")));
        let name = |last| format!("model.layers.0.o_proj.{last}");
        assert!(after[&name("weight_packed")] == before[&name("weight")]);
        assert!(after[&name("weight_scale")] == before[&name("weight_scale")]);
        assert_eq!(after[&name("weight_global_scale")], Tensor::f32(&[4.0]));
        assert_eq!(after[&name("input_global_scale")], Tensor::f32(&[8.0]));
        assert_eq!(after.len(), 4);
        let group = &config(&sandbox, "out")["config_groups"]["group_0"];
        assert_eq!(group["input_activations"]["dynamic"], json!("local"));
    }
}

#[test]
fn fused_layers_under_different_tensor_scales_are_not_for_vllm() {
    let sandbox = Sandbox::new();
    save_modelopt(&sandbox, [128, 128], &[("gate_proj", 0.25), ("up_proj", 0.5)]);
    sandbox.refuse(
        "repack in out --for vllm",
        1,
        &["different tensor scales", "narrowcast quantize"],
    );
    assert_contains(&sandbox.run("repack in out --for transformers").1, &["vLLM"]);

    sandbox.run("quantize in shared --to nvfp4 --for vllm");
    let shared = sandbox.load("shared/model.safetensors");
    let [gate, up] = ["gate", "up"]
        .map(|layer| &shared[&format!("model.layers.0.{layer}_proj.weight_global_scale")]);
    assert_eq!(gate, up);
}

#[test]
fn tiles_keep_their_scales_across_windows() {
    let sandbox = Sandbox::new();
    let codes = Tensor::new(Dtype::F8_E4M3, &[384, 5120], &bytes(384 * 5120, 127));
    let scales = matrix(3, 40, 1.0);
    sandbox.save(
        "in.safetensors",
        &[("w.weight", codes.clone()), ("w.weight_scale_inv", scales.clone())],
    );
    sandbox.run("repack in.safetensors out.safetensors --for transformers");
    let after = sandbox.load("out.safetensors");
    assert!(after["w.weight"] == codes && after["w.weight_scale"] == scales);
}

#[test]
fn what_cannot_be_carried_over_is_refused() {
    let sandbox = Sandbox::with_sample();
    sandbox.refuse("repack model out --for vllm", 1, &["nothing to repack", "narrowcast quantize"]);
    for (scheme, cause) in [("fp8", "which mlx does not load"), ("nvfp4", "its tensor scale")] {
        sandbox.run(&format!("quantize model {scheme} --to {scheme}"));
        sandbox.refuse(
            &format!("repack {scheme} out --for mlx"),
            1,
            &[cause, "narrowcast quantize", "--for mlx"],
        );
        sandbox.run(&format!("quantize {scheme} {scheme}-mlx --for mlx --to affine8"));
    }

    let codes = Tensor::new(Dtype::F8_E4M3, &[2, 8], &[1; 16]);
    let scales = Tensor { shape: vec![2, 1], ..Tensor::f32(&[1.0, f32::NAN]) };
    sandbox.save("nan.safetensors", &[("w.weight", codes), ("w.weight_scale", scales)]);
    sandbox.refuse("repack nan.safetensors out.safetensors --for vllm", 1, &["not finite"]);
}

#[test]
fn block_scales_that_marlin_reads_as_zero_are_not_carried_over() {
    let sandbox = Sandbox::new();
    let name = "model.layers.0.mlp.up_proj.weight";
    sandbox.save("model/model.safetensors", &[(name, matrix(64, 64, 0.02))]);
    sandbox.write("model/config.json", r#"{"model_type": "llama"}"#);
    sandbox.run("quantize model mlx --to nvfp4 --for mlx");
    sandbox.refuse("repack mlx out --for vllm", 1, &["tensor scale", "narrowcast quantize"]);
    sandbox.run("quantize mlx out --to nvfp4 --for vllm");
    let scales = &sandbox.load("out/model.safetensors")["model.layers.0.mlp.up_proj.weight_scale"];
    // The code of 2^-6.
    assert!(scales.data.iter().all(|&code| code >= 8));
}

#[test]
fn activations_stay_quantized() {
    let sandbox = Sandbox::with_sample();
    sandbox.run("quantize model w4a4 --to mxfp4 --activations");
    sandbox.run("repack w4a4 out --for vllm");
    assert_eq!(
        config(&sandbox, "out")["config_groups"]["group_0"]["input_activations"]["num_bits"],
        4
    );
}

#[test]
fn a_model_that_was_arranged_for_mlx_is_for_no_other_engine() {
    let sandbox = Sandbox::new();
    let expert = "model.layers.0.block_sparse_moe.experts.0.w2.weight";
    sandbox.save("in/model.safetensors", &[(expert, matrix(64, 64, 1.0))]);
    sandbox.write("in/config.json", r#"{"model_type": "mixtral"}"#);
    sandbox.run("quantize in mlx --to mxfp4 --for mlx");
    sandbox.refuse("repack mlx out --for vllm", 1, &["only mlx-lm", "switch_mlp"]);
    sandbox.run("quantize mlx out --to affine4 --for mlx");
}

#[test]
fn mlx_gets_no_tensor_that_its_model_lacks() {
    let sandbox = Sandbox::new();
    let halves = |shape: &[usize], bits: u16| {
        Tensor::new(Dtype::F16, shape, &bits.to_le_bytes().repeat(shape.iter().product()))
    };
    let mut tensors =
        vec![("model.norm.weight".to_owned(), Tensor::new(Dtype::BF16, &[1], &[0; 2]))];
    for (layer, bias) in [("q_proj", 0x3C00), ("o_proj", 0)] {
        let mut add = |last, tensor| {
            tensors.push((format!("model.layers.0.self_attn.{layer}.{last}"), tensor))
        };
        add("qweight", Tensor::new(Dtype::I32, &[8, 8], &bytes(256, 251)));
        add("qzeros", Tensor::new(Dtype::I32, &[1, 1], &[0x77; 4]));
        add("scales", halves(&[1, 8], 0x3C00));
        add("bias", halves(&[8], bias));
    }
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (&**name, tensor.clone())).collect();
    sandbox.save("gptq/model.safetensors", &tensors);
    let gptq = json!({"quant_method": "gptq", "bits": 4, "group_size": 64, "hyb_act": false, "pack_impl": "cpu"});
    sandbox.write(
        "gptq/config.json",
        json!({"model_type": "qwen2", "quantization_config": gptq}).to_string(),
    );
    assert_contains(&sandbox.run("repack gptq out --for mlx").1, &["compute in float32"]);
    let names = sandbox.load("out/model.safetensors").into_keys();
    assert!(
        names.filter(|name| name.ends_with(".bias")).eq(["model.layers.0.self_attn.q_proj.bias"])
    );

    let weight = [
        ("k_proj.weight", Tensor::new(Dtype::F8_E4M3, &[2, 8], &[1; 16])),
        ("k_proj.weight_scale", Tensor::f32(&[1.0])),
        ("k_proj.k_bias", Tensor::f32(&[1.0; 2])),
    ];
    sandbox.save("modelopt/model.safetensors", &weight);
    sandbox.write("modelopt/config.json", r#"{"quantization_config": {"quant_algo": "FP8"}}"#);
    sandbox.run("dequantize modelopt plain");
    assert!(sandbox.load("plain/model.safetensors").into_keys().eq(["k_proj.weight"]));
}

#[test]
fn a_kept_layer_of_comfyuis_oldest_form_can_still_be_read() {
    let sandbox = Sandbox::new();
    let tensors = [
        ("scaled_fp8", Tensor::new(Dtype::F8_E4M3, &[2], &[0; 2])),
        ("a.weight", Tensor::new(Dtype::F8_E4M3, &[2, 8], &[1; 16])),
        ("a.scale_weight", Tensor::f32(&[3.0])),
    ];
    sandbox.save("in.safetensors", &tensors);
    sandbox.run("dequantize in.safetensors out.safetensors --keep a.*");
    assert_eq!(sandbox.json("compare in.safetensors out.safetensors")["max_error"], 0.0);
}

#[test]
fn only_what_the_output_lacks_is_reported_as_dropped() {
    let sandbox = Sandbox::new();
    save_modelopt(&sandbox, [32, 64], &[("o_proj", 0.25)]);
    let report = sandbox.json("repack in out --for vllm");
    assert_eq!(report.get("sqnr_db"), None, "nothing was measured");
    for tensor in report["tensors"].as_array().unwrap() {
        let expected = match tensor["name"].as_str().unwrap().rsplit('.').next().unwrap() {
            "weight" => "repack",
            "k_scale" => "drop",
            _ => "merge",
        };
        assert_eq!(tensor["action"], expected, "{tensor}");
    }
    let (summary, _) = sandbox.run("repack in out --for vllm --force");
    assert_contains(&summary, &["1 repacked, 3 merged into others, 0 unchanged, 1 dropped"]);
    // The codes are new, and so are their scales.
    assert_contains(
        &sandbox.run("quantize in fp8 --to fp8").0,
        &["1 quantized, 0 unchanged, 4 dropped"],
    );
}

#[test]
fn a_note_names_the_dropped_input_scale_of_a_stack() {
    let sandbox = Sandbox::new();
    let stack = Tensor::new(Dtype::F8_E4M3, &[2, 8, 8], &bytes(128, 127));
    let tensors = [
        ("layers.0.experts.up", stack),
        ("layers.0.experts.up_weight_scale", Tensor::f32(&[2.0])),
        ("layers.0.experts.up_input_scale", Tensor::f32(&[3.0])),
        ("layers.0.o_proj.weight", matrix(8, 8, 1.0)),
    ];
    sandbox.save("in/model.safetensors", &tensors);
    sandbox.write("in/config.json", r#"{"quantization_config": {"quant_algo": "FP8"}}"#);
    let (_, notes) = sandbox.run("quantize in out --to fp8");
    assert_contains(&notes, &["are dropped: 'layers.0.experts.up_input_scale'"]);
}

#[test]
fn a_plain_tensor_that_is_only_rearranged_is_not_called_dequantized() {
    let sandbox = Sandbox::new();
    let layers = ["h.0.attn.c_proj.weight", "h.0.mlp.c_proj.weight"];
    sandbox.save("in/model.safetensors", &layers.map(|name| (name, matrix(64, 64, 1.0))));
    sandbox.write("in/config.json", r#"{"model_type": "gpt2", "n_ctx": 8}"#);
    let (summary, _) = sandbox.run("quantize in out --for mlx --to affine4 --keep *.mlp.*");
    assert_contains(&summary, &["1 converted, 1 quantized, 0 unchanged\n"]);
}

#[test]
fn the_summary_of_a_repack_shows_the_loss_of_a_weight_that_it_decodes() {
    let sandbox = Sandbox::new();
    // A router is loaded only plain, and bfloat16 cannot hold these multiples of 0.3.
    save_modelopt(&sandbox, [32, 64], &[("o_proj", 0.25), ("mlp.gate", 0.3)]);
    let (summary, _) = sandbox.run("repack in out --for vllm");
    assert_contains(&summary, &["Worst", "dB  model.layers.0.mlp.gate.weight"]);
    assert!(!summary.contains("SQNR"), "{summary}");
}
