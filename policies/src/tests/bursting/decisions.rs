//! What one step rents and gives back.

use std::time::Duration;

use steelwool_model::bursting::{Elastic, Fleet, Holdup, MachineState, Shape, Unmet};
use steelwool_model::routing::Routing;
use steelwool_model::{Grace, NodeId, ResourceName, SubclusterNumber, Timestamp};

use super::cloud::PACE;
use super::{OWNER, START, gib, money, shape, unmet};
use crate::bursting::{Action, Backlog, Burster, Node, Purse, Reply, Sight, Standing, exhausted, purses};

struct Bench {
    burster: Burster,
    fleet: Fleet,
    sight: Sight,
    purses: Vec<Purse>,
}

impl Bench {
    /// It has seen an empty list.
    fn new(settings: Elastic) -> Self {
        let sight = Sight { now: START, nodes: Some([].into()), ..Sight::default() };
        let fleet = Fleet::new(OWNER.to_owned(), SubclusterNumber(1), settings);
        let mut bench =
            Self { burster: Burster::new("cloud".parse().unwrap(), PACE), fleet, sight, purses: Vec::new() };
        assert_eq!(bench.step(0, &[]), [Action::List]);
        bench.sight.replies = vec![Reply::Listed(Ok(Vec::new()))];
        bench
    }

    fn with(shapes: &[Shape]) -> Self {
        Self::new(Elastic::new("test", shapes.to_vec(), 100))
    }

    fn step(&mut self, seconds: u64, waits: &[Unmet]) -> Vec<Action> {
        self.sight.now = self.sight.now + Duration::from_secs(seconds);
        let mut backlog = Backlog::default();
        backlog.observe(self.sight.now, waits);
        let mut demand = backlog.ripe(self.sight.now, Duration::ZERO, Duration::ZERO);
        let actions = self.burster.step(&mut self.fleet, &self.sight, &mut demand, &mut self.purses);
        self.sight.replies.clear();
        actions
    }

    /// The shapes that are asked for.
    fn rents(&mut self, waits: &[Unmet]) -> Vec<String> {
        let shape = |action| if let Action::Create(_, shape) = action { Some(shape.name) } else { None };
        self.step(1, waits).into_iter().filter_map(shape).collect()
    }

    /// Each machine is made, and its node joins.
    fn boot(&mut self) {
        for (name, machine) in &self.fleet.machines {
            let (id, free) = (NodeId::new(name, 1).unwrap(), machine.shape.size.clone());
            let node = Node { id, standing: Standing::Open, containers: 0, free, keeps: None };
            self.sight.nodes.as_mut().unwrap().insert(name.clone(), node);
            self.sight.replies.push(Reply::Created(name.clone(), Ok(Some(name.clone()))));
        }
        self.step(1, &[]);
    }

    fn node(&mut self) -> &mut Node {
        self.sight.nodes.as_mut().unwrap().values_mut().next().unwrap()
    }
}

#[test]
fn the_cheapest_shapes_that_fit_are_rented_and_booting_ones_count() {
    let mut gpu = shape("gpu", 32, 3.0);
    gpu.size.set(ResourceName::gpu(), 2);
    let shapes = [shape("small", 4, 0.3), shape("large", 16, 1.0), gpu];
    let rents = |waits: &[Unmet]| Bench::with(&shapes).rents(waits);
    assert_eq!(rents(&[unmet(1, 3, gib(1))]), ["small"]);
    assert_eq!(rents(&[unmet(1, 35, gib(1))]), ["large", "large", "small"]);
    assert_eq!(rents(&[unmet(1, 1, gib(5))]), ["large"]);
    assert_eq!(rents(&[unmet(1, 1, gib(33))]), [""; 0]);
    let training = unmet(2, 3, gib(2).with(ResourceName::gpu(), 1));
    assert_eq!(rents(&[unmet(1, 20, gib(1)), training]), ["gpu", "gpu"]);

    let mut bench = Bench::with(&shapes);
    assert_eq!(bench.rents(&[unmet(1, 16, gib(1))]), ["large"]);
    assert_eq!(bench.rents(&[unmet(1, 16, gib(1))]), [""; 0]);
    assert_eq!(bench.rents(&[unmet(1, 18, gib(1))]), ["small"]);
}

#[test]
fn a_gang_is_rented_for_whole_or_not_at_all() {
    let gang = |count| [Unmet { gang: true, ..unmet(1, count, gib(3)) }];
    let mut bench = Bench::new(Elastic::new("test", vec![shape("small", 4, 1.0)], 3));
    assert_eq!((bench.rents(&gang(4)).len(), &bench.fleet.holdup), (0, &Some(Holdup::MaxNodes(3))));
    assert_eq!((bench.rents(&gang(3)).len(), &bench.fleet.holdup), (3, &None));
}

#[test]
fn a_master_gets_no_spot_node() {
    let shapes = [shape("spot", 4, 0.1), shape("steady", 4, 1.0)];
    assert_eq!(Bench::with(&shapes).rents(&[unmet(1, 1, gib(1))]), ["spot"]);
    assert_eq!(Bench::with(&shapes).rents(&[Unmet { ask: None, ..unmet(1, 1, gib(1)) }]), ["steady"]);
}

#[test]
fn a_creation_that_failed_counts_against_the_price_until_a_list_rules_it_out() {
    let mut bench = Bench::new(Elastic {
        max_price: Some(money(1.5)),
        ..Elastic::new("test", vec![shape("small", 4, 1.0)], 9)
    });
    let waits = [unmet(1, 4, gib(1))];
    bench.rents(&waits);
    let name = bench.fleet.machines.keys().next().unwrap().clone();
    bench.sight.replies = vec![Reply::Created(name, Err("timed out".into()))];
    bench.step(1, &waits);
    assert_eq!(
        (bench.step(40, &waits), &bench.fleet.holdup),
        (vec![Action::List], &Some(Holdup::MaxPrice(money(1.5))))
    );
    bench.sight.replies = vec![Reply::Listed(Ok(Vec::new()))];
    assert_eq!(bench.rents(&waits), ["small"]);
}

#[test]
fn a_node_that_keeps_shuffle_output_is_not_idle() {
    let mut bench = Bench::with(&[shape("small", 4, 1.0)]);
    bench.rents(&[unmet(1, 1, gib(1))]);
    bench.boot();
    let acts = |bench: &mut Bench, seconds| {
        Vec::from_iter(bench.step(seconds, &[]).into_iter().filter(|it| *it != Action::List))
    };
    bench.node().keeps = Some(true);
    assert_eq!([acts(&mut bench, 1), acts(&mut bench, 5000)], [[], []]);
    bench.node().keeps = Some(false);
    let id = bench.node().id.clone();
    assert_eq!(acts(&mut bench, 1), [Action::Drain(id, Grace::Forever)]);
    // A container was on its way, and has left output of its own.
    (bench.node().standing, bench.node().keeps) = (Standing::Draining, Some(true));
    assert_eq!(acts(&mut bench, 5000), []);
    bench.node().keeps = Some(false);
    assert!(matches!(acts(&mut bench, 1)[..], [Action::Drain(_, Grace::NONE), Action::Delete(_)]));
}

#[test]
fn growth_and_shrinkage_keep_to_their_rates() {
    let settings =
        Elastic { max_growth: 3, max_shrinkage: 2, ..Elastic::new("test", vec![shape("small", 1, 1.0)], 9) };
    let (mut bench, waits) = (Bench::new(settings), [unmet(1, 5, gib(1))]);
    assert_eq!([bench.rents(&waits).len(), bench.rents(&waits).len()], [3, 0]);
    assert_eq!(bench.fleet.holdup, Some(Holdup::MaxGrowth(3)));
    bench.step(60, &waits);
    assert_eq!(bench.fleet.machines.len(), 5);
    bench.boot();
    for seconds in [1, 120, 30] {
        bench.step(seconds, &[]);
    }
    assert_eq!(bench.fleet.decisions.iter().filter(|it| it.action.starts_with("give back")).count(), 2);
}

#[test]
fn a_queue_is_cut_off_before_its_budget_runs_out_and_until_the_month_ends() {
    let (mut routing, mut bench) = (Routing::default(), Bench::with(&[shape("small", 4, 1.0)]));
    routing.policies.queues.entry("root".parse().unwrap()).or_default().settings.burst_budget =
        Some(money(1.0));
    let draw =
        |routing: &Routing, bench: &Bench, now: Timestamp| purses(routing, [&bench.fleet].into_iter(), now);
    bench.purses = draw(&routing, &bench, START);
    // Seven could run for the least lease, of 500 s.
    assert_eq!(bench.rents(&[unmet(1, 400, gib(1))]).len(), 7);
    bench.boot();
    bench.node().containers = 1;
    while routing.over_budget.is_empty() {
        bench.step(5, &[]);
        routing.over_budget = exhausted(&draw(&routing, &bench, bench.sight.now), bench.sight.now);
    }
    assert!((money(0.7)..money(0.8)).contains(&bench.fleet.spending.total), "{}", bench.fleet.spending.total);
    bench.fleet.machines.clear();
    for (days, is_exhausted) in [(1, true), (31, false)] {
        let later = START + Duration::from_hours(24 * days);
        assert_eq!(!exhausted(&draw(&routing, &bench, later), later).is_empty(), is_exhausted);
    }
}

#[test]
fn only_demand_that_has_lasted_and_is_not_falling_is_ripe() {
    let ripe_after = |counts: &[u64], boot: u64| {
        let (mut backlog, mut now) = (Backlog::default(), START);
        for count in counts {
            now = now + Duration::from_secs(10);
            backlog.observe(now, &[unmet(1, *count, gib(1))]);
        }
        backlog
            .ripe(now, Duration::from_secs(30), Duration::from_secs(boot))
            .iter()
            .map(|it| it.count)
            .sum::<u64>()
    };
    assert_eq!([ripe_after(&[50, 50, 50], 120), ripe_after(&[50, 50, 50, 90], 120)], [0, 50]);
    assert_eq!([0, 10, 120].map(|boot| ripe_after(&[90, 80, 70, 60], boot)), [60, 40, 0]);
}

#[test]
fn a_gang_keeps_its_first_machines_while_the_rate_holds_back_its_last() {
    let settings = Elastic {
        max_growth: 1,
        idle_after: Duration::from_secs(20),
        ..Elastic::new("test", vec![shape("small", 4, 1.0)], 9)
    };
    let (mut bench, gang) = (Bench::new(settings), [Unmet { gang: true, ..unmet(1, 3, gib(4)) }]);
    bench.rents(&gang);
    bench.boot();
    (0..25).for_each(|_| drop(bench.step(5, &gang)));
    assert_eq!(bench.fleet.machines.values().filter(|it| it.state < MachineState::Draining).count(), 3);
}

#[test]
fn each_machine_is_paid_for_by_those_who_use_it_or_asked_for_it() {
    let mut bench = Bench::with(&[shape("small", 4, 1.0), shape("large", 64, 100.0)]);
    let training = Unmet { queue: "root.training".parse().unwrap(), ..unmet(2, 1, gib(64)) };
    assert_eq!(bench.rents(&[unmet(1, 1, gib(4)), training]).len(), 2);
    let prices = |bench: &Bench| Vec::from_iter(bench.fleet.prices().into_values());
    assert_eq!(prices(&bench), [money(1.0), money(100.0)]);
    let (large, _) = bench.fleet.machines.iter().find(|(_, it)| it.shape.name == "large").unwrap();
    let holds = |queue: &str, size| (("ada".parse().unwrap(), queue.parse().unwrap()), gib(size));
    bench.sight.holdings.insert(large.clone(), [holds("root.etl", 8), holds("root.training", 24)].into());
    bench.boot();
    assert_eq!(prices(&bench), [money(26.0), money(75.0)]);
}
