//! Submitting applications and following them, by ApplicationClientProtocol.

use std::time::Duration;

use steelwool_client::current_user;
use steelwool_model::{ApplicationId, Token};
use steelwool_protocol::ipc::Identity;
use tokio::time::{Instant, sleep};

use super::Link;
use super::messages::{Launch, Named, Report, ReportReply, Submission, Submit};
use crate::Outcome;
use crate::plan::SIZE;

const PROTOCOL: &str = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB";
const POLL: Duration = Duration::from_millis(5);
const PATIENCE: Duration = Duration::from_secs(120);
/// Of Hadoop's states of an application, which are in order: the first that is stored, and the first that is final.
const ACCEPTED: i32 = 4;
const FINISHED: i32 = 6;

pub(crate) struct Applications(Link);

impl Applications {
    pub(crate) fn new(addresses: Vec<String>) -> Outcome<Self> {
        Ok(Self(Link::new(addresses, PROTOCOL, Identity::User(current_user()?))))
    }

    pub(crate) async fn new_id(&self) -> Outcome<ApplicationId> {
        let reply: Named = self.0.call("getNewApplication", &()).await?;
        Ok(reply.application.ok_or("a new application has no id")?.into())
    }

    /// Without a `command` for its master, the application is unmanaged.
    pub(crate) async fn submit(&self, id: ApplicationId, queue: &str, command: Option<String>) -> Outcome {
        let submission = Submission {
            id: Some(id.into()),
            queue: queue.to_owned(),
            unmanaged: command.is_none(),
            // Hadoop lets an unmanaged master register again only with this.
            keep_containers: command.is_none(),
            master: Some(Launch { words: command.into_iter().collect() }),
            max_attempts: 1,
            master_size: Some(SIZE.into()),
        };
        Ok(self.0.call("submitApplication", &Submit { submission: Some(submission) }).await?)
    }

    pub(crate) async fn start_unmanaged(&self, queue: &str) -> Outcome<(ApplicationId, Token)> {
        let id = self.new_id().await?;
        self.submit(id, queue, None).await?;
        let report = self.watch(id, |report| report.master_token.is_some()).await?;
        Ok((id, report.master_token.unwrap_or_default().into()))
    }

    /// Hadoop answers a submission before it has accepted it, so its own client waits in this way too.
    pub(crate) async fn accepted(&self, id: ApplicationId) -> Outcome {
        self.watch(id, |report| (ACCEPTED..FINISHED).contains(&report.state)).await.map(drop)
    }

    pub(crate) async fn ended(&self, id: ApplicationId) -> Outcome {
        self.watch(id, |report| report.state >= FINISHED).await.map(drop)
    }

    async fn watch(&self, id: ApplicationId, is_awaited: impl Fn(&Report) -> bool) -> Outcome<Report> {
        let (request, deadline) = (Named { application: Some(id.into()) }, Instant::now() + PATIENCE);
        loop {
            let reply: ReportReply = self.0.call("getApplicationReport", &request).await?;
            let report = reply.report.unwrap_or_default();
            if is_awaited(&report) {
                return Ok(report);
            }
            if report.state >= FINISHED || Instant::now() > deadline {
                return Err(format!("{id} stays in state {}: {}", report.state, report.diagnostics).into());
            }
            sleep(POLL).await;
        }
    }
}
