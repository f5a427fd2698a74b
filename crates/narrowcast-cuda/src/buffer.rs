//! Device memory, and copies to and from it.

use std::ffi::c_void;

use bytemuck::Pod;
use cudarc::driver::{DriverError, result, sys};
use narrowcast::Scalar;

use crate::Gpu;
use crate::error::{Error, Result};

/// Device memory, which is freed on drop. A download and the drop first wait for all the device's
/// work, so it is safe to use with any stream, unless it is [put on one](Self::on_stream).
#[derive(Debug)]
pub struct Buffer<'a> {
    gpu: &'a Gpu,
    address: u64,
    length: usize,
    stream: Option<Stream>,
}

#[derive(Clone, Copy, Debug)]
struct Stream(sys::CUstream);

// SAFETY: the driver lets any thread use a stream.
unsafe impl Send for Stream {}
// SAFETY: as above.
unsafe impl Sync for Stream {}

impl Gpu {
    /// A buffer of `length` zero bytes.
    ///
    /// # Errors
    ///
    /// If the device has too little memory.
    pub fn zeros(&self, length: usize) -> Result<Buffer<'_>> {
        let buffer = self.allocate(length)?;
        // SAFETY: the buffer has this length.
        buffer.transfer("clear a buffer", |stream| unsafe {
            result::memset_d8_async(buffer.address, 0, length, stream)
        })?;
        Ok(buffer)
    }

    /// A buffer with a copy of `values`.
    ///
    /// # Errors
    ///
    /// If the device has too little memory.
    pub fn upload<T: Scalar>(&self, values: &[T]) -> Result<Buffer<'_>> {
        let buffer = self.allocate(size_of_val(values))?;
        // SAFETY: the buffer has as many bytes as the slice, and a `Scalar` has no padding.
        buffer.transfer("copy to the device", |stream| unsafe {
            result::memcpy_htod_async(buffer.address, values, stream)
        })?;
        Ok(buffer)
    }

    fn allocate(&self, length: usize) -> Result<Buffer<'_>> {
        // SAFETY: the callers fill the memory before anything reads it. The driver refuses 0 bytes.
        let address =
            self.call("allocate memory", || unsafe { result::malloc_sync(length.max(1)) })?;
        Ok(Buffer { gpu: self, address, length, stream: None })
    }
}

impl Buffer<'_> {
    /// Makes downloads and the drop wait only for this `CUstream`, or for the default stream if it is
    /// null. Waiting for the whole context spoils a graph that another thread is capturing.
    ///
    /// # Safety
    ///
    /// The stream belongs to the device's primary context, and outlives the buffer. Any work that
    /// uses the buffer is done, is on that stream, or is waited for by it.
    #[must_use]
    pub unsafe fn on_stream(mut self, stream: *mut c_void) -> Self {
        self.stream = Some(Stream(stream.cast()));
        self
    }

    /// The device address, a multiple of 256.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The size, in bytes.
    pub fn bytes(&self) -> usize {
        self.length
    }

    /// Copies the buffer into `values`. Types with spare bits come as their codes, in `u8` or `u32`.
    ///
    /// # Errors
    ///
    /// If the sizes differ, or work on the device failed.
    pub fn download<T: Scalar + Pod>(&self, values: &mut [T]) -> Result<()> {
        self.download_codes(values)
    }

    /// The buffer holds codes of `T`, with spare bits zero.
    pub(crate) fn download_codes<T: Scalar>(&self, values: &mut [T]) -> Result<()> {
        Error::check_length("slice", self.length, size_of_val(values))?;
        self.wait()?;
        // SAFETY: the lengths are equal, and no bit pattern of a `Scalar` is undefined behaviour.
        self.transfer("copy from the device", |stream| unsafe {
            result::memcpy_dtoh_async(values, self.address, stream)
        })
    }

    /// Waits for the work that may use the buffer.
    fn wait(&self) -> Result<()> {
        let Some(Stream(stream)) = self.stream else { return self.gpu.synchronize() };
        // SAFETY: `on_stream` was promised that the stream is live.
        self.gpu.call("finish its work", || unsafe { result::stream::synchronize(stream) })
    }

    /// Queues a transfer on the `Gpu`'s own stream, and waits for it.
    fn transfer(
        &self,
        action: &str,
        queue: impl FnOnce(sys::CUstream) -> std::result::Result<(), DriverError>,
    ) -> Result<()> {
        if self.length == 0 {
            return Ok(());
        }
        self.gpu.call(action, || {
            queue(self.gpu.stream)?;
            // SAFETY: the stream lives as long as the `Gpu`.
            unsafe { result::stream::synchronize(self.gpu.stream) }
        })
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        let _ = self.wait();
        // SAFETY: `allocate` gave this address, and no work that uses it is left.
        let _ = self.gpu.call("free memory", || unsafe { result::free_sync(self.address) });
    }
}
