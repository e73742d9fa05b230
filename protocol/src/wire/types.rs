//! Ids, priorities, outcomes and errors.

use steelwool_model::{
    ApplicationId, AttemptId, ContainerEnd, ContainerId, ContainerStatus, Error, ErrorKind, ExitStatus,
    FinalStatus, MAX_DIAGNOSTICS, NodeId, Result,
};

use super::field::{abridged, present, required, unknown, unsigned};
use super::{Wire, internal, v1};

impl Wire<v1::Empty> for () {
    fn to_wire(self) -> v1::Empty {
        v1::Empty {}
    }

    fn from_wire(_: v1::Empty) -> Result<Self> {
        Ok(())
    }
}

/// Part of an id. One that is too large is written as negative and so refused: saturating it would name
/// something else.
fn id_part<S: Copy + std::fmt::Display, T: TryFrom<S>>(value: Option<S>, name: &str) -> Result<T> {
    unsigned(present(value, name)?, name)
}

impl Wire<v1::ApplicationId> for ApplicationId {
    fn to_wire(self) -> v1::ApplicationId {
        v1::ApplicationId {
            sequence: Some(self.number.cast_signed()),
            timestamp: Some(self.timestamp.cast_signed()),
        }
    }

    fn from_wire(wire: v1::ApplicationId) -> Result<Self> {
        Ok(Self {
            timestamp: id_part(wire.timestamp, "ApplicationId.timestamp")?,
            number: id_part(wire.sequence, "ApplicationId.sequence")?,
        })
    }
}

impl Wire<v1::AttemptId> for AttemptId {
    fn to_wire(self) -> v1::AttemptId {
        v1::AttemptId {
            application: Some(self.application.to_wire()),
            number: Some(self.number.cast_signed()),
        }
    }

    fn from_wire(wire: v1::AttemptId) -> Result<Self> {
        Ok(Self {
            application: required(wire.application, "AttemptId.application")?,
            number: id_part(wire.number, "AttemptId.number")?,
        })
    }
}

impl Wire<v1::ContainerId> for ContainerId {
    fn to_wire(self) -> v1::ContainerId {
        let serial = Some(self.number.cast_signed());
        v1::ContainerId { application: None, attempt: Some(self.attempt.to_wire()), serial }
    }

    fn from_wire(wire: v1::ContainerId) -> Result<Self> {
        Ok(Self {
            attempt: required(wire.attempt, "ContainerId.attempt")?,
            number: id_part(wire.serial, "ContainerId.serial")?,
        })
    }
}

impl Wire<internal::ContainerKey> for ContainerId {
    fn to_wire(self) -> internal::ContainerKey {
        internal::ContainerKey {
            timestamp: self.application().timestamp.cast_signed(),
            application: self.application().number.cast_signed(),
            attempt: self.attempt.number.cast_signed(),
            serial: self.number.cast_signed(),
        }
    }

    fn from_wire(wire: internal::ContainerKey) -> Result<Self> {
        let application = ApplicationId {
            timestamp: unsigned(wire.timestamp, "ContainerKey.timestamp")?,
            number: unsigned(wire.application, "ContainerKey.application")?,
        };
        Ok(Self {
            attempt: application.attempt(unsigned(wire.attempt, "ContainerKey.attempt")?),
            number: unsigned(wire.serial, "ContainerKey.serial")?,
        })
    }
}

impl Wire<internal::ContainerEnd> for ContainerEnd {
    fn to_wire(self) -> internal::ContainerEnd {
        let Self { container, status, diagnostics, peak_memory_mib, .. } = self;
        internal::ContainerEnd {
            container: Some(container.to_wire()),
            status: status.0,
            diagnostics,
            peak_memory_mib,
        }
    }

    fn from_wire(wire: internal::ContainerEnd) -> Result<Self> {
        let mut end =
            Self::new(required(wire.container, "ContainerEnd.container")?, ExitStatus(wire.status), "");
        end.diagnostics = if wire.diagnostics.len() > MAX_DIAGNOSTICS {
            abridged(&wire.diagnostics)
        } else {
            wire.diagnostics
        };
        end.peak_memory_mib = wire.peak_memory_mib;
        Ok(end)
    }
}

impl Wire<v1::NodeId> for NodeId {
    fn to_wire(self) -> v1::NodeId {
        v1::NodeId { host: Some(self.host().to_owned()), port: Some(self.port().into()) }
    }

    fn from_wire(wire: v1::NodeId) -> Result<Self> {
        Self::new(&present(wire.host, "NodeId.host")?, id_part(wire.port, "NodeId.port")?)
    }
}

impl Wire<v1::Priority> for i32 {
    fn to_wire(self) -> v1::Priority {
        v1::Priority { value: Some(self) }
    }

    fn from_wire(wire: v1::Priority) -> Result<Self> {
        Ok(wire.value())
    }
}

pub(super) fn write_priority(value: i32) -> Option<v1::Priority> {
    Some(value.to_wire())
}

pub(super) fn read_priority(wire: Option<v1::Priority>) -> i32 {
    wire.unwrap_or_default().value()
}

enumeration!(FinalStatus <=> v1::FinalStatus { Undefined, Succeeded, Failed, Killed, Ended });

impl Wire<v1::ContainerStatus> for ContainerEnd {
    fn to_wire(self) -> v1::ContainerStatus {
        v1::ContainerStatus {
            container: Some(self.container.to_wire()),
            state: Some(v1::ContainerState::Complete.into()),
            diagnostics: Some(self.diagnostics),
            exit_status: Some(self.status.0),
            size: None,
            phase: Some(v1::ContainerPhase::Done.into()),
            peak_memory_mib: self.peak_memory_mib,
        }
    }

    fn from_wire(wire: v1::ContainerStatus) -> Result<Self> {
        let container = required(wire.container, "ContainerStatus.container")?;
        let mut end = Self::new(container, ExitStatus(wire.exit_status()), wire.diagnostics());
        end.peak_memory_mib = wire.peak_memory_mib;
        Ok(end)
    }
}

impl Wire<v1::ContainerStatus> for ContainerStatus {
    fn to_wire(self) -> v1::ContainerStatus {
        match self {
            Self::Running { container, size } => v1::ContainerStatus {
                peak_memory_mib: None,
                container: Some(container.to_wire()),
                state: Some(v1::ContainerState::Running.into()),
                diagnostics: Some(String::new()),
                exit_status: None,
                size: Some(size.to_wire()),
                phase: Some(v1::ContainerPhase::Running.into()),
            },
            Self::Ended(end) => end.to_wire(),
        }
    }

    fn from_wire(wire: v1::ContainerStatus) -> Result<Self> {
        let state = present(wire.state, "ContainerStatus.state")?;
        match v1::ContainerState::try_from(state).map_err(|_| unknown(state, "ContainerState"))? {
            v1::ContainerState::New | v1::ContainerState::Running => Ok(Self::Running {
                container: required(wire.container, "ContainerStatus.container")?,
                size: required(wire.size, "ContainerStatus.size")?,
            }),
            v1::ContainerState::Complete => ContainerEnd::from_wire(wire).map(Self::Ended),
        }
    }
}

/// What each kind of error is called on the wire.
pub(crate) const ERROR_KINDS: [(ErrorKind, &str); 17] = [
    (ErrorKind::Invalid, "invalid"),
    (ErrorKind::InvalidResources, "invalid-resources"),
    (ErrorKind::InvalidLabel, "invalid-label"),
    (ErrorKind::Forbidden, "forbidden"),
    (ErrorKind::Unsupported, "unsupported"),
    (ErrorKind::Conflict, "conflict"),
    (ErrorKind::ApplicationNotFound, "application-not-found"),
    (ErrorKind::AttemptNotFound, "attempt-not-found"),
    (ErrorKind::ContainerNotFound, "container-not-found"),
    (ErrorKind::UnknownService, "unknown-service"),
    (ErrorKind::NotRegistered, "not-registered"),
    (ErrorKind::OutOfSequence, "out-of-sequence"),
    (ErrorKind::InvalidToken, "invalid-token"),
    (ErrorKind::NotLeader, "not-leader"),
    (ErrorKind::Unavailable, "unavailable"),
    (ErrorKind::Unreachable, "unreachable"),
    (ErrorKind::Internal, "internal"),
];

pub(crate) fn kind_name(kind: ErrorKind) -> &'static str {
    ERROR_KINDS.iter().find(|(known, _)| *known == kind).map_or("internal", |(_, name)| name)
}

/// A kind that this build does not know is still an error, and keeps its message.
pub(crate) fn kind_named(name: &[u8]) -> ErrorKind {
    ERROR_KINDS
        .iter()
        .find(|(_, known)| known.as_bytes() == name)
        .map_or(ErrorKind::Internal, |(kind, _)| *kind)
}

impl Wire<v1::Failure> for Error {
    fn to_wire(self) -> v1::Failure {
        v1::Failure {
            message: Some(self.message().to_owned()),
            java_class: Some(crate::ipc::exceptions::of_container_failure(self.kind()).to_owned()),
            kind: Some(kind_name(self.kind()).to_owned()),
        }
    }

    fn from_wire(wire: v1::Failure) -> Result<Self> {
        Ok(Self::new(kind_named(wire.kind().as_bytes()), abridged(wire.message())))
    }
}
