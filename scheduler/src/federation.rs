//! Taking part in the federation's shares.

use std::collections::BTreeMap;
use std::sync::Arc;

use steelwool_model::Label;
use steelwool_model::shares::{ByQueue, Due, PartitionCensus, Slices};

use crate::Scheduler;
use crate::partition::Partition;

impl Scheduler {
    /// From now on the tree's amounts are the whole federation's, and these are the subcluster's parts of the maxima.
    /// A cut ends no container.
    pub fn set_slices(&mut self, slices: &Arc<Slices>) {
        self.federated.slices = Some(Arc::clone(slices));
        self.follow_federation();
    }

    /// These take the place of the queues' local entitlements, in turns and in preemption. With none, the local
    /// ones are back.
    pub fn set_dues(&mut self, dues: &Arc<ByQueue<Due>>) {
        if self.federated.dues != *dues {
            self.federated.dues = Arc::clone(dues);
            self.follow_federation();
        }
    }

    /// Fills one node before it takes the next, so that rented nodes fall idle as the work ebbs.
    pub fn pack(&mut self) {
        self.federated.packs = true;
        self.follow_federation();
    }

    fn follow_federation(&mut self) {
        self.partitions.iter_mut().for_each(|partition| partition.set_federated(&self.federated));
        self.admission.look_again();
    }

    /// What each leaf holds and wants, proposals included.
    pub fn census(&self) -> BTreeMap<Option<Label>, PartitionCensus> {
        let count = |partition: &Partition| {
            let label = partition.label.as_ref();
            let masters =
                |leaf| self.admission.leaves.get(&leaf).map(|it| it.all.masters(label)).unwrap_or_default();
            (label.cloned(), partition.census(&self.queues, masters))
        };
        self.partitions.iter().map(count).collect()
    }
}
