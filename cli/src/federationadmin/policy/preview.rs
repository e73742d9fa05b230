//! `federationadmin policy preview`.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use steelwool_client::{Job, current_user};
use steelwool_model::queues::QueueConfig;
use steelwool_model::{ApplicationSpec, Command, LaunchSpec, QueuePath, SubclusterName, UserName};
use steelwool_policies::Prospect;
use steelwool_policy_file::{home_name, split_name};

use crate::failure::{Failure, Result};
use crate::federationadmin::{connect, or_dash};
use crate::output::{self, fields, table};
use crate::queue;
use crate::target::Target;

#[derive(clap::Args)]
pub(in crate::federationadmin) struct Arguments {
    /// Policies to try [default: those in force]
    file: Option<PathBuf>,
    /// The applications' leaf: a path, or a name that only one queue has
    #[arg(long)]
    queue: String,
    /// Who submits them [default: you]
    #[arg(long)]
    user: Option<UserName>,
    /// Their type, such as SPARK
    #[arg(long = "type", value_name = "TYPE", default_value = Job::KIND)]
    kind: String,
    /// A tag that they have
    #[arg(long, value_delimiter = ',')]
    tag: Vec<String>,
}

#[derive(Serialize)]
struct Json<'a> {
    queue: &'a QueuePath,
    home: &'static str,
    split: &'static str,
    subclusters: Vec<Home<'a>>,
}

#[derive(Serialize)]
struct Home<'a> {
    name: &'a SubclusterName,
    share: f64,
    live: bool,
    barred: Option<String>,
    containers: &'a [Vec<SubclusterName>],
}

pub(super) async fn print(target: &Target, arguments: Arguments, as_json: bool) -> Result {
    let Arguments { file, queue, user, kind, tag } = arguments;
    let draft = file.as_deref().map(super::read).transpose()?;
    let client = &connect(target).await?;
    let (mut tree, federation) = tokio::try_join!(client.queue_tree(), client.subclusters())?;
    if let Some(draft) = draft {
        super::warn_of_strays(client, &draft.policies).await?;
        Arc::make_mut(&mut Arc::make_mut(&mut tree).routing).policies = draft.policies;
    }
    let (queue, user) = (&leaf(&tree.config, &queue)?, user.map_or_else(current_user, Ok)?);
    let mut spec =
        ApplicationSpec::new("preview", Job::MASTER_SIZE, LaunchSpec::new(Command::Shell(Vec::new())));
    spec.kind = kind;
    spec.tags = tag.iter().map(|tag| tag.trim().to_owned()).collect();
    spec.master_label = tree.config.terms(queue, 0, None, false).default_label;
    let preview = steelwool_policies::preview(&tree, &federation, queue, &user, &spec)?;
    let (home, split) = (home_name(preview.home), split_name(preview.split));
    if as_json {
        let subclusters = preview.subclusters.iter().map(|(name, it)| Home {
            name,
            share: it.share,
            live: it.is_live,
            barred: it.bar.map(|bar| bar.to_string()),
            containers: &it.reach,
        });
        return output::print_json(&Json { queue, home, split, subclusters: subclusters.collect() });
    }
    let facts =
        fields([("Queue", queue.to_string()), ("Home", home.to_owned()), ("Split", split.to_owned())]);
    let homes = table(["HOME", "SHARE", "CONTAINERS GO TO"], preview.subclusters.iter().map(row));
    output::print(&format!("{facts}\n{homes}"))
}

fn leaf(config: &QueueConfig, name: &str) -> Result<QueuePath> {
    let paths: Vec<_> = config.walk().map(|(path, _)| path).collect();
    let created = || QueuePath::spelled(name).ok().filter(|path| config.lineage(path).is_some());
    match queue::find(paths.iter(), name) {
        Ok(path) if config.get(path).is_some_and(|queue| !queue.is_leaf()) => Err(Failure::failed(format!(
            "queue {path} is a parent and takes no applications; name a leaf from `steelwool queue list`"
        ))),
        found => found.cloned().or_else(|failure| created().ok_or(failure)),
    }
}

fn row((name, prospect): (&SubclusterName, &Prospect)) -> [String; 3] {
    let tier =
        |names: &Vec<SubclusterName>| Vec::from_iter(names.iter().map(SubclusterName::as_str)).join(", ");
    let (share, reach) = match prospect.bar {
        Some(bar) => (None, format!("(no home: {bar})")),
        None if !prospect.is_live => (None, "(no home: it is silent)".to_owned()),
        None => (Some(prospect.share), Vec::from_iter(prospect.reach.iter().map(tier)).join("; then ")),
    };
    [name.to_string(), or_dash(share.map(|share| format!("{:.0}%", share * 100.0))), reach]
}
