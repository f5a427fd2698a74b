//! A file that is named directly means what it means in its folder.

use safetensors::Dtype;
use serde_json::json;

use crate::folders::set_weight_map;
use crate::layouts::{bytes, fp8, model, scale};
use crate::quantize::matrix;
use crate::support::{Sandbox, Tensor};
use crate::unexplained::nvfp4;

#[test]
fn mxfp6_is_not_taken_for_fp4() {
    let tensors = [
        ("m.weight_packed", bytes(Dtype::U8, &[8, 96], 0x08)),
        ("m.weight_scale", bytes(Dtype::U8, &[8, 4], 127)),
    ];
    let config = json!({"quant_method": "compressed-tensors", "format": "mxfp6-pack-quantized"});
    let sandbox = model(json!({ "quantization_config": config }), &tensors);
    sandbox.save("model/model.fp6.safetensors", &tensors);
    for file in ["model.safetensors", "model.fp6.safetensors"] {
        sandbox.run(&format!("dequantize model/{file} {file} --to f32"));
        // The bytes 08 08 08 hold the e2m3 codes 8, 32, 0 and 2.
        let values = [1.0, -0.0, 0.0, 0.25].repeat(8 * 32);
        assert_eq!(sandbox.load(file)["m.weight"].data, Tensor::f32(&values).data);
    }
    sandbox.save("alone.safetensors", &tensors);
    sandbox.refuse_to_read("alone.safetensors", &["fits no block size"]);
}

#[test]
fn a_shard_takes_the_blocks_and_the_dtype_of_its_config() {
    let sandbox = Sandbox::new();
    // Without the config, these would be two groups of 16.
    let scales = Tensor { shape: vec![2, 2], ..Tensor::f32(&[1.0, 2.0, 1.0, 2.0]) };
    sandbox.save("model/one.safetensors", &[fp8(), ("m.weight_scale_inv", scales)]);
    sandbox.save("model/two.safetensors", &[scale("norm.weight", 1.0)]);
    let homes = json!({"m.weight": "one.safetensors", "m.weight_scale_inv": "one.safetensors", "norm.weight": "two.safetensors"});
    set_weight_map(&sandbox, homes);
    let quantization = json!({"quant_method": "fp8", "weight_block_size": [1, 24]});
    sandbox.write(
        "model/config.json",
        json!({"dtype": "float32", "quantization_config": quantization}).to_string(),
    );

    sandbox.run("dequantize model/one.safetensors out.safetensors");
    let row = [[1.0; 8], [1.0; 8], [1.0; 8], [2.0; 8]].concat();
    assert_eq!(sandbox.load("out.safetensors")["m.weight"].data, Tensor::f32(&row.repeat(2)).data);
    sandbox.run("cast model/two.safetensors half.safetensors --to f16");
}

#[test]
fn the_refusals_about_a_family_hold() {
    let expert = ("layers.0.experts.0.w2.weight", matrix(2, 32, 1.0));
    let sandbox = model(json!({"model_type": "mixtral"}), &[expert]);
    sandbox.refuse("quantize model/model.safetensors out --to nvfp4", 1, &["mixture of experts"]);
}

#[test]
fn a_config_that_describes_another_file_is_left_out() {
    let sandbox =
        model(json!({"quantization_config": {"quant_method": "gptq"}}), &[scale("m.qweight", 1.0)]);
    sandbox.save("model/other.safetensors", &[fp8(), scale("m.weight_scale", 2.0)]);
    sandbox.run("dequantize model/other.safetensors model/model.bf16.safetensors");
    sandbox.run("quantize model/model.bf16.safetensors model/model.int4.safetensors --to int4");
    sandbox.run("compare model/other.safetensors model/model.int4.safetensors --min-sqnr 15");

    sandbox.save("project/in.safetensors", &[fp8()]);
    sandbox.write("project/config.json", "// Some other program's.\n[]");
    sandbox.run("cast project/in.safetensors out.safetensors --to f16");
}

#[test]
fn a_shard_is_not_read_without_its_scales() {
    for name in ["m.weight_scale_inv", "m.alpha"] {
        let sandbox = Sandbox::new();
        sandbox.save("model/one.safetensors", &[fp8()]);
        sandbox.save("model/two.safetensors", &[scale(name, 0.5)]);
        set_weight_map(&sandbox, json!({"m.weight": "one.safetensors", name: "two.safetensors"}));
        sandbox.refuse_to_read("model/one.safetensors", &[name, "folder"]);
    }
    let sandbox = Sandbox::new();
    sandbox.save("model/one.safetensors", &[("e.up", fp8().1), scale("e.up_scale_inv", 2.0)]);
    let homes = json!({"e.up": "one.safetensors", "e.up_scale_inv": "one.safetensors", "e.up_bias": "two.safetensors",
                       "e.down": "two.safetensors", "e.down_scale_inv": "two.safetensors"});
    set_weight_map(&sandbox, homes);
    sandbox.run("dequantize model/one.safetensors out --to f32");
    assert_eq!(sandbox.load("out")["e.up"].data, Tensor::f32(&[2.0; 64]).data);
}

fn with_swapped_nibbles() -> Sandbox {
    let config = json!({"quant_algo": "NVFP4", "swap_weight_nibbles": true});
    model(json!({ "quantization_config": config }), &nvfp4())
}

#[test]
fn an_addition_in_the_same_layout_follows_the_config() {
    let sandbox = with_swapped_nibbles();
    sandbox.save("model/model_mtp.safetensors", &nvfp4());
    sandbox.refuse_to_read("model/model_mtp.safetensors", &["swap_weight_nibbles"]);
}

#[test]
#[cfg(unix)]
fn a_link_leads_to_the_config() {
    let sandbox = with_swapped_nibbles();
    // As in a download cache, the last target has no config either.
    std::fs::rename(sandbox.path("model/model.safetensors"), sandbox.path("blob")).unwrap();
    sandbox.write("project/config.json", r#"{"port": 80}"#);
    for (link, target) in [
        ("model/model.safetensors", "../blob"),
        ("link.safetensors", "model/model.safetensors"),
        ("project/link.safetensors", "../link.safetensors"),
    ] {
        std::os::unix::fs::symlink(target, sandbox.path(link)).unwrap();
        sandbox.refuse_to_read(link, &["swap_weight_nibbles"]);
    }
}

#[test]
fn a_folders_weights_follow_its_config_whatever_their_types() {
    let config = json!({"quant_method": "exl3"});
    let layer = ("n.weight", matrix(2, 32, 1.0));
    let sandbox = model(json!({ "quantization_config": config }), std::slice::from_ref(&layer));
    sandbox.refuse_to_read("model/model.safetensors", &["exl3"]);
    let nested = json!({"llm_config": {"quantization_config": config}});
    let trellis = ("m.trellis", bytes(Dtype::I16, &[2, 2, 8], 0));
    model(nested, &[layer, trellis]).refuse_to_read("model", &["exl3"]);
}
