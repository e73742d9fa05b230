use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use steelwool_model::routing::{Berth, Division};

use crate::{Headroom, split};

fn room(free: u64, total: u64) -> Headroom {
    Headroom { free, total, named: 0, berth: Berth::default() }
}

fn by_headroom(count: u64, rooms: &[(u64, u64)]) -> Vec<u64> {
    let rooms: Vec<_> = rooms.iter().map(|&(free, total)| room(free, total)).collect();
    split(Division::Headroom, count, &rooms, 0)
}

/// Over many turns.
fn average(division: Division, count: u64, rooms: &[Headroom]) -> Vec<f64> {
    let splits: Vec<_> = (0..1000).map(|turn| split(division, count, rooms, turn)).collect();
    assert!(splits.iter().all(|shares| shares.iter().sum::<u64>() == count));
    (0..rooms.len()).map(|index| splits.iter().map(|it| it[index]).sum::<u64>() as f64 / 1000.0).collect()
}

#[track_caller]
fn assert_near(found: &[f64], expected: &[f64]) {
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.01), "{found:?} is not {expected:?}");
}

#[test]
fn what_fits_follows_the_free_room() {
    assert_eq!(by_headroom(12, &[(7, 8), (8, 8)]), [6, 6]);
    assert_eq!(by_headroom(10, &[(100, 100), (0, 100), (1, 100)]), [10, 0, 0]);
    assert_eq!(by_headroom(1, &[(4, 8), (4, 8)]), [1, 0]);
}

#[test]
fn what_must_wait_follows_the_size() {
    assert_eq!(by_headroom(42, &[(2, 10), (0, 30)]), [12, 30]);
}

#[test]
fn named_places_come_first_and_those_with_room_before_those_without() {
    let rooms = [(50, 0), (0, 4), (3, 2)].map(|(free, named)| Headroom { named, ..room(free, 50) });
    let shares = [2, 5, 9].map(|count| split(Division::Headroom, count, &rooms, 0));
    assert_eq!(shares, [[0, 0, 2], [0, 3, 2], [3, 4, 2]]);
}

#[test]
fn tiers_fill_in_order_and_the_rest_waits_in_the_first() {
    let rooms = [1, 0, 2].map(|tier| Headroom { berth: Berth { tier, weight: 1 }, ..room(4, 8) });
    let shares = [3, 6, 11, 20].map(|count| split(Division::Headroom, count, &rooms, 0));
    assert_eq!(shares, [[0, 3, 0], [2, 4, 0], [4, 4, 3], [4, 12, 4]]);
}

#[test]
fn a_broadcast_of_10_over_3_asks_for_10_and_not_30() {
    let rooms = [room(100, 100), room(0, 5), room(7, 9)];
    for turn in 0..50 {
        let mut shares = split(Division::Even, 10, &rooms, turn);
        shares.sort_unstable();
        assert_eq!(shares, [3, 3, 4]);
    }
    assert_near(&average(Division::Even, 1, &rooms), &[0.333, 0.333, 0.333]);
}

/// Hadoop's examples for LocalityMulticast, without the subcluster whose headroom is unknown: none is, here.
#[test]
fn locality_mixes_headroom_and_weights_by_alpha() {
    let rooms = |free: [u64; 3]| free.map(|free| room(free, 100));
    let shares = |alpha, free| average(Division::Weighted { alpha }, 75, &rooms(free));
    assert_near(&shares(1000, [100, 0, 1]), &[74.26, 0.0, 0.74]);
    assert_near(&shares(1000, [100, 0, 100]), &[37.5, 0.0, 37.5]);
    assert_near(&shares(500, [100, 0, 1]), &[49.63, 12.5, 12.87]);
    assert_near(&shares(1000, [0, 0, 0]), &[25.0, 25.0, 25.0]);

    let weighted = [7, 3].map(|weight| Headroom { berth: Berth { tier: 0, weight }, ..room(5, 5) });
    assert_near(&average(Division::Weighted { alpha: 0 }, 1, &weighted), &[0.7, 0.3]);
}

#[test]
fn locality_divides_an_ask_by_its_hosts() {
    let rooms = [0, 2, 1].map(|named| Headroom { named, ..room(9, 9) });
    assert_eq!(split(Division::Weighted { alpha: 1000 }, 2, &rooms, 0), [0, 1, 1]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn shares_are_exact_and_by_headroom_nothing_waits_beside_free_room(
        count in prop_oneof![0..100u64, any::<u64>()],
        rooms in prop::collection::vec((prop_oneof![0..30u64, any::<u64>()], any::<u64>(), 0..3u32, any::<u32>()), 1..6),
        alpha in 0..=1000u32,
        turn: u64,
    ) {
        let headroom = |&(free, total, tier, weight)| Headroom { berth: Berth { tier, weight }, ..room(free, total) };
        let rooms: Vec<_> = rooms.iter().map(headroom).collect();
        for division in [Division::Headroom, Division::Even, Division::Weighted { alpha }] {
            prop_assert_eq!(split(division, count, &rooms, turn).iter().sum::<u64>(), count);
        }
        let shares = split(Division::Headroom, count, &rooms, turn);
        let any_waits = shares.iter().zip(&rooms).any(|(share, room)| *share > room.free);
        let any_unused = shares.iter().zip(&rooms).any(|(share, room)| *share < room.free);
        prop_assert!(!(any_waits && any_unused));
    }
}
