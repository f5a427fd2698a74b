//! Where a job's buffers lie on the device.

use crate::Job;
use crate::error::{Error, Result};
use crate::job::Arguments;

/// The device addresses of a [`Job`]'s buffers. Any alignment works unless the job says otherwise,
/// and 16 bytes is fastest.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// The source, the target and the scales.
    buffers: [u64; 3],
    tensor_scale: Option<DeviceTensorScale>,
}

#[derive(Clone, Copy, Debug)]
struct DeviceTensorScale {
    address: u64,
    divides: bool,
}

impl Addresses {
    /// What is read, and what is written.
    pub const fn new(source: u64, target: u64) -> Self {
        Self { buffers: [source, target, 0], tensor_scale: None }
    }

    /// The scales of a block format.
    #[must_use]
    pub const fn scales(mut self, scales: u64) -> Self {
        self.buffers[2] = scales;
        self
    }

    /// An aligned `f32` that is NVFP4's [`TensorScale::Multiplier`](narrowcast::TensorScale), for a
    /// job that was given no tensor scale. [`Job::tensor_multiplier`] can write it.
    #[must_use]
    pub const fn tensor_multiplier(self, address: u64) -> Self {
        Self { tensor_scale: Some(DeviceTensorScale { address, divides: false }), ..self }
    }

    /// As [`tensor_multiplier`](Self::tensor_multiplier), for a divisor.
    #[must_use]
    pub const fn tensor_divisor(self, address: u64) -> Self {
        Self { tensor_scale: Some(DeviceTensorScale { address, divides: true }), ..self }
    }

    /// The job's arguments, with these addresses. A null or misaligned access would end the context.
    pub(crate) fn arguments(self, job: &Job) -> Result<Arguments> {
        for (i, name) in ["source", "target", "scales"].into_iter().enumerate() {
            if job.lengths[i] > 0 {
                check(name, self.buffers[i], job.alignments[i])?;
            }
        }
        let mut arguments = job.arguments;
        [arguments.source, arguments.target, arguments.scales] = self.buffers;
        match (self.tensor_scale, job.lacks_tensor_scale) {
            (Some(scale), true) => {
                check("tensor scale", scale.address, align_of::<f32>())?;
                arguments.tensor_scale_address = scale.address;
                arguments.divides = scale.divides.into();
            }
            (None, true) => {
                return Err(Error::new(
                    "on the GPU, nvfp4 must be given its tensor scale: to the job, or as an address",
                ));
            }
            (Some(_), false) => {
                return Err(Error::new(
                    "only an nvfp4 job that was given no tensor scale takes the address of one",
                ));
            }
            (None, false) => {}
        }
        Ok(arguments)
    }
}

fn check(name: &str, address: u64, alignment: usize) -> Result<()> {
    if address == 0 {
        return Err(Error::new(format_args!("the job needs an address for the {name}")));
    }
    if !address.is_multiple_of(alignment as u64) {
        return Err(Error::new(format_args!(
            "the address of the {name} must be a multiple of {alignment}"
        )));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use narrowcast::{Element, Quantizer, Scheme};

    use super::*;

    #[test]
    fn addresses_that_do_not_suit_the_job_are_refused() {
        let job = |quantizer| Job::quantize(&quantizer, Element::F32, 32, 32).unwrap();
        let (nvfp4, all) = (Quantizer::new(Scheme::NVFP4), Addresses::new(1, 2).scales(3));
        for (job, addresses, message) in [
            (job(nvfp4), all, "must be given its tensor scale"),
            (job(nvfp4), all.tensor_divisor(0), "an address for the tensor scale"),
            (job(nvfp4), all.tensor_multiplier(6), "tensor scale must be a multiple of 4"),
            (job(nvfp4), all.scales(0).tensor_multiplier(4), "an address for the scales"),
            (job(nvfp4.largest_magnitude(1.0)), all.tensor_multiplier(4), "given no tensor scale"),
            (job(Quantizer::new(Scheme::MXFP4)), all.tensor_multiplier(4), "only an nvfp4 job"),
            (Job::tensor_multiplier(), Addresses::new(2, 4), "source must be a multiple of 4"),
            (Job::tensor_divisor(), Addresses::new(4, 2), "target must be a multiple of 4"),
        ] {
            let error = addresses.arguments(&job).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
