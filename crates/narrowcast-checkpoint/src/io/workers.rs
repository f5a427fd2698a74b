//! Runs chunks of work on several threads, with results that do not depend on their number.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use crate::error::{Error, Result};

/// Elements per chunk. It is a whole number of bytes in any packing, and a chunk's buffers fit
/// the L2 cache for the common types.
pub(crate) const CHUNK: u64 = 1 << 17;

/// A worker holds a few MiB, so this many stay within the memory limit. No disk feeds more.
const MAX_THREADS: usize = 32;

/// The address space that a worker's buffers can take, and that one more thread can: glibc reserves
/// up to 128 MiB for a thread's heap.
const BUFFER_SPACE: usize = 16 << 20;
const THREAD_SPACE: usize = BUFFER_SPACE + (128 << 20);

type Progress = dyn Fn(u64, u64) + Send + Sync;

/// How a job runs: its threads, who hears of its progress, and what stops it.
#[derive(Clone, Default)]
pub struct Control {
    threads: Option<NonZeroUsize>,
    stop: Arc<AtomicBool>,
    progress: Option<Arc<Progress>>,
}

impl Control {
    /// One thread per core, no progress reports, and no way to stop.
    pub fn new() -> Self {
        Self::default()
    }

    /// Uses this many threads, but at most 32, and fewer if memory is short. `None` means one per core.
    #[must_use]
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Stops the job soon after `flag` is set, leaving nothing behind.
    #[must_use]
    pub fn stop_flag(self, flag: Arc<AtomicBool>) -> Self {
        Self { stop: flag, ..self }
    }

    /// Calls `report` with the chunks done so far and their total.
    #[must_use]
    pub fn progress(self, report: impl Fn(u64, u64) + Send + Sync + 'static) -> Self {
        Self { progress: Some(Arc::new(report)), ..self }
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Control").field("threads", &self.threads).finish_non_exhaustive()
    }
}

/// The first `len` items of a buffer that only ever grows.
pub(crate) fn scratch<T: Clone + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len {
        buffer.resize(len, T::default());
    }
    &mut buffer[..len]
}

/// The workers of one job, each with its own `W`.
pub(crate) struct Crew<'a, W> {
    control: &'a Control,
    workers: Vec<W>,
    done: u64,
    total: u64,
}

impl<'a, W: Default + Send> Crew<'a, W> {
    /// `total` is how many chunks all the calls of [`run`](Self::run) will have.
    pub(crate) fn new(control: &'a Control, total: u64) -> Result<Self> {
        let threads = control
            .threads
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, NonZeroUsize::get);
        let workers =
            (0..threads_that_fit(threads.min(MAX_THREADS))?).map(|_| W::default()).collect();
        Ok(Self { control, workers, done: 0, total })
    }

    pub(crate) fn check_stop(&self) -> Result<()> {
        check_stop(self.control)
    }

    /// Calls `work` on each chunk in parallel, and `collect` on the results in the chunks' order.
    /// The error is likewise the first in that order.
    pub(crate) fn run<C: Send, R: Send>(
        &mut self,
        chunks: impl Iterator<Item = C> + Send,
        work: impl Fn(&mut W, C) -> Result<R> + Sync,
        mut collect: impl FnMut(R) + Send,
    ) -> Result<()> {
        let Self { control, workers, done, total } = self;
        let queue = Mutex::new(chunks.enumerate());
        let failed = AtomicBool::new(false);
        let (mut waiting, mut next, mut outcome) = (BTreeMap::new(), 0, Ok(()));
        let deliver = Mutex::new(|index: usize, result: Result<R>| {
            waiting.insert(index, result);
            while let Some(result) = waiting.remove(&next) {
                match result {
                    Ok(result) => collect(result),
                    // `next` stays, so nothing after this is delivered.
                    Err(error) => return outcome = Err(error),
                }
                (next, *done) = (next + 1, *done + 1);
                control.progress.iter().for_each(|report| report(*done, *total));
            }
        });
        let serve = |worker: &mut W| {
            while !failed.load(Ordering::Relaxed) {
                let Some((index, chunk)) =
                    queue.lock().unwrap_or_else(PoisonError::into_inner).next()
                else {
                    break;
                };
                let result = check_stop(control).and_then(|()| work(worker, chunk));
                failed.fetch_or(result.is_err(), Ordering::Relaxed);
                deliver.lock().unwrap_or_else(PoisonError::into_inner)(index, result);
            }
        };
        thread::scope(|scope| {
            let (own, others) = workers.split_first_mut().expect("there is at least one worker");
            for worker in others {
                // If the system refuses a thread, the rest do its share.
                let _ = thread::Builder::new().spawn_scoped(scope, || serve(worker));
            }
            serve(own);
        });
        outcome
    }
}

/// Up to `wanted`. Under `ulimit -v`, a failed allocation would abort the process and leave its
/// files, so this first tries for the space. Nothing touches it, so it costs no memory.
fn threads_that_fit(wanted: usize) -> Result<usize> {
    let reserve = |thread: usize| {
        let mut space = Vec::<u8>::new();
        space.try_reserve_exact(if thread == 0 { BUFFER_SPACE } else { THREAD_SPACE }).ok()?;
        Some(std::hint::black_box(space))
    };
    let spaces: Vec<_> = (0..wanted).map_while(reserve).collect();
    if spaces.is_empty() { Err(Error::out_of_memory()) } else { Ok(spaces.len()) }
}

fn check_stop(control: &Control) -> Result<()> {
    if control.stop.load(Ordering::Relaxed) { Err(Error::interrupted()) } else { Ok(()) }
}
