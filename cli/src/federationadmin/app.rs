//! `federationadmin app`.

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::routing::LegReport;
use steelwool_model::{ApplicationId, SubclusterName};

use super::or_dash;
use crate::failure::Result;
use crate::json::Size;
use crate::output::{self, fields, table};

#[derive(Serialize)]
struct Json<'a> {
    id: String,
    state: &'static str,
    home: Option<&'a SubclusterName>,
    legs: Vec<Leg<'a>>,
}

#[derive(Serialize)]
struct Leg<'a> {
    subcluster: Option<&'a SubclusterName>,
    role: &'static str,
    usage: Option<Usage>,
}

#[derive(Serialize)]
struct Usage {
    containers: u32,
    used: Size,
    waiting_containers: u64,
    memory_mib_seconds: u64,
    vcore_seconds: u64,
}

pub(super) async fn print(client: &Client, id: ApplicationId, as_json: bool) -> Result {
    let found = client.whereabouts(id).await?;
    let home = found.legs.first().and_then(|leg| leg.name.as_ref());
    let legs = found.legs.iter().zip(["home"].into_iter().chain(std::iter::repeat("secondary")));
    if as_json {
        let legs = legs.map(json).collect();
        return output::print_json(&Json { id: id.to_string(), state: found.state.as_str(), home, legs });
    }
    let facts = fields([
        ("Application", id.to_string()),
        ("State", found.state.to_string()),
        ("Home", or_dash(home)),
    ]);
    let legs = table(["SUBCLUSTER", "ROLE", "CONTAINERS", "WAITING", "HOLDING"], legs.map(row));
    output::print(&format!("{facts}\n{legs}"))
}

fn json<'a>((leg, role): (&'a LegReport, &'static str)) -> Leg<'a> {
    let usage = leg.usage.as_ref().map(|it| Usage {
        containers: it.containers,
        used: (&it.resources).into(),
        waiting_containers: it.waiting_containers,
        memory_mib_seconds: it.memory_mib_seconds,
        vcore_seconds: it.vcore_seconds,
    });
    Leg { subcluster: leg.name.as_ref(), role, usage }
}

fn row((leg, role): (&LegReport, &str)) -> [String; 5] {
    let usage = leg.usage.as_ref();
    [
        leg.name.as_ref().map_or_else(|| "(has left)".to_owned(), ToString::to_string),
        role.to_owned(),
        or_dash(usage.map(|it| it.containers)),
        or_dash(usage.map(|it| it.waiting_containers)),
        usage.map_or_else(|| "unknown: it does not answer".to_owned(), |it| it.resources.to_string()),
    ]
}
