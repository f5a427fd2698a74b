//! The `narrowcast` command: as the whole program, and as a call from Python.

use std::ffi::OsString;
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use narrowcast_checkpoint::Control;
use pyo3::prelude::*;

use crate::arguments::value_error;
use crate::environment;
use crate::file_errors::exception;
use crate::runner::PERIOD;

/// The job waits for each report of progress, and that for the GIL, so they are few.
const BETWEEN_REPORTS: Duration = Duration::from_millis(100);

/// Runs the command, and returns its exit status.
#[pyfunction]
pub(crate) fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| environment::with_default(|| narrowcast_cli::run(arguments)))
}

/// Runs a verb, and returns its JSON. `progress` replaces the command's bar, and `reword` makes an
/// exception's message of the command's.
///
/// The job has a thread of its own, because only the caller's can run Python's signal handlers.
/// The callbacks run there too, and an exception from any of them stops the job.
#[pyfunction]
pub(crate) fn call_command(
    py: Python<'_>,
    arguments: Vec<OsString>,
    note: Py<PyAny>,
    progress: Option<Py<PyAny>>,
    reword: Bound<'_, PyAny>,
) -> PyResult<String> {
    let stop = Arc::new(AtomicBool::new(false));
    let (sender, messages) = mpsc::channel();
    let caller = Caller { sender, stop: stop.clone(), wants_progress: progress.is_some() };
    let job = thread::Builder::new().spawn(move || {
        environment::set_default();
        let note = |text: &str| caller.tell(Event::Note(text.into()));
        narrowcast_cli::call(arguments, |control| caller.supervise(control), note)
    })?;
    let deliver = |py: Python<'_>, event| match (event, &progress) {
        (Event::Note(text), _) => note.call1(py, (text,)).map(drop),
        (Event::Progress(done, total), Some(report)) => report.call1(py, (done, total)).map(drop),
        (Event::Progress(..), None) => Ok(()),
    };
    let (heard, outcome) = py.detach(|| (listen(messages, &stop, deliver), job.join()));
    let outcome = outcome.unwrap_or_else(|panic| resume_unwind(panic));
    heard?;
    outcome.or_else(|failure| {
        let message: String = reword.call1((failure.to_string(),))?.extract()?;
        Err(match failure.job_error() {
            Some(error) => exception(py, error, message, None),
            None => value_error(message),
        })
    })
}

enum Event {
    Note(String),
    Progress(u64, u64),
}

/// An event, and a channel that closes once it has been dealt with.
type Message = (Event, Sender<()>);

/// The job's view of the thread that waits for it.
#[derive(Clone)]
struct Caller {
    sender: Sender<Message>,
    stop: Arc<AtomicBool>,
    wants_progress: bool,
}

impl Caller {
    /// It waits, so that a callback that raises is in time to stop the job.
    fn tell(&self, event: Event) {
        let (receipt, closed) = mpsc::channel();
        if self.sender.send((event, receipt)).is_ok() {
            let _ = closed.recv();
        }
    }

    fn supervise(&self, control: Control) -> Control {
        let control = control.stop_flag(self.stop.clone());
        if !self.wants_progress {
            return control;
        }
        let caller = self.clone();
        let next_report = Mutex::new(Instant::now());
        control.progress(move |done, total| {
            let mut next_report = next_report.lock().unwrap_or_else(PoisonError::into_inner);
            if done == total || Instant::now() >= *next_report {
                caller.tell(Event::Progress(done, total));
                *next_report = Instant::now() + BETWEEN_REPORTS;
            }
        })
    }
}

/// Delivers events and runs signals' handlers, until the job ends or one of them raises.
fn listen(
    messages: Receiver<Message>,
    stop: &AtomicBool,
    deliver: impl Fn(Python<'_>, Event) -> PyResult<()>,
) -> PyResult<()> {
    loop {
        let (event, _receipt) = match messages.recv_timeout(PERIOD) {
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            message => message.ok().unzip(),
        };
        // There is no interpreter to attach to if this thread has outlived it.
        let heard = Python::try_attach(|py| {
            event.map_or(Ok(()), |event| deliver(py, event))?;
            py.check_signals()
        });
        if let Some(Err(error)) = heard {
            stop.store(true, Ordering::SeqCst);
            return Err(error);
        }
    }
}
