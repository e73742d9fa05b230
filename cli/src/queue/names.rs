//! Finding the queue that an operator means.

use steelwool_model::QueuePath;

use crate::failure::{Failure, Result};

/// `name` is a path, or a name that only one queue has.
pub(crate) fn find<'a>(
    paths: impl Iterator<Item = &'a QueuePath> + Clone,
    name: &str,
) -> Result<&'a QueuePath> {
    find_by(paths, |path| path, name)
}

pub(super) fn find_by<'a, T>(
    queues: impl Iterator<Item = &'a T> + Clone,
    path: fn(&T) -> &QueuePath,
    name: &str,
) -> Result<&'a T> {
    let spelled = QueuePath::spelled(name).ok();
    if let Some(queue) = queues.clone().find(|queue| Some(path(queue)) == spelled.as_ref()) {
        return Ok(queue);
    }
    let mut named = queues.filter(|queue| path(queue).short_name() == name);
    match (named.next(), named.next()) {
        (Some(queue), None) => Ok(queue),
        (None, _) => Err(Failure::failed(format!("there is no queue {name:?}; see `steelwool queue list`"))),
        (Some(one), Some(other)) => Err(Failure::failed(format!(
            "several queues are named {name:?}; give a path, such as {} or {}",
            path(one),
            path(other)
        ))),
    }
}
