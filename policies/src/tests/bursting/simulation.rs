//! What must hold however the cloud and the Routers fail, and what a week costs.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use steelwool_model::Timestamp;
use steelwool_model::bursting::{Elastic, Money};

use super::cloud::Cloud;
use super::world::World;
use super::{money, shape};

/// Each doubling between the two is as likely as any other.
fn spread(dice: &mut Xoshiro256PlusPlus, least: f64, most: f64) -> f64 {
    least * (most / least).powf(dice.random())
}

/// Tasks of one job take about as long as each other.
fn job(dice: &mut Xoshiro256PlusPlus, most_tasks: f64, longest_seconds: f64) -> Vec<Duration> {
    let (tasks, seconds) = (spread(dice, 2.0, most_tasks) as usize, spread(dice, 60.0, longest_seconds));
    (0..tasks).map(|_| Duration::from_secs_f64(seconds * dice.random_range(0.7..1.3))).collect()
}

/// Returns the world at rest, and whether it ever reached its cap on price.
fn run_with_faults(seed: u64, budget: Option<Money>) -> (World, bool) {
    const STEP: Duration = Duration::from_secs(3);
    let shapes = vec![shape("spot", 16, 0.4), shape("large", 16, 1.0), shape("small", 4, 0.3)];
    let max_price = money(5.0);
    let settings = Elastic {
        max_price: Some(max_price),
        budget,
        max_growth: 5,
        ..Elastic::new("imitation", shapes, 10)
    };
    let (mut world, mut dice) =
        (World::new(settings, 8, Cloud::new(seed, 0.1)), Xoshiro256PlusPlus::seed_from_u64(seed));
    let mut was_capped = false;
    for step in 1.. {
        if step > 600 {
            world.cloud.trouble = 0.0;
        } else if dice.random_bool(0.02) {
            world.waiting.insert(step, job(&mut dice, 200.0, 300.0));
        }
        world.step(STEP);
        let (cloud, minute_ago) = (&world.cloud, Timestamp(world.now.0 - 59_000));
        assert!(cloud.instances.len() <= 10 && cloud.price() <= max_price, "seed {seed} is over a cap");
        assert!(cloud.instances.keys().all(|it| world.fleet.machines.contains_key(it)), "seed {seed} leaks");
        let recent =
            cloud.created.iter().filter(|(at, name)| *at > minute_ago && cloud.instances.contains_key(name));
        assert!(recent.count() <= 5, "seed {seed} grows too fast");
        was_capped |= cloud.price() + money(1.0) > max_price;
        if step > 600 && world.is_at_rest() {
            break;
        }
        assert!(step < 30_000, "seed {seed} never comes to rest: {:#?}", world.fleet);
    }
    assert!(
        world.bill <= world.fleet.spending.total + money(0.001),
        "seed {seed} spent more than it counted"
    );
    (world, was_capped)
}

#[test]
fn faults_break_no_cap_leak_no_machine_and_end_no_task() {
    let mut capped = 0;
    for seed in 0..40 {
        let (world, was_capped) = run_with_faults(seed, None);
        assert_eq!(world.tasks_ended_by_us, 0, "seed {seed}");
        capped += usize::from(was_capped);
    }
    assert!(capped >= 10, "only {capped} runs came near the cap");
}

#[test]
fn faults_break_no_budget() {
    let mut nearly_spent = 0;
    for seed in 100..130 {
        let (world, _) = run_with_faults(seed, Some(money(1.0)));
        assert!(world.bill <= money(1.0), "seed {seed} spent {}", world.bill);
        nearly_spent += usize::from(world.bill > money(0.6));
    }
    assert!(nearly_spent >= 10, "only {nearly_spent} runs came near the budget");
}

struct Outcome {
    /// Node-hours bought, over those of the ideal.
    cost: f64,
    unused_part: f64,
    mean_wait: Duration,
}

/// The ideal starts each task as it arrives, and at each moment pays for just the nodes that would hold the overflow.
/// That takes instant boots, and tasks that move from node to node for free.
fn daily_peaks(days: u32, owned_nodes: u32) -> Outcome {
    const STEP: Duration = Duration::from_secs(10);
    const DAY: u32 = 8640;
    const SLOTS: usize = 16;
    let (owned, streams) = (owned_nodes as usize * SLOTS, owned_nodes / 25);
    let settings = Elastic::new("imitation", vec![shape("large", SLOTS as u64, 1.0)], 1000);
    let (mut world, mut dice) =
        (World::new(settings, owned, Cloud::new(1, 0.0)), Xoshiro256PlusPlus::seed_from_u64(1));
    let (mut ideal_ends, mut ideal, mut tasks) = (BinaryHeap::new(), Duration::ZERO, 0);
    for step in 1.. {
        let height = (std::f64::consts::PI * f64::from(step % DAY) / f64::from(DAY)).sin().powi(4);
        for stream in 0..streams {
            if step <= days * DAY && dice.random_bool(0.04 + 0.4 * height) {
                let job = job(&mut dice, 200.0, 1800.0);
                ideal_ends.extend(job.iter().map(|time| Reverse(world.now + STEP + *time)));
                tasks += job.len() as u32;
                world.waiting.insert(step * streams + stream, job);
            }
        }
        world.step(STEP);
        while ideal_ends.peek().is_some_and(|Reverse(end)| *end <= world.now) {
            ideal_ends.pop();
        }
        ideal += STEP * ideal_ends.len().saturating_sub(owned).div_ceil(SLOTS) as u32;
        if step > days * DAY && world.is_at_rest() {
            break;
        }
    }
    let (machines, unused, mean_wait) = (world.cloud.created.len(), world.unused, world.waiting_time / tasks);
    let [bought, ideal] = [world.node_time, ideal].map(|time| time.as_secs_f64() / 3600.0);
    println!("{owned_nodes} owned nodes: {bought:.0} node-hours bought, for an ideal {ideal:.0}");
    println!("  {unused} of {machines} machines unused; {tasks} tasks waited {mean_wait:.0?} on average");
    Outcome { cost: bought / ideal, unused_part: unused as f64 / machines as f64, mean_wait }
}

/// The last check is there because renting too little would pass the others.
#[track_caller]
fn assert_within(outcome: &Outcome, cost: f64, unused_part: f64) {
    assert!(
        outcome.cost <= cost
            && outcome.unused_part <= unused_part
            && outcome.mean_wait < Duration::from_secs(90)
    );
}

#[test]
fn a_day_with_a_peak_costs_little_more_than_the_ideal() {
    assert_within(&daily_peaks(1, 100), 1.25, 0.01);
}

#[test]
#[ignore = "slow: ./test --full runs it"]
fn a_week_of_daily_peaks_costs_little_more_than_the_ideal() {
    assert_within(&daily_peaks(7, 100), 1.25, 0.01);
    // Here one job can be half of the owned nodes, and its longest task keeps a node that is otherwise empty.
    assert_within(&daily_peaks(7, 25), 1.5, 0.04);
}
