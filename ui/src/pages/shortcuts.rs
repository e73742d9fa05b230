//! Addresses that only lead to a page: Hadoop's, and the search box's.

use std::sync::Arc;

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{LOCATION, SET_COOKIE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use steelwool_model::{ApplicationId, AttemptId, ContainerId};

use super::links;
use crate::Source;
use crate::visit::{Visit, address};

pub(super) fn routes() -> Router<Arc<dyn Source>> {
    let find = async |visit: Visit| see(&visit, find(&visit.parameter("q").unwrap_or_default()));
    Router::new()
        .route("/find", get(find))
        .route("/cluster/", get(async |visit: Visit| see(&visit, "/".to_owned())))
        .route(
            "/cluster/{*rest}",
            get(async |visit: Visit, Path(rest): Path<String>| see(&visit, from_hadoop(&rest))),
        )
}

fn see(visit: &Visit, location: String) -> Response {
    let cookie = visit.caller.cookie().map(|cookie| [(SET_COOKIE, cookie)]);
    (StatusCode::FOUND, cookie, [(LOCATION, location)]).into_response()
}

/// An id leads straight to its page.
fn find(text: &str) -> String {
    if let Ok(container) = text.parse::<ContainerId>() {
        return links::log(&container.application().to_string(), &[("container", &container.to_string())]);
    }
    match text.parse::<ApplicationId>().or_else(|_| text.parse().map(|it: AttemptId| it.application)) {
        Ok(id) => links::application(&id.to_string()),
        Err(_) => address("/applications", [("q", text)]),
    }
}

fn from_hadoop(rest: &str) -> String {
    match rest.trim_end_matches('/').split('/').collect::<Vec<_>>()[..] {
        ["app" | "appattempt" | "container", id, ..] => find(id),
        ["apps", state] => {
            let state = state.to_ascii_lowercase();
            let is_ours = ["running", "finished", "failed", "killed"].contains(&state.as_str());
            links::applications(&[("status", if is_ours { &state } else { "waiting" })])
        }
        ["apps"] => links::applications(&[]),
        ["nodes", state] => address("/nodes", [("state", state.to_ascii_lowercase())]),
        ["nodes" | "nodelabels"] => "/nodes".to_owned(),
        ["scheduler"] => "/queues".to_owned(),
        ["federation" | "about" | "cluster"] => "/subclusters".to_owned(),
        _ => "/".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn hadoops_addresses_lead_to_ours_and_never_elsewhere() {
        for (theirs, ours) in [
            ("app/application_1_0002/", "/applications/application_1_0002"),
            ("appattempt/appattempt_1_0002_000001", "/applications/application_1_0002"),
            (
                "container/container_e01_1_0002_01_000003",
                "/applications/application_1_0002/logs?container=container_e01_1_0002_01_000003",
            ),
            ("apps/RUNNING", "/applications?status=running"),
            ("apps/ACCEPTED", "/applications?status=waiting"),
            ("nodes/unhealthy", "/nodes?state=unhealthy"),
            ("scheduler", "/queues"),
            ("app/a\r\nb", "/applications?q=a%0D%0Ab"),
            ("/example.com", "/"),
        ] {
            assert_eq!(super::from_hadoop(theirs), ours);
        }
    }
}
