//! The crate's modules import one way.

use std::fs;
use std::path::{Path, PathBuf};

/// Each imports only those before it.
const LAYERS: [&str; 11] = [
    "error", "buffer", "named", "format", "scalar", "dtype", "simd", "bulk", "packed", "block",
    "interop",
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The code of a module and of those within it, without comments.
fn code_of(module: &Path) -> String {
    if module.is_dir() {
        return fs::read_dir(module)
            .unwrap()
            .map(|entry| code_of(&entry.unwrap().path()))
            .collect();
    }
    let text = fs::read_to_string(module.with_extension("rs")).unwrap();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn first_word(text: &str) -> &str {
    let text = text.trim_start();
    &text[..text.find(|c: char| !c.is_alphanumeric() && !"_*".contains(c)).unwrap_or(text.len())]
}

/// The first name of each path that starts at the crate's root.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list[..list.find('}').unwrap()].split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_word).filter(|name| !name.is_empty())
}

/// The layer that `name` is, or that exports it to the crate's root.
fn home(name: &str, codes: &[String]) -> usize {
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let exports = |code: &String| {
        let lists = code.split("pub use ").skip(1).map(|rest| &rest[..rest.find(';').unwrap()]);
        lists.flat_map(|list| list.split(['{', ',', ':'])).any(|item| first_word(item) == name)
    };
    let found = match name {
        "*" => rank("interop"),
        "Error" => rank("error"),
        // A macro defines the float types, from rows like `F16(u16):`.
        _ if codes[rank("scalar").unwrap()].contains(&format!(" {name}(u")) => rank("scalar"),
        _ => rank(name).or_else(|| codes.iter().position(exports)),
    };
    found.unwrap_or_else(|| panic!("no layer exports {name}"))
}

#[test]
#[cfg_attr(miri, ignore = "it reads files")]
fn no_module_imports_a_later_one() {
    for entry in fs::read_dir(source_folder()).unwrap() {
        let path = entry.unwrap().path();
        let module = path.file_stem().unwrap().to_str().unwrap();
        assert!(module == "lib" || LAYERS.contains(&module), "{module} is no layer");
    }
    let codes = LAYERS.map(|layer| code_of(&source_folder().join(layer)));
    let mut count = 0;
    for (own, code) in codes.iter().enumerate() {
        for name in imports(code) {
            assert!(home(name, &codes) <= own, "{} imports {name}", LAYERS[own]);
            count += 1;
        }
    }
    assert!(count > 300, "only {count} imports were found");
}
