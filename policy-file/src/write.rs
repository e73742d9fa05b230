//! From policies to TOML that reads back as the same.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use steelwool_model::bursting::Money;
use steelwool_model::routing::{Policies, Profile, Settings};

use crate::keys::SETTINGS;

/// One table of the file.
pub(crate) struct Section {
    pub(crate) heading: String,
    /// What people call it. No two have the same.
    pub(crate) subject: String,
    /// Keys, and their values in TOML.
    pub(crate) pairs: Vec<(String, String)>,
}

/// The defaults give an empty text.
pub fn to_toml(policies: &Policies) -> String {
    let text = |Section { heading, pairs, .. }: Section| {
        pairs.iter().fold(heading + "\n", |text, (key, value)| text + key + " = " + value + "\n")
    };
    sections(policies).into_iter().map(text).collect::<Vec<_>>().join("\n")
}

pub(crate) fn sections(policies: &Policies) -> Vec<Section> {
    let mut sections = Vec::new();
    for (name, Profile { site, tags, cost, elastic }) in &policies.subclusters {
        let cost = (*cost > 0).then(|| cost.to_string());
        sections.push(Section {
            heading: format!("[subclusters.{}]", key(name.as_str())),
            subject: format!("subcluster {name}"),
            pairs: present([("site", Some(quoted(site))), ("tags", list(tags)), ("cost", cost)]),
        });
        sections.extend(elastic.iter().flat_map(|it| crate::elastic::sections(name, it)));
    }
    if !policies.distances.is_empty() {
        let distances = policies.distances.iter();
        let pairs =
            distances.map(|((one, other), it)| (format!("{}.{}", key(one), key(other)), it.to_string()));
        let (heading, subject) = ("[distances]".to_owned(), "distances".to_owned());
        sections.push(Section { heading, subject, pairs: pairs.collect() });
    }
    for (path, policy) in &policies.queues {
        // In quotes, the whole path cannot be taken for a key such as `rules`.
        let table = format!("queues.{}", key(path.as_str()));
        let pairs = present(settings(&policy.settings));
        sections.push(Section { heading: format!("[{table}]"), subject: format!("queue {path}"), pairs });
        for (number, rule) in (1..).zip(&policy.rules) {
            let matchers =
                [("users", list(&rule.users)), ("types", list(&rule.kinds)), ("tags", list(&rule.tags))];
            sections.push(Section {
                heading: format!("[[{table}.rules]]"),
                subject: format!("queue {path}, rule {number}"),
                pairs: present(matchers.into_iter().chain(settings(&rule.settings))),
            });
        }
    }
    sections
}

fn settings(settings: &Settings) -> impl Iterator<Item = (&'static str, Option<String>)> {
    SETTINGS.iter().map(|key| (key.name, (key.write)(settings)))
}

pub(crate) fn present(
    pairs: impl IntoIterator<Item = (&'static str, Option<String>)>,
) -> Vec<(String, String)> {
    pairs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// Always on one line, which a key and a line of a diff must be.
pub(crate) fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04X}", u32::from(c)),
        _ => c.to_string(),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub(crate) fn key(name: &str) -> String {
    let is_bare = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// `None` if it is empty.
pub(crate) fn list(items: &BTreeSet<impl Display>) -> Option<String> {
    let items: Vec<_> = items.iter().map(|item| quoted(&item.to_string())).collect();
    (!items.is_empty()).then(|| format!("[{}]", items.join(", ")))
}

pub(crate) fn inline_table(numbers: &BTreeMap<impl Display, f64>) -> String {
    let pairs = numbers.iter().map(|(name, number)| format!("{} = {number}", key(&name.to_string())));
    format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
}

pub(crate) fn amount(money: Money) -> String {
    money.as_f64().to_string()
}
