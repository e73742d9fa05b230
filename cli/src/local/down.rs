//! `down`.

use std::time::{Duration, Instant};

use rustix::process::Signal;

use super::state::{Daemon, Role, State};
use super::{Folder, provider};
use crate::failure::{Failure, Result};
use crate::output;

/// How long a daemon has to obey each signal.
const GRACE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(5);

pub(crate) async fn down(folder: &Folder) -> Result {
    let path = folder.path().display();
    if stop_federation(folder).await? {
        output::say(&format!("The federation is down. Its data is kept in {path}."));
    } else {
        output::say(&format!("There is no federation in {path}, so there is nothing to stop."));
    }
    Ok(())
}

/// Returns whether the folder holds a federation.
pub(super) async fn stop_federation(folder: &Folder) -> Result<bool> {
    if folder.load()?.is_none() {
        return Ok(false);
    }
    let _lock = folder.lock().await?;
    let Some(mut state) = folder.load()? else { return Ok(false) };
    stop_everything(folder, &mut state).await?;
    Ok(true)
}

/// The daemons go first, so that none of them starts a container afterwards. The caller holds the lock.
pub(super) async fn stop_everything(folder: &Folder, state: &mut State) -> Result {
    let daemons = stop_daemons(state.daemons.iter_mut().collect()).await;
    let mut containers = Vec::new();
    for data in state.with_role(Role::Nm).map(|node| folder.data(node)).filter(|data| data.exists()) {
        containers.push(tokio::task::spawn_blocking(move || {
            steelwool_nodemanager::stop_containers(&data)
                .map_err(Failure::file("stop the containers in", &data))
        }));
    }
    let containers = futures::future::join_all(containers).await;
    let machines = provider::delete_all(&folder.machines());
    daemons.and(folder.save(state)).and(machines)?;
    containers.into_iter().try_for_each(|stopped| stopped.map_err(Failure::cannot("stop containers"))?)
}

/// Ends the daemons' processes and forgets them. Their containers run on.
pub(super) async fn stop_daemons(mut daemons: Vec<&mut Daemon>) -> Result {
    // CONT lets a daemon that was suspended see the TERM.
    for signals in [&[Signal::TERM, Signal::CONT][..], &[Signal::KILL]] {
        for daemon in daemons.iter().rev() {
            send(daemon, signals).map_err(Failure::cannot(format!("stop {}", daemon.id)))?;
        }
        let signalled = Instant::now();
        loop {
            for ended in daemons.extract_if(.., |daemon| !daemon.is_running()) {
                ended.process = None;
            }
            if daemons.is_empty() || signalled.elapsed() > GRACE {
                break;
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
    daemons
        .first()
        .map_or(Ok(()), |stuck| Err(Failure::failed(format!("{} has not ended, even on KILL", stuck.id))))
}

fn send(daemon: &Daemon, signals: &[Signal]) -> std::io::Result<()> {
    let Some(process) = &daemon.process else { return Ok(()) };
    let Some(handle) = process.open()? else { return Ok(()) };
    signals.iter().try_for_each(|signal| handle.signal(*signal))
}
