//! The messages of Hadoop's `routeradmin`.

use steelwool_model::router_admin::{Deregistration, HadoopPolicy, PolicyPage, PolicyQuery, SubclusterRow};
use steelwool_model::{Error, Result};

use super::field::{saturate_32, short, unsigned};
use super::{Wire, v1};

tuple!(v1::SubclusterRows { subclusters: Vec<SubclusterRow> });
mirror!(SubclusterRow <=> v1::SubclusterRow { #[required] name, #[required] last_heard, #[required] state });
tuple!(v1::DeregisterReply { subclusters: Vec<Deregistration> });
tuple!(v1::SavePoliciesRequest { policies: Vec<HadoopPolicy> });
tuple!(v1::DeletePoliciesRequest { queues: Vec<String> });
tuple!(v1::Confirmation { message: String });

impl Wire<v1::DeregisterRequest> for Option<String> {
    fn to_wire(self) -> v1::DeregisterRequest {
        v1::DeregisterRequest { subcluster: self }
    }

    fn from_wire(wire: v1::DeregisterRequest) -> Result<Self> {
        let name = short(wire.subcluster().trim().to_owned(), "DeregisterRequest.subcluster")?;
        Ok(Some(name).filter(|name| !name.is_empty()))
    }
}

impl Wire<v1::Deregistration> for Deregistration {
    fn to_wire(self) -> v1::Deregistration {
        let v1::SubclusterRow { name, last_heard, state } = self.subcluster.to_wire();
        v1::Deregistration { name, last_heard, state, outcome: Some(self.outcome), reason: Some(self.reason) }
    }

    fn from_wire(wire: v1::Deregistration) -> Result<Self> {
        let v1::Deregistration { name, outcome, last_heard, reason, state } = wire;
        Ok(Self {
            subcluster: Wire::from_wire(v1::SubclusterRow { name, last_heard, state })?,
            outcome: outcome.unwrap_or_default(),
            reason: reason.unwrap_or_default(),
        })
    }
}

impl Wire<v1::HadoopPolicy> for HadoopPolicy {
    fn to_wire(self) -> v1::HadoopPolicy {
        v1::HadoopPolicy {
            router_weights: Some(self.router_weights),
            amrm_weights: Some(self.amrm_weights),
            headroom_alpha: Some(self.headroom_alpha),
            queue: Some(self.queue),
            manager: Some(self.manager),
        }
    }

    fn from_wire(wire: v1::HadoopPolicy) -> Result<Self> {
        Ok(Self {
            queue: short(wire.queue.unwrap_or_default(), "HadoopPolicy.queue")?,
            manager: short(wire.manager.unwrap_or_default(), "HadoopPolicy.manager")?,
            router_weights: wire.router_weights.unwrap_or_default(),
            amrm_weights: wire.amrm_weights.unwrap_or_default(),
            headroom_alpha: wire.headroom_alpha.unwrap_or_default(),
        })
    }
}

impl Wire<v1::SavePolicyRequest> for HadoopPolicy {
    fn to_wire(self) -> v1::SavePolicyRequest {
        let (queue, manager) = (self.queue.clone(), Some(self.manager.clone()));
        v1::SavePolicyRequest { queue, manager, policy: self.to_wire() }
    }

    fn from_wire(wire: v1::SavePolicyRequest) -> Result<Self> {
        Self::from_wire(v1::HadoopPolicy { queue: Some(wire.queue), manager: wire.manager, ..wire.policy })
    }
}

impl Wire<v1::PolicyQuery> for PolicyQuery {
    fn to_wire(self) -> v1::PolicyQuery {
        let (page, page_size) = (Some(saturate_32(self.page)), Some(saturate_32(self.page_size)));
        v1::PolicyQuery { page, page_size, queue: None, queues: self.queues }
    }

    fn from_wire(wire: v1::PolicyQuery) -> Result<Self> {
        let counted = |number: i32, name: &str| {
            let number = u32::try_from(number).ok().filter(|number| *number > 0);
            number.ok_or_else(|| Error::invalid(format!("the {name} is below 1; give 1 or more")))
        };
        Ok(Self {
            page: counted(wire.page(), "page")?,
            page_size: counted(wire.page_size(), "page size")?,
            queues: wire
                .queue
                .filter(|queue| !queue.trim().is_empty())
                .map_or(wire.queues, |queue| vec![queue]),
        })
    }
}

impl Wire<v1::PolicyPage> for PolicyPage {
    fn to_wire(self) -> v1::PolicyPage {
        let [total, pages, page, page_size] =
            [self.total, self.pages, self.page, self.page_size].map(|number| Some(saturate_32(number)));
        v1::PolicyPage { total, pages, page, page_size, policies: self.policies.to_wire() }
    }

    fn from_wire(wire: v1::PolicyPage) -> Result<Self> {
        Ok(Self {
            total: unsigned(wire.total(), "PolicyPage.total")?,
            pages: unsigned(wire.pages(), "PolicyPage.pages")?,
            page: unsigned(wire.page(), "PolicyPage.page")?,
            page_size: unsigned(wire.page_size(), "PolicyPage.page_size")?,
            policies: Wire::from_wire(wire.policies)?,
        })
    }
}
