//! The check's kernels of matrix instructions compile for real GPUs.

#[path = "../../src/nvrtc.rs"]
mod nvrtc;
#[path = "../../src/bin/check/matrix/opcodes.rs"]
mod opcodes;

use rayon::prelude::*;

use crate::tools::has_nvrtc;

#[test]
fn every_matrix_instruction_compiles() {
    if !has_nvrtc() {
        return;
    }
    // Hopper has every opcode, and Turing the fewest.
    for (architecture, count) in [(90, 32), (75, 4)] {
        let opcodes = opcodes::opcodes(architecture);
        assert_eq!(opcodes.len(), count);
        let target = opcodes::target(architecture);
        opcodes.par_iter().for_each(|opcode| match nvrtc::compile(&opcode.source(), &target) {
            Ok(cubin) => assert!(cubin.starts_with(b"\x7FELF"), "{opcode}"),
            Err(error) => panic!("{opcode} for sm_{architecture}: {error}"),
        });
    }
}
