//! One device: its context, its compiled kernels, and launches.

use std::collections::HashMap;
use std::ffi::c_void;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fmt, ptr};

use cudarc::driver::sys::CUdevice_attribute::*;
use cudarc::driver::{DriverError, result, sys};

use crate::error::{Error, Result};
use crate::job::BLOCK_THREADS;
use crate::{Addresses, Job, cache, cubin};

/// A CUDA device, with the kernels that have been compiled for it. Threads can share one.
///
/// It works in the device's primary context, as the CUDA runtime and PyTorch do, and leaves the
/// calling thread's current context as it was.
///
/// Another thread may be capturing a graph during any call but those that wait for the whole context:
/// [`synchronize`](Self::synchronize), the drop of a `Gpu`, and the download or drop of a
/// [`Buffer`](crate::Buffer) that is [on no stream](crate::Buffer::on_stream). As always in CUDA, any use of
/// the default stream spoils the capture of a stream that is not non-blocking.
pub struct Gpu {
    device: sys::CUdevice,
    context: sys::CUcontext,
    /// For copies, and the calls on host slices. It waits for no other stream.
    pub(crate) stream: sys::CUstream,
    name: String,
    architecture: String,
    cache_folder: Option<PathBuf>,
    kernels: Mutex<Kernels>,
}

type Kernels = HashMap<String, (sys::CUmodule, sys::CUfunction)>;

// SAFETY: the driver lets any thread use a context, its streams and its modules.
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
            let architecture = architecture(major?, minor?);
            let name = result::device::get_name(device)?;
            // SAFETY: the driver gave this device, and `drop` releases the context.
            let context = unsafe { result::primary_ctx::retain(device) }?;
            Ok(Self {
                device,
                context,
                stream: ptr::null_mut(),
                name,
                architecture,
                cache_folder: cache::folder(),
                kernels: Mutex::default(),
            })
        };
        let mut gpu = open().map_err(Error::driver(&format!("open device {ordinal}")))?;
        gpu.stream = gpu.call("create a stream", || {
            result::stream::create(result::stream::StreamKind::NonBlocking)
        })?;
        Ok(gpu)
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Compiles and loads the job's kernels, as its first launch otherwise would. Jobs that differ
    /// only in their count, seed or scales share kernels.
    ///
    /// Compiled kernels are kept in the folder that `NARROWCAST_KERNEL_CACHE` names, or else in
    /// `narrowcast/kernels` of the user's cache. If that variable is empty, none is kept.
    ///
    /// # Errors
    ///
    /// If NVRTC is missing, or the driver refuses a kernel.
    pub fn prepare(&self, job: &Job) -> Result<()> {
        job.launches.iter().try_for_each(|launch| self.function(&launch.kernel).map(drop))
    }

    /// Queues `job` on a `CUstream`, or on the default stream if `stream` is null. The stream may be
    /// capturing a graph.
    ///
    /// # Errors
    ///
    /// If an address is missing or misaligned, if the driver refuses the launch, and as for
    /// [`prepare`](Self::prepare).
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
        let mut arguments = addresses.arguments(job)?;
        for launch in &job.launches {
            let function = self.function(&launch.kernel)?;
            let blocks = launch.blocks.try_into().unwrap_or(u32::MAX);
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
        let outcome = despite_captures(call);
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
        let cubin = cubin::of(kernel, &self.architecture, self.cache_folder.as_deref())?;
        let mut kernels = self.kernels();
        if !kernels.contains_key(kernel) {
            // SAFETY: NVRTC made this image, and one from the user's cache has passed its checksum. The
            // function is looked up in the module just loaded.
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

/// On Blackwell, only the target for exactly this chip has the FP4 and FP6 instructions.
fn architecture(major: i32, minor: i32) -> String {
    format!("sm_{major}{minor}{}", if (10..=12).contains(&major) { "a" } else { "" })
}

/// By default, the driver refuses to allocate or to wait while any thread captures a graph, and
/// spoils that graph. This tells it that the call has nothing to do with any capture.
fn despite_captures<T>(
    call: impl FnOnce() -> std::result::Result<T, DriverError>,
) -> std::result::Result<T, DriverError> {
    let mut mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: this swaps the thread's mode with a local.
    let mut swap = || unsafe { sys::cuThreadExchangeStreamCaptureMode(&mut mode) }.result();
    swap()?;
    let outcome = call();
    swap().and(outcome)
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Launched kernels may still be running.
        let _ = self.synchronize();
        for &(module, _) in self.kernels().values() {
            // SAFETY: nothing can launch from this module any more.
            let _ = self.call("unload a kernel", || unsafe { result::module::unload(module) });
        }
        if !self.stream.is_null() {
            // SAFETY: `new` created it, and its work is done.
            let _ =
                self.call("destroy a stream", || unsafe { result::stream::destroy(self.stream) });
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

#[cfg(test)]
mod tests {
    #[test]
    fn each_blackwell_gets_its_own_target() {
        let chips = [(8, 9), (9, 0), (10, 0), (10, 3), (11, 0), (12, 0), (12, 1)];
        assert_eq!(
            chips.map(|(major, minor)| super::architecture(major, minor)),
            ["sm_89", "sm_90", "sm_100a", "sm_103a", "sm_110a", "sm_120a", "sm_121a"]
        );
    }
}
