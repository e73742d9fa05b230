//! What the leader tells the proxies unasked: their events, their terms and the loads.

use std::sync::Arc;

use steelwool_model::leg::{LegNews, LegReply};

use super::LegLinks;
use crate::core::Output;
use crate::core::events::Teller;
use crate::core::leader::Leader;
use crate::state::Application;

const EVENTS_PER_MESSAGE: usize = 1000;
/// How many legs that wait for nothing hear of new loads at one time.
const IDLE_LEGS_PER_ROUND: usize = 2000;

impl Leader<'_> {
    /// Tells each leg that waits for something of the loads, and the others in turn, unless `all` must hear now.
    pub(in crate::core) fn refresh_legs(&mut self, all: bool) {
        let LegLinks { links, touched, next_idle, .. } = &mut self.reign.legs;
        let (from, mut idle) = (next_idle.take(), 0);
        for (id, link) in links {
            let application = self.cluster.application(*id);
            if !all && application.is_some_and(|it| !it.leg.is_waiting()) {
                idle += usize::from(Some(*id) >= from);
                if idle == IDLE_LEGS_PER_ROUND + 1 {
                    next_idle.get_or_insert(*id);
                }
                if !(1..=IDLE_LEGS_PER_ROUND).contains(&idle) {
                    continue;
                }
            }
            touched.insert(*id);
            if std::mem::take(&mut link.lacks_federation) && application.is_some_and(|it| it.home().is_some())
            {
                let federation = Arc::clone(self.reign.router.federation());
                self.outputs.push(Output::Leg(link.stream, LegReply::Federation(federation)));
            }
        }
    }

    pub(in crate::core) fn send_leg_news(&mut self) {
        for id in std::mem::take(&mut self.reign.legs.restated) {
            let home = self.cluster.application(id).filter(|application| application.home().is_some());
            if let Some((link, application)) = self.reign.legs.links.get(&id).zip(home) {
                let terms = self.cluster.terms(application, &self.settings.subcluster);
                self.outputs.push(Output::Leg(link.stream, LegReply::Terms(terms)));
            }
        }
        for id in std::mem::take(&mut self.reign.legs.touched) {
            let Some(link) = self.reign.legs.links.get(&id) else { continue };
            match self.application_behind(link) {
                Ok(application) => self.send_news_of(application),
                Err(closure) => self.close_leg(link.stream, closure),
            }
        }
    }

    fn send_news_of(&mut self, application: &Application) {
        let preempted = self.preempted(application);
        let (Some(link), Some(keys)) = (self.reign.legs.links.get_mut(&application.id()), self.keys) else {
            return;
        };
        let leg = &application.leg;
        let status = (link.confirmed, link.settled, self.scheduler.load_for(application.id()), preempted);
        let mut teller =
            Teller::new(application, keys, &self.settings.subcluster, &self.cluster.queues.labels);
        while link.sent < leg.last_event() || link.told.as_ref() != Some(&status) {
            let unsent = leg.events.iter().skip((link.sent - leg.dropped) as usize).take(EVENTS_PER_MESSAGE);
            let events: Vec<_> = unsent.map(|event| teller.tell(event)).collect();
            let first = link.sent + 1;
            link.sent += events.len() as u64;
            // A confirmation promises that every earlier grant has been sent, so it goes with the last part.
            if link.sent == leg.last_event() {
                link.told = Some(status.clone());
            }
            let (confirmed, settled) = link.told.as_ref().map_or((0, 0), |told| (told.0, told.1));
            let news = LegNews {
                first,
                events,
                confirmed,
                settled,
                load: status.2.clone(),
                preempted: status.3.clone(),
            };
            self.outputs.push(Output::Leg(link.stream, LegReply::News(news)));
        }
    }
}
