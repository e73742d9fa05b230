//! Every message of every service: valid values survive the wire, and no bytes cause a panic.

use std::fmt::Debug;
use std::sync::Arc;

use prost::Message;
use steelwool_model::leg::{JournalReply, JournalRequest, LegReply, LegRequest};
use steelwool_model::membership::{Federation, MembershipReply, MembershipRequest};
use steelwool_model::node_stream::{NodeReply, NodeRequest};
use steelwool_model::presence::{
    Admission, AdmissionAnswer, Fate, ForecastAnswer, ForecastQuery, Intervention, Listing, Presence,
    PresenceQuery,
};
use steelwool_model::queues::{LabelChange, QueueConfig, QueueStatus, QueueTree, SubclusterQueues};
use steelwool_model::*;

use super::samples::{self, Dice};
use crate::container_service::Answers;
use crate::subcluster_service::Leadership;
use crate::wire::{NodeFilter, QueueAnswer, QueueQuery, Selection, Starts, Wire, decode, internal, v1};

const CASES: usize = 128;
const DAMAGES_PER_CASE: usize = 8;

fn check<W: Message + Default, T: Wire<W> + Clone + PartialEq + Debug>(sample: fn(&mut Dice) -> T) {
    let encode = |value: &T| value.clone().to_wire().encode_to_vec();
    let mut dice = Dice::new();
    for _ in 0..CASES {
        let value = sample(&mut dice);
        let bytes = encode(&value);
        assert_eq!(decode::<W, T>(&bytes), Ok(value));

        for _ in 0..DAMAGES_PER_CASE {
            match decode::<W, T>(&damage(&mut dice, &bytes)) {
                // A Router passes on what it accepted, so that must survive the next hop too.
                Ok(accepted) => assert_eq!(decode::<W, T>(&encode(&accepted)), Ok(accepted)),
                Err(error) => assert!(!error.is_retriable() && !error.message().contains('\n'), "{error:?}"),
            }
        }
    }
}

/// Random bytes seldom parse. Small changes to valid ones reach the checks behind the parser.
fn damage(dice: &mut Dice, bytes: &[u8]) -> Vec<u8> {
    let (head, tail) = bytes.split_at(dice.up_to(bytes.len() as u64) as usize);
    let rest = tail.get(1..).unwrap_or_default();
    match dice.up_to(4) {
        1 => head.to_vec(),
        2 => (0..dice.up_to(64)).map(|_| dice.any::<u8>()).collect(),
        3 => [head, rest].concat(),
        _ => [head, &[dice.any()], rest].concat(),
    }
}

macro_rules! round_trips {
    ($($test:ident: $wire:ty => $model:ty,)+) => {$(
        #[test]
        fn $test() {
            check::<$wire, $model>(Dice::any);
        }
    )+};
}

round_trips! {
    new_application_reply: v1::NewApplicationReply => NewApplication,
    submit_request: v1::SubmitRequest => (ApplicationId, ApplicationSpec),
    report_request: v1::ReportRequest => (ApplicationId, Option<WaitWhile>),
    report_reply: v1::ReportReply => ApplicationReport,
    list_request: v1::ListRequest => Selection,
    list_reply: v1::ListReply => Gathered<Vec<ApplicationReport>>,
    kill_request: v1::KillRequest => (ApplicationId, String),
    kill_reply: v1::KillReply => (),
    attempts_request: v1::AttemptsRequest => ApplicationId,
    attempts_reply: v1::AttemptsReply => Vec<AttemptReport>,
    containers_request: v1::ContainersRequest => (AttemptId, Coverage),
    containers_reply: v1::ContainersReply => Gathered<Vec<ContainerReport>>,
    nodes_request: v1::NodesRequest => (NodeFilter, Coverage),
    nodes_reply: v1::NodesReply => Gathered<Vec<NodeReport>>,
    set_expiry_request: v1::SetExpiryRequest => (ApplicationId, Timestamp),
    attempt_request: v1::AttemptRequest => AttemptId,
    attempt_reply: v1::AttemptReply => AttemptReport,
    fail_attempt_request: v1::FailAttemptRequest => AttemptId,
    container_request: v1::ContainerRequest => ContainerId,
    signal_request: v1::SignalRequest => (ContainerId, Signal),
    metrics_reply: v1::MetricsReply => Gathered<ClusterMetrics>,
    queue_request: v1::QueueRequest => QueueQuery,
    queue_reply: v1::QueueReply => Option<QueueAnswer>,
    move_request: v1::MoveRequest => (ApplicationId, String),
    move_reply: v1::MoveReply => QueuePath,
    set_priority_request: v1::SetPriorityRequest => (ApplicationId, i32),
    set_priority_reply: v1::SetPriorityReply => i32,
    forecast_request: v1::ForecastRequest => (ApplicationSpec, Option<Tasks>),
    forecast: v1::Forecast => Forecast,
    queue_tree_reply: v1::QueueTreeReply => Arc<QueueTree>,
    queue_status_reply: v1::QueueStatusReply => QueueStatus,
    apply_queues_request: v1::ApplyQueuesRequest => (QueueConfig, u64),
    label_change: v1::LabelChange => LabelChange,
    federation: v1::Federation => Federation,
    log_request: v1::LogRequest => LogRequest,
    log_event: v1::LogEvent => LogEvent,
    measure_request: v1::MeasureRequest => ApplicationId,
    measurements: v1::Measurements => Measurements,

    register_request: v1::RegisterRequest => Registration,
    register_reply: v1::RegisterReply => Registered,
    allocate_request: v1::AllocateRequest => AllocateRequest,
    allocate_reply: v1::AllocateReply => Allocation,
    finish_request: v1::FinishRequest => Verdict,
    finish_reply: v1::FinishReply => (),

    start_request: v1::StartRequest => Starts,
    start_reply: v1::StartReply => Answers<()>,
    container_list: v1::ContainerList => Vec<ContainerId>,
    stop_reply: v1::StopReply => Answers<()>,

    members_reply: v1::MembersReply => Vec<MemberReport>,
    change_members_request: v1::ChangeMembersRequest => (SubclusterName, MemberChange),
    staged_name: v1::StagedName => StagedName,
    storage_places: v1::StoragePlaces => StoragePlaces,

    leadership: internal::Leadership => Leadership,
    node_request: internal::NodeRequest => NodeRequest,
    node_reply: internal::NodeReply => NodeReply,
    leg_request: internal::LegRequest => LegRequest,
    leg_reply: internal::LegReply => LegReply,
    admission: internal::Admission => Admission,
    admission_answer: internal::AdmissionAnswer => AdmissionAnswer,
    effect: internal::Effect => bool,
    intervention_request: internal::InterventionRequest => (ApplicationId, Intervention),
    journal_request: internal::JournalRequest => JournalRequest,
    journal_reply: internal::JournalReply => JournalReply,
    presence_query: internal::PresenceQuery => PresenceQuery,
    presence_answer: internal::PresenceAnswer => Option<Presence>,
    listing: internal::Listing => Listing,
    queues_answer: internal::QueuesAnswer => SubclusterQueues,
    forecast_query: internal::ForecastQuery => ForecastQuery,
    forecast_answer: internal::ForecastAnswer => ForecastAnswer,
    fates: internal::Fates => Vec<Fate>,
    application_keys: internal::ApplicationKeys => Vec<(ApplicationId, Generation)>,
    membership_request: internal::MembershipRequest => MembershipRequest,
    membership_reply: internal::MembershipReply => MembershipReply,
    node_log_request: internal::NodeLogRequest => (LogRequest, bool),
    node_measurements: internal::NodeMeasurements => Vec<Measurement>,
}

#[test]
fn statuses_reply() {
    check::<v1::StatusesReply, _>(samples::statuses);
}
