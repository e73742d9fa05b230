//! The scripted leader's answers to a Router's calls.

use futures::stream;
use steelwool_model::leg::{JournalReply, JournalRequest, LegReply, LegRequest};
use steelwool_model::node_stream::{NodeReply, NodeRequest};
use steelwool_model::presence::{Admission, AdmissionAnswer, Fate, HomeFacts, Listing, PresenceQuery};
use steelwool_model::{ContainerReport, Grace, NodeId, NodeInfo, NodeReport, NodeState, SubclusterNumber};
use steelwool_protocol::subcluster_service::{Leadership, SubclusterService};
use steelwool_protocol::{BoxStream, Duplex, async_trait};

use super::*;

fn not_for_routers<T>() -> Result<T> {
    Err(Error::internal("no Router makes this call"))
}

#[async_trait]
impl SubclusterService for Leader {
    async fn leadership(&self) -> BoxStream<Leadership> {
        stream::iter([Leadership { term: 1, leading: true, ..Leadership::default() }])
            .chain(stream::pending())
            .boxed()
    }

    async fn admit(&self, admission: Admission) -> Result<AdmissionAnswer> {
        if self.lead()?.admits_nothing {
            return Err(Error::unavailable("it takes no application now"));
        }
        let Admission { submission, generation, home, forgotten } = admission;
        let mut answer = AdmissionAnswer::Accepted;
        self.state.send_modify(|state| match state.refusal {
            _ if state.presences.contains_key(&submission.id) => {}
            _ if forgotten < state.forgotten => {
                answer = AdmissionAnswer::Stale { forgotten: state.forgotten }
            }
            Some(reason) => answer = AdmissionAnswer::Refused(reason.to_owned()),
            None => {
                let mut report = submission.report(self.name.clone());
                report.attempt = Some(1);
                let facts =
                    HomeFacts { attempts: vec![first_attempt(report.id)], report, secondaries: Vec::new() };
                let mut presence =
                    Presence { home: Some(facts), ..presence(submission.id, generation, home) };
                advance(&mut presence, ApplicationState::Accepted);
                state.presences.insert(submission.id, presence);
                state.runs += 1;
            }
        });
        Ok(answer)
    }

    async fn kill(&self, id: ApplicationId, reason: String) -> Result<bool> {
        let is_home = self.lead()?.presences.get(&id).is_some_and(|presence| presence.home.is_some());
        if is_home {
            self.change(id, |presence| {
                advance(presence, ApplicationState::Killed);
                presence.home.as_mut().unwrap().report.diagnostics = reason;
            });
        }
        Ok(is_home)
    }

    async fn intervene(&self, id: ApplicationId, intervention: Intervention) -> Result<bool> {
        let lives = self.lead()?.presences.get(&id).is_some_and(|it| it.home.is_some() && !it.ended);
        if !lives {
            return Ok(false);
        }
        if let Intervention::Move(queue) = &intervention {
            self.lead()?.refusal.map_or(Ok(()), |reason| Err(Error::invalid(reason)))?;
            self.change(id, |presence| presence.home.as_mut().unwrap().report.queue = queue.clone());
        }
        self.state.send_modify(|state| state.interventions.push(intervention));
        Ok(true)
    }

    async fn signal(&self, container: ContainerId, signal: Signal) -> Result<bool> {
        let held = self.containers(container.attempt).await?.iter().any(|report| report.id == container);
        self.state.send_modify(|state| state.signals.extend(held.then_some((container, signal))));
        Ok(held)
    }

    async fn master_token(&self, attempt: AttemptId, generation: Generation) -> Result<Token> {
        self.lead().map(|_| self.keys.master_token(attempt, generation))
    }

    async fn journal(&self, request: JournalRequest) -> Result<JournalReply> {
        drop(self.lead()?);
        Ok(self.keep_journal(request))
    }

    async fn presence(&self, query: PresenceQuery) -> Result<Option<Presence>> {
        self.state.send_modify(|state| state.looks += 1);
        let is_news =
            |state: &State| state.presences.get(&query.application).map_or(0, |it| it.revision) != query.seen;
        if !query.wait.is_zero() && !is_news(&*self.lead()?) {
            self.state.send_modify(|state| state.long_polls += 1);
            let mut changes = self.state.subscribe();
            let _ = tokio::time::timeout(query.wait, changes.wait_for(is_news)).await;
        }
        Ok(self.lead()?.presences.get(&query.application).cloned())
    }

    async fn listing(&self) -> Result<Listing> {
        self.hang().await;
        let mut listing = Listing::default();
        for presence in self.lead()?.presences.values() {
            match &presence.home {
                Some(home) => listing.reports.push(home.report.clone()),
                None => listing.guests.push((presence.application, presence.usage.clone())),
            }
        }
        Ok(listing)
    }

    async fn containers(&self, attempt: AttemptId) -> Result<Vec<ContainerReport>> {
        self.hang().await;
        let Some(presence) = self.lead()?.presences.get(&attempt.application).cloned() else {
            return Ok(Vec::new());
        };
        let report = |(sequence, node): (u64, NodeId)| ContainerReport {
            id: ContainerId::new(attempt, presence.subcluster, sequence),
            subcluster: self.name.clone(),
            node_web_address: node.to_string(),
            node,
            size: Resources::new(512, 1),
            priority: 0,
            granted_at: Timestamp(1),
        };
        Ok((1..).zip(presence.nodes).map(report).collect())
    }

    async fn nodes(&self) -> Result<Vec<NodeReport>> {
        self.hang().await;
        let labelled = self.lead()?.labelled_node.clone().map(|(id, label)| (id, Some(label)));
        let report = |(number, (id, label)): (u32, (NodeId, _))| {
            let (name, rack) = (format!("{}-nm{number}", self.name), NodeInfo::DEFAULT_RACK.to_owned());
            NodeReport {
                info: NodeInfo {
                    web_address: id.to_string(),
                    id,
                    name,
                    capacity: NODE_SIZE,
                    rack,
                    label,
                    spot: false,
                },
                subcluster: self.name.clone(),
                state: NodeState::Running,
                used: Resources::ZERO,
                containers: 0,
                last_heard: None,
                drain_deadline: None,
                condition: Default::default(),
            }
        };
        let own = (NodeId::new("127.0.0.1", 1)?, None);
        Ok((1..).zip([own].into_iter().chain(labelled)).map(report).collect())
    }

    async fn drain(&self, _: NodeId, _: Option<Grace>) -> Result<bool> {
        self.lead().map(|_| false)
    }

    async fn queues(&self) -> Result<SubclusterQueues> {
        self.hang().await;
        Ok(self.lead()?.queues.clone())
    }

    async fn forecast(&self, query: ForecastQuery) -> Result<ForecastAnswer> {
        let refusal = self.lead()?.refusal.filter(|_| query.is_home).map(String::from);
        self.state.send_modify(|state| state.forecast_queries.push(query));
        Ok(ForecastAnswer { refusal, ..self.lead()?.forecast.clone() })
    }

    async fn node_stream(&self, _: Duplex<NodeRequest, NodeReply>) -> Result<()> {
        not_for_routers()
    }

    async fn leg(&self, stream: Duplex<LegRequest, LegReply>) -> Result<()> {
        tokio::spawn(self.this.upgrade().unwrap().serve_leg(stream));
        Ok(())
    }

    async fn members(&self) -> Result<Vec<steelwool_model::MemberReport>> {
        not_for_routers()
    }

    async fn change_members(&self, _: steelwool_model::MemberChange) -> Result<()> {
        not_for_routers()
    }

    async fn announce(&self, _: Vec<Fate>) -> Result<()> {
        not_for_routers()
    }

    async fn inquire(&self, _: SubclusterNumber, _: Vec<(ApplicationId, Generation)>) -> Result<Vec<Fate>> {
        not_for_routers()
    }
}
