//! The example files in `deploy/`. They name hosts, so they are read and never run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use steelwool_daemon::config::load;

use crate::harness::Sandbox;

fn examples(folder: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy").join(folder)
}

fn assert_loads(file: &Path, kind: &str) {
    let report = Sandbox::new().start("config check --json", &[file.as_os_str()]).wait().succeeds();
    let report: serde_json::Value = serde_json::from_str(&report).unwrap();
    assert_eq!([&report["kind"], &report["warnings"]], [&json!(kind), &json!([])], "{file:?}");
}

/// Its `nm.toml` is whole only in a machine's user data, which the test against EC2's imitation reads.
#[test]
fn the_files_for_bursting_load_without_warnings_and_agree() {
    let file = |kind: &str| examples("bursting").join(format!("{kind}.toml"));
    ["queues", "policies", "router", "rm"].into_iter().for_each(|kind| assert_loads(&file(kind), kind));
    let policies = steelwool_policy_file::read(&file("policies")).unwrap().policies;
    let router: steelwool_router::Config = load(&file("router")).unwrap();
    let rm: steelwool_subcluster_rm::Config = load(&file("rm")).unwrap();
    assert!(
        router.providers.contains_key(&policies.profile(&rm.subcluster).elastic.as_ref().unwrap().provider)
    );
    let (queues, members) = (
        steelwool_queue_files::read(&file("queues")).unwrap().config,
        [rm.subcluster, "home".parse().unwrap()],
    );
    assert_eq!(steelwool_policy_file::strays(&policies, &queues, &members.into()), [""; 0]);
}

#[test]
fn the_files_for_three_sites_load_without_warnings_and_agree() {
    let example = |name: &str| examples("multi-datacenter").join(name);
    let check = |name: &str, kind: &str| assert_loads(&example(name), kind);
    check("queues.toml", "queues");
    check("policies.toml", "policies");
    let policies = steelwool_policy_file::read(&example("policies.toml")).unwrap().policies;

    let (mut members, mut stores) = (BTreeSet::new(), BTreeSet::new());
    for site in ["east", "west", "europe"] {
        let file = |role: &str| {
            let name = format!("{site}/{role}.toml");
            check(&name, role);
            example(&name)
        };
        let router: steelwool_router::Config = load(&file("router")).unwrap();
        let rm: steelwool_subcluster_rm::Config = load(&file("rm")).unwrap();
        let nm: steelwool_nodemanager::Config = load(&file("nm")).unwrap();
        let address = format!("{}:{}", router.server.advertise.unwrap(), router.server.listen.port());
        assert!(rm.routers.contains(&address) && rm.members.iter().any(|it| it.id == rm.id), "{site}");
        assert!(nm.resource_managers.iter().eq(rm.members.iter().map(|it| &it.address)), "{site}");
        assert_eq!((&nm.subcluster, &*policies.profile(&rm.subcluster).site), (&rm.subcluster, site));
        members.insert(rm.subcluster);
        stores.insert(router.store);
    }
    assert_eq!(stores.len(), 1);
    let queues = steelwool_queue_files::read(&example("queues.toml")).unwrap().config;
    assert_eq!(steelwool_policy_file::strays(&policies, &queues, &members), [""; 0]);
}
