//! A leg's events. Grants come in runs on one node, and only the first of a run describes it.

use steelwool_model::leg::{LegEvent, LegNews};
use steelwool_model::{Grant, NodeId, Place, Result, Token};

use super::field::{present, required, variant};
use super::internal::leg_event::Kind;
use super::{Wire, internal};

#[derive(Clone, PartialEq)]
struct Site {
    node: NodeId,
    web_address: String,
    node_token: Token,
    places: Vec<Place>,
}

mirror!(Site <=> internal::GrantSite { #[required] node, web_address, #[required] node_token, places });

impl Wire<internal::LegNews> for LegNews {
    fn to_wire(self) -> internal::LegNews {
        let Self { first, events, confirmed, settled, load, preempted } = self;
        let mut last_site = None;
        let write = |event| internal::LegEvent { kind: Some(write_event(event, &mut last_site)) };
        let (events, load) = (events.into_iter().map(write).collect(), Some(load.to_wire()));
        internal::LegNews { first, events, confirmed, settled, load, preempted: preempted.to_wire() }
    }

    fn from_wire(wire: internal::LegNews) -> Result<Self> {
        let internal::LegNews { first, confirmed, settled, .. } = wire;
        let (mut events, mut last_site) = (Vec::with_capacity(wire.events.len()), None);
        for event in wire.events {
            events.push(read_event(variant(event.kind, "LegEvent")?, &mut last_site)?);
        }
        let (load, preempted) = (required(wire.load, "LegNews.load")?, Wire::from_wire(wire.preempted)?);
        Ok(Self { first, events, confirmed, settled, load, preempted })
    }
}

fn write_event(event: LegEvent, last_site: &mut Option<Site>) -> Kind {
    match event {
        LegEvent::Granted { ask, grant, node_token, places } => {
            let Grant { container, node, node_web_address: web_address, key, size, token } = grant;
            let site = Site { node, web_address, node_token, places };
            let is_new = last_site.as_ref() != Some(&site);
            Kind::Granted(internal::Granted {
                ask: ask.to_wire(),
                container: Some(container.to_wire()),
                key: Some(key.to_wire()),
                size: Some(size.to_wire()),
                token: Some(token.to_wire()),
                site: is_new.then(|| Box::new(last_site.insert(site).clone().to_wire())),
            })
        }
        LegEvent::Inherited { grant, node_token } => Kind::Inherited(Box::new(internal::Inherited {
            grant: Some(grant.to_wire()),
            node_token: Some(node_token.to_wire()),
        })),
        LegEvent::Ended(end) => Kind::Ended(end.to_wire()),
        LegEvent::Node(node) => Kind::Node(Box::new(node.to_wire())),
    }
}

fn read_event(kind: Kind, last_site: &mut Option<Site>) -> Result<LegEvent> {
    Ok(match kind {
        Kind::Granted(granted) => {
            if let Some(site) = granted.site {
                *last_site = Some(Wire::from_wire(*site)?);
            }
            let Site { node, web_address, node_token, places } = present(last_site.clone(), "Granted.site")?;
            let grant = Grant {
                container: required(granted.container, "Granted.container")?,
                node,
                node_web_address: web_address,
                key: required(granted.key, "Granted.key")?,
                size: required(granted.size, "Granted.size")?,
                token: required(granted.token, "Granted.token")?,
            };
            LegEvent::Granted { ask: Wire::from_wire(granted.ask)?, grant, node_token, places }
        }
        Kind::Inherited(inherited) => LegEvent::Inherited {
            grant: required(inherited.grant, "Inherited.grant")?,
            node_token: required(inherited.node_token, "Inherited.node_token")?,
        },
        Kind::Ended(end) => LegEvent::Ended(Wire::from_wire(end)?),
        Kind::Node(node) => LegEvent::Node(Wire::from_wire(*node)?),
    })
}
