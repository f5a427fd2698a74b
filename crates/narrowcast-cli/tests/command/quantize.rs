//! `quantize`, and the way back.

use narrowcast::{Block, Element, Quantizer, ScaleRule, Scheme, TensorScale, largest_magnitude};
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};

use crate::folders::set_weight_map;
use crate::support::{Sandbox, Tensor, assert_contains};

pub(crate) const SCHEMES: [&str; 7] =
    ["fp8", "fp8-tensor", "fp8-block", "mxfp8", "mxfp4", "nvfp4", "int4"];

pub(crate) fn values(count: usize, size: f32) -> Vec<f32> {
    (0..count).map(|i| size * (i as f32).sin() * (i as f32 * 1e-4).cos().powi(3)).collect()
}

pub(crate) fn matrix(rows: usize, columns: usize, size: f32) -> Tensor {
    Tensor { shape: vec![rows, columns], ..Tensor::f32(&values(rows * columns, size)) }
}

pub(crate) fn config(sandbox: &Sandbox, folder: &str) -> Value {
    serde_json::from_slice::<Value>(&sandbox.read(&format!("{folder}/config.json"))).unwrap()["quantization_config"].take()
}

#[test]
fn each_scheme_has_its_tensors() {
    use Dtype::*;
    let sandbox = Sandbox::with_sample();
    let weight = ("weight", F8_E4M3, vec![128, 256]);
    let layouts = [
        vec![weight.clone(), ("weight_scale", BF16, vec![128, 1])],
        vec![weight.clone(), ("weight_scale", BF16, vec![1])],
        vec![weight.clone(), ("weight_scale", BF16, vec![1, 2])],
        vec![weight, ("weight_scale", U8, vec![128, 8])],
        vec![("weight_packed", U8, vec![128, 128]), ("weight_scale", U8, vec![128, 8])],
        vec![
            ("weight_global_scale", F32, vec![1]),
            ("weight_packed", U8, vec![128, 128]),
            ("weight_scale", F8_E4M3, vec![128, 16]),
        ],
        vec![
            ("weight_packed", I32, vec![128, 32]),
            ("weight_scale", BF16, vec![128, 2]),
            ("weight_shape", I64, vec![2]),
        ],
    ];
    let original = sandbox.load("model/model.safetensors");
    for (scheme, expected) in SCHEMES.into_iter().zip(layouts) {
        sandbox.run(&format!("quantize model {scheme} --to {scheme}"));
        let result = sandbox.load(&format!("{scheme}/model.safetensors"));
        let parts = result.iter().filter_map(|(name, t)| {
            Some((name.strip_prefix("model.layers.0.mlp.down_proj.")?, t.dtype, t.shape.clone()))
        });
        assert_eq!(parts.collect::<Vec<_>>(), expected);
        for name in ["model.embed_tokens.weight", "model.norm.weight"] {
            assert_eq!(result[name], original[name]);
        }
        sandbox.run(&format!("dequantize {scheme} back --force"));
        assert_eq!(sandbox.text("back/config.json"), sandbox.text("model/config.json"));
        assert!(sandbox.load("back/model.safetensors").keys().eq(original.keys()));
    }
    assert_eq!(
        config(&sandbox, "nvfp4"),
        json!({"quant_method": "compressed-tensors", "format": "nvfp4-pack-quantized", "quantization_status": "compressed",
               "ignore": ["lm_head"],
               "config_groups": {"group_0": {"targets": ["Linear"], "format": "nvfp4-pack-quantized",
                   "weights": {"type": "float", "num_bits": 4, "strategy": "tensor_group", "group_size": 16,
                               "symmetric": true, "dynamic": false, "scale_dtype": "torch.float8_e4m3fn"}}}})
    );
}

/// The shapes need several windows: of whole rows, of strips of tiles, and of parts of a row.
#[test]
fn streaming_equals_the_library_on_the_whole_tensor() {
    for (rows, columns) in [(700, 384), (130, 1152), (2, 140_032)] {
        let (sandbox, values) = (Sandbox::new(), values(rows * columns, 3.0));
        sandbox.save("in.safetensors", &[("w.weight", matrix(rows, columns, 3.0))]);
        for name in SCHEMES {
            let scheme: Scheme = name.parse().unwrap();
            let mut quantizer =
                Quantizer::new(scheme).scale_rule(*scheme.scale_rules().last().unwrap());
            if scheme == Scheme::NVFP4 {
                quantizer = quantizer
                    .tensor_scale(TensorScale::Divisor(2688.0 / largest_magnitude(&values)))
                    .smallest_scale(1.0 / 64.0);
            }
            let expected = quantizer.quantize(&values, columns).unwrap();
            let files = [1, 3].map(|threads| {
                sandbox.run(&format!(
                    "quantize in.safetensors q.safetensors --to {name} --threads {threads} --force"
                ));
                sandbox.read("q.safetensors")
            });
            assert!(files[0] == files[1]);
            assert!(
                sandbox.load("q.safetensors")["w.weight_scale"].data == expected.scales(),
                "{name}"
            );
            sandbox.run("dequantize q.safetensors d.safetensors --to f32 --force");
            assert!(
                sandbox.load("d.safetensors")["w.weight"].data
                    == Tensor::f32(&expected.dequantize()).data,
                "{name}"
            );
        }
    }
}

#[test]
fn a_fused_group_shares_its_scale_across_shards() {
    let sandbox = Sandbox::new();
    let [q, k, o] = ["q_proj", "k_proj", "o_proj"].map(|layer| format!("l.0.{layer}.weight"));
    let constant = |value| Tensor { shape: vec![1, 32], ..Tensor::f32(&[value; 32]) };
    sandbox.save("model/a.safetensors", &[(&q, constant(1.0)), (&o, constant(2.0))]);
    sandbox.save("model/b.safetensors", &[(&k, constant(-7.0))]);
    set_weight_map(
        &sandbox,
        json!({ &q: "a.safetensors", &o: "a.safetensors", &k: "b.safetensors" }),
    );
    for (scheme, end, shared, own) in [
        ("nvfp4", "_global_scale", 384.0, 1344.0),
        ("fp8-tensor", "_scale", 1.0 / 64.0, 2.0 / 448.0),
    ] {
        sandbox.run(&format!("quantize model {scheme} --to {scheme}"));
        let [a, b] = ["a", "b"].map(|shard| sandbox.load(&format!("{scheme}/{shard}.safetensors")));
        let scales = [&a[&format!("{q}{end}")], &b[&format!("{k}{end}")], &a[&format!("{o}{end}")]];
        assert_eq!(scales, [shared, shared, own].map(|scale| Tensor::f32(&[scale])).each_ref());
        assert_contains(
            &sandbox.text(&format!("{scheme}/model.safetensors.index.json")),
            &[&format!("{k}{end}\": \"b.safetensors")],
        );
    }
}

#[test]
fn the_plan_explains_each_decision() {
    let sandbox = Sandbox::new();
    let cases = [
        ("model.layers.0.mlp.down_proj.weight", 64, "a linear layer"),
        ("model.layers.0.mlp.odd.weight", 40, "does not divide"),
        ("model.layers.0.mlp.gate.weight", 64, "a router"),
        ("model.layers.0.attn.q_proj.weight", 64, "--keep"),
        ("model.layers.0.attn.v_proj.weight", 64, "fused with"),
        ("model.embed_tokens.weight", 64, "an embedding"),
        ("lm_head.weight", 64, "the output head"),
    ];
    let mut tensors: Vec<_> =
        cases.iter().map(|&(name, columns, _)| (name, matrix(4, columns, 1.0))).collect();
    tensors.push((
        "model.layers.0.mlp.experts.down_proj",
        Tensor { shape: vec![2, 2, 64], ..matrix(4, 64, 1.0) },
    ));
    sandbox.save("model/model.safetensors", &tensors);
    sandbox.write("model/config.json", "{}");

    let (plan, notes) = sandbox.run("quantize model out --to int4 --keep *q_proj* --dry-run");
    for (name, _, reason) in cases {
        assert_contains(plan.lines().find(|line| line.starts_with(name)).unwrap(), &[reason]);
    }
    assert_contains(&notes, &["a stack of experts", "odd.weight"]);
    sandbox.run("quantize model out --to int4 --keep *q_proj*");
    let config = config(&sandbox, "out");
    assert_eq!(config["config_groups"]["group_0"]["weights"]["group_size"], 64);
    let left = ["attn.q_proj", "attn.v_proj", "mlp.gate", "mlp.odd"]
        .map(|module| format!("model.layers.0.{module}"));
    let ignored = config["ignore"].as_array().unwrap().iter().map(|entry| entry.as_str().unwrap());
    let names: Vec<_> = ignored.filter(|entry| !entry.starts_with("re:")).collect();
    assert_eq!(names, ["lm_head", &left[0], &left[1], &left[2], &left[3]]);
}

#[test]
fn a_lone_file_keeps_its_config_in_its_metadata() {
    let sandbox = Sandbox::new();
    sandbox.save("in.safetensors", &[("w.weight", matrix(4, 192, 1.0))]);
    let metadata = |name| {
        SafeTensors::read_metadata(&sandbox.read(name)).unwrap().1.metadata().clone().unwrap()
    };
    sandbox.run("quantize in.safetensors q.safetensors --to fp8-block");
    let config: Value =
        serde_json::from_str(&metadata("q.safetensors")["quantization_config"]).unwrap();
    assert_eq!(config["config_groups"]["group_0"]["input_activations"], Value::Null);
    sandbox.refuse("cast q.safetensors c.safetensors --to f16", 1, &["dequantize"]);
    sandbox.run("dequantize q.safetensors d.safetensors");
    assert!(!metadata("d.safetensors").contains_key("quantization_config"));
    assert_eq!(sandbox.load("d.safetensors")["w.weight"].dtype, Dtype::BF16);
}

#[test]
fn a_quantized_source_is_decoded_first() {
    let (sandbox, values) = (Sandbox::new(), values(256 * 320, 1.0));
    sandbox.save(
        "in.safetensors",
        &[("w.weight", matrix(256, 320, 1.0)), ("kept.weight", matrix(2, 32, 1.0))],
    );
    sandbox.run("quantize in.safetensors a.safetensors --to fp8-block");
    sandbox.run("quantize a.safetensors b.safetensors --to int4 --group-size 40 --keep kept*");
    let first =
        Quantizer::new(Scheme::FP8_BLOCK).quantize(&values, 320).unwrap().dequantize::<f32>();
    let int4 =
        Scheme::INT4.with_block(Block::Group(40)).unwrap().with_scale(Element::BF16).unwrap();
    let second = Quantizer::new(int4).scale_rule(ScaleRule::Search).quantize(&first, 320).unwrap();
    let result = sandbox.load("b.safetensors");
    assert!(
        result["w.weight_packed"]
            .data
            .iter()
            .map(|byte| byte ^ 0x88)
            .eq(second.elements().iter().copied())
    );
    let before = sandbox.load("a.safetensors");
    for name in ["kept.weight", "kept.weight_scale"] {
        assert_eq!(result[name], before[name]);
    }
    assert_eq!(result.len(), 5);
}

#[test]
fn zeros_survive_and_non_finite_values_stop_it() {
    let sandbox = Sandbox::new();
    let mut poisoned = vec![1.0; 64];
    poisoned[37] = f32::INFINITY;
    sandbox.save("zeros.safetensors", &[("w.weight", matrix(2, 32, 0.0))]);
    sandbox.save(
        "inf.safetensors",
        &[("w.weight", Tensor { shape: vec![2, 32], ..Tensor::f32(&poisoned) })],
    );
    for scheme in SCHEMES {
        sandbox.run(&format!("quantize zeros.safetensors q.safetensors --to {scheme} --force"));
        sandbox.run("compare zeros.safetensors q.safetensors --min-sqnr inf");
        sandbox.refuse(
            &format!("quantize inf.safetensors x.safetensors --to {scheme}"),
            1,
            &["'w.weight'", "row 1, column 5"],
        );
    }
}

#[test]
fn a_shard_without_its_config_decodes_alike() {
    let sandbox = Sandbox::new();
    sandbox.save("model/model.safetensors", &[("w.weight", matrix(4, 288, 1.0))]);
    sandbox.write("model/config.json", "{}");
    sandbox.run("quantize model out --to int4 --group-size 96");
    sandbox.run("compare out out/model.safetensors --min-sqnr inf");
}

#[test]
fn plain_fp8_that_is_left_alone_reads_back() {
    let sandbox = Sandbox::with_sample();
    sandbox.run("cast model fp8 --to e4m3");
    sandbox.run("quantize fp8 out --to mxfp4");
    sandbox.run("compare fp8 out --min-sqnr 15");
}

#[test]
fn whatever_lies_beside_the_weights_reads_back() {
    let sandbox = Sandbox::new();
    let fp8 = |shape: &[usize]| Tensor::new(Dtype::F8_E4M3, shape, &[0x38; 64]);
    let others = [
        ("upper.WEIGHT", matrix(2, 32, 1.0)),
        ("conv.weight", fp8(&[2, 2, 4, 4])),
        ("attention.in_proj_weight", fp8(&[2, 32])),
        ("table", fp8(&[2, 32])),
        ("w.scale", Tensor::f32(&[2.0])),
    ];
    let tensors = [&others[..], &[("w.weight", matrix(2, 32, 1.0))]].concat();
    sandbox.save("in.safetensors", &tensors);
    for scheme in SCHEMES {
        sandbox.run(&format!("quantize in.safetensors q.safetensors --to {scheme} --force"));
        sandbox.run("dequantize q.safetensors out.safetensors --force");
        let result = sandbox.load("out.safetensors");
        assert_eq!(result.len(), tensors.len());
        others.iter().for_each(|(name, tensor)| assert_eq!(result[*name], *tensor, "{name}"));
    }

    // No config could say that these are plain, while the weight beside them is not.
    for (name, tensor) in [("w.weight_global_scale", Tensor::f32(&[2.0])), ("w.a", fp8(&[2, 32]))] {
        sandbox.save("in.safetensors", &[("w.weight", matrix(2, 32, 1.0)), (name, tensor)]);
        sandbox.refuse("quantize in.safetensors x.safetensors --to fp8", 1, &[name, "--keep"]);
    }
}

#[test]
fn refusals() {
    let sandbox = Sandbox::with_sample();
    for (flags, status, word) in [
        ("--to mxfp6", 2, "nvfp4"),
        ("--to fp8 --scale-rule search", 2, "Choose from max"),
        ("--to nvfp4 --group-size 32", 2, "for int4"),
        ("--to int4 --group-size 12", 2, "multiple of 8"),
        ("--to int4 --group-size 4096", 1, "nothing to quantize"),
        ("--to fp8 --keep *", 1, "nothing to quantize"),
    ] {
        sandbox.refuse(&format!("quantize model out {flags}"), status, &[word]);
    }
    sandbox.refuse("quantize in.npy out.npy --to fp8", 2, &[".npy"]);
    sandbox.refuse("dequantize model out", 1, &["not quantized"]);
    sandbox.refuse("dequantize model out --to e4m3", 2, &["bfloat16"]);
    sandbox.save("gpt2.safetensors", &[("h.0.attn.c_attn.weight", matrix(32, 96, 1.0))]);
    sandbox.refuse("quantize gpt2.safetensors out.safetensors --to fp8", 1, &["Conv1D", "cast"]);
}
