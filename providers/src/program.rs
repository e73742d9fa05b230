//! Running one of a provider's programs, within a time and a size.

use std::ffi::OsString;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use steelwool_model::abridge;
use steelwool_model::units::format_duration;
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::Result;

/// Room for the list of a fleet of the largest size.
const MOST_OUTPUT: u64 = 16 << 20;

pub(crate) struct Program {
    call: &'static str,
    words: Vec<OsString>,
    owner: String,
    timeout: Duration,
}

/// Kills a program with its children, unless it has ended in good order.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        self.0.inspect(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}

async fn read(pipe: Option<impl AsyncRead + Unpin>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if let Some(pipe) = pipe
        && pipe.take(MOST_OUTPUT + 1).read_to_end(&mut bytes).await? as u64 > MOST_OUTPUT
    {
        return Err(io::Error::other(format!("it printed over {} MiB", MOST_OUTPUT >> 20)));
    }
    Ok(bytes)
}

fn one_line(bytes: &[u8]) -> String {
    abridge(String::from_utf8_lossy(bytes).trim(), 300).replace(char::is_control, " ")
}

impl Program {
    pub(crate) fn new(call: &'static str, words: Vec<OsString>, owner: &str, timeout: Duration) -> Self {
        Self { call, words, owner: owner.to_owned(), timeout }
    }

    pub(crate) async fn answer<T: DeserializeOwned>(&self, variables: &[(&str, &str)]) -> Result<T> {
        let output = self.run(variables).await?;
        serde_json::from_slice(&output).map_err(|error| {
            let (call, error) = (self.call, one_line(error.to_string().as_bytes()));
            format!(
                "`{call}` printed {:?}, which is not the JSON that is expected: {error}",
                one_line(&output)
            )
        })
    }

    pub(crate) async fn run(&self, variables: &[(&str, &str)]) -> Result<Vec<u8>> {
        let (call, Some((program, arguments))) = (self.call, self.words.split_first()) else {
            return Err(format!("`{}` names no program", self.call));
        };
        let mut command = Command::new(program);
        command.args(arguments).env("STEELWOOL_OWNER", &self.owner).envs(variables.iter().copied());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut child = command
            .spawn()
            .map_err(|error| format!("cannot run `{call}`, {}: {error}", program.display()))?;
        let mut group = Group(child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)));
        let (stdout, stderr) = (read(child.stdout.take()), read(child.stderr.take()));
        // It is reaped last, so that its id is still its own if its group has to be killed.
        let ended = async { io::Result::Ok((tokio::try_join!(stdout, stderr)?, child.wait().await?)) };
        let late =
            |_| format!("`{call}` has not ended within {}, and was killed", format_duration(self.timeout));
        let ended = tokio::time::timeout(self.timeout, ended).await.map_err(late)?;
        let ((stdout, stderr), status) = ended.map_err(|error| format!("`{call}` failed: {error}"))?;
        group.0 = None;
        if status.success() {
            Ok(stdout)
        } else {
            Err(format!("`{call}` failed with {status}: {}", one_line(&stderr)))
        }
    }
}
