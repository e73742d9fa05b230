//! A client service that answers from [`Facts`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use steelwool_model::membership::{Federation, Load, Member, MemberView, Room};
use steelwool_model::queues::{LabelAccess, LabelChange, QueueConfig, QueueStatus, QueueTree, SchedulerKind};
use steelwool_model::*;
use steelwool_protocol::client_service::ClientService;
use steelwool_protocol::{BoxStream, async_trait};

use super::world::{Facts, UNKNOWN, gpu};

const NODE_SIZE: Resources = Resources::new(4096, 4);

fn queue(path: &str, capacity: f32, children: Vec<QueueReport>) -> QueueReport {
    QueueReport {
        path: path.parse().unwrap(),
        state: QueueState::Running,
        scheduler: SchedulerKind::Capacity,
        max_running: None,
        capacity,
        maximum_capacity: 1.0,
        used_capacity: 0.0,
        usage: Usage::default(),
        running_applications: 0,
        pending_applications: 0,
        labels: LabelAccess::All,
        default_label: None,
        preemptable: false,
        may_submit: true,
        may_administer: true,
        children,
    }
}

/// The access lists let in everyone but mallory.
fn admit(user: &UserName) -> Result<()> {
    match user.as_str() {
        "mallory" => Err(Error::new(ErrorKind::Forbidden, "no access list names mallory")),
        _ => Ok(()),
    }
}

pub(super) struct Memory(pub(super) Mutex<Facts>);

impl Memory {
    fn facts(&self) -> Result<MutexGuard<'_, Facts>> {
        let facts = self.0.lock().unwrap();
        facts.outage.clone().map_or(Ok(facts), Err)
    }

    fn gathered<T>(&self, found: T) -> Result<Gathered<T>> {
        let silent = self.facts()?.subcluster_is_silent.then(|| "east".parse().unwrap());
        Ok(Gathered { found, missing: silent.into_iter().collect() })
    }

    fn with<T>(&self, id: ApplicationId, act: impl FnOnce(&mut ApplicationReport) -> T) -> Result<T> {
        let found = self.facts()?.reports.iter_mut().find(|report| report.id == id).map(act);
        found.ok_or_else(|| Error::new(ErrorKind::ApplicationNotFound, "no such application"))
    }
}

#[async_trait]
impl ClientService for Memory {
    async fn new_application(&self, _: UserName) -> Result<NewApplication> {
        Ok(NewApplication {
            id: UNKNOWN.parse()?,
            largest_nodes: [NODE_SIZE].into_iter().collect(),
            largest_container: NODE_SIZE,
        })
    }

    async fn submit(&self, user: UserName, id: ApplicationId, spec: ApplicationSpec) -> Result<()> {
        NodeShapes::from_iter([NODE_SIZE]).check("the ApplicationMaster", &spec.master_size)?;
        admit(&user)?;
        self.facts()?.submitted.push((user, id, spec));
        Ok(())
    }

    async fn report(
        &self,
        _: UserName,
        id: ApplicationId,
        _: Option<WaitWhile>,
    ) -> Result<ApplicationReport> {
        self.with(id, |report| report.clone())
    }

    async fn list(&self, _: UserName, filter: ApplicationFilter) -> Result<Gathered<Vec<ApplicationReport>>> {
        let all = self.facts()?.reports.clone().into_iter().rev();
        self.gathered(
            all.filter(|report| filter.matches(report)).take(filter.limit.unwrap_or(usize::MAX)).collect(),
        )
    }

    async fn kill(&self, user: UserName, id: ApplicationId, reason: String) -> Result<()> {
        admit(&user)?;
        self.with(id, |report| {
            if !report.state.has_ended() {
                (report.state, report.diagnostics) = (ApplicationState::Killed, format!("{user}: {reason}"));
            }
        })
    }

    async fn attempts(&self, _: UserName, id: ApplicationId) -> Result<Vec<AttemptReport>> {
        self.with(id, |report| {
            vec![AttemptReport {
                id: id.attempt(1),
                state: AttemptState::Running,
                started_at: report.submitted_at,
                finished_at: None,
                master: report.master.clone(),
                registration: report.registration.clone(),
                diagnostics: report.diagnostics.clone(),
                proxy_url: report.proxy_url.clone(),
            }]
        })
    }

    async fn containers(
        &self,
        _: UserName,
        attempt: AttemptId,
        _: Coverage,
    ) -> Result<Gathered<Vec<ContainerReport>>> {
        self.with(attempt.application, |report| {
            let container = |master: MasterContainer| ContainerReport {
                id: master.id,
                subcluster: report.home.clone(),
                node: master.node,
                node_web_address: master.node_web_address,
                size: report.usage.resources.clone(),
                priority: 0,
                granted_at: Timestamp(1100),
            };
            report.master.clone().map(container).into_iter().collect()
        })
        .and_then(|found| self.gathered(found))
    }

    async fn nodes(
        &self,
        _: UserName,
        states: BTreeSet<NodeState>,
        _: Coverage,
    ) -> Result<Gathered<Vec<NodeReport>>> {
        drop(self.facts()?);
        let node = |(state, number): (&NodeState, u32)| NodeReport {
            info: NodeInfo {
                id: format!("n{number}:8041").parse().unwrap(),
                name: format!("n{number}"),
                web_address: format!("n{number}:8042"),
                capacity: NODE_SIZE.with(&gpu(), if number == 1 { 0 } else { 2 }),
                rack: format!("/dc1/r{number}"),
                label: [None, Some("gpu"), Some("old"), None][number as usize - 1]
                    .map(|it| it.parse().unwrap()),
                spot: false,
            },
            subcluster: "east".parse().unwrap(),
            state: *state,
            used: if number == 1 { Resources::new(1024, 1) } else { Resources::ZERO },
            containers: (number == 1).into(),
            last_heard: Some(Timestamp(5000)),
            drain_deadline: None,
            condition: match state {
                NodeState::Unhealthy => NodeCondition {
                    fitness: Fitness::Closed,
                    report: "ERROR <fan>".into(),
                    ..Default::default()
                },
                _ => NodeCondition::default(),
            },
        };
        let all = [NodeState::Running, NodeState::Silent, NodeState::Lost, NodeState::Unhealthy];
        let all = all.iter().zip(1..).map(node);
        self.gathered(all.filter(|node| states.is_empty() || states.contains(&node.state)).collect())
    }

    async fn subclusters(&self, _: UserName) -> Result<Federation> {
        let member = Member {
            name: "east".parse()?,
            number: SubclusterNumber(1),
            addresses: Vec::new(),
            public_key: Default::default(),
        };
        let largest_nodes = [NODE_SIZE].into_iter().collect();
        let unlabelled = Room { nodes: 2, capacity: NODE_SIZE.times(2), largest_nodes, ..Room::default() };
        let load = Load { unlabelled, ..Load::default() };
        let live = !self.facts()?.subcluster_is_silent;
        Ok(Federation { version: 1, members: vec![MemberView { member, live, load }] })
    }

    async fn queues(&self, _: UserName) -> Result<QueueReport> {
        let etl = vec![queue("root.etl.daily", 0.5, vec![]), queue("root.etl.weekly", 0.5, vec![])];
        Ok(queue("root", 1.0, vec![queue("root.default", 0.5, vec![]), queue("root.etl", 0.5, etl)]))
    }

    async fn queue_tree(&self, _: UserName) -> Result<Arc<QueueTree>> {
        Ok(self.facts()?.queues.tree.clone())
    }

    async fn queue_status(&self, _: UserName) -> Result<QueueStatus> {
        Ok(self.facts()?.queues.clone())
    }

    async fn move_application(&self, user: UserName, id: ApplicationId, queue: String) -> Result<QueuePath> {
        admit(&user)?;
        let leaf = self.facts()?.queues.tree.config.leaves().find(|leaf| leaf.is_named(&queue));
        let path = leaf.ok_or_else(|| Error::invalid(format!("there is no queue {queue}")))?;
        self.with(id, |report| report.queue = path.clone()).map(|()| path)
    }

    async fn set_priority(&self, user: UserName, id: ApplicationId, priority: i32) -> Result<i32> {
        admit(&user)?;
        self.with(id, |report| {
            report.priority = priority.min(10);
            report.priority
        })
    }

    async fn apply_queues(&self, _: UserName, _: QueueConfig, _: u64) -> Result<u64> {
        panic!("REST has no endpoint that changes the queues")
    }

    async fn change_labels(&self, _: UserName, _: LabelChange) -> Result<u64> {
        panic!("REST has no endpoint that changes the labels")
    }

    async fn forecast(&self, _: UserName, _: ApplicationSpec, _: Option<Tasks>) -> Result<Forecast> {
        panic!("REST has no endpoint for forecasts")
    }

    async fn metrics(&self, _: UserName, _: Coverage) -> Result<Gathered<ClusterMetrics>> {
        let mut metrics = ClusterMetrics {
            nodes: BTreeMap::from_iter(NodeState::ALL.iter().map(|state| (*state, 1))),
            capacity: NODE_SIZE.times(2),
            ..ClusterMetrics::default()
        };
        for report in &self.facts()?.reports {
            *metrics.applications.entry(report.state).or_default() += 1;
            metrics.usage += &report.usage;
        }
        self.gathered(metrics)
    }

    async fn set_expiry(&self, _: UserName, id: ApplicationId, at: Timestamp) -> Result<()> {
        self.with(id, |report| report.expires_at = Some(at))
    }

    async fn fail_attempt(&self, _: UserName, _: AttemptId) -> Result<()> {
        panic!("REST has no endpoint that fails an attempt")
    }

    async fn signal(&self, _: UserName, container: ContainerId, signal: Signal) -> Result<()> {
        self.with(container.application(), |_| ())?;
        self.facts()?.signals.push((container, signal));
        Ok(())
    }

    async fn logs(&self, _: UserName, _: LogRequest) -> Result<BoxStream<Result<LogEvent>>> {
        panic!("logs are the nodes' to serve")
    }

    async fn measure(&self, _: UserName, _: ApplicationId) -> Result<Measurements> {
        panic!("no page shows measurements")
    }
}
