//! Telling a policy file from a queue file or a daemon's.

use steelwool_config_file::is_slip;
use toml::{Table, Value};

use crate::keys::{HOME_WEIGHTS, RULES, SPLIT_WEIGHTS, setting_names};

/// Whether it has anything that only a policy file has. It may still have faults.
pub fn is_policy_file(file: &Table) -> bool {
    let has_table = |key| file.get(key).is_some_and(Value::is_table);
    let queues = file.get("queues").and_then(Value::as_table);
    let root = queues.and_then(|queues| queues.get("root")?.as_table());
    let has_slip = |root: &Table| root.keys().any(|key| setting_names().any(|name| is_slip(key, name)));
    has_table("subclusters")
        || has_table("distances")
        || queues.is_some_and(has_policy)
        || root.is_some_and(has_slip)
}

fn has_policy(table: &Table) -> bool {
    table.iter().any(|(key, value)| match value {
        Value::Table(inner) => [HOME_WEIGHTS, SPLIT_WEIGHTS].contains(&key.as_str()) || has_policy(inner),
        _ => setting_names().chain([RULES]).any(|name| name == key),
    })
}
