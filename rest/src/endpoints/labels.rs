//! Reading node labels. Hadoop writes these classes with no root in JSON, and with every value as text.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::{Coverage, Label, NodeInfo, NodeState, Resources};

use crate::call::Call;
use crate::document::{Document, Value};
use crate::failure::Result;
use crate::objects::resources;

/// The labels, and the nodes that have not been lost.
pub(super) struct Labelling {
    exclusive: BTreeMap<Label, bool>,
    nodes: Vec<NodeInfo>,
}

impl Labelling {
    pub(super) async fn fetch(call: &Call<'_>) -> Result<Self> {
        let service = call.service();
        let live = BTreeSet::from(NodeState::PRESENT);
        let (tree, nodes) = tokio::try_join!(
            service.queue_tree(call.user()),
            service.nodes(call.user(), live, Coverage::Live)
        )?;
        let nodes: Vec<_> = call.accept(nodes).into_iter().map(|node| node.info).collect();
        Ok(Self { exclusive: tree.labels.with_declared(&nodes), nodes })
    }

    pub(super) fn labels(&self) -> Document {
        let described = self.exclusive.keys().map(|label| {
            let counted = object! { "partitionInfo": self.room(label), "activeNMs": self.nodes_of(label).count() as u64 };
            self.describe(label).and(counted)
        });
        document("nodeLabelsInfo", object! { "nodeLabelInfo": Value::list(described) })
    }

    /// `name` is a node's id or host. As in Hadoop, an unknown node has no labels.
    pub(super) fn of_node(&self, name: &str) -> Document {
        let name = name.strip_suffix(":0").unwrap_or(name);
        let node = self.nodes.iter().find(|node| node.names().contains(&name));
        document("nodeLabelsInfo", self.list(node.and_then(|node| node.label.as_ref())))
    }

    pub(super) fn by_node(&self) -> Document {
        let labelled = self.nodes.iter().filter(|node| node.label.is_some());
        let entries =
            labelled.map(|node| object! { "key": node.id.as_str(), "value": self.list(node.label.as_ref()) });
        document("nodeToLabelsInfo", object! { "nodeToLabels": object! { "entry": Value::list(entries) } })
    }

    /// With nothing `wanted`, every label that has nodes.
    pub(super) fn by_label(&self, wanted: &[&str]) -> Document {
        let is_listed = |label: &&Label| {
            (wanted.is_empty() || wanted.contains(&label.as_str())) && self.nodes_of(label).next().is_some()
        };
        let entries = self.exclusive.keys().filter(is_listed).map(|label| {
            let nodes = Value::list(self.nodes_of(label).map(|node| Value::text(&node.id)));
            object! { "key": self.describe(label), "value": object! { "nodes": nodes, "partitionInfo": self.room(label) } }
        });
        document("labelsToNodesInfo", object! { "labelsToNodes": object! { "entry": Value::list(entries) } })
    }

    fn nodes_of<'a>(&'a self, label: &'a Label) -> impl Iterator<Item = &'a NodeInfo> {
        self.nodes.iter().filter(move |node| node.label.as_ref() == Some(label))
    }

    /// Despite its name, Hadoop's field holds the whole partition.
    fn room(&self, label: &Label) -> Value {
        let capacity: Resources = self.nodes_of(label).map(|node| &node.capacity).sum();
        object! { "resourceAvailable": resources(&capacity) }
    }

    fn describe(&self, label: &Label) -> Value {
        object! { "name": label.as_str(), "exclusivity": self.exclusive.get(label).copied() }
    }

    fn list(&self, label: Option<&Label>) -> Value {
        object! { "nodeLabelInfo": Value::list(label.map(|label| self.describe(label))) }
    }
}

fn document(root: &'static str, body: Value) -> Document {
    Document::bare(root, body.quoted())
}
