//! The layouts that release 0.2 first wrote still open, whole. `samples/README.md` tells how they
//! were made.

use std::collections::BTreeSet;

use narrowcast_checkpoint::Weights;

use crate::support::{Sandbox, Tensor};

const COMPRESSED: &str = "compressed-tensors";

/// A checkpoint, its layout, its schemes or ggml's types, and a digest of its values. Each digest is
/// of what the layout's own project decoded: compressed-tensors, MLX, comfy-kitchen or gguf.
const STORED: [(&str, &str, &str, u64); 14] = [
    ("llama/int8", COMPRESSED, "int8", 0x4944_4969_39A1_6B33),
    ("llama/mixed", COMPRESSED, "fp8 int4 mxfp4", 0xE455_EB9A_2B9B_3244),
    ("llama/vllm-activations", COMPRESSED, "nvfp4", 0x7B68_4756_F084_43BA),
    ("llama/mlx-affine3", "mlx", "affine3", 0x46CB_F714_4571_D71D),
    ("llama/mlx-affine4", "mlx", "affine4", 0x87B9_B18D_3279_FAC6),
    ("llama/mlx-mxfp4", "mlx", "mxfp4", 0x2AF8_F37E_4FF8_8DF1),
    ("llama/mlx-mxfp8", "mlx", "mxfp8", 0x0AFF_2D99_23EE_9BB6),
    ("llama/mlx-nvfp4", "mlx", "nvfp4", 0x3CEC_088B_FC88_AB86),
    ("experts/vllm", COMPRESSED, "nvfp4", 0xE4A1_1B5D_005D_D032),
    ("experts/mlx", "mlx", "affine4 affine6", 0x687D_CCAE_3BE0_D6C9),
    ("flux/fp8-tensor.safetensors", "comfyui", "fp8-tensor", 0xBEB0_0920_EB96_BD12),
    ("flux/mxfp8.safetensors", "comfyui", "mxfp8", 0x0BE0_B0F1_4A45_A7FF),
    ("flux/nvfp4.safetensors", "comfyui", "nvfp4", 0x6AAC_4B83_7635_782B),
    ("gguf/q4_k_m.gguf", "gguf", "q4_k q6_k", 0x11EC_C1D6_6A8B_39F6),
];

/// FNV-1a of each weight's name and its values in float32, in the order of the names.
fn digest(weights: &Weights) -> u64 {
    let mut weights: Vec<_> = weights.iter().collect();
    weights.sort_by_key(|weight| weight.info().name());
    let bytes = weights.into_iter().flat_map(|weight| {
        let values = weight.read_values::<f32>().unwrap().into_iter();
        weight.info().name().bytes().chain(values.flat_map(f32::to_le_bytes))
    });
    bytes.fold(0xCBF2_9CE4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3)
    })
}

#[test]
fn every_stored_checkpoint_decodes_to_the_same_values() {
    let sandbox = Sandbox::with_stored("0.2/source");
    for (path, layout, schemes, expected) in STORED {
        let inspection = sandbox.json(&format!("inspect {path} --stats"));
        assert_eq!(inspection["layout"], layout, "{path}");
        let found = inspection["tensors"].as_array().unwrap().iter().filter_map(|tensor| {
            let ggml_type = tensor["dtype"].as_str().filter(|name| name.starts_with('q'));
            tensor["scheme"]["name"].as_str().or(ggml_type)
        });
        assert_eq!(BTreeSet::from_iter(found), schemes.split(' ').collect(), "{path}");

        let decoded = format!("decoded/{path}");
        sandbox.run(&format!("dequantize {path} {decoded} --to float32"));
        assert_eq!(sandbox.json(&format!("inspect {decoded}"))["layout"], "plain", "{path}");
        sandbox.run(&format!("compare {path} {decoded} --min-sqnr inf"));
        for path in [path, &decoded] {
            assert_eq!(digest(&Weights::open(sandbox.path(path)).unwrap()), expected, "{path}");
        }
    }
}

#[test]
fn every_stored_checkpoint_lies_close_to_its_source() {
    let sandbox = Sandbox::with_stored("0.2/source");
    for (path, ..) in STORED {
        let (model, name) = path.split_once('/').unwrap();
        let extension = name.find('.').map_or("", |dot| &name[dot..]);
        let comparison = sandbox.json(&format!("compare {model}/plain{extension} {path}"));
        assert!(comparison["sqnr_db"].as_f64().unwrap() > 14.0, "{path}");
        // Each engine has its own names for experts.
        let mut lost = comparison["only_in_original"].as_array().unwrap().iter();
        assert!(lost.all(|name| name.as_str().unwrap().contains(".experts.")), "{path}");
    }
}

#[test]
fn the_stored_calibration_is_used() {
    let sandbox = Sandbox::with_stored("0.2/source/llama");
    let calibrated = "--activations --calibration calibration.safetensors";
    let (_, notes) =
        sandbox.run(&format!("quantize plain with --to nvfp4 --for vllm {calibrated}"));
    assert_eq!(notes, "");
    sandbox.run("quantize plain without --to nvfp4 --for vllm");
    let [with, without, stored] = ["with", "without", "vllm-activations"]
        .map(|folder| sandbox.load(&format!("{folder}/model.safetensors")));
    let calibration = sandbox.load("calibration.safetensors");
    let name = |last| format!("model.layers.0.mlp.down_proj.{last}");

    assert!(with[&name("weight_scale")] != without[&name("weight_scale")]);
    let float = |tensor: &Tensor| f32::from_le_bytes(tensor.data[..].try_into().unwrap());
    // The largest input becomes the largest element under the largest block scale.
    let expected = 6.0 * 448.0 / float(&calibration[&name("input_max")]);
    for tensors in [with, stored] {
        assert!((float(&tensors[&name("input_global_scale")]) / expected - 1.0).abs() < 1e-6);
    }
}
