//! Models as folders: shards, the index, the config and the other files.

use safetensors::Dtype;
use serde_json::{Value, json};

use crate::layouts::{bytes, model};
use crate::support::{Sandbox, Tensor, assert_contains};

const INDEX: &str = "model.safetensors.index.json";

pub(crate) fn sharded() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("model/one.safetensors", &[("a", Tensor::f32(&[1.0; 6]))]);
    sandbox.save("model/two.safetensors", &[("b", Tensor::f32(&[2.0; 4]))]);
    set_weight_map(&sandbox, json!({"a": "one.safetensors", "b": "two.safetensors"}));
    sandbox
}

pub(crate) fn set_weight_map(sandbox: &Sandbox, weight_map: Value) {
    let index =
        json!({"metadata": {"total_parameters": 10, "total_size": 40}, "weight_map": weight_map});
    sandbox.write(&format!("model/{INDEX}"), index.to_string());
}

#[test]
fn shards_and_index_by_folder_or_by_index() {
    let sandbox = sharded();
    let index = format!("model/{INDEX}");
    for (input, output, folder) in
        [("model", "a", "a"), (&index, "b", "b"), (&index, &format!("c/{INDEX}"), "c")]
    {
        sandbox.run(&format!("cast {input} {output} --to f16"));
        assert_eq!(sandbox.list(folder), [INDEX, "one.safetensors", "two.safetensors"]);
        assert_eq!(
            sandbox.load(&format!("{folder}/two.safetensors"))["b"],
            Tensor::new(Dtype::F16, &[4], &[0, 0x40].repeat(4))
        );
        assert_eq!(
            serde_json::from_slice::<Value>(&sandbox.read(&format!("{folder}/{INDEX}"))).unwrap(),
            json!({"metadata": {"total_parameters": 10, "total_size": 20},
                   "weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})
        );
    }
}

#[test]
fn side_files_come_along_and_other_weights_stay() {
    let sandbox = Sandbox::with_sample();
    let staying = [
        "pytorch_model.bin",
        "pytorch_model.bin.index.json",
        "onnx/model.onnx",
        "x.GGUF",
        ".git/HEAD",
        ".cache/huggingface/.gitignore",
    ];
    let coming = ["tokenizer.json", "1_Pooling/config.json", ".gitattributes"];
    staying.iter().chain(&coming).for_each(|name| sandbox.write(&format!("model/{name}"), name));

    let (_, notes) = sandbox.run("cast model out --to f16");
    assert_contains(&notes, &["pytorch_model.bin", "model.onnx", "x.GGUF", ".git"]);
    assert!(!notes.contains(".cache"), "{notes}");
    assert_eq!(
        sandbox.list("out"),
        [".gitattributes", "1_Pooling", "config.json", "model.safetensors", "tokenizer.json"]
    );
    coming.iter().for_each(|name| assert_eq!(sandbox.text(&format!("out/{name}")), *name));
}

#[test]
fn only_the_dtype_of_a_config_changes() {
    let sandbox = Sandbox::with_sample();
    let config = |dtype: &str| {
        format!(
            "{{\r\n \"z\": 1e-05, \"limit\": [0.0, Infinity, -Infinity, NaN], \"note\": \"NaN \\\" é\",\r\n \
             \"torch_dtype\": \"{dtype}\", \"text_config\": {{\"dtype\": \"{dtype}\"}},\r\n \
             \"big\": 123456789012345678901234567890, \"other\": {{\"dtype\": \"int8\"}}\r\n}}\r\n"
        )
    };
    sandbox.write("model/config.json", format!("\u{FEFF}{}", config("bfloat16")));
    for (to, dtype) in [("half", "float16"), ("tf32", "float32"), ("e4m3", "bfloat16")] {
        sandbox.run(&format!("cast model {to} --to {to}"));
        assert_eq!(sandbox.text(&format!("{to}/config.json")), config(dtype));
    }
}

#[test]
fn a_config_without_a_dtype_gets_the_one_that_narrow_tensors_cannot_show() {
    let sandbox = Sandbox::with_sample();
    sandbox.run("cast model half --to f16");
    for (config, to, dtype) in [
        (r#"{"model_type": "llama"}"#, "e4m3", Some("float16")),
        (r#"{"model_type": "llama", "dtype": null}"#, "e5m2", Some("float16")),
        (r#"{"model_type": "llama", "torch_dtype": null}"#, "e4m3fnuz", Some("float16")),
        (
            r#"{"model_type": "llama", "text_config": {"dtype": "float32"}}"#,
            "int8",
            Some("float16"),
        ),
        (r#"{"model_type": "llama", "dtype": "float32"}"#, "e4m3", Some("float32")),
        (r#"{"model_type": "llama", "torch_dtype": {"": "float32"}}"#, "e4m3", None),
        (r#"{"model_type": "llama"}"#, "bf16", None),
        (r#"{"model_type": "llama"}"#, "tf32", None),
        (r#"{"_class_name": "AutoencoderKL"}"#, "e4m3", None),
    ] {
        sandbox.write("half/config.json", config);
        sandbox.run(&format!("cast half output --to {to} --force"));
        let written: Value = serde_json::from_str(&sandbox.text("output/config.json")).unwrap();
        assert_eq!(written["dtype"].as_str(), dtype, "{config} to {to}");
    }
}

#[test]
fn a_missing_dtype_is_that_of_the_first_wide_tensor_by_name() {
    let tensor = |dtype| bytes(dtype, &[2, 2], 0);
    let narrow = ("a.weight", tensor(Dtype::F8_E4M3));
    let mixed =
        [narrow.clone(), ("b.weight", tensor(Dtype::F16)), ("c.weight", tensor(Dtype::F32))];
    for (tensors, dtype) in [(&mixed[..], "float16"), (&[narrow], "bfloat16")] {
        let sandbox = model(json!({"model_type": "llama"}), tensors);
        sandbox.run("cast model output --to e5m2");
        assert_contains(&sandbox.text("output/config.json"), &[&format!("\"{dtype}\"")]);
    }
}

#[test]
fn an_output_inside_the_input_is_not_copied_into_itself() {
    let sandbox = Sandbox::with_sample();
    for _ in 0..2 {
        sandbox.run("cast model model/fp8 --to e4m3 --force");
        assert_eq!(sandbox.list("model/fp8"), ["config.json", "model.safetensors"]);
    }
}

#[test]
#[cfg(unix)]
fn a_download_cache_of_links() {
    let sandbox = Sandbox::with_sample();
    std::fs::create_dir(sandbox.path("snapshot")).unwrap();
    for name in ["config.json", "model.safetensors", "gone.txt"] {
        std::os::unix::fs::symlink(format!("../model/{name}"), sandbox.path("snapshot").join(name))
            .unwrap();
    }
    assert_contains(&sandbox.run("cast snapshot linked --to f16").1, &["gone.txt"]);
    sandbox.run("cast model plain --to f16");
    assert_eq!(sandbox.read("linked/model.safetensors"), sandbox.read("plain/model.safetensors"));
    assert!(!sandbox.path("linked/config.json").is_symlink());
    sandbox.refuse("cast snapshot model --to f16 --force", 1, &["is the input, or contains it"]);
}

#[test]
fn a_subfolder_that_is_a_model_stays_behind() {
    let sandbox = Sandbox::with_sample();
    sandbox.run("cast model model/fp8 --to e4m3");
    sandbox.run("cast model model/more/half --to f16");
    let (_, notes) = sandbox.run("quantize model model/int4 --to int4");
    assert_contains(&notes, &["other models", "fp8", "half"]);
    for output in ["model/more/half", "model/int4"] {
        assert_eq!(sandbox.list(output), ["config.json", "model.safetensors"]);
    }
}

#[test]
fn an_earlier_output_stays_behind_without_a_config() {
    let sandbox = Sandbox::new();
    sandbox.save("model/weights.safetensors", &[("a", Tensor::f32(&[1.0]))]);
    sandbox.write("model/tokenizer.json", "{}");
    sandbox.run("cast model model/a --to e4m3");
    sandbox.run("cast model model/b --to f16");
    assert_eq!(sandbox.list("model/b"), ["tokenizer.json", "weights.safetensors"]);
}

#[test]
fn a_config_goes_where_its_weights_go() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("model/modules.json", json!([{"path": ""}, {"path": "2_Dense"}]).to_string());
    sandbox.run("cast model model/8_bit --to e4m3");
    let coming = ["2_Dense/config.json", "2_Dense/model.safetensors"];
    let staying = ["adapter_config.json", "adapter_model.safetensors"];
    coming.iter().chain(&staying).for_each(|name| sandbox.write(&format!("model/{name}"), name));
    assert_contains(&sandbox.run("cast model out --to f16").1, &staying);
    assert_eq!(
        sandbox.list("out"),
        ["2_Dense", "config.json", "model.safetensors", "modules.json"]
    );
    coming.iter().for_each(|name| assert_eq!(sandbox.text(&format!("out/{name}")), *name));
}

#[test]
fn a_name_on_the_hub_gets_the_command_that_fetches_it() {
    let sandbox = Sandbox::with_sample();
    for verb in
        ["quantize IN out --to fp8", "cast IN out --to f16", "inspect IN", "compare model IN"]
    {
        sandbox.refuse(
            &verb.replace("IN", "Org/Model-3.1-8B"),
            1,
            &["hf download Org/Model-3.1-8B"],
        );
    }
    sandbox.write("Org/Model-3.1-8B/config.json", "{}");
    sandbox.refuse("inspect Org/Model-4B", 1, &["Check the path", "hf download Org/Model-4B"]);
    for path in ["model/typo", "a/b.safetensors", "a/b/c", "./a", "a/$b"] {
        sandbox.refuse(&format!("inspect {path}"), 1, &["Check the path"]);
    }
}
