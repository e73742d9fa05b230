//! Decommissioning and resizing nodes.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_hadoop_config::read_node_sizes;
use steelwool_model::{
    Coverage, Decommission, Error, Gathered, Grace, HostLists, NodeId, NodeReport, NodeRules, NodeSize,
    NodeState, Result, abridge,
};

use super::{Notes, Only, files};
use crate::router::Router;

const MAX_NAMES_IN_NOTE: usize = 400;

impl Router {
    /// An include list that fits none of the nodes is refused, so their absence must not pass for that there are none.
    async fn nodes_to_check(&self, only: Only<'_>, lists: &HostLists) -> Result<Vec<NodeReport>> {
        let Gathered { found: nodes, missing } = self.nodes_in(only, Coverage::Live).await?;
        if !missing.is_empty()
            && !lists.include.is_empty()
            && !nodes.iter().any(|node| lists.includes(&node.info))
        {
            return Err(Error::invalid(
                "the include file names no node of a subcluster that answers, so nothing was changed; try again once \
                 the others answer",
            ));
        }
        Ok(nodes)
    }

    pub(crate) async fn leaving(&self, only: Only<'_>) -> Result<Vec<NodeId>> {
        self.check_subcluster(only)?;
        let tree = self.latest_view().await.queues;
        let nodes = self.nodes_in(only, Coverage::Live).await?;
        if let Some(gap) = nodes.gap() {
            return Err(Error::unavailable(format!("{gap}, where nodes may still be working; try again")));
        }
        let leaving =
            nodes.found.into_iter().filter(|node| !node.state.has_left() && is_dismissed(&tree.nodes, node));
        Ok(leaving.map(|node| node.info.id).collect())
    }

    /// Only a federation's first Router reads the lists unasked. A later start may have stale copies of them.
    pub(crate) async fn read_first_host_lists(&self) -> Result<()> {
        if self.admin.has_host_lists() && self.view().queues.nodes.lists.is_none() {
            let lists = self.admin.read_host_lists(Some(Grace::For(self.admin.drain_timeout))).await?;
            check_lists(&lists, &self.nodes_to_check(None, &lists).await?)?;
            self.edit_tree(|tree| {
                tree.nodes.lists.get_or_insert_with(|| lists.clone());
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    pub(super) async fn refresh_nodes(&self, only: Only<'_>, manner: Decommission) -> Result<Notes> {
        let read = match manner {
            Decommission::Immediate => Some(self.admin.read_host_lists(None).await?),
            Decommission::Graceful(grace) => {
                let grace = grace.unwrap_or(Grace::For(self.admin.drain_timeout));
                Some(self.admin.read_host_lists(Some(grace)).await?)
            }
            Decommission::Forced => None,
        };
        let nodes = match &read {
            Some(lists) => self.nodes_to_check(only, lists).await?,
            None => self.nodes_in(only, Coverage::Prompt).await?.found,
        };
        let warnings = read.as_ref().map(|lists| check_lists(lists, &nodes)).transpose()?.unwrap_or_default();
        self.change_tree(|tree| {
            let before = tree.nodes.clone();
            match &read {
                Some(lists) => replace_lists(&mut tree.nodes, only, lists.clone()),
                None => end_grace(&mut tree.nodes, only),
            }
            let is_leaving = |it: &&NodeReport| !it.state.has_left() && is_dismissed(&tree.nodes, it);
            let is_back = |it: &&NodeReport| is_dismissed(&before, it) && !is_dismissed(&tree.nodes, it);
            let mut notes = warnings.clone();
            notes.extend(listing("Decommissioning", nodes.iter().filter(is_leaving).map(|it| &it.info.name)));
            notes.extend(listing("Recommissioning", nodes.iter().filter(is_back).map(|it| &it.info.name)));
            Ok(notes)
        })
        .await
    }

    pub(super) async fn drain(&self, only: Only<'_>, name: &str, grace: Option<Grace>) -> Result<Notes> {
        let nodes = self.nodes_in(only, Coverage::Live).await?.found;
        let node = find(&nodes, name)?;
        let number = self.find_subcluster(&node.subcluster).ok_or_else(|| unknown(name))?.number;
        let id = &node.info.id;
        if !self
            .call(number, self.call_deadline, |it| async move { it.drain(id.clone(), grace).await })
            .await?
        {
            return Err(unknown(name));
        }
        let stays_out = grace.is_none() && is_dismissed(&self.view().queues.nodes, node);
        let warning =
            || format!("warning: the include or exclude file still keeps {name} out; change it too");
        Ok(Vec::from_iter(stays_out.then(warning)))
    }

    pub(super) async fn resize(
        &self,
        only: Only<'_>,
        sizes: &BTreeMap<String, Option<NodeSize>>,
    ) -> Result<Notes> {
        let nodes = self.nodes_in(only, Coverage::Live).await?.found;
        self.change_tree(|tree| {
            let stored = &mut tree.nodes.sizes;
            for (name, size) in sizes {
                // The size of a node that is gone for good can still be dropped.
                let was_stored = stored.remove(name).is_some();
                let node = match find(&nodes, name) {
                    Err(_) if was_stored && size.is_none() => continue,
                    found => &found?.info,
                };
                stored.retain(|name, _| *name != node.name && name != node.id.as_str());
                stored.extend(size.clone().map(|size| (name.clone(), size)));
            }
            Ok(Vec::new())
        })
        .await
    }

    pub(super) async fn refresh_node_sizes(&self) -> Result<Notes> {
        let file = self.admin.resources_file.clone().ok_or_else(|| files::not_named("resources-file"))?;
        let sizes = files::read(file, read_node_sizes).await?;
        let nodes = self.nodes_in(None, Coverage::Prompt).await?.found;
        let warning = listing("warning: no node is now called", unmatched(sizes.keys(), &nodes));
        let listed = nodes.iter().map(|node| node.info.names());
        let listed: BTreeSet<_> =
            listed.filter(|names| names.iter().any(|it| sizes.contains_key(*it))).flatten().collect();
        self.change_tree(|tree| {
            // Whichever was said last holds.
            tree.nodes.sizes.retain(|name, _| !sizes.contains_key(name) && !listed.contains(name.as_str()));
            tree.nodes.file_sizes = sizes.clone();
            Ok(Vec::from_iter(warning.clone()))
        })
        .await
    }
}

fn is_dismissed(rules: &NodeRules, node: &NodeReport) -> bool {
    rules.lists_in(&node.subcluster).is_some_and(|lists| lists.dismissal(&node.info).is_some())
}

fn replace_lists(rules: &mut NodeRules, only: Only<'_>, lists: HostLists) {
    match only {
        Some(subcluster) => _ = rules.own_lists.insert(subcluster.clone(), lists),
        None => (rules.lists, rules.own_lists) = (Some(lists), BTreeMap::new()),
    }
}

fn end_grace(rules: &mut NodeRules, only: Only<'_>) {
    match only {
        Some(subcluster) => {
            if let Some(mut lists) = rules.lists_in(subcluster).cloned() {
                lists.end_grace();
                rules.own_lists.insert(subcluster.clone(), lists);
            }
        }
        None => rules.lists.iter_mut().chain(rules.own_lists.values_mut()).for_each(HostLists::end_grace),
    }
}

/// Names are never looked up, so a list of addresses for nodes that go by name would send them all away.
fn check_lists(lists: &HostLists, nodes: &[NodeReport]) -> Result<Notes> {
    let working =
        nodes.iter().find(|node| !node.state.has_left() && node.state != NodeState::Decommissioning);
    if let Some(node) = working.filter(|_| !nodes.iter().any(|node| lists.includes(&node.info))) {
        return Err(Error::invalid(format!(
            "the include file names no known node, so nothing was changed; list nodes as they call themselves, such \
             as {} or {}, or use the exclude file to decommission them all",
            node.info.id.host(),
            node.info.name
        )));
    }
    let strangers = unmatched(lists.exclude.keys(), nodes);
    Ok(Vec::from_iter(listing(
        "warning: excluded, but not in any subcluster that was asked and has answered",
        strangers,
    )))
}

fn listing<'a>(heading: &str, names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let mut names: Vec<_> = names.into_iter().map(String::as_str).collect();
    names.sort_unstable();
    (!names.is_empty()).then(|| format!("{heading}: {}", abridge(&names.join(", "), MAX_NAMES_IN_NOTE)))
}

/// The names that none of `nodes` answers to.
pub(super) fn unmatched<'a>(
    names: impl Iterator<Item = &'a String>,
    nodes: &[NodeReport],
) -> Vec<&'a String> {
    let known: BTreeSet<_> = nodes.iter().flat_map(|node| node.info.names()).collect();
    names.filter(|name| !known.contains(name.as_str())).collect()
}

/// One that has left counts only if no other has taken its name.
fn find<'a>(nodes: &'a [NodeReport], name: &str) -> Result<&'a NodeReport> {
    let named = nodes.iter().filter(|node| node.info.names().contains(&name));
    let (left, present): (Vec<_>, Vec<_>) = named.partition(|node| node.state.has_left());
    match if present.is_empty() { left } else { present }[..] {
        [] => Err(unknown(name)),
        [node] => Ok(node),
        [one, other, ..] => Err(Error::invalid(format!(
            "several nodes are called {name:?}; give an id, such as {} or {}",
            one.info.id, other.info.id
        ))),
    }
}

pub(super) fn unknown(name: &str) -> Error {
    let name = abridge(name, 80);
    Error::invalid(format!("no subcluster that answers has a node {name:?}; see `steelwool node list`"))
}
