//! `--calibration` and `--activations`.

use narrowcast::{Block, Quantizer, Scheme};

use crate::quantize::{config, matrix, values};
use crate::support::{Sandbox, Tensor, assert_contains};

/// Each layer has its mean squares, and its largest input.
fn calibrate(sandbox: &Sandbox, layers: &[(&str, &[f32], f32)]) {
    let tensors = layers.iter().flat_map(|&(layer, mean_squares, largest)| {
        [
            (format!("{layer}.input_mean_square"), Tensor::f32(mean_squares)),
            (format!("{layer}.input_max"), Tensor::f32(&[largest])),
        ]
    });
    let tensors: Vec<_> = tensors.collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (&**name, tensor.clone())).collect();
    let metadata = [("narrowcast_calibration".into(), "1".into())].into();
    sandbox.save_with("stats.safetensors", &tensors, Some(metadata));
}

fn save_model(sandbox: &Sandbox, layers: &[&str], columns: usize) {
    let names: Vec<_> = layers.iter().map(|layer| format!("{layer}.weight")).collect();
    let tensors: Vec<_> = names.iter().map(|name| (&**name, matrix(4, columns, 1.0))).collect();
    sandbox.save("in/model.safetensors", &tensors);
    sandbox.write("in/config.json", "{}");
}

const CALIBRATED: &str = "quantize in out --force --calibration stats.safetensors";

#[test]
fn each_column_gets_its_importance() {
    let sandbox = Sandbox::new();
    // The second is longer than a window.
    for columns in [256, 140_032] {
        save_model(&sandbox, &["layers.0.a", "layers.0.b"], columns);
        let importance: Vec<f32> = (0..columns).map(|column| (column % 13).pow(4) as f32).collect();
        // A model with a head has a prefix that its base lacks.
        calibrate(&sandbox, &[("bert.layers.0.a", &importance, 1.0), ("lm_head", &[1.0], 1.0)]);
        let (_, notes) = sandbox.run(&format!("{CALIBRATED} --to int4 --group-size 32"));
        assert_contains(&notes, &["without calibration", "'layers.0.b.weight'\n"]);

        let scheme = Scheme::INT4.with_block(Block::Group(32)).unwrap();
        let expected = Quantizer::new(scheme)
            .importance(&importance)
            .quantize(&values(4 * columns, 1.0), columns)
            .unwrap();
        let result = sandbox.load("out/model.safetensors");
        assert!(result["layers.0.a.weight_scale"].data == expected.scales());
        assert!(result["layers.0.b.weight_scale"].data != expected.scales());
    }
}

#[test]
fn a_file_that_does_not_fit_is_refused() {
    let sandbox = Sandbox::new();
    save_model(&sandbox, &["layers.0.a"], 32);
    let fitting = ("layers.0.a", &[1.0; 32][..], 1.0);
    for (layers, cause) in [
        (&[("layers.0.a", &[1.0; 64][..], 1.0)][..], "must be 32 float32 values"),
        (&[("other", &[1.0; 32], 1.0)], "none of the model's layers"),
        (&[fitting, ("layers.1.a", &[1.0; 32], 1.0)], "'layers.1', which the model lacks"),
        (&[("layers.0.a", &[-1.0; 32], 1.0)], "the value -1"),
        (&[("layers.0.a", &[1.0; 32], f32::NAN)], "it is NaN"),
    ] {
        calibrate(&sandbox, layers);
        sandbox.refuse(&format!("{CALIBRATED} --to nvfp4 --activations"), 1, &[cause]);
    }
    sandbox.refuse(
        "quantize in out --to nvfp4 --imatrix in/model.safetensors",
        1,
        &["no calibration"],
    );
    assert_contains(
        &sandbox.run(&format!("{CALIBRATED} --to fp8")).1,
        &["--calibration has no effect"],
    );
}

#[test]
fn nvfp4_activations_get_the_scale_of_the_largest_input() {
    let sandbox = Sandbox::new();
    let layers = ["layers.0.o_proj", "layers.0.experts.0.w2", "layers.0.experts.1.w2"];
    save_model(&sandbox, &layers, 128);
    calibrate(&sandbox, &[(layers[0], &[1.0; 128], 21.0), (layers[1], &[1.0; 128], 42.0)]);
    sandbox.run(&format!("{CALIBRATED} --to nvfp4 --for vllm --activations"));
    let result = sandbox.load("out/model.safetensors");
    // 6 × 448 over the largest input. No token reached the last expert.
    for (layer, scale) in layers.into_iter().zip([128.0, 64.0, 64.0]) {
        assert_eq!(result[&format!("{layer}.input_global_scale")], Tensor::f32(&[scale]));
    }
    assert_eq!(
        config(&sandbox, "out")["config_groups"]["group_0"]["input_activations"]["num_bits"],
        4
    );

    sandbox.refuse("quantize in new --to nvfp4 --activations", 2, &["--calibration"]);
    sandbox.refuse("quantize in new --to int4 --activations", 2, &["Leave out --activations"]);
    calibrate(&sandbox, &[(layers[1], &[1.0; 128], 42.0)]);
    sandbox.refuse(&format!("{CALIBRATED} --to nvfp4 --activations"), 1, &["o_proj", "--keep"]);
}
