//! `queue apply`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::queues::{QueueConfig, QueueStatus, QueueTree};
use steelwool_model::{ErrorKind, QueuePath};
use steelwool_queue_files::{Difference, Loaded};

use super::totals::{Total, totals};
use super::{Standing, await_adoption};
use crate::failure::{Failure, Result};
use crate::output::{self, counted, printable};
use crate::target::Target;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// TOML, capacity-scheduler.xml or fair-scheduler.xml
    pub(crate) file: PathBuf,
    /// Check the file and show what would change, but store nothing
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(Serialize)]
struct Outcome<'a> {
    stored: bool,
    version: u64,
    warnings: &'a [String],
    changes: Vec<Change<'a>>,
    draining: &'a [Draining],
    subclusters: &'a [Standing],
}

#[derive(Serialize)]
#[serde(tag = "change", rename_all = "lowercase")]
pub(crate) enum Change<'a> {
    Added { queue: &'a QueuePath },
    Removed { queue: &'a QueuePath },
    Changed { queue: Option<&'a QueuePath>, key: &'a str, from: Option<&'a str>, to: Option<&'a str> },
}

#[derive(Serialize)]
struct Draining {
    queue: QueuePath,
    applications: u64,
}

pub(crate) async fn apply(target: &Target, Arguments { file, dry_run, json }: Arguments) -> Result {
    let Loaded { config, warnings } = super::read(&file)?;
    let client = &target.connect().await?;
    let status = super::fetch(client).await?;
    let old = &*status.tree;
    let (differences, draining) =
        (steelwool_queue_files::diff(&old.config, &config), draining(&status, &config));
    for note in Standing::of(&status).filter_map(|standing| standing.note()) {
        output::say(&format!("note: {note}"));
    }
    if !json {
        output::print(&plan(&differences, &draining))?;
    }

    let (version, subclusters) = if dry_run {
        (old.version, Standing::of(&status).collect())
    } else {
        let version = store(client, old, &config).await?;
        (version, await_adoption(client, version).await)
    };
    let stored = version != old.version;
    let (before, after) = (old.config.policy(), config.policy());
    if stored && (before.sizing != after.sizing || before.resource_types != after.resource_types) {
        output::say("note: to tell Hadoop's clients of the new sizes, run `up` or `config client` again");
    }
    if json {
        let changes = differences.iter().map(Into::into).collect();
        let (warnings, draining, subclusters) = (&warnings[..], &draining[..], &subclusters[..]);
        return output::print_json(&Outcome { stored, version, warnings, changes, draining, subclusters });
    }
    let sharing = subclusters.iter().filter(|standing| !standing.own_queues);
    let adopted = sharing.clone().filter(|standing| standing.current).count();
    output::print(&if stored {
        format!(
            "Stored version {version}. Subclusters that have adopted it: {adopted} of {}.\n",
            sharing.count()
        )
    } else if config == old.config {
        format!("Nothing changes: version {version} has these queues.\n")
    } else {
        "Nothing was stored, since this is a dry run.\n".to_owned()
    })
}

/// Replaces the queues of `old`, if that is still the stored tree. Returns the version that has `config`.
pub(crate) async fn store(client: &Client, old: &QueueTree, config: &QueueConfig) -> Result<u64> {
    if old.config == *config {
        return Ok(old.version);
    }
    match client.apply_queues(config, old.version).await {
        // The conflict may be with this very call, if it was repeated because its answer was lost.
        Err(error) if error.kind() == ErrorKind::Conflict => match client.queue_tree().await? {
            new if new.config == *config => Ok(new.version),
            _ => Err(Failure::failed(
                "someone else has just changed the queues or the labels, so nothing was stored; try again",
            )),
        },
        stored => Ok(stored?),
    }
}

/// The leaves that have applications, and for which `config` has no place.
fn draining(status: &QueueStatus, config: &QueueConfig) -> Vec<Draining> {
    let totals = totals(status);
    let parents: BTreeSet<_> = totals.iter().filter_map(|total| total.path.parent()).collect();
    let drains = |total: &Total| {
        total.applications() > 0 && !parents.contains(&total.path) && config.lineage(&total.path).is_none()
    };
    let draining = |total: Total| Draining { applications: total.applications(), queue: total.path };
    totals.into_iter().filter(drains).map(draining).collect()
}

fn plan(differences: &[Difference], draining: &[Draining]) -> String {
    let draining = draining.iter().map(|Draining { queue, applications }| {
        format!("{queue} still has {}, and will drain.", counted(*applications, "application"))
    });
    differences
        .iter()
        .map(Difference::to_string)
        .chain(draining)
        .map(|line| printable(&line) + "\n")
        .collect()
}

impl<'a> From<&'a Difference> for Change<'a> {
    fn from(difference: &'a Difference) -> Self {
        match difference {
            Difference::Added(queue) => Self::Added { queue },
            Difference::Removed(queue) => Self::Removed { queue },
            Difference::Changed { queue, key, from, to } => {
                Self::Changed { queue: queue.as_ref(), key, from: from.as_deref(), to: to.as_deref() }
            }
        }
    }
}
