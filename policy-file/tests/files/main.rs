//! Policy files as operators write them.
#![cfg(test)]

mod properties;
mod reading;
mod warnings;

use std::path::Path;

use steelwool_model::routing::Policies;
use steelwool_policy_file::{Loaded, parse};

/// Four lines, for other text to follow.
const SITES: &str = "[subclusters]\neast1 = { site = 'east', tags = ['ssd'] }\nwest1.site = 'west'\n\n";

#[track_caller]
fn load(text: &str) -> Loaded {
    parse(text, Path::new("p.toml")).unwrap_or_else(|error| panic!("{error} in:\n{text}"))
}

#[track_caller]
fn policies(text: &str) -> Policies {
    load(text).policies
}
