//! Ends the command with status 130 on the signals that would kill it: at once, or as soon as the
//! job that is running has cleaned up. Inside another program, that program decides.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use narrowcast_checkpoint::{Control, Error};
use signal_hook::consts::*;
use signal_hook::flag;

use crate::failure::{Failure, INTERRUPTED};

pub(crate) enum Signals<'a> {
    Handled(Handlers),
    /// To a program that has called a verb, and that stops a job through its control.
    LeftTo(&'a dyn Fn(Control) -> Control),
}

impl Signals<'_> {
    pub(crate) fn handle() -> Self {
        Self::Handled(Handlers::install())
    }

    /// Lets a job that writes stop by itself. A signal that comes too late for that is ignored,
    /// because the output is then whole.
    pub(crate) fn defer_to(&self, control: Control) -> Control {
        match self {
            Self::Handled(handlers) => {
                handlers.exits_at_once.store(false, Ordering::SeqCst);
                control.stop_flag(handlers.stop.clone())
            }
            Self::LeftTo(supervise) => supervise(control),
        }
    }

    /// Lets a job that only reads stop by itself, and so clear its progress bar.
    pub(crate) fn while_reading<T>(
        &self,
        control: Control,
        job: impl FnOnce(&Control) -> Result<T, Error>,
    ) -> Result<T, Failure> {
        let result = job(&self.defer_to(control));
        if let Self::Handled(handlers) = self {
            handlers.exits_at_once.store(true, Ordering::SeqCst);
            if handlers.stop.load(Ordering::SeqCst) {
                return Err(Failure::interrupted());
            }
        }
        Ok(result?)
    }
}

pub(crate) struct Handlers {
    exits_at_once: Arc<AtomicBool>,
    stop: Arc<AtomicBool>,
}

impl Handlers {
    fn install() -> Self {
        let handlers =
            Self { exits_at_once: Arc::new(AtomicBool::new(true)), stop: Arc::default() };
        handlers.register(SIGINT);
        handlers.register(SIGTERM);
        #[cfg(unix)]
        {
            // Once this is handled, a write past the file size limit fails as on a full disk.
            let _ = flag::register(SIGXFSZ, Arc::default());
            // Under `nohup`, the job should outlive its terminal.
            if !is_ignored(SIGHUP) {
                handlers.register(SIGHUP);
            }
        }
        handlers
    }

    fn register(&self, signal: i32) {
        // Without a handler the signal ends the process, which is still safe for the output.
        let _ = flag::register(signal, self.stop.clone());
        let _ = flag::register_conditional_shutdown(
            signal,
            INTERRUPTED.into(),
            self.exits_at_once.clone(),
        );
    }
}

/// The process can be Python's, and go on.
impl Drop for Handlers {
    fn drop(&mut self) {
        self.exits_at_once.store(false, Ordering::SeqCst);
    }
}

#[cfg(unix)]
#[expect(unsafe_code)]
fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills in the old.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
