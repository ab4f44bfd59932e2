//! The state of one process. The other modules each add their methods to it.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use crate::memory::Memory;
use crate::metrics::Metrics;
use crate::settings::Settings;
use crate::store::Store;

/// How many small objects one job reads or writes at once. Such requests mostly wait.
pub(crate) const SMALL_REQUESTS_AT_ONCE: usize = 16;

/// Takes uploads and adds them up. Call [`Service::open`] before any other method.
pub struct Service {
    pub(crate) store: Arc<dyn Store>,
    pub(crate) settings: Settings,
    pub(crate) memory: Memory,
    pub(crate) metrics: Metrics,
    pub(crate) opened: OnceLock<Opened>,
}

/// What never changes about a store, once it has the current format.
pub(crate) struct Opened {
    pub id: String,
    pub was_format_1: bool,
}

impl Service {
    pub fn new(store: Arc<dyn Store>, settings: Settings) -> Self {
        let memory = Memory::new(settings.memory);
        Self { store, settings, memory, metrics: Metrics::default(), opened: OnceLock::new() }
    }

    pub(crate) fn log(&self, message: String) {
        (self.settings.log)(message);
    }

    /// When a request that begins now should ask its caller to come back.
    pub(crate) fn deadline(&self) -> Instant {
        Instant::now() + self.settings.patience
    }

    /// Threads for small requests. With one reader a job takes its steps in order, as tests need.
    pub(crate) fn small_readers(&self) -> usize {
        if self.settings.readers == 1 { 1 } else { SMALL_REQUESTS_AT_ONCE }
    }
}
