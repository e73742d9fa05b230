//! The web UI, and the JSON API that has the same data.
//!
//! Each module of `api` reads one document from a [`Source`], and the module of `pages` with its name renders that
//! document as HTML, on the server. The one script fetches the page again and patches what has changed.

mod api;
mod assets;
mod failure;
mod pages;
mod source;
mod visit;
mod words;

use std::sync::Arc;

use axum::Router;

pub use crate::pages::member::member_routes;
pub use crate::source::{Pulse, Services, Source};

/// A Router's pages, `/api/v1`, and Hadoop's addresses under `/cluster`.
pub fn router_routes(source: Arc<dyn Source>) -> Router {
    api::routes().merge(pages::routes()).with_state(source).merge(assets::routes())
}
