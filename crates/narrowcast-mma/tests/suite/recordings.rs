//! Published recordings of eight GPUs, in the folder that `NARROWCAST_RECORDINGS` names.

use std::io::{self, Write};
use std::path::Path;
use std::{env, fs};

use narrowcast::{Cast, Element, F16};
use narrowcast_mma::{Chip, Evidence, Instruction, Matmul, Matrix, Unit};

use crate::support::{Codes, multiply};

const GPUS: [&str; 8] = ["V100", "A100", "A2", "Ada", "L40S", "H100", "H200", "B200"];
const TYPES: [(&str, Element); 5] = [
    ("fp16", Element::F16),
    ("bf16", Element::BF16),
    ("tf32", Element::TF32),
    ("E4M3", Element::F8E4M3FN),
    ("E5M2", Element::F8E5M2),
];
const ACCUMULATORS: [(&str, Element); 2] = [("fp32", Element::F32), ("fp16", Element::F16)];

/// Lines of `f32` words in this radix.
fn read(path: &Path, radix: u32) -> Vec<Vec<f32>> {
    let word = |digits| f32::from_bits(u32::from_str_radix(digits, radix).unwrap());
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path:?}: {error}"));
    text.lines().map(|line| line.split_whitespace().map(word).collect()).collect()
}

fn recorded_instruction(chip: Chip, input: Element, accumulator: Element) -> Instruction {
    match chip {
        _ if input.bits() > 8 => Instruction::Wmma,
        Chip::H100 | Chip::H200 if accumulator == Element::F32 => Instruction::Wgmma,
        _ => Instruction::Mma,
    }
}

/// Returns the unit, and how many rows it matched.
fn check(
    folder: &Path,
    gpu: &str,
    input: (&str, Element),
    output: (&str, Element),
) -> (Unit, usize) {
    let ((input_name, input), (output_name, accumulator)) = (input, output);
    let [a, b] =
        ["a", "b"].map(|name| read(&folder.join(format!("{name}_{gpu}_{input_name}.txt")), 16));
    let c = read(&folder.join(format!("c_{gpu}_fp32.txt")), 2);
    let d = read(&folder.join(format!("d_{gpu}_{output_name}.txt")), 2);
    assert!(!d.is_empty() && [a.len(), b.len(), c.len()] == [d.len(); 3], "{folder:?}");

    let chip = gpu.parse().unwrap();
    let instruction = recorded_instruction(chip, input, accumulator);
    let matmul = Matmul::new(chip).instruction(instruction);
    for row in 0..d.len() {
        let [a, b] = [&a[row], &b[row]].map(|values| {
            Codes::new(input, values.iter().map(|&value| input.encode(value.into(), Cast::new())))
        });
        let c = match c[row][0] {
            // These were recorded without c, whatever their file says.
            _ if instruction == Instruction::Wgmma => 0.0,
            c if accumulator == Element::F16 => F16::from_f32(c).to_f32(),
            c => c,
        };
        let code = |value: f32| accumulator.encode(value.into(), Cast::new());
        let result = multiply(matmul, a.matrix(1), b.matrix(1), accumulator, &[code(c)]);
        assert_eq!(result, [code(d[row][0])], "{folder:?} to {accumulator}, line {}", row + 1);
    }
    let empty = Matrix::from_bytes(input, &[], 0, 0).unwrap();
    (*matmul.unit(empty, empty, accumulator).unwrap(), d.len())
}

#[test]
fn every_recorded_row_matches() {
    let Some(root) = env::var_os("NARROWCAST_RECORDINGS") else {
        // The test harness would hide `eprintln!`.
        let line =
            "skipped recordings::every_recorded_row_matches: it needs NARROWCAST_RECORDINGS\n";
        return io::stderr().write_all(line.as_bytes()).unwrap();
    };
    let mut units = Vec::new();
    let mut rows = 0;
    for gpu in GPUS {
        for input in TYPES {
            let folder = Path::new(&root).join(gpu).join(input.0);
            for output in ACCUMULATORS {
                if folder.join(format!("d_{gpu}_{}.txt", output.0)).exists() {
                    let (unit, count) = check(&folder, gpu, input, output);
                    units.push(unit);
                    rows += count;
                }
            }
        }
    }
    println!("{rows} rows in {} files match", units.len());
    for unit in Unit::all() {
        let claims = matches!(unit.evidence(), Evidence::Recorded | Evidence::RecordedFromZero);
        assert_eq!(claims, units.contains(unit), "{unit:?}");
    }
}
