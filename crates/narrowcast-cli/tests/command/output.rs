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

#[cfg(unix)]
mod faults {
    use std::fs::File;
    use std::process::{Child, Command, Stdio};

    use crate::support::{Sandbox, assert_contains};

    /// Starts on a sparse input that takes far longer to convert than the test takes to act.
    fn start_long_job(sandbox: &Sandbox) -> Child {
        let header = format!(
            r#"{{"x":{{"dtype":"F64","shape":[{0}],"data_offsets":[0,{1}]}}}}"#,
            1_u64 << 33,
            1_u64 << 36
        );
        sandbox.save_raw("in.safetensors", &header, &[]);
        resize_input(sandbox, 8 + header.len() as u64 + (1 << 36));
        let mut command = sandbox.command("cast in.safetensors out.safetensors --to fp4");
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        while sandbox.list("").len() < 2 {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::yield_now();
        }
        child
    }

    fn resize_input(sandbox: &Sandbox, length: u64) {
        File::options()
            .write(true)
            .open(sandbox.path("in.safetensors"))
            .unwrap()
            .set_len(length)
            .unwrap();
    }

    fn expect_clean_failure(sandbox: &Sandbox, child: Child, status: i32, cause: &str) {
        let output = child.wait_with_output().unwrap();
        assert_contains(&String::from_utf8(output.stderr).unwrap(), &[cause]);
        assert_eq!(output.status.code(), Some(status));
        assert_eq!(sandbox.list("").len(), 1);
    }

    #[test]
    fn an_interrupt_leaves_nothing() {
        for signal in ["INT", "TERM"] {
            let sandbox = Sandbox::new();
            let child = start_long_job(&sandbox);
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", child.id())])
                .status()
                .unwrap();
            expect_clean_failure(&sandbox, child, 130, "interrupted");
        }
    }

    #[test]
    fn a_kill_leaves_nothing_under_the_outputs_name() {
        let sandbox = Sandbox::new();
        let mut child = start_long_job(&sandbox);
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!sandbox.path("out.safetensors").exists());
    }

    #[test]
    fn a_source_that_shrinks_leaves_nothing() {
        let sandbox = Sandbox::new();
        let child = start_long_job(&sandbox);
        resize_input(&sandbox, 100);
        expect_clean_failure(&sandbox, child, 1, "changed while it was being read");
    }

    #[test]
    fn running_out_of_space_leaves_nothing() {
        let sandbox = Sandbox::with_sample();
        let script = r#"ulimit -f 64; exec "$0" cast model out --to f32"#;
        let mut command = Command::new("sh");
        command
            .args(["-c", script, env!("CARGO_BIN_EXE_narrowcast")])
            .current_dir(sandbox.path(""));
        expect_clean_failure(
            &sandbox,
            command.stderr(Stdio::piped()).spawn().unwrap(),
            1,
            "Free some space",
        );
    }
}
