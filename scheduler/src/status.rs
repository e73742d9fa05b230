//! The subcluster's load, and its queues in figures.

use std::collections::BTreeMap;

use steelwool_model::membership::{Load, Room};
use steelwool_model::queues::{PartitionUse, QueueUse, SubclusterQueues, UserUse};
use steelwool_model::{ApplicationId, Resources, UserName};

use crate::Scheduler;
use crate::partition::Partition;
use crate::queues::QueueIndex;

impl Scheduler {
    pub fn load(&self) -> Load {
        self.load_by(Partition::room)
    }

    /// The load, with the free room cut down to what this application may still take.
    pub fn load_for(&self, id: ApplicationId) -> Load {
        let Some(application) = self.applications.get(&id) else { return self.load() };
        self.load_by(|partition| partition.room_for(id, application.leaf))
    }

    fn load_by(&self, room: impl Fn(&Partition) -> Room) -> Load {
        let labelled =
            self.partitions.iter().filter_map(|partition| Some((partition.label.clone()?, room(partition))));
        let labelled = labelled.filter(|(_, room)| !room.largest_nodes.is_empty()).collect();
        Load { unlabelled: room(&self.partitions[0]), labelled, lost_nodes: 0 }
    }

    pub fn status(&mut self) -> SubclusterQueues {
        self.partitions.iter_mut().for_each(|partition| partition.divide_fairly(&self.queues));
        let order = self.queues.top_down();
        let mut queues: BTreeMap<_, _> = order.iter().map(|index| (*index, self.limits_of(*index))).collect();
        let mut users = BTreeMap::<(QueueIndex, &UserName), UserUse>::new();
        let idle = |user: &UserName| UserUse {
            user: user.clone(),
            used: Resources::ZERO,
            running_applications: 0,
            pending_applications: 0,
        };

        for (position, partition) in self.partitions.iter().enumerate() {
            partition.for_each_share(|id, share| {
                let Some(application) = self.applications.get(&id) else { return };
                let user = &application.standing.user;
                users.entry((application.leaf, user)).or_insert_with(|| idle(user)).used += &share.used;
                for index in self.queues.upwards(application.leaf) {
                    queues.entry(index).and_modify(|queue| add(&mut queue.partitions[position], share));
                }
            });
        }
        for (leaf, tally) in &self.admission.leaves {
            for (user, own) in &tally.users {
                let user = users.entry((*leaf, user)).or_insert_with(|| idle(user));
                (user.running_applications, user.pending_applications) =
                    (own.running, own.pending.len() as u32);
            }
            for index in self.queues.upwards(*leaf) {
                let Some(queue) = queues.get_mut(&index) else { continue };
                queue.running_applications += tally.all.running;
                queue.pending_applications += tally.all.pending.len() as u32;
                queue
                    .partitions
                    .iter_mut()
                    .for_each(|it| it.masters += &tally.all.masters(it.label.as_ref()));
            }
        }
        for ((leaf, _), user) in users {
            queues.entry(leaf).and_modify(|queue| queue.users.push(user));
        }
        SubclusterQueues {
            version: self.tree.version,
            queues: order.iter().filter_map(|index| queues.remove(index)).collect(),
        }
    }

    fn limits_of(&self, index: QueueIndex) -> QueueUse {
        let entry = &self.queues[index];
        let in_partition = |partition: &Partition| {
            let masters =
                self.master_limits(index, partition.label.as_ref()).filter(|_| entry.settings.is_leaf());
            let (master_limit, user_master_limit) = masters.unzip();
            PartitionUse {
                master_limit,
                user_master_limit: user_master_limit.flatten(),
                ..partition.limits_of(index)
            }
        };
        QueueUse {
            path: entry.path.clone(),
            origin: entry.origin,
            running_applications: 0,
            pending_applications: 0,
            partitions: self.partitions.iter().map(in_partition).collect(),
            users: Vec::new(),
        }
    }
}

fn add(total: &mut PartitionUse, share: &PartitionUse) {
    total.used += &share.used;
    total.reserved += &share.reserved;
    total.waiting += &share.waiting;
    total.containers += share.containers;
    total.waiting_containers = total.waiting_containers.saturating_add(share.waiting_containers);
}
