//! Runs work without the GIL, on a pool that belongs to this process.

use std::num::NonZeroUsize;
use std::sync::{Mutex, PoisonError};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arguments::integer;

/// Below this many elements, releasing the GIL costs more than the work.
const BRIEF: usize = 1 << 12;

/// Below this many, so does waking other threads.
const SMALL: usize = 1 << 18;

/// A forked child inherits the pools, but not their threads. So each pool records its process, and
/// none is ever dropped. The lock is taken only under the GIL, which a forking thread holds too.
static POOLS: Mutex<Vec<(u32, &ThreadPool)>> = Mutex::new(Vec::new());

/// Calls `work` with whether it runs in a pool. `threads` is `None` for one per core.
pub(crate) fn run<R: Send>(
    threads: &Bound<'_, PyAny>,
    elements: usize,
    work: impl FnOnce(bool) -> R + Send,
) -> PyResult<R> {
    let (py, threads) = (threads.py(), integer::<Option<NonZeroUsize>>("threads", threads)?);
    if elements < BRIEF {
        return Ok(work(false));
    }
    Ok(match (elements >= SMALL).then(|| pool(py, threads)).flatten() {
        Some(pool) => py.detach(|| pool.install(|| work(true))),
        None => py.detach(|| work(false)),
    })
}

/// `None` for one thread, and if the system refuses more.
fn pool(_: Python<'_>, wanted: Option<NonZeroUsize>) -> Option<&'static ThreadPool> {
    if wanted == Some(NonZeroUsize::MIN) {
        return None;
    }
    let cores = std::thread::available_parallelism().ok()?;
    let threads = Some(wanted.unwrap_or(cores).min(cores).get()).filter(|&threads| threads > 1)?;
    let (process, mut pools) =
        (std::process::id(), POOLS.lock().unwrap_or_else(PoisonError::into_inner));
    pools.retain(|&(owner, _)| owner == process);
    if let Some(&(_, pool)) = pools.iter().find(|(_, pool)| pool.current_num_threads() == threads) {
        return Some(pool);
    }
    let pool = Box::leak(Box::new(ThreadPoolBuilder::new().num_threads(threads).build().ok()?));
    pools.push((process, pool));
    Some(pool)
}
