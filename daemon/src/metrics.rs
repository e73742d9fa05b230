use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use prometheus::core::Collector;
use prometheus::{HistogramOpts, IntGaugeVec, Opts, Registry};

use crate::route_labels::RouteLabels;

const PREFIX: &str = "steelwool_";

/// A registry that hands out the same metric each time that it is asked for one name.
pub(crate) struct Metrics {
    registry: Registry,
    by_name: Mutex<HashMap<String, Box<dyn Any + Send>>>,
    /// One bound for all of the daemon's ports.
    pub(crate) routes: Arc<Mutex<RouteLabels>>,
}

impl Metrics {
    pub(crate) fn new(role: &str, id: &str) -> Self {
        let metrics = Self { registry: Registry::new(), by_name: Mutex::default(), routes: Arc::default() };
        #[cfg(target_os = "linux")]
        metrics.register(prometheus::process_collector::ProcessCollector::for_self());
        metrics
            .get("build_info", "Always 1. The labels say what runs here.", |options| {
                IntGaugeVec::new(options, &["role", "id", "version"])
            })
            .with_label_values(&[role, id, env!("CARGO_PKG_VERSION")])
            .set(1);
        metrics
    }

    pub(crate) fn registry(&self) -> &Registry {
        &self.registry
    }

    pub(crate) fn get<M: Collector + Clone + 'static>(
        &self,
        name: &str,
        help: &str,
        create: impl FnOnce(Opts) -> prometheus::Result<M>,
    ) -> M {
        let name =
            name.strip_prefix(PREFIX).unwrap_or(name).replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = format!("{PREFIX}{name}");
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = by_name.get(&name).and_then(|known| known.downcast_ref::<M>()) {
            return known.clone();
        }
        let options = Opts::new(&name, if help.is_empty() { &name } else { help });
        #[expect(
            clippy::expect_used,
            reason = "the name and help were made valid above, and labels are literals"
        )]
        let metric = create(options).expect("a metric's labels must be distinct words");
        self.register(metric.clone());
        by_name.entry(name).or_insert_with(|| Box::new(metric.clone()));
        metric
    }

    pub(crate) fn seconds(options: Opts) -> HistogramOpts {
        let buckets =
            [1e-4, 2.5e-4, 1e-3, 2.5e-3, 5e-3, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];
        HistogramOpts::from(options).buckets(buckets.to_vec())
    }

    fn register(&self, collector: impl Collector + 'static) {
        if let Err(error) = self.registry.register(Box::new(collector)) {
            tracing::error!(%error, "a metric will be missing from /metrics");
        }
    }
}
