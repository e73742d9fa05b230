//! Global shares. Amounts are in containers of 1 GiB and 1 vcore.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use steelwool_model::queues::{Allotment, Bound, Entitlement, PerResource, Portion};
use steelwool_model::shares::{Appetite, Census, PartitionCensus, Shares};
use steelwool_model::{QueuePath, ResourceName, SubclusterName};

use super::*;

fn containers(count: u64) -> Resources {
    Resources::new(1024, 1).times(count)
}

fn path(name: &str) -> QueuePath {
    QueuePath::spelled(name).unwrap()
}

fn capped(name: &str, bound: Bound) -> Queue {
    let maximum =
        PerResource { named: [(ResourceName::memory().clone(), bound)].into(), rest: Bound::OfParent(1.0) };
    Queue { allotment: Allotment { maximum, ..Allotment::default() }, ..Queue::new(name) }
}

struct World {
    config: QueueConfig,
    shares: Shares,
    censuses: Vec<Census>,
    live: Vec<bool>,
    elastic: Option<usize>,
}

impl World {
    fn new(queues: Vec<Queue>, sizes: &[u64]) -> Self {
        let census = |size: &u64| {
            let partition = PartitionCensus {
                capacity: containers(*size),
                free: containers(*size),
                ..Default::default()
            };
            Census { partitions: [(None, partition)].into(), ..Census::default() }
        };
        let config = QueueConfig::new(Policy::default(), Queue::root(queues)).unwrap();
        Self {
            config,
            shares: Shares::default(),
            censuses: sizes.iter().map(census).collect(),
            live: vec![true; sizes.len()],
            elastic: None,
        }
    }

    fn appetite(&mut self, at: usize, queue: &str) -> &mut Appetite {
        let leaves = &mut self.censuses[at].partitions.get_mut(&None).unwrap().leaves;
        leaves.entry(path(queue)).or_insert_with(|| Appetite { step: containers(1), ..Appetite::default() })
    }

    /// What it uses and what waits, in each subcluster.
    fn with(mut self, queue: &str, demands: &[(u64, u64)]) -> Self {
        for (at, (used, waiting)) in demands.iter().enumerate() {
            let appetite = self.appetite(at, queue);
            (appetite.used, appetite.waiting) = (containers(*used), containers(*waiting));
            let partition = self.censuses[at].partitions.get_mut(&None).unwrap();
            partition.free = &partition.capacity - &partition.leaves.values().map(|it| &it.used).sum();
        }
        self
    }

    fn round(&mut self, turn: u64) {
        let name: SubclusterName = "sc".parse().unwrap();
        let participant = |(at, census)| Participant {
            number: SubclusterNumber(at as u32),
            name: &name,
            is_live: self.live[at],
            is_elastic: self.elastic == Some(at),
            census,
        };
        let participants: Vec<_> = self.censuses.iter().enumerate().map(participant).collect();
        self.shares = next_shares(&self.config, &self.shares, &participants, turn);
    }

    fn adopt(&mut self, at: usize) {
        self.censuses[at].slices = self.shares.of(SubclusterNumber(at as u32)).unwrap().slices;
    }

    fn settle(&mut self) {
        for _ in 0..3 {
            self.round(0);
            Vec::from_iter((0..self.live.len()).filter(|at| self.live[*at]))
                .into_iter()
                .for_each(|at| self.adopt(at));
        }
    }

    fn dues(&mut self, queue: &str) -> Vec<u64> {
        self.round(0);
        let due = |it: &steelwool_model::shares::Issued| it.dues[&(None, path(queue))].share.clone();
        let dues: Vec<_> = self.shares.subclusters.values().map(due).collect();
        assert!(dues.iter().all(|it| it.memory_mib.abs_diff(u64::from(it.vcores) * 1024) <= 512), "{dues:?}");
        dues.iter().map(|it| it.vcores.into()).collect()
    }

    /// As adopted, in MiB.
    fn slice(&self, at: usize, queue: &str) -> Option<u64> {
        self.censuses[at].slices.maxima.get(&(None, path(queue))).map(|it| it[ResourceName::memory()])
    }

    fn slices(&self, queue: &str) -> Vec<Option<u64>> {
        (0..self.live.len()).map(|at| self.slice(at, queue).map(|mib| mib / 1024)).collect()
    }
}

#[test]
fn a_queue_that_can_use_one_subcluster_gets_its_whole_guarantee_there() {
    for b in [[(100, 0), (100, 0)], [(0, 100), (0, 100)], [(0, 50), (100, 50)], [(100, 0), (0, 100)]] {
        let mut world = World::new(leaves(&["a", "b"]), &[100, 100]).with("a", &[(0, 100)]).with("b", &b);
        assert_eq!((world.dues("a"), world.dues("b")), (vec![100, 0], vec![0, 100]), "{b:?}");
    }
}

#[test]
fn a_queue_is_shifted_only_as_far_as_it_has_shown_demand_elsewhere() {
    let mut world =
        World::new(leaves(&["a", "b"]), &[100, 100]).with("a", &[(0, 100)]).with("b", &[(100, 50), (0, 50)]);
    assert_eq!((world.dues("a"), world.dues("b")), (vec![75, 25], vec![25, 75]));
}

#[test]
fn a_master_is_not_shifted_out_of_its_home() {
    let mut world =
        World::new(leaves(&["a", "b"]), &[100, 100]).with("a", &[(0, 100)]).with("b", &[(100, 0), (100, 0)]);
    world.appetite(0, "b").masters = containers(1);
    assert_eq!((world.dues("a"), world.dues("b")), (vec![99, 1], vec![1, 99]));
}

#[test]
fn queues_that_want_the_same_subcluster_share_it_by_their_guarantees() {
    let share = |name, part| Queue { allotment: Allotment::new(Portion::Fraction(part)), ..Queue::new(name) };
    let world = World::new(vec![share("a", 0.3), share("b", 0.7)], &[100, 100]);
    let mut world = world.with("a", &[(0, 500)]).with("b", &[(100, 500)]);
    assert_eq!((world.dues("a")[0], world.dues("b")[0]), (30, 70));
}

#[test]
fn nothing_is_shifted_that_need_not_be() {
    let world = World::new(leaves(&["a", "b", "c"]), &[90, 90]);
    let mut world =
        world.with("a", &[(60, 9), (0, 9)]).with("b", &[(0, 9), (60, 9)]).with("c", &[(0, 99), (0, 99)]);
    assert_eq!([world.dues("a"), world.dues("b"), world.dues("c")], [[60, 0], [0, 60], [30, 30]]);
}

#[test]
fn a_part_stays_where_preemption_is_clearing_room_for_it() {
    for (over, starved) in [("a", "b"), ("b", "a")] {
        // The second subcluster's grace period is over, and the first one's is not.
        let world = World::new(leaves(&["a", "b"]), &[8, 8]);
        let mut world = world.with(over, &[(8, 3), (4, 1)]).with(starved, &[(0, 8), (4, 4)]);
        world.appetite(0, starved).clearing = containers(4);
        assert_eq!([world.dues(over), world.dues(starved)], [[4, 4]; 2], "{starved} is starved");

        let mut world = world.with(starved, &[(0, 8), (8, 0)]).with(over, &[(8, 3), (0, 5)]);
        assert_eq!(world.dues(starved), [0, 8], "nobody is preempted for what came free elsewhere");
    }
}

#[test]
fn an_idle_siblings_part_goes_where_its_parent_has_demand() {
    let queues = vec![Queue::parent("p", leaves(&["x", "y"])), Queue::new("q")];
    let mut world = World::new(queues, &[100, 100]).with("p.x", &[(0, 100)]).with("q", &[(0, 0), (100, 0)]);
    assert_eq!([world.dues("p.x"), world.dues("p"), world.dues("q")], [[50, 0], [100, 0], [0, 100]]);
}

#[test]
fn fair_shares_are_among_the_queues_that_are_active_anywhere() {
    let mut world = World::new(leaves(&["a", "b", "idle"]), &[100, 100])
        .with("a", &[(0, 200)])
        .with("b", &[(100, 0), (100, 0)]);
    let fair = Policy { entitlement: Entitlement::FairShare, ..Policy::default() };
    world.config = QueueConfig::new(fair, world.config.root().clone()).unwrap();
    assert_eq!((world.dues("a"), world.dues("b")), (vec![100, 0], vec![0, 100]));
}

#[test]
fn a_slice_rises_only_after_the_matching_cut_is_acknowledged() {
    let mut world = World::new(vec![capped("a", Bound::OfParent(0.5)), Queue::new("b")], &[100, 100]);
    world.settle();
    assert_eq!(
        (world.slices("a"), world.censuses[0].slices.version),
        (vec![None, None], 0),
        "an idle tree costs nothing"
    );

    let mut world = world.with("a", &[(50, 50)]);
    for _ in 0..3 {
        world.round(0);
        world.adopt(0);
    }
    assert_eq!(world.slices("a"), [None, None], "the other has not adopted its cut");
    world.settle();
    assert_eq!(world.slices("a"), [Some(100), Some(0)]);

    let mut world = world.with("a", &[(0, 0)]);
    world.settle();
    assert_eq!(world.slices("a"), [None, None]);
}

#[test]
fn a_silent_subcluster_keeps_its_slice_and_nobody_else_gets_it() {
    let mut world = World::new(vec![capped("a", Bound::Absolute(40 * 1024))], &[100, 300]);
    world.settle();
    assert_eq!(world.slices("a"), [Some(10), Some(30)]);
    world.live[1] = false;
    let mut world = world.with("a", &[(10, 90)]);
    world.settle();
    assert_eq!(world.slices("a"), [Some(10), Some(30)]);
}

#[test]
fn a_maximum_of_few_containers_is_not_cut_into_useless_pieces() {
    for (most, expected) in [(1, [1, 0, 0]), (2, [1, 1, 0]), (4, [2, 1, 1])] {
        let mut world =
            World::new(vec![capped("a", Bound::Absolute(most * 1024))], &[8, 8, 8]).with("a", &[(0, 5); 3]);
        world.settle();
        assert_eq!(world.slices("a"), expected.map(Some));
    }
}

#[test]
fn a_cut_below_what_is_in_use_frees_room_only_as_containers_end() {
    let mut world =
        World::new(vec![capped("a", Bound::Absolute(10 * 1024))], &[20, 20]).with("a", &[(0, 20)]);
    world.settle();
    let mut world = world.with("a", &[(10, 10), (0, 10)]);
    world.settle();
    assert_eq!(world.slices("a"), [Some(5), Some(0)]);
    let mut world = world.with("a", &[(7, 10)]);
    world.settle();
    assert_eq!(world.slices("a"), [Some(5), Some(3)]);
}

#[test]
fn only_maxima_that_are_amounts_reach_into_an_elastic_subcluster() {
    let queues = vec![capped("part", Bound::OfParent(0.5)), capped("amount", Bound::Absolute(30 * 1024))];
    let mut world = World { elastic: Some(2), ..World::new(queues, &[20, 20, 100]) };
    world = world.with("part", &[(10, 50), (0, 0), (40, 9)]).with("amount", &[(5, 0), (0, 0), (0, 60)]);
    world.settle();
    // The first has room for only 5 more, and what nobody wants is spread.
    assert_eq!(
        (world.slices("part"), world.slices("amount")),
        (vec![Some(17), Some(2), None], vec![Some(5), Some(0), Some(25)])
    );
    assert!(world.shares.subclusters[&SubclusterNumber(2)].dues.is_empty());
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    /// The subclusters grant up to their slices at once, while the coordinator sees old censuses.
    #[test]
    fn slices_never_add_up_to_more_than_the_maximum(
        is_absolute: bool,
        steps in prop::collection::vec((0..6u8, 0..3usize, 0..30u64), 0..120),
    ) {
        const SIZES: [u64; 3] = [10, 20, 50];
        let bound = if is_absolute { Bound::Absolute(20 * 1024) } else { Bound::OfParent(0.25) };
        let [mut seen, mut real] = [(); 2].map(|()| World::new(vec![capped("a", bound), Queue::new("b")], &SIZES));
        seen.round(0);
        let cap = |real: &World, at: usize| real.slice(at, "a").unwrap_or(if is_absolute { 0 } else { SIZES[at] * 256 });
        for (action, at, count) in steps {
            match action {
                0 => real.appetite(at, "a").waiting = containers(count),
                1 => real.appetite(at, "a").used -= &containers(count),
                2 => seen.censuses[at] = real.censuses[at].clone(),
                3 => real.censuses[at].slices = seen.shares.of(SubclusterNumber(at as u32)).unwrap().slices,
                4 => seen.round(count),
                _ => seen.live[at] = count % 3 > 0,
            }
            let (room, appetite) = (cap(&real, at), real.appetite(at, "a"));
            let granted = appetite.waiting.each_min(&containers(room.saturating_sub(appetite.used.memory_mib) / 1024));
            (appetite.used, appetite.waiting) = (&appetite.used + &granted, &appetite.waiting - &granted);
            let held: u64 = (0..3).map(|at| cap(&real, at).max(real.appetite(at, "a").used.memory_mib)).sum();
            prop_assert!(held <= 20 * 1024, "{held} MiB");
        }
    }

    #[test]
    fn dues_fit_each_subcluster_and_add_up_to_each_guarantee(
        sizes in prop::array::uniform3(1..200u64),
        demands in prop::array::uniform4(prop::array::uniform3((0..50u64, prop_oneof![Just(0), 0..300u64]))),
        clearing in prop::array::uniform3(prop_oneof![Just(0), 0..60u64]),
    ) {
        let names = ["a", "b", "c", "d"];
        let world = World::new(leaves(&names), &sizes);
        let mut world = names.iter().zip(&demands).fold(world, |world, (name, demands)| world.with(name, demands));
        (0..3).for_each(|at| world.appetite(at, "c").clearing = containers(clearing[at]));
        world.round(0);
        let due = |at: usize, name: &str| {
            world.shares.subclusters[&SubclusterNumber(at as u32)].dues[&(None, path(name))].share.memory_mib
        };
        for (at, size) in sizes.iter().enumerate() {
            prop_assert!(names.iter().map(|name| due(at, name)).sum::<u64>() <= size * 1024 + 4);
        }
        for name in names {
            let (all, guarantee) = ((0..3).map(|at| due(at, name)).sum::<u64>(), sizes.iter().sum::<u64>() * 256);
            prop_assert!(all.abs_diff(guarantee) <= 16, "{name} has {all} of {guarantee} MiB");
        }
    }
}

#[test]
fn use_that_was_moved_into_a_queue_raises_no_slice_before_the_cut_elsewhere_is_acknowledged() {
    let mut world =
        World::new(vec![capped("a", Bound::Absolute(10 * 1024))], &[20, 20]).with("a", &[(0, 20)]);
    world.settle();
    let mut world = world.with("a", &[(0, 0), (6, 0)]);
    world.round(0);
    world.adopt(1);
    assert_eq!(world.slices("a"), [Some(10), Some(0)]);
}

#[test]
fn a_subcluster_that_never_uses_its_slice_does_not_keep_the_last_step_for_ever() {
    let mut world =
        World::new(vec![capped("a", Bound::Absolute(2 * 1024))], &[20, 20]).with("a", &[(1, 1), (0, 1)]);
    world.appetite(0, "a").masters = containers(1);
    let firsts = (0..8).map(|round| {
        world.round(round / 4);
        (0..2).for_each(|at| world.adopt(at));
        world.slices("a")[0]
    });
    assert!(firsts.collect::<Vec<_>>().contains(&Some(2)));
}

#[test]
fn a_router_with_an_old_report_does_not_give_away_what_is_in_use_beyond_a_cut() {
    let mut world = World::new(vec![capped("a", Bound::Absolute(4096))], &[10, 10]);
    let before_any_slice = world.censuses[0].clone();
    world = world.with("a", &[(0, 9), (0, 0)]);
    world.settle();
    world = world.with("a", &[(4, 5), (0, 9)]);
    world.settle();
    assert_eq!(world.slices("a"), [Some(2), Some(0)]);

    world.censuses[0] = before_any_slice;
    world.round(0);
    world.adopt(1);
    assert_eq!(world.slices("a")[1], Some(0));
}

#[test]
fn a_fraction_that_comes_to_its_parents_amount_is_sliced_too() {
    let children = vec![capped("d", Bound::OfPartition(0.75))];
    let team = Queue { children, is_parent: true, ..capped("team", Bound::Absolute(3072)) };
    let mut world = World::new(vec![team], &[2, 2]).with("team.d", &[(0, 2)]);
    world.settle();
    assert_eq!([world.slices("team")[0], world.slices("team.d")[0]], [Some(2); 2]);
}

#[test]
fn a_newcomer_gets_no_fraction_of_an_amount_while_another_holds_all_of_it() {
    let children = vec![capped("c", Bound::OfParent(0.5))];
    let team = Queue { children, is_parent: true, ..capped("team", Bound::Absolute(8192)) };
    let mut world = World::new(vec![team], &[10, 10]);
    let newcomer = std::mem::take(&mut world.censuses[1]);
    world.live[1] = false;
    world.settle();
    assert_eq!(world.slices("team.c"), [Some(4), None]);

    (world.censuses[1], world.live[1]) = (newcomer, true);
    world.round(0);
    world.adopt(1);
    assert_eq!(world.slices("team.c"), [Some(4), Some(0)]);
    world.settle();
    assert_eq!(world.slices("team.c"), [Some(2), Some(2)]);
}
