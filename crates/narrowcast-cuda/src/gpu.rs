//! One device: its context, its compiled kernels, and launches.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{DriverError, result, sys};

use crate::error::{Error, Result};
use crate::job::{Arguments, BLOCK_THREADS};
use crate::{Job, nvrtc};

/// The device addresses of a [`Job`]'s buffers. Any alignment works unless the job says otherwise,
/// and 16 bytes is fastest.
#[derive(Clone, Copy, Debug)]
pub struct Addresses([u64; 3]);

impl Addresses {
    /// What is read, and what is written.
    pub const fn new(source: u64, target: u64) -> Self {
        Self([source, target, 0])
    }

    /// The scales of a block format.
    #[must_use]
    pub const fn scales(self, scales: u64) -> Self {
        Self([self.0[0], self.0[1], scales])
    }
}

/// A CUDA device, with the kernels that have been compiled for it. Threads can share one.
///
/// It works in the device's primary context, as the CUDA runtime and PyTorch do, and leaves the
/// calling thread's current context as it was.
pub struct Gpu {
    device: sys::CUdevice,
    context: sys::CUcontext,
    name: String,
    architecture: String,
    kernels: Mutex<Kernels>,
}

type Kernels = HashMap<String, (sys::CUmodule, sys::CUfunction)>;

// SAFETY: the driver lets any thread use a context and its modules.
unsafe impl Send for Gpu {}
// SAFETY: as above; and the one field that changes is behind a lock.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// Opens the device with this number, from 0.
    ///
    /// # Errors
    ///
    /// If there is no NVIDIA driver, or no such device.
    pub fn new(ordinal: u32) -> Result<Self> {
        // SAFETY: this only tries to load NVIDIA's library. Without the check, cudarc would panic.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::new(
                "the CUDA driver was not found. Install NVIDIA's driver, on a machine with an NVIDIA GPU",
            ));
        }
        let open = || {
            result::init()?;
            let device = result::device::get(ordinal.try_into().unwrap_or(i32::MAX))?;
            // SAFETY: the driver gave this device.
            let [major, minor] = [
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
            ]
            .map(|attribute| unsafe { result::device::get_attribute(device, attribute) });
            // The FP4 and FP6 instructions are specific to these two.
            let number = 10 * major? + minor?;
            let architecture =
                format!("sm_{number}{}", if matches!(number, 100 | 120) { "a" } else { "" });
            let name = result::device::get_name(device)?;
            // SAFETY: the driver gave this device, and `drop` releases the context.
            let context = unsafe { result::primary_ctx::retain(device) }?;
            Ok(Self { device, context, name, architecture, kernels: Mutex::default() })
        };
        open().map_err(Error::driver(&format!("open device {ordinal}")))
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Queues `job` on a `CUstream`, or on the default stream if `stream` is null. The first launch
    /// of a kernel compiles it.
    ///
    /// # Errors
    ///
    /// If an address is null or misaligned, NVRTC is missing, or the driver refuses the launch.
    ///
    /// # Safety
    ///
    /// The addresses are this device's memory, of the job's [sizes](Job::source_bytes). No buffer
    /// that is written overlaps another, and nothing else writes or frees them until the stream has
    /// done the job. `stream` is null or belongs to the device's primary context.
    pub unsafe fn launch(
        &self,
        job: &Job,
        addresses: Addresses,
        stream: *mut c_void,
    ) -> Result<()> {
        if job
            .lengths
            .into_iter()
            .zip(addresses.0)
            .any(|(length, address)| length > 0 && address == 0)
        {
            return Err(Error::new("a buffer that the job needs has no address"));
        }
        if !addresses.0[1].is_multiple_of(job.target_alignment) {
            return Err(Error::new(format_args!(
                "the target's address must be a multiple of {}",
                job.target_alignment
            )));
        }
        let mut arguments: Arguments = job.arguments;
        [arguments.source, arguments.target, arguments.scales] = addresses.0;
        for launch in &job.launches {
            let function = self.function(&launch.kernel)?;
            let blocks =
                launch.threads.div_ceil(BLOCK_THREADS as usize).try_into().unwrap_or(u32::MAX);
            // SAFETY: the kernel takes one `Arguments`, and the caller vouches for the rest.
            self.call("launch a kernel", || unsafe {
                let parameters = &mut [(&raw mut arguments).cast()];
                result::launch_kernel(
                    function,
                    (blocks, 1, 1),
                    (BLOCK_THREADS, 1, 1),
                    0,
                    stream.cast(),
                    parameters,
                )
            })?;
        }
        Ok(())
    }

    /// Waits for all the work on the device's context.
    ///
    /// # Errors
    ///
    /// If any of that work failed.
    pub fn synchronize(&self) -> Result<()> {
        self.call("finish its work", result::ctx::synchronize)
    }

    /// Runs a driver call in this device's context.
    pub(crate) fn call<T>(
        &self,
        action: &str,
        call: impl FnOnce() -> std::result::Result<T, DriverError>,
    ) -> Result<T> {
        // SAFETY: the context is retained, and is popped again below.
        unsafe { sys::cuCtxPushCurrent_v2(self.context) }
            .result()
            .map_err(Error::driver(action))?;
        let outcome = call();
        // SAFETY: this pops what was pushed above, into a local.
        let popped = unsafe { sys::cuCtxPopCurrent_v2(&mut ptr::null_mut()) }.result();
        outcome.and_then(|value| popped.map(|()| value)).map_err(Error::driver(action))
    }

    fn kernels(&self) -> MutexGuard<'_, Kernels> {
        self.kernels.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn function(&self, kernel: &str) -> Result<sys::CUfunction> {
        if let Some(&(_, function)) = self.kernels().get(kernel) {
            return Ok(function);
        }
        // Compiling takes a while, so other threads go on meanwhile.
        let cubin = nvrtc::compile(kernel, &self.architecture)?;
        let mut kernels = self.kernels();
        if !kernels.contains_key(kernel) {
            // SAFETY: NVRTC made this image, and the function is looked up in the module just loaded.
            let loaded = self.call(
                "load a kernel, for which the driver must be as new as NVRTC",
                || unsafe {
                    let module = result::module::load_data(cubin.as_ptr().cast())?;
                    Ok((module, result::module::get_function(module, c"kernel".into())?))
                },
            )?;
            kernels.insert(kernel.into(), loaded);
        }
        Ok(kernels[kernel].1)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Launched kernels may still be running.
        let _ = self.synchronize();
        for &(module, _) in self.kernels().values() {
            // SAFETY: nothing can launch from this module any more.
            let _ = self.call("unload a kernel", || unsafe { result::module::unload(module) });
        }
        // SAFETY: `new` retained it.
        let _ = unsafe { result::primary_ctx::release(self.device) };
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu")
            .field("name", &self.name)
            .field("architecture", &self.architecture)
            .finish_non_exhaustive()
    }
}
