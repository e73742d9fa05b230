//! Policies, sites and confinement. The figures for homes are Hadoop's examples.

use std::collections::BTreeMap;
use std::sync::Arc;

use steelwool_model::bursting::{Elastic, Money, Shape};
use steelwool_model::routing::*;
use steelwool_model::{QueuePath, SubclusterName};

use super::*;

/// `a` and `b` are in the site `east`, `c` in `west`, and `d` in `far`, which is further from `east`.
struct World {
    tree: QueueTree,
    federation: Federation,
    spec: ApplicationSpec,
    user: &'static str,
}

fn name(text: &str) -> SubclusterName {
    text.parse().unwrap()
}

fn words<T: FromIterator<String>>(text: &str) -> T {
    text.split_whitespace().map(String::from).collect()
}

fn weights(weights: &[(&str, f64)]) -> Option<Weights> {
    Some(weights.iter().map(|(it, weight)| (name(it), *weight)).collect())
}

fn homes(home: HomePolicy) -> Settings {
    Settings {
        home: Some(home),
        home_weights: weights(&[("a", 0.5), ("b", 0.3), ("c", 0.2)]),
        ..Settings::default()
    }
}

fn in_sites(sites: &str) -> Settings {
    Settings {
        confinement: Confinement { sites: words(sites), ..Confinement::default() },
        ..Settings::default()
    }
}

impl World {
    fn new() -> Self {
        let load = Load { unlabelled: room(10, 8, 80), ..Load::default() };
        let view = |(it, number)| MemberView { member: member(it, number), live: true, load: load.clone() };
        let federation =
            Federation { version: 1, members: ["a", "b", "c", "d"].into_iter().zip(1..).map(view).collect() };
        let root = Queue::root(vec![Queue::parent("org", leaves(&["x", "y"]))]);
        let mut world =
            Self { tree: tree(Policy::default(), root), federation, spec: spec("x"), user: "ada" };
        let profile =
            |(it, site): (&str, &str)| (name(it), Profile { site: site.into(), ..Profile::default() });
        let policies = &mut world.routing().policies;
        policies.subclusters =
            [("a", "east"), ("b", "east"), ("c", "west"), ("d", "far")].map(profile).into();
        policies.distances =
            [(("east".into(), "west".into()), 10), (("east".into(), "far".into()), 90)].into();
        world
    }

    fn routing(&mut self) -> &mut Routing {
        Arc::make_mut(&mut self.tree.routing)
    }

    fn policy(&mut self, queue: &str) -> &mut QueuePolicy {
        self.routing().policies.queues.entry(queue.parse().unwrap()).or_default()
    }

    fn with(mut self, queue: &str, settings: Settings) -> Self {
        self.policy(queue).settings = settings;
        self
    }

    fn without(mut self, silent: &str) -> Self {
        self.federation.members.iter_mut().for_each(|it| it.live &= it.member.name != name(silent));
        self
    }

    fn tagged(mut self, tags: &str) -> Self {
        self.spec.tags = words(tags);
        self
    }

    fn preview_of(&self, queue: &str) -> Result<Preview, Error> {
        assert_eq!(self.tree.routing.policies.validate(), Ok(()));
        preview(&self.tree, &self.federation, &queue.parse().unwrap(), caller(self.user).user(), &self.spec)
    }

    /// Each subcluster's part of the homes, in percent.
    fn shares(&self) -> Vec<u32> {
        self.preview_of("root.org.x")
            .unwrap()
            .subclusters
            .values()
            .map(|it| (it.share * 100.0).round() as u32)
            .collect()
    }

    /// Tiers apart by `>`.
    fn reach_from(&self, home: &str) -> String {
        let tiers = &self.preview_of("root.org.x").unwrap().subclusters[&name(home)].reach;
        let tier =
            |tier: &Vec<SubclusterName>| tier.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(" ");
        tiers.iter().map(tier).collect::<Vec<_>>().join(" > ")
    }

    fn needs(&self) -> Needs {
        let placed = place(&self.tree, &self.federation, &caller(self.user), &self.spec).unwrap();
        Needs::of(&self.tree, caller(self.user).user(), &self.spec, &placed)
    }

    fn home_for(&self, needs: &Needs) -> u32 {
        let live = self.federation.members.iter().filter(|it| it.live);
        let candidates: Vec<_> =
            live.map(|it| HomeCandidate { member: &it.member, load: &it.load, sent: 0 }).collect();
        choose_home(ApplicationId { timestamp: 0, number: 0 }, needs, &candidates).unwrap().0
    }
}

#[test]
fn uniform_gives_each_an_equal_chance_whatever_the_weights() {
    assert_eq!(World::new().with("root", homes(HomePolicy::Uniform)).without("d").shares(), [33, 33, 33, 0]);
}

#[test]
fn weighted_divides_by_the_weights_of_those_that_are_live() {
    let world = World::new().with("root", homes(HomePolicy::Weighted));
    assert_eq!(world.shares(), [50, 30, 20, 0]);
    let [a, b, c, _] = world.without("b").shares()[..] else { panic!() };
    assert!(a.abs_diff(71) <= 1 && b == 0 && c.abs_diff(29) <= 1, "5/7 and 2/7 are not {a}% and {c}%");
}

#[test]
fn priority_takes_the_highest_weight_and_the_next_while_that_is_out() {
    let world = World::new().with("root", homes(HomePolicy::Priority));
    assert_eq!(world.shares(), [100, 0, 0, 0]);
    assert_eq!(world.without("a").shares(), [0, 100, 0, 0]);
}

#[test]
fn hash_moves_only_the_queues_of_a_subcluster_that_leaves() {
    let homes_of = |world: &World| -> Vec<SubclusterName> {
        let home = |number| {
            let prospects = world.preview_of(&format!("root.q{number}")).unwrap().subclusters;
            prospects.into_iter().find(|(_, it)| it.share == 1.0).unwrap().0
        };
        (0..200).map(home).collect()
    };
    let world = World::new().with("root", homes(HomePolicy::Hash));
    let (before, after) = (homes_of(&world), homes_of(&world.without("b")));
    assert!(before.iter().zip(&after).all(|(old, new)| (old == new) != (*old == name("b"))));
    let counts = ["a", "b", "c", "d"].map(|it| before.iter().filter(|home| **home == name(it)).count());
    assert!(counts.iter().all(|count| (35..=65).contains(count)), "{counts:?}");
}

#[test]
fn load_takes_the_most_room_among_those_with_a_weight() {
    let settings =
        Settings { home_weights: weights(&[("a", 1.0), ("b", 1.0), ("c", 0.0)]), ..Settings::default() };
    let mut world = World::new().with("root", settings);
    for (view, free_gib) in world.federation.members.iter_mut().zip([10, 40, 90]) {
        view.load.unlabelled = room(20, 8, free_gib);
    }
    assert_eq!(world.home_for(&world.needs()), 2);
}

#[test]
fn locality_takes_the_subcluster_of_the_masters_host_or_else_goes_by_weight() {
    let world = World::new().with("root", homes(HomePolicy::Locality));
    let near = |number| Needs { near: [SubclusterNumber(number)].into(), ..world.needs() };
    let (near_b, near_unweighted) = (near(2), near(4));
    assert_eq!((world.home_for(&near_b), world.home_for(&near_unweighted)), (2, 1));
    assert_eq!(world.shares(), [50, 30, 20, 0]);
    assert_eq!(world.without("b").home_for(&near_b), 1);
}

#[test]
fn reject_closes_a_queue_and_all_beneath_it_that_say_nothing_else() {
    let world =
        World::new().with("root.org", homes(HomePolicy::Reject)).with("root.org.y", homes(HomePolicy::Load));
    let error = refusal(place(&world.tree, &world.federation, &caller("ada"), &spec("x")));
    assert!(
        error.message().contains("the policy of queue root.org.x rejects") && !error.is_retriable(),
        "{error}"
    );
    assert!(place(&world.tree, &world.federation, &caller("ada"), &spec("y")).is_ok());
}

#[test]
fn each_key_is_inherited_on_its_own_and_the_first_matching_rule_overrides_its_queue() {
    let priority = Settings { home: Some(HomePolicy::Priority), ..Settings::default() };
    let mut world = World::new().with("root", homes(HomePolicy::Weighted)).with("root.org", priority);
    let only = |it| Settings { home_weights: weights(&[(it, 1.0)]), ..Settings::default() };
    world.policy("root").rules = vec![
        Rule { users: words("bob"), kinds: words("spark"), settings: only("b"), ..Rule::default() },
        Rule { tags: words("Night"), settings: only("c"), ..Rule::default() },
    ];
    assert_eq!(world.shares(), [100, 0, 0, 0]);
    world = World { user: "bob", ..world }.tagged("night other");
    assert_eq!(world.shares(), [0, 0, 100, 0]);
    world.spec.kind = "SPARK".into();
    assert_eq!(world.shares(), [0, 100, 0, 0]);
}

#[test]
fn containers_stay_in_the_homes_site_unless_the_queue_lets_them_cross() {
    let split =
        |split, cross| Settings { split: Some(split), cross_sites: Some(cross), ..Settings::default() };
    let reach = |settings| World::new().with("root", settings).reach_from("b");
    assert_eq!(World::new().reach_from("b"), "a b");
    assert_eq!(reach(split(SplitPolicy::Broadcast, true)), "a b c d");
    assert_eq!(reach(split(SplitPolicy::Home, true)), "b");
    assert_eq!(reach(split(SplitPolicy::Spill, false)), "b > a");
    assert_eq!(reach(split(SplitPolicy::Spill, true)), "b > a > c > d");
    let weighted =
        Settings { split_weights: weights(&[("a", 1.0), ("d", 3.0)]), ..split(SplitPolicy::Locality, true) };
    assert_eq!(reach(weighted), "a d");
}

#[test]
fn cheaper_room_is_used_first() {
    let mut world = World::new();
    for costly in ["a", "c", "d"] {
        world.routing().policies.subclusters.get_mut(&name(costly)).unwrap().cost = 5;
    }
    assert_eq!((world.home_for(&world.needs()), world.reach_from("a").as_str()), (2, "b > a"));
}

#[test]
fn confinements_only_narrow_down_the_tree_and_by_the_applications_tags() {
    let crossing = Settings { cross_sites: Some(true), ..in_sites("east west") };
    let world = World::new().with("root", crossing).with("root.org.x", in_sites("west far east"));
    assert_eq!((world.shares()[3], world.reach_from("a").as_str()), (0, "a b c"));
    let world = world.tagged("steelwool:site=WEST steelwool:site=far");
    assert_eq!((world.shares(), world.reach_from("c")), (vec![0, 0, 100, 0], "c".to_owned()));

    let world = world.tagged("steelwool:subcluster=d");
    let error = world.preview_of("root.org.x").unwrap_err();
    assert!(
        error.message().contains("d: the queue is confined to others") && !error.is_retriable(),
        "{error}"
    );
    let error = world.tagged("steelwool:site=wset").preview_of("root.org.x").unwrap_err();
    assert!(error.message().contains("site \"wset\", and there is none"), "{error}");
}

#[test]
fn a_confined_application_waits_in_its_full_sites_and_has_no_home_while_they_are_silent() {
    let mut world = World::new().with("root", in_sites("west"));
    world.federation.members[2].load.unlabelled = room(10, 8, 0);
    assert_eq!(world.shares(), [0, 0, 100, 0]);
    assert_eq!(world.without("c").shares(), [0, 0, 0, 0]);
}

#[test]
fn a_drained_subcluster_serves_only_its_own_applications_and_those_that_name_it() {
    let mut world = World::new();
    world.routing().intents = BTreeMap::from([(name("b"), Intent::Drained)]);
    assert_eq!((world.shares()[1], world.reach_from("a").as_str()), (0, "a"));
    let members = world.federation.members.iter().map(|it| &it.member);
    assert_eq!(world.needs().route.reach(&name("b"), members).berths.unwrap().len(), 2);
    assert_eq!(
        world.with("root", homes(HomePolicy::Priority)).tagged("steelwool:subcluster=b").shares(),
        [0, 100, 0, 0]
    );
}

#[test]
fn an_application_whose_home_has_been_shut_out_gets_its_containers_where_it_may() {
    let home_only = Settings { split: Some(SplitPolicy::Home), ..in_sites("west") };
    let world = World::new().with("root", home_only);
    let reach = world.needs().route.reach(&name("a"), world.federation.members.iter().map(|it| &it.member));
    assert_eq!(Vec::from_iter(reach.berths.unwrap().into_keys()), [SubclusterNumber(3)]);
}

#[test]
fn a_subcluster_with_its_own_tree_gets_only_the_queues_that_it_has() {
    let mut world = World::new();
    let own =
        QueueConfig::new(Policy::default(), Queue::root(vec![Queue::parent("org", leaves(&["y"]))])).unwrap();
    world.routing().own_queues.insert(name("a"), own.into());
    let bar = |queue| world.preview_of(queue).unwrap().subclusters[&name("a")].bar;
    assert_eq!((bar("root.org.x"), bar("root.org.y")), (Some(Bar::LacksQueue), None));
}

#[test]
fn policies_that_cannot_have_been_meant_are_refused() {
    let fault = |settings| {
        World::new().with("root.org", settings).tree.routing.policies.validate().unwrap_err().to_string()
    };
    assert!(fault(in_sites("eats")).contains("queue root.org names the site \"eats\""));
    for weight in [0.0, -1.0, f64::NAN] {
        assert!(
            fault(Settings { home_weights: weights(&[("a", weight)]), ..Settings::default() })
                .contains("weight")
        );
    }
    let hasty = Some(Restart::After(std::time::Duration::from_secs(3)));
    assert!(fault(Settings { restart: hasty, ..Settings::default() }).contains("under 10s"));
    let mut world = World::new();
    world.policy("root").rules.push(Rule::default());
    assert!(
        world
            .tree
            .routing
            .policies
            .validate()
            .unwrap_err()
            .message()
            .contains("rule 1 of queue root matches every")
    );
    assert_eq!(world.tree.routing.policies.restart_after(&QueuePath::root()), None);
}

/// `d` is elastic, with no nodes yet and a shape of 64 GiB.
fn with_a_cloud(burst: Option<bool>) -> World {
    let mut world = World::new().with("root.org", Settings { burst, ..Settings::default() });
    let shape = Shape {
        name: "big".into(),
        size: Resources::new(65_536, 8),
        label: None,
        price: Money(1),
        spot: false,
    };
    world.routing().policies.subclusters.get_mut(&name("d")).unwrap().elastic =
        Some(Elastic::new("any", vec![shape], 9));
    world.federation.members[3].load = Load::default();
    world
}

#[test]
fn only_a_queue_that_opts_in_reaches_an_elastic_subcluster_and_only_after_owned_room() {
    assert_eq!(with_a_cloud(None).reach_from("a"), "a b");
    let world = with_a_cloud(Some(true));
    assert_eq!((world.reach_from("a"), world.shares()), ("a b > d".to_owned(), vec![33, 33, 33, 0]));
    let confined = world.with("root", in_sites("east"));
    assert_eq!(confined.reach_from("a"), "a b");
}

#[test]
fn a_master_that_fits_only_a_shape_is_accepted_only_in_a_queue_that_bursts() {
    let [mut frugal, mut bursting] = [None, Some(true)].map(with_a_cloud);
    for world in [&mut frugal, &mut bursting] {
        world.spec.master_size = Resources::new(40_960, 1);
    }
    assert!(place(&frugal.tree, &frugal.federation, &caller("ada"), &frugal.spec).is_err());
    assert_eq!(bursting.home_for(&bursting.needs()), 4);
}

impl World {
    /// The subclusters open to the containers of an application that already has this home.
    fn berths_from(&self, home: &str) -> Vec<u32> {
        let route =
            Route::new(&self.tree.routing, &"root.org.x".parse().unwrap(), caller("ada").user(), &self.spec);
        let reach = route.reach(&name(home), self.federation.members.iter().map(|it| &it.member));
        reach.berths.unwrap().into_keys().map(|number| number.0).collect()
    }
}

#[test]
fn an_application_that_is_shut_out_of_its_home_stays_in_its_site_if_it_can() {
    let confined_to = |names: &str| {
        let confinement =
            Confinement { subclusters: names.split(' ').map(name).collect(), ..Confinement::default() };
        World::new().with("root", Settings { confinement, ..Settings::default() }).berths_from("a")
    };
    assert_eq!([confined_to("b c"), confined_to("c d")], [vec![2], vec![3, 4]]);
}

#[test]
fn a_home_whose_own_tree_drops_the_queue_lets_its_applications_finish() {
    let mut world = World::new();
    world.routing().own_queues.insert(name("a"), QueueConfig::default().into());
    assert_eq!([world.berths_from("a"), world.berths_from("b")], [vec![1, 2], vec![2]]);
}

#[test]
fn an_application_whose_subclusters_all_have_weight_0_is_refused() {
    let world = World::new().with("root", homes(HomePolicy::Weighted)).with("root.org", in_sites("far"));
    assert!(world.preview_of("root.org.x").unwrap_err().to_string().contains("d: its weight is 0"));
}
