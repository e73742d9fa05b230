//! The nodes by site, subcluster and rack, with just enough of each to colour it.

use serde::Serialize;
use steelwool_model::NodeReport;
use utoipa::ToSchema;

use super::nodes::{Filter, Inventory, natural, percentages};
use super::{Answer, Reply, answer};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

/// One subcluster.
#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Region {
    pub site: String,
    pub subcluster: String,
    /// Whether it does not answer, so that its nodes are as last seen.
    pub stale: bool,
    pub racks: Vec<Rack>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Rack {
    pub name: String,
    pub nodes: Vec<Cell>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Cell {
    pub id: String,
    pub name: String,
    pub state: &'static str,
    /// These two are of what is granted.
    pub memory_percent: u64,
    pub vcores_percent: u64,
}

/// Get every node's place and use
#[utoipa::path(get, path = "/api/v1/node-map", params(Filter), responses((status = OK, description = "The subclusters, by site", body = Answer<Vec<Region>>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn get_node_map(visit: Visit) -> Reply<Vec<Region>> {
    answer(&visit, Inventory::take(&visit).await?.map(&visit.query()?)?)
}

impl Inventory {
    pub(crate) fn map(&self, filter: &Filter) -> Result<Vec<Region>> {
        let (mut nodes, _) = self.select(filter)?;
        nodes.sort_unstable_by(|a, b| {
            let by_place = a.subcluster.cmp(&b.subcluster).then_with(|| natural(&a.info.rack, &b.info.rack));
            by_place.then_with(|| natural(&a.info.name, &b.info.name))
        });
        let cell = |node: &&NodeReport| {
            let (memory_percent, vcores_percent) = percentages(node);
            Cell {
                id: node.info.id.to_string(),
                name: node.info.name.clone(),
                state: node.state.as_str(),
                memory_percent,
                vcores_percent,
            }
        };
        let rack = |nodes: &[&NodeReport]| Rack {
            name: nodes[0].info.rack.clone(),
            nodes: nodes.iter().map(cell).collect(),
        };
        let region = |nodes: &[&NodeReport]| Region {
            site: self.tree.routing.policies.profile(&nodes[0].subcluster).site.clone(),
            subcluster: nodes[0].subcluster.to_string(),
            stale: self.missing.contains(&nodes[0].subcluster),
            racks: nodes.chunk_by(|a, b| a.info.rack == b.info.rack).map(rack).collect(),
        };
        let mut regions: Vec<_> = nodes.chunk_by(|a, b| a.subcluster == b.subcluster).map(region).collect();
        regions.sort_by(|a, b| a.site.cmp(&b.site));
        Ok(regions)
    }
}
