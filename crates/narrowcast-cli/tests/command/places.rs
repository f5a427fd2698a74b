//! Outputs that are empty folders, mount points or links, and who may read what is written.

#![cfg(unix)]

use std::error::Error;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::path::Path;

use narrowcast_checkpoint::stored;

use crate::support::Sandbox;

const FILES: [&str; 2] = ["config.json", "model.safetensors"];

fn save_nothing(path: &Path) -> Result<(), narrowcast_checkpoint::Error> {
    stored::save(path, &[], None, || false)
}

fn mode(sandbox: &Sandbox, name: &str) -> u32 {
    fs::metadata(sandbox.path(name)).unwrap().mode() & 0o777
}

fn set_mode(sandbox: &Sandbox, name: &str, mode: u32) {
    fs::set_permissions(sandbox.path(name), Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
fn run_after(sandbox: &Sandbox, setup: &str, arguments: &str) {
    let output = sandbox.command_after(setup, arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn an_empty_folder_and_the_working_directory_are_kept() {
    let sandbox = Sandbox::with_sample();
    for (folder, setup, paths) in [("a", "true", "model a"), ("b", "cd b", "../model .")] {
        fs::create_dir(sandbox.path(folder)).unwrap();
        let held = fs::File::open(sandbox.path(folder)).unwrap();
        let is_kept =
            || fs::metadata(sandbox.path(folder)).unwrap().ino() == held.metadata().unwrap().ino();
        let mut failing = sandbox.command_after(setup, &format!("cast {paths} --to e8m0"));
        assert_eq!(failing.output().unwrap().status.code(), Some(1));
        assert!(sandbox.list(folder).is_empty());

        run_after(&sandbox, setup, &format!("cast {paths} --to f16"));
        assert!(is_kept());
        assert_eq!(sandbox.list(folder), FILES);
        sandbox.write(&format!("{folder}/vocab.txt"), "of the old model");
        run_after(&sandbox, setup, &format!("cast {paths} --to f32 --force"));
        assert!(is_kept() || folder == "a");
        assert_eq!(sandbox.list(folder), FILES);
        sandbox.run(&format!("compare model {folder} --min-sqnr inf"));
    }
    assert_eq!(sandbox.list(""), ["a", "b", "model"]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_mount_point_is_filled_and_refilled() {
    let sandbox = Sandbox::with_sample();
    let with_own_mounts = |script: &str| {
        let mut command = std::process::Command::new("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "sh",
            "-ec",
            script,
            env!("CARGO_BIN_EXE_narrowcast"),
        ]);
        command.current_dir(sandbox.path("")).output()
    };
    fs::create_dir(sandbox.path("out")).unwrap();
    fs::create_dir_all(sandbox.path("volume/lost+found")).unwrap();
    if !with_own_mounts("mount --bind volume out").is_ok_and(|output| output.status.success()) {
        return eprintln!("skipped: this system gives a test no mounts of its own");
    }
    let script = r#"mount --bind volume out; "$0" cast model out --to e4m3; "$0" cast model out --to f32 --force"#;
    let output = with_own_mounts(script).unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(sandbox.list("volume"), ["config.json", "lost+found", "model.safetensors"]);
    sandbox.run("compare model volume --min-sqnr inf");
    assert_eq!(sandbox.list(""), ["model", "out", "volume"]);
}

#[test]
fn a_link_is_replaced_and_its_target_is_not() {
    let sandbox = Sandbox::with_sample();
    sandbox.write("blob", "shared");
    let links = ["a.safetensors", "b.safetensors"];
    links.iter().for_each(|link| symlink("blob", sandbox.path(link)).unwrap());
    sandbox.refuse("cast model/model.safetensors a.safetensors --to f16", 1, &["--force"]);
    sandbox.run("cast model/model.safetensors a.safetensors --to f16 --force");
    save_nothing(&sandbox.path("b.safetensors")).unwrap();
    assert!(links.iter().all(|link| !sandbox.path(link).is_symlink()));
    assert_eq!(sandbox.text("blob"), "shared");
    sandbox.run("compare model a.safetensors --min-sqnr 40");
}

#[test]
fn nothing_becomes_more_widely_readable() {
    let sandbox = Sandbox::with_sample();
    let modes = [
        ("", 0o750),
        ("model.safetensors", 0o600),
        ("config.json", 0o644),
        ("run.sh", 0o755),
        ("notes", 0o700),
        ("notes/a.txt", 0o640),
    ];
    ["model/run.sh", "model/notes/a.txt"].iter().for_each(|name| sandbox.write(name, ""));
    modes.iter().for_each(|&(name, mode)| set_mode(&sandbox, &format!("model/{name}"), mode));
    run_after(&sandbox, "umask 022", "cast model out --to f16");
    for (name, expected) in modes {
        assert_eq!(mode(&sandbox, &format!("out/{name}")), expected, "{name}");
    }

    set_mode(&sandbox, "out", 0o700);
    set_mode(&sandbox, "out/config.json", 0o600);
    run_after(&sandbox, "umask 022", "cast model out --to f32 --force");
    assert_eq!([mode(&sandbox, "out"), mode(&sandbox, "out/config.json")], [0o700, 0o600]);

    set_mode(&sandbox, "model/model.safetensors", 0o644);
    sandbox.write("old.safetensors", "");
    set_mode(&sandbox, "old.safetensors", 0o600);
    run_after(
        &sandbox,
        "umask 022",
        "cast model/model.safetensors old.safetensors --to f16 --force",
    );
    assert_eq!(mode(&sandbox, "old.safetensors"), 0o600);
    save_nothing(&sandbox.path("old.safetensors")).unwrap();
    assert_eq!(mode(&sandbox, "old.safetensors"), 0o600);
    run_after(&sandbox, "umask 077", "cast model/model.safetensors new.safetensors --to f16");
    assert_eq!(mode(&sandbox, "new.safetensors"), 0o600);
}

#[test]
fn a_path_fails_as_the_system_fails_it() {
    let sandbox = Sandbox::with_sample();
    let number = |error: narrowcast_checkpoint::Error| {
        error.source().unwrap().downcast_ref::<io::Error>().unwrap().raw_os_error()
    };
    for path in ["new/", "new/.", "model", "model/config.json/x"].map(|name| sandbox.path(name)) {
        let expected = fs::File::create(&path).unwrap_err().raw_os_error();
        assert_eq!(number(save_nothing(&path).unwrap_err()), expected, "{path:?}");
    }
    assert_eq!(number(save_nothing(Path::new("")).unwrap_err()), Some(libc::ENOENT));
    let null_byte = save_nothing(&sandbox.path("a\0b")).unwrap_err();
    assert_eq!(null_byte.io_kind(), Some(io::ErrorKind::InvalidInput));
    assert_eq!(
        number(stored::open(sandbox.path("missing.safetensors")).unwrap_err()),
        Some(libc::ENOENT)
    );
    sandbox.refuse(
        "cast model/model.safetensors new/. --to f16",
        2,
        &["must be a .safetensors file"],
    );
    assert_eq!(sandbox.list(""), ["model"]);
}

#[test]
fn what_one_group_may_read_does_not_pass_to_another() {
    let sandbox = Sandbox::with_sample();
    let source = "model/model.safetensors";
    if chown(sandbox.path(source), None, Some(1234)).is_err() {
        return eprintln!("skipped: this user cannot give a file to another group");
    }
    let access = |name| (fs::metadata(sandbox.path(name)).unwrap().gid(), mode(&sandbox, name));
    let (own_group, _) = access("model");
    for (source_mode, output, expected) in [
        (0o640, "private", (1234, 0o640)),
        (0o644, "public", (own_group, 0o644)),
        (0o640, "public", (own_group, 0o600)),
    ] {
        set_mode(&sandbox, source, source_mode);
        run_after(&sandbox, "umask 022", &format!("cast {source} {output} --to f16 --force"));
        assert_eq!(access(output), expected);
    }
}
