//! The policies as they apply to one application.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use steelwool_model::membership::Member;
use steelwool_model::routing::{
    Berth, Confinement, Division, HomePolicy, Profile, Reach, Routing, Settings, SplitPolicy, Weights,
};
use steelwool_model::{ApplicationSpec, Error, QueuePath, Result, SubclusterName, UserName};

/// The weight of the heaviest subcluster, once weights are whole numbers.
const HEAVIEST: f64 = 1_000_000.0;

#[derive(Clone, Debug)]
pub struct Route {
    routing: Arc<Routing>,
    queue: QueuePath,
    /// With all that is inherited. The confinements are apart.
    settings: Settings,
    confinements: Vec<Confinement>,
    /// From the application's own tags, in lower case.
    sites: BTreeSet<String>,
    subclusters: BTreeSet<String>,
}

/// Why a subcluster is not for an application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bar {
    QueueConfined,
    ApplicationConfined,
    LacksQueue,
    Drained,
    NoWeight,
}

impl Bar {
    /// Whether it holds even if the application can go nowhere else.
    pub fn is_binding(self) -> bool {
        matches!(self, Self::QueueConfined | Self::ApplicationConfined | Self::LacksQueue)
    }
}

impl fmt::Display for Bar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::QueueConfined => "the queue is confined to others",
            Self::ApplicationConfined => "the application's tags name others",
            Self::LacksQueue => "its own tree lacks the queue",
            Self::Drained => "it is drained",
            Self::NoWeight => "its weight is 0",
        })
    }
}

fn tagged(tags: &BTreeSet<String>, prefix: &str) -> BTreeSet<String> {
    tags.iter().filter_map(|tag| Some(tag.to_lowercase().strip_prefix(prefix)?.to_owned())).collect()
}

/// The heaviest is [`HEAVIEST`], and only 0 becomes 0.
fn whole_weight(weights: Option<&Weights>, name: &SubclusterName) -> u32 {
    let Some(weights) = weights else { return HEAVIEST as u32 };
    let heaviest = weights.values().copied().fold(0.0, f64::max);
    weights.get(name).map_or(0, |weight| (weight / heaviest * HEAVIEST).ceil() as u32)
}

impl Route {
    pub fn new(routing: &Arc<Routing>, queue: &QueuePath, user: &UserName, spec: &ApplicationSpec) -> Self {
        Self::of(routing, queue, user, &spec.kind, &spec.tags)
    }

    /// For an application of this type and with these tags.
    pub fn of(
        routing: &Arc<Routing>,
        queue: &QueuePath,
        user: &UserName,
        kind: &str,
        tags: &BTreeSet<String>,
    ) -> Self {
        let layers = routing.policies.along(queue).flat_map(|policy| {
            let rule = policy.rules.iter().find(|rule| rule.matches(user.as_str(), kind, tags));
            rule.map(|rule| &rule.settings).into_iter().chain([&policy.settings])
        });
        let layers: Vec<_> = layers.collect();
        let settings = Settings {
            home: layers.iter().find_map(|it| it.home),
            home_weights: layers.iter().find_map(|it| it.home_weights.clone()),
            split: layers.iter().find_map(|it| it.split),
            split_weights: layers.iter().find_map(|it| it.split_weights.clone()),
            headroom_alpha: layers.iter().find_map(|it| it.headroom_alpha),
            cross_sites: layers.iter().find_map(|it| it.cross_sites),
            move_waiting: layers.iter().find_map(|it| it.move_waiting),
            restart: layers.iter().find_map(|it| it.restart),
            confinement: Confinement::default(),
        };
        Self {
            routing: Arc::clone(routing),
            queue: queue.clone(),
            settings,
            confinements: layers.iter().map(|it| it.confinement.clone()).collect(),
            sites: tagged(tags, ApplicationSpec::SITE_TAG),
            subclusters: tagged(tags, ApplicationSpec::SUBCLUSTER_TAG),
        }
    }

    pub fn queue(&self) -> &QueuePath {
        &self.queue
    }

    pub fn home_policy(&self) -> HomePolicy {
        self.settings.home.unwrap_or_default()
    }

    pub fn split_policy(&self) -> SplitPolicy {
        self.settings.split.unwrap_or_default()
    }

    pub fn moves_waiting(&self) -> bool {
        self.settings.move_waiting.unwrap_or(true)
    }

    pub(crate) fn profile(&self, name: &SubclusterName) -> &Profile {
        self.routing.policies.profile(name)
    }

    /// Weights steer, so they do not keep out an application that names its subclusters.
    pub(crate) fn home_weight(&self, name: &SubclusterName) -> u32 {
        let is_weighted = !matches!(self.home_policy(), HomePolicy::Uniform | HomePolicy::Hash);
        whole_weight(self.settings.home_weights.as_ref().filter(|_| is_weighted), name)
            .max(self.is_named(name).into())
    }

    fn is_named(&self, name: &SubclusterName) -> bool {
        self.subclusters.contains(&name.as_str().to_lowercase())
    }

    /// Why none of the application may run there.
    pub fn binding_bar(&self, name: &SubclusterName) -> Option<Bar> {
        let profile = self.profile(name);
        if !self.confinements.iter().all(|confinement| confinement.admits(name, profile)) {
            Some(Bar::QueueConfined)
        } else if !(self.sites.is_empty() || self.sites.contains(&profile.site))
            || !(self.subclusters.is_empty() || self.is_named(name))
        {
            Some(Bar::ApplicationConfined)
        } else {
            let own = self.routing.own_queues.get(name);
            own.is_some_and(|config| config.lineage(&self.queue).is_none()).then_some(Bar::LacksQueue)
        }
    }

    fn is_drained(&self, name: &SubclusterName) -> bool {
        self.routing.intents.contains_key(name) && !self.is_named(name)
    }

    /// Why it cannot become the application's home.
    pub fn bar_to_home(&self, name: &SubclusterName) -> Option<Bar> {
        let drained = || self.is_drained(name).then_some(Bar::Drained);
        self.binding_bar(name)
            .or_else(drained)
            .or_else(|| (self.home_weight(name) == 0).then_some(Bar::NoWeight))
    }

    /// Refuses a new application that the policies leave no place for. `members` are all that have joined.
    pub fn check<'a>(&self, members: impl Iterator<Item = &'a SubclusterName> + Clone) -> Result<()> {
        let queue = &self.queue;
        if self.home_policy() == HomePolicy::Reject {
            return Err(Error::invalid(format!(
                "the policy of queue {queue} rejects this application; use another queue, or have the policy changed"
            )));
        }
        // One that is only listed may be about to join, and then the application waits for it.
        let listed = self.routing.policies.subclusters.keys().chain(self.routing.intents.keys());
        let known: BTreeSet<_> = members.clone().cloned().chain(listed.cloned()).collect();
        if members.count() == 0 {
            return Ok(());
        }
        let lacks_site = |site: &&String| known.iter().all(|name| self.profile(name).site != **site);
        let lacks_name = |named: &&String| known.iter().all(|name| name.as_str().to_lowercase() != **named);
        let unknown = (self.sites.iter().find(lacks_site).map(|it| ("site", it)))
            .or_else(|| self.subclusters.iter().find(lacks_name).map(|it| ("subcluster", it)));
        if let Some((what, name)) = unknown {
            return Err(Error::invalid(format!(
                "the application is confined to the {what} {name:?}, and there is none; see `steelwool federationadmin list`"
            )));
        }
        if known.iter().all(|name| self.binding_bar(name).is_some()) {
            return Err(Error::invalid(format!(
                "queue {queue} may use no subcluster that this application may ({}); use another queue, or confine less",
                self.describe_bars(known.iter())
            )));
        }
        Ok(())
    }

    /// "east: it is drained; west: its weight is 0", for the first few that cannot be its home.
    pub fn describe_bars<'a>(&self, names: impl Iterator<Item = &'a SubclusterName>) -> String {
        let bars = names.filter_map(|name| Some(format!("{name}: {}", self.bar_to_home(name)?)));
        bars.take(5).collect::<Vec<_>>().join("; ")
    }

    /// Where its containers may go. A home that is drained goes on serving its own applications.
    pub fn reach<'a>(&self, home: &SubclusterName, members: impl Iterator<Item = &'a Member>) -> Reach {
        let (split, policies, site) = (self.split_policy(), &self.routing.policies, &self.profile(home).site);
        // If the policies have changed and now shut it out of its home, only they say where it goes.
        let is_at_home = self.binding_bar(home).is_none();
        let is_near = |name: &SubclusterName| {
            let may_cross = self.settings.cross_sites.unwrap_or(false) || self.profile(name).site == *site;
            name == home || !is_at_home || (may_cross && split != SplitPolicy::Home)
        };
        let mut open: Vec<_> =
            members.filter(|it| self.binding_bar(&it.name).is_none() && is_near(&it.name)).collect();
        let weights = self.settings.split_weights.as_ref().filter(|_| split == SplitPolicy::Locality);
        let weight = |member: &Member| whole_weight(weights, &member.name);
        let preferences: [&dyn Fn(&Member) -> bool; 2] =
            [&|it| it.name == *home || !self.is_drained(&it.name), &|it| weight(it) > 0];
        for is_preferred in preferences {
            if open.iter().any(|it| is_preferred(it)) {
                open.retain(|it| is_preferred(it));
            }
        }
        let rank = |Member { name, .. }: &Member| match (split, self.profile(name)) {
            (SplitPolicy::Spill, there) => (name != home, policies.distance(site, &there.site), there.cost),
            (SplitPolicy::Headroom | SplitPolicy::Home, there) => (false, 0, there.cost),
            (SplitPolicy::Broadcast | SplitPolicy::Locality, _) => (false, 0, 0),
        };
        let ranks = BTreeSet::from_iter(open.iter().map(|it| rank(it)));
        let tiers: BTreeMap<_, u32> = ranks.into_iter().zip(0..).collect();
        let berth = |it: &Member| Berth {
            tier: tiers.get(&rank(it)).copied().unwrap_or(0),
            weight: weight(it).max(1),
        };
        let division = match split {
            SplitPolicy::Headroom | SplitPolicy::Home | SplitPolicy::Spill => Division::Headroom,
            SplitPolicy::Broadcast => Division::Even,
            SplitPolicy::Locality => Division::Weighted {
                alpha: (self.settings.headroom_alpha.unwrap_or(1.0) * 1000.0).round() as u32,
            },
        };
        Reach { division, berths: Some(open.into_iter().map(|it| (it.number, berth(it))).collect()) }
    }
}
