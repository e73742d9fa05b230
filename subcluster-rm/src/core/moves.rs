//! Naming the applications that should have another home, and giving them up when a Router has found one.

use std::ops::Bound;
use std::time::Duration;

use steelwool_model::presence::{Nominee, Withdrawal};
use steelwool_policies::{HomeCandidate, Needs};

use super::leader::Leader;
use super::pipeline::Waiter;
use super::{Answer, CallId};
use crate::state::{Application, Command, Refusal};

/// How long a master waits here before another home is considered.
const PATIENCE: Duration = Duration::from_millis(500);
/// For one summary. The next goes on from there, so those that cannot move hide no others.
const MOST_NOMINATED: usize = 64;
const MOST_CONSIDERED: usize = 1024;
/// Room that keeps vanishing just before an application arrives must not keep it moving for ever.
const MOST_HOMES: u32 = 100;

impl Leader<'_> {
    pub(super) fn nominate(&mut self) -> Vec<Nominee> {
        let from = self.reign.last_considered.take().map_or(Bound::Unbounded, Bound::Excluded);
        let applications = self.cluster.applications.range((from, Bound::Unbounded));
        let waiting = applications.filter_map(|(_, it)| Some((it, it.nominee()?)));
        let mut nominees = Vec::new();
        for (considered, (application, nominee)) in (1..).zip(waiting) {
            let id = nominee.application;
            nominees.extend(self.should_move(application, &nominee).then_some(nominee));
            if considered == MOST_CONSIDERED || nominees.len() == MOST_NOMINATED {
                self.reign.last_considered = Some(id);
                break;
            }
        }
        nominees
    }

    fn should_move(&self, application: &Application, nominee: &Nominee) -> bool {
        let Some(home) = application.home() else { return false };
        let needs =
            Needs::of(self.cluster.stored_tree(), &application.user, &home.submission.spec, &nominee.placed);
        let own = &self.settings.subcluster;
        let others =
            self.reign.router.federation().members.iter().filter(|it| it.live && it.member.name != *own);
        let mut others = others.map(|view| HomeCandidate { member: &view.member, load: &view.load, sent: 0 });
        match needs.route.bar_to_home(own) {
            Some(bar) => bar.is_binding() || others.any(|it| needs.are_met_by(it.member, it.load)),
            None => {
                needs.route.moves_waiting()
                    && self.now.since(application.arrived_at) >= PATIENCE
                    && nominee.generation.homes_tried() < MOST_HOMES
                    && others.any(|it| needs.fit_at_once(&it))
            }
        }
    }

    pub(super) fn on_withdrawal(&mut self, call: CallId, withdrawal: Withdrawal) {
        self.reign.pipeline.push(Command::Withdraw(withdrawal.clone()));
        self.reign.pipeline.then(Waiter::Withdrawal(call, Box::new(withdrawal)));
    }

    pub(super) fn answer_withdrawal(&mut self, call: CallId, withdrawal: Withdrawal) {
        let logged =
            self.cluster.refusals.get(&(withdrawal.nominee.application, withdrawal.nominee.generation));
        self.answer(call, Ok(Answer::Withdraw(logged == Some(&Refusal::Withdrawn(withdrawal)))));
    }
}
