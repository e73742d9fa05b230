//! Choosing the subcluster that runs an application's master.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use steelwool_model::membership::{Load, Member, Room};
use steelwool_model::presence::Placed;
use steelwool_model::queues::QueueTree;
use steelwool_model::routing::HomePolicy;
use steelwool_model::{ApplicationId, ApplicationSpec, Label, Resources, SubclusterNumber, UserName};

use crate::{Route, draw};

/// A live subcluster that may become a home.
#[derive(Clone, Copy, Debug)]
pub struct HomeCandidate<'a> {
    pub member: &'a Member,
    pub load: &'a Load,
    /// How many applications were sent there since it reported `load`.
    pub sent: u64,
}

/// What an application wants of its home.
#[derive(Clone, Debug)]
pub struct Needs {
    /// The room that its master takes. An unmanaged one takes none.
    pub master: Option<Resources>,
    pub master_label: Option<Label>,
    /// Of its tasks.
    pub label: Option<Label>,
    pub route: Route,
    /// The subclusters that are known to have a host that its master names.
    pub near: BTreeSet<SubclusterNumber>,
}

impl Needs {
    pub fn of(tree: &QueueTree, user: &UserName, spec: &ApplicationSpec, placed: &Placed) -> Self {
        let terms = tree.config.terms(&placed.queue, placed.priority, spec.label.as_ref(), false);
        Self {
            master: (!spec.unmanaged).then(|| terms.sizing.counted(&placed.master_size)),
            master_label: placed.master_label.clone(),
            label: terms.default_label,
            route: Route::new(&tree.routing, &placed.queue, user, spec),
            near: BTreeSet::new(),
        }
    }

    /// Whether the policies allow it, and a node there could hold the master once it has room.
    pub fn are_met_by(&self, member: &Member, load: &Load) -> bool {
        self.route.bar_to_home(&member.name).is_none()
            && self.master.as_ref().is_none_or(|size| {
                self.room_in(load).largest_nodes.can_hold(size)
                    || self
                        .route
                        .shapes(&member.name)
                        .any(|it| it.suits(size, self.master_label.as_ref(), true))
            })
    }

    /// Whether they are met, and its nodes have room for the master now.
    pub fn fit_at_once(&self, candidate: &HomeCandidate<'_>) -> bool {
        self.are_met_by(candidate.member, candidate.load)
            && self.room_in(candidate.load).slots_for(&self.size()) > candidate.sent
    }

    fn size(&self) -> Resources {
        self.master.clone().unwrap_or(Resources::new(1, 0))
    }

    /// The master's partition or, if it has none, the tasks'.
    fn room_in(&self, load: &Load) -> Room {
        load.open_to(if self.master.is_some() { &self.master_label } else { &self.label }.as_ref())
    }
}

/// A candidate that could hold the master.
struct Able<'a> {
    member: &'a Member,
    room: Room,
    sent: u64,
    has_label: bool,
    cost: u32,
}

/// Keeps only those that pass, unless none does.
fn prefer(able: &mut Vec<Able<'_>>, passes: impl Fn(&Able<'_>) -> bool) {
    if able.iter().any(&passes) {
        able.retain(passes);
    }
}

/// The home for an application by its queue's policy, or `None` if no candidate meets its needs.
///
/// Under any policy, a healthy node that could hold the master counts first, then having nodes with the tasks' label.
pub fn choose_home(
    application: ApplicationId,
    needs: &Needs,
    candidates: &[HomeCandidate<'_>],
) -> Option<SubclusterNumber> {
    let (route, size) = (&needs.route, needs.size());
    let able = candidates.iter().filter(|one| needs.are_met_by(one.member, one.load)).map(|one| Able {
        member: one.member,
        room: needs.room_in(one.load),
        sent: one.sent,
        has_label: needs.label.as_ref().is_some_and(|label| one.load.open_to(Some(label)).nodes > 0),
        cost: route.profile(&one.member.name).cost,
    });
    let mut able: Vec<_> = able.collect();
    // If the owned ones are full, it is moved once it has waited.
    prefer(&mut able, |one| !route.is_elastic(&one.member.name));
    // An application that was accepted before its queue began to reject them still needs a home.
    let is_by_load = matches!(route.home_policy(), HomePolicy::Load | HomePolicy::Reject);
    if is_by_load && let Some(roomiest) = roomiest(&able, &size) {
        return Some(roomiest);
    }
    prefer(&mut able, |one| one.room.healthy_shapes().can_hold(&size));
    prefer(&mut able, |one| one.has_label);
    let turn = application.timestamp.wrapping_add(application.number.into());
    let weight = |one: &Able<'_>| u64::from(route.home_weight(&one.member.name));
    let chosen = match route.home_policy() {
        // When all are full their reports stop changing, so any ranking would pile every application on one.
        HomePolicy::Load | HomePolicy::Reject => {
            let least = able.iter().map(|one| one.cost).min();
            able.retain(|one| Some(one.cost) == least);
            draw::by_weight(turn, &able, |one| one.room.capacity.memory_mib.max(1))
        }
        HomePolicy::Uniform | HomePolicy::Weighted => draw::by_weight(turn, &able, weight),
        HomePolicy::Locality => {
            prefer(&mut able, |one| needs.near.contains(&one.member.number));
            draw::by_weight(turn, &able, weight)
        }
        HomePolicy::Priority => able.iter().max_by_key(|one| (weight(one), Reverse(&one.member.name))),
        HomePolicy::Hash => {
            able.iter().max_by_key(|one| draw::score(route.queue().as_str(), one.member.name.as_str()))
        }
    };
    chosen.map(|one| one.member.number)
}

/// An application will want more than its master, so each one that was sent counts as taking an equal share
/// of the free memory. A burst between two reports thus spreads in proportion to the room.
fn roomiest(able: &[Able<'_>], size: &Resources) -> Option<SubclusterNumber> {
    let roomiest = able.iter().filter(|one| one.room.slots_for(size) > one.sent).max_by_key(|one| {
        (
            one.has_label,
            Reverse(one.cost),
            one.room.free.memory_mib / (one.sent + 1),
            Reverse(one.member.number),
        )
    });
    roomiest.map(|one| one.member.number)
}
