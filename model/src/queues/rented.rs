//! The tree as an elastic subcluster enforces it.

use super::{Allotment, Bound, PerResource, Queue, QueueConfig};
use crate::QueuePath;

/// Masters wait for tasks, so they may not fill the nodes. A smaller share would leave idle what was rented for them.
const LEAST_MASTER_SHARE: f64 = 0.5;

impl QueueConfig {
    /// Fractions are of the owned nodes, and would only keep rented ones idle. So maxima that are fractions and the
    /// limits on users are lifted. The queues that are `closed` get nothing.
    #[must_use]
    pub fn for_rented_nodes(&self, closed: impl Fn(&QueuePath) -> bool) -> Self {
        let mut root = self.root().clone();
        let mut stack = vec![(Some(QueuePath::root()), &mut root)];
        while let Some((path, queue)) = stack.pop() {
            // The root's own maximum is not heeded, so its children are closed one by one.
            lift(queue, path.as_ref().is_some_and(&closed));
            let beneath = |child: &Queue| path.as_ref().map(|path| path.child(&child.name));
            stack.extend(queue.children.iter_mut().map(|child| (beneath(child), child)));
            let templates =
                queue.auto_create.iter_mut().flat_map(|it| [&mut it.leaf].into_iter().chain(&mut it.parent));
            stack.extend(templates.map(|template| (None, &mut **template)));
        }
        Self::new(self.policy().clone(), root).unwrap_or_else(|_| self.clone())
    }
}

fn lift(queue: &mut Queue, is_closed: bool) {
    queue.user_limits = None;
    queue.master_share = queue.master_share.map(|share| share.max(LEAST_MASTER_SHARE));
    let close = |it: &mut Allotment| it.maximum = PerResource::all(Bound::OfParent(0.0));
    let allotments =
        [&mut queue.allotment, &mut queue.other_partitions].into_iter().chain(queue.partitions.values_mut());
    allotments.for_each(if is_closed { close } else { Allotment::lift_fractions });
}
