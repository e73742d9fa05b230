//! A provider in a Router's configuration. It is not in the policies, so that no admin can make a Router run a program.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use steelwool_model::units;
use steelwool_policies::bursting::Pace;

use crate::Result;

/// The `local` provider's programs are the Router's own binary, with this, the call and the folder as arguments.
pub const LOCAL_SUBCOMMAND: &str = "local-provider";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    #[default]
    Command,
    /// Starts NodeManagers on the Router's host.
    Local,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields, default)]
pub struct ProviderConfig {
    pub kind: Kind,
    /// These three are for `command`: a program and its arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub create: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub list: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub delete: Vec<String>,
    /// For `local`: where its nodes live.
    pub folder: Option<PathBuf>,
    #[serde(with = "units::duration")]
    pub timeout: Duration,
    /// How long a new machine may be missing from a list.
    #[serde(with = "units::duration")]
    pub list_lag: Duration,
    #[serde(with = "units::duration")]
    pub list_interval: Duration,
}

impl Default for ProviderConfig {
    fn default() -> Self {
        let (kind, create, list, delete, folder) = Default::default();
        let [timeout, list_lag, list_interval] = [60, 30, 10].map(Duration::from_secs);
        Self { kind, create, list, delete, folder, timeout, list_lag, list_interval }
    }
}

impl ProviderConfig {
    pub fn pace(&self) -> Pace {
        Pace { call_timeout: self.timeout, list_lag: self.list_lag, list_interval: self.list_interval }
    }

    /// Worded to follow the provider's name.
    pub fn validate(&self) -> Result<()> {
        let commands = [&self.create, &self.list, &self.delete];
        let times = Duration::from_millis(100)..=Duration::from_secs(3600);
        let fault = match self.kind {
            Kind::Command if commands.iter().any(|it| it.is_empty()) || self.folder.is_some() => {
                "needs `create`, `list` and `delete`, each a program and its arguments, and takes no `folder`"
            }
            Kind::Local if commands.iter().any(|it| !it.is_empty()) || self.folder.is_none() => {
                "is local, so it needs a `folder` and takes no programs"
            }
            _ if !times.contains(&self.timeout)
                || !times.contains(&self.list_interval)
                || self.list_lag > *times.end() =>
            {
                "has a time out of range; use one from 100ms to 1h"
            }
            _ => return Ok(()),
        };
        Err(fault.to_owned())
    }

    pub(crate) fn commands(&self) -> Result<[(&'static str, Vec<OsString>); 3]> {
        self.validate()?;
        let own = std::env::current_exe()
            .map_err(|error| format!("cannot find this Router's own program: {error}"))?;
        let words = |call: &str, words: &[String]| match &self.folder {
            Some(folder) => vec![own.clone().into(), LOCAL_SUBCOMMAND.into(), call.into(), folder.into()],
            None => words.iter().map(OsString::from).collect(),
        };
        Ok([("create", &self.create), ("list", &self.list), ("delete", &self.delete)]
            .map(|(call, it)| (call, words(call, it))))
    }
}
