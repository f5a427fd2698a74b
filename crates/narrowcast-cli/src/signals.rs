//! Turns the signals that would end the process into a flag, so that a job can clean up.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::*;

pub(crate) fn stop_flag() -> Arc<AtomicBool> {
    // Without a handler the signal ends the process, which is still safe for the output.
    let register = |signal, flag| drop(signal_hook::flag::register(signal, flag));
    let stop = Arc::new(AtomicBool::new(false));
    register(SIGINT, stop.clone());
    register(SIGTERM, stop.clone());
    #[cfg(unix)]
    {
        // Once this is handled, a write past the file size limit fails as on a full disk.
        register(SIGXFSZ, Arc::default());
        // Under `nohup`, the job should outlive its terminal.
        if !is_ignored(SIGHUP) {
            register(SIGHUP, stop.clone());
        }
    }
    stop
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
