//! What `up --burst` adds: an elastic subcluster whose machines are local processes.

use std::time::Duration;

use steelwool_model::bursting::{Elastic, Money, Shape};
use steelwool_model::routing::Policies;
use steelwool_model::{QueuePath, Resources};
use toml::Table;

use super::state::{Daemon, Role, State};
use super::{Folder, configs, provider};
use crate::failure::{Failure, Result};
use crate::files::{PRIVATE, replace};

pub(super) const SUBCLUSTER: &str = "cloud";
const PROVIDER: &str = "local";
/// 0.10 an hour, so that spending shows.
const PRICE: Money = Money(100_000_000);

/// For a Router's `providers`.
pub(super) fn providers(folder: &Folder) -> Table {
    let machines = folder.machines().display().to_string();
    let local = toml::toml! {
        kind = "local"
        folder = machines
        timeout = "20s"
        list-lag = "1s"
        list-interval = "1s"
    };
    Table::from_iter([(PROVIDER.to_owned(), local.into())])
}

/// Gives the machines the configuration that any other node has.
pub(super) fn write_template(folder: &Folder, state: &State) -> Result {
    let node = Daemon {
        shuffle_ports: Some([0, 0]),
        ..Daemon::new(Role::Nm, SUBCLUSTER.to_owned(), Some(SUBCLUSTER), 0)
    };
    let (config, machines) = (configs::render(folder, state, &node)?, folder.machines());
    let write = || {
        std::fs::create_dir_all(&machines)
            .and_then(|()| replace(&machines.join(provider::TEMPLATE), config.as_bytes(), PRIVATE))
    };
    write().map_err(Failure::file("write in", &machines))
}

/// Adds what `policies` do not say themselves.
pub(super) fn complete(policies: &mut Policies, state: &State, has_own_queues: bool) -> Result {
    let size = Resources::new(state.shape.node_memory_mib, state.shape.node_vcores);
    let shape = Shape { name: PROVIDER.to_owned(), size, label: None, price: PRICE, spot: false };
    let elastic = Elastic {
        grow_after: Duration::from_secs(2),
        idle_after: Duration::from_secs(10),
        boot_timeout: Duration::from_secs(60),
        ..Elastic::new(PROVIDER, vec![shape], state.shape.burst.into())
    };
    policies.subclusters.entry(SUBCLUSTER.parse()?).or_default().elastic.get_or_insert(elastic);
    let default = QueuePath::root().child("default");
    if !has_own_queues && policies.along(&default).all(|it| it.settings.burst.is_none()) {
        policies.queues.entry(default).or_default().settings.burst = Some(true);
    }
    Ok(())
}
