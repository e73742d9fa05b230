//! Containers' logs: listing, reading a part, downloading and searching.

mod lines;

use std::collections::BTreeMap;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, TryStreamExt};
use serde::{Deserialize, Serialize};
use steelwool_model::{ApplicationId, ContainerId, Error, LogCursor, LogEvent, LogRequest};
use tokio::time::{Instant, timeout_at};
use utoipa::{IntoParams, ToSchema};

use self::lines::{Splitter, excerpt, readable, whole_characters};
use super::{Answer, Reply, answer};
use crate::failure::{Failure, Result};
use crate::visit::Visit;

pub(crate) const PART_BYTES: u64 = 128 * 1024;
const MOST_FILES: usize = 10_000;
const MOST_MATCHES: usize = 500;
/// For what a user has asked for in particular, and waits for.
const LONG_PATIENCE: Duration = Duration::from_secs(10);

/// Whose logs.
#[derive(Debug, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Scope {
    pub container: Option<String>,
    /// The container's node, as `host:port`. It saves asking the others.
    pub node: Option<String>,
    pub file: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Position {
    /// In bytes. The default is 0.
    offset: Option<u64>,
    /// The container's node, as `host:port`. It saves asking the others.
    node: Option<String>,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct LogFile {
    pub container: String,
    pub node: String,
    pub name: String,
    pub length: u64,
    pub modified_at_ms: u64,
}

/// Up to 128 KiB of a file, without colours and control characters.
#[derive(Debug, Default, Serialize, ToSchema)]
pub(crate) struct LogPart {
    pub text: String,
    /// The `offset` from which to go on.
    pub next: u64,
    /// Whether the file already goes on beyond `next`.
    pub more: bool,
}

#[derive(Debug, Serialize, ToSchema)]
pub(crate) struct LogMatch {
    pub container: String,
    pub file: String,
    /// Of its line.
    pub offset: u64,
    pub text: String,
}

/// List an application's log files
#[utoipa::path(get, path = "/api/v1/applications/{id}/logs", params(("id" = String, Path), Scope), responses((status = OK, description = "Up to 10,000 files", body = Answer<Vec<LogFile>>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn list_logs(visit: Visit, Path(id): Path<String>) -> Reply<Vec<LogFile>> {
    answer(&visit, list(&visit, id.parse()?, &visit.query()?, Instant::now() + LONG_PATIENCE).await?)
}

/// Read part of a log file
#[utoipa::path(get, path = "/api/v1/applications/{id}/logs/{container}/{file}", params(("id" = String, Path), ("container" = String, Path), ("file" = String, Path), Position), responses((status = OK, description = "The text", body = Answer<LogPart>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn read_log(
    visit: Visit,
    Path((id, container, file)): Path<(String, String, String)>,
) -> Reply<LogPart> {
    let Position { offset, node } = visit.query()?;
    let scope = Scope { container: Some(container), node, file: Some(file) };
    answer(
        &visit,
        read(&visit, id.parse()?, &scope, offset.unwrap_or(0), Instant::now() + LONG_PATIENCE).await?,
    )
}

/// Download a log file
#[utoipa::path(get, path = "/api/v1/applications/{id}/logs/{container}/{file}/raw", params(("id" = String, Path), ("container" = String, Path), ("file" = String, Path)), responses((status = OK, description = "Its bytes. The transfer breaks off if some cannot be read", content_type = "application/octet-stream"), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn download_log(
    visit: Visit,
    Path((id, container, file)): Path<(String, String, String)>,
) -> Result<Response> {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let name: String = format!("{container}.{file}").chars().map(plain).collect();
    let (id, mut scope) = (id.parse()?, Scope { container: Some(container), node: None, file: Some(file) });
    let found = list(&visit, id, &scope, Instant::now() + LONG_PATIENCE).await?.pop();
    let why = || {
        visit
            .gaps()
            .warnings
            .first()
            .cloned()
            .unwrap_or_else(|| "there is no such log; list the container's".to_owned())
    };
    scope.node = Some(found.ok_or_else(|| Failure::not_found(why()))?.node);
    let events = visit.source.patient().logs(visit.user(), scope.request(id)?).await?;
    let bytes = events.try_filter_map(async |event| match event {
        LogEvent::Chunk(chunk) => Ok(Some(chunk.data)),
        LogEvent::Missing(why) => Err(Error::unavailable(why)),
        _ => Ok(None),
    });
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename={name}")),
    ];
    Ok((headers, Body::from_stream(bytes)).into_response())
}

/// Search an application's logs
#[utoipa::path(get, path = "/api/v1/applications/{id}/log-search", params(("id" = String, Path), ("q" = String, Query, description = "Text to find, in any case of its ASCII letters"), Scope), responses((status = OK, description = "Up to 500 lines. A warning says if there may be more", body = Answer<Vec<LogMatch>>), (status = "default", description = "A failure", body = Failure)))]
pub(super) async fn search_logs(visit: Visit, Path(id): Path<String>) -> Reply<Vec<LogMatch>> {
    let wanted = visit.parameter("q").ok_or_else(|| Failure::bad_request("give the text to find as `q`"))?;
    answer(&visit, search(&visit, id.parse()?, &visit.query()?, &wanted).await?)
}

impl Scope {
    fn request(&self, application: ApplicationId) -> Result<LogRequest> {
        let mut request = LogRequest::new(application);
        request.container = self.container.as_deref().map(str::parse).transpose()?;
        request.node = self.node.as_deref().map(str::parse).transpose()?;
        request.file = self.file.clone();
        Ok(request)
    }
}

/// Passes on events for as long as `wants_more` says so. What cannot be read, or comes too late, is a warning.
async fn pour(
    visit: &Visit,
    request: LogRequest,
    deadline: Instant,
    mut wants_more: impl FnMut(LogEvent) -> bool,
) -> Result<()> {
    let reading = async {
        let mut events = visit.reader()?.logs(visit.user(), request).await?;
        while let Some(event) = events.next().await {
            match event? {
                LogEvent::Missing(why) => visit.warn(format!("Some logs are missing: {why}")),
                event => {
                    if !wants_more(event) {
                        break;
                    }
                }
            }
            // The deadline is looked at only when this yields.
            tokio::task::consume_budget().await;
        }
        Ok(())
    };
    timeout_at(deadline, reading).await.unwrap_or_else(|_| {
        visit.warn("Some logs may be missing: they could not all be read in time".to_owned());
        Ok(())
    })
}

pub(crate) async fn list(
    visit: &Visit,
    id: ApplicationId,
    scope: &Scope,
    deadline: Instant,
) -> Result<Vec<LogFile>> {
    let (mut request, mut files) = (scope.request(id)?, BTreeMap::new());
    request.listing = true;
    let take = |event| {
        if let LogEvent::File(file) = event {
            let (container, node, name) =
                (file.container.to_string(), file.node.to_string(), file.name.clone());
            let listed = LogFile { container, node, name, length: 0, modified_at_ms: file.modified.0 };
            let listed = files.entry((file.container, file.name)).or_insert(listed);
            listed.length = listed.length.max(file.length);
        }
        files.len() < MOST_FILES
    };
    pour(visit, request, deadline, take).await?;
    if files.len() == MOST_FILES {
        visit.warn(format!("Only {MOST_FILES} files are listed; name a container"));
    }
    Ok(files.into_values().collect())
}

/// `scope` names a container and a file.
pub(crate) async fn read(
    visit: &Visit,
    id: ApplicationId,
    scope: &Scope,
    offset: u64,
    deadline: Instant,
) -> Result<LogPart> {
    read_at_most(visit, id, scope, offset, PART_BYTES, deadline).await
}

pub(crate) async fn read_at_most(
    visit: &Visit,
    id: ApplicationId,
    scope: &Scope,
    offset: u64,
    most: u64,
    deadline: Instant,
) -> Result<LogPart> {
    let mut request = scope.request(id)?;
    request.resume.extend(request.container.zip(scope.file.clone()).map(|(container, file)| LogCursor {
        container,
        file,
        offset,
    }));
    let (mut bytes, mut next, mut more) = (Vec::new(), offset, false);
    let take = |event| {
        if let LogEvent::Chunk(chunk) = event {
            let taken = chunk.data.len().min(most.min(PART_BYTES) as usize - bytes.len());
            bytes.extend_from_slice(&chunk.data[..taken]);
            (next, more) = (chunk.start.offset.saturating_add(taken as u64), taken < chunk.data.len());
        }
        !more
    };
    pour(visit, request, deadline, take).await?;
    let whole = whole_characters(&bytes);
    Ok(LogPart {
        text: readable(&bytes[..whole]),
        next: next.saturating_sub((bytes.len() - whole) as u64),
        more,
    })
}

pub(crate) async fn search(
    visit: &Visit,
    id: ApplicationId,
    scope: &Scope,
    wanted: &str,
) -> Result<Vec<LogMatch>> {
    let (mut files, mut matches) = (BTreeMap::<(ContainerId, String), Splitter>::new(), Vec::new());
    let consider = |matches: &mut Vec<_>, (container, file): &(ContainerId, String), offset, line: &[u8]| {
        let found = |text| LogMatch { container: container.to_string(), file: file.clone(), offset, text };
        matches.extend(excerpt(line, wanted).map(found));
    };
    let take = |event| {
        if let LogEvent::Chunk(chunk) = event {
            let key = (chunk.start.container, chunk.start.file);
            let splitter = files.entry(key.clone()).or_default();
            splitter.feed(chunk.start.offset, &chunk.data, |offset, line| {
                consider(&mut matches, &key, offset, line)
            });
        }
        matches.len() <= MOST_MATCHES
    };
    pour(visit, scope.request(id)?, Instant::now() + LONG_PATIENCE, take).await?;
    for (key, splitter) in &mut files {
        splitter.finish(|offset, line| consider(&mut matches, key, offset, line));
    }
    if matches.len() > MOST_MATCHES {
        matches.truncate(MOST_MATCHES);
        visit.warn(format!(
            "Only {MOST_MATCHES} lines are shown; search for more exact text, or in one container"
        ));
    }
    matches
        .sort_by(|a: &LogMatch, b| (&a.container, &a.file, a.offset).cmp(&(&b.container, &b.file, b.offset)));
    Ok(matches)
}
