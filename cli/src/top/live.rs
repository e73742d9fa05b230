//! The loop that keeps the screen up to date. Keys never wait for the network.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use futures::future::{Fuse, FusedFuture};
use futures::{FutureExt, StreamExt, stream};
use steelwool_model::Timestamp;
use tokio::signal::unix::{SignalKind, signal};

use super::frame::{self, Size};
use super::snapshot::Source;
use super::terminal::{self, Terminal};
use super::view::{Request, View};
use crate::failure::{Failure, Result};
use crate::signals::Interrupts;

/// How much longer than the interval a refresh may take before the screen says so.
const OVERDUE: Duration = Duration::from_secs(3);

pub(super) async fn show(source: &Source, mut view: View, interval: Duration, most: Size) -> Result {
    // Caught first, so that no signal finds the terminal taken.
    let mut interrupts = Interrupts::catch()?;
    let mut resizes = signal(SignalKind::window_change()).map_err(Failure::cannot("catch signals"))?;
    let mut terminal = Terminal::take().map_err(Failure::cannot("use the terminal"))?;
    let mut keys = terminal::read_keys().map_err(Failure::cannot("read keys"))?;
    let mut snapshots = pin!(stream::repeat(()).then(|()| async {
        tokio::time::sleep(interval).await;
        source.snapshot().await
    }));
    // One question at a time, about the application that is selected by then.
    let (mut reasons, mut asked_about) = (pin!(Fuse::terminated()), None);
    loop {
        if let Some(id) = view.waiter().filter(|id| asked_about != Some(*id) && reasons.is_terminated()) {
            reasons.set(source.reasons(id).map(move |reasons| (id, reasons)).fuse());
            asked_about = Some(id);
        }
        let (now, Size { rows, columns }) = (Timestamp::from(SystemTime::now()), terminal.size());
        if now.since(view.snapshot().at) > interval.saturating_add(OVERDUE) {
            view.trouble.get_or_insert_with(|| "waiting for a Router".to_owned());
        }
        let size = Size { rows: rows.min(most.rows), columns: columns.min(most.columns) };
        terminal
            .draw(&frame::screen(&mut view, size, now))
            .map_err(Failure::cannot("write to the terminal"))?;
        tokio::select! {
            () = interrupts.next() => return Ok(()),
            _ = resizes.recv() => terminal.forget(),
            pressed = keys.recv() => {
                let Some(pressed) = pressed else { return Ok(()) };
                for request in pressed.into_iter().filter_map(|key| view.press(key)) {
                    match request {
                        Request::Quit => return Ok(()),
                        Request::Suspend => terminal.suspend().map_err(Failure::cannot("suspend"))?,
                    }
                }
            }
            Some(snapshot) = snapshots.next() => match snapshot {
                Ok(snapshot) => {
                    view.refresh(snapshot);
                    asked_about = None;
                }
                Err(failure) => view.trouble = Some(failure.to_string()),
            },
            (id, answer) = &mut reasons => {
                let answer = answer.unwrap_or_else(|failure| vec![format!("cannot tell why it waits: {failure}")]);
                view.reasons = Some((id, answer));
            }
            // The age of a stale frame goes on counting.
            () = tokio::time::sleep(Duration::from_secs(1)) => {}
        }
    }
}
