use bytemuck::Pod;
use cudarc::driver::result;
use narrowcast::Scalar;

use crate::Gpu;
use crate::error::{Error, Result};

/// Device memory, which is freed on drop. Each call on it waits for all the device's work, so it is
/// safe to use with any stream.
#[derive(Debug)]
pub struct Buffer<'a> {
    gpu: &'a Gpu,
    address: u64,
    length: usize,
}

impl Gpu {
    /// A buffer of `length` zero bytes.
    ///
    /// # Errors
    ///
    /// If the device has too little memory.
    pub fn zeros(&self, length: usize) -> Result<Buffer<'_>> {
        let buffer = self.allocate(length)?;
        // SAFETY: the buffer has this length.
        buffer.call("clear a buffer", || unsafe {
            result::memset_d8_sync(buffer.address, 0, length)
        })?;
        self.synchronize().map(|()| buffer)
    }

    /// A buffer with a copy of `values`.
    ///
    /// # Errors
    ///
    /// If the device has too little memory.
    pub fn upload<T: Scalar>(&self, values: &[T]) -> Result<Buffer<'_>> {
        let buffer = self.allocate(size_of_val(values))?;
        // SAFETY: the buffer has as many bytes as the slice, and a `Scalar` has no padding.
        buffer.call("copy to the device", || unsafe {
            result::memcpy_htod_sync(buffer.address, values)
        })?;
        self.synchronize().map(|()| buffer)
    }

    fn allocate(&self, length: usize) -> Result<Buffer<'_>> {
        // SAFETY: the callers fill the memory before anything reads it. The driver refuses 0 bytes.
        let address =
            self.call("allocate memory", || unsafe { result::malloc_sync(length.max(1)) })?;
        Ok(Buffer { gpu: self, address, length })
    }
}

impl Buffer<'_> {
    /// The device address, a multiple of 256.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// The size.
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
        self.gpu.synchronize()?;
        // SAFETY: the lengths are equal, and no bit pattern of a `Scalar` is undefined behaviour.
        self.call("copy from the device", || unsafe {
            result::memcpy_dtoh_sync(values, self.address)
        })
    }

    /// Queues a copy of `source` on the default stream. The check program times this.
    #[cfg(feature = "check")]
    #[doc(hidden)]
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        Error::check_length("source", self.length, source.length)?;
        // SAFETY: both buffers have this length, and the borrows keep them apart.
        self.call("copy on the device", || unsafe {
            result::memcpy_dtod_sync(self.address, source.address, self.length)
        })
    }

    fn call(
        &self,
        action: &str,
        call: impl FnOnce() -> std::result::Result<(), result::DriverError>,
    ) -> Result<()> {
        if self.length == 0 { Ok(()) } else { self.gpu.call(action, call) }
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        let _ = self.gpu.synchronize();
        // SAFETY: `allocate` gave this address, and no work that uses it is left.
        let _ = self.gpu.call("free memory", || unsafe { result::free_sync(self.address) });
    }
}
