//! The whole federation on a Router's `/metrics`.
//!
//! Each scrape reads what the Router already holds. So it calls no leader, and what has gone leaves no series.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use steelwool_daemon::now;
use steelwool_daemon::prometheus::core::{Collector, Desc};
use steelwool_daemon::prometheus::proto::MetricFamily;
use steelwool_daemon::prometheus::{self, GaugeVec, Opts};
use steelwool_model::Resources;
use steelwool_model::accounts::Day;
use steelwool_model::bursting::MachineState;
use steelwool_model::routing::SubclusterState;
use steelwool_policies::bursting::purses;
use steelwool_policies::describe_shares;

use crate::core::{Directory, queue_totals};
use crate::front::Front;
use crate::router::{Router, View};

/// The most queues that have series of their own.
const MAX_QUEUES: usize = 200;
/// The roster is read twice a second. A view older than this would mask the other Routers' figures.
const STALE_AFTER: Duration = Duration::from_secs(5);

/// A name, its labels and its help.
type Family = (&'static str, &'static [&'static str], &'static str);

const STORE_UP: Family = ("router_store_up", &[], "1 if this Router has read the store lately.");
const STATE: Family =
    ("federation_subcluster_state", &["subcluster", "state"], "1 for the state that a subcluster is in.");
const NODES: Family = ("federation_subcluster_nodes", &["subcluster", "state"], "A live subcluster's nodes.");
const APPLICATIONS: Family =
    ("federation_subcluster_applications", &["subcluster"], "Applications there, at home or as guests.");
const SUBCLUSTER_AMOUNTS: [Family; 2] = [
    ("federation_subcluster_memory_bytes", &["subcluster", "part"], "A live subcluster's memory."),
    ("federation_subcluster_vcores", &["subcluster", "part"], "A live subcluster's vcores."),
];
const QUEUE_AMOUNTS: [Family; 2] = [
    ("federation_queue_memory_bytes", &["queue", "part"], "A queue's memory, over all subclusters."),
    ("federation_queue_vcores", &["queue", "part"], "A queue's vcores, over all subclusters."),
];
const FOLDED: Family = ("federation_folded_queues", &[], "Queues that count only in those above them.");
const MACHINES: Family =
    ("federation_burst_machines", &["subcluster", "state"], "Rented machines that may exist.");
const TROUBLES: Family = (
    "federation_burst_provider_troubles",
    &["subcluster"],
    "Kinds of call to the provider that are failing.",
);
const PRICE: Family = ("federation_burst_price", &["subcluster"], "What its machines cost per hour.");
const SPENT: Family = ("federation_burst_spent", &["subcluster"], "What they have cost this month.");
const BUDGET: Family = ("federation_burst_budget", &["subcluster"], "What they may cost in a month.");
const QUEUE_SPENT: Family =
    ("federation_queue_burst_spent", &["queue"], "What a queue with a budget has spent this month.");
const QUEUE_BUDGET: Family =
    ("federation_queue_burst_budget", &["queue"], "What a queue may spend in a month.");

/// Call it before the store is opened, so that a Router that cannot open it says so.
pub(crate) fn export(front: &Arc<Front>) {
    let registered = create(STORE_UP).and_then(|store_up| {
        front.daemon.registry().register(Box::new(Gauges { front: Arc::downgrade(front), store_up }))
    });
    if let Err(error) = registered {
        tracing::error!(%error, "the federation will be missing from /metrics");
    }
}

/// A rate misses the step with which a series appears, so these start at zero.
pub(crate) fn start_counts(router: &Router) {
    for result in ["accepted", "refused", "unavailable"] {
        router.submissions.with_label_values(&[result]);
    }
}

struct Gauges {
    /// Weak, since it owns the registry that owns this.
    front: Weak<Front>,
    /// The registry knows a collector by the families that it describes, and one is enough.
    store_up: GaugeVec,
}

impl Collector for Gauges {
    fn desc(&self) -> Vec<&Desc> {
        self.store_up.desc()
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let router = self.front.upgrade().and_then(|front| front.router.get().cloned());
        let is_fresh = |router: &Arc<Router>| {
            router.directory().last_read().is_some_and(|at| now().since(at) < STALE_AFTER)
        };
        let (router, mut scrape) = (router.filter(is_fresh), Scrape::default());
        scrape.set(STORE_UP, &[], router.is_some().into());
        if let Some(router) = router {
            let (directory, view) = (router.directory().clone(), router.view());
            scrape.subclusters(&router, &directory);
            scrape.queues(&directory, &view);
            scrape.bursts(&view);
        }
        scrape.0.values().flat_map(Collector::collect).collect()
    }
}

fn create((name, labels, help): Family) -> prometheus::Result<GaugeVec> {
    GaugeVec::new(Opts::new(name, help).namespace("steelwool"), labels)
}

#[derive(Default)]
struct Scrape(BTreeMap<&'static str, GaugeVec>);

impl Scrape {
    fn set(&mut self, family: Family, labels: &[&str], value: f64) {
        if !self.0.contains_key(family.0) {
            self.0.extend(create(family).map(|gauges| (family.0, gauges)));
        }
        if let Some(Ok(gauge)) = self.0.get(family.0).map(|it| it.get_metric_with_label_values(labels)) {
            gauge.set(value);
        }
    }

    fn set_amount(&mut self, families: [Family; 2], labels: &[&str], amount: &Resources, with_vcores: bool) {
        self.set(families[0], labels, amount.memory_mib as f64 * f64::from(1 << 20));
        if with_vcores {
            self.set(families[1], labels, amount.vcores.into());
        }
    }

    fn subclusters(&mut self, router: &Router, directory: &Directory) {
        for report in router.known_subclusters() {
            let name = report.name.as_str();
            for state in SubclusterState::ALL {
                self.set(STATE, &[name, &state.as_str().to_lowercase()], (*state == report.state).into());
            }
            if !matches!(report.state, SubclusterState::Running | SubclusterState::Drained) {
                continue;
            }
            let room = report.load.total();
            for (state, nodes) in
                [("running", room.nodes), ("unhealthy", room.unhealthy_nodes), ("silent", room.silent_nodes)]
            {
                self.set(NODES, &[name, state], nodes.into());
            }
            self.set(APPLICATIONS, &[name], report.applications as f64);
            self.set_amount(SUBCLUSTER_AMOUNTS, &[name, "capacity"], &room.capacity, true);
            self.set_amount(SUBCLUSTER_AMOUNTS, &[name, "used"], &(&room.capacity - &room.free), true);
            let own = directory.entries().filter(|entry| Some(entry.member.number) == report.number);
            let partitions = own.flat_map(|entry| entry.summary.census.partitions.values());
            let waiting = partitions.flat_map(|it| it.leaves.values()).map(|leaf| &leaf.waiting).sum();
            self.set_amount(SUBCLUSTER_AMOUNTS, &[name, "waiting"], &waiting, counts_vcores(directory));
        }
    }

    fn queues(&mut self, directory: &Directory, view: &View) {
        let (config, participants) = (&directory.queues().config, directory.participants());
        let shares = describe_shares(config, &view.shares, &participants);
        let (totals, folded) = queue_totals(config, &shares, &participants, MAX_QUEUES);
        self.set(FOLDED, &[], folded as f64);
        for (path, total) in &totals {
            for (part, amount) in [
                ("guaranteed", &total.guaranteed),
                ("maximum", &total.maximum),
                ("used", &total.used),
                ("waiting", &total.waiting),
            ] {
                self.set_amount(QUEUE_AMOUNTS, &[path.as_str(), part], amount, counts_vcores(directory));
            }
        }
    }

    fn bursts(&mut self, view: &View) {
        let (routing, month) = (&view.queues.routing, Day::of(now()).first_of_month());
        for (name, (_, fleet)) in view.fleets.iter() {
            if routing.policies.profile(name).elastic.is_none() && fleet.machines.is_empty() {
                continue;
            }
            let name = name.as_str();
            for state in MachineState::ALL {
                let machines = fleet.machines.values().filter(|machine| machine.state == *state).count();
                self.set(MACHINES, &[name, &state.as_str().to_lowercase()], machines as f64);
            }
            self.set(TROUBLES, &[name], fleet.troubles.len() as f64);
            self.set(PRICE, &[name], fleet.price().as_f64());
            // A fleet's month turns only when it next spends.
            let spent = if fleet.spending.month == month { fleet.spending.total.as_f64() } else { 0.0 };
            self.set(SPENT, &[name], spent);
            if let Some(budget) = fleet.settings.budget {
                self.set(BUDGET, &[name], budget.as_f64());
            }
        }
        for purse in purses(routing, view.fleets.values().map(|(_, it)| it), now()).iter().take(MAX_QUEUES) {
            self.set(QUEUE_SPENT, &[purse.queue.as_str()], purse.spent.as_f64());
            self.set(QUEUE_BUDGET, &[purse.queue.as_str()], purse.budget.as_f64());
        }
    }
}

/// If not, a census has zero for them, which is no measurement.
fn counts_vcores(directory: &Directory) -> bool {
    directory.queues().config.policy().sizing.counts_vcores
}
