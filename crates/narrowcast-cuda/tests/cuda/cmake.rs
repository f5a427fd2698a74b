//! Builds the project in consumer/ against the CMake target.

use std::path::Path;
use std::process::Command;

use crate::tools::{CRATE, has, runs, succeed};

fn cmake(folder: &Path, arguments: &[&str]) {
    succeed(Command::new("cmake").args(arguments).current_dir(folder));
}

fn assert_consumer_runs(folder: &Path, setting: &str) {
    cmake(folder, &["-S", &format!("{CRATE}/tests/cuda/consumer"), "-B", "consumer", setting]);
    cmake(folder, &["--build", "consumer"]);
    assert_eq!(succeed(&mut Command::new(folder.join("consumer/consumer"))).stdout, b"0.3125");
}

fn has_tools() -> bool {
    has("CMake, make and g++", ["cmake", "make", "g++"].into_iter().all(runs))
}

#[test]
fn the_target_serves_as_a_subdirectory() {
    if has_tools() {
        assert_consumer_runs(tempfile::tempdir().unwrap().path(), &format!("-DSOURCE={CRATE}"));
    }
}

#[test]
fn the_target_is_found_once_installed() {
    if has_tools() {
        let folder = tempfile::tempdir().unwrap();
        let prefix = folder.path().join("prefix");
        cmake(folder.path(), &["-S", CRATE, "-B", "build"]);
        cmake(folder.path(), &["--install", "build", "--prefix", prefix.to_str().unwrap()]);
        assert!(prefix.join("include/narrowcast_cutlass.cuh").exists());
        assert_consumer_runs(folder.path(), &format!("-DCMAKE_PREFIX_PATH={}", prefix.display()));
    }
}
