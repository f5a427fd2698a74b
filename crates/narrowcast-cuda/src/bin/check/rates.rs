//! Times kernels beside a device-to-device copy. Rates count the bytes read and written.

use std::time::Instant;

use cudarc::driver::result;
use narrowcast::{Cast, Converter, Element};
use narrowcast_cuda::Gpu;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::device::{self, Prepared};
use crate::inputs::{self, WIDE};
use crate::workloads::{self, LARGEST, ROW_LENGTH, Workload};
use crate::{Outcome, failure};

struct Clock<'a> {
    gpu: &'a Gpu,
    count: usize,
    repeats: u32,
    /// In bytes a second.
    copy_rate: f64,
}

impl Clock<'_> {
    /// The best of three timings, after one call that warms up.
    fn seconds(&self, mut call: impl FnMut() -> Outcome) -> Outcome<f64> {
        call()?;
        let mut best = f64::INFINITY;
        for _ in 0..self.repeats.min(3) {
            self.gpu.synchronize()?;
            let start = Instant::now();
            (0..self.repeats).try_for_each(|_| call())?;
            self.gpu.synchronize()?;
            best = best.min(start.elapsed().as_secs_f64() / f64::from(self.repeats));
        }
        Ok(best)
    }

    fn row(&self, name: &str, job: &Prepared<'_>) -> Outcome {
        let seconds = self.seconds(|| Ok(job.launch()?))?;
        let elements = self.count as f64 / seconds;
        let bytes = job.bytes() as f64 / seconds;
        println!(
            "{name:<52} {:>8.1} {:>8.0} {:>7.0}%",
            elements / 1e9,
            bytes / 1e9,
            100.0 * bytes / self.copy_rate
        );
        Ok(())
    }
}

/// The most used kernels. Every byte that they write is checked too.
pub(crate) fn headline(gpu: &Gpu, quick: bool) -> Vec<String> {
    failure("headline", run(gpu, quick, workloads::headline, true)).into_iter().collect()
}

pub(crate) fn all(gpu: &Gpu, quick: bool) -> Vec<String> {
    failure("rates", run(gpu, quick, workloads::all, false)).into_iter().collect()
}

fn run(gpu: &Gpu, quick: bool, workloads: fn(Element) -> Vec<Workload>, check: bool) -> Outcome {
    let (count, repeats) = if quick { (ROW_LENGTH, 1) } else { (256 << 20, 10) };
    let mut jobs = Vec::new();
    for wide in WIDE {
        for workload in workloads(wide) {
            jobs.extend(workload.jobs(wide, count)?);
        }
    }
    jobs.par_iter().try_for_each(|(_, job)| gpu.prepare(job))?;

    let values = normal_values(count);
    let original = gpu.upload(&values)?;
    let copy = gpu.zeros(original.bytes())?;
    let mut clock = Clock { gpu, count, repeats, copy_rate: 0.0 };
    let copy_once = || {
        // SAFETY: the buffers are separate and have this length, and freeing one waits for the copy.
        Ok(unsafe { result::memcpy_dtod_sync(copy.address(), original.address(), copy.bytes()) }?)
    };
    let seconds = device::in_context(gpu, || clock.seconds(copy_once))?;
    clock.copy_rate = (2 * copy.bytes()) as f64 / seconds;
    println!("{count} elements; a copy moves {:.0} GB/s", clock.copy_rate / 1e9);
    println!("{:<52} {:>8} {:>8} {:>8}", "", "10^9/s", "GB/s", "of copy");

    let mut outcome = Ok(());
    for wide in WIDE {
        let to_wide = Converter::between(Element::F32, wide, Cast::new());
        let bytes = inputs::convert(to_wide, bytemuck::cast_slice(&values), count);
        let source = gpu.upload(&bytes)?;
        for workload in workloads(wide) {
            let mut jobs = workload.jobs(wide, count)?.into_iter();
            let (name, job) = jobs.next().expect("a workload has a job");
            let scales = gpu.zeros(job.scale_bytes())?;
            // SAFETY: the job has `count` elements, and as many scales as the buffer.
            let there = unsafe { Prepared::new(gpu, job, &source, &scales) }?;
            clock.row(&name, &there)?;
            let mut back = None;
            if let Some((name, job)) = jobs.next() {
                // SAFETY: this job reads what the first one wrote.
                let job = unsafe { Prepared::new(gpu, job, &there.target, &scales) }?;
                clock.row(&name, back.insert(job))?;
            }
            if check {
                let expected = workload.on_the_cpu(wide, &bytes)?;
                let compare = |what, buffer, expected| {
                    device::compare(&format!("{what} of {name}"), buffer, expected)
                };
                outcome = outcome
                    .and(compare("target", &there.target, &expected.target))
                    .and(compare("scales", &scales, &expected.scales));
                if let Some(back) = &back {
                    outcome = outcome.and(compare("way back", &back.target, &expected.taken_back));
                }
            }
        }
    }
    outcome
}

/// Twelve uniform values sum to nearly N(0, 1), and never pass `LARGEST`.
fn normal_values(count: usize) -> Vec<f32> {
    let mut rng = SmallRng::seed_from_u64(0);
    let sample = |_| (0..12).map(|_| rng.random::<f32>()).sum::<f32>() - LARGEST;
    let normal: Vec<f32> = (0..count.min(1 << 20)).map(sample).collect();
    normal.repeat(count / normal.len())
}
