//! Times kernels beside a device-to-device copy. Rates count the bytes read and written.

use std::time::Instant;

use narrowcast::{Cast, Converter, Element, Quantizer, Rounding, ScaleRule, TensorScale};
use narrowcast_cuda::{Error, Gpu, Job};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::device::Prepared;
use crate::inputs::{self, WIDE};
use crate::{Outcome, blocks, failure};

const ROW_LENGTH: usize = 4096;
const LARGEST: f32 = 6.0;

struct Clock<'a> {
    gpu: &'a Gpu,
    count: usize,
    repeats: u32,
    /// In bytes a second.
    copy_rate: f64,
}

impl Clock<'_> {
    /// The best of three timings, after one call that compiles.
    fn seconds(&self, mut call: impl FnMut() -> Result<(), Error>) -> Result<f64, Error> {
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
        let seconds = self.seconds(|| job.launch())?;
        let (elements, bytes) = (self.count as f64 / seconds, job.bytes() as f64 / seconds);
        println!(
            "{name:<52} {:>8.1} {:>8.0} {:>7.0}%",
            elements / 1e9,
            bytes / 1e9,
            100.0 * bytes / self.copy_rate
        );
        Ok(())
    }
}

pub(crate) fn print(gpu: &Gpu, quick: bool) -> Vec<String> {
    let (count, repeats) = if quick { (ROW_LENGTH, 1) } else { (256 << 20, 10) };
    failure("rates", run(Clock { gpu, count, repeats, copy_rate: 0.0 })).into_iter().collect()
}

fn run(mut clock: Clock<'_>) -> Outcome {
    let Clock { gpu, count, .. } = clock;
    // Twelve uniform values sum to nearly N(0, 1), and never pass `LARGEST`.
    let mut rng = SmallRng::seed_from_u64(0);
    let normal = (0..count.min(1 << 20))
        .map(|_| (0..12).map(|_| rng.random::<f32>()).sum::<f32>() - LARGEST);
    let normal: Vec<f32> = normal.collect();
    let values = normal.repeat(count / normal.len());

    let (original, mut copy) = (gpu.upload(&values)?, gpu.zeros(4 * count)?);
    clock.copy_rate = (8 * count) as f64 / clock.seconds(|| copy.copy_from(&original))?;
    println!("{count} elements; a copy moves {:.0} GB/s", clock.copy_rate / 1e9);
    println!("{:<52} {:>8} {:>8} {:>8}", "", "10^9/s", "GB/s", "of copy");

    // No job has as many scales as that spare buffer has bytes.
    let scales = &copy;
    for wide in WIDE {
        let to_wide = Converter::between(Element::F32, wide, Cast::new());
        let source = gpu.upload(&inputs::convert(to_wide, bytemuck::cast_slice(&values), count))?;
        // Times a job from the wide values, and then any job that takes its result back.
        let there_and_back = |name: String, there: Job, back: Option<(String, Job)>| -> Outcome {
            // SAFETY: each job has `count` elements, and `back` reads what `there` writes.
            let there = unsafe { Prepared::new(gpu, there, &source, scales) }?;
            clock.row(&name, &there)?;
            let Some((name, back)) = back else { return Ok(()) };
            // SAFETY: as above.
            clock.row(&name, &unsafe { Prepared::new(gpu, back, &there.target, scales) }?)
        };
        for to in inputs::formats().filter(|&to| to != wide) {
            let job = |from, to, cast| {
                Job::convert(
                    &Converter::between(from, to, cast).packed_source(true).packed_target(true),
                    count,
                )
            };
            let back = (format!("{to} → {wide}"), job(to, wide, Cast::new())?);
            there_and_back(format!("{wide} → {to}"), job(wide, to, Cast::new())?, Some(back))?;
            if [Element::BF16, Element::F8E4M3FN, Element::F4E2M1FN].contains(&to) {
                for mode in inputs::modes().filter(|&mode| mode != Rounding::TiesToEven) {
                    there_and_back(
                        format!("{wide} → {to}, {mode}"),
                        job(wide, to, Cast::new().rounding(mode))?,
                        None,
                    )?;
                }
            }
        }
        for scheme in blocks::schemes() {
            let quantizer = Quantizer::new(scheme).largest_magnitude(LARGEST);
            let tensor_scale =
                scheme.has_tensor_scale().then(|| TensorScale::multiplier_for(LARGEST));
            let back = Job::dequantize(scheme.layout(count, ROW_LENGTH)?, tensor_scale, wide)?;
            let job = |quantizer| Job::quantize(&quantizer, wide, count, ROW_LENGTH);
            there_and_back(
                format!("{wide} → {scheme}"),
                job(quantizer)?,
                Some((format!("{scheme} → {wide}"), back)),
            )?;
            there_and_back(
                format!("{wide} → {scheme}, search"),
                job(quantizer.scale_rule(ScaleRule::Search))?,
                None,
            )?;
        }
    }
    Ok(())
}
