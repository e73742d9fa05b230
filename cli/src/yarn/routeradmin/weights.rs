//! Policies as they are written for `routeradmin`: in one word, or in an XML file. A Router checks the values.

use std::path::Path;

use steelwool_hadoop_config::{Document, Element};
use steelwool_model::router_admin::HadoopPolicy;

use crate::failure::{Failure, Result};

pub(super) fn parse(text: &str, manager: &str) -> Result<HadoopPolicy> {
    let parts: Vec<_> = text.trim_end_matches(';').split(';').map(String::from).collect();
    let [queue, router_weights, amrm_weights, headroom_alpha] = parts.try_into().map_err(|_| {
        Failure::usage(format!(
            "{text:?} is not a policy; write one in quotes, like 'etl;a:0.7,b:0.3;a:0.5,b:0.5;1.0'"
        ))
    })?;
    Ok(HadoopPolicy { queue, manager: manager.to_owned(), router_weights, amrm_weights, headroom_alpha })
}

pub(super) fn read(path: &Path, manager: &str) -> Result<Vec<HadoopPolicy>> {
    let root = Document::read(path)?.root;
    let queues: Vec<_> =
        all(&root, "federationWeights").into_iter().flat_map(|it| all(it, "queue")).collect();
    if queues.is_empty() {
        return Err(root.place.error("holds no policy; put each <queue> inside <federationWeights>").into());
    }
    let policy = |queue| {
        Ok(HadoopPolicy {
            queue: text(queue, "name")?,
            manager: manager.to_owned(),
            router_weights: weights(first(queue, "routerPolicyWeights")?)?,
            amrm_weights: weights(first(queue, "amrmPolicyWeights")?)?,
            headroom_alpha: text(queue, "headroomAlpha")?,
        })
    };
    queues.into_iter().map(policy).collect()
}

fn weights(list: &Element) -> Result<String> {
    let entry = |entry| Ok(format!("{}:{}", text(entry, "id")?, text(entry, "weight")?));
    Ok(all(list, "subClusterIdInfo").into_iter().map(entry).collect::<Result<Vec<_>>>()?.join(","))
}

/// At any depth, as Hadoop looks for them.
fn all<'a>(element: &'a Element, name: &str) -> Vec<&'a Element> {
    if element.name == name {
        vec![element]
    } else {
        element.children.iter().flat_map(|it| all(it, name)).collect()
    }
}

fn first<'a>(parent: &'a Element, name: &str) -> Result<&'a Element> {
    let lacking = || parent.place.error(format!("<{}> has no <{name}>; add one", parent.name)).into();
    all(parent, name).first().copied().ok_or_else(lacking)
}

fn text(parent: &Element, name: &str) -> Result<String> {
    Ok(first(parent, name)?.text.trim().to_owned())
}
