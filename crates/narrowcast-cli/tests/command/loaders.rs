//! `quantize` writes what loads, or says why not. The tests in Python load it.

use serde_json::{Value, json};

use crate::layouts::model;
use crate::quantize::{SCHEMES, matrix};
use crate::support::{Sandbox, assert_contains};

#[test]
fn adapters_are_refused() {
    let sandbox = Sandbox::new();
    let layers = |names: &[&'static str]| -> Vec<_> {
        names.iter().map(|&name| (name, matrix(32, 32, 1.0))).collect()
    };
    for (file, names) in [
        (
            "in.safetensors",
            ["base_model.model.l.0.q.lora_A.weight", "base_model.model.l.0.q.lora_B.weight"],
        ),
        ("in.safetensors", ["lora_unet_q.lora_down.weight", "lora_unet_q.lora_up.weight"]),
        ("in.safetensors", ["l.0.q.lora_a.weight", "l.0.q.lora_b.weight"]),
        (
            "in.safetensors",
            ["l.0.q.lora_linear_layer.down.weight", "l.0.q.lora_linear_layer.up.weight"],
        ),
        ("adapter_model.safetensors", ["l.0.q.oft_R.weight", "l.0.k.oft_R.weight"]),
    ] {
        sandbox.save(file, &layers(&names));
        sandbox.refuse(&format!("quantize {file} out --to fp8"), 1, &["adapter", "cast"]);
        sandbox.run(&format!("cast {file} half --to f16 --force"));
    }
    // Phi-4-multimodal has its adapters built in.
    sandbox.save(
        "in.safetensors",
        &layers(&["l.0.q.base_layer.weight", "l.0.q.lora_A.speech.weight"]),
    );
    sandbox.run("quantize in.safetensors out --to fp8");
}

#[test]
fn diffusers_components_are_refused() {
    let tensors = [("blocks.0.to_q.weight", matrix(2, 32, 1.0))];
    let sandbox = model(json!({"_diffusers_version": "0.30.0"}), &tensors);
    sandbox.save("diffusion_pytorch_model.safetensors", &tensors);
    for input in ["model", "model/model.safetensors", "diffusion_pytorch_model.safetensors"] {
        sandbox.refuse(
            &format!("quantize {input} out --to fp8"),
            1,
            &["diffusers", "narrowcast cast"],
        );
    }
    sandbox.run("cast model out --to e4m3");
}

#[test]
fn mx_and_nvfp4_models_become_bfloat16() {
    for config in [
        json!({"model_type": "llama", "dtype": "float16"}),
        json!({"model_type": "llama", "torch_dtype": "float32"}),
        json!({"model_type": "llava", "dtype": "bfloat16", "text_config": {"dtype": "float16"}}),
        json!({"model_type": "llama"}),
    ] {
        let sandbox = model(config.clone(), &[("l.0.q.weight", matrix(32, 128, 1.0))]);
        for scheme in SCHEMES {
            let notes = sandbox.run(&format!("quantize model out --to {scheme} --force")).1;
            let mut written: Value =
                serde_json::from_str(&sandbox.text("out/config.json")).unwrap();
            written.as_object_mut().unwrap().shift_remove("quantization_config");
            if ["mxfp8", "mxfp4", "nvfp4"].contains(&scheme) {
                let text = written.to_string();
                assert!(text.contains("bfloat16") && !text.contains("\"float"), "{text}");
                assert_contains(&notes, &["dtype becomes bfloat16"]);
            } else {
                assert_eq!(written, config);
                assert_eq!(notes, "");
            }
        }
    }
    assert_eq!(Sandbox::with_sample().run("quantize model out --to nvfp4").1, "");
}

#[test]
fn a_name_that_promises_another_container_is_refused() {
    let sandbox = Sandbox::with_sample();
    for output in ["y.gguf", "y.GGUF", "y.onnx", "y.pt", "pytorch_model.bin", "y.npz", "y.tar.gz"] {
        for input in ["model", "model/model.safetensors"] {
            sandbox.refuse(&format!("quantize {input} {output} --to fp8"), 2, &["like the input"]);
        }
    }
    sandbox.run("quantize model Llama-3.1 --to fp8");
    narrowcast_checkpoint::stored::save(sandbox.path("y.pt"), &[], None, || false).unwrap();
    assert!(sandbox.load("y.pt").is_empty());
}
