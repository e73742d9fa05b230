//! Creating, listing and deleting rented machines.
//!
//! A provider is three programs. They are told what to do in their environment, and answer in JSON.

mod config;
mod program;
#[cfg(test)]
mod tests;

use serde::Deserialize;
use steelwool_model::bursting::Shape;
use steelwool_model::membership::Member;
use steelwool_policies::bursting::Listed;

pub use crate::config::{Kind, LOCAL_SUBCOMMAND, ProviderConfig};
use crate::program::Program;

const LONGEST_ID: usize = 255;

/// An error is one line for an operator.
pub type Result<T> = std::result::Result<T, String>;

/// One provider, on behalf of one elastic subcluster.
pub struct Provider {
    create: Program,
    list: Program,
    delete: Program,
}

#[derive(Deserialize)]
struct Created {
    id: Option<String>,
    #[serde(default)]
    sold_out: bool,
}

#[derive(Deserialize)]
struct Machine {
    id: String,
    name: String,
    owner: String,
    #[serde(default)]
    shape: String,
    #[serde(default)]
    notice: bool,
}

impl Provider {
    /// `owner` is the tag that its machines carry.
    pub fn new(config: &ProviderConfig, owner: &str) -> Result<Self> {
        let [create, list, delete] =
            config.commands()?.map(|(call, words)| Program::new(call, words, owner, config.timeout));
        Ok(Self { create, list, delete })
    }

    /// Gives the machine's id, or `None` if the shape is sold out. After an error it may exist all the same.
    pub async fn create(&self, name: &str, shape: &Shape, subcluster: &Member) -> Result<Option<String>> {
        let variables = [
            ("STEELWOOL_NODE", name),
            ("STEELWOOL_SHAPE", &shape.name),
            ("STEELWOOL_SPOT", if shape.spot { "true" } else { "false" }),
            ("STEELWOOL_NODE_CONFIG", &node_config(name, shape, subcluster)),
        ];
        match self.create.answer(&variables).await? {
            Created { id: Some(id), sold_out: false } if is_sound(&id) => Ok(Some(id)),
            Created { id: None, sold_out: true } => Ok(None),
            _ => Err("`create` printed neither a usable `id` nor `sold_out`".to_owned()),
        }
    }

    /// The machines that exist or are being made. It may include other owners'.
    pub async fn list(&self) -> Result<Vec<Listed>> {
        let machines: Vec<Machine> = self.list.answer(&[]).await?;
        let check = |Machine { id, name, owner, shape, notice }| {
            if !is_sound(&id) || name.len() > LONGEST_ID || name.contains(char::is_control) {
                return Err(
                    "`list` printed an `id` or a `name` that is empty, very long or not printable".to_owned()
                );
            }
            Ok(Listed { id, name, owner, shape, notice })
        };
        machines.into_iter().map(check).collect()
    }

    /// Succeeds for a machine that is already gone.
    pub async fn delete(&self, id: &str) -> Result<()> {
        self.delete.run(&[("STEELWOOL_MACHINE", id)]).await.map(drop)
    }
}

fn is_sound(id: &str) -> bool {
    (1..=LONGEST_ID).contains(&id.len()) && !id.contains(char::is_control)
}

/// The keys of a NodeManager's configuration that the federation decides. None opens a table, so more can follow.
fn node_config(name: &str, shape: &Shape, subcluster: &Member) -> String {
    let amount = |amount: u64| toml::Value::from(i64::try_from(amount).unwrap_or(i64::MAX));
    let others: toml::Table =
        shape.size.others().map(|(name, all)| (name.to_string(), amount(all))).collect();
    let keys: [(&str, Option<toml::Value>); 8] = [
        ("id", Some(name.into())),
        ("subcluster", Some(subcluster.name.as_str().into())),
        ("resource-managers", Some(subcluster.addresses.clone().into())),
        ("memory", Some(format!("{}m", shape.size.memory_mib).into())),
        ("vcores", Some(shape.size.vcores.into())),
        ("resources", (!others.is_empty()).then(|| others.into())),
        ("label", shape.label.as_ref().map(|label| label.as_str().into())),
        ("spot", Some(shape.spot.into())),
    ];
    keys.into_iter().filter_map(|(key, value)| Some(format!("{key} = {}\n", value?))).collect()
}
