//! Runs a job on copies of host bytes.

use std::ptr;

use cudarc::driver::{result, sys};
use narrowcast_cuda::{Addresses, Buffer, Error, Gpu, Job};

use crate::Outcome;

const GUARD: u8 = 0xA5;

/// Lets `work` call the driver itself, in the context that the `Gpu` has: the primary one of device 0.
pub(crate) fn in_context<T>(_: &Gpu, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let device = result::device::get(0)?;
    // SAFETY: the driver gave this device, and its context is retained for as long as it is pushed.
    unsafe { sys::cuCtxPushCurrent_v2(result::primary_ctx::retain(device)?) }.result()?;
    let outcome = work();
    // SAFETY: this undoes those two calls.
    unsafe {
        sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()).result()?;
        result::primary_ctx::release(device)?;
    }
    outcome
}

/// Runs `job` on the `given` source, target and scales, and compares all three with `expected`.
///
/// The buffers start `offsets` past an aligned address. As many guard bytes lie after each as before,
/// so one without an offset ends where its allocation does, which a sanitizer can watch.
pub(crate) fn check(
    gpu: &Gpu,
    job: &Job,
    given: [Option<&[u8]>; 3],
    expected: [&[u8]; 3],
    offsets: [usize; 3],
) -> Outcome {
    assert_eq!(
        expected.map(<[u8]>::len),
        [job.source_bytes(), job.target_bytes(), job.scale_bytes()]
    );
    let guarded = |i: usize, bytes: &[u8]| {
        [&vec![GUARD; offsets[i]], bytes, &vec![GUARD; offsets[i]]].concat()
    };
    let mut buffers = Vec::new();
    for i in 0..3 {
        buffers.push(gpu.upload(&guarded(i, given[i].unwrap_or(&vec![GUARD; expected[i].len()])))?);
    }
    let [source, target, scales] = [0, 1, 2].map(|i| buffers[i].address() + offsets[i] as u64);
    // SAFETY: the buffers are separate, have the job's lengths, and outlive the downloads.
    unsafe { gpu.launch(job, Addresses::new(source, target).scales(scales), ptr::null_mut()) }?;
    for (i, name) in ["source", "target", "scales"].into_iter().enumerate() {
        compare(name, &buffers[i], &guarded(i, expected[i]))?;
    }
    Ok(())
}

pub(crate) fn compare(name: &str, buffer: &Buffer<'_>, expected: &[u8]) -> Outcome {
    let mut actual = vec![0_u8; expected.len()];
    buffer.download(&mut actual)?;
    if actual == expected {
        return Ok(());
    }
    let i = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    Err(format!("byte {i} of the {name} is {:#04x}, not {:#04x}", actual[i], expected[i]).into())
}

/// Buffers for the whole of a job.
pub(crate) struct Prepared<'a> {
    gpu: &'a Gpu,
    job: Job,
    source: &'a Buffer<'a>,
    pub target: Buffer<'a>,
    scales: &'a Buffer<'a>,
}

impl<'a> Prepared<'a> {
    /// # Safety
    ///
    /// `source` and `scales` are two buffers of at least the job's lengths.
    pub(crate) unsafe fn new(
        gpu: &'a Gpu,
        job: Job,
        source: &'a Buffer<'a>,
        scales: &'a Buffer<'a>,
    ) -> Result<Self, Error> {
        Ok(Self { gpu, target: gpu.zeros(job.target_bytes())?, job, source, scales })
    }

    pub(crate) fn bytes(&self) -> usize {
        self.job.source_bytes() + self.job.target_bytes() + self.job.scale_bytes()
    }

    pub(crate) fn launch(&self) -> Result<(), Error> {
        let addresses = Addresses::new(self.source.address(), self.target.address())
            .scales(self.scales.address());
        // SAFETY: `new` was promised the lengths, and freeing a buffer waits for the job.
        unsafe { self.gpu.launch(&self.job, addresses, ptr::null_mut()) }
    }
}
