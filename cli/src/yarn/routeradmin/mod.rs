//! `yarn routeradmin`. It makes the calls that Hadoop's command makes, so a Router maps both alike.

mod table;
mod weights;

use std::path::Path;

use steelwool_model::router_admin::{PolicyQuery, refusal_to_delete};

use self::table::table;
use super::options::{Options, Syntax, Takes};
use super::{Context, print};
use crate::failure::{Failure, Result};
use crate::hadoop_conf::POLICY_MANAGER;

const SYNTAX: Syntax = Syntax {
    command: "routeradmin",
    options: &[
        ("subCluster", Takes::Nothing, "May stand before the next two"),
        ("getSubClusters", Takes::Nothing, "List the subclusters"),
        ("deregisterSubCluster", Takes::Nothing, "Deregister those that have been silent for 30 minutes"),
        ("sc", Takes::One("Name"), "With -deregisterSubCluster: this one, if it is silent at all"),
        ("subClusterId", Takes::One("Name"), "The same as -sc"),
        ("policy", Takes::Nothing, "May stand before -s, -bs, -l and -d"),
        ("s", Takes::One("Policy"), "Save a policy: 'QUEUE;ROUTER WEIGHTS;AMRM WEIGHTS;HEADROOM ALPHA'"),
        ("save", Takes::One("Policy"), "The same as -s"),
        ("bs", Takes::Nothing, "Save all the policies in a file, or none"),
        ("batch-save", Takes::Nothing, "The same as -bs"),
        ("format", Takes::One("xml"), "With -bs: the only format"),
        ("f", Takes::One("File"), "With -bs: the file"),
        ("input-file", Takes::One("File"), "The same as -f"),
        ("l", Takes::Nothing, "List policies"),
        ("list", Takes::Nothing, "The same as -l"),
        ("pageSize", Takes::One("N"), "With -l: policies on a page [default: 10]"),
        ("currentPage", Takes::One("N"), "With -l: the page [default: 1]"),
        ("queue", Takes::One("Queue"), "With -l or -d: the queue, or * for the root"),
        ("queues", Takes::Many("Queue"), "With -l: these queues"),
        ("d", Takes::Nothing, "Delete a queue's policy"),
        ("delete", Takes::Nothing, "The same as -d"),
    ],
    unsupported: &[],
};

/// Hadoop's command sends this many at a time, and prints a line for each lot.
const BATCH: usize = 20;

pub(super) async fn execute(context: &Context, words: &[String]) -> Result {
    if words.first().is_some_and(|word| word == "-application") {
        return Err(refusal_to_delete().into());
    }
    let options = &SYNTAX.parse(words)?;
    let has = |short, long| options.has(short) || options.has(long);
    let value = |short, long| options.value(short).or(options.value(long));
    if options.has("help") {
        options.help()
    } else if options.has("getSubClusters") {
        options.only(&["subCluster", "getSubClusters"])?;
        list_subclusters(context).await
    } else if options.has("deregisterSubCluster") {
        options.only(&["subCluster", "deregisterSubCluster", "sc", "subClusterId"])?;
        deregister(context, value("sc", "subClusterId")).await
    } else if let Some(text) = value("s", "save") {
        options.only(&["policy", "s", "save"])?;
        save(context, text).await
    } else if has("bs", "batch-save") {
        options.only(&["policy", "bs", "batch-save", "format", "f", "input-file"])?;
        save_file(context, options.value("format"), value("f", "input-file")).await
    } else if has("l", "list") {
        options.only(&["policy", "l", "list", "pageSize", "currentPage", "queue", "queues"])?;
        list_policies(context, options).await
    } else if has("d", "delete") {
        options.only(&["policy", "d", "delete", "queue"])?;
        delete(context, options.value("queue")).await
    } else {
        options.misused()
    }
}

async fn list_subclusters(context: &Context) -> Result {
    let client = context.connect_as_admin().await?;
    let rows = client.call_router_admin(|router| async move { router.list_subclusters().await }).await?;
    let heading = ["SubCluster Id", "SubCluster State", "Last HeartBeatTime"];
    let rows = rows.into_iter().map(|it| [it.name, it.state, it.last_heard]);
    print(&table("Yarn Federation SubCluster", heading, rows))
}

async fn deregister(context: &Context, name: Option<&str>) -> Result {
    let client = context.connect_as_admin().await?;
    let rows =
        client.call_router_admin(|router| async move { router.deregister(name.map(String::from)).await });
    let heading =
        ["SubCluster Id", "Deregister State", "Last HeartBeatTime", "Information", "SubCluster State"];
    let rows = (rows.await?.into_iter())
        .map(|it| [it.subcluster.name, it.outcome, it.subcluster.last_heard, it.reason, it.subcluster.state]);
    print(&table("Yarn Federation Deregister SubCluster", heading, rows))
}

fn manager(context: &Context) -> Result<String> {
    Ok(context.configuration()?.get(POLICY_MANAGER)?.unwrap_or_default())
}

async fn save(context: &Context, text: &str) -> Result {
    let policy = &weights::parse(text, &manager(context)?)?;
    let client = context.connect_as_admin().await?;
    let said =
        client.call_router_admin(|router| async move { router.save_policy(policy.clone()).await }).await?;
    print(&format!("{said}\n"))
}

async fn save_file(context: &Context, format: Option<&str>, file: Option<&str>) -> Result {
    if let Some(format) = format.filter(|format| !format.eq_ignore_ascii_case("xml")) {
        return Err(Failure::usage(format!("there is no format {format:?}; use --format xml")));
    }
    let file = file.ok_or_else(|| Failure::usage("-bs needs a file; add -f FILE"))?;
    let policies = &weights::read(Path::new(file), &manager(context)?)?;
    let client = context.connect_as_admin().await?;
    let said = client
        .call_router_admin(|router| async move { router.save_policies(policies.clone()).await })
        .await?;
    let mut lines = said.lines();
    let success = lines.next().unwrap_or_default();
    let pages = (1..=policies.len().div_ceil(BATCH)).map(|page| format!("page <{page}> : {success}\n"));
    print(&pages.chain(lines.map(|warning| format!("{warning}\n"))).collect::<String>())
}

async fn list_policies(context: &Context, options: &Options) -> Result {
    let number = |name, default| {
        let wrong = |text| Failure::usage(format!("--{name} is {text:?}; give a whole number, 1 or more"));
        options.value(name).map_or(Ok(default), |text| text.parse().map_err(|_| wrong(text)))
    };
    let queues =
        options.values(if options.has("queue") { "queue" } else { "queues" }).map(String::from).collect();
    let query = &PolicyQuery { queues, page: number("currentPage", 1)?, page_size: number("pageSize", 10)? };
    let client = context.connect_as_admin().await?;
    let page =
        client.call_router_admin(|router| async move { router.list_policies(query.clone()).await }).await?;
    let rows = page.policies.into_iter().map(|it| [it.queue, it.amrm_weights, it.router_weights]);
    let table = table("Yarn Federation Queue Policies", ["Queue Name", "AMRM Weight", "Router Weight"], rows);
    print(&format!("TotalPage = {}\n{table}", page.pages))
}

async fn delete(context: &Context, queue: Option<&str>) -> Result {
    let queue = queue.ok_or_else(|| Failure::usage("-d needs a queue; add --queue NAME"))?;
    let client = context.connect_as_admin().await?;
    let said =
        client.call_router_admin(|router| async move { router.delete_policies(vec![queue.into()]).await });
    print(&format!("{}\n", said.await?))
}
