//! Where the policies let an application run, worked out apart from `steelwool-policies`.

use steelwool_model::routing::{Policies, Settings, SplitPolicy, Weights};
use steelwool_model::{ApplicationId, ApplicationSpec, AttemptId, ContainerId, QueuePath};

use crate::clients::Job;
use crate::operator::LEAVES;
use crate::world::World;

/// What some policies say of one job in one queue.
struct Bounds<'a> {
    world: &'a World,
    policies: &'a Policies,
    job: &'a Job,
    /// The nearest first.
    layers: Vec<&'a Settings>,
}

impl<'a> Bounds<'a> {
    fn new(world: &'a World, policies: &'a Policies, job: &'a Job, queue: &QueuePath) -> Self {
        let mut layers = Vec::new();
        for policy in policies.along(queue) {
            let rule = policy.rules.iter().find(|rule| rule.users.contains(job.user.as_str()));
            layers.extend(rule.map(|rule| &rule.settings).into_iter().chain([&policy.settings]));
        }
        Self { world, policies, job, layers }
    }

    fn site(&self, subcluster: usize) -> &str {
        &self.policies.profile(self.world.name_of(subcluster)).site
    }

    fn split(&self) -> Option<SplitPolicy> {
        self.layers.iter().find_map(|it| it.split)
    }

    fn has_weight(&self, subcluster: usize, weights: fn(&Settings) -> Option<&Weights>) -> bool {
        let weights = self.layers.iter().find_map(|it| weights(it));
        weights.is_none_or(|it| it.get(self.world.name_of(subcluster)) > Some(&0.0))
    }

    fn admit(&self, subcluster: usize) -> bool {
        let name = self.world.name_of(subcluster);
        let agrees = |prefix: &str, own: &str| {
            self.job.spec.tags.iter().filter_map(|tag| tag.strip_prefix(prefix)).all(|named| named == own)
        };
        self.layers.iter().all(|it| it.confinement.admits(name, self.policies.profile(name)))
            && agrees(ApplicationSpec::SITE_TAG, self.site(subcluster))
            && agrees(ApplicationSpec::SUBCLUSTER_TAG, name.as_str())
    }

    /// An application that is shut out of its home may go wherever else it is admitted.
    fn reach(&self, home: usize, subcluster: usize) -> bool {
        let may_cross = self.layers.iter().find_map(|it| it.cross_sites) == Some(true);
        let is_near = self.split() != Some(SplitPolicy::Home)
            && (may_cross || self.site(home) == self.site(subcluster));
        self.admit(subcluster) && (subcluster == home || is_near || !self.admit(home))
    }
}

impl World {
    pub(crate) fn job(&self, application: ApplicationId) -> Option<&Job> {
        self.jobs.iter().find(|job| job.id == application)
    }

    pub(crate) fn houses_every_job(&self, policies: &Policies) -> bool {
        let has_home = |bounds: Bounds<'_>| {
            (0..self.subclusters.len())
                .any(|it| bounds.admit(it) && bounds.has_weight(it, |it| it.home_weights.as_ref()))
        };
        let mut leaves = LEAVES.iter().filter_map(|path| path.parse::<QueuePath>().ok());
        leaves.all(|leaf| self.jobs.iter().all(|job| has_home(Bounds::new(self, policies, job, &leaf))))
    }

    /// Invariant 8: whether the latest policies are certain to let the application's tasks into the subcluster.
    pub(crate) fn is_open_to(&self, attempt: AttemptId, queue: &QueuePath, subcluster: usize) -> bool {
        let (Some(job), Some(home)) = (self.job(attempt.application), self.checker.home_of(attempt)) else {
            return true;
        };
        let routing = &self.store.tree().routing;
        let bounds = Bounds::new(self, &routing.policies, job, queue);
        bounds.reach(home, subcluster)
            && (subcluster == home || !routing.intents.contains_key(self.name_of(subcluster)))
            && (bounds.split() != Some(SplitPolicy::Locality)
                || bounds.has_weight(subcluster, |it| it.split_weights.as_ref()))
    }

    /// A change takes a while to arrive, so a grant passes if any policies so far allow it in any of the job's queues.
    pub(crate) fn check_confinement(&mut self, subcluster: usize, container: ContainerId) {
        let (Some(job), Some(home)) =
            (self.job(container.application()), self.checker.home_of(container.attempt))
        else {
            return;
        };
        let queues: Vec<QueuePath> = job.spec.queue.parse().into_iter().chain(job.moved_to.clone()).collect();
        let all: Vec<_> = (self.store.trees.iter())
            .flat_map(|tree| queues.iter().map(|queue| Bounds::new(self, &tree.routing.policies, job, queue)))
            .collect();
        let is_confined_from = |subcluster| all.iter().all(|it| !it.admit(subcluster));
        let is_beyond_reach = |subcluster| all.iter().all(|it| !it.reach(home, subcluster));
        if is_confined_from(subcluster) {
            return self
                .violate(format!("{container} is granted in sc{subcluster}, outside its confinement"));
        }
        if is_beyond_reach(subcluster) {
            return self.violate(format!(
                "{container} is granted in sc{subcluster}, out of reach of its home sc{home}"
            ));
        }
        let mut subclusters = 0..self.subclusters.len();
        let is_confined = subclusters.clone().any(is_confined_from);
        let is_kept_near = subclusters.any(|it| is_beyond_reach(it) && !is_confined_from(it));
        let has_crossed = all.iter().all(|it| it.site(home) != it.site(subcluster));
        self.note_if(is_confined, "container granted under a confinement");
        self.note_if(is_kept_near && !container.is_master(), "container kept near its home");
        self.note_if(has_crossed, "container granted in another site");
    }
}
