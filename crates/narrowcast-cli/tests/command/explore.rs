//! `types`, `info` and `show`.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains};

#[test]
fn types_lists_each_type_once() {
    let sandbox = Sandbox::new();
    // 15 narrow floats, f32 and f64, and 11 widths of integer with and without a sign.
    assert_eq!(sandbox.json("types").as_array().unwrap().len(), 39);
    let (table, _) = sandbox.run("types");
    assert_eq!(table.lines().count(), 40);
    assert_contains(
        table.lines().find(|line| line.starts_with("float8_e4m3fn ")).unwrap(),
        &["448", "2^-9", "1+4+3"],
    );
}

#[test]
fn info_takes_every_kind_of_name() {
    let sandbox = Sandbox::new();
    let dlpack =
        |code: u8, bits: u8, lanes: i16| json!({ "code": code, "bits": bits, "lanes": lanes });
    for (text, name, expected) in [
        ("F8_E4M3", "float8_e4m3fn", dlpack(10, 8, 1)),
        ("bool", "bool", dlpack(6, 8, 1)),
        ("handle", "handle", dlpack(3, 64, 1)),
        ("void", "void", dlpack(3, 0, 0)),
        ("float32x4", "float32x4", dlpack(2, 32, 4)),
        ("int8xvscalex16", "int8xvscalex16", dlpack(0, 8, -16)),
        (".f16x2", "float16x2", dlpack(2, 16, 2)),
        (".s16x2", "int16x2", dlpack(0, 16, 2)),
        ("custom[131]32", "custom[131]32", dlpack(131, 32, 1)),
        ("float8", "float8", dlpack(2, 8, 1)),
        ("tf32", "tf32", Value::Null),
        (".b128", "b128", Value::Null),
    ] {
        let info = sandbox.json(&format!("info {text}"));
        assert_eq!((&info["name"], &info["dlpack"]), (&json!(name), &expected));
        assert_contains(&sandbox.run(&format!("info {text}")).0, &[name]);
    }
    for (text, cause) in [
        ("fp8", "ambiguous"),
        ("f8_e4m3", "ambiguous"),
        ("int8x0", "one lane"),
        ("flaot16", "float16"),
        ("f32 --values", "19 bits"),
    ] {
        sandbox.refuse(&format!("info {text}"), 2, &[cause]);
    }
}

#[test]
fn info_lists_values() {
    let values = Sandbox::new().json("info fp4 --values")["values"].take();
    let values: Vec<_> =
        values.as_array().unwrap().iter().map(|entry| entry["value"].as_f64().unwrap()).collect();
    assert_eq!(
        values,
        [0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, -0.0, -0.5, -1.0, -1.5, -2.0, -3.0, -4.0, -6.0]
    );
}

#[test]
fn show_rounds_a_number() {
    let sandbox = Sandbox::new();
    let show = |arguments: &str| sandbox.json(&format!("show {arguments}"))["types"][0].take();
    assert_eq!(
        show("-2.375 --as fp4"),
        json!({"name": "float4_e2m1fn", "code": 12, "binary": "1 10 0", "class": "normal", "value": -2.0, "exact_value": "-2",
               "error": 0.375, "error_ulp": 0.375, "below": {"code": 13, "value": -3.0}, "above": {"code": 11, "value": -1.5}})
    );
    assert_eq!(show("0.1 --as f32")["exact_value"], "0.100000001490116119384765625");
    assert_eq!(show("1.06250000000000000001 --as e4m3")["code"], 0x39);
    assert_eq!(show("0.3 --as e4m3 --round toward-zero")["value"], 0.28125);
    assert_eq!(show("-inf --as f16")["value"], "-inf");
    assert_eq!(show("9007199254740993 --as int64")["above"]["value"], 9_007_199_254_740_994_i64);
    for beyond in [
        "8 --as int4",
        "1e400 --as f32 --round toward-zero",
        "-1e-400 --as u8",
        "9223372036854775900 --as i64",
        "0 --as e8m0 --overflow saturate",
    ] {
        assert_eq!(show(beyond)["error"], Value::Null, "{beyond}");
    }
    let overflowed = show("500 --as e4m3");
    assert_eq!((&overflowed["value"], &overflowed["error_ulp"]), (&json!("nan"), &Value::Null));
    assert_contains(&sandbox.run("show 448").0, &["0 1111 110", "exact", "out of range"]);
    sandbox.refuse("show 0x7E", 2, &["--bits"]);
}

#[test]
fn show_decodes_a_code() {
    let sandbox = Sandbox::new();
    assert_contains(
        &sandbox.run("show --bits 0x0001 --as f16").0,
        &["subnormal", "5.9604644775390625e-8"],
    );
    let types = sandbox.json("show 0x3C00 --bits")["types"].take();
    assert_eq!(
        [&types[0]["value"], &types[1]["value"], &types[2]],
        [&json!(1.0), &json!(0.0078125), &Value::Null]
    );
    sandbox.refuse("show 0x17 --bits --as fp4", 2, &["not a code of float4_e2m1fn"]);
    sandbox.refuse("show 1.5 --bits", 2, &["not a code"]);
}

#[test]
fn completions_and_version() {
    let sandbox = Sandbox::new();
    assert_contains(&sandbox.run("completions zsh").0, &["narrowcast", "--overflow"]);
    assert_contains(sandbox.json("completions fish")["script"].as_str().unwrap(), &["narrowcast"]);
    assert_eq!(sandbox.run("--version").0, concat!("narrowcast ", env!("CARGO_PKG_VERSION"), "\n"));
}
