//! What `up` remembers between runs.

use serde::{Deserialize, Serialize};

use super::cloud;
use super::overlay::Overlay;
use super::ports::Ports;
use super::process::Process;
use super::shape::Shape;
use crate::failure::Result;

const FIRST_ROUTER_PORT: u16 = 8089;
/// Where Hadoop's clients look for the client and ApplicationMaster protocols.
const HADOOP_PORTS: [u16; 2] = [8032, 8030];
const FIRST_ADMIN_PORT: u16 = 8033;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub(super) version: u32,
    pub(super) shape: Shape,
    pub(super) overlay: Option<Overlay>,
    /// The last `--queues`, for Routers to refresh from.
    pub(super) queue_file: Option<String>,
    /// In the order in which they are started.
    pub(super) daemons: Vec<Daemon>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    Router,
    Rm,
    Nm,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Daemon {
    pub(super) role: Role,
    pub(super) id: String,
    pub(super) subcluster: Option<String>,
    pub(super) port: u16,
    pub(super) raft_port: Option<u16>,
    pub(super) hadoop_ports: Vec<u16>,
    pub(super) admin_port: Option<u16>,
    /// A node's, for MapReduce and for Tez.
    pub(super) shuffle_ports: Option<[u16; 2]>,
    /// The last one started, which may have died since. `None` after `down`.
    pub(super) process: Option<Process>,
}

impl State {
    pub(super) const VERSION: u32 = 1;

    /// Names the daemons of a federation, and gives each its ports.
    pub(super) fn plan(shape: Shape, random_ports: bool, ports: &mut Ports) -> Result<Self> {
        let mut daemons = Vec::new();
        for number in 1..=shape.routers {
            let (port, hadoop_ports, admin_port) = if number == 1 && !random_ports {
                (FIRST_ROUTER_PORT, HADOOP_PORTS.into(), FIRST_ADMIN_PORT)
            } else {
                (ports.pick()?, Vec::new(), ports.pick()?)
            };
            let router = Daemon::new(Role::Router, format!("router{number}"), None, port);
            daemons.push(Daemon { hadoop_ports, admin_port: Some(admin_port), ..router });
        }
        let owned: Vec<_> = (1..=shape.subclusters).map(|number| format!("sc{number}")).collect();
        for subcluster in
            owned.iter().map(String::as_str).chain((shape.burst > 0).then_some(cloud::SUBCLUSTER))
        {
            for number in 1..=shape.rms {
                let member = Daemon::new(
                    Role::Rm,
                    format!("{subcluster}-rm{number}"),
                    Some(subcluster),
                    ports.pick()?,
                );
                daemons.push(Daemon { raft_port: Some(ports.pick()?), ..member });
            }
        }
        for subcluster in &owned {
            for number in 1..=shape.nodes {
                let node = Daemon::new(
                    Role::Nm,
                    format!("{subcluster}-nm{number}"),
                    Some(subcluster),
                    ports.pick()?,
                );
                daemons.push(Daemon { shuffle_ports: Some([ports.pick()?, ports.pick()?]), ..node });
            }
        }
        Ok(Self { version: Self::VERSION, shape, overlay: None, queue_file: None, daemons })
    }

    pub(super) fn with_role(&self, role: Role) -> impl Iterator<Item = &Daemon> {
        self.daemons.iter().filter(move |daemon| daemon.role == role)
    }

    /// Whether it is new or was stopped. One whose daemons all died is not down: its containers may run on.
    pub(super) fn is_down(&self) -> bool {
        self.daemons.iter().all(|daemon| daemon.process.is_none())
    }

    pub(super) fn routers(&self) -> Vec<String> {
        self.with_role(Role::Router).map(Daemon::address).collect()
    }

    pub(super) fn admin_ports(&self) -> Vec<String> {
        self.with_role(Role::Router)
            .map(|it| format!("127.0.0.1:{}", it.admin_port.unwrap_or(it.port)))
            .collect()
    }
}

impl Role {
    pub(super) fn subcommand(self) -> &'static str {
        match self {
            Self::Router => "router",
            Self::Rm => "rm",
            Self::Nm => "nm",
        }
    }
}

impl Daemon {
    pub(super) fn new(role: Role, id: String, subcluster: Option<&str>, port: u16) -> Self {
        let (raft_port, hadoop_ports, admin_port, shuffle_ports, process) = Default::default();
        let subcluster = subcluster.map(str::to_owned);
        Self { role, id, subcluster, port, raft_port, hadoop_ports, admin_port, shuffle_ports, process }
    }

    pub(super) fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub(super) fn ports(&self) -> impl Iterator<Item = u16> {
        let others = self.hadoop_ports.iter().copied().chain(self.shuffle_ports.into_iter().flatten());
        std::iter::once(self.port).chain(self.raft_port).chain(others).chain(self.admin_port)
    }

    pub(super) fn is_running(&self) -> bool {
        self.process.as_ref().is_some_and(Process::is_running)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_router_has_fixed_ports() {
        let fixed = |random_ports| -> Vec<_> {
            let state =
                State::plan(Shape { routers: 2, ..Shape::default() }, random_ports, &mut Ports::default());
            state.unwrap().daemons.iter().flat_map(Daemon::ports).filter(|port| *port < 20_000).collect()
        };
        assert_eq!((fixed(false), fixed(true)), (vec![8089, 8032, 8030, 8033], vec![]));
    }
}
