//! Times contenders in turns, on the same data and into the same touched output.

use std::hint::black_box;
use std::time::Instant;

use bytemuck::{cast_slice, cast_slice_mut};
use narrowcast::{Cast, Converter, Element};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;

use crate::limit;

const SIZES: [(usize, &str); 2] = [(16 << 10, "16 Ki"), (64 << 20, "64 Mi")];
const LARGEST: usize = SIZES[1].0;
const ROUNDS: usize = 11;
/// Small sizes repeat until they have converted this many elements.
const ELEMENTS_PER_TIMING: usize = 4 << 20;

/// The limit is the best of these: with or without streaming stores, and prefetching.
const LIMITS: [[bool; 2]; 4] = [[false, false], [false, true], [true, false], [true, true]];

type Run = dyn Fn(&[u8], &mut [u8], usize);

pub(crate) struct Contender {
    name: &'static str,
    run: Box<Run>,
}

impl Contender {
    pub(crate) fn new(name: &'static str, run: impl Fn(&[u8], &mut [u8], usize) + 'static) -> Self {
        Self { name, run: Box::new(run) }
    }
}

pub(crate) struct Track {
    filters: Vec<String>,
    normal: Vec<f32>,
    source: Vec<u64>,
    target: Vec<u64>,
}

impl Track {
    pub(crate) fn new(filters: Vec<String>) -> Self {
        println!("10^9 elements a second on one thread, best of {ROUNDS}, N(0, 1) data\n");
        println!(
            "{:<44} {:>5} {:>10} {:>6} {:>8}  other crates",
            "", "size", "narrowcast", "limit", "of limit"
        );
        let normal = SmallRng::seed_from_u64(0).sample_iter(StandardNormal).take(LARGEST).collect();
        Self { filters, normal, source: vec![1; LARGEST + 8], target: vec![1; LARGEST + 8] }
    }

    pub(crate) fn race(
        &mut self,
        name: &str,
        [from, to]: [Element; 2],
        packed: bool,
        ours: Contender,
        peers: Vec<Contender>,
    ) {
        if !self.filters.is_empty()
            && !self.filters.iter().any(|text| format!("{name}$").contains(text))
        {
            return;
        }
        let converter =
            |from, to| Converter::new(from, to, Cast::new()).unwrap().packed_target(packed);
        let (prepare, measured) = (converter(Element::F32, from), converter(from, to));
        let mut contenders = vec![ours];
        contenders.extend(LIMITS.map(|[streaming, prefetching]| {
            Contender::new("limit", move |source, target, _| {
                limit::copy(source, target, streaming, prefetching)
            })
        }));
        contenders.extend(peers);

        for (count, size) in SIZES {
            let source = aligned(&mut self.source, prepare.target_bytes(count).unwrap());
            let target = aligned(&mut self.target, measured.target_bytes(count).unwrap());
            prepare.convert(cast_slice(&self.normal[..count]), source, count).unwrap();

            let mut rates = vec![0.0_f64; contenders.len()];
            let repeats = ELEMENTS_PER_TIMING.div_ceil(count);
            for _ in 0..ROUNDS {
                for (contender, rate) in contenders.iter().zip(&mut rates) {
                    let start = Instant::now();
                    (0..repeats)
                        .for_each(|_| (contender.run)(black_box(source), black_box(target), count));
                    *rate =
                        rate.max((repeats * count) as f64 / start.elapsed().as_secs_f64() / 1e9);
                }
            }

            let (rate, limit) =
                (rates[0], rates[1..=LIMITS.len()].iter().copied().fold(0.0, f64::max));
            print!("{name:<44} {size:>5} {rate:>10.2} {limit:>6.2} {:>7.0}%", 100.0 * rate / limit);
            (contenders[0].run)(source, target, count);
            let our_output = target.to_vec();
            for (peer, peer_rate) in contenders.iter().zip(&rates).skip(1 + LIMITS.len()) {
                (peer.run)(source, target, count);
                let note = if *target == *our_output { "" } else { ", other results" };
                print!("  {} {peer_rate:.2} ({:.1}×{note})", peer.name, rate / peer_rate);
            }
            println!();
        }
    }
}

/// Starts at a cache line, for every contender alike.
fn aligned(buffer: &mut [u64], length: usize) -> &mut [u8] {
    let bytes: &mut [u8] = cast_slice_mut(buffer);
    let start = bytes.as_ptr().align_offset(64);
    &mut bytes[start..][..length]
}
