//! GGUF files, made here byte by byte. The Python tests exchange files with other programs.

use narrowcast::{BF16, F16};
use narrowcast_checkpoint::ggml::Type;
use narrowcast_checkpoint::{Weights, stored};
use safetensors::Dtype;

use crate::support::{Sandbox, Tensor, assert_contains};

const F32: u32 = 0;
const Q8_0: u32 = 8;
const IQ2_XS: u32 = 17;

const QUANTIZE: &str = "quantize in.gguf out.gguf --to q4_0";

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat()
}

fn pair(key: &str, kind: u32, value: &[u8]) -> Vec<u8> {
    [&string(key)[..], &kind.to_le_bytes(), value].concat()
}

/// The start of an array's value.
fn array(kind: u32, count: u64) -> Vec<u8> {
    [&kind.to_le_bytes()[..], &count.to_le_bytes()].concat()
}

/// `lengths` start with that of a row.
fn listing(name: &str, lengths: &[u64], kind: u32, offset: u64) -> Vec<u8> {
    let rank = (lengths.len() as u32).to_le_bytes();
    let lengths = bytemuck::cast_slice(lengths);
    [&string(name)[..], &rank, lengths, &kind.to_le_bytes(), &offset.to_le_bytes()].concat()
}

fn start(tensors: u64, pairs: u64) -> Vec<u8> {
    [&b"GGUF\x03\0\0\0"[..], &tensors.to_le_bytes(), &pairs.to_le_bytes()].concat()
}

fn file(pairs: &[Vec<u8>], tensors: &[Vec<u8>], data: &[u8]) -> Vec<u8> {
    let counts = start(tensors.len() as u64, pairs.len() as u64);
    let mut bytes = [counts, pairs.concat(), tensors.concat()].concat();
    bytes.resize(bytes.len().next_multiple_of(32), 0);
    [&bytes, data].concat()
}

/// Two rows of one block each. The codes count from -16, under `scale`.
fn q8_0_blocks(scale: f32) -> Vec<u8> {
    let codes: Vec<_> = (-16..16_i8).map(i8::cast_unsigned).collect();
    [&F16::from_f32(scale).to_bits().to_le_bytes()[..], &codes].concat().repeat(2)
}

fn q8_0_file(scale: f32) -> Vec<u8> {
    let texts = pair("texts", 9, &[array(8, 2), string("a"), string("bc")].concat());
    file(&[texts], &[listing("x.weight", &[32, 2], Q8_0, 0)], &q8_0_blocks(scale))
}

fn f32_file(values: &[f32; 64]) -> Vec<u8> {
    file(&[], &[listing("x.weight", &[32, 2], F32, 0)], bytemuck::cast_slice(values))
}

fn with_input(bytes: Vec<u8>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.gguf", bytes);
    sandbox
}

#[test]
fn blocks_decode_to_their_codes_times_their_scale() {
    let sandbox = with_input(q8_0_file(0.5));
    let expected: Vec<_> = (0..64).map(|index| (index % 32 - 16) as f32 / 2.0).collect();
    sandbox.run("dequantize in.gguf out.safetensors --to f32");
    let tensor = Tensor::new(Dtype::F32, &[2, 32], bytemuck::cast_slice(&expected));
    assert_eq!(sandbox.load("out.safetensors")["x.weight"], tensor);
    assert_contains(&sandbox.run("inspect in.gguf").0, &["q8_0", "[2, 32]", "gguf"]);
    assert_contains(&sandbox.run(&format!("{QUANTIZE} --dry-run")).0, &["q8_0", "q4_0 [2, 32]"]);

    // The contents count for more than the name.
    sandbox.write("blob", q8_0_file(0.5));
    sandbox.write("misnamed.gguf", sandbox.read("out.safetensors"));
    assert_eq!(sandbox.json("compare blob misnamed.gguf")["sqnr_db"], "inf");
}

#[test]
fn weights_gives_values_and_blocks() {
    let tensors = [listing("x.scale", &[1], F32, 0), listing("x.weight", &[32, 2], Q8_0, 32)];
    let data = [&3.0_f32.to_le_bytes()[..], &[0; 28], &q8_0_blocks(0.5)].concat();
    let sandbox = with_input(file(&[], &tensors, &data));
    let weights = Weights::open(sandbox.path("in.gguf")).unwrap();
    assert_eq!(weights.iter().len(), 1);
    let weight = weights.get("x.weight").unwrap();
    assert_eq!(weight.info().block_type(), Some(Type::Q8_0));
    assert_eq!(weight.info().bytes(), 68);

    let expected: Vec<_> = (0..64).map(|index| (index % 32 - 16) as f32 * 1.5).collect();
    assert_eq!(weight.read_values::<f32>().unwrap(), expected);
    assert_eq!(weight.read_values::<BF16>().unwrap()[33].to_f32(), -22.5);
    let blocks = weight.read_ggml_blocks().unwrap();
    assert_eq!(blocks.block_type, Type::Q8_0);
    assert_eq!(blocks.bytes, q8_0_blocks(0.5));
    assert_eq!(blocks.tensor_scales, [3.0]);
    assert_contains(&weight.read_quantized().unwrap_err().to_string(), &["read_ggml_blocks"]);
    assert_contains(&stored::open(sandbox.path("in.gguf")).unwrap_err().to_string(), &["GGUF"]);
}

#[test]
fn a_file_cut_at_any_byte() {
    let whole = q8_0_file(1.0);
    let sandbox = Sandbox::new();
    for length in 4..whole.len() {
        sandbox.write("in.gguf", &whole[..length]);
        let error = Weights::open(sandbox.path("in.gguf")).unwrap_err().to_string();
        assert_contains(&error, &["cut short"]);
    }
    sandbox.refuse(QUANTIZE, 1, &["in.gguf", "cut short", "download"]);
}

#[test]
fn damaged_headers() {
    let data = [0; 512];
    let with_pair = |pair| file(&[pair], &[], &data);
    let with_tensors = |tensors: &[Vec<u8>]| file(&[], tensors, &data);
    let row = |name, offset| listing(name, &[16], F32, offset);
    let alignment = |bytes: u32| with_pair(pair("general.alignment", 4, &bytes.to_le_bytes()));
    let mut not_text = row("x", 0);
    not_text[8] = 0xFF;
    for (bytes, cause) in [
        (Vec::new(), "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n".into(), "git lfs pull"),
        (b"tjgg\x03\0\0\0".into(), "does not start with a GGUF header"),
        (b"GGUF\x01\0\0\0".into(), "version 1"),
        (b"GGUF\x04\0\0\0".into(), "version 4"),
        (b"GGUF\0\0\0\x03".into(), "big-endian"),
        (with_pair(pair("a", 13, &[])), "unknown kind 13"),
        (with_pair(pair("a", 9, &array(10, 1 << 61))), "cut short"),
        (with_pair(pair("a", 9, &array(9, 1).repeat(20))), "arrays within each other"),
        (file(&[pair("a", 0, &[1]), pair("a", 0, &[2])], &[], &[]), "'a' twice"),
        (alignment(0), "general.alignment"),
        (alignment(48), "general.alignment"),
        (alignment(1 << 31), "general.alignment"),
        (with_tensors(&[not_text]), "not UTF-8"),
        (with_tensors(&[listing("x", &[32], 4, 0)]), "the number 4"),
        (with_tensors(&[listing("x", &[16, 2], Q8_0, 0)]), "not whole blocks of q8_0"),
        (with_tensors(&[listing("x", &[], Q8_0, 0)]), "not whole blocks of q8_0"),
        (with_tensors(&[listing("x", &[1 << 32, 1 << 32], F32, 0)]), "overflows"),
        (with_tensors(&[listing("x", &[0, u64::MAX], F32, 0)]), "overflows"),
        (with_tensors(&[row("x", 4)]), "not a multiple of 32"),
        (with_tensors(&[row("x", u64::MAX - 31)]), "cut short"),
        (with_tensors(&[row("x", 0), row("y", 32)]), "overlaps"),
        (with_tensors(&[row("x", 0), row("x", 64)]), "twice"),
    ] {
        with_input(bytes).refuse("inspect in.gguf", 1, &["in.gguf", cause]);
    }
}

/// Each file is long enough for what it claims.
#[test]
#[cfg(target_os = "linux")]
fn claims_past_the_limits_are_refused_in_little_memory() {
    let huge = (1_u64 << 36).to_le_bytes();
    for (header, cause) in [
        (start(1 << 32, 0), "tensors, and the limit is 100000"),
        (start(0, 1 << 32), "keys, and the limit is 10000"),
        ([&start(0, 1)[..], &huge].concat(), "in a key"),
        ([&start(1, 0)[..], &huge].concat(), "in a tensor's name"),
        ([start(1, 0), string("x"), vec![0xFF; 4]].concat(), "dimensions"),
        ([start(0, 1), pair("a", 8, &huge)].concat(), "the limit is 100000000"),
        ([start(0, 1), pair("a", 9, &array(8, 1 << 32))].concat(), "the limit is 100000000"),
    ] {
        let sandbox = with_input(header);
        sandbox.resize("in.gguf", 1 << 40);
        let output = sandbox.command_after("ulimit -v 262144", QUANTIZE).output().unwrap();
        assert_contains(&String::from_utf8_lossy(&output.stderr), &[cause]);
        assert_eq!(output.status.code(), Some(1));
    }
}

#[test]
#[cfg(unix)]
fn a_tensor_beyond_four_gigabytes() {
    use std::os::unix::fs::FileExt;
    let header = file(&[], &[listing("x.weight", &[32, 2], Q8_0, 1 << 33)], &[]);
    let sandbox = with_input(header.clone());
    let sparse = std::fs::File::options().write(true).open(sandbox.path("in.gguf")).unwrap();
    sparse.write_all_at(&q8_0_blocks(0.5), header.len() as u64 + (1 << 33)).unwrap();
    sandbox.write("near.gguf", q8_0_file(0.5));
    assert_eq!(sandbox.json("compare near.gguf in.gguf")["sqnr_db"], "inf");
}

#[test]
fn values_that_cannot_be_written_are_refused() {
    for (value, shown) in [(f32::NAN, "NaN"), (f32::NEG_INFINITY, "-inf"), (1e9, "1000000000")] {
        let mut values = [1.0; 64];
        values[35] = value;
        let sandbox = with_input(f32_file(&values));
        for mix in ["q4_0", "f16"] {
            let arguments = format!("quantize in.gguf out.gguf --to {mix}");
            sandbox.refuse(&arguments, 1, &["row 1, column 3", shown, "--keep 'x.weight'"]);
        }
        sandbox.run(&format!("{QUANTIZE} --keep x.weight"));
        assert!(sandbox.read("out.gguf").ends_with(bytemuck::cast_slice(&values)));
    }
    for (scale, cause) in
        [(f32::NAN, "NaN"), (f32::INFINITY, "infinity"), (65504.0, "--to float32")]
    {
        with_input(q8_0_file(scale)).refuse("dequantize in.gguf out.gguf --to f16", 1, &[cause]);
    }
}

#[test]
fn tensors_without_values_pass_through() {
    let tensors = [listing("a.weight", &[0, 2], Q8_0, 0), listing("b.weight", &[32, 0], F32, 0)];
    let weight = listing("c.weight", &[32, 2], Q8_0, 0);
    let sandbox = with_input(file(&[], &[&tensors[..], &[weight]].concat(), &q8_0_blocks(1.0)));
    sandbox.run(QUANTIZE);
    sandbox.run("dequantize out.gguf out.safetensors");
    let shapes: Vec<_> = sandbox.load("out.safetensors").into_values().map(|t| t.shape).collect();
    assert_eq!(shapes, [[2, 0], [0, 32], [2, 32]]);
}

#[test]
fn the_last_matching_layer_wins_and_keep_beats_it() {
    let names = ["a.weight", "b.weight", "c.weight", "d.weight", "a_norm.weight"];
    let tensors: Vec<_> =
        (0..).zip(names).map(|(i, n)| listing(n, &[32, 2], F32, 256 * i)).collect();
    let sandbox = with_input(file(&[], &tensors, &[0; 1280]));
    let layers = "--layer [abc]*=Q6_K --layer b=bf16 --layer z=q8_0 --keep c.weight";
    let (_, notes) = sandbox.run(&format!("{QUANTIZE} --for llama.cpp {layers}"));
    assert_contains(&notes, &["--layer 'z' matches no", "q8_0 takes the place of q6_k in 1"]);
    let listed = sandbox.json("inspect out.gguf");
    let types: Vec<_> = listed["tensors"].as_array().unwrap().iter().map(|t| &t["dtype"]).collect();
    assert_eq!(types, ["q8_0", "bfloat16", "float32", "q4_0", "float32"]);
}

#[test]
fn the_file_type_stays_where_the_weights_are_kept() {
    let file_type = |number: u32| pair("general.file_type", 4, &number.to_le_bytes());
    let weight = listing("x.weight", &[32, 2], Q8_0, 0);
    let sandbox = with_input(file(&[file_type(7)], &[weight], &q8_0_blocks(1.0)));
    for (arguments, expected) in [
        ("quantize in.gguf out.gguf --to q4_0", 2),
        ("quantize in.gguf out.gguf --to q4_0 --keep *", 7),
        ("dequantize in.gguf out.gguf", 32),
        ("dequantize in.gguf out.gguf --keep *", 7),
    ] {
        sandbox.run(&format!("{arguments} --force"));
        assert!(sandbox.read("out.gguf")[24..].starts_with(&file_type(expected)), "{arguments}");
    }
}

#[test]
fn a_surprising_result_gets_a_note() {
    let sandbox = with_input(q8_0_file(1.0));
    let notes = |flags| sandbox.run(&format!("quantize in.gguf out.gguf --dry-run {flags}")).1;
    assert_contains(&notes("--to q8_0"), &["are copies"]);
    assert_contains(&notes("--to mxfp4_moe --layer x=q4_0"), &["gives mxfp4 to none"]);
    sandbox.write("in.gguf", file(&[], &[listing("x.weight", &[64, 2], F32, 0)], &[0; 512]));
    assert_contains(&notes("--to q4_0 --layer x=nvfp4"), &["without a tensor scale"]);
}

#[test]
fn what_is_not_for_gguf_is_refused_with_a_way_forward() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("in.gguf", q8_0_file(1.0));
    sandbox.write("plain.gguf", f32_file(&[1.0; 64]));
    sandbox.write("vocabulary.gguf", file(&[], &[], &[]));
    sandbox.write("odd.gguf", file(&[], &[listing("x.weight", &[256, 2], IQ2_XS, 0)], &[0; 148]));
    sandbox.write("folder/in.gguf", q8_0_file(1.0));
    for (arguments, status, advice) in [
        ("cast in.gguf out.gguf --to bf16", 1, "quantize` with --to f16, bf16 or f32"),
        ("cast in.gguf out.gguf --to q4_k_m", 2, "narrowcast quantize"),
        ("repack in.gguf out --for mlx", 1, "safetensors release"),
        ("repack model out.gguf --for llama.cpp", 2, "convert_hf_to_gguf.py"),
        ("quantize in.gguf out.gguf --to nvfp4", 1, "--to q4_k_m"),
        ("quantize model out.gguf --to q4_k_m", 2, "convert_hf_to_gguf.py"),
        ("quantize model out --to nvfp4 --for llama.cpp", 2, "convert_hf_to_gguf.py"),
        ("quantize model out --to nvfp4 --pure", 2, "--pure is for"),
        ("quantize in.gguf out.gguf --to q4_0 --for vllm", 2, "Leave out --for"),
        ("quantize in.gguf out.gguf --to q4_0 --group-size 32", 2, "--group-size does not"),
        ("quantize in.gguf out.gguf --to q4_0 --layer *=iq2_xs", 2, "iq4_xs"),
        ("quantize in.gguf out.gguf --to q4_0 --layer *=fp8", 2, "q4_k"),
        ("quantize in.gguf out.gguf --to iq2_xs", 2, "iq4_xs"),
        ("quantize in.gguf out.gguf --to q2_k_s", 2, "--calibration"),
        ("quantize in.gguf out.safetensors --to q4_0", 2, "a .gguf file"),
        ("quantize vocabulary.gguf out.gguf --to q4_0", 1, "no weight to quantize"),
        ("quantize odd.gguf out.gguf --to q4_0 --dry-run", 1, "iq2_xs"),
        ("inspect folder", 1, "Name a GGUF file itself"),
        ("dequantize plain.gguf out.gguf", 1, "write a .safetensors file"),
        ("dequantize in.gguf out.npy", 2, ".safetensors"),
        ("dequantize in.gguf out.gguf --to f64", 2, ".safetensors"),
        ("dequantize in.gguf out.safetensors --keep x*", 1, "Write a .gguf file"),
    ] {
        sandbox.refuse(arguments, status, &[advice]);
    }
    sandbox.run("quantize in.gguf wide.gguf --to bf16");
    sandbox.run("dequantize plain.gguf plain.safetensors");
    sandbox.run("cast plain.safetensors narrow.safetensors --to e4m3");
}

#[test]
fn an_imatrix_of_the_older_format() {
    let sandbox = with_input(q8_0_file(1.0));
    let sums: Vec<_> = (0..32_u8).flat_map(|sum| f32::from(sum).to_le_bytes()).collect();
    let entry = [&b"\x01\0\0\0\x08\0\0\0x.weight\x01\0\0\0\x20\0\0\0"[..], &sums].concat();
    let whole = [&entry[..], b"\x07\0\0\0\x0B\0\0\0/home/prose"].concat();
    let arguments = format!("{QUANTIZE} --imatrix imatrix.dat");
    for length in [3, 10, entry.len() - 1, entry.len() + 1, whole.len() - 1] {
        sandbox.write("imatrix.dat", &whole[..length]);
        sandbox.refuse(&arguments, 1, &["imatrix.dat", "llama-imatrix"]);
    }
    sandbox.save("imatrix.dat", &[("x.weight", Tensor::f32(&[1.0; 32]))]);
    sandbox.refuse(&arguments, 1, &["not an imatrix"]);

    for (bytes, has_dataset) in [(entry, false), (whole, true)] {
        sandbox.write("imatrix.dat", bytes);
        sandbox.run(&format!("{arguments} --force"));
        let dataset = pair("quantize.imatrix.dataset", 8, &string("prose"));
        let output = sandbox.read("out.gguf");
        assert_eq!(output.windows(dataset.len()).any(|bytes| bytes == dataset), has_dataset);
    }
    let over_it = "quantize in.gguf imatrix.dat --to q4_0 --imatrix imatrix.dat --force";
    sandbox.refuse(over_it, 1, &["is the input"]);
}

#[test]
fn what_is_for_safetensors_alone_says_so() {
    let sandbox = with_input(f32_file(&[1.0; 64]));
    sandbox.refuse(&format!("{QUANTIZE} --assume-unscaled"), 2, &["does not apply"]);
    let error = "llama.cpp".parse::<narrowcast_checkpoint::Engine>().unwrap_err();
    assert_contains(&error.to_string(), &["quantize_gguf"]);
}
