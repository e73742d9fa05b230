//! `federationadmin drain`, `resume`, `deregister`, `declare-lost` and `queues rejoin`.

use std::io::{self, IsTerminal};

use serde::Serialize;
use steelwool_client::Client;
use steelwool_model::SubclusterName;
use steelwool_model::routing::SubclusterChange;

use super::adoption::Adoption;
use crate::failure::{Failure, Result};
use crate::output;

#[derive(Serialize)]
struct Outcome<'a> {
    subcluster: &'a SubclusterName,
    notes: &'a [String],
    #[serde(flatten)]
    adoption: Adoption,
}

pub(super) async fn change(
    client: &Client,
    name: &SubclusterName,
    change: &SubclusterChange,
    as_json: bool,
) -> Result {
    let notes = &client.change_subcluster(name, change).await?;
    notes.iter().for_each(|note| output::say(note));
    let adoption = Adoption::wait(client).await;
    if as_json {
        return output::print_json(&Outcome { subcluster: name, notes, adoption });
    }
    let now = match change {
        SubclusterChange::Drain { .. } => "is drained",
        SubclusterChange::Resume => "is open to new work",
        SubclusterChange::DeclareLost => "is declared lost",
        SubclusterChange::Deregister => "is off the roster",
        SubclusterChange::OwnQueues(Some(_)) => "has queues of its own",
        SubclusterChange::PauseGrowth(true) => "rents no more machines",
        SubclusterChange::PauseGrowth(false) => "rents machines again",
        SubclusterChange::OwnQueues(None) => "has the federation's queues",
    };
    output::print(&format!("{name} {now}.{}\n", adoption.sentence()))
}

pub(super) fn confirm_loss(name: &SubclusterName, is_confirmed: bool) -> Result {
    let danger = format!(
        "the applications at home in {name} start again elsewhere, and if it is only cut off they may run twice"
    );
    if !is_confirmed && !io::stdin().is_terminal() {
        return Err(Failure::usage(format!("{danger}; add --yes to go ahead")));
    }
    output::say(&format!("warning: {danger}"));
    if is_confirmed {
        return Ok(());
    }
    output::say(&format!("To go ahead, type {name}:"));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).map_err(Failure::cannot("read the answer"))?;
    if answer.trim() == name.as_str() {
        Ok(())
    } else {
        Err(Failure::failed(format!("the answer was not {name}, so nothing has changed")))
    }
}
