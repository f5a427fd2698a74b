//! The elements of a row, quickly, for the types that units take and for `f32`.

use std::array;
use std::sync::LazyLock;

use narrowcast::{Cast, Element, F16};

use crate::Matrix;
use crate::table::{F8F6F4, FNUZ};

/// The value of every byte, for each type that fits one.
static TABLES: LazyLock<Vec<(Element, [f32; 256])>> = LazyLock::new(|| {
    let table = |element: Element| array::from_fn(|code| element.decode(code as u64) as f32);
    F8F6F4.iter().chain(FNUZ).map(|&element| (element, table(element))).collect()
});

/// Fills `values` from `first_k` on, reading the codes as `element`. It is `None` for another type.
pub(super) fn decode(
    matrix: &Matrix,
    element: Element,
    [row, first_k]: [usize; 2],
    values: &mut [f32],
) -> Option<()> {
    let first = matrix.index(row, first_k);
    let bytes = || &matrix.codes[first * (matrix.stride / 8)..];
    match element {
        Element::F32 => each(bytes(), values, f32::from_le_bytes),
        Element::TF32 => {
            each(bytes(), values, |code| f32::from_bits(u32::from_le_bytes(code) & !0x1FFF))
        }
        Element::BF16 => each(bytes(), values, |[low, high]| f32::from_le_bytes([0, 0, low, high])),
        Element::F16 => match bytemuck::try_cast_slice::<u8, F16>(&bytes()[..2 * values.len()]) {
            Ok(aligned) => narrowcast::convert(aligned, values, Cast::new()),
            Err(_) => {
                each(bytes(), values, |code| F16::from_bits(u16::from_le_bytes(code)).to_f32())
            }
        },
        _ => {
            let (_, table) = TABLES.iter().find(|(other, _)| *other == element)?;
            let value = |code: u8| table[usize::from(code)];
            match (matrix.stride, values.as_chunks_mut()) {
                (8, _) => each(bytes(), values, |[code]| value(code)),
                (4, (pairs, [])) if first.is_multiple_of(2) => {
                    let bytes = &matrix.codes[first / 2..];
                    each(bytes, pairs, |[pair]| [value(pair), value(pair >> 4)]);
                }
                _ => {
                    let codes = (first_k..).map(|k| matrix.code(row, k) as u8);
                    values.iter_mut().zip(codes).for_each(|(slot, code)| *slot = value(code));
                }
            }
        }
    }
    Some(())
}

fn each<T, const SIZE: usize>(bytes: &[u8], values: &mut [T], decode: impl Fn([u8; SIZE]) -> T) {
    values.iter_mut().zip(bytes.as_chunks().0).for_each(|(value, &code)| *value = decode(code));
}
