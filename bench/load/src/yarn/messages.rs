//! The fields of Hadoop's messages that the driver uses, under Hadoop's numbers.
//!
//! What comes with every grant is read as `Bytes`, which costs no copy.

use bytes::Bytes;
use prost::Message;
use steelwool_model::{self as model, Resources, Secret};

use crate::plan::SIZE;

#[derive(Clone, Copy, Message)]
pub(crate) struct ApplicationId {
    #[prost(int32, tag = "1")]
    pub(crate) number: i32,
    #[prost(int64, tag = "2")]
    pub(crate) timestamp: i64,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct AttemptId {
    #[prost(message, optional, tag = "1")]
    pub(crate) application: Option<ApplicationId>,
    #[prost(int32, tag = "2")]
    pub(crate) number: i32,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct ContainerId {
    #[prost(message, optional, tag = "2")]
    pub(crate) attempt: Option<AttemptId>,
    #[prost(int64, tag = "3")]
    pub(crate) number: i64,
}

#[derive(Clone, Message)]
pub(crate) struct NodeId {
    #[prost(bytes = "bytes", tag = "1")]
    pub(crate) host: Bytes,
    #[prost(int32, tag = "2")]
    pub(crate) port: i32,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct Priority {
    #[prost(int32, tag = "1")]
    pub(crate) value: i32,
}

#[derive(Clone, Copy, Message)]
pub(crate) struct Size {
    #[prost(int64, tag = "1")]
    pub(crate) memory_mib: i64,
    #[prost(int32, tag = "2")]
    pub(crate) vcores: i32,
}

#[derive(Clone, Message)]
pub(crate) struct Token {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub(crate) identifier: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub(crate) password: Bytes,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub(crate) kind: Bytes,
    #[prost(bytes = "bytes", required, tag = "4")]
    pub(crate) service: Bytes,
}

#[derive(Clone, Message)]
pub(crate) struct Launch {
    #[prost(string, repeated, tag = "5")]
    pub(crate) words: Vec<String>,
}

/// The request for a report, and the reply with a new id.
#[derive(Clone, Copy, Message)]
pub(crate) struct Named {
    #[prost(message, optional, tag = "1")]
    pub(crate) application: Option<ApplicationId>,
}

#[derive(Clone, Message)]
pub(crate) struct Submit {
    #[prost(message, optional, tag = "1")]
    pub(crate) submission: Option<Submission>,
}

#[derive(Clone, Message)]
pub(crate) struct Submission {
    #[prost(message, optional, tag = "1")]
    pub(crate) id: Option<ApplicationId>,
    #[prost(string, tag = "3")]
    pub(crate) queue: String,
    #[prost(message, optional, tag = "5")]
    pub(crate) master: Option<Launch>,
    #[prost(bool, tag = "7")]
    pub(crate) unmanaged: bool,
    #[prost(int32, tag = "8")]
    pub(crate) max_attempts: i32,
    #[prost(message, optional, tag = "9")]
    pub(crate) master_size: Option<Size>,
    #[prost(bool, tag = "11")]
    pub(crate) keep_containers: bool,
}

#[derive(Clone, Message)]
pub(crate) struct ReportReply {
    #[prost(message, optional, tag = "1")]
    pub(crate) report: Option<Report>,
}

#[derive(Clone, Message)]
pub(crate) struct Report {
    #[prost(int32, tag = "8")]
    pub(crate) state: i32,
    #[prost(string, tag = "10")]
    pub(crate) diagnostics: String,
    #[prost(message, optional, tag = "19")]
    pub(crate) master_token: Option<Token>,
}

#[derive(Clone, Message)]
pub(crate) struct Register {
    #[prost(string, tag = "1")]
    pub(crate) host: String,
}

#[derive(Clone, Message)]
pub(crate) struct Allocate {
    #[prost(message, repeated, tag = "1")]
    pub(crate) asks: Vec<Ask>,
    #[prost(message, repeated, tag = "2")]
    pub(crate) release: Vec<ContainerId>,
    #[prost(int32, tag = "4")]
    pub(crate) response_id: i32,
    /// Steelwool's own: how long the call may be held while there is nothing to tell.
    #[prost(uint64, optional, tag = "1001")]
    pub(crate) wait_ms: Option<u64>,
}

#[derive(Clone, Message)]
pub(crate) struct Ask {
    #[prost(message, optional, tag = "1")]
    pub(crate) priority: Option<Priority>,
    #[prost(string, tag = "2")]
    pub(crate) place: String,
    #[prost(message, optional, tag = "3")]
    pub(crate) size: Option<Size>,
    #[prost(uint32, tag = "4")]
    pub(crate) count: u32,
    #[prost(int64, required, tag = "8")]
    pub(crate) request_id: i64,
}

#[derive(Clone, Message)]
pub(crate) struct Allocation {
    #[prost(int32, tag = "2")]
    pub(crate) response_id: i32,
    #[prost(message, repeated, tag = "3")]
    pub(crate) granted: Vec<Grant>,
    #[prost(message, repeated, tag = "4")]
    pub(crate) ended: Vec<Status>,
    #[prost(message, repeated, tag = "9")]
    pub(crate) node_tokens: Vec<NodeToken>,
}

#[derive(Clone, Message)]
pub(crate) struct Grant {
    #[prost(message, optional, tag = "1")]
    pub(crate) container: Option<ContainerId>,
    #[prost(message, optional, tag = "2")]
    pub(crate) node: Option<NodeId>,
    #[prost(message, optional, tag = "6")]
    pub(crate) token: Option<Token>,
    #[prost(int64, tag = "8")]
    pub(crate) request_id: i64,
}

#[derive(Clone, Message)]
pub(crate) struct Status {
    #[prost(message, optional, tag = "1")]
    pub(crate) container: Option<ContainerId>,
    #[prost(bytes = "bytes", tag = "3")]
    pub(crate) diagnostics: Bytes,
    #[prost(int32, optional, tag = "4")]
    pub(crate) exit_status: Option<i32>,
}

#[derive(Clone, Message)]
pub(crate) struct NodeToken {
    #[prost(message, optional, tag = "1")]
    pub(crate) node: Option<NodeId>,
    #[prost(message, optional, tag = "2")]
    pub(crate) token: Option<Token>,
}

#[derive(Clone, Message)]
pub(crate) struct Finish {
    #[prost(int32, tag = "3")]
    pub(crate) status: i32,
}

#[derive(Clone, Message)]
pub(crate) struct Starts {
    #[prost(message, repeated, tag = "1")]
    pub(crate) starts: Vec<Start>,
}

#[derive(Clone, Message)]
pub(crate) struct Start {
    #[prost(message, optional, tag = "1")]
    pub(crate) launch: Option<Launch>,
    #[prost(message, optional, tag = "2")]
    pub(crate) token: Option<Token>,
}

#[derive(Clone, Message)]
pub(crate) struct Started {
    #[prost(message, repeated, tag = "3")]
    pub(crate) failed: Vec<StartFailure>,
}

#[derive(Clone, Message)]
pub(crate) struct StartFailure {
    #[prost(message, optional, tag = "2")]
    pub(crate) failure: Option<Failure>,
}

#[derive(Clone, Message)]
pub(crate) struct Failure {
    #[prost(string, tag = "1")]
    pub(crate) message: String,
}

#[derive(Clone, Message)]
pub(crate) struct RegisterNode {
    #[prost(message, optional, tag = "1")]
    pub(crate) node: Option<NodeId>,
    #[prost(int32, tag = "3")]
    pub(crate) web_port: i32,
    #[prost(message, optional, tag = "4")]
    pub(crate) capacity: Option<Size>,
    #[prost(string, tag = "5")]
    pub(crate) version: String,
    #[prost(message, optional, tag = "12")]
    pub(crate) status: Option<NodeStatus>,
}

/// The keys are encoded messages, which a node repeats to show that it has them.
#[derive(Clone, Message)]
pub(crate) struct NodeRegistered {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub(crate) container_key: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub(crate) node_key: Option<Bytes>,
    #[prost(int32, tag = "3")]
    pub(crate) action: i32,
    #[prost(string, tag = "5")]
    pub(crate) diagnostics: String,
}

#[derive(Clone, Message)]
pub(crate) struct Heartbeat {
    #[prost(message, optional, tag = "1")]
    pub(crate) status: Option<NodeStatus>,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub(crate) container_key: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub(crate) node_key: Option<Bytes>,
}

#[derive(Clone, Message)]
pub(crate) struct NodeStatus {
    #[prost(message, optional, tag = "1")]
    pub(crate) node: Option<NodeId>,
    #[prost(int32, tag = "2")]
    pub(crate) response_id: i32,
    #[prost(message, optional, tag = "4")]
    pub(crate) health: Option<Health>,
}

#[derive(Clone, Message)]
pub(crate) struct Health {
    #[prost(bool, tag = "1")]
    pub(crate) is_healthy: bool,
    #[prost(string, required, tag = "2")]
    pub(crate) report: String,
}

#[derive(Clone, Message)]
pub(crate) struct HeartbeatReply {
    #[prost(int32, tag = "1")]
    pub(crate) response_id: i32,
    #[prost(int32, tag = "4")]
    pub(crate) action: i32,
    #[prost(message, repeated, tag = "5")]
    pub(crate) clean_up: Vec<ContainerId>,
    #[prost(uint64, tag = "7")]
    pub(crate) interval_ms: u64,
    #[prost(string, tag = "8")]
    pub(crate) diagnostics: String,
}

impl From<model::ApplicationId> for ApplicationId {
    fn from(id: model::ApplicationId) -> Self {
        Self { number: id.number.cast_signed(), timestamp: id.timestamp.cast_signed() }
    }
}

impl From<ApplicationId> for model::ApplicationId {
    fn from(id: ApplicationId) -> Self {
        Self { number: id.number.cast_unsigned(), timestamp: id.timestamp.cast_unsigned() }
    }
}

impl From<model::ContainerId> for ContainerId {
    fn from(id: model::ContainerId) -> Self {
        let (application, number) = (Some(id.application().into()), id.attempt.number.cast_signed());
        Self { attempt: Some(AttemptId { application, number }), number: id.number.cast_signed() }
    }
}

/// Missing parts are read as zero, which no audit lets pass.
impl From<ContainerId> for model::ContainerId {
    fn from(id: ContainerId) -> Self {
        let AttemptId { application, number } = id.attempt.unwrap_or_default();
        let application = model::ApplicationId::from(application.unwrap_or_default());
        Self { attempt: application.attempt(number.cast_unsigned()), number: id.number.cast_unsigned() }
    }
}

impl From<Resources> for Size {
    fn from(size: Resources) -> Self {
        Self {
            memory_mib: size.memory_mib.try_into().unwrap_or(i64::MAX),
            vcores: size.vcores.try_into().unwrap_or(i32::MAX),
        }
    }
}

impl From<Token> for model::Token {
    fn from(token: Token) -> Self {
        Self { identifier: token.identifier, password: Secret(token.password) }
    }
}

impl NodeId {
    pub(crate) fn address(&self) -> String {
        format!("{}:{}", String::from_utf8_lossy(&self.host), self.port)
    }
}

impl Ask {
    pub(crate) fn new(place: String, count: u32, request_id: i64) -> Self {
        Self { priority: Some(Priority { value: 1 }), place, size: Some(SIZE.into()), count, request_id }
    }

    pub(crate) fn anywhere(count: u32, request_id: i64) -> Self {
        Self::new("*".to_owned(), count, request_id)
    }
}

impl Status {
    pub(crate) fn container(&self) -> model::ContainerId {
        self.container.unwrap_or_default().into()
    }

    pub(crate) fn describe(&self) -> String {
        let status = self.exit_status.map_or_else(|| "none".to_owned(), |status| status.to_string());
        format!("status {status}, {}", String::from_utf8_lossy(&self.diagnostics))
    }
}
