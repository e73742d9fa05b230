//! What is on show: the last snapshot, and what the keys have made of it.

use std::cmp::Reverse;
use std::ops::Range;

use steelwool_model::{ApplicationId, ApplicationReport, ApplicationState};

use super::keys::Key;
use super::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Order {
    #[default]
    Memory,
    Vcores,
    Containers,
    Age,
    Waiting,
}

impl Order {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Vcores => "vcores",
            Self::Containers => "containers",
            Self::Age => "age",
            Self::Waiting => "waiting",
        }
    }

    fn measure(self, report: &ApplicationReport) -> u64 {
        match self {
            Self::Memory => report.usage.resources.memory_mib,
            Self::Vcores => report.usage.resources.vcores.into(),
            Self::Containers => report.usage.containers.into(),
            Self::Age => u64::MAX - report.submitted_at.0,
            Self::Waiting => report.usage.waiting_containers,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mode {
    Browsing,
    Typing,
    Help,
}

/// What a key asks of the shell.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Request {
    Quit,
    Suspend,
}

pub(super) struct View {
    snapshot: Snapshot,
    /// Why the snapshot is not a newer one.
    pub(super) trouble: Option<String>,
    /// Why an application waits, as last heard.
    pub(super) reasons: Option<(ApplicationId, Vec<String>)>,
    pub(super) mode: Mode,
    pub(super) order: Order,
    pub(super) is_reversed: bool,
    /// The command line's filters, in words.
    pub(super) scope: Vec<String>,
    pub(super) search: String,
    /// Indexes of the applications that match, in order.
    listed: Vec<usize>,
    /// A place in `listed`.
    cursor: usize,
    /// Once it has been moved, the cursor follows its application. Until then it stays on top.
    is_following: bool,
    /// The part of `listed` that was drawn last.
    window: Range<usize>,
}

impl View {
    pub(super) fn new(snapshot: Snapshot, order: Order, scope: Vec<String>) -> Self {
        let mut view = Self {
            snapshot,
            trouble: None,
            reasons: None,
            mode: Mode::Browsing,
            order,
            is_reversed: false,
            scope,
            search: String::new(),
            listed: Vec::new(),
            cursor: 0,
            is_following: false,
            window: 0..0,
        };
        view.list();
        view
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn applications(&self) -> impl ExactSizeIterator<Item = &ApplicationReport> {
        self.listed.iter().map(|at| &self.snapshot.applications[*at])
    }

    pub(super) fn selected(&self) -> Option<&ApplicationReport> {
        self.snapshot.applications.get(*self.listed.get(self.cursor)?)
    }

    /// The selected application, if there is something to explain.
    pub(super) fn waiter(&self) -> Option<ApplicationId> {
        self.selected().filter(|report| is_waiting(report)).map(|report| report.id)
    }

    pub(super) fn refresh(&mut self, snapshot: Snapshot) {
        let followed = self.selected().map(|report| report.id).filter(|_| self.is_following);
        (self.snapshot, self.trouble) = (snapshot, None);
        self.list();
        let place = self.applications().position(|report| Some(report.id) == followed);
        self.cursor = place.unwrap_or(self.cursor).min(self.listed.len().saturating_sub(1));
    }

    /// Scrolls no further than it must to show the cursor among `rows` rows.
    pub(super) fn scroll(&mut self, rows: usize) -> Range<usize> {
        let start = self.window.start.min(self.cursor).max((self.cursor + 1).saturating_sub(rows));
        let start = start.min(self.listed.len().saturating_sub(rows));
        self.window = start..self.listed.len().min(start + rows);
        self.window.clone()
    }

    pub(super) fn press(&mut self, key: Key) -> Option<Request> {
        let page = self.window.len().max(1);
        match (self.mode, key) {
            (_, Key::Interrupt) | (Mode::Browsing | Mode::Help, Key::Character('q')) => {
                return Some(Request::Quit);
            }
            (_, Key::Suspend) => return Some(Request::Suspend),
            (Mode::Help, _) | (Mode::Typing, Key::Enter) => self.mode = Mode::Browsing,
            (Mode::Typing, Key::Character(c)) => self.rearrange(|view| view.search.push(c)),
            (Mode::Typing, Key::Backspace) => self.rearrange(|view| _ = view.search.pop()),
            (_, Key::Escape) => {
                self.rearrange(|view| (view.mode, view.search) = (Mode::Browsing, String::new()))
            }
            (_, Key::Character('/')) => self.mode = Mode::Typing,
            (_, Key::Character('?' | 'h')) => self.mode = Mode::Help,
            (_, Key::Character('m')) => self.sort_by(Order::Memory),
            (_, Key::Character('v')) => self.sort_by(Order::Vcores),
            (_, Key::Character('c')) => self.sort_by(Order::Containers),
            (_, Key::Character('a')) => self.sort_by(Order::Age),
            (_, Key::Character('w')) => self.sort_by(Order::Waiting),
            (_, Key::Character('r')) => self.rearrange(|view| view.is_reversed ^= true),
            (_, Key::Up | Key::Character('k')) => self.go_to(self.cursor.saturating_sub(1)),
            (_, Key::Down | Key::Character('j')) => self.go_to(self.cursor + 1),
            (_, Key::PageUp) => self.go_to(self.cursor.saturating_sub(page)),
            (_, Key::PageDown | Key::Character(' ')) => self.go_to(self.cursor + page),
            (_, Key::Home | Key::Character('g')) => self.rearrange(|_| {}),
            (_, Key::End | Key::Character('G')) => self.go_to(usize::MAX),
            (_, Key::Character(_) | Key::Enter | Key::Backspace) => {}
        }
        None
    }

    fn go_to(&mut self, place: usize) {
        (self.cursor, self.is_following) = (place.min(self.listed.len().saturating_sub(1)), true);
    }

    fn sort_by(&mut self, order: Order) {
        self.rearrange(|view| (view.order, view.is_reversed) = (order, false));
    }

    fn rearrange(&mut self, change: impl FnOnce(&mut Self)) {
        change(self);
        (self.cursor, self.is_following) = (0, false);
        self.list();
    }

    fn list(&mut self) {
        let (all, search) = (&self.snapshot.applications, self.search.to_lowercase());
        self.listed = (0..all.len()).filter(|at| matches(&all[*at], &search)).collect();
        self.listed.sort_by_key(|at| (Reverse(self.order.measure(&all[*at])), all[*at].position()));
        if self.is_reversed {
            self.listed.reverse();
        }
    }
}

pub(super) fn is_waiting(report: &ApplicationReport) -> bool {
    report.state != ApplicationState::Running || report.usage.waiting_containers > 0
}

/// Each word must be somewhere in the application's row.
fn matches(report: &ApplicationReport, search: &str) -> bool {
    let ApplicationReport { id, user, queue, home, state, kind, name, .. } = report;
    search.is_empty() || {
        let row = format!("{id} {user} {queue} {home} {state} {kind} {name}").to_lowercase();
        search.split_whitespace().all(|word| row.contains(word))
    }
}
