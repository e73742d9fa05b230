//! What a worker says of its nodes and masters, and the conductor of them all.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::accounts::Accounts;
use crate::day::Diary;

/// Microseconds since the Unix epoch: a clock that other programs share.
pub(crate) type Micros = u64;

pub(crate) fn micros() -> Micros {
    let since = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    u64::try_from(since.as_micros()).unwrap_or(u64::MAX)
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Report {
    /// The nodes that a leader has welcomed on a stream that is still open, and when the last was.
    pub(crate) nodes: u32,
    pub(crate) last_welcome: Micros,
    /// On the nodes, masters included.
    pub(crate) running: u64,
    /// The masters that hold their share, and those that wait for no grant and no end.
    pub(crate) full_masters: usize,
    pub(crate) settled_masters: usize,
    /// Every master has been granted an ask that it made at this time or later.
    pub(crate) all_served_since: Option<Micros>,
    /// Since the start.
    pub(crate) grants: u64,
    /// Since the last report: the longest from any master's ask to its grant, and when the probe asked and got each.
    pub(crate) longest_wait: Micros,
    pub(crate) probe: Vec<(Micros, Micros)>,
    /// How many of those came in the call that asked.
    pub(crate) probe_at_once: u64,
    /// Since the last report too.
    pub(crate) diary: Diary,
    /// How often a master has had to register again, with a ResourceManager of Hadoop's that had forgotten it.
    pub(crate) fresh_starts: u64,
    pub(crate) faults: Vec<String>,
    /// The nodes' and the masters'. Only in an audit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) accounts: Option<(Accounts, Accounts)>,
}

impl Report {
    pub(crate) fn merge(&mut self, other: Self) {
        self.nodes += other.nodes;
        self.last_welcome = self.last_welcome.max(other.last_welcome);
        self.running += other.running;
        self.full_masters += other.full_masters;
        self.settled_masters += other.settled_masters;
        self.all_served_since = self.all_served_since.into_iter().chain(other.all_served_since).min();
        self.grants += other.grants;
        self.longest_wait = self.longest_wait.max(other.longest_wait);
        self.probe.extend(other.probe);
        self.probe_at_once += other.probe_at_once;
        self.diary.merge(other.diary);
        self.fresh_starts += other.fresh_starts;
        self.faults.extend(other.faults);
        if let Some((nodes, masters)) = other.accounts {
            let own = self.accounts.get_or_insert_default();
            own.0.merge(nodes);
            own.1.merge(masters);
        }
    }
}
