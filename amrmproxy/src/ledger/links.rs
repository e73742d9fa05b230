//! Opening legs, hearing from them and updating them.

use std::sync::Arc;

use steelwool_model::leg::{Closure, LegEvent, LegNews, LegReply, LegRequest, LegUpdate, Target};
use steelwool_model::membership::{Federation, Load};
use steelwool_model::{AskKey, SubclusterNumber, Timestamp};

use super::calls::Ending;
use super::leg::{Leg, Link, Ticket, Unsent};
use super::{Ledger, LegId, LinkId, Output, Standing};

/// Keeps an update far below the limits of a message and of a log entry.
const RELEASES_PER_UPDATE: usize = 10_000;

impl Ledger {
    pub(super) fn is_current(&self, link: LinkId) -> bool {
        self.legs.get(&link.leg).is_some_and(|leg| leg.link_id() == Some(link))
    }

    pub(super) fn home_link(&self) -> Option<LinkId> {
        match self.legs.get(&LegId::Home)?.link {
            Link::Open(link) => Some(link),
            _ => None,
        }
    }

    pub(super) fn on_reply(&mut self, now: Timestamp, link: LinkId, reply: LegReply) {
        match reply {
            LegReply::Opened { subcluster, session, terms } => {
                let Some(leg) = self.legs.get_mut(&link.leg).filter(|leg| leg.link == Link::Opening(link))
                else {
                    return;
                };
                leg.opened(link);
                self.has_places_to_locate = true;
                if link.leg == LegId::Home {
                    if self.standing.replace(Standing { home: subcluster, session }).is_none() {
                        self.start_locating(now);
                    }
                    self.on_terms(terms);
                    self.master.home_opened();
                }
            }
            LegReply::Terms(terms) if link.leg == LegId::Home => self.on_terms(terms),
            LegReply::Terms(_) => {}
            LegReply::Located(places) => self.on_located(now, link.leg, places),
            LegReply::News(news) => self.on_news(now, link.leg, news),
            LegReply::Federation(federation) => self.on_federation(federation),
            LegReply::Ticket { secondary, ticket } => {
                let leg = self.legs.entry(LegId::Secondary(secondary)).or_insert_with(|| Leg::new(now, 0));
                leg.ticket = Ticket::Held(ticket);
            }
            LegReply::SecondaryLost(secondary) => {
                self.on_closed(now, LegId::Secondary(secondary), Closure::Ended("it was lost".into()));
            }
            LegReply::Registered => self.on_registered(),
            LegReply::Closed(closure) => self.on_closed(now, link.leg, closure),
        }
    }

    fn on_news(&mut self, now: Timestamp, id: LegId, news: LegNews) {
        let Some(leg) = self.legs.get_mut(&id) else { return };
        let Some(repeats) = (leg.received + 1).checked_sub(news.first) else {
            // Events are missing. A fresh stream resumes from the cursor.
            return self.drop_link(now, id);
        };
        for event in news.events.into_iter().skip(usize::try_from(repeats).unwrap_or(usize::MAX)) {
            leg.received += 1;
            match event {
                LegEvent::Granted { ask, grant, node_token, places } => {
                    let current = self.inventory.asks.get_mut(&grant.key).filter(|it| Some(it.id) == ask);
                    if let Some(share) = current.and_then(|ask| ask.shares.get_mut(&id)) {
                        share.count_grant(now);
                        self.to_review.extend((share.outstanding() == 0).then(|| grant.key.clone()));
                    }
                    self.inventory.granted(now, grant, node_token, places);
                }
                LegEvent::Inherited { grant, node_token } => self.inventory.inherit(grant, node_token),
                LegEvent::Ended(end) => self.inventory.ended(end),
                LegEvent::Node(report) => self.inventory.node_changed(report),
            }
        }
        (leg.load, leg.preempted) = (Some(news.load), news.preempted);
        if news.settled >= leg.promised_in {
            leg.promised.clear();
        }
        let progressed = news.confirmed > leg.confirmed;
        leg.confirmed = leg.confirmed.max(news.confirmed);
        if progressed {
            leg.owing_since = (leg.confirmed < leg.version).then_some(now);
            self.complete_withdrawals(id);
        }
    }

    /// A leader that has not yet heard from a Router knows no loads. The old ones are better than none.
    fn on_federation(&mut self, mut federation: Arc<Federation>) {
        if federation.version < self.federation.version {
            return;
        }
        if federation.members.iter().all(|view| view.load == Load::default()) {
            for view in &mut Arc::make_mut(&mut federation).members {
                view.load = self
                    .federation
                    .member(view.member.number)
                    .map(|old| old.load.clone())
                    .unwrap_or_default();
            }
        }
        self.has_places_to_locate |= federation.version > self.federation.version;
        self.federation = federation;
    }

    pub(super) fn on_closed(&mut self, now: Timestamp, id: LegId, closure: Closure) {
        self.drop_link(now, id);
        match (closure, id) {
            (Closure::Refused(_), _) | (Closure::Finished, LegId::Secondary(_)) => {}
            (Closure::Superseded, _) if self.shared_session.is_some() => self.is_superseded = true,
            (Closure::Superseded, _) => self.start_new_session(now),
            (Closure::Finished, LegId::Home) => self.end(now, Ending::Finished),
            (Closure::Ended(why), LegId::Home) => self.end(now, Ending::Ended(why)),
            (Closure::Ended(why), LegId::Secondary(number)) => {
                self.legs.entry(id).and_modify(|leg| leg.link = Link::Gone);
                let why = format!("subcluster number {number} gave up the application's containers: {why}");
                self.inventory.write_off(id, |container| container.subcluster() == number, &why);
            }
        }
    }

    /// A node's attempt has one proxy, so a higher session can only come from a predecessor's late request.
    fn start_new_session(&mut self, now: Timestamp) {
        self.drop_links(now);
        self.standing = None;
        self.inventory.drop_shares(|_| true);
        for leg in self.legs.values_mut().filter(|leg| leg.link != Link::Gone) {
            let replied = leg.replied;
            *leg = Leg::new(now, leg.received);
            leg.replied = replied;
        }
    }

    pub(super) fn drop_links(&mut self, now: Timestamp) {
        for id in self.legs.keys().copied().collect::<Vec<_>>() {
            self.drop_link(now, id);
        }
    }

    pub(super) fn drop_link(&mut self, now: Timestamp, id: LegId) {
        let Some((link, leg)) = self.legs.get_mut(&id).and_then(|leg| Some((leg.link_id()?, leg))) else {
            return;
        };
        leg.went_down(now);
        self.outputs.push(Output::Disconnect(link));
        if id == LegId::Home {
            for leg in self.legs.values_mut().filter(|leg| matches!(leg.ticket, Ticket::Requested)) {
                leg.ticket = Ticket::Missing;
            }
        }
    }

    pub(super) fn connect_legs(&mut self, now: Timestamp) {
        let home_link = self.home_link();
        for (&id, leg) in self.legs.iter_mut().filter(|(_, leg)| leg.retry_at().is_some_and(|at| at <= now)) {
            let cursor = leg.received;
            let (addresses, first) = match (id, &leg.ticket) {
                (LegId::Home, _) => {
                    let session =
                        self.standing.as_ref().map(|standing| standing.session).or(self.shared_session);
                    (Vec::new(), LegRequest::OpenHome { token: self.token.clone(), session, cursor })
                }
                (LegId::Secondary(number), Ticket::Held(ticket)) => {
                    let Some(view) = self.federation.member(number) else { continue };
                    (
                        view.member.addresses.clone(),
                        LegRequest::OpenSecondary { ticket: ticket.clone(), cursor },
                    )
                }
                (LegId::Secondary(number), Ticket::Missing) => {
                    if let Some(home_link) = home_link {
                        leg.ticket = Ticket::Requested;
                        self.outputs.push(Output::Send(home_link, LegRequest::AddLeg(number)));
                    }
                    continue;
                }
                (LegId::Secondary(_), Ticket::Requested) => continue,
            };
            self.links_opened += 1;
            let link = LinkId { leg: id, serial: self.links_opened };
            leg.link = Link::Opening(link);
            self.outputs.push(Output::Connect { link, addresses, first });
        }
    }

    /// An acknowledgement alone is worth a log record only at a review.
    pub(super) fn send_updates(&mut self, now: Timestamp, reviewing: bool) {
        for container in std::mem::take(&mut self.inventory.unrouted) {
            let id = self.leg_numbered(container.subcluster());
            if let Some(leg) = self.legs.get_mut(&id) {
                leg.unsent.release.push(container);
            }
        }
        for (id, ask) in std::mem::take(&mut self.inventory.forgotten) {
            self.legs.entry(id).and_modify(|leg| leg.unsent.forget.push(ask));
        }
        for key in std::mem::take(&mut self.inventory.relocated) {
            let shares = self.inventory.asks.get(&key).into_iter().flat_map(|ask| &ask.shares);
            for (id, _) in shares.filter(|(_, share)| share.outstanding() > 0) {
                self.legs.entry(*id).and_modify(|leg| _ = leg.retarget(&key));
            }
        }
        for id in self.legs.keys().copied().collect::<Vec<_>>() {
            while let Some((link, update)) = self.next_update(now, id, reviewing) {
                self.outputs.push(Output::Send(link, LegRequest::Update(update)));
            }
        }
    }

    fn next_update(&mut self, now: Timestamp, id: LegId, reviewing: bool) -> Option<(LinkId, LegUpdate)> {
        let leg = self.legs.get_mut(&id)?;
        let owes_acknowledgement = reviewing && leg.acknowledged > leg.acknowledgement_sent;
        if leg.unsent.is_empty() && !owes_acknowledgement {
            return None;
        }
        let Unsent { everything, blacklist, mut targets, forget, mut release } =
            std::mem::take(&mut leg.unsent);
        // What a leg that is down misses, its next stream's first update makes up for.
        let Link::Open(link) = leg.link else { return None };
        if everything {
            targets = self.inventory.asks.keys().cloned().collect();
            let releasing = self.inventory.releasing.iter().copied();
            release = releasing.filter(|it| self.leg_numbered(it.subcluster()) == id).collect();
        }
        let targets = targets.into_iter().filter_map(|key| self.target(id, key)).collect();
        let tells_blacklist = if everything { !self.blacklist.is_empty() } else { blacklist };
        let blacklist = tells_blacklist.then(|| self.blacklist.clone());

        let leg = self.legs.get_mut(&id)?;
        leg.unsent.release = release.split_off(release.len().min(RELEASES_PER_UPDATE));
        leg.version += 1;
        leg.owing_since.get_or_insert(now);
        leg.acknowledgement_sent = leg.acknowledged;
        let (version, acknowledged) = (leg.version, leg.acknowledged);
        Some((
            link,
            LegUpdate { version, complete: everything, targets, forget, release, blacklist, acknowledged },
        ))
    }

    fn target(&self, id: LegId, key: AskKey) -> Option<Target> {
        let ask = self.inventory.asks.get(&key)?;
        let total = ask.shares.get(&id)?.total();
        let label = self.label_for(ask.wish.label.as_ref()).cloned();
        Some(Target {
            ask: ask.id,
            key,
            total,
            label,
            gang: ask.wish.gang,
            locality: self.locality_for(id, ask),
        })
    }

    pub(super) fn number_of(&self, id: LegId) -> Option<SubclusterNumber> {
        match id {
            LegId::Home => self.standing.as_ref().map(|standing| standing.home),
            LegId::Secondary(number) => Some(number),
        }
    }

    /// The leg in a subcluster that has granted a container.
    pub(super) fn leg_numbered(&self, number: SubclusterNumber) -> LegId {
        Some(LegId::Secondary(number)).filter(|id| self.legs.contains_key(id)).unwrap_or(LegId::Home)
    }
}
