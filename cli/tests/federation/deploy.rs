//! The example files in `deploy/`. They name hosts, so they are read and never run.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::json;
use steelwool_daemon::config::load;

use crate::harness::Sandbox;

fn example(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../deploy/multi-datacenter").join(name)
}

#[test]
fn the_files_for_three_sites_load_without_warnings_and_agree() {
    let sandbox = Sandbox::new();
    let check = |name: &str, kind: &str| {
        let report = sandbox.start("config check --json", &[example(name).as_os_str()]).wait().succeeds();
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        assert_eq!([&report["kind"], &report["warnings"]], [&json!(kind), &json!([])], "{name}");
    };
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
