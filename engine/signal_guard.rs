//! Deferring signals while a file is written.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};

use signal_hook::consts::TERM_SIGNALS;
use signal_hook::{flag, low_level};

/// While one exists, the signals that would end the process are deferred, and a file size limit is an error.
pub struct SignalGuard(&'static Signals);

struct Signals {
    are_fatal: Arc<AtomicBool>,
    /// The last signal received, or 0.
    received: Arc<AtomicUsize>,
}

impl SignalGuard {
    pub fn begin() -> io::Result<Self> {
        static SIGNALS: OnceLock<Signals> = OnceLock::new();
        let mut is_new = false;
        let signals = SIGNALS.get_or_init(|| {
            is_new = true;
            Signals { are_fatal: Arc::default(), received: Arc::default() }
        });
        signals.are_fatal.store(false, SeqCst);
        if is_new {
            for &signal in TERM_SIGNALS {
                flag::register_conditional_default(signal, Arc::clone(&signals.are_fatal))?;
                flag::register_usize(signal, Arc::clone(&signals.received), signal as usize)?;
            }
            #[cfg(unix)]
            flag::register(signal_hook::consts::SIGXFSZ, Arc::default())?;
        }
        Ok(Self(signals))
    }
}

impl Drop for SignalGuard {
    fn drop(&mut self) {
        self.0.are_fatal.store(true, SeqCst);
        if let signal @ 1.. = self.0.received.load(SeqCst) {
            _ = low_level::emulate_default_handler(signal as i32);
        }
    }
}
