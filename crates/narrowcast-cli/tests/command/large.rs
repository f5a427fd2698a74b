//! Sizes past the limits, and counts and offsets beyond 2^32. The inputs are sparse files.

#![cfg(unix)]

use std::fs::File;
use std::os::unix::fs::FileExt;

use narrowcast::{Cast, Converter, Element, F4E2M1FN, Rounding, Scheme};
use serde_json::{Value, json};

use crate::support::{Sandbox, Tensor, assert_contains};

/// A file whose data is `length` bytes: zeros, then `tail`.
fn save_sparse(sandbox: &Sandbox, name: &str, header: Value, length: u64, tail: &[u8]) {
    let header = header.to_string();
    sandbox.save_raw(name, &header, &[]);
    let file = File::options().write(true).open(sandbox.path(name)).unwrap();
    file.write_all_at(tail, 8 + header.len() as u64 + length - tail.len() as u64).unwrap();
}

fn last_bytes(sandbox: &Sandbox, name: &str, count: usize) -> Vec<u8> {
    let (file, mut bytes) = (File::open(sandbox.path(name)).unwrap(), vec![0; count]);
    file.read_exact_at(&mut bytes, file.metadata().unwrap().len() - count as u64).unwrap();
    bytes
}

#[test]
#[cfg(target_os = "linux")]
fn input_past_the_limits_is_refused_in_little_memory() {
    let sandbox = Sandbox::with_sample();
    let huge = |name: &str, start: &[u8]| {
        sandbox.write(name, start);
        sandbox.resize(name, 1 << 40);
    };
    huge("header.safetensors", &[&(1_u64 << 39).to_le_bytes()[..], b"{"].concat());
    huge("header.npy", b"\x93NUMPY\x02\0\xFF\xFF\xFF\xFF{");
    huge("model/config.json", b"{");
    huge("sharded/model.safetensors.index.json", b"{");
    let shape = "1,".repeat(10_000_000);
    let rank = format!(r#"{{"x":{{"dtype":"U8","shape":[{shape}1],"data_offsets":[0,1]}}}}"#);
    sandbox.save_raw("rank.safetensors", &rank, &[0]);
    let size =
        json!({"x": {"dtype": "U8", "shape": [1_u64 << 60], "data_offsets": [0, 1_u64 << 60]}});
    sandbox.save_raw("size.safetensors", &size.to_string(), &[0]);
    sandbox.save("values/model.safetensors", &[("x", Tensor::f32(&[1.0]))]);
    let values = "0,".repeat(10_000_000);
    sandbox.write("values/config.json", format!(r#"{{"quantization_config":[{values}0]}}"#));
    for (input, cause) in [
        ("header.safetensors", "100000000"),
        ("header.npy", "100000000"),
        ("model", "100000000"),
        ("sharded", "100000000"),
        ("values", "1000000 values"),
        ("rank.safetensors", "at most 64"),
        ("size.safetensors", "cut short"),
    ] {
        let arguments = format!("cast {input} out --to f16");
        let output = sandbox.command_after("ulimit -v 1048576", &arguments).output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), &[input, cause]);
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
fn a_tensor_is_read_from_beyond_4_gib() {
    let (sandbox, gap) = (Sandbox::new(), (1_u64 << 32) + 6);
    let header = json!({
        "gap": {"dtype": "F4", "shape": [2, gap], "data_offsets": [0, gap]},
        "x": {"dtype": "F32", "shape": [1], "data_offsets": [gap, gap + 4]},
    });
    save_sparse(&sandbox, "big.safetensors", header, gap + 4, &3_f32.to_le_bytes());
    sandbox.save("small.safetensors", &[("x", Tensor::f32(&[1.0]))]);
    assert_eq!(sandbox.json("inspect big.safetensors")["parameters"], 2 * gap + 1);
    assert_eq!(sandbox.json("compare big.safetensors small.safetensors")["max_error"], 2.0);
}

#[test]
#[ignore = "writes 14 GB"]
fn every_verb_takes_more_than_2_to_the_32_elements() {
    let (sandbox, [rows, columns]) = (Sandbox::new(), [(1_u64 << 16) + 1, 1 << 16]);
    let count = rows * columns;
    let header = json!({"a.weight": {"dtype": "BF16", "shape": [rows, columns], "data_offsets": [0, 2 * count]}});
    // 1.25 in bf16, which lies midway between two values of FP4.
    save_sparse(&sandbox, "in.safetensors", header, 2 * count, &[0xA0, 0x3F].repeat(64));

    sandbox.run("cast in.safetensors cast.safetensors --to fp4 --round stochastic");
    // The FNV-1a hash of "a.weight".
    let cast = Cast::new().rounding(Rounding::Stochastic { seed: 0xDE73_AE9D_17C1_3F4E });
    let code = |index| F4E2M1FN::from_f32_with(1.25, cast.at(index)).to_bits();
    let expected: Vec<_> =
        (count - 64..count).step_by(2).map(|i| code(i) | code(i + 1) << 4).collect();
    assert_eq!(last_bytes(&sandbox, "cast.safetensors", 32), expected);
    assert_eq!(sandbox.json("compare in.safetensors cast.safetensors")["max_error"], 0.25);

    sandbox.run("quantize in.safetensors quantized.safetensors --to mxfp4 --scale-rule floor");
    let statistics = sandbox.json("inspect quantized.safetensors --stats")["distribution"].take();
    assert_eq!([&statistics["count"], &statistics["zeros"]], [count, count - 64]);
    sandbox.run("dequantize quantized.safetensors out.safetensors");
    // Under the scale 1/4 it is 5, which ties to 4.
    assert_eq!(
        last_bytes(&sandbox, "out.safetensors", 130),
        [vec![0, 0], [0x80, 0x3F].repeat(64)].concat()
    );
}

#[test]
#[ignore = "takes 6 GB of memory"]
fn the_library_takes_more_than_2_to_the_32_elements() {
    let count = (1 << 32) + 64;
    let (mut codes, mut values) = (vec![0_u8; count / 2], vec![0_i8; count]);
    // 1 and 6.
    codes[count / 2 - 1] = 0x72;
    let converter =
        Converter::between(Element::F4E2M1FN, Element::I8, Cast::new()).packed_source(true);
    converter.par_convert(&codes, bytemuck::cast_slice_mut(&mut values), count).unwrap();
    assert_eq!(values[count - 3..], [0, 1, 6]);

    let mut scales = vec![127; count / 32];
    scales[count / 32 - 1] = 129;
    let layout = Scheme::MXFP4.layout(count, count).unwrap();
    narrowcast::QuantizedView::new(layout, &codes, &scales, None)
        .unwrap()
        .dequantize_into(&mut values);
    assert_eq!(values[count - 3..], [0, 4, 24]);
}
