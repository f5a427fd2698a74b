//! Between one code per item and codes packed end to end, lowest bits first.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x16};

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

/// Packs `codes`, whose spare bits are zero, into exactly as many bytes as they need.
pub(super) fn pack(level: Level, element: Element, codes: &[u8], packed: &mut [u8]) {
    isa::prefetch(packed, packed.len());
    let width = element.bits();
    let done = match width {
        4 => dispatch!(level, simd => pack_nibbles(simd, codes, packed)),
        ..8 => dispatch!(level, simd => pack_groups(simd, width, codes, packed)),
        _ => 0,
    };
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
    let done = match width {
        4 => dispatch!(level, simd => unpack_nibbles(simd, packed, codes)),
        ..8 => dispatch!(level, simd => unpack_groups(simd, width, packed, codes)),
        _ => 0,
    };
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

// Each vector routine below returns how many codes it handled, a multiple of 16.

#[inline(always)]
fn pack_nibbles<S: Simd>(simd: S, codes: &[u8], packed: &mut [u8]) -> usize {
    let len = S::u8s::LEN;
    for (codes, packed) in codes.chunks_exact(2 * len).zip(packed.chunks_exact_mut(len)) {
        let low: S::u16s = S::u8s::from_slice(simd, &codes[..len]).bitcast();
        let high: S::u16s = S::u8s::from_slice(simd, &codes[len..]).bitcast();
        (low | low >> 4).narrow(high | high >> 4).store_slice(packed);
    }
    codes.len() / (2 * len) * (2 * len)
}

#[inline(always)]
fn unpack_nibbles<S: Simd>(simd: S, packed: &[u8], codes: &mut [u8]) -> usize {
    let len = S::u8s::LEN;
    for (codes, packed) in codes.chunks_exact_mut(2 * len).zip(packed.chunks_exact(len)) {
        let bytes = S::u8s::from_slice(simd, packed);
        let (low, high) = (bytes & 0xF).interleave(bytes >> 4);
        low.store_slice(&mut codes[..len]);
        high.store_slice(&mut codes[len..]);
    }
    codes.len() / (2 * len) * (2 * len)
}

/// Closes the gaps within each group of eight codes in three doubling steps, which leaves
/// `width` bytes in each 64-bit lane, then moves those bytes together.
#[inline(always)]
fn pack_groups<S: Simd>(simd: S, width: u32, codes: &[u8], packed: &mut [u8]) -> usize {
    let (len, group_bytes) = (S::u8s::LEN, width as usize);
    let gather = u8x16::from_fn(
        simd,
        |i| if i < group_bytes { i } else { (i + 8 - group_bytes) % 16 } as u8,
    );
    let gather = S::u8s::block_splat(gather);
    let mut done = 0;
    // Each store is 16 bytes wide, and the next one overwrites its excess.
    while done + len <= codes.len() && (done + len) / 8 * group_bytes + 16 <= packed.len() {
        let twos: S::u16s = S::u8s::from_slice(simd, &codes[done..][..len]).bitcast();
        let fours: S::u32s = (twos & 0xFF | twos >> 8 << width).bitcast();
        let eights: S::u64s = (fours & 0xFFFF | fours >> 16 << (2 * width)).bitcast();
        let groups = (eights & 0xFFFF_FFFF | eights >> 32 << (4 * width)).to_bytes();
        for block in groups.swizzle_dyn_within_blocks(gather).as_slice().chunks_exact(16) {
            packed[done / 8 * group_bytes..][..16].copy_from_slice(block);
            done += 16;
        }
    }
    done
}

/// The steps of [`pack_groups`], backwards.
#[inline(always)]
fn unpack_groups<S: Simd>(simd: S, width: u32, packed: &[u8], codes: &mut [u8]) -> usize {
    let (len, group_bytes) = (S::u8s::LEN, width as usize);
    let spread = u8x16::from_fn(simd, |i| (i / 8 * group_bytes + i % 8) as u8);
    let spread = S::u8s::block_splat(spread);
    let (one, two, four) =
        (low_mask(width) as u16, low_mask(2 * width) as u32, low_mask(4 * width));
    let mut done = 0;
    while done + len <= codes.len() && (done + len) / 8 * group_bytes + 16 <= packed.len() {
        let mut blocks = S::u8s::splat(simd, 0);
        for (i, block) in blocks.as_mut_slice().chunks_exact_mut(16).enumerate() {
            block.copy_from_slice(&packed[(done / 8 + 2 * i) * group_bytes..][..16]);
        }
        let eights: S::u64s = blocks.swizzle_dyn_within_blocks(spread).bitcast();
        let fours: S::u32s = (eights & four | (eights >> (4 * width) & four) << 32).bitcast();
        let twos: S::u16s = (fours & two | fours >> (2 * width) << 16).bitcast();
        (twos & one | twos >> width << 8).to_bytes().store_slice(&mut codes[done..][..len]);
        done += len;
    }
    done
}
