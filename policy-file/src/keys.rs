//! The keys that a queue and a rule share, each with how it is read and written.

use steelwool_model::routing::{HomePolicy, Restart, Settings, SplitPolicy, Weights};
use steelwool_model::units::{format_duration, parse_duration};

use crate::Result;
use crate::entry::{Entry, folded};
use crate::write::{amount, inline_table, list, quoted};

pub(crate) const RULES: &str = "rules";
pub(crate) const HOME_WEIGHTS: &str = "home-weights";
pub(crate) const SPLIT_WEIGHTS: &str = "split-weights";
pub(crate) const HEADROOM_ALPHA: &str = "headroom-alpha";
pub(crate) const CROSS_SITES: &str = "cross-sites";
pub(crate) const RESTART_AFTER: &str = "restart-after";
pub(crate) const BURST: &str = "burst";
pub(crate) const BURST_BUDGET: &str = "burst-budget";

pub(crate) struct Key {
    pub(crate) name: &'static str,
    pub(crate) read: fn(&mut Settings, &Entry<'_>) -> Result<()>,
    /// `None` if it is not set.
    pub(crate) write: fn(&Settings) -> Option<String>,
}

pub(crate) const SETTINGS: &[Key] = &[
    Key {
        name: "home",
        read: |it, entry| choice(entry, &HOMES, home_name).map(|home| it.home = Some(home)),
        write: |it| it.home.map(home_name).map(quoted),
    },
    Key {
        name: HOME_WEIGHTS,
        read: |it, entry| weights(entry).map(|weights| it.home_weights = Some(weights)),
        write: |it| it.home_weights.as_ref().map(inline_table),
    },
    Key {
        name: "split",
        read: |it, entry| choice(entry, &SPLITS, split_name).map(|split| it.split = Some(split)),
        write: |it| it.split.map(split_name).map(quoted),
    },
    Key {
        name: SPLIT_WEIGHTS,
        read: |it, entry| weights(entry).map(|weights| it.split_weights = Some(weights)),
        write: |it| it.split_weights.as_ref().map(inline_table),
    },
    Key {
        name: HEADROOM_ALPHA,
        read: |it, entry| entry.number().map(|alpha| it.headroom_alpha = Some(alpha)),
        write: |it| it.headroom_alpha.map(|alpha| alpha.to_string()),
    },
    Key {
        name: CROSS_SITES,
        read: |it, entry| entry.flag().map(|flag| it.cross_sites = Some(flag)),
        write: |it| it.cross_sites.map(|flag| flag.to_string()),
    },
    Key {
        name: "move-waiting",
        read: |it, entry| entry.flag().map(|flag| it.move_waiting = Some(flag)),
        write: |it| it.move_waiting.map(|flag| flag.to_string()),
    },
    Key {
        name: RESTART_AFTER,
        read: |it, entry| restart(entry).map(|restart| it.restart = Some(restart)),
        write: |it| match it.restart? {
            Restart::Never => Some(quoted("never")),
            Restart::After(silence) => Some(quoted(&format_duration(silence))),
        },
    },
    Key {
        name: BURST,
        read: |it, entry| entry.flag().map(|flag| it.burst = Some(flag)),
        write: |it| it.burst.map(|flag| flag.to_string()),
    },
    Key {
        name: BURST_BUDGET,
        read: |it, entry| entry.money().map(|budget| it.burst_budget = Some(budget)),
        write: |it| it.burst_budget.map(amount),
    },
    Key {
        name: "sites",
        read: |it, entry| entry.filter(folded).map(|sites| it.confinement.sites = sites),
        write: |it| list(&it.confinement.sites),
    },
    Key {
        name: "subclusters",
        read: |it, entry| entry.filter(Entry::name).map(|names| it.confinement.subclusters = names),
        write: |it| list(&it.confinement.subclusters),
    },
    Key {
        name: "subcluster-tags",
        read: |it, entry| entry.filter(folded).map(|tags| it.confinement.tags = tags),
        write: |it| list(&it.confinement.tags),
    },
];

pub(crate) fn setting_names() -> impl Iterator<Item = &'static str> {
    SETTINGS.iter().map(|key| key.name)
}

const HOMES: [HomePolicy; 7] = {
    use HomePolicy::*;
    [Load, Uniform, Weighted, Priority, Hash, Locality, Reject]
};

const SPLITS: [SplitPolicy; 5] = {
    use SplitPolicy::*;
    [Headroom, Home, Broadcast, Locality, Spill]
};

/// As the file spells it.
pub fn home_name(policy: HomePolicy) -> &'static str {
    match policy {
        HomePolicy::Load => "load",
        HomePolicy::Uniform => "uniform",
        HomePolicy::Weighted => "weighted",
        HomePolicy::Priority => "priority",
        HomePolicy::Hash => "hash",
        HomePolicy::Locality => "locality",
        HomePolicy::Reject => "reject",
    }
}

/// As the file spells it.
pub fn split_name(policy: SplitPolicy) -> &'static str {
    match policy {
        SplitPolicy::Headroom => "headroom",
        SplitPolicy::Home => "home",
        SplitPolicy::Broadcast => "broadcast",
        SplitPolicy::Locality => "locality",
        SplitPolicy::Spill => "spill",
    }
}

fn choice<T: Copy>(entry: &Entry<'_>, all: &[T], name: fn(T) -> &'static str) -> Result<T> {
    let names = all.iter().map(|it| quoted(name(*it))).collect::<Vec<_>>().join(", ");
    let text = entry.text(&format!("one of {names}"))?;
    let found = all.iter().copied().find(|it| name(*it).eq_ignore_ascii_case(text));
    found
        .ok_or_else(|| entry.error(format!("{text:?} is not a value of `{}`; use one of {names}", entry.key)))
}

fn weights(entry: &Entry<'_>) -> Result<Weights> {
    let weights = entry.table("a table of subclusters and numbers, such as { east1 = 3, west1 = 1 }")?;
    weights.iter().map(|weight| Ok((weight.name(weight.key)?, weight.number()?))).collect()
}

fn restart(entry: &Entry<'_>) -> Result<Restart> {
    match entry.text("a time in quotes, such as \"5m\", or \"never\"")? {
        text if text.eq_ignore_ascii_case("never") => Ok(Restart::Never),
        text => parse_duration(text).map(Restart::After).map_err(|it| entry.error(format!("{it}, or never"))),
    }
}
