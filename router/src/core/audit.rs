//! Comparing the store with the subclusters, which come apart if it is rolled back or one is lost.
//!
//! The rows are read first and the rolls second. Each repair is a compare-and-set on the row as it was read, and a
//! home forgets an application only once its row has moved on, so where nothing is amiss no repair has any effect.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_federation_store::Placing;
use steelwool_model::backup::Roll;
use steelwool_model::{ApplicationId, Generation, SubclusterNumber};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repair {
    /// This subcluster runs it, and the store does not know.
    PutBack(SubclusterNumber, ApplicationId),
    /// It has ended, and the store has lost its outcome.
    Abandon(ApplicationId, Generation),
    /// Its home is lost, or has been silent for as long as its queue waits.
    Restart(ApplicationId, Generation),
    /// This subcluster has a generation that is not the row's, and must end it if the row has gone past it.
    Fence(SubclusterNumber, ApplicationId, Generation),
}

/// In the order in which to make them.
pub fn repairs(
    placings: &[Placing],
    rolls: &BTreeMap<SubclusterNumber, Roll>,
    is_lost: impl Fn(&Placing) -> bool,
) -> Vec<Repair> {
    let rolls: BTreeMap<_, _> = rolls.iter().filter(|(number, roll)| roll.number == Some(**number)).collect();
    let stored: BTreeMap<_, _> = placings.iter().map(|it| (it.application, it.generation)).collect();
    let (mut repairs, mut running) = (Vec::new(), BTreeSet::new());
    for (home, roll) in &rolls {
        for (id, generation) in &roll.homed {
            let stored = stored.get(id);
            if stored <= Some(generation) {
                running.insert(*id);
            }
            if stored < Some(generation) {
                repairs.push(Repair::PutBack(**home, *id));
            }
        }
        let strays = roll
            .homed
            .iter()
            .chain(&roll.guests)
            .filter(|(id, own)| stored.get(id).is_none_or(|it| it > own));
        repairs.extend(strays.map(|(id, generation)| Repair::Fence(**home, *id, *generation)));
    }
    for placing in placings.iter().filter(|it| !running.contains(&it.application)) {
        let Placing { application, generation, .. } = *placing;
        let forgotten = |roll: &Roll| roll.forgotten.get(&application).copied();
        let has_left_home = rolls
            .get(&placing.home)
            .filter(|roll| roll.withdrawn.get(&application) != Some(&generation))
            .is_some_and(|roll| placing.accepted || forgotten(roll) == Some(generation));
        if has_left_home || rolls.values().any(|roll| forgotten(roll) > Some(generation)) {
            repairs.push(Repair::Abandon(application, generation));
        } else if is_lost(placing) {
            repairs.push(Repair::Restart(application, generation));
        }
    }
    repairs
}

#[cfg(test)]
mod tests {
    use super::*;

    const APP: ApplicationId = ApplicationId { timestamp: 1, number: 1 };
    const LIVE: SubclusterNumber = SubclusterNumber(1);
    const SILENT: SubclusterNumber = SubclusterNumber(2);
    const LOST: SubclusterNumber = SubclusterNumber(3);

    /// With a row of generation 2, if any, and the generations that the live subcluster has and has forgotten.
    fn audit(
        row: Option<(SubclusterNumber, bool)>,
        homed: Option<u32>,
        forgotten: Option<u32>,
    ) -> Vec<Repair> {
        let placing = row.map(|(home, accepted)| Placing {
            application: APP,
            generation: Generation(2),
            home,
            home_name: "sc".parse().unwrap(),
            queue: "root.a".parse().unwrap(),
            accepted,
        });
        let list = |generation: Option<u32>| generation.map(|it| (APP, Generation(it))).into_iter().collect();
        let roll =
            Roll { number: Some(LIVE), homed: list(homed), forgotten: list(forgotten), ..Roll::default() };
        repairs(placing.as_slice(), &BTreeMap::from([(LIVE, roll)]), |placing| placing.home == LOST)
    }

    #[test]
    fn nothing_is_touched_that_may_be_on_its_way_or_running() {
        assert_eq!(audit(Some((LIVE, true)), Some(2), None), []);
        assert_eq!(audit(Some((LIVE, false)), None, Some(1)), []);
        assert_eq!(audit(Some((SILENT, true)), None, None), []);
        assert_eq!(audit(Some((SILENT, true)), None, Some(2)), [], "only a leg has ended");
    }

    #[test]
    fn what_runs_is_put_back_and_never_started_again() {
        assert_eq!(
            audit(None, Some(1), None),
            [Repair::PutBack(LIVE, APP), Repair::Fence(LIVE, APP, Generation(1))]
        );
        assert_eq!(audit(Some((LOST, true)), Some(3), None), [Repair::PutBack(LIVE, APP)]);
    }

    #[test]
    fn an_earlier_generation_is_fenced_and_a_withdrawn_one_is_not_taken_for_ended() {
        assert_eq!(audit(Some((SILENT, true)), Some(1), None), [Repair::Fence(LIVE, APP, Generation(1))]);
        let (home_name, queue) = ("sc".parse().unwrap(), "root.a".parse().unwrap());
        let placing = [Placing {
            application: APP,
            generation: Generation(2),
            home: LIVE,
            home_name,
            queue,
            accepted: true,
        }];
        let home = Roll { number: Some(LIVE), withdrawn: [(APP, Generation(2))].into(), ..Roll::default() };
        let other = Roll { number: Some(SILENT), guests: [(APP, Generation(1))].into(), ..Roll::default() };
        let rolls = BTreeMap::from([(LIVE, home), (SILENT, other)]);
        assert_eq!(repairs(&placing, &rolls, |_| false), [Repair::Fence(SILENT, APP, Generation(1))]);
    }

    #[test]
    fn a_new_forming_does_not_speak_for_the_old_one() {
        let home_name = "sc".parse().unwrap();
        let placing = [Placing {
            application: APP,
            generation: Generation(2),
            home: LOST,
            home_name,
            queue: "root.a".parse().unwrap(),
            accepted: true,
        }];
        for number in [None, Some(SubclusterNumber(4))] {
            let rolls = BTreeMap::from([(LOST, Roll { number, ..Roll::default() })]);
            assert_eq!(repairs(&placing, &rolls, |_| false), []);
        }
    }

    #[test]
    fn what_has_ended_is_closed_and_only_what_was_lost_starts_again() {
        let abandon = [Repair::Abandon(APP, Generation(2))];
        assert_eq!(audit(Some((LIVE, true)), None, None), abandon);
        assert_eq!(audit(Some((LIVE, false)), None, Some(2)), abandon);
        assert_eq!(audit(Some((LOST, true)), None, Some(3)), abandon);
        assert_eq!(audit(Some((LOST, true)), None, Some(2)), [Repair::Restart(APP, Generation(2))]);
    }
}
