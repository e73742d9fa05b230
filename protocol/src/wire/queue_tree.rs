//! The queue tree and what follows from it. These travel as they are stored, so that each setting is defined
//! once. Decoding bounds the nesting, and checks a tree as the reader of a file would.

use std::sync::Arc;

use steelwool_model::backup::{Page, Restored, Roll};
use steelwool_model::presence::Placed;
use steelwool_model::queues::{QueueConfig, QueueStatus, QueueTree, SubclusterQueues, Terms};

use super::{internal, v1};

stored! {
    QueueConfig = ("the queue configuration", 1),
    QueueTree = ("the queue tree", 1),
    QueueStatus = ("the status of the queues", 1),
    SubclusterQueues = ("a subcluster's status of the queues", 1),
    Placed = ("an application's placement", 1),
    Terms = ("the record of an application's terms", 1),
    Roll = ("a subcluster's roll of applications", 1),
    Page = ("a page of a backup", 1),
    Restored = ("the result of a restore", 1),
}

tuple!(v1::QueueTreeReply { tree: Arc<QueueTree> });
tuple!(v1::QueueStatusReply { status: QueueStatus });
tuple!(v1::ApplyQueuesRequest { config: QueueConfig, expected: u64 });
tuple!(v1::TreeVersion { version: u64 });
tuple!(internal::QueuesAnswer { queues: SubclusterQueues });
