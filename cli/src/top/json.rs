//! `top --json`. Scripts rely on this shape: add fields, but never rename or remove one.

use std::collections::BTreeSet;

use serde::Serialize;
use steelwool_model::SubclusterName;
use steelwool_model::routing::SubclusterState;

use super::snapshot;
use super::view::View;
use crate::json::{Application, Size};
use crate::queue::Total;

#[derive(Serialize)]
pub(super) struct Top<'a> {
    at_ms: u64,
    total: Figures,
    missing: &'a BTreeSet<SubclusterName>,
    subclusters: Vec<Subcluster<'a>>,
    queues: &'a [Total],
    applications: Vec<Application<'a>>,
}

#[derive(Serialize)]
struct Subcluster<'a> {
    name: &'a SubclusterName,
    state: SubclusterState,
    site: &'a str,
    #[serde(flatten)]
    figures: Option<Figures>,
}

#[derive(Serialize)]
struct Figures {
    nodes: u32,
    closed_nodes: u32,
    capacity: Size,
    used: Size,
    waiting: Size,
}

impl<'a> Top<'a> {
    pub(super) fn new(view: &'a View) -> Self {
        let snapshot = view.snapshot();
        let subcluster = |it: &'a snapshot::Subcluster| Subcluster {
            name: &it.name,
            state: it.state,
            site: &it.site,
            figures: it.figures.as_ref().map(Into::into),
        };
        Self {
            at_ms: snapshot.at.0,
            total: (&snapshot.total()).into(),
            missing: &snapshot.missing,
            subclusters: snapshot.subclusters.iter().map(subcluster).collect(),
            queues: &snapshot.queues,
            applications: view.applications().map(Into::into).collect(),
        }
    }
}

impl From<&snapshot::Figures> for Figures {
    fn from(it: &snapshot::Figures) -> Self {
        let [capacity, used, waiting] = [&it.capacity, &it.used, &it.waiting].map(Size::from);
        Self { nodes: it.nodes, closed_nodes: it.closed_nodes, capacity, used, waiting }
    }
}
