use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde_json::Value;
use tempfile::TempDir;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tensor {
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    pub data: Vec<u8>,
}

impl Tensor {
    pub(crate) fn new(dtype: Dtype, shape: &[usize], data: &[u8]) -> Self {
        Self { dtype, shape: shape.into(), data: data.into() }
    }

    pub(crate) fn f32(values: &[f32]) -> Self {
        Self::new(Dtype::F32, &[values.len()], bytemuck::cast_slice(values))
    }
}

pub(crate) fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../samples")
}

/// A scratch folder, in which the command runs.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With the repository's sample model as `model`.
    pub(crate) fn with_sample() -> Self {
        let sandbox = Self::new();
        sandbox.copy_in(&samples().join("tiny-llama"), "model");
        sandbox
    }

    /// With all that is in this folder of `samples/stored`.
    pub(crate) fn with_stored(folder: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy_in(&samples().join("stored").join(folder), "");
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    /// Copies a file, or a folder and all in it.
    pub(crate) fn copy_in(&self, source: &Path, name: &str) {
        let Ok(entries) = fs::read_dir(source) else {
            return self.write(name, fs::read(source).unwrap());
        };
        for entry in entries.map(Result::unwrap) {
            self.copy_in(&entry.path(), Path::new(name).join(entry.file_name()).to_str().unwrap());
        }
    }

    /// Cuts a file short, or extends it with a hole.
    #[cfg(unix)]
    pub(crate) fn resize(&self, name: &str, length: u64) {
        fs::File::options().write(true).open(self.path(name)).unwrap().set_len(length).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub(crate) fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// The sorted names in a folder.
    pub(crate) fn list(&self, name: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(name)).unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    pub(crate) fn save(&self, name: &str, tensors: &[(&str, Tensor)]) {
        self.save_with(name, tensors, None);
    }

    pub(crate) fn save_with(
        &self,
        name: &str,
        tensors: &[(&str, Tensor)],
        metadata: Option<HashMap<String, String>>,
    ) {
        let views = tensors
            .iter()
            .map(|(name, t)| (name, TensorView::new(t.dtype, t.shape.clone(), &t.data).unwrap()));
        self.write(name, safetensors::serialize(views, metadata).unwrap());
    }

    /// A file with exactly this header.
    pub(crate) fn save_raw(&self, name: &str, header: &str, data: &[u8]) {
        self.write(name, [&(header.len() as u64).to_le_bytes(), header.as_bytes(), data].concat());
    }

    pub(crate) fn load(&self, name: &str) -> BTreeMap<String, Tensor> {
        let bytes = self.read(name);
        let tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
        tensors
            .into_iter()
            .map(|(name, view)| (name, Tensor::new(view.dtype(), view.shape(), view.data())))
            .collect()
    }

    /// `arguments` are separated by spaces.
    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_narrowcast"));
        command.current_dir(self.0.path()).args(arguments.split(' ')).env_remove("CLICOLOR_FORCE");
        command
    }

    /// The command, in a shell that first runs `setup`.
    #[cfg(unix)]
    pub(crate) fn command_after(&self, setup: &str, arguments: &str) -> Command {
        let script = format!(r#"{setup}; exec "$0" {arguments}"#);
        let mut command = Command::new("sh");
        command.current_dir(self.0.path()).args(["-c", &script, env!("CARGO_BIN_EXE_narrowcast")]);
        command
    }

    /// Expects success, and returns standard output and standard error.
    #[track_caller]
    pub(crate) fn run(&self, arguments: &str) -> (String, String) {
        self.run_to_status(arguments, 0)
    }

    #[track_caller]
    pub(crate) fn run_to_status(&self, arguments: &str, status: i32) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments}: {stderr}");
        (stdout, stderr)
    }

    #[track_caller]
    pub(crate) fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{arguments} --json")).0).unwrap()
    }

    /// Expects each verb that reads values to refuse `input`, and `inspect` to say why.
    #[track_caller]
    pub(crate) fn refuse_to_read(&self, input: &str, words: &[&str]) {
        for verb in [
            "dequantize IN out",
            "quantize IN out --to fp8",
            "cast IN out --to f16",
            "compare IN IN",
            "inspect IN --stats",
        ] {
            self.refuse(&verb.replace("IN", input), 1, words);
        }
        assert_eq!(self.json(&format!("inspect {input}"))["layout"], "unsupported");
        assert_contains(&self.run(&format!("inspect {input}")).1, &words[..1]);
    }

    /// Expects this status, a message with each of `words`, and no new file.
    #[track_caller]
    pub(crate) fn refuse(&self, arguments: &str, status: i32, words: &[&str]) {
        let before = self.list("");
        let (stdout, stderr) = self.run_to_status(arguments, status);
        assert_eq!(stdout, "");
        assert_contains(&stderr, words);
        assert_eq!(self.list(""), before, "{arguments} left something behind");
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "no {word:?} in:\n{text}");
    }
}
