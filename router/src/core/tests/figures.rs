use steelwool_federation_store::Census;
use steelwool_model::ApplicationState::{Accepted, Finished, Killed, Running, Submitted};
use steelwool_model::presence::Listing;
use steelwool_model::{ApplicationState, NodeInfo, NodeReport, NodeState, Usage};

use super::*;

fn id(number: u32) -> ApplicationId {
    ApplicationId { number, ..APP }
}

fn holding(gib: u64) -> Usage {
    Usage { containers: 1, resources: Resources::new(gib * 1024, 1), ..Usage::default() }
}

fn report(number: u32, state: ApplicationState) -> ApplicationReport {
    ApplicationReport { state, usage: holding(1), ..submitted(number) }
}

/// The first application also holds 8 GiB in a secondary.
fn listings(reports: Vec<ApplicationReport>) -> BTreeMap<SubclusterNumber, Listing> {
    let secondary = Listing { reports: Vec::new(), guests: vec![(id(1), holding(8))] };
    [(SubclusterNumber(1), Listing { reports, guests: Vec::new() }), (SubclusterNumber(2), secondary)].into()
}

#[test]
fn each_application_counts_once_in_its_latest_state() {
    // The second has ended but is not stored yet, and the third has ended since it was listed.
    let listed = [(1, Running), (2, Killed), (3, Running)];
    let reports = listed.map(|(number, state)| report(number, state));
    let census = Census {
        ended: [(Finished, 5), (Killed, 1)].into(),
        live: vec![(id(1), Accepted), (id(2), Accepted), (id(4), Submitted), (id(5), Accepted)],
    };
    let metrics = cluster_metrics(&[], listings(reports.into()), census);
    let expected = [(Submitted, 1), (Accepted, 1), (Running, 1), (Finished, 5), (Killed, 2)];
    assert_eq!(metrics.applications, expected.into());
    assert_eq!(metrics.usage.resources, Resources::new(9 * 1024, 2));
}

#[test]
fn the_free_room_of_an_unhealthy_node_is_no_capacity() {
    let node = |state| {
        let (capacity, (name, web_address, rack)) = (Resources::new(4096, 4), Default::default());
        NodeReport {
            info: NodeInfo {
                id: "n:1".parse().unwrap(),
                name,
                web_address,
                capacity,
                rack,
                label: None,
                spot: false,
            },
            subcluster: "sc1".parse().unwrap(),
            state,
            used: Resources::new(1024, 1),
            containers: 1,
            last_heard: None,
            drain_deadline: None,
            condition: Default::default(),
        }
    };
    let nodes = [NodeState::Running, NodeState::Unhealthy].map(node);
    let metrics = cluster_metrics(&nodes, BTreeMap::new(), Census { ended: [].into(), live: Vec::new() });
    assert_eq!((metrics.capacity, metrics.nodes[&NodeState::Unhealthy]), (Resources::new(5120, 5), 1));
}
