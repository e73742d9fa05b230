//! Telling the demand that has lasted, and will last until a machine could boot, from the demand that passes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use steelwool_model::bursting::Unmet;
use steelwool_model::leg::AskId;
use steelwool_model::{ApplicationId, Label, QueuePath, Resources, Timestamp, UserName};

/// The trend is taken over at least this long, since containers end in bunches.
const SHORTEST_TREND: Duration = Duration::from_secs(10);
const LONGEST_TREND: Duration = Duration::from_secs(600);

/// Like containers that one application waits for, in all subclusters together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Demand {
    pub application: ApplicationId,
    pub user: UserName,
    pub queue: QueuePath,
    pub is_master: bool,
    pub size: Resources,
    pub label: Option<Label>,
    /// Set for a gang, which is apart from the application's other asks.
    pub gang: Option<AskId>,
    pub count: u64,
}

impl Demand {
    /// What tells it from the others.
    pub fn kind(&self) -> Self {
        Self { count: 0, ..self.clone() }
    }
}

#[derive(Debug, Default)]
pub struct Backlog {
    /// For each kind, since when at least each count has waited. Both rise along the list.
    steps: BTreeMap<Demand, Vec<(u64, Timestamp)>>,
    /// The memory that waited at each look.
    totals: VecDeque<(Timestamp, u64)>,
}

/// Adds up the subclusters' reports. A proxy may ask several for one container too many, or for a whole gang.
fn merge(unmet: &[Unmet]) -> BTreeMap<Demand, u64> {
    let mut asks = BTreeMap::<(Demand, Option<AskId>), Vec<u64>>::new();
    for Unmet { application, user, queue, ask, size, label, count, gang, .. } in unmet.iter().cloned() {
        let (is_master, gang) = (ask.is_none(), ask.filter(|_| gang));
        let kind = Demand { application, user, queue, is_master, size, label, gang, count: 0 };
        asks.entry((kind, ask)).or_default().push(count);
    }
    let mut merged = BTreeMap::<Demand, u64>::new();
    for ((kind, _), counts) in asks {
        let shares =
            counts.iter().filter(|count| **count > 1).fold(0u64, |sum, count| sum.saturating_add(*count));
        let count = if kind.gang.is_some() { counts.into_iter().max().unwrap_or(0) } else { shares.max(1) };
        let total = merged.entry(kind).or_default();
        *total = total.saturating_add(count);
    }
    merged
}

impl Backlog {
    pub fn observe(&mut self, now: Timestamp, unmet: &[Unmet]) {
        let (mut before, mut total) = (std::mem::take(&mut self.steps), 0u64);
        for (kind, count) in merge(unmet) {
            total = total.saturating_add(kind.size.memory_mib.saturating_mul(count));
            let mut steps = before.remove(&kind).unwrap_or_default();
            let kept = steps.partition_point(|(earlier, _)| *earlier < count);
            let since = steps.get(kept).map_or(now, |(_, since)| now.min(*since));
            steps.truncate(kept);
            steps.push((count, since));
            self.steps.insert(kind, steps);
        }
        self.totals.retain(|(at, _)| *at < now && now.since(*at) <= LONGEST_TREND);
        self.totals.push_back((now, total));
    }

    /// What has waited for `patience`, less what the owned nodes are likely to have served after a `boot`.
    pub fn ripe(&self, now: Timestamp, patience: Duration, boot: Duration) -> Vec<Demand> {
        let lasting = self.lasting_part(now, patience.max(SHORTEST_TREND), boot);
        let ripe = |(kind, steps): (&Demand, &Vec<(u64, Timestamp)>)| {
            let (count, _) = *steps.iter().rfind(|(_, since)| now.since(*since) >= patience)?;
            let is_whole = steps.last().is_some_and(|(latest, _)| *latest == count);
            let count = match kind.gang {
                Some(_) => count * u64::from(is_whole && lasting > 0.5),
                None => (count as f64 * lasting).round() as u64,
            };
            (count > 0).then(|| Demand { count, ..kind.clone() })
        };
        self.steps.iter().filter_map(ripe).collect()
    }

    /// The part of the backlog that is left after `boot`, if it goes on falling as it has since its recent peak.
    fn lasting_part(&self, now: Timestamp, span: Duration, boot: Duration) -> f64 {
        let recent = self.totals.iter().filter(|(at, _)| now.since(*at) <= span);
        let (Some(peak), Some((_, total @ 1..))) =
            (recent.map(|(_, total)| *total).max(), self.totals.back())
        else {
            return 1.0;
        };
        let fall = (peak - total) as f64 * boot.div_duration_f64(span);
        (1.0 - fall / *total as f64).max(0.0)
    }
}
