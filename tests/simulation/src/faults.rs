//! Which faults strike whole processes and sites, and when. Those of single messages are in `network`.

use steelwool_model::{ContainerId, SubclusterNumber, Timestamp};

use crate::member::MemberId;
use crate::outages::Actor;
use crate::world::{EXPIRY, STORM_ENDS, World};

impl World {
    pub(crate) fn plan_faults(&mut self) {
        for _ in 0..self.between(0..=24) {
            self.after(0..=STORM_ENDS.0, Self::strike);
        }
        for _ in 0..self.between(0..=7) {
            let changes = [
                Self::store_new_tree,
                Self::relabel,
                Self::move_some_job,
                Self::reprioritise_some_job,
                Self::change_policies,
            ];
            let change = changes[self.index(changes.len())];
            self.after(0..=STORM_ENDS.0, change);
        }
        // An application that comes with its containers takes a queue beyond its slices.
        if self.is_crowded && self.chance(0.4) {
            (0..8).for_each(|_| self.after(4000..=STORM_ENDS.0, Self::move_some_job));
        }
        if self.has_long_fault {
            self.after(3000..=15_000, Self::strike_for_long);
        }
    }

    fn strike(&mut self) {
        let (subcluster, node) = (self.index(self.subclusters.len()), self.pick_busy_node());
        let member = MemberId { subcluster, index: self.index(self.subclusters[subcluster].members.len()) };
        let leader = self.true_leader(subcluster).unwrap_or(member);
        let (router, master) = (self.index(self.routers.len()), self.pick_master());
        let until = self.in_about(0..=5000);
        match self.between(0..=39) {
            0 => self.depose(subcluster),
            1 | 2 => self.crash_member(leader, until),
            3 => self.crash_member(member, until),
            4 => self.members_of(subcluster).for_each(|member| self.crash_member(member, until)),
            5 => self.wipe_member(member, until),
            6 | 7 => self.crash_node_manager(node, until),
            8 => self.cut_power(node, until),
            9 => self.wipe_node(node, until),
            10 => self.crash_router(router, until),
            11 => self.stop_store(until),
            12 => self.isolate(subcluster, until),
            13..=17 => self.partition_at_random(leader, until),
            18 => self.pause(leader.actor(), until),
            19 => self.pause(Actor::Node(node), until),
            20 | 21 => self.pick(&self.actors()).into_iter().for_each(|actor| self.pause(actor, until)),
            22 => {
                let actor = self.pick(&[leader.actor(), Actor::Node(node), Actor::Router(router)]);
                actor.into_iter().for_each(|actor| self.leap_clock(actor));
            }
            23 => self.kill_some_job(),
            24..=26 => self.sicken(node, until),
            27 => self.nodes_of(subcluster).into_iter().for_each(|node| self.sicken(node, until)),
            28 | 29 => master.into_iter().for_each(|attempt| self.make_zombie(attempt, until)),
            30 | 31 => self.exclude(node, until),
            32 | 33 => self.drain_subcluster(subcluster, until),
            34 | 35 => self.hinder_lease_holder(),
            36 => self.crash_master_while_its_secondary_pauses(),
            _ => master.into_iter().for_each(|attempt| self.crash_master(attempt)),
        }
    }

    /// Each excuses only what it could rightly end. An outage of the store or of a leader excuses nothing that runs.
    fn strike_for_long(&mut self) {
        let until = self.in_about(3000..=10_000) + EXPIRY;
        let (subcluster, node) = (self.index(self.subclusters.len()), self.pick_busy_node());
        match self.between(0..=16) {
            way @ 0..=3 => {
                self.ends.lost_node = Some(node);
                let members = self.member_actors(self.nodes[node].subcluster);
                match way {
                    0 => self.crash_node_manager(node, until),
                    1 => self.pause(Actor::Node(node), until),
                    _ => self.separate(&[Actor::Node(node)], &members, until),
                }
            }
            4 | 10..=12 => self.isolate_for_long(subcluster),
            13..=16 => self.isolate_a_secondary(),
            5 => {
                self.ends.may_lose_legs = true;
                self.note("whole subcluster paused beyond the expiries");
                self.member_actors(subcluster).into_iter().for_each(|member| self.pause(member, until));
            }
            6 => {
                // A client starts an unmanaged master only once its submission has been answered.
                let waiting = self.jobs.iter().filter(|job| job.spec.unmanaged && job.answer.is_none());
                self.checker.harmed.extend(waiting.map(|job| job.id.attempt(1)));
                self.stop_store(until);
            }
            7 if self.subclusters[subcluster].members.len() > 3 => {
                self.true_leader(subcluster).into_iter().for_each(|leader| self.pause(leader.actor(), until));
            }
            _ => self.pick_master().into_iter().for_each(|attempt| self.hang_master(attempt)),
        }
    }

    fn isolate_for_long(&mut self, subcluster: usize) {
        // A home starts to count only once the Routers have found the secondary silent.
        let until = self.in_about(3000..=20_000) + EXPIRY;
        (self.ends.may_lose_legs, self.checker.may_lose_unmanaged) = (true, true);
        self.isolate(subcluster, until);
        if self.chance(0.4) {
            self.after(0..=30_000, move |world| world.declare_lost(subcluster, until));
        }
    }

    /// As soon as a master is using a container away from its home.
    fn isolate_a_secondary(&mut self) {
        match self.container_away_from_home() {
            Some((_, subcluster)) => self.isolate_for_long(subcluster),
            None if self.now < STORM_ENDS => self.after(100..=200, Self::isolate_a_secondary),
            None => {}
        }
    }

    /// For longer than the next attempt's registration waits for what it inherits.
    fn crash_master_while_its_secondary_pauses(&mut self) {
        let Some((container, secondary)) = self.container_away_from_home() else { return };
        let until = self.in_about(3500..=5000);
        self.member_actors(secondary).into_iter().for_each(|member| self.pause(member, until));
        self.crash_master(container.attempt);
    }

    /// One that a master is using, with its subcluster.
    fn container_away_from_home(&self) -> Option<(ContainerId, usize)> {
        let mut places = self.checker.granted.iter().map(|(it, node)| (*it, self.nodes[*node].subcluster));
        places.find(|(it, at)| self.is_minded(*it) && self.checker.home_of(it.attempt) != Some(*at))
    }

    /// Masters seldom wait for room, so now and then a home's nodes fall ill just as an application is sent there.
    pub(crate) fn perhaps_close(&mut self, home: SubclusterNumber) {
        let Some(subcluster) = self.subcluster_numbered(home).filter(|_| self.mishap(0.06)) else { return };
        let until = self.in_about(500..=2500);
        self.nodes_of(subcluster).into_iter().for_each(|node| self.sicken(node, until));
        if self.chance(0.4) {
            self.drain_subcluster(subcluster, until);
        }
    }

    /// For about as long as the others wait before they take the lease, or longer.
    fn hinder_lease_holder(&mut self) {
        let (Some(holder), until) = (self.lease_holder(), self.in_about(2500..=5000)) else { return };
        if self.chance(0.5) {
            self.pause(Actor::Router(holder), until);
        } else {
            self.separate(&[Actor::Router(holder)], &[Actor::Store], until);
        }
    }

    /// Any node, but more often one with more containers.
    fn pick_busy_node(&mut self) -> usize {
        let lots = |node: usize| std::iter::repeat_n(node, 1 + 3 * self.nodes[node].disk.running().len());
        self.pick(&(0..self.nodes.len()).flat_map(lots).collect::<Vec<_>>()).unwrap_or(0)
    }

    fn member_actors(&self, subcluster: usize) -> Vec<Actor> {
        self.members_of(subcluster).map(MemberId::actor).collect()
    }

    fn site(&self, subcluster: usize) -> Vec<Actor> {
        self.nodes_of(subcluster).into_iter().map(Actor::Node).chain(self.member_actors(subcluster)).collect()
    }

    fn actors(&self) -> Vec<Actor> {
        let sites = (0..self.subclusters.len()).flat_map(|subcluster| self.site(subcluster));
        let routers = (0..self.routers.len()).map(Actor::Router);
        sites
            .chain(routers)
            .chain(self.masters.keys().copied().map(Actor::Master))
            .chain([Actor::Store])
            .collect()
    }

    /// Cuts a subcluster and its nodes off from everything else.
    fn isolate(&mut self, subcluster: usize, until: Timestamp) {
        let site = self.site(subcluster);
        let others: Vec<_> = self.actors().into_iter().filter(|actor| !site.contains(actor)).collect();
        self.separate(&site, &others, until);
    }

    /// Parts a leader from its peers, or some processes from others. The rest can reach both sides.
    fn partition_at_random(&mut self, leader: MemberId, until: Timestamp) {
        let (mut these, mut those) = match self.between(0..=2) {
            0 => self.member_actors(leader.subcluster).into_iter().partition(|it| *it == leader.actor()),
            1 => self.site(leader.subcluster).into_iter().partition(|_| self.chance(0.5)),
            _ => self.actors().into_iter().partition::<Vec<_>, _>(|_| self.chance(0.5)),
        };
        if self.chance(0.3) {
            those.retain(|_| self.chance(0.6));
        }
        if self.chance(0.5) {
            std::mem::swap(&mut these, &mut those);
        }
        if self.chance(0.5) { self.cut(&these, &those, until) } else { self.separate(&these, &those, until) }
    }
}
