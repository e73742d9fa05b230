//! Starting elsewhere the applications whose masters have lost a rented node, and will get no other.

use std::collections::BTreeSet;

use steelwool_daemon::now;
use steelwool_federation_store::Transition;
use steelwool_model::bursting::Fleet;

use steelwool_model::queues::QueueTree;
use steelwool_model::{Result, SubclusterName};

use super::demand::Demands;
use crate::router::Router;

/// An application that has run cannot be withdrawn, so it is given up as if its home were lost. None of them has a
/// master or a node to get one on, so none runs twice.
pub(super) async fn rescue(
    router: &Router,
    tree: &QueueTree,
    name: &SubclusterName,
    fleet: &Fleet,
    demands: &Demands,
) -> Result<()> {
    let Some(home) = router.find_subcluster(name).map(|it| it.number) else { return Ok(()) };
    for &(id, generation) in demands.retrying(home) {
        let row = router.query(router.store.application(id)).await?;
        let Some(row) = row.filter(|row| row.generation == generation) else { continue };
        let needs = router.directory().needs_of(&row);
        let has_no_nodes =
            fleet.is_shut() && router.federation().member(home).is_some_and(|it| it.load.total().nodes == 0);
        let is_stranded = has_no_nodes
            || tree.routing.is_over_budget(&row.report.queue)
            || needs.route.bar_at_home(name).is_some();
        if is_stranded && router.directory().has_candidate(&needs, &BTreeSet::from([home])) {
            tracing::warn!(application = %id, home = %name, "an application can rent no node, and starts again elsewhere");
            router.query(router.store.advance(id, generation, &Transition::Lose, now())).await?;
            // The audit ends what is left of it, and the reconciler finds it a home.
            router.doubt.notify_one();
        }
    }
    Ok(())
}
