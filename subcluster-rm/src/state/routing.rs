//! The tree and the policies in force here, and applications leaving for another home.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use steelwool_model::presence::{Fate, Nominee, Withdrawal};
use steelwool_model::queues::{QueueTree, Terms};
use steelwool_model::{ApplicationId, Generation, SubclusterName, SubclusterNumber};
use steelwool_policies::{Bar, Route};

use super::admission::Refusal;
use super::{Application, Change, Cluster, Effects};

/// The subcluster's part in the federation, by the tree in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Part {
    is_apart: bool,
    is_elastic: bool,
}

impl Cluster {
    pub(super) fn set_queues(
        &mut self,
        tree: Arc<QueueTree>,
        subcluster: &SubclusterName,
        effects: &mut Effects,
    ) {
        self.host_lists = tree.nodes.lists_in(subcluster).cloned().map(Arc::new);
        let own = tree.routing.own_queues.get(subcluster).map(AsRef::as_ref);
        let part = Part {
            is_apart: own.is_some(),
            is_elastic: tree.routing.policies.profile(subcluster).elastic.is_some(),
        };
        let rented = part
            .is_elastic
            .then(|| own.unwrap_or(&tree.config).for_rented_nodes(|it| tree.routing.is_over_budget(it)));
        let own =
            rented.or(own.cloned()).map(|config| Arc::new(QueueTree { config, ..QueueTree::clone(&tree) }));
        let had = std::mem::replace(&mut self.part, part);
        self.federation_tree = own.is_some().then(|| Arc::clone(&tree));
        let before = std::mem::replace(&mut self.queues, own.unwrap_or(tree));
        let QueueTree { config, labels, nodes, .. } = &*self.queues;
        let is_same = (&before.config, &before.labels, &before.nodes, had) == (config, labels, nodes, part);
        effects.push(if is_same { Change::Routing } else { Change::Queues });
        if before.nodes != self.queues.nodes {
            self.adopt_node_rules(effects);
        }
    }

    /// Whether it has a tree of its own.
    pub(crate) fn is_apart(&self) -> bool {
        self.part.is_apart
    }

    pub(crate) fn is_elastic(&self) -> bool {
        self.part.is_elastic
    }

    /// As the store had it.
    pub(crate) fn stored_tree(&self) -> &Arc<QueueTree> {
        self.federation_tree.as_ref().unwrap_or(&self.queues)
    }

    /// Only the home knows the application's own label, whether its asks are gangs, and where they may go.
    pub(crate) fn terms(&self, application: &Application, subcluster: &SubclusterName) -> Terms {
        let (position, spec) = (&application.position, application.home().map(|home| &home.submission.spec));
        let (label, gang) = (spec.and_then(|it| it.label.as_ref()), spec.is_some_and(|it| it.wants_gangs()));
        let route =
            spec.map(|spec| Route::new(&self.queues.routing, &position.queue, &application.user, spec));
        let reach =
            route.map(|route| route.reach(subcluster, self.roster.members.iter())).unwrap_or_default();
        Terms { reach, ..self.queues.config.terms(&position.queue, position.priority, label, gang) }
    }

    /// Why a waiting master may not start here, since the policies or its queue have changed.
    pub(crate) fn bar_to_master(&self, application: &Application) -> Option<Bar> {
        application.master_demand()?;
        let (own, spec) = (self.roster.member(self.number?)?, &application.home()?.submission.spec);
        Route::new(&self.queues.routing, &application.position.queue, &application.user, spec)
            .bar_at_home(&own.name)
    }

    pub(super) fn withdraw(&mut self, withdrawal: Withdrawal, effects: &mut Effects) {
        let Nominee { application: id, generation, .. } = withdrawal.nominee;
        let Some(application) =
            self.application(id).filter(|it| it.nominee().as_ref() == Some(&withdrawal.nominee))
        else {
            return;
        };
        debug_assert!(application.containers.is_empty());
        self.applications.remove(&id);
        self.refusals.insert((id, generation), Refusal::Withdrawn(withdrawal));
        effects.push(Change::Forgotten(id));
        effects.push(Change::OutcomeReady(id, generation));
    }

    /// Ends what is here of an application that has since been started again elsewhere.
    pub(super) fn supersede(&mut self, application: ApplicationId, by: Generation, effects: &mut Effects) {
        let Some(generation) = self.application(application).map(|it| it.generation).filter(|own| *own < by)
        else {
            return;
        };
        self.change(application, |it| {
            it.kill("it was started again elsewhere while this subcluster was silent", effects);
            it.accept_fate(Fate { application, generation, attempt: None, position: None }, effects);
        });
    }
}

impl Application {
    /// While it is at home, and no master of it has ever had a container.
    pub(crate) fn nominee(&self) -> Option<Nominee> {
        self.home().filter(|home| {
            home.launched_at.is_none() && self.attempt.number == self.generation.attempts_skipped() + 1
        })?;
        Some(Nominee { application: self.id(), generation: self.generation, placed: self.placed()? })
    }

    pub(super) fn write_off(&mut self, secondary: SubclusterNumber, effects: &mut Effects) {
        if self
            .home_mut()
            .is_some_and(|home| home.secondaries.contains(&secondary) && home.written_off.insert(secondary))
        {
            effects.push(Change::WrittenOff(self.id(), secondary));
        }
    }
}
