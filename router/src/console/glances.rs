//! One kind of answer from each leader, shared by all who look.
//!
//! However many pages are open, a leader is asked at most once a second, and spends at most a tenth of its time on it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use steelwool_daemon::now;
use steelwool_model::{Gathered, Result, SubclusterNumber, Timestamp};
use steelwool_protocol::subcluster_service::SubclusterClient;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::router::Router;

const LEAST_REST: Duration = Duration::from_secs(1);
/// An answer that took long is used meanwhile if the next is as slow, but not beyond this age.
const OLDEST: Duration = Duration::from_secs(30);

pub(super) struct Glances<T>(Mutex<BTreeMap<SubclusterNumber, watch::Sender<Slot<T>>>>);

pub(super) struct Glance<T> {
    pub(super) value: Arc<T>,
    pub(super) asked_at: Timestamp,
    /// Whether its subcluster has failed to answer since.
    pub(super) is_stale: bool,
}

struct Slot<T> {
    /// With when it was asked for.
    latest: Option<(Arc<T>, Timestamp)>,
    /// How long the last call took, unless it failed.
    took: Option<Duration>,
    /// Set while a call is under way.
    asking_since: Option<Instant>,
    rests_until: Instant,
}

impl<T: Send + Sync + 'static> Glances<T> {
    pub(super) fn shared() -> Arc<Self> {
        Arc::new(Self(Mutex::default()))
    }

    /// A missing subcluster is among those found if it has answered before.
    pub(super) async fn take<F>(
        &self,
        router: &Arc<Router>,
        patience: Duration,
        call: fn(SubclusterClient) -> F,
    ) -> Gathered<BTreeMap<SubclusterNumber, Glance<T>>>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let federation = router.federation();
        let slots: Vec<_> = {
            let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            slots.retain(|number, _| federation.member(*number).is_some());
            let empty = || {
                watch::Sender::new(Slot {
                    latest: None,
                    took: None,
                    asking_since: None,
                    rests_until: Instant::now(),
                })
            };
            federation
                .members
                .iter()
                .map(|view| slots.entry(view.member.number).or_insert_with(empty).clone())
                .collect()
        };
        let looks = federation.members.iter().zip(&slots).map(async |(view, slot)| {
            view.live && is_current(slot, renew(slot, router, view.member.number, call), patience).await
        });
        let are_current = join_all(looks.collect::<Vec<_>>()).await;

        let mut gathered = Gathered::whole(BTreeMap::new());
        for ((view, slot), is_current) in federation.members.iter().zip(&slots).zip(are_current) {
            if let Some((value, asked_at)) = slot.borrow().latest.clone() {
                gathered.found.insert(view.member.number, Glance { value, asked_at, is_stale: !is_current });
            }
            gathered.missing.extend((!is_current).then(|| view.member.name.clone()));
        }
        gathered
    }
}

/// Starts a call if one is due. Gives when the one under way began.
fn renew<T: Send + Sync + 'static, F>(
    slot: &watch::Sender<Slot<T>>,
    router: &Arc<Router>,
    subcluster: SubclusterNumber,
    call: fn(SubclusterClient) -> F,
) -> Option<Instant>
where
    F: Future<Output = Result<T>> + Send + 'static,
{
    let (began, asked_at) = (Instant::now(), now());
    let is_due = slot.send_if_modified(|it| {
        let is_due = it.asking_since.is_none() && it.rests_until <= began;
        it.asking_since = it.asking_since.or(is_due.then_some(began));
        is_due
    });
    if is_due {
        let (slot, asker) = (slot.clone(), Arc::clone(router));
        // It outlives the page that wanted it, so that the next one has an answer that is slow to come.
        router.daemon.spawn(async move {
            let answer = asker.ask(subcluster, asker.call_deadline, call).await.ok();
            slot.send_modify(|it| {
                it.took = answer.is_some().then(|| began.elapsed());
                it.rests_until = Instant::now() + LEAST_REST.max(it.took.unwrap_or_default() * 9);
                it.latest = answer.map(|value| (Arc::new(value), asked_at)).or(it.latest.take());
                it.asking_since = None;
            });
        });
    }
    slot.borrow().asking_since
}

async fn is_current<T>(
    slot: &watch::Sender<Slot<T>>,
    asking_since: Option<Instant>,
    patience: Duration,
) -> bool {
    if let Some(since) = asking_since {
        let _ = timeout_at(since + patience, slot.subscribe().wait_for(|it| it.asking_since != Some(since)))
            .await;
    }
    match &*slot.borrow() {
        Slot { latest: Some((_, at)), took: Some(took), asking_since: Some(since), .. } => {
            since.elapsed() < *took * 3 && now().since(*at) < OLDEST
        }
        Slot { took, .. } => took.is_some(),
    }
}
