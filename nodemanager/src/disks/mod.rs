//! The folders that hold containers' files and logs, usually one on each disk. `docs/nodes.md` draws them.
//!
//! In a folder that an operator names, the node touches only a subfolder that bears its own random name.

mod chores;
mod disk;
pub(crate) mod trash;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde::{Deserialize, Serialize};
use steelwool_model::{ApplicationId, ContainerId};

use crate::folders::{Folders, list};
use crate::{Config, records};
pub(crate) use disk::{Disk, Standing};

/// What a folder is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Purpose {
    Local,
    Logs,
}

pub(crate) struct Disks {
    all: Vec<Arc<Disk>>,
    /// For each purpose, so that neither's turns fall in step with the other's.
    turns: [AtomicUsize; 2],
}

/// Where one container's folders are.
pub(crate) struct Placement {
    pub(crate) work: Arc<Disk>,
    pub(crate) logs: Arc<Disk>,
    /// Every local folder that it may spread its own files over, with `work` among them.
    pub(crate) scratch: Vec<Arc<Disk>>,
}

impl Placement {
    /// Returns once nothing that was discarded earlier can take a new folder of the same name with it.
    pub(crate) async fn catch_up(&self) {
        for disk in self.scratch.iter().chain([&self.logs]) {
            disk.catch_up().await;
        }
    }
}

impl Purpose {
    fn root_in(self, base: &Path) -> PathBuf {
        base.join(match self {
            Self::Local => "local",
            Self::Logs => "logs",
        })
    }
}

impl Disks {
    /// Folders that an earlier configuration named stay in use until their applications have gone.
    pub(crate) fn open(config: &Config, folders: &Folders, node_name: &str) -> io::Result<Self> {
        let mut roots = Vec::new();
        for (purpose, named) in
            [(Purpose::Local, &config.local_folders), (Purpose::Logs, &config.log_folders)]
        {
            roots.extend(named.iter().map(|folder| (purpose, purpose.root_in(&folder.join(node_name)))));
            roots.extend(named.is_empty().then(|| (purpose, purpose.root_in(folders.root()))));
        }
        let known = records::read_roots(folders)?;
        let mut all: Vec<_> = roots.iter().cloned().map(|it| Disk::new(it, Standing::Good)).collect();
        for root in known.iter().filter(|root| !roots.contains(root)) {
            let former = Disk::new(root.clone(), Standing::Former);
            all.extend((!former.remove_if_unused()).then_some(former));
        }
        let roots: Vec<_> = all.iter().map(|disk| (disk.purpose, disk.root().to_owned())).collect();
        if roots != known {
            records::write_roots(folders, &roots)?;
        }
        Ok(Self { all: all.into_iter().map(Arc::new).collect(), turns: Default::default() })
    }

    pub(crate) fn all(&self) -> &[Arc<Disk>] {
        &self.all
    }

    /// Those that may hold something and can be asked without hanging.
    pub(crate) fn reachable(&self, purpose: Purpose) -> impl Iterator<Item = &Arc<Disk>> {
        self.all.iter().filter(move |disk| disk.purpose == purpose && disk.standing() != Standing::Stuck)
    }

    fn good(&self, purpose: Purpose) -> Vec<Arc<Disk>> {
        self.reachable(purpose).filter(|disk| disk.standing() == Standing::Good).cloned().collect()
    }

    /// The good folders take turns. `None` if there is no good one of a kind.
    pub(crate) fn place(&self) -> Option<Placement> {
        let next = |purpose: Purpose, good: &[Arc<Disk>]| {
            let turn = self.turns[purpose as usize].fetch_add(1, Ordering::Relaxed);
            good.get(turn.checked_rem(good.len())?).cloned()
        };
        let scratch = self.good(Purpose::Local);
        let (work, logs) = (next(Purpose::Local, &scratch)?, next(Purpose::Logs, &self.good(Purpose::Logs))?);
        Some(Placement { work, logs, scratch })
    }

    /// The container's log folder. Blocks.
    pub(crate) fn find_logs(&self, container: ContainerId) -> io::Result<PathBuf> {
        let mut candidates = self.reachable(Purpose::Logs).map(|disk| disk.logs(container));
        candidates.find(|folder| folder.symlink_metadata().is_ok()).ok_or(io::ErrorKind::NotFound.into())
    }

    /// The application's containers that have a log folder. Blocks, and fails only if no disk can be read.
    pub(crate) fn logged(&self, application: ApplicationId) -> io::Result<Vec<ContainerId>> {
        let listings = self.reachable(Purpose::Logs).map(|disk| list(&disk.application_logs(application)));
        let joined = listings.reduce(|one, other| match (one, other) {
            (Ok(one), Ok(other)) => Ok([one, other].concat()),
            (one, other) => one.or(other),
        });
        joined.unwrap_or_else(|| Err(io::Error::other("the node's log folders do not answer")))
    }

    /// Fails if [`Self::logged`] would leave out a disk. Blocks.
    pub(crate) fn check_logs(&self, application: ApplicationId) -> io::Result<()> {
        self.all.iter().filter(|disk| disk.purpose == Purpose::Logs).try_for_each(|disk| {
            match disk.standing() {
                Standing::Stuck => {
                    Err(io::Error::other(format!("{} does not answer", disk.root().display())))
                }
                _ => list::<ContainerId>(&disk.application_logs(application)).map(drop),
            }
        })
    }

    /// Gives a chore to each disk, even one that is stuck and may yet mend.
    pub(crate) fn later(&self, purpose: Purpose, chore: impl FnOnce(&Disk) + Clone + Send + 'static) {
        self.all.iter().filter(|disk| disk.purpose == purpose).for_each(|disk| disk.later(chore.clone()));
    }

    pub(crate) fn discard_logs(&self, application: ApplicationId) {
        self.later(Purpose::Logs, move |disk| disk.trash.discard(&disk.application_logs(application)));
    }

    /// Discards a container's folder. On a stuck disk it goes with its application's, so that chores do not pile up.
    pub(crate) fn discard(&self, purpose: Purpose, path: impl Fn(&Disk) -> PathBuf) {
        for disk in self.reachable(purpose) {
            let path = path(disk);
            disk.later(move |disk| disk.trash.discard(&path));
        }
    }
}
