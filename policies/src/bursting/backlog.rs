//! Telling the demand that has lasted, and will last until a machine could boot, from the demand that passes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use steelwool_model::bursting::Unmet;
use steelwool_model::leg::AskId;
use steelwool_model::{ApplicationId, Label, QueuePath, Resources, Timestamp, UserName};

/// The pace at which a backlog is served is taken over at least this long, since containers end in bunches.
const SHORTEST_SPAN: Duration = Duration::from_secs(10);
const LONGEST_SPAN: Duration = Duration::from_secs(600);
/// A machine is rented for work that would still wait after its boot and as long again. Less would not repay the boot.
const PAYING_BOOTS: u32 = 2;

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

    fn line(&self) -> (QueuePath, Option<Label>) {
        (self.queue.clone(), self.label.clone())
    }
}

#[derive(Debug, Default)]
pub struct Backlog {
    /// For each kind, since when at least each count has waited. Both rise along the list.
    steps: BTreeMap<Demand, Vec<(u64, Timestamp)>>,
    lines: BTreeMap<(QueuePath, Option<Label>), Line>,
}

/// Containers that wait for the same nodes in one queue, by their memory.
#[derive(Debug, Default)]
struct Line {
    waiting: u64,
    looked_at: Timestamp,
    /// Each recent span through which any waited: its end, its length, and how much left the line in it.
    spans: VecDeque<(Timestamp, Duration, u64)>,
}

impl Line {
    /// The part of it that the present nodes will not have served after `time`, at their recent pace.
    fn lasting_part(&self, time: Duration) -> f64 {
        let span: Duration = self.spans.iter().map(|(_, length, _)| *length).sum();
        let served: f64 = self.spans.iter().map(|(.., served)| *served as f64).sum();
        (1.0 - served * time.div_duration_f64(span.max(SHORTEST_SPAN)) / self.waiting.max(1) as f64).max(0.0)
    }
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
        let counts = merge(unmet);
        for line in self.lines.values_mut() {
            line.spans.retain(|(end, ..)| *end <= now && now.since(*end) <= LONGEST_SPAN);
            if std::mem::take(&mut line.waiting) > 0 {
                line.spans.push_back((now, now.since(line.looked_at), 0));
            }
        }
        for (kind, steps) in &self.steps {
            let gone = steps
                .last()
                .map_or(0, |(count, _)| count.saturating_sub(counts.get(kind).copied().unwrap_or(0)));
            if let Some((.., served)) =
                self.lines.get_mut(&kind.line()).and_then(|line| line.spans.back_mut())
            {
                *served = served.saturating_add(kind.size.memory_mib.saturating_mul(gone));
            }
        }
        let mut before = std::mem::take(&mut self.steps);
        for (kind, count) in counts {
            let line = self.lines.entry(kind.line()).or_default();
            line.looked_at = now;
            line.waiting = line.waiting.saturating_add(kind.size.memory_mib.saturating_mul(count));
            let mut steps = before.remove(&kind).unwrap_or_default();
            let kept = steps.partition_point(|(earlier, _)| *earlier < count);
            let since = steps.get(kept).map_or(now, |(_, since)| now.min(*since));
            steps.truncate(kept);
            steps.push((count, since));
            self.steps.insert(kind, steps);
        }
        self.lines.retain(|_, line| line.waiting > 0 || !line.spans.is_empty());
    }

    /// What has waited for `patience`, less what the present nodes are likely to serve before a new one is of use.
    pub fn ripe(&self, now: Timestamp, patience: Duration, boot: Duration) -> Vec<Demand> {
        let ripe = |(kind, steps): (&Demand, &Vec<(u64, Timestamp)>)| {
            let having_waited =
                |time| steps.iter().rfind(|(_, since)| now.since(*since) >= time).map_or(0, |it| it.0);
            let lasting =
                self.lines.get(&kind.line()).map_or(1.0, |line| line.lasting_part(boot * PAYING_BOOTS));
            // Others may be served ahead of it for ever.
            let count = ((having_waited(patience) as f64 * lasting).round() as u64)
                .max(having_waited(patience + boot * (PAYING_BOOTS + 1)));
            let whole = steps.last()?.0;
            let count = match kind.gang {
                Some(_) => whole * u64::from(having_waited(patience) == whole && count > whole / 2),
                None => count,
            };
            (count > 0).then(|| Demand { count, ..kind.clone() })
        };
        self.steps.iter().filter_map(ripe).collect()
    }
}
