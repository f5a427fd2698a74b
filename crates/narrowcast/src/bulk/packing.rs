//! Between one code per item and codes packed end to end, lowest bits first.

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::kernel::isa;
use crate::Element;
use crate::format::low_mask;

/// Reads an item of 1, 2, 4 or 8 bytes.
#[inline(always)]
pub(super) fn read_code(item: &[u8]) -> u64 {
    match *item {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytemuck::pod_read_unaligned(item),
    }
}

/// Writes an item of 1, 2, 4 or 8 bytes. Each arm is a single store, where one slice copy
/// would be a call.
#[inline(always)]
pub(super) fn write_code(code: u64, item: &mut [u8]) {
    let bytes = code.to_le_bytes();
    match item.len() {
        1 => item[0] = bytes[0],
        2 => item.copy_from_slice(&bytes[..2]),
        4 => item.copy_from_slice(&bytes[..4]),
        _ => item.copy_from_slice(&bytes),
    }
}

/// Runs a vector routine for a width below a byte. It returns how many codes it handled.
macro_rules! by_width {
    ($width:expr, $routine:ident($level:expr, $from:expr, $to:expr)) => {
        isa::dispatch_express!($level, false, simd => match $width {
            1 => $routine::<_, 1>(simd, $from, $to),
            2 => $routine::<_, 2>(simd, $from, $to),
            3 => $routine::<_, 3>(simd, $from, $to),
            4 => $routine::<_, 4>(simd, $from, $to),
            5 => $routine::<_, 5>(simd, $from, $to),
            6 => $routine::<_, 6>(simd, $from, $to),
            7 => $routine::<_, 7>(simd, $from, $to),
            _ => 0,
        })
    };
}

/// Packs `codes`, whose spare bits are zero, into exactly as many bytes as they need.
pub(super) fn pack(level: Level, element: Element, codes: &[u8], packed: &mut [u8]) {
    isa::prefetch(packed, packed.len());
    let width = element.bits();
    let done = by_width!(width, pack_vectors(level, codes, packed));
    let mut bytes = packed[done / 8 * width as usize..].iter_mut();
    let (mut pending, mut pending_bits) = (0, 0);
    for item in codes[done..].chunks_exact(element.bytes()) {
        pending |= read_code(item) << pending_bits;
        pending_bits += width;
        for byte in bytes.by_ref().take(pending_bits as usize / 8) {
            *byte = pending as u8;
            pending >>= 8;
        }
        pending_bits %= 8;
    }
    if let Some(last) = bytes.next() {
        *last = pending as u8;
    }
}

/// Fills `codes` from the start of `packed`.
pub(super) fn unpack(level: Level, element: Element, packed: &[u8], codes: &mut [u8]) {
    isa::prefetch(packed, packed.len());
    let width = element.bits();
    let done = by_width!(width, unpack_vectors(level, packed, codes));
    let mut bytes = packed[done / 8 * width as usize..].iter();
    let (mut pending, mut pending_bits) = (0, 0);
    for item in codes[done..].chunks_exact_mut(element.bytes()) {
        for &byte in bytes.by_ref().take(width.saturating_sub(pending_bits).div_ceil(8) as usize) {
            pending |= u64::from(byte) << pending_bits;
            pending_bits += 8;
        }
        write_code(pending & low_mask(width), item);
        pending >>= width;
        pending_bits -= width;
    }
}

#[inline(always)]
fn pack_vectors<S: Simd, const BITS: usize>(simd: S, codes: &[u8], packed: &mut [u8]) -> usize {
    let (len, bytes) = (S::u8s::LEN, S::u8s::LEN / 8 * BITS);
    for (codes, packed) in codes.chunks_exact(len).zip(packed.chunks_exact_mut(bytes)) {
        let vector = isa::pack_bits::<S, BITS>(simd, S::u8s::from_slice(simd, codes));
        packed.copy_from_slice(&vector.as_slice()[..bytes]);
    }
    codes.len() / len * len
}

#[inline(always)]
fn unpack_vectors<S: Simd, const BITS: usize>(simd: S, packed: &[u8], codes: &mut [u8]) -> usize {
    let (len, bytes) = (S::u8s::LEN, S::u8s::LEN / 8 * BITS);
    for (codes, packed) in codes.chunks_exact_mut(len).zip(packed.chunks_exact(bytes)) {
        isa::unpack_bits::<S, BITS>(simd, packed).store_slice(codes);
    }
    codes.len() / len * len
}
