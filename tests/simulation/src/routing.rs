//! The operator's policies and drains, and the tags by which users confine their applications.

use std::collections::BTreeSet;
use std::sync::Arc;

use steelwool_model::queues::QueueTree;
use steelwool_model::routing::{
    HomePolicy, Intent, Policies, Profile, QueuePolicy, Routing, Rule, Settings, SplitPolicy, Weights,
};
use steelwool_model::{ApplicationSpec, QueuePath, SubclusterName, Timestamp};

use crate::operator::LEAVES;
use crate::world::World;

const SITES: [&str; 2] = ["east", "west"];
const TAG: &str = "secure";
const RELENTS_AT: Timestamp = Timestamp(200_000);

impl World {
    pub(crate) fn name_of(&self, subcluster: usize) -> &SubclusterName {
        &self.subclusters[subcluster].settings.subcluster
    }

    pub(crate) fn edit_routing(&mut self, edit: impl FnOnce(&mut Routing)) {
        let mut tree = QueueTree::clone(self.store.tree());
        edit(Arc::make_mut(&mut tree.routing));
        self.store_next(tree);
    }

    fn store_policies(&mut self, policies: Policies) {
        if let Err(error) = policies.validate() {
            self.violate(format!("the simulation made bad policies: {error}"));
        }
        self.edit_routing(|routing| (routing.version, routing.policies) = (routing.version + 1, policies));
    }

    /// Some runs start with none, as a new federation does.
    pub(crate) fn store_first_policies(&mut self) {
        if self.chance(0.3) {
            return;
        }
        let policies = self.draw_profiles();
        for job in 0..self.jobs.len() {
            let subcluster = self.index(self.subclusters.len());
            let name = self.name_of(subcluster).clone();
            let tag = match self.between(0..=11) {
                0 => format!("{}{}", ApplicationSpec::SITE_TAG, policies.profile(&name).site),
                1 => format!("{}{name}", ApplicationSpec::SUBCLUSTER_TAG),
                _ => continue,
            };
            self.jobs[job].spec.tags.insert(tag);
        }
        self.store_policies(policies);
        self.change_policies();
    }

    /// Every job keeps some home in every queue, since one without would rightly wait for ever.
    pub(crate) fn change_policies(&mut self) {
        // A master that has run would wait for ever if its home left the site that its tag names.
        let mut tags = self.jobs.iter().flat_map(|job| &job.spec.tags);
        let sites_may_change = !tags.any(|tag| tag.starts_with(ApplicationSpec::SITE_TAG));
        for _ in 0..8 {
            let mut policies = self.store.tree().routing.policies.clone();
            if policies.subclusters.is_empty() || (self.chance(0.15) && sites_may_change) {
                policies = self.draw_profiles();
            }
            policies.queues.clear();
            let paths = ["root", "root.team"].into_iter().chain(LEAVES);
            for path in paths.filter_map(|path| path.parse::<QueuePath>().ok()) {
                if path == QueuePath::root() || self.chance(0.3) {
                    let policy = self.draw_queue_policy(&policies);
                    policies.queues.insert(path, policy);
                }
            }
            if self.houses_every_job(&policies) {
                return self.store_policies(policies);
            }
        }
    }

    /// A master that has run waits while the policies bar its home, so in the end the operator lifts them.
    pub(crate) fn relent(&mut self) {
        let policies = self.store.tree().routing.policies.clone();
        if self.now > RELENTS_AT && !policies.queues.is_empty() {
            self.store_policies(Policies { queues: [].into(), ..policies });
        }
    }

    pub(crate) fn drain_subcluster(&mut self, subcluster: usize, until: Timestamp) {
        let name = self.name_of(subcluster).clone();
        self.outages.last_until(until);
        self.edit_routing(|routing| _ = routing.intents.entry(name.clone()).or_insert(Intent::Drained));
        let resume = move |routing: &mut Routing| {
            routing.intents.retain(|it, intent| (it, *intent) != (&name, Intent::Drained))
        };
        self.at(until, move |world| world.edit_routing(resume));
    }

    fn draw_profiles(&mut self) -> Policies {
        let mut policies = Policies::default();
        for subcluster in 0..self.subclusters.len() {
            let profile = Profile {
                elastic: None,
                site: SITES[usize::from(self.chance(0.35))].to_owned(),
                tags: self.chance(0.5).then(|| TAG.to_owned()).into_iter().collect(),
                cost: self.between(0..=1) as u32,
            };
            policies.subclusters.insert(self.name_of(subcluster).clone(), profile);
        }
        if SITES.iter().all(|site| policies.subclusters.values().any(|it| it.site == *site)) {
            policies.distances.insert((SITES[0].to_owned(), SITES[1].to_owned()), 50);
        }
        policies
    }

    fn draw_queue_policy(&mut self, policies: &Policies) -> QueuePolicy {
        let rule = self.chance(0.2).then(|| Rule {
            users: BTreeSet::from(["bob".to_owned()]),
            settings: self.draw_settings(policies),
            ..Rule::default()
        });
        QueuePolicy { settings: self.draw_settings(policies), rules: rule.into_iter().collect() }
    }

    fn draw_settings(&mut self, policies: &Policies) -> Settings {
        use HomePolicy as H;
        use SplitPolicy as S;
        let homes = [H::Load, H::Uniform, H::Weighted, H::Priority, H::Hash, H::Locality];
        let splits = [S::Headroom, S::Home, S::Broadcast, S::Locality, S::Spill];
        let mut settings = Settings {
            home: self.pick(&homes).filter(|_| self.chance(0.7)),
            home_weights: self.draw_weights(),
            split: self.pick(&splits).filter(|_| self.chance(0.7)),
            split_weights: self.draw_weights(),
            headroom_alpha: self.pick(&[None, Some(0.0), Some(0.5)]).flatten(),
            cross_sites: self.pick(&[None, Some(true), Some(true), Some(false)]).flatten(),
            move_waiting: self.chance(0.1).then_some(false),
            ..Settings::default()
        };
        let subcluster = self.index(self.subclusters.len());
        let (name, confinement) = (self.name_of(subcluster).clone(), &mut settings.confinement);
        match self.between(0..=14) {
            0 => _ = confinement.sites.insert(policies.profile(&name).site.clone()),
            1 => confinement.tags.clone_from(&policies.profile(&name).tags),
            2 => _ = confinement.subclusters.insert(name),
            _ => {}
        }
        settings
    }

    fn draw_weights(&mut self) -> Option<Weights> {
        let mut weights = Weights::new();
        for subcluster in 0..self.subclusters.len() {
            weights.insert(self.name_of(subcluster).clone(), self.between(0..=3) as f64);
        }
        (weights.values().any(|it| *it > 0.0) && self.chance(0.4)).then_some(weights)
    }
}
