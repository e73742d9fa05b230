//! Pieces that several pages share.

use maud::{Markup, html};
use steelwool_model::Timestamp;

use crate::api::Size;
use crate::visit::Visit;
use crate::words::{self, capitalised, counted, memory, number};

/// One of our own messages, with its `commands` set as code.
pub(super) fn prose(text: &str) -> Markup {
    html! { @for (at, piece) in text.split('`').enumerate() { @if at % 2 == 1 { code { (piece) } } @else { (piece) } } }
}

/// The state of an application, an attempt, a container, a node, a queue, a subcluster or a member.
pub(super) fn badge(state: &str) -> Markup {
    let state = state.to_lowercase();
    let tone = match state.as_str() {
        "running" | "leader" => "active",
        "succeeded" => "good",
        "waiting" | "scheduled" | "launched" | "draining" | "decommissioning" | "drained" | "learner" => {
            "warning"
        }
        "failed" | "unhealthy" | "silent" | "lost" | "unreachable" | "unknown" => "critical",
        _ => "quiet",
    };
    html! { span.badge.(tone) { (capitalised(&state)) } }
}

pub(super) fn empty(heading: &str, advice: Markup) -> Markup {
    html! { div.empty { strong { (heading) } p { (advice) } } }
}

pub(super) fn ago(visit: &Visit, millis: u64) -> Markup {
    let at = Timestamp(millis);
    html! { time datetime=(words::utc(at, "%FT%TZ")) title=(words::utc(at, "%F %T UTC")) { (words::ago(visit.now.since(at))) } }
}

/// From one time until another, or until now.
pub(super) fn lasted(visit: &Visit, from: u64, until: Option<u64>) -> String {
    words::span(until.map_or(visit.now, Timestamp).since(Timestamp(from)))
}

/// "4 GiB, 2 vcores".
pub(super) fn size(size: &Size) -> String {
    let others = size.resources.iter().map(|(name, amount)| format!("{} {name}", number(*amount)));
    [memory(size.memory_mib), counted(size.vcores, "vcore")]
        .into_iter()
        .chain(others)
        .collect::<Vec<_>>()
        .join(", ")
}

/// From 0 to 100.
pub(super) fn percent(part: u64, whole: u64) -> f64 {
    if whole == 0 { 0.0 } else { (part as f64 * 100.0 / whole as f64).min(100.0) }
}

/// The resource that a figure is of.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Measure {
    Memory,
    Vcores,
    Other(String),
}

impl Measure {
    /// By the parameter `resource`.
    pub(super) fn chosen(visit: &Visit) -> Self {
        match visit.parameter("resource").as_deref() {
            None | Some("memory") => Self::Memory,
            Some("vcores") => Self::Vcores,
            Some(other) => Self::Other(other.to_owned()),
        }
    }

    pub(super) fn of(&self, size: &Size) -> u64 {
        match self {
            Self::Memory => size.memory_mib,
            Self::Vcores => size.vcores,
            Self::Other(name) => size.resources.get(name).copied().unwrap_or(0),
        }
    }

    pub(super) fn text(&self, amount: u64) -> String {
        if *self == Self::Memory { memory(amount) } else { number(amount) }
    }

    /// A bar with "3 GiB of 4 GiB" beside it.
    pub(super) fn gauge(&self, used: &Size, capacity: &Size) -> Markup {
        let (used, capacity) = (self.of(used), self.of(capacity));
        html! { div.gauge { (bar(used, capacity)) span { (self.text(used)) span.soft { " of " (self.text(capacity)) } } } }
    }
}

pub(super) fn bar(part: u64, whole: u64) -> Markup {
    html! { span.bar aria-hidden="true" { i style={ "width:" (format!("{:.1}%", percent(part, whole))) } {} } }
}

/// Links that set one parameter. Each choice is its value and its label, and the first is the default.
pub(super) fn choices<'a>(
    visit: &Visit,
    label: &str,
    parameter: &str,
    all: impl IntoIterator<Item = (&'a str, Markup)>,
) -> Markup {
    let chosen = visit.parameter(parameter).unwrap_or_default();
    html! {
        nav.choices aria-label=(label) {
            @for (value, label) in all {
                a href=(visit.with(&[(parameter, value)])) aria-current=[value.eq_ignore_ascii_case(&chosen).then_some("true")] { (label) }
            }
        }
    }
}

pub(super) fn plain_choices<'a>(
    visit: &Visit,
    label: &str,
    parameter: &str,
    all: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    choices(visit, label, parameter, all.into_iter().map(|(value, label)| (value, html! { (label) })))
}

/// Keeps the parameters that a form has no field for.
pub(super) fn hidden_fields(visit: &Visit, own: &[&str]) -> Markup {
    let cleared: Vec<_> = own.iter().map(|name| (*name, "")).collect();
    let address = visit.with(&cleared);
    let kept = form_urlencoded::parse(address.split_once('?').unwrap_or_default().1.as_bytes());
    html! { span hidden { @for (name, value) in kept { input type="hidden" name=(name) value=(value); } } }
}

pub(super) fn text_field(visit: &Visit, name: &str, label: &str) -> Markup {
    html! { input type="search" name=(name) value=[visit.parameter(name)] placeholder=(label) aria-label=(label) autocomplete="off" spellcheck="false"; }
}

/// The first option is the default. A value that is not among them is added.
pub(super) fn select<'a>(
    visit: &Visit,
    name: &str,
    label: &str,
    options: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Markup {
    let (chosen, options) = (visit.parameter(name).unwrap_or_default(), Vec::from_iter(options));
    html! {
        select name=(name) aria-label=(label) {
            @for (value, text) in &options { option value=(value) selected[*value == chosen] { (text) } }
            @if options.iter().all(|(value, _)| *value != chosen) { option selected { (chosen) } }
        }
    }
}

/// Chooses among the subclusters that are known without asking.
pub(super) fn subcluster_select(visit: &Visit) -> Markup {
    let known = visit
        .source
        .pulse()
        .into_iter()
        .flat_map(|pulse| pulse.sample.subclusters.into_keys().chain(pulse.silent));
    let known: std::collections::BTreeSet<_> = known.collect();
    let options = known.iter().map(|name| (name.as_str(), name.as_str()));
    select(visit, "subcluster", "Subcluster", [("", "All subclusters")].into_iter().chain(options))
}

/// How a table is sorted.
pub(super) struct Sorting<'a> {
    pub(super) visit: &'a Visit,
    pub(super) default: &'a str,
    pub(super) is_ascending: bool,
}

impl Sorting<'_> {
    pub(super) fn heading(&self, key: &str, label: &str, class: &str) -> Markup {
        let is_chosen = self.visit.parameter("sort").as_deref().unwrap_or(self.default) == key;
        let (state, reverse) = if self.is_ascending { ("ascending", "desc") } else { ("descending", "asc") };
        let address = self.visit.with(&[("sort", key), ("order", if is_chosen { reverse } else { "" })]);
        html! { th class=(class) aria-sort=[is_chosen.then_some(state)] { a href=(address) { (label) } } }
    }
}

pub(super) fn pager(summary: &str, previous: Option<String>, next: Option<String>) -> Markup {
    html! {
        nav.pager aria-label="Pages" {
            span.soft { (summary) }
            @for (address, relation, label) in [(previous, "prev", "Previous"), (next, "next", "Next")] {
                a.button href=[&address] rel=(relation) aria-disabled=[address.is_none().then_some("true")] { (label) }
            }
        }
    }
}

/// A button that asks for confirmation, and then has the script post `fields` as JSON.
pub(super) struct Action<'a> {
    pub(super) label: &'a str,
    pub(super) question: &'a str,
    pub(super) is_destructive: bool,
    pub(super) address: String,
}

impl Action<'_> {
    pub(super) fn render(&self, fields: Markup) -> Markup {
        let id = self.label.to_lowercase();
        html! {
            button.danger[self.is_destructive] id={ (id) "-button" } type="button" data-opens=(id) { (self.label) "…" }
            dialog id=(id) aria-label=(self.question) {
                form data-posts=(self.address) {
                    h2 { (self.question) }
                    (fields)
                    p.banner.critical role="alert" hidden {}
                    div.actions {
                        button type="button" data-closes autofocus[self.is_destructive] { "Cancel" }
                        button.primary.danger[self.is_destructive] { (self.label) }
                    }
                }
            }
        }
    }
}

pub(super) fn fact(name: &str, value: Markup) -> Markup {
    html! { div { dt { (name) } dd { (value) } } }
}
