//! Released schemes and rules keep their bits. `released_blocks.txt` has a digest of what its first release
//! wrote for each, and of what that decoded to. Add lines to it, and never change one.

use std::fmt::Write;

use narrowcast::*;

/// FNV-1a.
struct Digest(u64);

impl Digest {
    fn add(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
        }
    }
}

/// Bell-shaped values, with runs of zeros, of ties and of very large and very small values. They
/// come from integers alone, so no platform or dependency can change them.
fn values(count: usize) -> Vec<f32> {
    let mut state = count as u64;
    let value = |index: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let terms = [16, 28, 40, 52].map(|shift| (state >> shift & 0xFFF) as i32 - 2048);
        let bell = terms.iter().sum::<i32>() as f32 / 99_991.0;
        match index / 300 % 23 {
            7 => 0.0,
            11 => (terms[3] / 64) as f32 / 32.0,
            15 => bell * 1e-37,
            19 if count.is_multiple_of(3) => bell * 1e5,
            _ => bell,
        }
    };
    (0..count).map(value).collect()
}

/// A weight for each column, some of them zero.
fn importance(columns: usize) -> Vec<f32> {
    (0..columns).map(|column| (column * column % 13) as f32 / 3.0).collect()
}

fn add_tensors<T: BlockSource + bytemuck::Pod>(
    quantizer: Quantizer,
    weighted: bool,
    digest: &mut Digest,
) {
    for (rows, columns) in [(1, 128), (7, 45), (33, 576), (130, 256), (2, 4200)] {
        let values: Vec<T> =
            values(rows * columns).into_iter().map(|value| Cast::new().apply(value)).collect();
        let quantized = if weighted {
            quantizer.importance(&importance(columns)).quantize(&values, columns).unwrap()
        } else {
            quantizer.quantize(&values, columns).unwrap()
        };
        digest.add(quantized.elements());
        digest.add(quantized.scales());
        digest.add(&quantized.tensor_scale().map_or(0.0, TensorScale::value).to_le_bytes());
        digest.add(bytemuck::cast_slice(&quantized.dequantize::<T>()));
    }
}

fn digest(scheme: Scheme, rule: ScaleRule) -> u64 {
    let plain = Quantizer::new(scheme).scale_rule(rule);
    let mut quantizers: Vec<_> =
        Rounding::ALL.iter().map(|mode| plain.rounding(mode.with_seed(7)).at(1000)).collect();
    quantizers.extend([plain.smallest_scale(0.02), plain.largest_magnitude(0.03)]);
    if scheme.has_tensor_scale() {
        quantizers.push(plain.tensor_scale(TensorScale::divisor_for(1.0)));
    }
    digest_of(&quantizers, false)
}

fn digest_of(quantizers: &[Quantizer], weighted: bool) -> u64 {
    let mut digest = Digest(0xCBF2_9CE4_8422_2325);
    for &quantizer in quantizers {
        add_tensors::<f32>(quantizer, weighted, &mut digest);
        add_tensors::<BF16>(quantizer, weighted, &mut digest);
        add_tensors::<F16>(quantizer, weighted, &mut digest);
    }
    digest.0
}

#[test]
fn every_scheme_and_rule_keeps_its_bytes() -> Result<(), Error> {
    let names = "mxfp8 mxfp8-e5m2 mxfp6 mxfp6-e3m2 mxfp4 mxint8 nvfp4 fp8 fp8-tensor fp8-block int4 \
                 int8 affine2 affine3 affine4 affine5 affine6 affine8 nf4";
    let mut schemes = names.split(' ').map(str::parse).collect::<Result<Vec<Scheme>, _>>()?;
    assert_eq!(schemes, Scheme::ALL, "a new scheme must be named here");
    schemes.extend([
        Scheme::MXFP8.with_block(Block::Tile { rows: 32, columns: 1 })?,
        Scheme::NVFP4.with_block(Block::Tile { rows: 16, columns: 16 })?,
        Scheme::NVFP4.with_block(Block::Group(32))?,
        Scheme::FP8.with_scale(Element::BF16)?,
        Scheme::FP8_BLOCK.with_scale(Element::F8E8M0FNU)?,
        Scheme::INT4.with_block(Block::Group(64))?.with_scale(Element::BF16)?,
        Scheme::INT4.with_block(Block::Group(24))?.with_scale(Element::F16)?,
        Scheme::INT4.with_scale(Element::F8E8M0FNU)?,
        Scheme::new(Element::I8, Element::F16, Block::Row)?,
        Scheme::AFFINE4.with_scale(Element::BF16)?,
        Scheme::AFFINE8.with_block(Block::Group(32))?.with_scale(Element::F16)?,
        Scheme::NF4.with_block(Block::Group(128))?.with_scale(Element::BF16)?,
    ]);
    let mut lines = String::new();
    for scheme in schemes {
        for &rule in scheme.scale_rules() {
            writeln!(lines, "{:016x} {scheme}, {rule}", digest(scheme, rule)).unwrap();
        }
        if scheme.scale_rules().contains(&ScaleRule::Search) {
            let digest = digest_of(&[Quantizer::new(scheme)], true);
            writeln!(lines, "{digest:016x} {scheme}, search with importance").unwrap();
        }
    }
    let released = include_str!("released_blocks.txt");
    for [some, all] in [[released, &lines], [&lines, released]] {
        let missing: Vec<_> = some.lines().filter(|line| !all.contains(line)).collect();
        assert!(missing.is_empty(), "one side lacks:\n{}", missing.join("\n"));
    }
    Ok(())
}
