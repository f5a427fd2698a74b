//! The kernels that convert.

use narrowcast::{Cast, Converter, Element, F6E2M3FN, Format, Overflow, Specials};
use narrowcast_cuda::{Addresses, Gpu, Job};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;

use crate::device::{self, Prepared};
use crate::inputs::{self, WIDE, convert};
use crate::{Outcome, failure};

fn pairs() -> Vec<(Element, Element)> {
    let integers = [Element::int(4), Element::int(8)];
    let common = inputs::formats().chain(integers.map(Result::unwrap));
    let mut pairs: Vec<_> = common.flat_map(|element| WIDE.map(|wide| (wide, element))).collect();
    // Rarer shapes share all their code with those, so one wide type is enough.
    let custom = [
        Format::new(2, 2, 1, Specials::None),
        Format::new(5, 6, -3, Specials::NanNegativeZero),
        Format::unsigned(7, 12, 130, Specials::Ieee),
        Format::powers_of_two(4, 7),
        Format::new(1, 1, 1, Specials::None),
        Format::new(6, 5, 40, Specials::NanAllOnes),
        Format::new(8, 3, 127, Specials::Ieee),
    ];
    let integers =
        [Element::int(1), Element::uint(2), Element::int(3), Element::uint(7), Element::int(16)];
    let rare = custom.map(|format| format.map(Element::float)).into_iter().chain(integers);
    pairs.extend(rare.map(|element| (Element::F32, element.unwrap())));
    pairs.extend([(Element::F32, Element::F32), (Element::F8E4M3FN, Element::F4E2M1FN)]);
    pairs.extend(pairs.clone().into_iter().map(|(from, to)| (to, from)));
    pairs
}

fn strides(converter: &Converter) -> [u32; 2] {
    [converter.source_stride_bits(), converter.target_stride_bits()]
}

/// Every pair in every mode, packed and not, on edge cases, at odd lengths and offsets.
pub(crate) fn edges(gpu: &Gpu, _: bool) -> Vec<String> {
    let mut converters = Vec::new();
    for (from, to) in pairs() {
        for converter in inputs::casts().map(|cast| Converter::between(from, to, cast)) {
            let packed = converter.packed_source(true).packed_target(true);
            converters.push(converter);
            converters.extend((strides(&packed) != strides(&converter)).then_some(packed));
        }
    }
    let check = |(seed, converter): (usize, Converter)| {
        let (from, to, strides) = (converter.source(), converter.target(), strides(&converter));
        let case = format_args!("{from} to {to}, {strides:?} bits apart, {:?}", converter.cast());
        failure(case, check_edges(gpu, converter, &mut SmallRng::seed_from_u64(seed as u64)))
    };
    let mut failures: Vec<_> = converters.into_par_iter().enumerate().filter_map(check).collect();
    failures.extend(failure("slices", check_slices(gpu)));
    failures
}

fn check_edges(gpu: &Gpu, converter: Converter, rng: &mut SmallRng) -> Outcome {
    // More than the elements of one block of threads.
    const MOST: usize = 9000;
    let (from, to) = (converter.source(), converter.target());
    let mut source = inputs::codes(from, to, MOST, rng);
    if converter.source_stride_bits() != 8 * from.bytes() as u32 {
        source =
            convert(Converter::between(from, from, Cast::new()).packed_target(true), &source, MOST);
    }
    for (count, offsets) in [
        (rng.random_range(8200..MOST), [0; 3]),
        (rng.random_range(0..70), [0; 3]),
        (rng.random_range(0..1500), [rng.random_range(0..17), rng.random_range(1..17), 0]),
    ] {
        let (job, expected) =
            (Job::convert(&converter, count)?, convert(converter, &source, count));
        let source = &source[..job.source_bytes()];
        device::check(gpu, &job, [Some(source), None, None], [source, &expected, &[]], offsets)?;
    }
    Ok(())
}

fn check_slices(gpu: &Gpu) -> Outcome {
    let mut codes = [F6E2M3FN::default(); 3];
    gpu.convert(&[0.3_f32, -100.0, 2.125], &mut codes, Cast::new())?;
    gpu.convert::<f32, F6E2M3FN>(&[], &mut [], Cast::new())?;
    let refused = gpu.convert(&[1.0_f32], &mut [0_i8; 2], Cast::new()).is_err();
    let (buffer, job) = (gpu.zeros(16)?, Job::largest_magnitude(Element::F32, 1)?);
    let misaligned = Addresses::new(buffer.address(), buffer.address() + 9);
    // SAFETY: the source and the target are separate parts of the buffer.
    let refused = refused && unsafe { gpu.launch(&job, misaligned, std::ptr::null_mut()) }.is_err();
    if codes.map(F6E2M3FN::to_f32) == [0.25, -7.5, 2.0] && refused {
        Ok(())
    } else {
        Err(format!("{codes:?}").into())
    }
}

/// All 2^32 inputs to every format, ties to even, under both policies.
pub(crate) fn every_f32(gpu: &Gpu, quick: bool) -> Vec<String> {
    let (count, stride, chunks) = if quick { (1 << 16, 65_537, 1) } else { (1_u32 << 24, 1, 256) };
    let check_chunk = |chunk: u32| -> Outcome {
        let bits: Vec<u32> = (0..count).map(|i| chunk * count + i * stride).collect();
        let (source, none) = (gpu.upload(&bits)?, gpu.zeros(0)?);
        for (to, &policy) in
            inputs::formats().flat_map(|to| Overflow::ALL.iter().map(move |policy| (to, policy)))
        {
            let converter = Converter::between(Element::F32, to, Cast::new().overflow(policy));
            // SAFETY: the source has the job's count, and there are no scales.
            let job = unsafe {
                Prepared::new(gpu, Job::convert(&converter, bits.len())?, &source, &none)
            }?;
            job.launch()?;
            let expected = convert(converter, bytemuck::cast_slice(&bits), bits.len());
            device::compare(&format!("{to} under {policy}"), &job.target, &expected)?;
        }
        Ok(())
    };
    // A few chunks at a time bound the memory, and the CPU's side of each runs on all threads.
    let chunks: Vec<u32> = (0..chunks).collect();
    let check =
        |&chunk: &u32| failure(format_args!("from {:#010x}", chunk * count), check_chunk(chunk));
    chunks
        .chunks(8)
        .flat_map(|some| some.par_iter().filter_map(check).collect::<Vec<_>>())
        .collect()
}
