//! An imitation ApplicationMaster that runs one tenant's jobs. A task holds its container for the job's time, and
//! starts again if it is preempted.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use steelwool_model::{ApplicationId, ContainerId};
use tokio::time::{Instant, sleep};

use crate::day::Job;
use crate::host::{Host, Standing};
use crate::receipts::Receipts;
use crate::report::micros;
use crate::yarn::Session;
use crate::yarn::messages::{Allocate, Allocation, Ask};
use crate::{Outcome, master, places};

const POLL: Duration = Duration::from_millis(100);
const PREEMPTED: i32 = -102;

struct Tenant<'a> {
    host: &'a Host,
    receipts: Receipts,
    /// By request id. No count is ever sent twice, so neither side has cause to grant a surplus.
    asked: Vec<Asked>,
    /// Each task's request id, and its end.
    running: HashMap<ContainerId, (usize, Instant)>,
    releasing: HashSet<ContainerId>,
    next: Allocate,
}

struct Asked {
    job: Job,
    at: Instant,
    wanted: u32,
}

pub(crate) async fn play(
    host: &Host,
    application: ApplicationId,
    mut session: Session,
    number: usize,
) -> Outcome<Infallible> {
    let mut days = host.tenants.get(number).ok_or("the day has no such tenant")?.days.iter();
    let mut standing = Standing { is_full: true, ..Standing::default() };
    host.books().masters.insert(application, standing);
    let (mut cues, mut dawn, mut jobs) = (host.cues.subscribe(), Instant::now(), [].iter().peekable());
    sleep(master::part_of(POLL)).await;

    let mut tenant = Tenant::new(host, application);
    let mut polls = master::polls(POLL);
    loop {
        polls.tick().await;
        if cues.has_changed()? {
            let is_closing = cues.borrow_and_update().is_closing;
            let day = days.next().filter(|_| !is_closing);
            (dawn, jobs) = (Instant::now(), day.map(Vec::as_slice).unwrap_or_default().iter().peekable());
        }
        let has_come = |job: &&Job| u128::from(job.at_ms) <= dawn.elapsed().as_millis();
        while let Some(job) = jobs.next_if(has_come) {
            tenant.ask(job.clone());
        }
        tenant.release_finished();
        let reply = session.allocate(std::mem::take(&mut tenant.next)).await?;
        tenant.hear(reply)?;
        (standing.account, standing.is_settled) = (tenant.receipts.account, tenant.is_settled());
        host.books().masters.insert(application, standing);
    }
}

impl<'a> Tenant<'a> {
    fn new(host: &'a Host, application: ApplicationId) -> Self {
        let receipts = Receipts::new(application, host.nodes, host.is_on_hadoop());
        let (asked, running, releasing, next) = Default::default();
        Self { host, receipts, asked, running, releasing, next }
    }

    fn is_settled(&self) -> bool {
        self.running.is_empty() && self.releasing.is_empty() && self.asked.iter().all(|it| it.wanted == 0)
    }

    /// As Hadoop's client does, it names each node's rack too.
    fn ask(&mut self, job: Job) {
        let (id, mut counts) = (self.asked.len() as i64, BTreeMap::<String, u32>::new());
        for place in job.nodes.iter().flat_map(|node| [places::host(*node), places::rack(*node)]) {
            *counts.entry(place).or_default() += 1;
        }
        let named = counts.into_iter().map(|(place, count)| Ask::new(place, count.min(job.tasks), id));
        self.next.asks.extend(named.chain([Ask::anywhere(job.tasks, id)]));
        self.asked.push(Asked { wanted: job.tasks, at: Instant::now(), job });
    }

    fn release_finished(&mut self) {
        let (now, mut books) = (Instant::now(), self.host.books());
        for (container, _) in self.running.extract_if(|_, (_, end)| *end <= now) {
            self.releasing.insert(container);
            self.next.release.push(container.into());
            books.diary.finished_tasks += 1;
            books.diary.last_finish = micros();
        }
    }

    fn hear(&mut self, reply: Allocation) -> Outcome {
        for grant in reply.granted {
            let id = usize::try_from(grant.request_id).unwrap_or(usize::MAX);
            let (container, node) = self.receipts.take(grant)?;
            let asked = self.asked.get_mut(id).filter(|asked| asked.wanted > 0);
            let Asked { job, at, wanted } =
                asked.ok_or_else(|| format!("{container} was never asked for"))?;
            *wanted -= 1;
            self.running.insert(container, (id, Instant::now() + Duration::from_millis(job.task_ms.into())));

            let diary = &mut self.host.books().diary;
            diary.waits_ms.push(at.elapsed().as_millis().try_into().unwrap_or(u32::MAX));
            if job.nodes.contains(&node) {
                diary.on_named_node += 1;
            } else if job.nodes.iter().any(|named| places::share_a_rack(*named, node)) {
                diary.on_named_rack += 1;
            } else if !job.nodes.is_empty() {
                diary.elsewhere += 1;
            }
        }

        let mut again = BTreeMap::<usize, u32>::new();
        for end in &reply.ended {
            let container = end.container();
            match self.running.remove(&container) {
                Some((id, _)) if end.exit_status == Some(PREEMPTED) => *again.entry(id).or_default() += 1,
                None if self.releasing.remove(&container) => {}
                _ => {
                    return Err(
                        format!("{container} was lost, or has ended twice: {}", end.describe()).into()
                    );
                }
            }
            self.receipts.account.end(container);
        }
        for (id, tasks) in again {
            self.host.books().diary.preempted_tasks += u64::from(tasks);
            self.ask(Job { tasks, ..self.asked[id].job.clone() });
        }
        Ok(())
    }
}
