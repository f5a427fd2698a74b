//! Every kind of call, on a stack of 256 KiB. Frames are largest in a build without optimisation.

use std::thread;

use narrowcast::*;

const ROW_LENGTH: usize = 200;

/// Miri is thousands of times slower, so it takes a sample of the cases, with fewer rows.
const CASE_STEP: usize = if cfg!(miri) { 41 } else { 1 };
const ROWS: usize = if cfg!(miri) { 2 } else { 33 };

fn on_a_small_stack(work: fn()) {
    thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

fn modes() -> [Rounding; 3] {
    [Rounding::TiesToEven, Rounding::TowardZero, Rounding::Stochastic { seed: 1 }]
}

#[test]
fn casts() {
    on_a_small_stack(|| {
        let names = "float64 float32 tf32 bf16 float16 e4m3fn e5m2 e8m0 e2m3 e2m1 int32 int8 int4";
        let elements = names.split(' ').map(|name| name.parse::<Element>().unwrap());
        // Every type has these. Each call has a tail.
        let values = [1.0_f32, 2.0, 4.0].repeat(67);
        let pairs = elements.clone().flat_map(|a| elements.clone().map(move |b| (a, b)));
        for (from, to) in pairs.step_by(CASE_STEP) {
            for (mode, packed) in modes().into_iter().zip([true, false, true]) {
                let mut bytes: Vec<u8> = bytemuck::cast_slice(&values).into();
                for (from, to) in [(Element::F32, from), (from, to), (to, Element::F32)] {
                    let converter = Converter::between(from, to, Cast::new().rounding(mode))
                        .packed_source(packed)
                        .packed_target(packed);
                    let mut target = vec![0; converter.target_bytes(values.len()).unwrap()];
                    converter.convert_counted(&bytes, &mut target, values.len()).unwrap();
                    converter.convert(&bytes, &mut target, values.len()).unwrap();
                    bytes = target;
                }
                assert!(bytes == bytemuck::cast_slice(&values), "{from} to {to}, {mode}");
            }
        }
        let mut halves = vec![F16::ZERO; values.len()];
        convert(&values, &mut halves, Cast::new());
        assert_eq!(halves.iter().sum::<F16>().to_f32(), 7.0 * 67.0);
    });
}

/// `size` 1 takes the quick loops, and a tiny one the general way.
fn round_trip<T: BlockSource>(quantizer: Quantizer, row_length: usize, size: f32) {
    let values: Vec<T> = vec![Cast::new().apply(size); ROWS * row_length];
    let restored = quantizer.quantize(&values, row_length).unwrap().dequantize::<T>();
    let [size, last] =
        [values[0], restored[restored.len() - 1]].map(|x| Cast::new().apply::<T, f32>(x));
    assert!((last - size).abs() <= size / 3.0, "{quantizer:?} made {last} of {size}");
}

#[test]
fn blocks() {
    on_a_small_stack(|| {
        let columns = Scheme::MXFP8.with_block(Block::Tile { rows: 32, columns: 1 }).unwrap();
        let mut cases = Vec::new();
        for &scheme in Scheme::ALL.iter().chain([&columns]) {
            let rules = scheme.scale_rules();
            for rule in [rules[0], rules[rules.len() - 1]] {
                for mode in modes() {
                    let quantizer = Quantizer::new(scheme).scale_rule(rule).rounding(mode);
                    let shapes = [(128, 1.0), (ROW_LENGTH, 1.0), (128, 1e-25)];
                    cases.extend(shapes.map(|(row_length, size)| (quantizer, row_length, size)));
                }
            }
        }
        for (quantizer, row_length, size) in cases.into_iter().step_by(CASE_STEP) {
            round_trip::<f32>(quantizer, row_length, size);
            round_trip::<BF16>(quantizer, row_length, size);
            round_trip::<F16>(quantizer, row_length, size);
        }
    });
}
