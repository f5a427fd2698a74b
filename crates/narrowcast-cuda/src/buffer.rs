use cudarc::driver::result;
use narrowcast::Scalar;

use crate::Gpu;
use crate::error::Result;

/// Device memory, which is freed on drop. Its copies are ordered with the default stream.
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
        buffer.call("copy to the device", || unsafe {
            result::memcpy_htod_sync(buffer.address, values)
        })?;
        Ok(buffer)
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

    /// Waits for the default stream, and copies the buffer into `bytes`.
    ///
    /// # Errors
    ///
    /// If work on the device failed.
    ///
    /// # Panics
    ///
    /// If the lengths differ.
    #[track_caller]
    pub fn download(&self, bytes: &mut [u8]) -> Result<()> {
        self.download_codes(bytes)
    }

    /// The buffer holds codes of `T`, with spare bits zero.
    #[track_caller]
    pub(crate) fn download_codes<T: Scalar>(&self, values: &mut [T]) -> Result<()> {
        assert_eq!(size_of_val(values), self.length, "the buffer and the slice differ in length");
        // SAFETY: the lengths are equal, and no bit pattern of a `Scalar` is undefined behaviour.
        self.call("copy from the device", || unsafe {
            result::memcpy_dtoh_sync(values, self.address)
        })
    }

    /// Queues a copy of `source` into this buffer.
    ///
    /// # Errors
    ///
    /// If work on the device failed.
    ///
    /// # Panics
    ///
    /// If the lengths differ.
    #[track_caller]
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        assert_eq!(source.length, self.length, "the buffers differ in length");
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
        // SAFETY: `allocate` gave this address, and the driver first waits for the work that uses it.
        let _ = self.gpu.call("free memory", || unsafe { result::free_sync(self.address) });
    }
}
