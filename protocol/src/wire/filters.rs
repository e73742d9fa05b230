//! Which applications or nodes a client wants listed.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use steelwool_model::{
    ApplicationFilter, ApplicationId, ApplicationState, Coverage, Error, NodeState, Result, Timestamp,
    UserName,
};

use super::field::{short, unknown, unsigned};
use super::{Wire, v1};

/// Which applications a client wants.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Selection {
    pub(crate) filter: ApplicationFilter,
    /// Only those of the caller.
    pub(crate) own: bool,
}

impl Selection {
    pub(crate) fn for_caller(self, user: &UserName) -> ApplicationFilter {
        let Self { mut filter, own } = self;
        if own {
            if !filter.users.is_empty() && !filter.users.contains(user.as_str()) {
                filter.limit = Some(0);
            }
            filter.users = BTreeSet::from([user.to_string()]);
        }
        filter
    }
}

impl Wire<v1::ListRequest> for Selection {
    fn to_wire(self) -> v1::ListRequest {
        let Self { filter, own } = self;
        let (started_from, started_until) = write_range(filter.submitted);
        let (finished_from, finished_until) = write_range(filter.finished);
        v1::ListRequest {
            kinds: filter.kinds.into_iter().collect(),
            states: filter.states.into_iter().map(Wire::to_wire).collect(),
            users: filter.users.into_iter().collect(),
            queues: filter.queues.into_iter().collect(),
            limit: filter.limit.and_then(|limit| limit.try_into().ok()),
            started_from,
            started_until,
            finished_from,
            finished_until,
            tags: filter.tags.into_iter().collect(),
            scope: own.then_some(v1::Scope::Own.into()),
            name: filter.name,
            final_statuses: filter.final_statuses.into_iter().map(Wire::to_wire).collect(),
            after: filter.after.to_wire(),
        }
    }

    fn from_wire(wire: v1::ListRequest) -> Result<Self> {
        let scope = wire.scope.unwrap_or_default();
        let own = v1::Scope::try_from(scope).map_err(|_| unknown(scope, "Scope"))? == v1::Scope::Own;

        let mut filter = ApplicationFilter::default();
        filter.kinds = choices(wire.kinds, "ListRequest.kinds")?;
        filter.users = choices(wire.users, "ListRequest.users")?;
        filter.queues = choices(wire.queues, "ListRequest.queues")?;
        filter.tags = choices(wire.tags, "ListRequest.tags")?;
        filter.name = wire.name.map(|name| short(name, "ListRequest.name")).transpose()?;
        filter.final_statuses =
            wire.final_statuses.into_iter().map(Wire::from_wire).collect::<Result<_>>()?;
        filter.submitted = read_range(wire.started_from, wire.started_until, "ListRequest.started_until")?;
        filter.finished = read_range(wire.finished_from, wire.finished_until, "ListRequest.finished_until")?;
        filter.after = Wire::from_wire(wire.after)?;
        filter.limit = bound(wire.limit).map(|limit| unsigned(limit, "ListRequest.limit")).transpose()?;
        match states::<v1::ApplicationState, ApplicationState>(&wire.states, "ApplicationState")? {
            Some(states) => filter.states = states,
            None => filter.limit = Some(0),
        }
        Ok(Self { filter, own })
    }
}

tuple!(v1::ListPosition {
    #[required]
    submitted_at: Timestamp,
    #[required]
    application: ApplicationId
});

/// Hadoop's clients write the largest number for "no bound".
fn bound(value: Option<i64>) -> Option<i64> {
    value.filter(|value| *value != i64::MAX)
}

fn write_range(range: Option<RangeInclusive<Timestamp>>) -> (Option<i64>, Option<i64>) {
    range.map(|range| (range.start().to_wire(), range.end().to_wire())).unzip()
}

/// `None` if it leaves no time out.
fn read_range(
    from: Option<i64>,
    until: Option<i64>,
    name: &str,
) -> Result<Option<RangeInclusive<Timestamp>>> {
    let from = from.unwrap_or(0).max(0).unsigned_abs();
    if from == 0 && bound(until).is_none() {
        return Ok(None);
    }
    Ok(Some(Timestamp(from)..=Timestamp(unsigned(until.unwrap_or(i64::MAX), name)?)))
}

/// Each choice becomes part of a query, so there must be few.
fn choices(texts: Vec<String>, name: &str) -> Result<BTreeSet<String>> {
    const MAX_CHOICES: usize = 256;
    if texts.len() > MAX_CHOICES {
        return Err(Error::invalid(format!("{name} has {} entries; use at most {MAX_CHOICES}", texts.len())));
    }
    texts.into_iter().map(|text| short(text, name)).collect()
}

/// The states to filter by. Hadoop has some that nothing here is ever in, and asking only for those gives
/// `None`, since an empty set would match everything.
fn states<W: TryFrom<i32>, T: Wire<i32> + Ord>(numbers: &[i32], name: &str) -> Result<Option<BTreeSet<T>>> {
    let mut states = BTreeSet::new();
    for &number in numbers {
        W::try_from(number).map_err(|_| unknown(number, name))?;
        states.extend(T::from_wire(number).ok());
    }
    Ok((numbers.is_empty() || !states.is_empty()).then_some(states))
}

/// Which nodes a client wants. The wire does not tell silent nodes from running ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum NodeFilter {
    /// Empty for all nodes.
    States(BTreeSet<NodeState>),
    /// Only states that no node is ever in.
    Nothing,
}

impl Wire<v1::NodesRequest> for (NodeFilter, Coverage) {
    fn to_wire(self) -> v1::NodesRequest {
        let states = match self.0 {
            NodeFilter::States(states) => states.into_iter().map(Wire::to_wire).collect(),
            NodeFilter::Nothing => vec![v1::NodeState::New.into()],
        };
        v1::NodesRequest { states, prompt: self.1.to_wire() }
    }

    fn from_wire(wire: v1::NodesRequest) -> Result<Self> {
        let coverage = Wire::from_wire(wire.prompt)?;
        let Some(mut states) = states::<v1::NodeState, _>(&wire.states, "NodeState")? else {
            return Ok((NodeFilter::Nothing, coverage));
        };
        if states.contains(&NodeState::Running) {
            states.insert(NodeState::Silent);
        }
        Ok((NodeFilter::States(states), coverage))
    }
}
