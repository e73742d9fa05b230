//! `/policies`.

use maud::html;

use super::Page;
use super::parts::{ago, empty, prose};
use crate::api::policies::{self, Policies};
use crate::failure::Result;
use crate::visit::Visit;

const DEFAULTS: &str = "Each application goes to the subcluster with the most room, and its containers spread over all. \
                        To change that, run `steelwool federationadmin policy set FILE`.";

pub(super) async fn page(visit: &Visit) -> Result<Page> {
    let Policies { version, version_in_force, toml, changes, history } =
        policies::read(visit, &visit.query()?).await?;
    let in_force = html! { span.badge.active { "In force" } };
    let body = html! {
        div #heading .heading { h1 { "Policies" } }
        div #versions .split {
            div {
                @if let Some(changes) = changes.filter(|changes| !changes.is_empty()) {
                    section #changes .card {
                        header { h2 { "What version " (version) " changed" } }
                        div.scrolls { table {
                            thead { tr { th { "Where" } th { "Key" } th { "From" } th { "To" } } }
                            tbody { @for it in changes { tr {
                                td { (it.subject) } td.id { (it.key) }
                                td.id { @if let Some(from) = it.from { del { (from) } } } td.id { @if let Some(to) = it.to { ins { (to) } } }
                            } } }
                        } }
                    }
                }
                section #policy .card {
                    header {
                        h2 { "Version " (version) " " @if version == version_in_force { (in_force) } }
                        @if version != version_in_force { span.soft { "To go back to it: " code { "steelwool federationadmin policy rollback " (version) } } }
                    }
                    @if toml.is_empty() { (empty("The default policies", prose(DEFAULTS))) } @else {
                        pre.file tabindex="0" { @for line in toml.lines() { @if line.starts_with('[') { b { (line) } } @else { (line) } "\n" } }
                    }
                }
            }
            section #history .card {
                header { h2 { "History" } }
                @if history.is_empty() { p.empty { "Nobody has set any." } }
                ul.rows { @for it in history { li {
                    span {
                        a.row-link href=(visit.with(&[("version", &it.version.to_string())])) aria-current=[(it.version == version).then_some("true")] { "Version " (it.version) }
                        @if it.version == version_in_force { " " (in_force) }
                    }
                    span.figure { (ago(visit, it.at_ms)) }
                    p.aside { "Set by " (it.user) }
                } } }
            }
        }
    };
    Ok(Page::live("Policies", body))
}
