//! `/cluster` and `/cluster/app/<id>`.

mod html;

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use steelwool_model::{
    ApplicationFilter, ApplicationReport, ApplicationState, AttemptReport, ClusterMetrics, ContainerReport,
    Coverage, Gathered, Timestamp, UserName,
};
use steelwool_protocol::time_text::write_time;
use steelwool_web_proxy::caller::Caller;

use self::html::Html;
use crate::Api;
use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::objects::logs_url;

const RECENT_APPLICATIONS: usize = 50;

/// Clients probe `/cluster` to choose a Router, so it answers without a part that is slow to come.
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) async fn cluster(State(api): State<Arc<Api>>, head: Parts) -> Response {
    page("Steelwool", &head, async |caller| {
        let mut filter = ApplicationFilter::default();
        filter.limit = Some(RECENT_APPLICATIONS);
        let (figures, recent) = tokio::join!(
            section("Figures", api.service.metrics(caller.user.clone(), Coverage::Prompt), |it| with_gap(
                it, figures
            )),
            section("Recent applications", api.service.list(caller.user.clone(), filter), |it| with_gap(
                it,
                applications
            )),
        );
        Ok(Html::from_iter([figures, recent]))
    })
    .await
}

pub(crate) async fn application(
    State(api): State<Arc<Api>>,
    Path(id): Path<String>,
    head: Parts,
) -> Response {
    page(&id, &head, async |caller| {
        let call = Call::new(&api, &caller, &head);
        let report = call.report(&id).await?;
        let live = async {
            match report.attempt.filter(|_| !report.state.has_ended()) {
                Some(number) => {
                    api.service.containers(call.user(), report.id.attempt(number), Coverage::Prompt).await
                }
                None => Ok(Gathered::default()),
            }
        };
        let (attempts, containers) = tokio::join!(
            section("Attempts", api.service.attempts(call.user(), report.id), |all| attempts(
                all,
                &report.user
            )),
            section("Running containers", live, |it| with_gap(it, |all| containers(all, &report.user))),
        );
        let back = Html::link("/cluster", "All applications").within("p");
        Ok(Html::from_iter([back, facts(&report), attempts, containers]))
    })
    .await
}

async fn page(title: &str, head: &Parts, content: impl AsyncFnOnce(Caller) -> Result<Html>) -> Response {
    let caller = Caller::of(&head.uri, &head.headers);
    let cookie = caller.as_ref().ok().and_then(Caller::cookie).map(|cookie| [(SET_COOKIE, cookie)]);
    let content = match caller {
        Ok(caller) => content(caller).await,
        Err(error) => Err(error.into()),
    };
    let (status, content) = match content {
        Ok(content) => (StatusCode::OK, content),
        Err(Failure { status, message, .. }) => (status, Html::text(message).within("p")),
    };
    let policy = [(CONTENT_SECURITY_POLICY, "default-src 'none'; style-src 'unsafe-inline'")];
    (status, cookie, policy, axum::response::Html(content.into_page(title))).into_response()
}

async fn section<T>(
    heading: &str,
    fetch: impl Future<Output = steelwool_model::Result<T>>,
    show: impl FnOnce(T) -> Html,
) -> Html {
    let content = match tokio::time::timeout(PATIENCE, fetch).await {
        Ok(Ok(fetched)) => show(fetched),
        Ok(Err(error)) => Html::text(format!("Not available: {error}")).within("p"),
        Err(_) => Html::text("Not available: no answer in time").within("p"),
    };
    Html::from_iter([Html::text(heading).within("h2"), content])
}

fn with_gap<T>(gathered: Gathered<T>, show: impl FnOnce(T) -> Html) -> Html {
    let gap = gathered.gap().map(|gap| Html::text(format!("Incomplete: {gap}")).within("p"));
    gap.into_iter().chain([show(gathered.found)]).collect()
}

fn figures(metrics: ClusterMetrics) -> Html {
    fn counts(counts: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Html {
        let each =
            counts.into_iter().map(|(state, count)| format!("{} {}", count.to_string(), state.to_string()));
        let text = each.collect::<Vec<_>>().join(", ").to_lowercase();
        Html::text(if text.is_empty() { "none" } else { &text })
    }
    let usage = metrics.usage;
    Html::facts([
        ("Applications", counts(metrics.applications)),
        ("Nodes", counts(metrics.nodes)),
        ("Containers", counts([("running", usage.containers.into()), ("waiting", usage.waiting_containers)])),
        ("In use", Html::text(usage.resources)),
        ("Capacity", Html::text(metrics.capacity)),
    ])
}

fn applications(reports: Vec<ApplicationReport>) -> Html {
    let row = |report: &ApplicationReport| {
        [
            Html::link(format!("/cluster/app/{}", report.id), report.id),
            Html::text(&report.name),
            Html::text(&report.user),
            Html::text(&report.queue),
            Html::text(&report.home),
            Html::text(report.state),
            Html::text(report.final_status),
            time(Some(report.submitted_at)),
        ]
    };
    let headings = ["Id", "Name", "User", "Queue", "Home", "State", "Final status", "Submitted"];
    Html::table(headings, reports.iter().map(row))
}

fn facts(report: &ApplicationReport) -> Html {
    let has_page = matches!(report.state, ApplicationState::Running | ApplicationState::Finished)
        && report.registration.as_ref().is_some_and(|registration| !registration.tracking_url.is_empty());
    let page = has_page.then(|| Html::link(format!("/proxy/{}/", report.id), "The application's own page"));
    Html::facts([
        ("Name", Html::text(&report.name)),
        ("Type", Html::text(&report.kind)),
        ("Tags", Html::text(report.tags.iter().map(String::as_str).collect::<Vec<_>>().join(", "))),
        ("User", Html::text(&report.user)),
        ("Queue", Html::text(&report.queue)),
        ("Priority", Html::text(report.priority)),
        ("Label", report.label.as_ref().map(Html::text).unwrap_or_default()),
        ("Home", Html::text(&report.home)),
        ("State", Html::text(report.state)),
        ("Final status", Html::text(report.final_status)),
        ("Progress", Html::text(format!("{:.0}%", report.progress * 100.0))),
        ("Submitted", time(Some(report.submitted_at))),
        ("Finished", time(report.finished_at)),
        ("Holds", Html::text(&report.usage.resources)),
        ("Page", page.unwrap_or_default()),
        ("Diagnostics", Html::text(&report.diagnostics)),
    ])
}

fn attempts(attempts: Vec<AttemptReport>, owner: &UserName) -> Html {
    let row = |attempt: &AttemptReport| {
        let logs =
            attempt.master.as_ref().map(|it| Html::link(logs_url(&it.node_web_address, it.id, owner), it.id));
        [
            Html::text(attempt.id),
            Html::text(attempt.state),
            time(Some(attempt.started_at)),
            logs.unwrap_or_default(),
            Html::text(&attempt.diagnostics),
        ]
    };
    Html::table(["Id", "State", "Started", "Logs", "Diagnostics"], attempts.iter().map(row))
}

fn containers(containers: Vec<ContainerReport>, owner: &UserName) -> Html {
    let row = |container: &ContainerReport| {
        [
            Html::link(logs_url(&container.node_web_address, container.id, owner), container.id),
            Html::text(&container.subcluster),
            Html::text(&container.node),
            Html::text(&container.size),
        ]
    };
    Html::table(["Logs", "Subcluster", "Node", "Size"], containers.iter().map(row))
}

fn time(time: Option<Timestamp>) -> Html {
    Html::text(time.map(write_time).unwrap_or_default())
}
