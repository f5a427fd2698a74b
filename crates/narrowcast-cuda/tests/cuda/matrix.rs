//! The check's kernels of matrix instructions compile for real GPUs.

#[path = "../../src/bin/check/matrix/opcodes.rs"]
mod opcodes;

use rayon::prelude::*;

use crate::tools::has;

#[test]
fn every_matrix_instruction_compiles() {
    // SAFETY: this only tries to load NVIDIA's library.
    if !has("NVRTC", unsafe { cudarc::nvrtc::sys::is_culib_present() }) {
        return;
    }
    // Hopper has every opcode, and Turing the fewest.
    for (architecture, count) in [(90, 32), (75, 4)] {
        let opcodes = opcodes::opcodes(architecture);
        assert_eq!(opcodes.len(), count);
        opcodes.par_iter().for_each(|opcode| match opcode.compile(architecture) {
            Ok(cubin) => assert!(cubin.starts_with(b"\x7FELF"), "{opcode}"),
            Err(error) => panic!("{opcode} for sm_{architecture}: {error}"),
        });
    }
}
