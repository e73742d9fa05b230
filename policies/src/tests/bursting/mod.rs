//! Renting machines: single decisions, and a seeded simulation of a cloud, a Router and a workload.

mod cloud;
mod decisions;
mod simulation;
mod world;

use steelwool_model::bursting::{Money, Shape, Unmet};
use steelwool_model::leg::AskId;
use steelwool_model::{Generation, Resources, Timestamp};

/// The second of a month, so that a week stays within it.
const START: Timestamp = Timestamp(1_767_312_000_000);
const OWNER: &str = "ours";

fn money(amount: f64) -> Money {
    Money::from_f64(amount).unwrap()
}

fn gib(count: u64) -> Resources {
    Resources::new(count * 1024, 1)
}

fn shape(name: &str, size_gib: u64, price: f64) -> Shape {
    let (size, spot) = (Resources::new(size_gib * 1024, 64), name.starts_with("spot"));
    Shape { name: name.to_owned(), size, label: None, price: money(price), spot }
}

fn unmet(application: u32, count: u64, size: Resources) -> Unmet {
    Unmet {
        application: format!("application_1_{application:04}").parse().unwrap(),
        generation: Generation::FIRST,
        user: "ada".parse().unwrap(),
        queue: "root.etl".parse().unwrap(),
        ask: Some(AskId(1)),
        size,
        label: None,
        count,
        gang: false,
    }
}
