//! The stream between a proxy and a leader.

use std::collections::BTreeSet;

use steelwool_model::leg::{Closure, LegReply, LegRequest, LegUpdate, Locality, Target};
use steelwool_model::{AskKey, Error, Place, Preempted, Result};

use super::field::{abridged, progress, required, variant};
use super::internal::closure::Kind as Close;

use super::internal::leg_reply::Kind as Reply;
use super::internal::leg_request::Kind as Request;
use super::{Wire, internal, v1};

mirror!(AskKey <=> internal::AskKey { priority, request_id, #[required] size });
mirror!(Target <=> internal::Target { ask, #[required] key, total, label, gang, locality });
mirror!(LegUpdate <=> internal::LegUpdate { version, complete, targets, forget, release, blacklist, acknowledged });
mirror!(Preempted <=> internal::Preempted { #[required] container, priority, #[required] size });
mirror!(Locality <=> internal::Locality { hosts, racks, strict });
tuple!(internal::Places { places: Vec<Place> });
tuple!(internal::Places { places: BTreeSet<Place> });

impl Wire<internal::HostCount> for (Place, u32) {
    fn to_wire(self) -> internal::HostCount {
        internal::HostCount { host: self.0.to_wire(), count: self.1 }
    }

    fn from_wire(wire: internal::HostCount) -> Result<Self> {
        if wire.count == 0 {
            return Err(Error::invalid("HostCount.count is 0; leave the host out"));
        }
        Ok((Wire::from_wire(wire.host)?, wire.count))
    }
}

impl Wire<internal::LegRequest> for LegRequest {
    fn to_wire(self) -> internal::LegRequest {
        let kind = match self {
            Self::OpenHome { token, session, cursor } => Request::OpenHome(internal::OpenHome {
                token: Some(token.to_wire()),
                session: session.to_wire(),
                cursor,
            }),
            Self::OpenSecondary { ticket, cursor } => {
                Request::OpenSecondary(internal::OpenSecondary { ticket: Some(ticket.to_wire()), cursor })
            }
            Self::Update(update) => Request::Update(update.to_wire()),
            Self::Locate(places) => Request::Locate(places.to_wire()),
            Self::Register(registration) => Request::Register(registration.to_wire()),
            Self::AddLeg(secondary) => Request::AddLeg(secondary.to_wire()),
            Self::Alive { progress } => Request::Alive(progress),
            Self::Finish(verdict) => Request::Finish(verdict.to_wire()),
        };
        internal::LegRequest { kind: Some(kind) }
    }

    fn from_wire(wire: internal::LegRequest) -> Result<Self> {
        Ok(match variant(wire.kind, "LegRequest")? {
            Request::OpenHome(open) => Self::OpenHome {
                token: required(open.token, "OpenHome.token")?,
                session: Wire::from_wire(open.session)?,
                cursor: open.cursor,
            },
            Request::OpenSecondary(open) => Self::OpenSecondary {
                ticket: required(open.ticket, "OpenSecondary.ticket")?,
                cursor: open.cursor,
            },
            Request::Update(update) => Self::Update(Wire::from_wire(update)?),
            Request::Locate(places) => Self::Locate(Wire::from_wire(places)?),
            Request::Register(registration) => Self::Register(Wire::from_wire(registration)?),
            Request::AddLeg(secondary) => Self::AddLeg(Wire::from_wire(secondary)?),
            Request::Alive(value) => Self::Alive { progress: progress(value) },
            Request::Finish(verdict) => Self::Finish(Wire::from_wire(verdict)?),
        })
    }
}

impl Wire<internal::LegReply> for LegReply {
    fn to_wire(self) -> internal::LegReply {
        let kind = match self {
            Self::Opened { subcluster, session, terms } => Reply::Opened(internal::Opened {
                subcluster: subcluster.to_wire(),
                session: session.to_wire(),
                terms: terms.to_wire(),
            }),
            Self::Terms(terms) => Reply::Terms(terms.to_wire()),
            Self::Located(places) => Reply::Located(places.to_wire()),
            Self::News(news) => Reply::News(news.to_wire()),
            Self::Federation(federation) => Reply::Federation(federation.to_wire()),
            Self::Ticket { secondary, ticket } => Reply::Ticket(internal::LegTicket {
                secondary: secondary.to_wire(),
                ticket: Some(ticket.to_wire()),
            }),
            Self::SecondaryLost(secondary) => Reply::SecondaryLost(secondary.to_wire()),
            Self::Registered => Reply::Registered(v1::Empty {}),
            Self::Closed(closure) => Reply::Closed(closure.to_wire()),
        };
        internal::LegReply { kind: Some(kind) }
    }

    fn from_wire(wire: internal::LegReply) -> Result<Self> {
        Ok(match variant(wire.kind, "LegReply")? {
            Reply::Opened(opened) => Self::Opened {
                subcluster: Wire::from_wire(opened.subcluster)?,
                session: Wire::from_wire(opened.session)?,
                terms: Wire::from_wire(opened.terms)?,
            },
            Reply::Terms(terms) => Self::Terms(Wire::from_wire(terms)?),
            Reply::Located(places) => Self::Located(Wire::from_wire(places)?),
            Reply::News(news) => Self::News(Wire::from_wire(news)?),
            Reply::Federation(federation) => Self::Federation(Wire::from_wire(federation)?),
            Reply::Ticket(ticket) => Self::Ticket {
                secondary: Wire::from_wire(ticket.secondary)?,
                ticket: required(ticket.ticket, "LegTicket.ticket")?,
            },
            Reply::SecondaryLost(secondary) => Self::SecondaryLost(Wire::from_wire(secondary)?),
            Reply::Registered(_) => Self::Registered,
            Reply::Closed(closure) => Self::Closed(Wire::from_wire(closure)?),
        })
    }
}

impl Wire<internal::Closure> for Closure {
    fn to_wire(self) -> internal::Closure {
        let kind = match self {
            Self::Finished => Close::Finished(v1::Empty {}),
            Self::Ended(reason) => Close::Ended(reason),
            Self::Superseded => Close::Superseded(v1::Empty {}),
            Self::Refused(reason) => Close::Refused(reason),
        };
        internal::Closure { kind: Some(kind) }
    }

    fn from_wire(wire: internal::Closure) -> Result<Self> {
        Ok(match variant(wire.kind, "Closure")? {
            Close::Finished(_) => Self::Finished,
            Close::Ended(reason) => Self::Ended(abridged(&reason)),
            Close::Superseded(_) => Self::Superseded,
            Close::Refused(reason) => Self::Refused(abridged(&reason)),
        })
    }
}
