//! Our messages against Hadoop's descriptors, and the manual against what the server does.

use std::collections::BTreeSet;

use prost_reflect::{Kind, MessageDescriptor};
use steelwool_model::ErrorKind;

use super::client::{Client, call};
use super::{master_token, node_token, start};
use crate::ipc::Role;
use crate::ipc::exceptions::Site;
use crate::ipc::limits::Limits;
use crate::ipc::methods::Protocol;
use crate::tests::hadoop::{hadoops_descriptors, our_descriptors};
use crate::wire::ERROR_KINDS;

const MANUAL: &str = include_str!("../../../../docs/hadoop-compatibility.md");

/// The cells of each table row between a heading and the next.
fn rows(heading: &str) -> Vec<Vec<&'static str>> {
    let lines = MANUAL.lines().skip_while(|line| line.trim_start_matches(['#', ' ']) != heading).skip(1);
    let rows = lines.take_while(|line| !line.starts_with('#')).filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(str::trim).collect()).collect()
}

/// What a cell has between backticks.
fn names(cell: &str) -> impl Iterator<Item = &str> {
    cell.split('`').skip(1).step_by(2)
}

fn assert_alike(ours: &MessageDescriptor, hadoops: &MessageDescriptor) {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    for field in ours.fields() {
        let name = field.full_name();
        let theirs =
            hadoops.get_field(field.number()).unwrap_or_else(|| panic!("{name} has the wrong number"));
        let [shape, their_shape] = [&field, &theirs]
            .map(|field| (plain(field.name()), field.field_descriptor_proto().r#type(), field.cardinality()));
        assert_eq!(shape, their_shape, "{name}");
        match (field.kind(), theirs.kind()) {
            (Kind::Message(ours), Kind::Message(theirs)) => assert_alike(&ours, &theirs),
            (Kind::Enum(ours), Kind::Enum(theirs)) => ours.values().for_each(|value| {
                let theirs = theirs.get_value(value.number()).unwrap();
                assert!(value.name().ends_with(theirs.name().trim_start_matches("RPC_")), "{}", value.name());
            }),
            _ => {}
        }
    }
    for theirs in hadoops.fields().filter(|field| field.is_required()) {
        assert!(ours.get_field(theirs.number()).is_some(), "{} is not declared", theirs.full_name());
    }
}

#[test]
fn the_messages_of_frames_and_credentials_match_hadoops() {
    let (our_pool, their_pool) = (our_descriptors(), hadoops_descriptors());
    for (ours, hadoops) in [
        ("RequestHeader", "RpcRequestHeaderProto"),
        ("ReplyHeader", "RpcResponseHeaderProto"),
        ("Method", "RequestHeaderProto"),
        ("Context", "IpcConnectionContextProto"),
        ("Sasl", "RpcSaslProto"),
        ("Credentials", "CredentialsProto"),
        ("ServiceStatus", "GetServiceStatusResponseProto"),
    ] {
        assert_alike(
            &our_pool.get_message_by_name(&format!("steelwool.ipc.v1.{ours}")).unwrap(),
            &their_pool.get_message_by_name(&format!("hadoop.common.{hadoops}")).unwrap(),
        );
    }
}

#[tokio::test]
async fn the_manual_says_of_every_method_whether_it_is_served() {
    let (mut mock, address) = start(Role::Router, Limits::default()).await;
    let protocols = [
        (Protocol::Client.name(), Client::user(address, "ann").await),
        (Protocol::Master.name(), Client::holder(address, &mut mock, &master_token()).await),
        (Protocol::Containers.name(), Client::holder(address, &mut mock, &node_token()).await),
        (Protocol::Administration.name(), Client::user(address, "ann").await),
        (Protocol::Availability.name(), Client::user(address, "ann").await),
    ];
    // From here on a call that reaches a handler fails at once, with another message than one that cannot.
    drop(mock);

    let hadoop = hadoops_descriptors();
    for (protocol, mut client) in protocols {
        let name = protocol.rsplit('.').next().unwrap().trim_end_matches("PB");
        let service = hadoop.services().find(|service| service.name() == format!("{name}Service")).unwrap();
        let mut found = BTreeSet::new();
        for method in service.methods() {
            client.send(&call(0, protocol, method.name(), ())).await;
            let refusals = [format!("{name}.{};", method.name()), format!("{}, since", method.name())];
            let said = client.reply().await.header.error_msg().to_owned();
            let is_refused =
                refusals.iter().any(|refusal| said.contains(&format!("does not support {refusal}")));
            found.insert(format!("{} {}", method.name(), if is_refused { "No" } else { "Yes" }));
        }
        let listed = |row: Vec<&'static str>| names(row[0]).map(move |method| format!("{method} {}", row[1]));
        assert_eq!(rows(name).into_iter().flat_map(listed).collect::<BTreeSet<_>>(), found);
    }
}

#[test]
fn the_manual_gives_the_class_of_every_kind_of_error() {
    let rows = rows("Exceptions");
    let site = Site { role: Role::Router, protocol: Some(Protocol::Client), method: None };
    for (kind, name) in ERROR_KINDS {
        let row = rows.iter().find(|row| names(row[0]).any(|listed| listed == name));
        let listed = row.and_then(|row| names(row[1]).next());
        assert_eq!(listed, site.class(kind).rsplit('.').next(), "{name}");
    }
}

#[test]
fn every_class_is_in_hadoops_client_jar() {
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../target/hadoop/lib")).unwrap();
    let mut jars = folder.map(|entry| entry.unwrap().path());
    let jar =
        std::fs::read(jars.find(|path| path.to_string_lossy().contains("client-api")).unwrap()).unwrap();
    // A jar does not compress its files' names.
    let jar = String::from_utf8_lossy(&jar);

    let sites = [None, Some(Protocol::Master), Some(Protocol::Containers)].map(|protocol| Site {
        role: Role::Node,
        protocol,
        method: Some("getResourceProfile"),
    });
    let kinds: [ErrorKind; _] = ERROR_KINDS.map(|(kind, _)| kind);
    for class in sites.iter().flat_map(|site| kinds.map(|kind| site.class(kind))).collect::<BTreeSet<_>>() {
        assert!(jar.contains(&format!("{}.class", class.replace('.', "/"))), "{class}");
    }
}
