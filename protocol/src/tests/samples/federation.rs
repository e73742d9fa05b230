//! Samples of what operators see of subclusters, policies and accounts.

use steelwool_model::accounts::*;
use steelwool_model::bursting::*;
use steelwool_model::router_admin::*;
use steelwool_model::routing::*;
use steelwool_model::shares::SharesReport;

use super::*;

samples! { d;
    Profile => drawn!(d, Self: site tags cost elastic),
    Money => Self(d.any()),
    Shape => drawn!(d, Self: name size label price spot),
    Elastic => redrawn!(d, Self::new(d.any::<String>(), d.any(), d.any()) => max_price budget idle_after),
    Unmet => drawn!(d, Self: application generation user queue ask size label count gang),
    Overflow => Self { unmet: d.any(), holdings: [(d.any(), [((d.any(), d.any()), d.any())].into())].into(),
        retrying: d.any() },
    BurstReport => Self { subcluster: d.any(), is_paused: d.any(), fleet: Fleet::new(d.any(), d.any(), d.any()),
        budgets: Vec::new() },
    SubclusterState => d.pick(Self::ALL),
    SubclusterReport => drawn!(d, Self: name number state is_drained profile addresses last_heard load applications
        tree_version has_own_queues),
    SubclusterChange => one_of!(d; drawn!(d, Self::Drain: ahead), Self::Resume, Self::DeclareLost, Self::Deregister,
        Self::OwnQueues(d.any()), Self::PauseGrowth(d.any())),
    QueuePolicy => {
        let home_weights = Some([(d.any(), d.any::<f32>().into())].into());
        Self { settings: Settings { home_weights, cross_sites: d.any(), ..Settings::default() }, rules: Vec::new() }
    },
    Policies => drawn!(d, Self: subclusters distances queues),
    PolicyChange => drawn!(d, Self: version at user),
    SharesReport => Self { queues: Default::default(), router: d.any(), round: d.any(), silent: d.any(), apart: d.any() },
    LegReport => drawn!(d, Self: number name usage),
    Whereabouts => drawn!(d, Self: application state generation legs),

    Day => Self(d.any()),
    Dimension => d.pick(&[Self::Day, Self::User, Self::Queue, Self::Subcluster]),
    Books => Self { subcluster: d.any(), entries: [((d.any(), d.any(), d.any()), d.any())].into() },
    UsageQuery => Self { days: d.any()..=d.any(), by: d.any() },
    UsageKey => drawn!(d, Self: day user queue subcluster),
    UsageReport => drawn!(d, Self: rows missing),

    SubclusterRow => drawn!(d, Self: name state last_heard),
    Deregistration => drawn!(d, Self: subcluster outcome reason),
    HadoopPolicy => drawn!(d, Self: queue manager router_weights amrm_weights headroom_alpha),
    PolicyQuery => Self { queues: d.any(), page: d.any::<u32>().max(1), page_size: d.any::<u32>().max(1) },
    PolicyPage => drawn!(d, Self: policies page page_size total pages),
}
