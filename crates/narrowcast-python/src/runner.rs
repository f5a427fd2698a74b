//! Runs a call's work without the GIL, in pieces between which Ctrl-C is heard.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::arguments::integer;
use crate::pools::pool;

/// Below this many elements, releasing the GIL costs more than the work.
const BRIEF: usize = 1 << 12;

/// Below this many, so does waking other threads. It is also each thread's share of the first piece.
const SMALL: usize = 1 << 18;

/// The time that a piece should take. The library writes a large one faster than several small ones.
pub(crate) const PERIOD: Duration = Duration::from_millis(40);

/// Looks for signals, but not often, because a look can wait 5 ms for the GIL.
struct SignalWatch {
    last_look: Instant,
}

impl SignalWatch {
    fn new() -> Self {
        Self { last_look: Instant::now() }
    }

    /// Runs Python's handlers, and returns the error of one that raises.
    fn check(&mut self) -> PyResult<()> {
        if self.last_look.elapsed() >= PERIOD / 2 {
            // There is no interpreter to attach to if this thread has outlived it.
            Python::try_attach(|py| py.check_signals()).transpose()?;
            self.last_look = Instant::now();
        }
        Ok(())
    }
}

/// Runs `work` without the GIL. It is given a question to ask often: whether a signal's handler has
/// raised an error, which is then the outcome.
pub(crate) fn until_signal<R: Send>(
    py: Python<'_>,
    work: impl FnOnce(&mut dyn FnMut() -> bool) -> R + Send,
) -> PyResult<R> {
    py.detach(|| {
        let mut signals = SignalWatch::new();
        let mut heard = Ok(());
        let result = work(&mut || {
            heard = signals.check();
            heard.is_err()
        });
        heard.map(|()| result)
    })
}

pub(crate) struct Runner<'py> {
    py: Python<'py>,
    count: usize,
    pool: Option<&'static ThreadPool>,
}

impl<'py> Runner<'py> {
    /// For work on `count` elements. `threads` is `None` for one per core.
    pub(crate) fn new(threads: &Bound<'py, PyAny>, count: usize) -> PyResult<Self> {
        let py = threads.py();
        let threads = integer::<Option<NonZeroUsize>>("threads", threads)?;
        let pool = if count >= SMALL { pool(py, threads) } else { None };
        Ok(Self { py, count, pool })
    }

    /// For work that has no parallel form.
    pub(crate) fn serial(py: Python<'py>, count: usize) -> Self {
        Self { py, count, pool: None }
    }

    pub(crate) fn count(&self) -> usize {
        self.count
    }

    /// Whether the work will find itself in a rayon pool.
    pub(crate) fn is_parallel(&self) -> bool {
        self.pool.is_some()
    }

    /// Calls `work` at least once, on consecutive ranges that cover the elements. Each starts at a
    /// multiple of `unit`. Stops at the first error, which may be that of a signal's handler.
    pub(crate) fn run(
        &self,
        unit: usize,
        mut work: impl FnMut(Range<usize>) -> PyResult<()> + Send,
    ) -> PyResult<()> {
        let Self { py, count, pool } = *self;
        if count < BRIEF {
            return work(0..count);
        }
        py.detach(|| {
            let mut length = SMALL * pool.map_or(1, ThreadPool::current_num_threads);
            let mut start = 0;
            let mut signals = SignalWatch::new();
            loop {
                let piece = start..start + length.next_multiple_of(unit).min(count - start);
                let began = Instant::now();
                match pool {
                    Some(pool) => pool.install(|| work(piece.clone()))?,
                    None => work(piece.clone())?,
                }
                if piece.end == count {
                    return Ok(());
                }
                start = piece.end;
                length = next_length(piece.len(), began.elapsed()).min(count);
                signals.check()?;
            }
        })
    }
}

/// The elements that would take a `PERIOD` at the last piece's rate. Rates differ a thousandfold
/// between types and schemes, so no fixed length would do.
fn next_length(last_length: usize, last_time: Duration) -> usize {
    let fitting = (last_length as f64 * PERIOD.div_duration_f64(last_time)) as usize;
    // A round number keeps the pieces as well aligned as the buffers.
    fitting.max(SMALL) / SMALL * SMALL
}
