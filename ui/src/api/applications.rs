//! One list of the applications in all subclusters and in the history.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use steelwool_model::search::{self, Found, Order, Rank, Search};
use steelwool_model::units::parse_duration;
use steelwool_model::{ApplicationReport, QueuePath, Timestamp};
use utoipa::{IntoParams, ToSchema};

use super::{Answer, Direction, Reply, Size, answer, page_size};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

const MOST_WORDS: usize = 16;

#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Query {
    /// Words that must all occur in the name, id, user, type or tags, in any case.
    pub q: Option<String>,
    pub status: Option<Status>,
    pub user: Option<String>,
    /// A path. It includes the queues beneath.
    pub queue: Option<String>,
    /// The home.
    pub subcluster: Option<String>,
    /// Leaves out those that ended longer ago than this, such as `24h`.
    pub since: Option<String>,
    #[param(inline)]
    pub sort: Option<Sort>,
    /// The default is `asc` for text and `desc` for numbers and times.
    #[param(inline)]
    pub order: Option<Direction>,
    /// An earlier answer's `next`.
    pub after: Option<String>,
    /// An earlier answer's `previous`.
    pub before: Option<String>,
    /// 1 to 500. The default is 50.
    pub limit: Option<usize>,
}

/// `waiting` lasts until the ApplicationMaster has registered, and `unknown` while the home does not answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Running,
    Waiting,
    Unknown,
    Failed,
    Killed,
    Finished,
}

impl Status {
    /// With its name, and its twin in the model.
    pub(crate) const ALL: [(Self, &str, search::Status); 6] = [
        (Self::Running, "running", search::Status::Running),
        (Self::Waiting, "waiting", search::Status::Waiting),
        (Self::Unknown, "unknown", search::Status::Unknown),
        (Self::Failed, "failed", search::Status::Failed),
        (Self::Killed, "killed", search::Status::Killed),
        (Self::Finished, "finished", search::Status::Finished),
    ];

    fn of(status: search::Status) -> Self {
        Self::ALL.into_iter().find(|(.., twin)| *twin == status).map_or(Self::Unknown, |(own, ..)| own)
    }

    fn twin(self) -> search::Status {
        Self::ALL[self as usize].2
    }

    pub(crate) fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub(crate) fn has_ended(self) -> bool {
        self.twin().has_ended()
    }
}

#[derive(Clone, Copy, Debug, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Sort {
    Submitted,
    Finished,
    Duration,
    Memory,
    Pending,
    Name,
    User,
    Queue,
}

#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct Applications {
    pub applications: Vec<Application>,
    /// Of all that match the other filters, whatever their status.
    pub counts: Counts,
    pub next: Option<String>,
    pub previous: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, ToSchema)]
pub(crate) struct Counts {
    pub running: u64,
    pub waiting: u64,
    pub unknown: u64,
    pub failed: u64,
    pub killed: u64,
    pub finished: u64,
}

impl Counts {
    /// In the order of [`Status::ALL`].
    pub(crate) fn each(self) -> [u64; 6] {
        [self.running, self.waiting, self.unknown, self.failed, self.killed, self.finished]
    }
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct Application {
    pub id: String,
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub user: String,
    pub queue: String,
    pub tags: BTreeSet<String>,
    pub priority: i32,
    pub label: Option<String>,
    pub home: String,
    pub status: Status,
    /// These two are Hadoop's.
    pub state: &'static str,
    pub final_status: &'static str,
    /// From 0 to 1.
    pub progress: f32,
    pub diagnostics: String,
    pub submitted_at_ms: u64,
    pub launched_at_ms: Option<u64>,
    pub finished_at_ms: Option<u64>,
    pub expires_at_ms: Option<u64>,
    pub containers: u32,
    pub used: Size,
    pub waiting_containers: u64,
    pub waiting: Size,
    pub preempted_containers: u64,
    pub memory_mib_seconds: u64,
    pub vcore_seconds: u64,
}

impl Application {
    pub(super) fn new(status: search::Status, report: ApplicationReport) -> Self {
        let (usage, millis) = (&report.usage, |time: Option<Timestamp>| time.map(|time| time.0));
        Self {
            id: report.id.to_string(),
            user: report.user.to_string(),
            queue: report.queue.to_string(),
            priority: report.priority,
            label: report.label.map(|label| label.to_string()),
            home: report.home.to_string(),
            status: Status::of(status),
            state: report.state.as_str(),
            final_status: report.final_status.as_str(),
            progress: report.progress,
            submitted_at_ms: report.submitted_at.0,
            launched_at_ms: millis(report.launched_at),
            finished_at_ms: millis(report.finished_at),
            expires_at_ms: millis(report.expires_at),
            containers: usage.containers,
            used: (&usage.resources).into(),
            waiting_containers: usage.waiting_containers,
            waiting: (&usage.waiting_resources).into(),
            preempted_containers: usage.preempted.tasks.saturating_add(usage.preempted.masters),
            memory_mib_seconds: usage.memory_mib_seconds,
            vcore_seconds: usage.vcore_seconds,
            name: report.name,
            kind: report.kind,
            tags: report.tags,
            diagnostics: report.diagnostics,
        }
    }
}

/// Search the applications
#[utoipa::path(get, path = "/api/v1/applications", params(Query), responses((status = OK, description = "One page", body = Answer<Applications>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn list_applications(visit: Visit) -> Reply<Applications> {
    answer(&visit, read(&visit, &visit.query()?).await?)
}

pub(crate) async fn read(visit: &Visit, query: &Query) -> Result<Applications> {
    let (limit, search) = (page_size(query.limit)?, query.search(visit.now)?);
    let Found { mut page, counts } = visit.accept(visit.source.search(&visit.caller.user, &search).await?);
    let has_more = page.len() > limit;
    page.truncate(limit);
    let (has_previous, has_next) = match query.before {
        Some(_) => {
            page.reverse();
            (has_more, true)
        }
        None => (query.after.is_some(), has_more),
    };
    let cursor = |(_, report): &(_, ApplicationReport)| write_cursor(&search.rank(report));
    let [running, waiting, unknown, failed, killed, finished] =
        Status::ALL.map(|(.., twin)| counts.get(&twin).copied().unwrap_or(0));
    Ok(Applications {
        next: page.last().filter(|_| has_next).map(cursor),
        previous: page.first().filter(|_| has_previous).map(cursor),
        counts: Counts { running, waiting, unknown, failed, killed, finished },
        applications: page.into_iter().map(|(status, report)| Application::new(status, report)).collect(),
    })
}

impl Query {
    pub(crate) fn is_ascending(&self) -> bool {
        let is_text = matches!(self.sort, Some(Sort::Name | Sort::User | Sort::Queue));
        self.order.map_or(is_text, |order| order == Direction::Asc)
    }

    /// It asks for one too many, to learn whether there are more. A page before a cursor is read backwards from it.
    fn search(&self, now: Timestamp) -> Result<Search> {
        let words = Search::words_of(self.q.as_deref().unwrap_or_default());
        if words.len() > MOST_WORDS || words.iter().any(|word| word.len() > 512) {
            return Err(Failure::bad_request(format!(
                "the search is too long; use at most {MOST_WORDS} short words"
            )));
        }
        let since = self.since.as_deref().map(parse_duration).transpose()?;
        Ok(Search {
            words,
            status: self.status.map(Status::twin),
            user: self.user.as_deref().map(str::parse).transpose()?,
            queue: self.queue.as_deref().map(QueuePath::spelled).transpose()?,
            home: self.subcluster.as_deref().map(str::parse).transpose()?,
            since: since.map(|since| Timestamp(now.0.saturating_sub((Timestamp(0) + since).0))),
            order: match self.sort {
                None | Some(Sort::Submitted) => Order::Submitted,
                Some(Sort::Finished) => Order::Finished,
                Some(Sort::Duration) => Order::Duration,
                Some(Sort::Memory) => Order::Memory,
                Some(Sort::Pending) => Order::Pending,
                Some(Sort::Name) => Order::Name,
                Some(Sort::User) => Order::User,
                Some(Sort::Queue) => Order::Queue,
            },
            ascending: self.is_ascending() != self.before.is_some(),
            after: self
                .before
                .as_ref()
                .or(self.after.as_ref())
                .map(|cursor| read_cursor(cursor))
                .transpose()?,
            limit: page_size(self.limit)? + 1,
            now,
        })
    }
}

/// The text is in the middle, where no trimming can touch it.
fn write_cursor(Rank { number, text, submitted_at, id }: &Rank) -> String {
    format!("{number}~{}~{text}~{id}", submitted_at.0)
}

fn read_cursor(cursor: &str) -> Result<Rank> {
    let read = || {
        let ((number, rest), (_, id)) = (cursor.split_once('~')?, cursor.rsplit_once('~')?);
        let (submitted_at, text) = rest.rsplit_once('~')?.0.split_once('~')?;
        let (number, submitted_at) = (number.parse().ok()?, Timestamp(submitted_at.parse().ok()?));
        Some(Rank { number, text: text.to_owned(), submitted_at, id: id.parse().ok()? })
    };
    read().ok_or_else(|| Failure::bad_request("that is no place in a list; start again from the first page"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn a_cursor_holds_any_text_and_any_text_may_be_offered_as_one() {
        let check = |(number, text): (i64, String)| {
            let _ = read_cursor(&text);
            let rank =
                Rank { number, text, submitted_at: Timestamp(7), id: "application_1_0002".parse().unwrap() };
            prop_assert_eq!(read_cursor(write_cursor(&rank).trim()).unwrap(), rank);
            Ok(())
        };
        TestRunner::deterministic().run(&(any::<i64>(), "[~ \\n1aé-]{0,12}"), check).unwrap();
    }

    #[test]
    fn statuses_are_listed_in_their_own_order() {
        assert!(Status::ALL.iter().enumerate().all(|(at, (status, ..))| *status as usize == at));
    }
}
