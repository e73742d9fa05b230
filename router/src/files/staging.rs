//! Staging the files that a job brings, and removing them after it.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::TryStreamExt;
use steelwool_daemon::now;
use steelwool_model::membership::Outcome;
use steelwool_model::{ApplicationId, Error, ErrorKind, LocalFile, Result, StagedName, Timestamp, UserName};
use steelwool_protocol::storage_service::Content;
use steelwool_storage::{StagingArea, is_passing};
use tokio::runtime::Handle;

use super::{Files, in_turn};
use crate::router::Router;

/// How long a caller may send nothing.
const SILENCE: Duration = Duration::from_mins(1);
const SWEEP_INTERVAL: Duration = Duration::from_mins(10);
/// How long files wait for their application to be submitted.
const UNCLAIMED: Duration = Duration::from_hours(24);
/// Only the built-in master's applications are sure to have been staged for. The sweep finds the others.
const STAGING_KIND: &str = "STEELWOOL";

impl Files {
    pub(crate) async fn stage(
        &self,
        user: UserName,
        file: StagedName,
        content: Content,
    ) -> Result<LocalFile> {
        let area = self.staging.clone().ok_or_else(|| {
            Error::new(ErrorKind::Unsupported, "this Router stages no files; give it a `staging.url`")
        })?;
        let context = format!("cannot stage {:?} in {}", file.name, area.url());
        let content = Incoming { content, piece: Bytes::new(), runtime: Handle::current() };
        let stored = in_turn(&self.upload_turns, move || {
            area.store(&user, file.application, (file.number, &file.name), content)
        });
        stored.await.map_err(|error| {
            let kind = match error.kind() {
                _ if is_passing(&error) => ErrorKind::Unavailable,
                io::ErrorKind::InvalidInput | io::ErrorKind::FileTooLarge => ErrorKind::Invalid,
                _ => ErrorKind::Internal,
            };
            Error::new(kind, format!("{context}: {error}"))
        })
    }
}

struct Incoming {
    content: Content,
    piece: Bytes,
    runtime: Handle,
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            let next =
                self.runtime.block_on(async { tokio::time::timeout(SILENCE, self.content.try_next()).await });
            match next.map_err(|_| io::Error::other("the caller fell silent"))?.map_err(io::Error::other)? {
                Some(piece) => self.piece = piece,
                None => return Ok(0),
            }
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

impl Router {
    /// Clears away after applications whose ends have just been stored, unless storage is behind with its work.
    pub(crate) fn unstage(self: &Arc<Self>, outcomes: &[Outcome]) {
        let Some(area) = self.files.staging.clone() else { return };
        let reports = outcomes.iter().filter_map(|outcome| match outcome {
            Outcome::Ended(presence) => presence.home.as_ref().map(|home| &home.report),
            Outcome::Refused { .. } | Outcome::Withdrawn(_) => None,
        });
        let ended = reports.filter(|report| report.kind == STAGING_KIND && report.state.has_ended());
        let ended: Vec<_> = ended.map(|report| (report.user.clone(), report.id)).collect();
        let Ok(turn) = Arc::clone(&self.files.turns).try_acquire_owned() else { return };
        if !ended.is_empty() && self.files.turns.available_permits() > super::CALLS_AT_ONCE / 2 {
            let router = Arc::clone(self);
            self.daemon.spawn(async move {
let mut over = Vec::new();
for (user, id) in ended {
// A copy that was given up for lost ends while the application runs on elsewhere.
let row = router.query(router.store.application(id)).await;
over.extend(row.is_ok_and(|row| row.is_none_or(|it| it.report.state.has_ended())).then_some((user, id)));
}
tokio::task::spawn_blocking(move || {
if let Err(error) = over.iter().try_for_each(|(user, id)| area.remove(user, *id)) {
tracing::warn!(url = %area.url(), %error, "a job's staged files stay until the next sweep");
}
drop(turn);
});
});
        }
    }
}

/// Removes what was left behind: by an outage, a Router's death, or a job that was never submitted.
pub(super) async fn sweep(router: Arc<Router>, area: StagingArea) {
    let mut strangers = Strangers::default();
    loop {
        strangers.begin_sweep();
        let own = area.clone();
        match router.files.blocking(move || own.users()).await {
            Ok(users) => {
                for user in users {
                    if let Err(error) = sweep_user(&router, &area, &user, &mut strangers).await {
                        tracing::warn!(%user, %error, "cannot clear away a user's staged files");
                    }
                }
            }
            Err(error) => tracing::warn!(url = %area.url(), %error, "cannot look for staged files"),
        }
        tokio::time::sleep(SWEEP_INTERVAL).await;
    }
}

/// Since when this Router has found no row for each application, in every sweep.
#[derive(Default)]
struct Strangers {
    before: BTreeMap<ApplicationId, Timestamp>,
    now: BTreeMap<ApplicationId, Timestamp>,
}

impl Strangers {
    fn begin_sweep(&mut self) {
        self.before = std::mem::take(&mut self.now);
    }

    fn unknown_for(&mut self, id: ApplicationId, now: Timestamp) -> Duration {
        let since = *self.now.entry(id).or_insert(self.before.get(&id).copied().unwrap_or(now));
        now.since(since)
    }
}

async fn sweep_user(
    router: &Router,
    area: &StagingArea,
    user: &UserName,
    strangers: &mut Strangers,
) -> io::Result<()> {
    let (own, owner) = (area.clone(), user.clone());
    for id in router.files.blocking(move || own.applications(&owner)).await? {
        let has_ended = has_ended(router, id).await.map_err(io::Error::other)?;
        if has_ended.is_none() && strangers.unknown_for(id, now()) < router.files.keep_unknown {
            continue;
        }
        let (area, user) = (area.clone(), user.clone());
        let removal = router.files.blocking(move || {
            let is_unclaimed = || Ok::<_, io::Error>(area.last_change(&user, id)? + UNCLAIMED < now());
            if has_ended.map_or_else(is_unclaimed, Ok)? { area.remove(&user, id) } else { Ok(()) }
        });
        removal.await?;
    }
    Ok(())
}

/// `None` if the store has no such application.
async fn has_ended(router: &Router, id: ApplicationId) -> Result<Option<bool>> {
    let found = router.query(router.store.application_with_presences(id)).await?;
    Ok(found.map(|(row, _)| row.report.state.has_ended()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_application_is_long_unknown_only_if_no_sweep_has_found_it_meanwhile() {
        let (id, mut strangers) = (ApplicationId { timestamp: 1, number: 1 }, Strangers::default());
        let mut sweep = |hour, is_unknown| {
            strangers.begin_sweep();
            is_unknown
                && strangers.unknown_for(id, Timestamp(0) + Duration::from_hours(hour))
                    >= Duration::from_hours(6)
        };
        let sweeps = [(100, true), (105, true), (106, false), (107, true), (113, true)];
        assert_eq!(
            sweeps.map(|(hour, is_unknown)| sweep(hour, is_unknown)),
            [false, false, false, false, true]
        );
    }
}
