//! The crate's modules import one way.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

/// Each imports only those before it.
const LAYERS: [&str; 10] =
    ["error", "io", "container", "output", "values", "model", "layout", "engine", "plan", "verbs"];

#[test]
fn no_module_imports_a_later_one() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let mut imports = 0;
    for entry in WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap();
        if !entry.file_type().is_file() || path == Path::new("lib.rs") {
            continue;
        }
        let top = Path::new(path.iter().next().unwrap()).file_stem().unwrap();
        let own = rank(top.to_str().unwrap()).expect("each module is a layer");
        let text = fs::read_to_string(entry.path()).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for rest in code.flat_map(|line| line.split("crate::").skip(1)) {
            let name = rest.split(|c: char| !c.is_alphanumeric()).next().unwrap();
            assert!(rank(name).is_some_and(|rank| rank <= own), "{path:?} imports {rest}");
            imports += 1;
        }
    }
    assert!(imports > 100, "only {imports} imports were found");
}
