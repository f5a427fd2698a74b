//! The command's flags, their values, and the fields of its JSON.

use serde_json::{Value, json};

use crate::support::{Sandbox, assert_contains};

#[test]
fn flags_and_their_values() {
    const WRITING: &str = "--keep --threads --dry-run --force --quiet -q";
    const POLICIES: &str = "--round ties-to-even ties-to-away toward-zero toward-positive \
                            toward-negative to-odd stochastic --overflow non-finite saturate";
    for (verb, groups) in [
        ("cast", &["--to --from --seed", POLICIES, WRITING][..]),
        (
            "quantize",
            &[
                "--to fp8 fp8-tensor fp8-block mxfp8 mxfp4 nvfp4 int4 --group-size",
                "--scale-rule floor even rceil ceil max search",
                WRITING,
            ],
        ),
        ("dequantize", &["--to", WRITING]),
        ("inspect", &["--stats --threads"]),
        ("compare", &["--min-sqnr --threads"]),
        ("types", &[]),
        ("info", &["--values"]),
        ("show", &["--as --bits", POLICIES]),
        ("completions", &["bash elvish fish powershell zsh"]),
    ] {
        let help = Sandbox::new().run(&format!("{verb} --help")).0;
        let words: Vec<_> = help.split([' ', '\n', ',', ']']).collect();
        for promised in groups.iter().flat_map(|group| group.split(' ')).chain(["--json"]) {
            assert!(words.contains(&promised), "{verb} lost {promised}");
        }
    }
}

/// Every field of `promised` is in `actual`, with a value of the same kind. In an array, some item
/// has them all.
fn has_fields(actual: &Value, promised: &Value) -> bool {
    match (actual, promised) {
        (Value::Object(actual), Value::Object(promised)) => {
            promised.iter().all(|(key, promised)| {
                actual.get(key).is_some_and(|actual| has_fields(actual, promised))
            })
        }
        (Value::Array(actual), Value::Array(promised)) => {
            promised.iter().all(|promised| actual.iter().any(|actual| has_fields(actual, promised)))
        }
        _ => std::mem::discriminant(actual) == std::mem::discriminant(promised),
    }
}

fn joined(parts: &[&Value]) -> Value {
    Value::Object(parts.iter().flat_map(|part| part.as_object().unwrap().clone()).collect())
}

#[test]
fn json_fields() {
    let tensor = json!({"name": "", "dtype": "", "shape": [0], "bytes": 0});
    let accuracy = json!({"sqnr_db": 0, "max_error": 0, "non_finite": 0});
    let outcome = joined(&[&accuracy, &json!({"clipped": 0, "underflowed": 0, "nans": 0})]);
    let decision = json!({"action": "", "reason": "", "outputs": [tensor]});
    let written = joined(&[
        &outcome,
        &json!({
            "input": "", "output": "", "dry_run": false, "seconds": 0, "notes": [], "input_bytes": 0,
            "output_bytes": 0, "tensors": [joined(&[&tensor, &decision, &outcome])],
        }),
    ]);
    let compared = joined(&[
        &accuracy,
        &json!({
            "original": "", "other": "", "only_in_original": [], "only_in_other": [],
            "tensors": [joined(&[&accuracy, &json!({"name": "", "shape": [0]})])],
        }),
    ]);
    let statistics = json!({"count": 0, "largest_magnitude": 0, "zeros": 0, "non_finite": 0});
    let inspected = json!({
        "input": "", "files": 0, "bytes": 0, "parameters": 0, "layout": "", "notes": [],
        "distribution": joined(&[&statistics, &json!({
            "binades": [{"exponent": 0, "count": 0}],
            "formats": [{"name": "", "clipped": 0, "underflowed": 0}],
        })]),
        "tensors": [joined(&[&tensor, &json!({
            "scheme": {"name": "", "element": "", "scale": "", "block": [0]},
            "statistics": statistics,
        })])],
    });
    let (code, special) = (json!({"code": 0, "value": 0}), json!({"code": 0, "value": ""}));
    let described = json!({
        "name": "", "bits": 0, "onnx_number": 0,
        "dlpack": {"code": 0, "bits": 0, "lanes": 0},
        "ptx": {"name": "", "bits": 0, "register": ""},
        "names": {"rust": "", "ptx": "", "safetensors": "", "onnx": "", "pytorch": "", "numpy": "",
                  "cuda": "", "cutlass": ""},
        "format": {"sign_bits": 0, "exponent_bits": 0, "mantissa_bits": 0, "bias": 0,
                   "has_infinity": true, "has_nan": true, "has_zero": true, "has_negative_zero": true},
        "limits": {"min": code, "lowest": code, "max": code, "epsilon": code, "round_error": code,
                   "denorm_min": code, "log2e": code, "zero": code, "one": code,
                   "infinity": special, "quiet_nan": special, "signaling_nan": special},
    });
    let shown = json!({"input": "", "types": [{
        "name": "", "code": 0, "binary": "", "class": "", "value": 0, "exact_value": "", "error": 0,
        "error_ulp": 0, "below": code, "above": code,
    }]});

    let sandbox = Sandbox::with_sample();
    for (arguments, promised) in [
        ("cast model cast --to e4m3", &written),
        ("quantize model quantized --to nvfp4", &written),
        ("dequantize quantized decoded", &written),
        ("compare model quantized", &compared),
        ("compare model model", &json!({"sqnr_db": ""})),
        ("inspect quantized --stats", &inspected),
        ("types", &json!([described])),
        ("info e5m2 --values", &joined(&[&described, &json!({"values": [code]})])),
        ("show 0.1", &shown),
        ("completions bash", &json!({"shell": "", "script": ""})),
    ] {
        let actual = sandbox.json(arguments);
        assert!(
            has_fields(&actual, promised),
            "{arguments} must have {promised}, but has {actual}"
        );
    }
}

#[test]
fn json_words() {
    let sandbox = Sandbox::with_sample();
    for (arguments, words) in [
        ("cast model cast --to e4m3", &[r#""action":"cast""#][..]),
        ("quantize model fp8 --to fp8", &[r#""action":"quantize""#, r#""action":"copy""#]),
        ("dequantize fp8 decoded", &[r#""action":"dequantize""#, r#""action":"drop""#]),
        ("inspect model", &[r#""layout":"plain""#]),
        ("inspect fp8", &[r#""layout":"compressed-tensors""#, r#""block":[1,null]"#]),
        ("compare model model", &[r#""sqnr_db":"inf""#]),
    ] {
        assert_contains(&sandbox.json(arguments).to_string(), words);
    }
}
