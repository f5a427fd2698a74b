//! The layouts with offsets, indices, nested scales or descriptions of their own: their blocks in the
//! library's form, and what becomes of damaged ones. The tests in Python check their values.

use narrowcast::{Block, Offset, Scheme};
use narrowcast_checkpoint::Weights;
use safetensors::Dtype::{self, BF16, F8_E4M3, F16, F32, I8, I32, I64, U8, U32};
use serde_json::{Value, json};

use crate::layouts::{bytes, model};
use crate::support::{Sandbox, Tensor, assert_contains};

/// A checkpoint of one weight, `m.weight`.
#[derive(Clone)]
struct Sample {
    config: Value,
    tensors: Vec<(&'static str, Tensor)>,
}

impl Sample {
    fn save(&self) -> Sandbox {
        model(json!({ "quantization_config": self.config }), &self.tensors)
    }

    fn without(mut self, name: &str) -> Self {
        self.tensors.retain(|(own, _)| *own != name);
        self
    }

    fn with(self, name: &'static str, tensor: Tensor) -> Self {
        let mut sample = self.without(name);
        sample.tensors.push((name, tensor));
        sample
    }

    fn set(mut self, key: &str, value: Value) -> Self {
        self.config[key] = value;
        self
    }
}

/// Scattered bytes, which are finite as any float.
fn noise(dtype: Dtype, shape: &[usize]) -> Tensor {
    let mut tensor = bytes(dtype, shape, 0);
    let mask = if matches!(dtype, I8 | I32 | U8 | U32) { 0xFF } else { 0x3F };
    for (byte, index) in tensor.data.iter_mut().zip(1_u32..) {
        *byte = (index.wrapping_mul(index).wrapping_mul(0x9E37_79B9) >> 24) as u8 & mask;
    }
    tensor
}

fn text(json: Value) -> Tensor {
    let text = json.to_string();
    Tensor::new(U8, &[text.len()], text.as_bytes())
}

fn indices(group_of: impl Fn(i32) -> i32) -> Tensor {
    Tensor::new(I32, &[256], bytemuck::cast_slice(&Vec::from_iter((0..256).map(group_of))))
}

fn mlx(bits: usize) -> Sample {
    let tensors = vec![
        ("m.weight", noise(U32, &[2, 20, 8 * bits])),
        ("m.scales", noise(BF16, &[2, 20, 4])),
        ("m.biases", noise(BF16, &[2, 20, 4])),
    ];
    Sample { config: json!({"bits": bits, "group_size": 64}), tensors }
}

fn mlx_nvfp4() -> Sample {
    let tensors =
        vec![("m.weight", noise(U32, &[2, 4, 8])), ("m.scales", bytes(U8, &[2, 4, 4], 0x40))];
    Sample { config: json!({"bits": 4, "group_size": 16, "mode": "nvfp4"}), tensors }
}

fn comfyui() -> Sample {
    let tensors = vec![
        ("m.weight", noise(U8, &[144, 40])),
        ("m.weight_scale", noise(F8_E4M3, &[256, 8])),
        ("m.weight_scale_2", Tensor::f32(&[0.5])),
        ("m.comfy_quant", text(json!({"format": "nvfp4"}))),
    ];
    Sample { config: Value::Null, tensors }
}

fn gptq(bits: usize) -> Sample {
    let tensors = vec![
        ("m.qweight", noise(I32, &[8 * bits, 32])),
        ("m.qzeros", noise(I32, &[4, bits])),
        ("m.scales", noise(F16, &[4, 32])),
        ("m.g_idx", indices(|column| column / 64)),
    ];
    Sample { config: json!({"quant_method": "gptq", "bits": bits, "group_size": 64}), tensors }
}

fn awq() -> Sample {
    let tensors = vec![
        ("m.qweight", noise(I32, &[256, 5])),
        ("m.qzeros", noise(I32, &[4, 5])),
        ("m.scales", noise(F16, &[4, 40])),
    ];
    Sample { config: json!({"quant_method": "awq", "bits": 4, "group_size": 64}), tensors }
}

fn zero_points() -> Sample {
    let tensors = vec![
        ("m.weight_packed", noise(I32, &[20, 32])),
        ("m.weight_scale", noise(BF16, &[20, 4])),
        ("m.weight_zero_point", noise(I32, &[3, 4])),
        ("m.weight_shape", Tensor::new(I64, &[2], bytemuck::cast_slice(&[20_i64, 256]))),
    ];
    let weights = json!({"type": "int", "num_bits": 4, "group_size": 64, "symmetric": false});
    let groups = json!({"g": {"weights": weights}});
    Sample {
        config: json!({"quant_method": "compressed-tensors", "config_groups": groups}),
        tensors,
    }
}

const STATE: &str = "m.weight.quant_state.bitsandbytes__nf4";

/// Its state has `value` under `key`.
fn nf4(key: &str, value: Value) -> Sample {
    let mut state = json!({"quant_type": "nf4", "shape": [100, 192], "blocksize": 64,
                           "nested_blocksize": 256, "nested_offset": 0.25});
    state[key] = value;
    let tensors = vec![
        ("m.weight", noise(U8, &[9600, 1])),
        ("m.weight.absmax", noise(U8, &[300])),
        ("m.weight.quant_map", Tensor::f32(Scheme::NF4.codebook().unwrap())),
        ("m.weight.nested_absmax", Tensor::f32(&[2.0, 3.0])),
        ("m.weight.nested_quant_map", noise(F32, &[256])),
        (STATE, text(state)),
    ];
    Sample { config: json!({"quant_method": "bitsandbytes"}), tensors }
}

fn samples() -> [(&'static str, Option<Offset>, Sample); 11] {
    [
        ("mlx", Some(Offset::Added), mlx(1)),
        ("mlx", Some(Offset::Added), mlx(3)),
        ("mlx", Some(Offset::Added), mlx(4)),
        ("mlx", None, mlx_nvfp4()),
        ("comfyui", None, comfyui()),
        ("gptq", Some(Offset::ZeroPoint), gptq(3)),
        ("gptq", Some(Offset::ZeroPoint), gptq(4)),
        ("gptq", Some(Offset::ZeroPoint), gptq(8)),
        ("awq", Some(Offset::ZeroPoint), awq()),
        ("compressed-tensors", Some(Offset::ZeroPoint), zero_points()),
        ("bitsandbytes", None, nf4("dtype", json!("float16"))),
    ]
}

#[test]
fn blocks_decode_to_the_values_that_every_verb_reads() {
    for (layout, offset, sample) in samples() {
        let sandbox = sample.save();
        assert_eq!(sandbox.json("inspect model --stats")["layout"], layout);
        sandbox.run("dequantize model out --to f32");
        assert_eq!(sandbox.text("out/config.json"), "{}");
        let decoded = sandbox.load("out/model.safetensors");
        assert!(decoded.keys().eq(["m.weight"]));

        let weights = Weights::open(sandbox.path("model")).unwrap();
        let blocks = weights.get("m.weight").unwrap().read_quantized().unwrap();
        assert_eq!(blocks.layout().scheme().offset(), offset, "{layout}");
        assert!(Tensor::f32(&blocks.dequantize()).data == decoded["m.weight"].data, "{layout}");

        sandbox.run("dequantize model kept --keep m.weight");
        assert!(sandbox.load("kept/model.safetensors") == sandbox.load("model/model.safetensors"));
    }
}

#[test]
fn some_weights_have_values_but_no_blocks() {
    for (sample, cause) in [
        (gptq(4).with("m.g_idx", indices(|column| column % 4)), "reordered"),
        (nf4("shape", json!([192, 100])), "from one row into the next"),
        (mlx_nvfp4().with("m.global_scale", Tensor::f32(&[1.0, 2.0])), "several tensor scales"),
    ] {
        let sandbox = sample.save();
        let weights = Weights::open(sandbox.path("model")).unwrap();
        let weight = weights.get("m.weight").unwrap();
        assert_eq!(weight.read_values::<f32>().unwrap().len() as u64, weight.info().count());
        assert_contains(&weight.read_quantized().unwrap_err().to_string(), &[cause]);
    }
}

#[test]
fn each_half_of_a_joined_projection_has_its_own_tensor_scale() {
    // Each element and each block's scale is 1.
    let tensors = [
        ("experts.gate_up", bytes(U8, &[2, 4, 8], 0x22)),
        ("experts.gate_up_weight_scale", bytes(F8_E4M3, &[2, 4, 1], 0x38)),
        (
            "experts.gate_up_weight_scale_2",
            Tensor { shape: vec![2, 2], ..Tensor::f32(&[2.0, 3.0, 5.0, 7.0]) },
        ),
    ];
    let sandbox = model(json!({}), &tensors);
    sandbox.run("dequantize model out --to f32");
    let expected = Tensor::f32([2.0, 3.0, 5.0, 7.0].map(|scale| [scale; 32]).as_flattened());
    assert_eq!(sandbox.load("out/model.safetensors")["experts.gate_up"].data, expected.data);
}

#[test]
fn a_stack_can_have_a_scale_for_each_row_or_for_each_column() {
    let stack = |shape: [usize; 3]| {
        let scales = Tensor { shape: vec![1, 2], ..Tensor::f32(&[2.0, 3.0]) };
        let tensors = vec![("m", bytes(F8_E4M3, &shape, 0x38)), ("m_weight_scale", scales)];
        Sample { config: json!({"quant_algo": "FP8_PER_CHANNEL_PER_TOKEN"}), tensors }.save()
    };
    for (shape, values) in
        [([1, 2, 3], [2.0, 2.0, 2.0, 3.0, 3.0, 3.0]), ([1, 3, 2], [2.0, 3.0, 2.0, 3.0, 2.0, 3.0])]
    {
        let sandbox = stack(shape);
        sandbox.run("dequantize model out --to f32");
        assert_eq!(sandbox.load("out/model.safetensors")["m"].data, Tensor::f32(&values).data);
    }
    stack([1, 2, 2]).refuse_to_read("model", &["either the rows or the columns"]);
}

#[test]
fn two_descriptions_of_a_layer_must_agree() {
    for (listed, cause) in
        [(json!("nvfp4"), "two formats"), (json!({"format": "nvfp4", "rank": 32}), "rank")]
    {
        let sample = comfyui().with("m.comfy_quant", text(json!({"format": "mxfp8"})));
        let sandbox = Sandbox::new();
        let metadata = json!({"layers": {"m": listed}}).to_string();
        let metadata = [("_quantization_metadata".into(), metadata)].into();
        sandbox.save_with("in.safetensors", &sample.tensors, Some(metadata));
        sandbox.refuse_to_read("in.safetensors", &[cause]);
    }
}

#[test]
fn a_kept_layer_stays_in_the_metadata() {
    // ModelOpt's tensors have these names and shapes too.
    let sample = comfyui().without("m.comfy_quant").with("m.weight", noise(U8, &[256, 64]));
    let sample =
        sample.with("n.weight", noise(F8_E4M3, &[2, 8])).with("n.weight_scale", noise(F32, &[]));
    let layers = json!({"layers": {"m": {"format": "nvfp4"}, "n": {"format": "float8_e4m3fn"}}});
    let metadata = [("_quantization_metadata".into(), layers.to_string())].into();
    let sandbox = Sandbox::new();
    sandbox.save_with("in.safetensors", &sample.tensors, Some(metadata));
    sandbox.run("dequantize in.safetensors out.safetensors --to f32 --keep m.weight");
    sandbox.run("compare in.safetensors out.safetensors --min-sqnr inf");
    assert!(!String::from_utf8_lossy(&sandbox.read("out.safetensors")).contains("float8_e4m3fn"));
}

#[test]
fn groups_that_differ_only_in_their_size() {
    let group = |size| {
        let weights =
            json!({"type": "int", "num_bits": 4, "strategy": "group", "group_size": size});
        json!({"format": "pack-quantized", "targets": ["re:.*"], "weights": weights})
    };
    // Two groups of 160 would cover a row too, and so would one of 512.
    let groups = json!({"a": group(160), "b": group(512), "c": group(128), "d": group(256)});
    for (across, size) in [(2, 128), (1, 256)] {
        let sample =
            zero_points().without("m.weight_zero_point").set("config_groups", groups.clone());
        let sandbox = sample.with("m.weight_scale", noise(BF16, &[20, across])).save();
        let weights = Weights::open(sandbox.path("model")).unwrap();
        assert_eq!(weights.get("m.weight").unwrap().scheme().unwrap().block(), Block::Group(size));
    }
}

#[test]
fn what_is_missing_damaged_or_in_doubt_is_named() {
    let layer = |json| comfyui().with("m.comfy_quant", text(json));
    let symmetric =
        |byte| gptq(4).set("sym", json!(true)).with("m.qzeros", bytes(I32, &[4, 4], byte));
    let renamed = json!({"bits": 8, "group_size": 32});
    for (sample, words) in [
        (mlx(4).without("m.biases"), ["m.weight", "'biases'"]),
        (mlx(4).without("m.scales"), ["m.weight", "no partner"]),
        (mlx(4).with("m.biases", noise(F16, &[2, 20, 4])), ["m.biases", "type or shape"]),
        (mlx(4).with("m.biases", bytes(BF16, &[2, 20, 4], 0xFF)), ["m.biases", "damaged"]),
        (mlx(4).with("m.signs", noise(F16, &[256])), ["m.signs", "could scale"]),
        (mlx(4).set("m", json!({"bits": 3})), ["m.weight", "none of MLX's"]),
        (mlx(4).set("n", renamed), ["m.weight", "several of MLX's"]),
        (Sample { config: Value::Null, ..mlx(4) }, ["m.weight", "several of MLX's"]),
        (comfyui().without("m.weight_scale_2"), ["m.weight_scale", "global scale"]),
        (comfyui().with("m.weight_scale", noise(U8, &[144, 5])), ["m.weight_scale", "swizzled"]),
        (comfyui().with("m.comfy_quant", bytes(U8, &[1 << 17], b' ')), ["m.comfy_quant", "JSON"]),
        (comfyui().set("quant_algo", json!("NVFP4")), ["ComfyUI", "both"]),
        (layer(json!({"format": "convrot_w4a4"})), ["m.weight", "convrot_w4a4"]),
        (layer(json!({"format": "nvfp4", "convrot": true})), ["m.weight", "convrot"]),
        (layer(json!({"format": "nvfp4", "orig_shape": [140, 80]})), ["m.weight", "padding"]),
        (gptq(4).with("m.g_idx", indices(|_| 4)), ["m.g_idx", "group 4 of 4"]),
        (gptq(4).with("m.g_idx", indices(|_| -1)), ["m.g_idx", "group -1 of 4"]),
        (gptq(4).with("m.weight", noise(F16, &[32, 256])), ["m.qweight", "the same weight"]),
        (gptq(4).without("m.g_idx").set("desc_act", json!(true)), ["m.qweight", "'g_idx'"]),
        (gptq(4).set("bits", json!(8)), ["m.qzeros", "width"]),
        (Sample { config: Value::Null, ..gptq(4) }, ["m.qweight", "config"]),
        (symmetric(0x88), ["m.qzeros", "\"gptq_v2\""]),
        (symmetric(0x77).set("format", json!("gptq_v2")), ["m.qzeros", "\"gptq\""]),
        (awq().with("mlp.act.scales", noise(F16, &[40])), ["mlp.act.scales", "scaled activations"]),
        (awq().set("group_size", json!(128)), ["m.scales", "no block size"]),
        (awq().with("m.qzeros", noise(I32, &[4, 4])), ["m.qzeros", "type or shape"]),
        (zero_points().without("m.weight_zero_point"), ["m.weight_packed", "'weight_zero_point'"]),
        (nf4("shape", json!([1_u64 << 40, 1_u64 << 40])), ["m.weight", "does not fit"]),
        (nf4("blocksize", json!(0)), [STATE, "blocksize"]),
        (nf4("nested_blocksize", Value::Null), [STATE, "nested_blocksize"]),
        (nf4("nested_blocksize", json!(64)), ["m.weight.nested_absmax", "5 floats"]),
        (nf4("packing", json!("cpu")), [STATE, "packing"]),
        (
            nf4("dtype", Value::Null).with("m.weight.quant_map", noise(F32, &[16])),
            [STATE, "quant_map"],
        ),
        (nf4("dtype", Value::Null).without(STATE), ["m.weight", "partner"]),
    ] {
        sample.save().refuse("dequantize model out", 1, &words);
    }
}

/// Each tensor in turn gets other shapes and types, and each number of the config other values.
#[test]
fn a_changed_shape_type_or_setting_is_read_or_refused_without_a_panic() {
    let [mut read, mut refused] = [0, 0];
    let mut attempt = |sample: Sample| {
        let sandbox = sample.save();
        let outcome = Weights::open(sandbox.path("model")).and_then(|weights| {
            weights.iter().try_for_each(|weight| {
                let values = weight.read_values::<f32>()?;
                if let Ok(blocks) = weight.read_quantized() {
                    assert_eq!(blocks.dequantize::<f32>().len(), values.len());
                }
                Ok(())
            })
        });
        *if outcome.is_ok() { &mut read } else { &mut refused } += 1;
    };
    for (_, _, sample) in samples() {
        for (name, tensor) in &sample.tensors {
            let count = tensor.shape.iter().product();
            let reversed = tensor.shape.iter().rev().copied().collect();
            let mut shapes =
                vec![vec![], vec![0], vec![count], vec![1, count], vec![count, 1], reversed];
            for axis in 0..tensor.shape.len() {
                let length = tensor.shape[axis];
                for length in [0, 1, length / 2, length - 1, length + 1, length * 2] {
                    shapes.push(
                        [&tensor.shape[..axis], &[length], &tensor.shape[axis + 1..]].concat(),
                    );
                }
            }
            for shape in shapes {
                attempt(sample.clone().with(name, noise(tensor.dtype, &shape)));
            }
            for dtype in
                [Dtype::BOOL, Dtype::C64, Dtype::F64, Dtype::F8_E8M0, F8_E4M3, F32, I8, I64, U8]
            {
                attempt(sample.clone().with(name, noise(dtype, &tensor.shape)));
            }
        }
        for key in ["bits", "group_size"] {
            for value in [json!(-1), json!(0), json!(1), json!(7), json!(u64::MAX), json!([4])] {
                attempt(sample.clone().set(key, value));
            }
        }
    }
    assert!(read > 0 && refused > read, "{read} were read, and {refused} refused");
}

#[test]
fn symmetric_zero_points_of_three_bits_must_be_as_declared() {
    // 32 codes of 4, which is the middle, and of 3.
    let middle = [0x2492_4924_u32, 0x4924_9249, 0x9249_2492];
    let less_one = [0xDB6D_B6DB_u32, 0xB6DB_6DB6, 0x6DB6_DB6D];
    let sample = |words: [u32; 3], format: &str, quantizer: &str| {
        let zeros = Tensor::new(I32, &[4, 3], bytemuck::cast_slice(&words.repeat(4)));
        let sample = gptq(3).with("m.qzeros", zeros).set("sym", json!(true));
        sample.set("format", json!(format)).set("meta", json!({"quantizer": [quantizer]})).save()
    };
    let decode = |sandbox: Sandbox| {
        sandbox.run("dequantize model out");
        sandbox.load("out/model.safetensors")
    };
    let expected = decode(sample(middle, "gptq_v2", "gptqmodel:2.2.0"));
    for quantizer in ["auto_gptq:0.7.1", "gptqmodel:7.0.0", "gptqmodel:10.1.0"] {
        assert!(decode(sample(less_one, "gptq", quantizer)) == expected, "{quantizer}");
    }
    sample(middle, "gptq", "other").refuse_to_read("model", &["stored as in gptq_v2"]);
    sample(less_one, "gptq_v2", "other").refuse_to_read("model", &["stored as in gptq,"]);
    // What those releases made of `middle`.
    for quantizer in ["gptqmodel:2.2.0", "gptqmodel:6.0.3", "gptqmodel"] {
        sample([0, 0xB6DB_6DB7, 0x4924_9249], "gptq", quantizer)
            .refuse_to_read("model", &["GPTQModel before 7.0"]);
    }
}
