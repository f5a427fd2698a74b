//! The real matrix instructions, against narrowcast-mma's definition of them.

mod cases;
mod opcodes;

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use cudarc::driver::{CudaContext, CudaFunction, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use narrowcast::{Element, F16};
use narrowcast_cuda::Gpu;
use narrowcast_mma::{Chip, Matmul, Matrix};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use rayon::prelude::*;

use crate::{Outcome, nvrtc};
use cases::Case;
use opcodes::Opcode;

/// The rows of a, and of b, in a case.
const SIDE: usize = 64;
/// How many instructions are chained along k, and in how many cases.
const CHAINS: [(usize, usize); 3] = [(1, 384), (4, 120), (64, 8)];
/// The differing results that are printed in full, for each instruction and chain.
const SHOWN: usize = 2;
/// One case in so many goes to the folder that `NARROWCAST_MATRIX_DUMP` names.
const DUMPED: usize = 16;

/// Every instruction that the device has, on edge cases.
pub(crate) fn all(_: &Gpu, quick: bool) -> Vec<String> {
    check_all(quick).unwrap_or_else(|error| vec![error.to_string()])
}

fn check_all(quick: bool) -> Outcome<Vec<String>> {
    let context = CudaContext::new(0)?;
    let (major, minor) = context.compute_capability()?;
    let architecture = 10 * major + minor;
    let Ok(chip) = format!("sm_{architecture}").parse::<Chip>() else {
        println!("  skipped: there is no model of sm_{architecture} to compare with");
        return Ok(Vec::new());
    };
    let mut opcodes = opcodes::opcodes(architecture);
    opcodes.retain(|opcode| has_model(chip, opcode));
    let target = opcodes::target(architecture);
    let compile =
        |opcode: &Opcode| -> Outcome<_> { Ok(nvrtc::compile(&opcode.source(), &target)?) };
    let cubins: Vec<_> = opcodes.par_iter().map(compile).collect();

    let mut failures = Vec::new();
    for (opcode, cubin) in opcodes.iter().zip(cubins) {
        let outcome = cubin.and_then(|cubin| check(&context, chip, opcode, cubin, quick));
        failures.extend(outcome.err().map(|error| format!("{opcode}: {error}")));
    }
    Ok(failures)
}

fn has_model(chip: Chip, opcode: &Opcode) -> bool {
    let empty = |element| Matrix::from_bytes(element, &[], 0, 0).expect("the shape is right");
    let matmul = Matmul::new(chip).instruction(opcode.family);
    matmul.unit(empty(opcode.a), empty(opcode.b), opcode.accumulator).is_ok()
}

fn check(
    context: &Arc<CudaContext>,
    chip: Chip,
    opcode: &Opcode,
    cubin: Vec<u8>,
    quick: bool,
) -> Outcome {
    let kernel = context.load_module(Ptx::from_binary(cubin))?.load_function("kernel")?;
    let (mut compared, mut differing, mut shown) = (0, 0, String::new());
    for (steps, count) in CHAINS {
        let depth = steps * opcode.depth();
        let new_case = |seed| {
            let rng = &mut SmallRng::seed_from_u64((steps << 16 | seed) as u64);
            Case::new([opcode.a, opcode.b, opcode.accumulator], [SIDE, SIDE, depth], rng)
        };
        let cases: Vec<_> =
            (0..if quick { 8 } else { count }).into_par_iter().map(new_case).collect();
        let actual = run(context, &kernel, opcode, &cases)?;
        let expected = cases.par_iter().map(|case| define(chip, opcode, case));
        let expected = expected.collect::<Outcome<Vec<_>>>()?.concat();

        let wrong: Vec<_> = (0..actual.len()).filter(|&i| actual[i] != expected[i]).collect();
        for &i in wrong.iter().step_by(wrong.len().div_ceil(SHOWN).max(1)) {
            let (case, index) = (&cases[i / (SIDE * SIDE)], i % (SIDE * SIDE));
            let a = &case.a[index / SIDE * depth..][..depth];
            let b = &case.b[index % SIDE * depth..][..depth];
            writeln!(shown, "    a {a:x?}\n    b {b:x?}")?;
            writeln!(
                shown,
                "    c {:x} gives {:x}, not {:x}",
                case.c[index], actual[i], expected[i]
            )?;
        }
        compared += actual.len();
        differing += wrong.len();
        if let Some(folder) = env::var_os("NARROWCAST_MATRIX_DUMP") {
            let path = Path::new(&folder).join(format!("{opcode}.x{steps}"));
            dump(&path, opcode, &cases, &actual, &wrong)?;
        }
    }
    print!("  {opcode:32} {compared} results, {differing} differ\n{shown}");
    if differing == 0 { Ok(()) } else { Err(format!("{differing} results differ").into()) }
}

fn to_bytes<'a>(element: Element, codes: impl IntoIterator<Item = &'a u64>) -> Vec<u8> {
    let bytes = |code: &u64| code.to_le_bytes().into_iter().take(element.bytes());
    codes.into_iter().flat_map(bytes).collect()
}

/// The codes of d, from the device.
fn run(
    context: &Arc<CudaContext>,
    kernel: &CudaFunction,
    opcode: &Opcode,
    cases: &[Case],
) -> Outcome<Vec<u64>> {
    let stream = context.default_stream();
    let a = stream.clone_htod(&to_bytes(opcode.a, cases.iter().flat_map(|case| &case.a)))?;
    let b = stream.clone_htod(&to_bytes(opcode.b, cases.iter().flat_map(|case| &case.b)))?;
    let c = to_bytes(opcode.accumulator, cases.iter().flat_map(|case| &case.c));
    let mut d = stream.clone_htod(&c)?;
    let words = (a.len() / cases.len() / SIDE / 4) as i32;
    let grid_dim = (cases.len() as u32, 1, 1);
    let config = LaunchConfig { grid_dim, block_dim: (128, 1, 1), shared_mem_bytes: 0 };
    // SAFETY: these are the kernel's four arguments, and each buffer has a case for each block.
    unsafe {
        stream.launch_builder(kernel).arg(&a).arg(&b).arg(&mut d).arg(&words).launch(config)
    }?;
    let code = |bytes: &[u8]| bytes.iter().rev().fold(0, |code, &byte| code << 8 | u64::from(byte));
    Ok(stream.clone_dtoh(&d)?.chunks(opcode.accumulator.bytes()).map(code).collect())
}

/// The codes of d, from the definition.
fn define(chip: Chip, opcode: &Opcode, case: &Case) -> Outcome<Vec<u64>> {
    // A short shape should equal the long one with zeros for the products that it lacks.
    let pad = |element: Element, codes: &[u64]| -> Vec<u8> {
        let bytes = to_bytes(element, codes);
        let padding = &[0; 32][opcode.step_bytes..];
        bytes
            .chunks(opcode.step_bytes)
            .flat_map(|step| step.iter().chain(padding))
            .copied()
            .collect()
    };
    let (a, b) = (pad(opcode.a, &case.a), pad(opcode.b, &case.b));
    let depth = a.len() / opcode.a.bytes() / SIDE;
    let a = Matrix::from_bytes(opcode.a, &a, SIDE, depth)?;
    let b = Matrix::from_bytes(opcode.b, &b, SIDE, depth)?;
    let matmul = Matmul::new(chip).instruction(opcode.family);
    if opcode.accumulator == Element::F16 {
        let mut d: Vec<_> = case.c.iter().map(|&code| F16::from_bits(code as u16)).collect();
        matmul.multiply_transposed_by_definition(a, b, &mut d)?;
        Ok(d.into_iter().map(|value| value.to_bits().into()).collect())
    } else {
        let mut d: Vec<_> = case.c.iter().map(|&code| f32::from_bits(code as u32)).collect();
        matmul.multiply_transposed_by_definition(a, b, &mut d)?;
        Ok(d.into_iter().map(|value| value.to_bits().into()).collect())
    }
}

/// Writes a, b, c and the device's d of some cases, those that differ first, for study elsewhere.
fn dump(path: &Path, opcode: &Opcode, cases: &[Case], actual: &[u64], wrong: &[usize]) -> Outcome {
    let mut differs = vec![false; cases.len()];
    wrong.iter().for_each(|index| differs[index / (SIDE * SIDE)] = true);
    let mut order: Vec<_> = (0..cases.len()).collect();
    order.sort_by_key(|&case| !differs[case]);
    let bytes = |&index: &usize| {
        let (case, d) = (&cases[index], &actual[index * SIDE * SIDE..][..SIDE * SIDE]);
        let [c, d] = [&case.c[..], d].map(|codes| to_bytes(opcode.accumulator, codes));
        [to_bytes(opcode.a, &case.a), to_bytes(opcode.b, &case.b), c, d].concat()
    };
    order.truncate(cases.len().div_ceil(DUMPED));
    Ok(fs::write(path, order.iter().flat_map(bytes).collect::<Vec<_>>())?)
}
