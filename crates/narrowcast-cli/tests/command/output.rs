//! The output appears whole or not at all, and never in place of something else.

use crate::support::{Sandbox, Tensor};

#[test]
fn an_existing_output_needs_force_and_survives_a_failure() {
    let sandbox = Sandbox::with_sample();
    for (input, output, file) in [
        ("model", "out", "out/model.safetensors"),
        ("model/model.safetensors", "out.safetensors", "out.safetensors"),
    ] {
        sandbox.run(&format!("cast {input} {output} --to f16"));
        let first = sandbox.read(file);
        sandbox.refuse(
            &format!("cast {input} {output} --to f32"),
            1,
            &["already exists", "--force"],
        );
        sandbox.refuse(&format!("cast {input} {output} --to e8m0 --force"), 1, &["--overflow"]);
        assert_eq!(sandbox.read(file), first);
        sandbox.run(&format!("cast {input} {output} --to f32 --force"));
        assert!(sandbox.read(file).len() > first.len());
    }
    assert_eq!(sandbox.list(""), ["model", "out", "out.safetensors"]);
}

#[test]
fn force_replaces_only_a_model() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("project/README.md", "mine");
    sandbox.refuse("cast model project --to f16 --force", 1, &["README.md"]);
    sandbox.run("cast model out --to f16");
    for name in ["notes.txt", "my_lora.safetensors", "train_config.json", "tokenizer.py"] {
        sandbox.write(&format!("out/{name}"), "mine");
        sandbox.refuse("cast model out --to f16 --force", 1, &[name]);
        std::fs::remove_file(sandbox.path("out").join(name)).unwrap();
    }
}

#[test]
fn the_output_may_not_be_the_input_or_contain_it() {
    let sandbox = Sandbox::with_sample();
    std::fs::hard_link(sandbox.path("model/model.safetensors"), sandbox.path("hard.safetensors"))
        .unwrap();
    let mut pairs = vec!["model model", "model ./model/", "model .", "model missing/../model"];
    pairs.push("model/model.safetensors hard.safetensors");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("model", sandbox.path("link")).unwrap();
        pairs.extend(["model link", "link model"]);
    }
    for pair in pairs {
        sandbox.refuse(
            &format!("cast {pair} --to f16 --force"),
            1,
            &["is the input, or contains it"],
        );
    }
}

#[test]
fn missing_parents_appear_only_on_success() {
    let sandbox = Sandbox::with_sample();
    sandbox.refuse("cast model a/b/out --to e8m0", 1, &["--overflow"]);
    sandbox.run("cast model a/b/out --to f16");
    assert_eq!(sandbox.list("a/b"), ["out"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.save("in.safetensors", &[("x", Tensor::f32(&[1.0]))]);
    for arguments in
        ["cast in.safetensors out.safetensors --to f16 --keep y", "completions bash", "--help"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = sandbox.command(arguments);
        assert!(
            command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().success()
        );
    }
    assert_eq!(sandbox.load("out.safetensors").len(), 1);
}
