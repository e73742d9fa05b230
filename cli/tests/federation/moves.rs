//! Work going to where there is room.

use crate::harness::Sandbox;

#[test]
fn tasks_and_a_master_that_wait_in_a_full_home_start_in_another_subcluster() {
    let queues =
        "containers.minimum = { memory = '1g' }\nqueues.default.master-share = 'none'\nqueues.stays = {}";
    let policies = "[queues.root]\nhome = 'priority'\nsplit = 'spill'\nhome-weights = { sc1 = 2, sc2 = 1 }\n\
                    [queues.stays]\nmove-waiting = false";
    let files = [("queues.toml", queues), ("policies.toml", policies)];
    let sandbox = Sandbox::with_files("--nodes 1 --queues queues.toml --policies policies.toml", &files);
    let filler = sandbox.hold("filler", "-n 4");
    filler.await_starts(4);
    let mut places: Vec<_> = sandbox.starts().into_iter().map(|it| it.subcluster).collect();
    places.sort();
    assert_eq!(places, ["sc1", "sc1", "sc1", "sc2"]);

    let (stays, moves) = (sandbox.hold("stays", "--queue stays"), sandbox.hold("moves", ""));
    moves.await_starts(1);
    assert_eq!([&moves.status()["home"], &stays.status()["home"]], ["sc2", "sc1"]);
    assert_eq!((&moves.status()["attempt"], stays.started()), (&1.into(), 0));
    for job in [&moves, &filler, &stays] {
        job.finish();
    }
    assert_eq!([filler.started(), stays.started(), moves.started()], [4, 1, 1]);
}
