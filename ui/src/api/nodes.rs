//! The nodes as a list, and one node with its containers.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use axum::extract::Path;
use serde::{Deserialize, Serialize};
use steelwool_model::queues::QueueTree;
use steelwool_model::{Gathered, NodeReport, NodeState, SubclusterName};
use utoipa::{IntoParams, ToSchema};

use super::application::Container;
use super::{Answer, Direction, Reply, Size, answer, page_size};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

/// How the nodes of a subcluster that does not answer are counted.
pub(crate) const UNKNOWN: &str = "UNKNOWN";

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Filter {
    /// Part of the name, address, rack or label, in any case of its ASCII letters.
    pub q: Option<String>,
    /// `running`, `unhealthy`, `silent`, `unknown`, `decommissioning`, `decommissioned` or `lost`. The default is all but the last two.
    pub state: Option<String>,
    pub subcluster: Option<String>,
    pub rack: Option<String>,
}

#[derive(Debug, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Paging {
    /// The default is `state`: those in trouble, then the others, each by name.
    #[param(inline)]
    pub sort: Option<Sort>,
    /// The default is `asc` for text and `desc` for numbers.
    #[param(inline)]
    pub order: Option<Direction>,
    /// From 1.
    pub page: Option<usize>,
    /// 1 to 500. The default is 50.
    pub limit: Option<usize>,
}

#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sort {
    State,
    Name,
    Rack,
    Memory,
    Vcores,
    Containers,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Nodes {
    pub nodes: Vec<Node>,
    /// By state, of all that match the other filters.
    pub counts: BTreeMap<&'static str, u64>,
    pub page: usize,
    pub pages: usize,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Node {
    /// Its `host:port`.
    pub id: String,
    pub name: String,
    pub site: String,
    pub subcluster: String,
    pub rack: String,
    pub label: Option<String>,
    pub spot: bool,
    pub state: &'static str,
    /// Whether its subcluster does not answer, so that all this is as last seen.
    pub stale: bool,
    pub capacity: Size,
    pub used: Size,
    pub containers: u32,
    pub last_heard_at_ms: Option<u64>,
    pub drain_deadline_ms: Option<u64>,
    pub health_report: String,
    pub isolation: String,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct NodeDetail {
    pub node: Node,
    /// Null if its subcluster does not answer.
    pub containers: Option<Vec<Container>>,
}

/// List the nodes
#[utoipa::path(get, path = "/api/v1/nodes", params(Filter, Paging), responses((status = OK, description = "One page", body = Answer<Nodes>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn list_nodes(visit: Visit) -> Reply<Nodes> {
    answer(&visit, Inventory::take(&visit).await?.list(&visit.query()?, &visit.query()?)?)
}

/// Get one node
#[utoipa::path(get, path = "/api/v1/nodes/{subcluster}/{id}", params(("subcluster" = String, Path), ("id" = String, Path, description = "Its `host:port` or its name")), responses((status = OK, description = "The node", body = Answer<NodeDetail>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn get_node(
    visit: Visit,
    Path((subcluster, id)): Path<(String, String)>,
) -> Reply<NodeDetail> {
    answer(&visit, read_one(&visit, &subcluster.parse()?, &id).await?)
}

pub(crate) async fn read_one(visit: &Visit, subcluster: &SubclusterName, id: &str) -> Result<NodeDetail> {
    let inventory = Inventory::take(visit).await?;
    let is_meant =
        |it: &&NodeReport| it.subcluster == *subcluster && (it.info.id.as_str() == id || it.info.name == id);
    let Some(report) = inventory.all().filter(is_meant).min_by_key(|it| it.state.has_left()) else {
        let missing = inventory.missing.iter().filter(|name| *name == subcluster).cloned().collect();
        Gathered { found: (), missing }.rule_out(format!("node {id}"))?;
        return Err(Failure::not_found(format!("subcluster {subcluster} has no node {id}")));
    };
    let node = inventory.describe(report);
    let stints = match node.stale {
        true => None,
        false => {
            visit
                .spare(
                    "its containers",
                    visit.source.tenants(&visit.caller.user, subcluster, &report.info.id),
                )
                .await
        }
    };
    Ok(NodeDetail { node, containers: stints.map(|all| all.into_iter().map(Container::new).collect()) })
}

/// Every node at one moment.
pub(crate) struct Inventory {
    lists: Vec<Arc<Vec<NodeReport>>>,
    pub(super) missing: BTreeSet<SubclusterName>,
    pub(super) tree: Arc<QueueTree>,
}

impl Inventory {
    pub(crate) async fn take(visit: &Visit) -> Result<Self> {
        let gathered = visit.source.nodes(&visit.caller.user).await?;
        Ok(Self {
            missing: gathered.missing.clone(),
            lists: visit.accept(gathered),
            tree: visit.source.pulse()?.tree,
        })
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &NodeReport> {
        self.lists.iter().flat_map(|list| list.iter())
    }

    /// Those that pass the filter, and how many of each state pass all of it but that.
    pub(super) fn select(&self, filter: &Filter) -> Result<(Vec<&NodeReport>, BTreeMap<&'static str, u64>)> {
        let state = match filter.state.as_deref() {
            Some(state) if state.eq_ignore_ascii_case(UNKNOWN) => Some(UNKNOWN),
            state => state.map(str::parse).transpose()?.map(NodeState::as_str),
        };
        let state_of =
            |node: &NodeReport| match self.missing.contains(&node.subcluster) && !node.state.has_left() {
                true => UNKNOWN,
                false => node.state.as_str(),
            };
        let has_text = |node: &NodeReport, wanted: &str| {
            let texts = [&node.info.name, node.info.id.as_str(), &node.info.rack];
            let mut texts = texts.into_iter().chain(node.info.label.iter().map(|label| label.as_str()));
            texts.any(|text| {
                text.as_bytes()
                    .windows(wanted.len().max(1))
                    .any(|it| it.eq_ignore_ascii_case(wanted.as_bytes()))
            })
        };
        let passes = |node: &&NodeReport| {
            filter.subcluster.as_ref().is_none_or(|name| name == node.subcluster.as_str())
                && filter.rack.as_ref().is_none_or(|rack| *rack == node.info.rack)
                && filter.q.as_ref().is_none_or(|wanted| has_text(node, wanted))
        };
        let (mut nodes, mut counts) = (Vec::from_iter(self.all().filter(passes)), BTreeMap::new());
        nodes.iter().for_each(|node| *counts.entry(state_of(node)).or_default() += 1);
        nodes.retain(|node| state.map_or(!node.state.has_left(), |state| state == state_of(node)));
        Ok((nodes, counts))
    }

    pub(crate) fn list(&self, filter: &Filter, paging: &Paging) -> Result<Nodes> {
        let (limit, (mut nodes, counts)) = (page_size(paging.limit)?, self.select(filter)?);
        let compare = |a: &&NodeReport, b: &&NodeReport| {
            let first = match paging.sort {
                None | Some(Sort::State) => {
                    (a.state == NodeState::Running).cmp(&(b.state == NodeState::Running))
                }
                Some(Sort::Name) => Ordering::Equal,
                Some(Sort::Rack) => natural(&a.info.rack, &b.info.rack),
                Some(Sort::Memory) => percentages(a).0.cmp(&percentages(b).0),
                Some(Sort::Vcores) => percentages(a).1.cmp(&percentages(b).1),
                Some(Sort::Containers) => a.containers.cmp(&b.containers),
            };
            let order = first
                .then_with(|| natural(&a.info.name, &b.info.name))
                .then_with(|| a.info.id.cmp(&b.info.id));
            if paging.is_ascending() { order } else { order.reverse() }
        };
        nodes.sort_unstable_by(compare);
        let pages = nodes.len().div_ceil(limit).max(1);
        let page = paging.page.unwrap_or(1).clamp(1, pages);
        let nodes = nodes.into_iter().skip((page - 1) * limit).take(limit).map(|node| self.describe(node));
        Ok(Nodes { nodes: nodes.collect(), counts, page, pages })
    }

    fn describe(&self, node: &NodeReport) -> Node {
        let NodeReport { info, subcluster, .. } = node;
        Node {
            id: info.id.to_string(),
            name: info.name.clone(),
            site: self.tree.routing.policies.profile(subcluster).site.clone(),
            subcluster: subcluster.to_string(),
            rack: info.rack.clone(),
            label: info.label.as_ref().map(ToString::to_string),
            spot: info.spot,
            state: node.state.as_str(),
            stale: self.missing.contains(subcluster),
            capacity: (&info.capacity).into(),
            used: (&node.used).into(),
            containers: node.containers,
            last_heard_at_ms: node.last_heard.map(|time| time.0),
            drain_deadline_ms: node.drain_deadline.map(|time| time.0),
            health_report: node.health_report(),
            isolation: node.condition.isolation.clone(),
        }
    }
}

impl Paging {
    pub(crate) fn is_ascending(&self) -> bool {
        let is_text = matches!(self.sort, None | Some(Sort::State | Sort::Name | Sort::Rack));
        self.order.map_or(is_text, |order| order == Direction::Asc)
    }
}

/// How much of its memory and of its vcores is granted. Only an idle node has 0.
pub(super) fn percentages(node: &NodeReport) -> (u64, u64) {
    let part = |used: u64, all: u64| used.saturating_mul(100).div_ceil(all.max(1));
    let (used, all) = (&node.used, &node.info.capacity);
    (part(used.memory_mib, all.memory_mib), part(used.vcores.into(), all.vcores.into()))
}

/// By the text before the last number and then by that number, so that `node9` comes before `node10`.
pub(super) fn natural(a: &str, b: &str) -> Ordering {
    fn key(text: &str) -> (&[u8], usize, &[u8]) {
        let bytes = text.as_bytes();
        let end = bytes.iter().rposition(u8::is_ascii_digit).map_or(bytes.len(), |last| last + 1);
        let start = bytes[..end].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1);
        (&bytes[..start], end - start, &bytes[start..])
    }
    key(a).cmp(&key(b))
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["node10.dc", "node9.dc", "é", "a", "node100.dc", "", "7"];
        names.sort_by(|a, b| super::natural(a, b));
        assert_eq!(names, ["", "7", "a", "node9.dc", "node10.dc", "node100.dc", "é"]);
    }
}
