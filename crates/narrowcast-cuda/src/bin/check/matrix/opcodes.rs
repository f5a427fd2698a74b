//! The matrix instructions that an architecture has, and a kernel's source for each.

use std::fmt;

use narrowcast::Element;
use narrowcast_mma::Instruction;

/// One instruction, with its shape and its types.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Opcode {
    pub family: Instruction,
    pub a: Element,
    pub b: Element,
    pub accumulator: Element,
    /// The bytes of a row that it takes: 32, or 16 for a short shape.
    pub step_bytes: usize,
}

/// Those of `sm_{architecture}`.
pub(crate) fn opcodes(architecture: i32) -> Vec<Opcode> {
    use Element as E;
    let fp8 = [E::F8E4M3FN, E::F8E5M2];
    let mut types = vec![(70, E::F16, E::F16), (80, E::BF16, E::BF16), (80, E::TF32, E::TF32)];
    types.extend(fp8.into_iter().flat_map(|a| fp8.map(|b| (89, a, b))));

    let mut opcodes = Vec::new();
    for family in [Instruction::Mma, Instruction::Wmma, Instruction::Wgmma] {
        for &(since, a, b) in &types {
            let is_fp8 = fp8.contains(&a);
            for step_bytes in [32, 16] {
                let exists = match (family, step_bytes) {
                    (Instruction::Mma, 32) => architecture >= 80,
                    (Instruction::Mma, _) => architecture >= 75 && !is_fp8,
                    (Instruction::Wmma, 32) => !is_fp8,
                    (Instruction::Wgmma, 32) => architecture == 90,
                    _ => false,
                };
                let opcode = Opcode { family, a, b, accumulator: E::F32, step_bytes };
                if exists && architecture >= since {
                    opcodes.push(opcode);
                    let has_f16 = is_fp8 || a == E::F16;
                    opcodes.extend(has_f16.then_some(Opcode { accumulator: E::F16, ..opcode }));
                }
            }
        }
    }
    opcodes
}

/// The target that has all of them.
pub(crate) fn target(architecture: i32) -> String {
    format!("sm_{architecture}{}", if architecture == 90 { "a" } else { "" })
}

fn ptx_name(element: Element) -> &'static str {
    match element {
        Element::F32 => "f32",
        Element::TF32 => "tf32",
        Element::F16 => "f16",
        Element::BF16 => "bf16",
        Element::F8E4M3FN => "e4m3",
        Element::F8E5M2 => "e5m2",
        _ => unreachable!("no opcode has {element}"),
    }
}

impl Opcode {
    /// The products that it adds.
    pub(crate) fn depth(&self) -> usize {
        self.step_bytes / self.a.bytes()
    }

    fn shape(&self) -> String {
        let tile = match self.family {
            Instruction::Wmma => "m16n16",
            Instruction::Wgmma => "m64n8",
            _ => "m16n8",
        };
        format!("{tile}k{}", self.depth())
    }

    fn types(&self) -> String {
        let [a, b, d] = [self.a, self.b, self.accumulator].map(ptx_name);
        match self.family {
            Instruction::Wmma if self.a == Element::F16 => format!("{d}.{d}"),
            Instruction::Wgmma => format!("{d}.{a}.{b}"),
            _ => format!("{d}.{a}.{b}.{d}"),
        }
    }

    /// The program, whose function is `kernel`.
    pub(crate) fn source(&self) -> String {
        // Only the 16-bit types can be transposed, so only they say that they are not.
        let transposes = if self.a.bytes() == 2 { ", 0, 0" } else { "" };
        let definitions = [
            self.family.name().to_uppercase(),
            format!("SHAPE {:?}", self.shape()),
            format!("TYPES {:?}", self.types()),
            format!("STEP_WORDS {}", self.step_bytes / 4),
            format!("F16_ACCUMULATOR {}", u8::from(self.accumulator == Element::F16)),
            format!("F16_INPUT {}", u8::from(self.a == Element::F16)),
            format!("INPUT {:?}", ptx_name(self.a)),
            format!("INPUT_BYTES {}", self.a.bytes()),
            format!("OPTIONS {transposes:?}"),
        ];
        let definitions = definitions.map(|definition| format!("#define {definition}\n")).concat();
        definitions + include_str!("instructions.cu")
    }
}

impl fmt::Display for Opcode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [a, b, d] = [self.a, self.b, self.accumulator].map(ptx_name);
        f.pad(&format!("{}.{}.{d}.{a}.{b}", self.family, self.shape()))
    }
}
