//! The benchmark's Rust contenders behind a C interface, so that they take turns with the Python
//! ones on the same buffers.

mod blocks;
mod calls;
mod gguf;
mod limit;
mod loops;
mod operators;
mod ours;
mod products;

use std::ffi::{CStr, c_char};
use std::hint::black_box;
use std::slice;

use rayon::prelude::*;

/// The buffers of one call, and the number of elements.
struct Work<'a> {
    source: &'a [u8],
    target: &'a mut [u8],
    scales: &'a mut [u8],
    count: usize,
}

type Contender = Box<dyn Fn(&mut Work<'_>)>;

/// The contender that a list of words names.
fn contender(words: &[&str]) -> Option<Contender> {
    match *words {
        ["limit", threads, stores, fetches] => {
            let (threads, streaming) = (threads.parse::<usize>().ok()?, stores == "streaming");
            let fetch = match fetches {
                "prefetching" => limit::Fetch::InOrder,
                "two-streams" => limit::Fetch::TwoStreams,
                _ => limit::Fetch::Never,
            };
            Some(Box::new(move |Work { source, target, .. }| match threads {
                1 => limit::copy(source, target, streaming, fetch),
                _ => (source.par_chunks(source.len() / threads))
                    .zip(target.par_chunks_mut(target.len() / threads))
                    .for_each(|(source, target)| limit::copy(source, target, streaming, fetch)),
            }))
        }
        ["loop", library, from, to] => loops::each(library, from, to),
        ["calls", library, from, to, length] => {
            calls::contender(library, from, to, length.parse().ok()?)
        }
        ["operator", library, operator, name] => operators::contender(library, operator, name),
        ["gguf", verb, name] => gguf::contender(verb, name),
        ["product", weights] => products::contender(weights),
        ["quantize" | "dequantize", ..] => blocks::contender(words),
        _ => ours::contender(words),
    }
}

/// Runs the contender of this name `repeats` times. Returns whether there is one.
///
/// # Safety
///
/// `name` is a C string. `addresses` and `lengths` describe three valid buffers that do not
/// overlap: the source, the target and the scales.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run(
    name: *const c_char,
    addresses: &[*mut u8; 3],
    lengths: &[usize; 3],
    count: usize,
    repeats: usize,
) -> bool {
    // SAFETY: the caller promises all of this.
    let (name, [source, target, scales]) = unsafe {
        (
            CStr::from_ptr(name),
            [0, 1, 2].map(|i| slice::from_raw_parts_mut(addresses[i], lengths[i])),
        )
    };
    let Some(contender) = contender(&name.to_string_lossy().split(' ').collect::<Vec<_>>()) else {
        return false;
    };
    let mut work = Work { source, target, scales, count };
    (0..repeats).for_each(|_| contender(black_box(&mut work)));
    true
}
