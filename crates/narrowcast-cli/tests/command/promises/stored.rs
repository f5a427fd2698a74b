//! The checkpoints that earlier releases wrote still open. `tests/test_promises.py` checks each value.

use std::fs;

use narrowcast_checkpoint::QuantizeOptions;

use crate::support::{Sandbox, samples};

#[test]
fn every_stored_checkpoint_decodes_close_to_its_source() {
    let mut schemes = Vec::new();
    for release in fs::read_dir(samples().join("stored")).unwrap() {
        let sandbox = Sandbox::new();
        sandbox.copy_in(&release.unwrap().path(), "");
        for name in sandbox.list("").into_iter().filter(|name| !name.ends_with(".pickle")) {
            if name == "source" {
                continue;
            }
            let least = if name.contains("fp8") { 30 } else { 18 };
            sandbox.run(&format!("dequantize {name} decoded-{name}"));
            sandbox.run(&format!("compare source decoded-{name} --min-sqnr {least}"));
            let tensors = sandbox.json(&format!("inspect {name}"))["tensors"].take();
            let mut found =
                tensors.as_array().unwrap().iter().filter_map(|t| t["scheme"]["name"].as_str());
            assert_eq!(found.next(), name.split('.').next());
            schemes.push(name);
        }
    }
    for scheme in QuantizeOptions::SCHEMES {
        assert!(schemes.contains(&scheme.to_string()), "no checkpoint of {scheme} is stored");
    }
}
