//! narrowcast's conversions on a CUDA GPU, with the same bits as on the CPU.
//!
//! The kernels have been compiled for GPUs and run on the host, but **not yet run on a GPU**.
//!
//! ```no_run
//! use narrowcast::{Cast, F8E4M3FN};
//! use narrowcast_cuda::Gpu;
//!
//! let gpu = Gpu::new(0)?;
//! let mut fp8 = [F8E4M3FN::default(); 2];
//! gpu.convert(&[0.3_f32, -7.0], &mut fp8, Cast::new())?;
//! # Ok::<(), narrowcast_cuda::Error>(())
//! ```
//!
//! For buffers that are already on the device, describe a [`Job`] and [`launch`](Gpu::launch) it.
//! For the types in your own kernels, include [`HEADER`].
//!
//! The crate builds without CUDA. It loads the driver and NVRTC when it first needs them, and
//! compiles each kernel on first use. It keeps them on disk: see [`Gpu::prepare`].

mod addresses;
mod buffer;
mod cache;
mod cubin;
mod error;
mod gpu;
mod job;
mod nvrtc;
mod slices;
mod source;

pub use addresses::Addresses;
pub use buffer::Buffer;
pub use error::Error;
pub use gpu::Gpu;
pub use job::Job;

/// The text of `narrowcast.cuh`, which has the types for C++, on the host and on the device.
pub const HEADER: &str = include_str!("../include/narrowcast.cuh");

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct ManualExamples;
