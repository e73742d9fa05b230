//! How fast applications are accepted. Each takes the three calls that Hadoop's client makes.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Instant;

use futures::future::try_join_all;
use serde_json::{Value, json};

use crate::Outcome;
use crate::plan::{Plan, Service};
use crate::yarn::Applications;

pub(super) async fn run(plan: &Plan, count: usize, clients: u32) -> Outcome<Value> {
    let (left, accepted) = (Cell::new(count), RefCell::new(HashSet::new()));
    let client = async || {
        let applications = Applications::new(plan.addresses(Service::Client))?;
        while let Some(fewer) = left.get().checked_sub(1) {
            left.set(fewer);
            let id = applications.new_id().await?;
            applications.submit(id, "default", Some("exec sleep 3600".to_owned())).await?;
            applications.accepted(id).await?;
            if !accepted.borrow_mut().insert(id) {
                return Err(format!("{id} was given out twice").into());
            }
        }
        Outcome::Ok(())
    };
    let start = Instant::now();
    try_join_all((0..clients).map(|_| client())).await?;
    Ok(json!({"seconds": start.elapsed().as_secs_f64(), "accepted": accepted.borrow().len()}))
}
