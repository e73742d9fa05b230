//! Reads and writes the federation's policies as TOML.

mod diff;
mod elastic;
mod entry;
mod idle;
mod keys;
mod read;
mod recognize;
mod strays;
mod write;

use std::path::Path;

use steelwool_config_file::ConfigError;
use steelwool_model::routing::Policies;

pub use diff::{Difference, diff};
pub use keys::{home_name, split_name};
pub use read::parse;
pub use recognize::is_policy_file;
pub use strays::strays;
pub use write::to_toml;

type Result<T, E = ConfigError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq)]
pub struct Loaded {
    /// They pass [`Policies::validate`].
    pub policies: Policies,
    /// Of keys with no effect. One line each, with the file and the line.
    pub warnings: Vec<String>,
}

/// Reads the file once, so it may be a pipe.
pub fn read(path: &Path) -> Result<Loaded> {
    let text = steelwool_config_file::read(path)?;
    // A failed copy or redirection leaves such a file, and storing it would lift every confinement.
    if text.trim().is_empty() {
        let message = "is empty; for the default policies, run `steelwool federationadmin policy rollback 0`";
        return Err(ConfigError::new(path, None, message));
    }
    parse(&text, path)
}
