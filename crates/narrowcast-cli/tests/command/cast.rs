//! What `cast` does to the values of a safetensors file.

use half::bf16;
use narrowcast::{BF16, Cast, Rounding};
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::support::{Sandbox, Tensor, assert_contains};

const CAST: &str = "cast in.safetensors out.safetensors";

fn with(tensors: &[(&str, Tensor)]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.save("in.safetensors", tensors);
    sandbox
}

fn cast(sandbox: &Sandbox, flags: &str) -> Tensor {
    sandbox.run(&format!("{CAST} --force {flags}"));
    sandbox.load("out.safetensors").remove("x").unwrap()
}

#[test]
fn a_tensor_of_many_chunks_equals_another_librarys_cast() {
    let values: Vec<f32> = (0..400_001).map(|i| (i as f32).sin()).collect();
    let expected: Vec<bf16> = values.iter().map(|&x| bf16::from_f32(x)).collect();
    let sandbox = with(&[("x", Tensor::f32(&values))]);
    assert!(cast(&sandbox, "--to bf16").data == bytemuck::cast_slice::<_, u8>(&expected));

    let energy = |term: &dyn Fn(f64, f64) -> f64| -> f64 {
        values.iter().zip(&expected).map(|(&x, y)| term(x.into(), y.to_f64()).powi(2)).sum()
    };
    let sqnr = 10.0 * (energy(&|x, _| x) / energy(&|x, y| x - y)).log10();
    let report = sandbox.json(&format!("{CAST} --to bf16 --force"));
    assert!((report["sqnr_db"].as_f64().unwrap() - sqnr).abs() < 1e-6);
    assert_eq!(report["output_bytes"], sandbox.read("out.safetensors").len());
}

#[test]
fn all_22_dtypes_are_read_and_only_floats_change() {
    use Dtype::*;
    // Four times the value 1.
    let floats: [(Dtype, Vec<u8>); 12] = [
        (F4, vec![0x22; 2]),
        (F6_E2M3, vec![0x08, 0x82, 0x20]),
        (F6_E3M2, vec![0x0C, 0xC3, 0x30]),
        (F8_E4M3, vec![0x38; 4]),
        (F8_E5M2, vec![0x3C; 4]),
        (F8_E4M3FNUZ, vec![0x40; 4]),
        (F8_E5M2FNUZ, vec![0x40; 4]),
        (F8_E8M0, vec![0x7F; 4]),
        (F16, [0x00, 0x3C].repeat(4)),
        (BF16, [0x80, 0x3F].repeat(4)),
        (F32, 1_f32.to_le_bytes().repeat(4)),
        (F64, 1_f64.to_le_bytes().repeat(4)),
    ];
    let others = [BOOL, U8, I8, I16, U16, I32, U32, I64, U64, C64]
        .map(|dtype| (dtype, vec![1; dtype.bitsize() / 2]));
    let tensors = floats
        .iter()
        .chain(&others)
        .map(|(dtype, data)| (dtype.to_string(), Tensor::new(*dtype, &[4], data)));
    let tensors: Vec<_> = tensors.collect();
    let sandbox = with(
        &tensors.iter().map(|(name, tensor)| (name.as_str(), tensor.clone())).collect::<Vec<_>>(),
    );
    for (target, data) in &floats {
        sandbox.run(&format!("{CAST} --force --to {target}"));
        let result = sandbox.load("out.safetensors");
        for (i, (name, tensor)) in tensors.iter().enumerate() {
            let expected =
                if i < floats.len() { &Tensor::new(*target, &[4], data) } else { tensor };
            assert_eq!(&result[name], expected, "{name} to {target}");
        }
        let (header_length, header) =
            SafeTensors::read_metadata(&sandbox.read("out.safetensors")).unwrap();
        for info in header.tensors().values() {
            assert_eq!(
                (8 + header_length + info.data_offsets.0) % info.dtype.bitsize().div_ceil(8),
                0
            );
        }
    }
}

#[test]
fn narrow_types_have_their_published_bytes() {
    let sandbox = with(&[("x", Tensor::f32(&[0.5, 1.0, 2.0]))]);
    assert_eq!(cast(&sandbox, "--to e8m0").data, [0x7E, 0x7F, 0x80]);
    assert_eq!(cast(&sandbox, "--to int8").data, [0, 1, 2]);
    assert_eq!(cast(&sandbox, "--to tf32"), Tensor::f32(&[0.5, 1.0, 2.0]));
    sandbox.refuse(&format!("{CAST} --to fp4 --force"), 1, &["'x'", "whole bytes", "--keep 'x'"]);

    let sandbox =
        with(&[("x", Tensor { shape: vec![2, 8], ..Tensor::f32(&[6.0, -0.5].repeat(8)) })]);
    assert_eq!(cast(&sandbox, "--to fp4"), Tensor::new(Dtype::F4, &[2, 8], &[0x97; 8]));
}

#[test]
fn unusual_but_ordinary_files() {
    let sandbox = Sandbox::new();
    for header in ["{}", r#"{"__metadata__":{}}"#, r#"{"__metadata__":{"z":"1","a":"é"}}"#] {
        sandbox.save_raw("in.safetensors", header, &[]);
        sandbox.run(&format!("{CAST} --to f16 --force"));
        assert_eq!(sandbox.read("out.safetensors")[8..].trim_ascii(), header.as_bytes());
        assert!(sandbox.load("out.safetensors").is_empty());
    }

    let header = r#"{"x":{"dtype":"F32","shape":[],"data_offsets":[1,5]},"__metadata__":null,
        "odd":{"dtype":"U8","shape":[1],"data_offsets":[0,1]},
        "empty":{"dtype":"F64","shape":[3,0],"data_offsets":[1,1]}}"#;
    sandbox.save_raw("in.safetensors", header, &[7, 0, 0, 0, 0x40]);
    assert_eq!(cast(&sandbox, "--to f16"), Tensor::new(Dtype::F16, &[], &[0x00, 0x40]));
    assert_eq!(sandbox.load("out.safetensors")["empty"], Tensor::new(Dtype::F16, &[3, 0], &[]));
}

#[test]
fn a_value_that_the_target_cannot_hold_needs_a_policy() {
    for (value, to, saturated, non_finite) in [
        (465.0, "e4m3", 0x7E, 0x7F),
        (f32::NEG_INFINITY, "e4m3", 0xFE, 0xFF),
        (1e6, "e5m2", 0x7B, 0x7C),
        (0.0, "e8m0", 0x00, 0xFF),
        (-1.0, "e8m0", 0x00, 0xFF),
        (f32::NAN, "fp4", 0x77, 0x77),
        (f32::NAN, "int8", 0, 0),
        (-0.25, "uint8", 0, 0),
    ] {
        let sandbox = with(&[("x", Tensor::f32(&[value; 2]))]);
        let words = ["in.safetensors", "'x'", "--overflow saturate", "--overflow non-finite"];
        sandbox.refuse(&format!("{CAST} --to {to}"), 1, &words);
        assert_eq!(cast(&sandbox, &format!("--to {to} --overflow saturate")).data[0], saturated);
        assert_eq!(cast(&sandbox, &format!("--to {to} --overflow non-finite")).data[0], non_finite);
    }
}

#[test]
fn what_the_target_can_hold_is_only_counted() {
    let sandbox = with(&[("x", Tensor::f32(&[f32::INFINITY, f32::NAN, 1e-20, 1e9]))]);
    let report = sandbox.json(&format!("{CAST} --to e5m2 --round toward-zero"));
    assert_eq!([&report["clipped"], &report["underflowed"], &report["nans"]], [&json!(1); 3]);
    assert_eq!(sandbox.load("out.safetensors")["x"].data, [0x7C, 0x7E, 0x00, 0x7B]);
}

#[test]
fn stochastic_results_depend_on_seed_and_name_but_not_on_threads() {
    let values: Vec<f32> = (0..300_000).map(|i| (i as f32).sin()).collect();
    let sandbox = with(&[("a", Tensor::f32(&values))]);
    // The published FNV-1a hash of "a".
    let cast = Cast::new().rounding(Rounding::Stochastic { seed: 5 ^ 0xAF63_DC4C_8601_EC8C });
    let expected: Vec<u16> = values
        .iter()
        .zip(0..)
        .map(|(&x, i)| BF16::from_f32_with(x, cast.at(i)).to_bits())
        .collect();
    let reports = [1, 2, 5].map(|threads| {
        let report = sandbox.json(&format!(
            "{CAST} --to bf16 --round stochastic --seed 5 --threads {threads} --force"
        ));
        assert!(
            sandbox.load("out.safetensors")["a"].data == bytemuck::cast_slice::<_, u8>(&expected)
        );
        report["tensors"].clone()
    });
    assert!(reports.iter().all(|report| *report == reports[0]));
}

#[test]
fn keep_dry_run_and_quiet() {
    let sandbox =
        with(&[("a.norm.weight", Tensor::f32(&[1.0])), ("b\u{1b}[2J", Tensor::f32(&[1.0]))]);
    let (plan, notes) =
        sandbox.run(&format!("{CAST} --to f16 --keep *norm* --keep nothing --dry-run"));
    assert_contains(&plan, &["matches --keep", "b\\u{1b}[2J", "1 converted, 1 unchanged"]);
    assert_contains(&notes, &["'nothing' matches no tensor"]);
    assert_eq!(sandbox.list(""), ["in.safetensors"]);

    assert_eq!(
        sandbox.run(&format!("{CAST} --to f16 --keep *norm* --quiet")),
        (String::new(), String::new())
    );
    let dtypes: Vec<_> =
        sandbox.load("out.safetensors").into_values().map(|tensor| tensor.dtype).collect();
    assert_eq!(dtypes, [Dtype::F32, Dtype::F16]);
}

#[test]
fn json_escapes_what_could_steer_a_terminal() {
    let name = "é\u{7F}\u{9B}\u{202E}";
    let (text, _) = with(&[(name, Tensor::f32(&[1.0]))]).run(&format!("{CAST} --to f16 --json"));
    assert_contains(&text, &[r"é\u007f\u009b\u202e"]);
}

#[test]
fn type_names_in_any_spelling() {
    let sandbox = with(&[("x", Tensor::f32(&[1.0; 2]))]);
    for (names, dtype) in [
        ("bfloat16 bf16 BF16 torch.bfloat16 BFloat16", Dtype::BF16),
        ("fp16 half torch.half", Dtype::F16),
        (".e5m2 E5M2 fp8_e5m2", Dtype::F8_E5M2),
        ("F8_E4M3 e4m3 float8_e4m3fn FLOAT8E4M3FN", Dtype::F8_E4M3),
        ("float4_e2m1 F4", Dtype::F4),
    ] {
        names.split(' ').for_each(|name| {
            assert_eq!(cast(&sandbox, &format!("--to {name}")).dtype, dtype, "{name}")
        });
    }
    for (name, words) in [
        ("fp8", ["ambiguous", "float8_e5m2"]),
        ("f8_e4m3", ["ambiguous", "float8_e4m3fn"]),
        ("bflaot16", ["unknown", "did you mean bfloat16"]),
        ("int4", ["no dtype for int4", "int8"]),
        ("float8_e4m3", ["IEEE-style", "float8_e4m3fn"]),
        ("nvfp4", ["scheme", "quantize"]),
        ("bool", ["bool", "float and integer"]),
    ] {
        sandbox.refuse(&format!("{CAST} --to {name}"), 2, &words);
    }
}

#[test]
fn wrong_usage() {
    let sandbox = with(&[("x", Tensor::f32(&[1.0]))]);
    for (flags, word) in [
        ("--threads 0", "--threads"),
        ("--keep [", "--keep"),
        ("--from bf16", ".npy"),
        ("--round up", "to-odd"),
    ] {
        sandbox.refuse(&format!("{CAST} --to f16 {flags}"), 2, &[word]);
    }
    sandbox.refuse("cast in.safetensors out.npy --to f16", 2, &["must be a .safetensors file"]);
}

#[test]
fn a_quantized_checkpoint_is_refused() {
    let weight = Tensor::new(Dtype::F8_E4M3, &[1, 1], &[0x38]);
    let sandbox = with(&[("w.weight", weight), ("w.weight_scale", Tensor::f32(&[2.0]))]);
    sandbox.refuse(&format!("{CAST} --to f16"), 1, &["quantized", "dequantize"]);
}
