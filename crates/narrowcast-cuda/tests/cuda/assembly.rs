//! `include/narrowcast.cuh` is `header/narrowcast.cuh` with its parts written in.

use std::{env, fs};

use crate::tools::CRATE;

fn read(path: &str) -> String {
    fs::read_to_string(format!("{CRATE}/{path}")).unwrap().replace("\r\n", "\n")
}

fn assemble() -> String {
    let mut header = String::new();
    for line in read("header/narrowcast.cuh").split_inclusive('\n') {
        match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix("\"\n")) {
            Some(part) => {
                if !header.ends_with("\n\n") {
                    header.push('\n');
                }
                header += &read(&format!("header/{part}"));
            }
            None => header += line,
        }
    }
    header
}

#[test]
fn the_assembled_header_is_current() {
    let path = "include/narrowcast.cuh";
    if env::var_os("NARROWCAST_BLESS").is_some() {
        return fs::write(format!("{CRATE}/{path}"), assemble()).unwrap();
    }
    assert!(
        read(path) == assemble(),
        "{path} is stale. Edit the parts in header/, and set NARROWCAST_BLESS=1 to rewrite it"
    );
}
