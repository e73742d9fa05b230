//! Finding applications as people look for them: by words, in any order, a page at a time.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use crate::{
    ApplicationId, ApplicationReport, ApplicationState, FinalStatus, QueuePath, SubclusterName, Timestamp,
    UserName,
};

/// An application's state and final status in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Its master has not registered.
    Waiting,
    Running,
    /// Its home does not answer.
    Unknown,
    Finished,
    Failed,
    Killed,
}

impl Status {
    /// Of a report that is up to date.
    pub fn of(report: &ApplicationReport) -> Self {
        match (report.state, report.final_status) {
            (ApplicationState::Submitted | ApplicationState::Accepted, _) => Self::Waiting,
            (ApplicationState::Running, _) => Self::Running,
            (ApplicationState::Failed, _) | (ApplicationState::Finished, FinalStatus::Failed) => Self::Failed,
            (ApplicationState::Killed, _) | (ApplicationState::Finished, FinalStatus::Killed) => Self::Killed,
            (ApplicationState::Finished, _) => Self::Finished,
        }
    }

    pub fn has_ended(self) -> bool {
        self >= Self::Finished
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    #[default]
    Submitted,
    /// One that has not ended counts as having done so at time 0.
    Finished,
    /// From its submission until its end, or until now.
    Duration,
    /// What it holds now.
    Memory,
    /// The memory that it waits for.
    Pending,
    Name,
    User,
    Queue,
}

/// An application's place in an [`Order`]. No two share one. Text is compared by its bytes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    /// The order sets at most one of these two.
    pub number: i64,
    pub text: String,
    pub submitted_at: Timestamp,
    pub id: ApplicationId,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Search {
    /// Each must occur in the [`searched_text`]. See [`Self::words_of`].
    pub words: Vec<String>,
    pub status: Option<Status>,
    pub user: Option<UserName>,
    /// With all beneath it.
    pub queue: Option<QueuePath>,
    pub home: Option<SubclusterName>,
    /// Leaves out those that had ended before this.
    pub since: Option<Timestamp>,
    pub order: Order,
    pub ascending: bool,
    pub after: Option<Rank>,
    pub limit: usize,
    /// The time by which durations are reckoned.
    pub now: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    pub page: Vec<(Status, ApplicationReport)>,
    /// Of all that match, whatever `status` and `after` say.
    pub counts: BTreeMap<Status, u64>,
}

/// An application's name, id, user, type and tags, in lower case and short enough for an SQL index.
///
/// The name leads, so this also sorts by name.
pub fn searched_text(report: &ApplicationReport) -> String {
    const MOST_OF_NAME: usize = 200;
    const MOST: usize = 512;
    let mut text = fold(&report.name[..report.name.floor_char_boundary(MOST_OF_NAME)]);
    let id = report.id.to_string();
    let tags = report.tags.iter().map(String::as_str);
    for part in [&id, report.user.as_str(), &report.kind].into_iter().chain(tags) {
        text.extend(["\n", &fold(part)]);
    }
    text.truncate(text.floor_char_boundary(MOST));
    text
}

/// SQL would store some characters escaped, which would change their order.
fn fold(text: &str) -> String {
    text.to_lowercase().replace(|c: char| c.is_control() || c == '\\', " ")
}

impl Search {
    pub fn words_of(text: &str) -> Vec<String> {
        fold(text).split_whitespace().map(str::to_owned).collect()
    }

    /// Whether it counts in [`Found::counts`].
    pub fn matches(&self, report: &ApplicationReport) -> bool {
        let has_words = || {
            let text = searched_text(report);
            self.words.iter().all(|word| text.contains(word))
        };
        self.user.as_ref().is_none_or(|user| *user == report.user)
            && self.queue.as_ref().is_none_or(|queue| queue.contains(&report.queue))
            && self.home.as_ref().is_none_or(|home| *home == report.home)
            && self.since.zip(report.finished_at).is_none_or(|(since, finished_at)| finished_at >= since)
            && (self.words.is_empty() || has_words())
    }

    pub fn rank(&self, report: &ApplicationReport) -> Rank {
        let signed = |number: u64| i64::try_from(number).unwrap_or(i64::MAX);
        let (number, text) = match self.order {
            Order::Submitted => (0, String::new()),
            Order::Finished => (signed(report.finished_at.unwrap_or_default().0), String::new()),
            Order::Duration => {
                let end = report.finished_at.unwrap_or(self.now);
                (signed(end.0) - signed(report.submitted_at.0), String::new())
            }
            Order::Memory | Order::Pending if report.state.has_ended() => (0, String::new()),
            Order::Memory => (signed(report.usage.resources.memory_mib), String::new()),
            Order::Pending => (signed(report.usage.waiting_resources.memory_mib), String::new()),
            Order::Name => (0, searched_text(report)),
            Order::User => (0, report.user.to_string()),
            Order::Queue => (0, report.queue.to_string()),
        };
        Rank { number, text, submitted_at: report.submitted_at, id: report.id }
    }

    /// `Less` if `one` is listed first.
    pub fn compare(&self, one: &Rank, other: &Rank) -> Ordering {
        if self.ascending { one.cmp(other) } else { other.cmp(one) }
    }

    /// Whether one that matches may be on the page.
    pub fn admits(&self, status: Status, rank: &Rank) -> bool {
        self.status.is_none_or(|wanted| wanted == status)
            && self.after.as_ref().is_none_or(|after| self.compare(after, rank).is_lt())
    }
}
