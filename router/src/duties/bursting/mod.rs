//! Renting machines for the elastic subclusters, and giving them back.

mod demand;
mod fleet;
mod stranded;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use steelwool_daemon::now;
use steelwool_federation_store::Fleets;
use steelwool_model::bursting::{Elastic, Fleet};
use steelwool_model::queues::QueueTree;
use steelwool_model::{Result, SubclusterName};
use steelwool_policies::bursting::{exhausted, purses};

use self::demand::Demands;
use self::fleet::Keeper;
use crate::router::Router;

const STEP_INTERVAL: Duration = Duration::from_millis(500);

pub(super) async fn keep_renting(router: &Router, fence: u64) {
    // They outlast a failed write, so that the calls under way are heard of.
    let mut keepers = BTreeMap::new();
    loop {
        if let Err(error) = rent(router, fence, &mut keepers).await {
            tracing::debug!(%error, "the fleets have to be read again");
        }
        keepers.values_mut().for_each(Keeper::start_afresh);
        tokio::time::sleep(STEP_INTERVAL).await;
    }
}

async fn rent(router: &Router, fence: u64, keepers: &mut BTreeMap<SubclusterName, Keeper>) -> Result<()> {
    let (mut fleets, mut demands) = (router.query(router.store.fleets()).await?, Demands::default());
    loop {
        let tree = router.view().queues;
        enlist(router, &tree, &mut fleets);
        if !fleets.is_empty() {
            demands.gather(router, &tree, &fleets).await?;
            let mut purses = purses(&tree.routing, fleets.values().map(|(_, fleet)| fleet), now());
            let over_budget = exhausted(&purses, now());
            let mut cheapest_first: Vec<_> = fleets.iter_mut().collect();
            cheapest_first.sort_by_key(|(name, _)| tree.routing.policies.profile(name).cost);
            for (name, stored) in cheapest_first {
                let settings = settings_for(&stored.1, tree.routing.policies.profile(name).elastic.as_ref());
                let keeper = keepers.entry(name.clone()).or_insert_with(|| Keeper::new(name.clone()));
                keeper.step(router, fence, stored, settings, &mut demands, &mut purses).await?;
                stranded::rescue(router, &tree, name, &stored.1, &demands).await?;
            }
            if over_budget != tree.routing.over_budget {
                tracing::warn!(queues = ?over_budget.keys(), "these queues have now used up their budgets for bursting");
                let edit = |tree: &mut QueueTree| {
                    Arc::make_mut(&mut tree.routing).over_budget.clone_from(&over_budget);
                    Ok(())
                };
                router.edit_tree(edit).await?;
            }
        }
        tokio::time::sleep(STEP_INTERVAL).await;
    }
}

/// Gives a fleet to each elastic subcluster that has joined.
fn enlist(router: &Router, tree: &QueueTree, fleets: &mut Fleets) {
    for (name, settings) in tree.routing.policies.elastic() {
        if let Some(member) = router.find_subcluster(name).filter(|_| !fleets.contains_key(name)) {
            // The key tells it from any other federation's subcluster of that name, in the same cloud account.
            let key: String = member.public_key.iter().take(6).map(|byte| format!("{byte:02x}")).collect();
            let fleet = Fleet::new(format!("steelwool-{name}-{key}"), member.number, settings.clone());
            fleets.insert(name.clone(), (0, fleet));
        }
    }
}

/// Machines go back to the provider that they came from, before another is used or the subcluster stops being elastic.
fn settings_for(fleet: &Fleet, wanted: Option<&Elastic>) -> Elastic {
    match wanted {
        Some(wanted) if wanted.provider == fleet.settings.provider || fleet.machines.is_empty() => {
            wanted.clone()
        }
        _ => Elastic { max_nodes: 0, ..fleet.settings.clone() },
    }
}
