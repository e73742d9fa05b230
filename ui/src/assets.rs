//! The files that pages load. They are part of the binary.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::routing::get;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

/// Each file's name, type and content.
const FILES: [(&str, &str, &str); 4] = [
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
    (
        "style.css",
        STYLE,
        concat!(
            include_str!("../assets/base.css"),
            include_str!("../assets/parts.css"),
            include_str!("../assets/figures.css")
        ),
    ),
    ("theme.js", SCRIPT, include_str!("../assets/theme.js")),
    (
        "page.js",
        SCRIPT,
        concat!(
            include_str!("../assets/live.js"),
            include_str!("../assets/log.js"),
            include_str!("../assets/controls.js")
        ),
    ),
];

/// Changes with the files, so that browsers may keep them, and an open page notices an upgrade.
pub(crate) static VERSION: LazyLock<u32> =
    LazyLock::new(|| crc32fast::hash(FILES.map(|(.., content)| content).concat().as_bytes()));

pub(crate) fn address(name: &str) -> String {
    format!("/assets/{name}?v={:x}", *VERSION)
}

pub(crate) fn routes() -> Router {
    FILES.into_iter().fold(Router::new(), |routes, (name, kind, content)| {
        // Not for ever: during an upgrade, a Router of the other version may have answered.
        let headers =
            [(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=600"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        routes.route(&format!("/assets/{name}"), get(async move || (headers, content)))
    })
}
