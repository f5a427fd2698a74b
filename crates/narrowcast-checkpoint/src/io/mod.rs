//! Positioned files, windows and workers. Nothing here knows of tensors or models.

mod file;
mod sink;
mod window;
mod workers;

pub use workers::Control;

pub(crate) use file::{OpenFile, Reader, SourceFile};
pub(crate) use sink::Sink;
pub(crate) use window::{Window, Windows};
pub(crate) use workers::{CHUNK, Crew, scratch};
