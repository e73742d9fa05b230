//! What replacing some policies by others changes, in the keys of the file.

use std::collections::BTreeMap;
use std::fmt;

use steelwool_model::routing::Policies;

use crate::write::sections;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// "subcluster east1", "distances", "queue root.etl" or "queue root.etl, rule 1".
    pub subject: String,
    pub key: String,
    /// In TOML. `None` where the key is not set.
    pub from: Option<String>,
    pub to: Option<String>,
}

/// In the order of the new file, and then what is gone.
pub fn diff(old: &Policies, new: &Policies) -> Vec<Difference> {
    let mut remaining: BTreeMap<_, _> = values(old).collect();
    let mut differences = Vec::new();
    for (place, to) in values(new) {
        let (from, (subject, key)) = (remaining.remove(&place), place);
        if from.as_ref() != Some(&to) {
            differences.push(Difference { subject, key, from, to: Some(to) });
        }
    }
    let gone = |((subject, key), from)| Difference { subject, key, from: Some(from), to: None };
    differences.extend(remaining.into_iter().map(gone));
    differences
}

fn values(policies: &Policies) -> impl Iterator<Item = ((String, String), String)> {
    sections(policies).into_iter().flat_map(|section| {
        section.pairs.into_iter().map(move |(key, value)| ((section.subject.clone(), key), value))
    })
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subject, key, from, to } = self;
        match (from.as_deref(), to.as_deref()) {
            (Some(from), Some(to)) => write!(f, "~ {subject}: {key} {from} -> {to}"),
            (Some(from), None) => write!(f, "- {subject}: {key} {from}"),
            (None, to) => write!(f, "+ {subject}: {key} {}", to.unwrap_or_default()),
        }
    }
}
