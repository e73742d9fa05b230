//! The task that runs one attempt's ledger: it owns the journal and the legs' streams.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use steelwool_daemon::now;
use steelwool_model::leg::LegRequest;
use steelwool_model::{AttemptId, Error, Result, Token};
use steelwool_protocol::leader::{LeaderFinder, LeaderFinders};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{AbortHandle, JoinSet};

use crate::home_journal::{HomeJournal, Opening};
use crate::journal_file::JournalFile;
use crate::ledger::{Answer, Call, CallId, Input, Ledger, LinkId, Output};
use crate::link::Link;

const QUEUE_LENGTH: usize = 256;

pub(crate) type Request = (Call, oneshot::Sender<Result<Answer>>);
type Callers = HashMap<CallId, oneshot::Sender<Result<Answer>>>;

pub(crate) struct Attempt {
    pub(crate) id: AttemptId,
    pub(crate) token: Token,
    /// `None` if the journal is in the home's log.
    pub(crate) journal_path: Option<PathBuf>,
    pub(crate) home: LeaderFinder,
    pub(crate) finders: LeaderFinders,
    pub(crate) tracking_url: Arc<OnceLock<String>>,
}

enum Journal {
    File(Box<JournalFile>),
    Home(Box<HomeJournal>),
    /// The attempt is over, and its ledger only says so.
    Closed,
}

impl Attempt {
    /// Serves until the senders of `requests` are gone.
    ///
    /// A reply that could not be journalled must not go out. So after a failed write the ledger is dropped, and
    /// the next call starts another from the journal, just as a successor would.
    pub(crate) async fn serve(self, mut requests: mpsc::Receiver<Request>) {
        // Opening the home's journal takes the attempt from another Router, which only its master may cause.
        let mut waits_for_a_call = self.journal_path.is_none();
        loop {
            let mut callers = HashMap::new();
            let mut first = None;
            if waits_for_a_call {
                let Some((call, caller)) = next_live(&mut requests).await else { return };
                callers.insert(CallId(0), caller);
                first = Some(call);
            }
            let Err(error) = self.serve_from_journal(first, &mut callers, &mut requests).await else {
                return;
            };
            tracing::warn!(attempt = %self.id, "{error}");
            for caller in callers.into_values() {
                let _ = caller.send(Err(Error::unavailable(error.message())));
            }
            waits_for_a_call = true;
        }
    }

    async fn open(&self) -> Result<(Journal, Ledger)> {
        let token = self.token.clone();
        if let Some(path) = &self.journal_path {
            let (file, journal) = JournalFile::open(path).map_err(|error| unusable(path, &error))?;
            return Ok((Journal::File(Box::new(file)), Ledger::new(now(), token, journal)));
        }
        match HomeJournal::open(&self.home, &token).await? {
            Opening::Opened(journal) => {
                let ledger = Ledger::sharing(now(), token, journal.contents(), journal.session());
                Ok((Journal::Home(journal), ledger))
            }
            Opening::Closed(closure) => {
                Ok((Journal::Closed, Ledger::closed(now(), token, closure).ok_or_else(taken)?))
            }
        }
    }

    async fn serve_from_journal(
        &self,
        first: Option<Call>,
        callers: &mut Callers,
        requests: &mut mpsc::Receiver<Request>,
    ) -> Result<()> {
        // Once dismissed, the file may have been deleted, and must not be made again.
        if requests.is_closed() {
            return Ok(());
        }
        let (journal, mut ledger) = self.open().await?;
        if let Some(call) = first {
            ledger.handle(now(), Input::Call(CallId(0), call));
        }
        let (inbox, mut inputs) = mpsc::channel(QUEUE_LENGTH);
        let mut shell =
            Shell { attempt: self, journal, inbox, callers, links: HashMap::new(), tasks: JoinSet::new() };
        for call in (1..).map(CallId) {
            let turn = now();
            let outputs = ledger.advance(turn);
            if ledger.is_superseded() {
                return Err(taken());
            }
            if !ledger.tracking_url().is_empty() {
                self.tracking_url.get_or_init(|| ledger.tracking_url().to_owned());
            }
            for output in outputs {
                shell.carry_out(output).await?;
            }
            let pause = ledger.wake_at(turn).map(|at| at.since(now()));
            tokio::select! {
                request = next_live(requests) => {
                    let Some((request, caller)) = request else { break };
                    shell.callers.insert(call, caller);
                    ledger.handle(now(), Input::Call(call, request));
                }
                Some(input) = inputs.recv() => ledger.handle(now(), input),
                Some(_) = shell.tasks.join_next() => {}
                () = tokio::time::sleep(pause.unwrap_or_default()), if pause.is_some() => {}
            }
            for input in std::iter::from_fn(|| inputs.try_recv().ok()).take(QUEUE_LENGTH) {
                ledger.handle(now(), input);
            }
        }
        Ok(())
    }
}

/// Skips the calls whose caller has hung up: it has said something newer since, perhaps to another Router.
async fn next_live(requests: &mut mpsc::Receiver<Request>) -> Option<Request> {
    loop {
        let request = requests.recv().await?;
        if !request.1.is_closed() {
            return Some(request);
        }
    }
}

fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::unavailable(format!("cannot use the proxy's journal {}: {error}", path.display()))
}

fn taken() -> Error {
    Error::unavailable("another Router has taken the attempt over")
}

/// Dropping it ends the streams.
struct Shell<'a> {
    attempt: &'a Attempt,
    journal: Journal,
    inbox: mpsc::Sender<Input>,
    callers: &'a mut Callers,
    links: HashMap<LinkId, (Option<mpsc::Sender<LegRequest>>, AbortHandle)>,
    tasks: JoinSet<()>,
}

impl Shell<'_> {
    async fn carry_out(&mut self, output: Output) -> Result<()> {
        match output {
            Output::Journal(record) => match &mut self.journal {
                Journal::File(file) => file.append(record).map_err(|error| unusable(file.path(), &error))?,
                Journal::Home(journal) => journal.append(record).await?,
                Journal::Closed => {
                    return Err(Error::internal("the ledger of an ended attempt has a record to keep"));
                }
            },
            Output::Answer(call, answer) => {
                if let Some(caller) = self.callers.remove(&call) {
                    let _ = caller.send(answer);
                }
            }
            Output::Connect { link, addresses, first } => {
                let finder = if addresses.is_empty() {
                    Ok(self.attempt.home.clone())
                } else {
                    self.attempt.finders.get(&addresses)
                };
                let (sender, requests) = mpsc::channel(QUEUE_LENGTH);
                let task = self
                    .tasks
                    .spawn(Link { id: link, requests, inbox: self.inbox.clone() }.run(finder, first));
                self.links.insert(link, (Some(sender), task));
            }
            Output::Send(link, request) => {
                // A stream may break but never skip, so one that is backed up loses its sender and ends.
                if let Some((sender, _)) = self.links.get_mut(&link) {
                    sender.take_if(|sender| sender.try_send(request).is_err());
                }
            }
            Output::Disconnect(link) => {
                if let Some((_, task)) = self.links.remove(&link) {
                    task.abort();
                }
            }
        }
        Ok(())
    }
}
