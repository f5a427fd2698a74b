//! The reader for engines, against what the command decodes.

use narrowcast::BF16;
use narrowcast_checkpoint::{QuantizeOptions, Weights};
use safetensors::Dtype;
use serde_json::json;

use crate::layouts::{bytes, model, scale};
use crate::support::{Sandbox, Tensor, assert_contains};

#[test]
fn every_scheme_reads_as_it_dequantizes() {
    let sandbox = Sandbox::with_sample();
    for scheme in QuantizeOptions::SCHEMES {
        sandbox.run(&format!("quantize model {scheme} --to {scheme}"));
        sandbox.run(&format!("dequantize {scheme} {scheme}-f32 --to float32"));
        let expected = sandbox.load(&format!("{scheme}-f32/model.safetensors"));
        let weights = Weights::open(sandbox.path(&scheme.to_string())).unwrap();
        assert_eq!(weights.iter().len(), expected.len());
        let mut quantized = 0;
        for (name, tensor) in &expected {
            let weight = weights.get(name).unwrap();
            if weight.scheme().is_some() {
                let blocks = weight.read_quantized().unwrap().dequantize::<f32>();
                for values in [blocks, weight.read_values().unwrap()] {
                    assert!(
                        values.iter().flat_map(|x| x.to_le_bytes()).eq(tensor.data.clone()),
                        "{name}"
                    );
                }
                quantized += 1;
            }
        }
        assert!(quantized > 0, "{scheme}");
    }
}

#[test]
fn other_projects_layouts_read_as_blocks_and_as_values() {
    // Each element is 1. The halves of the stored matrix are worth 2 and 4.
    let halves = [[2.0; 32], [4.0; 32]].concat();
    let modelopt = vec![
        ("m.weight", bytes(Dtype::U8, &[2, 16], 0x22)),
        ("m.weight_scale", Tensor::new(Dtype::F8_E4M3, &[2, 2], &[0x40, 0x40, 0x48, 0x48])),
        scale("m.weight_scale_2", 1.0),
    ];
    let stack = |rows| {
        let scales = Tensor::new(Dtype::F32, &[2, 1, 1], &Tensor::f32(&[2.0, 4.0]).data);
        let elements = bytes(Dtype::F8_E4M3, &[2, rows, 32 / rows], 0x38);
        vec![("m.weight", elements), ("m.weight_scale", scales)]
    };
    let gpt_oss = vec![
        ("m_blocks", bytes(Dtype::U8, &[1, 2, 1, 16], 0x22)),
        ("m_scales", Tensor::new(Dtype::U8, &[1, 2, 1], &[128, 129])),
    ];
    for (tensors, name) in
        [(modelopt, "m.weight"), (stack(2), "m.weight"), (stack(1), "m.weight"), (gpt_oss, "m")]
    {
        let sandbox = model(json!({}), &tensors);
        let weights = Weights::open(sandbox.path("model")).unwrap();
        let weight = weights.get(name).unwrap();
        let blocks = weight.read_quantized().unwrap();
        assert_eq!(blocks.dequantize::<f32>(), halves);
        assert_eq!(weight.scheme(), Some(blocks.layout().scheme()));
        assert_eq!(weight.is_stored_transposed(), name == "m");
        let values = if name == "m" { [2.0, 4.0].repeat(32) } else { halves.clone() };
        assert_eq!(weight.read_values::<f32>().unwrap(), values);
    }
}

#[test]
fn plain_weights_have_only_values() {
    let sandbox = Sandbox::with_sample();
    let weights = Weights::open(sandbox.path("model")).unwrap();
    for (name, tensor) in sandbox.load("model/model.safetensors") {
        let weight = weights.get(&name).unwrap();
        let values = weight.read_values::<BF16>().unwrap();
        assert!(values.iter().flat_map(|x| x.to_le_bytes()).eq(tensor.data), "{name}");
        assert_contains(
            &weight.read_quantized().unwrap_err().to_string(),
            &[&name, "not quantized"],
        );
    }
    assert_contains(&weights.get("absent").unwrap_err().to_string(), &["no weight 'absent'"]);
}

#[test]
fn an_array_has_no_weights() {
    let sandbox = Sandbox::new();
    // In this order its bytes are not its rows.
    let header = "{'descr': '|u1', 'fortran_order': True, 'shape': (2, 2)}";
    let start = [&b"\x93NUMPY\x01\0"[..], &[header.len() as u8, 0], header.as_bytes()].concat();
    sandbox.write("a.npy", [start, vec![1, 3, 2, 4]].concat());
    sandbox.run("inspect a.npy");
    assert_contains(
        &Weights::open(sandbox.path("a.npy")).unwrap_err().to_string(),
        &["a .npy file"],
    );
}
