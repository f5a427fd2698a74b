//! NVFP4 with a tensor scale that never leaves the device.

use std::ffi::c_void;
use std::ptr;

use bytemuck::cast_slice;
use narrowcast::{Element, Quantizer, Scheme, TensorScale};
use narrowcast_cuda::{Addresses, Buffer, Gpu, Job};
use rand::SeedableRng;
use rand::rngs::SmallRng;

use crate::{Outcome, device, failure, inputs};

/// One kind of tensor scale: on the CPU, as a job, and as an address.
pub(crate) struct Kind {
    on_the_cpu: fn(f32) -> TensorScale,
    job: fn() -> Job,
    address: fn(Addresses, u64) -> Addresses,
}

pub(crate) const KINDS: [Kind; 2] = [
    Kind {
        on_the_cpu: TensorScale::multiplier_for,
        job: Job::tensor_multiplier,
        address: Addresses::tensor_multiplier,
    },
    Kind {
        on_the_cpu: TensorScale::divisor_for,
        job: Job::tensor_divisor,
        address: Addresses::tensor_divisor,
    },
];

/// Finds the largest magnitude and the tensor scale, quantizes, and dequantizes.
pub(crate) struct RoundTrip<'a> {
    gpu: &'a Gpu,
    kind: &'a Kind,
    values: &'a [f32],
    row_length: usize,
    steps: [(Job, Addresses); 4],
    /// The source, its largest magnitude, the tensor scale, the elements, the scales and the result.
    buffers: [Buffer<'a>; 6],
}

impl<'a> RoundTrip<'a> {
    pub(crate) fn new(
        gpu: &'a Gpu,
        kind: &'a Kind,
        values: &'a [f32],
        row_length: usize,
    ) -> Outcome<Self> {
        let (count, scheme) = (values.len(), Scheme::NVFP4);
        let layout = scheme.layout(count, row_length)?;
        let buffers = [
            gpu.upload(values)?,
            gpu.zeros(4)?,
            gpu.zeros(4)?,
            gpu.zeros(layout.element_bytes())?,
            gpu.zeros(layout.scale_bytes())?,
            gpu.zeros(4 * count)?,
        ];
        let [source, largest, tensor_scale, elements, scales, result] =
            buffers.each_ref().map(Buffer::address);
        let scaled =
            |from, to| (kind.address)(Addresses::new(from, to).scales(scales), tensor_scale);
        let steps = [
            (Job::largest_magnitude(Element::F32, count)?, Addresses::new(source, largest)),
            ((kind.job)(), Addresses::new(largest, tensor_scale)),
            (
                Job::quantize(&Quantizer::new(scheme), Element::F32, count, row_length)?,
                scaled(source, elements),
            ),
            (Job::dequantize(layout, None, Element::F32)?, scaled(elements, result)),
        ];
        Ok(Self { gpu, kind, values, row_length, steps, buffers })
    }

    /// # Safety
    ///
    /// `stream` is null or a live stream of the device, and no graph of it runs once this is dropped.
    pub(crate) unsafe fn launch(&self, stream: *mut c_void) -> Outcome {
        for (job, addresses) in &self.steps {
            // SAFETY: the buffers are separate and have the jobs' lengths, and their drop waits.
            unsafe { self.gpu.launch(job, *addresses, stream) }?;
        }
        Ok(())
    }

    pub(crate) fn compare(&self) -> Outcome {
        let [_, _, tensor_scale, elements, scales, result] = &self.buffers;
        if !self.values.iter().all(|value| value.is_finite()) {
            device::compare("tensor scale", tensor_scale, &f32::NAN.to_le_bytes())?;
            device::compare("elements", elements, &vec![0; elements.bytes()])?;
            device::compare("scales", scales, &vec![0x7F; scales.bytes()])?;
            return device::compare(
                "result",
                result,
                cast_slice(&vec![f32::NAN; self.values.len()]),
            );
        }
        let largest = self.values.iter().map(|value| value.abs()).fold(0.0, f32::max);
        let scale = (self.kind.on_the_cpu)(largest);
        let expected = Quantizer::new(Scheme::NVFP4)
            .tensor_scale(scale)
            .quantize(self.values, self.row_length)?;
        device::compare("tensor scale", tensor_scale, &scale.value().to_le_bytes())?;
        device::compare("elements", elements, expected.elements())?;
        device::compare("scales", scales, expected.scales())?;
        device::compare("result", result, cast_slice(&expected.dequantize::<f32>()))
    }
}

pub(crate) fn all(gpu: &Gpu, _: bool) -> Vec<String> {
    let rng = &mut SmallRng::seed_from_u64(0);
    let mut tensors: Vec<_> = (0..40).map(|_| inputs::values(48, rng)).collect();
    // More than the largest magnitude's block of threads takes.
    tensors.push(inputs::values(48 * 1500, rng));
    for last in [0.0, 1e-44, f32::NAN, f32::NEG_INFINITY] {
        tensors.push([vec![0.0; 47], vec![last]].concat());
    }
    let mut failures = Vec::new();
    for (k, kind) in KINDS.iter().enumerate() {
        for (i, values) in tensors.iter().enumerate() {
            for row_length in [48, 24] {
                let check = || {
                    let trip = RoundTrip::new(gpu, kind, values, row_length)?;
                    // SAFETY: that is the default stream.
                    unsafe { trip.launch(ptr::null_mut()) }?;
                    trip.compare()
                };
                let case = format_args!("kind {k}, tensor {i}, rows of {row_length}");
                failures.extend(failure(case, check()));
            }
        }
    }
    failures
}
