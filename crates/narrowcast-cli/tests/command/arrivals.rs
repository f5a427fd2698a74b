//! A model that arrives in an unusual but sound form gives the same result as a clean one.

use std::fs;

use crate::support::Sandbox;

const QUANTIZE: &str = "--to int4 --group-size 16";

/// The sample as `model`, and what it gives as it is: `clean` and `clean-decoded`.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_sample();
    sandbox.run(&format!("quantize model clean {QUANTIZE}"));
    sandbox.run("dequantize clean clean-decoded");
    sandbox
}

fn rename(sandbox: &Sandbox, from: &str, to: &str) {
    fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
}

#[test]
fn upper_case_names() {
    let sandbox = sandbox();
    let names = [("model.safetensors", "Model.SAFETENSORS"), ("config.json", "config.JSON")];
    for (clean, odd) in names {
        rename(&sandbox, &format!("model/{clean}"), &format!("model/{odd}"));
    }
    sandbox.run(&format!("quantize model out {QUANTIZE}"));
    sandbox.run("dequantize out decoded");
    sandbox.run("dequantize out decoded --force");
    for (clean, odd) in names {
        assert!(sandbox.read(&format!("out/{odd}")) == sandbox.read(&format!("clean/{clean}")));
        assert!(
            sandbox.read(&format!("decoded/{odd}"))
                == sandbox.read(&format!("clean-decoded/{clean}"))
        );
    }
}

#[test]
fn spaces_and_other_alphabets_in_paths() {
    let sandbox = sandbox();
    let (input, output, shard) = ("mon modèle/模型 1", "résultat final", "часть 1.safetensors");
    sandbox.copy_in(&sandbox.path("model"), input);
    rename(&sandbox, &format!("{input}/model.safetensors"), &format!("{input}/{shard}"));
    let entries = sandbox.load("model/model.safetensors").into_keys();
    // As Python writes it on Windows, with every other letter escaped.
    let escaped = r"\u0447\u0430\u0441\u0442\u044c 1.safetensors";
    let entries: Vec<_> = entries.map(|name| format!("\"{name}\": \"{escaped}\"")).collect();
    let index = format!("\u{FEFF}{{\r\n\"weight_map\": {{{}}}\r\n}}\r\n", entries.join(",\r\n"));
    sandbox.write(&format!("{input}/model.safetensors.index.json"), index);

    let mut command = sandbox.command(&format!("quantize {QUANTIZE} --quiet"));
    assert!(command.args([input, output]).status().unwrap().success());
    assert!(sandbox.read(&format!("{output}/{shard}")) == sandbox.read("clean/model.safetensors"));
    let index = sandbox.text(&format!("{output}/model.safetensors.index.json"));
    assert_eq!(index.matches('\n').count(), index.matches("\r\n").count());
    assert!(sandbox.command("compare clean").arg(output).output().unwrap().status.success());
}

#[test]
fn a_read_only_source_gives_an_ordinary_output() {
    let sandbox = sandbox();
    sandbox.write("model/tokenizer.json", "{}");
    let ordinary = fs::metadata(sandbox.path("model")).unwrap().permissions();
    for name in ["model.safetensors", "config.json", "tokenizer.json", ""] {
        let path = sandbox.path("model").join(name);
        let mut permissions = fs::metadata(&path).unwrap().permissions();
        permissions.set_readonly(true);
        fs::set_permissions(path, permissions).unwrap();
    }
    sandbox.run(&format!("quantize model out {QUANTIZE}"));
    fs::set_permissions(sandbox.path("model"), ordinary).unwrap();
    assert!(sandbox.read("out/model.safetensors") == sandbox.read("clean/model.safetensors"));
    for name in ["model.safetensors", "config.json", "tokenizer.json", ""] {
        assert!(!fs::metadata(sandbox.path("out").join(name)).unwrap().permissions().readonly());
    }
}

#[test]
fn a_config_keeps_its_text_through_quantizing_and_back() {
    let sandbox = sandbox();
    for config in [
        "{\r\n\t\"z\": 1E+2,\r\n\t\"a\": [-Infinity, NaN, 0.10, 18446744073709551616]\r\n}\r\n",
        r#"{"z":1,"z":2.0,"\u00e9":"\"quantization_config\":"}"#,
        " {} ",
    ] {
        sandbox.write("model/config.json", format!("\u{FEFF}{config}"));
        sandbox.run(&format!("quantize model out {QUANTIZE} --force"));
        assert!(sandbox.read("out/model.safetensors") == sandbox.read("clean/model.safetensors"));
        sandbox.run("dequantize out decoded --force");
        assert_eq!(sandbox.text("decoded/config.json"), config);
    }
}

#[test]
fn the_remains_of_a_download_stay_behind() {
    let sandbox = sandbox();
    sandbox.write("model/model.safetensors.part", "half");
    assert!(sandbox.run("cast model out --to f16").1.contains("model.safetensors.part"));
    assert_eq!(sandbox.list("out"), ["config.json", "model.safetensors"]);
}
