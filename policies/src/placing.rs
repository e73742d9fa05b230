//! What the queue tree makes of a submission, and of later changes to it.

use std::collections::BTreeSet;

use steelwool_model::membership::Federation;
use steelwool_model::presence::Placed;
use steelwool_model::queues::{Queue, QueueConfig, QueueTree, Terms};
use steelwool_model::{
    ApplicationReport, ApplicationSpec, Error, ErrorKind, Label, NodeShapes, QueuePath, Resources, Result,
    Tasks, Timestamp, UserName, units,
};

use crate::Route;
use crate::access::{Caller, Decision, forbidden, may_submit};
use crate::lookup::{Miss, Name};
use crate::rules::{choose_queue, users_may_create};

/// Chooses an application's queue and applies that queue's terms. `federation` tells which labels and sizes of
/// node there are.
pub fn place(
    tree: &QueueTree,
    federation: &Federation,
    caller: &Caller,
    spec: &ApplicationSpec,
) -> Decision<Placed> {
    spec.validate()?;
    let config = &tree.config;
    let queue = choose_queue(config, caller, spec)?;
    let leaf = open_leaf(config, caller, &queue)?;
    let route = Route::new(&tree.routing, &queue, caller.user(), spec);
    route.check(federation.members.iter().map(|view| &view.member.name))?;
    let priority = spec.priority.unwrap_or(leaf.default_priority).min(config.policy().max_priority);
    let lifetime = spec.lifetime.or(leaf.default_lifetime).into_iter().chain(leaf.max_lifetime).min();

    let terms = config.terms(&queue, priority, spec.label.as_ref(), false);
    let asked_for_master = spec.master_label.as_ref().filter(|_| !spec.unmanaged);
    for label in spec.label.iter().chain(asked_for_master) {
        check_exists(tree, federation, label)?;
        terms.check_label(Some(label))?;
    }
    if spec.unmanaged {
        return Ok(Placed { queue, priority, lifetime, master_size: Resources::ZERO, master_label: None });
    }
    let master_label = asked_for_master.or(terms.default_label.as_ref()).cloned();
    let master_size = granted(
        &terms,
        federation,
        &route,
        "the ApplicationMaster",
        &spec.master_size,
        master_label.as_ref(),
    )?;
    Ok(Placed { queue, priority, lifetime, master_size, master_label })
}

/// Refuses tasks that the application could never be granted.
pub fn check_tasks(
    tree: &QueueTree,
    federation: &Federation,
    user: &UserName,
    spec: &ApplicationSpec,
    placed: &Placed,
    tasks: &Tasks,
) -> Result<()> {
    let terms = tree.config.terms(&placed.queue, placed.priority, spec.label.as_ref(), tasks.gang);
    let route = Route::new(&tree.routing, &placed.queue, user, spec);
    granted(&terms, federation, &route, "a task", &tasks.size, terms.default_label.as_ref()).map(drop)
}

/// The leaf that `name` stands for, if `caller` may move an application there from `from`. The placement rules
/// choose nothing here. `labels` are those that the application uses.
pub fn move_target(
    config: &QueueConfig,
    caller: &Caller,
    from: &QueuePath,
    name: &str,
    labels: &BTreeSet<Label>,
) -> Decision<QueuePath> {
    let name = Name::written(name);
    // The repeat of a move succeeds, whatever has become of the queue since.
    if name.leaf(config, true).is_ok_and(|queue| queue == *from) {
        return Ok(from.clone());
    }
    let queue = name.leaf(config, users_may_create(config)).map_err(|miss| miss.explain(config))?;
    let leaf = open_leaf(config, caller, &queue)?;
    if let Some(label) = labels.iter().find(|label| !leaf.labels.allows(label)) {
        let message = format!(
            "the application uses nodes labelled {label}, which queue {queue} may not; move it to one that may"
        );
        return Err(Error::new(ErrorKind::InvalidLabel, message).into());
    }
    Ok(queue)
}

/// Refuses an end of life that is later than the application's queue allows.
pub fn check_expiry(config: &QueueConfig, application: &ApplicationReport, at: Timestamp) -> Result<()> {
    let ApplicationReport { id, queue, submitted_at, .. } = application;
    match config.lineage(queue).and_then(|lineage| lineage.last()?.max_lifetime) {
        Some(most) if at > *submitted_at + most => Err(Error::invalid(format!(
            "queue {queue} lets {id} live for at most {} from its submission; give an earlier end",
            units::format_duration(most)
        ))),
        _ => Ok(()),
    }
}

/// The settings of a leaf, if it takes applications from `caller` now.
fn open_leaf<'a>(config: &'a QueueConfig, caller: &Caller, queue: &QueuePath) -> Decision<&'a Queue> {
    let lineage = config.lineage(queue).unwrap_or_default();
    let leaf = lineage.last().ok_or_else(|| Miss::Absent(queue.to_string()).explain(config))?;
    if let Some(depth) = lineage.iter().position(|queue| queue.stopped) {
        let stopped = queue.as_str().split('.').take(depth + 1).collect::<Vec<_>>().join(".");
        let beneath = if depth < queue.depth() { format!(", and {queue} with it") } else { String::new() };
        let message = format!("queue {stopped} is stopped{beneath}; use another, or have it started");
        return Err(Error::invalid(message).into());
    }
    if !may_submit(config.policy(), &lineage, caller)? {
        return Err(forbidden(format!(
            "user {} may not submit to queue {queue}; use another, or ask its administrators for access",
            caller.user()
        )));
    }
    Ok(leaf)
}

/// A label exists once an operator has added it or a node has declared it.
fn check_exists(tree: &QueueTree, federation: &Federation, label: &Label) -> Result<()> {
    let declared = federation.members.iter().flat_map(|view| view.load.labelled.keys());
    let shapes = tree.routing.policies.elastic().flat_map(|(_, it)| &it.shapes);
    let known: BTreeSet<_> = tree
        .labels
        .exclusive
        .keys()
        .chain(declared)
        .chain(shapes.filter_map(|it| it.label.as_ref()))
        .collect();
    // Before any node has reported there is no evidence.
    if known.contains(label) || federation.largest_nodes().is_empty() {
        return Ok(());
    }
    let some: Vec<_> = known.iter().take(10).map(|label| label.as_str()).collect();
    let choice =
        if some.is_empty() { "leave it out".to_owned() } else { format!("use one of {}", some.join(", ")) };
    let message =
        format!("there is no node label {label}; {choice}, or run `steelwool node label add {label}`");
    Err(Error::new(ErrorKind::InvalidLabel, message))
}

/// The size that would be granted, unless the queue or the partition's nodes rule it out.
fn granted(
    terms: &Terms,
    federation: &Federation,
    route: &Route,
    what: &str,
    asked: &Resources,
    label: Option<&Label>,
) -> Result<Resources> {
    terms.check_size(what, asked)?;
    let size = terms.sizing.granted(asked);
    let open = federation.members.iter().filter(|view| route.binding_bar(&view.member.name).is_none());
    let rentable =
        open.clone().flat_map(|view| route.shapes(&view.member.name)).filter(|it| it.label.as_ref() == label);
    let rooms: Vec<_> = open.map(|view| view.load.open_to(label)).collect();
    let nodes: NodeShapes =
        rooms.iter().flat_map(|room| room.largest_nodes.iter()).chain(rentable.map(|it| &it.size)).collect();
    if nodes.can_hold(&terms.sizing.counted(&size)) {
        return Ok(size);
    }
    let what = label.map_or(what.to_owned(), |label| format!("with label {label}, {what}"));
    nodes.check(&what, &size).map(|()| size)
}
