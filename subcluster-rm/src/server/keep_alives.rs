//! Nodes' keep-alives, which wait for the driver's next turn. Waking it for each would add much to an idle leader's work.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};

use crate::core::StreamId;

#[derive(Clone, Default)]
pub(super) struct KeepAlives(Arc<Mutex<HashSet<StreamId>>>);

impl KeepAlives {
    pub(super) fn note(&self, stream: StreamId) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(stream);
    }

    pub(super) fn take(&self) -> HashSet<StreamId> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
