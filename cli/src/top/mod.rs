//! `steelwool top`: the federation in the terminal.

mod frame;
mod json;
mod keys;
mod line;
mod live;
mod sections;
mod snapshot;
mod table;
mod terminal;
mod view;

#[cfg(test)]
mod tests;

use std::time::Duration;

use steelwool_model::ApplicationFilter;
use steelwool_model::units::parse_duration;

use self::snapshot::Source;
pub(crate) use self::view::Order;
use self::view::View;
use crate::failure::Result;
use crate::output;
use crate::target::Routers;

/// Each refresh asks every leader for all of its applications.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The time between refreshes
    #[arg(long, default_value = "2s", value_name = "TIME", value_parser = parse_interval)]
    pub(crate) interval: Duration,
    /// Only the applications of these users
    #[arg(long, value_delimiter = ',')]
    pub(crate) user: Vec<String>,
    /// Only the applications in these queues
    #[arg(long, value_delimiter = ',')]
    pub(crate) queue: Vec<String>,
    /// Only the applications of these types
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    pub(crate) kind: Vec<String>,
    /// What to sort applications by, largest first
    #[arg(long, value_enum, default_value_t)]
    pub(crate) sort: Order,
    /// Use at most so many lines
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) rows: Option<u16>,
    /// Use at most so many columns
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub(crate) columns: Option<u16>,
    /// Print one plain frame, as it does when it is not on a terminal
    #[arg(long)]
    pub(crate) once: bool,
    /// Print one snapshot as JSON
    #[arg(long)]
    pub(crate) json: bool,
}

fn parse_interval(text: &str) -> Result<Duration, String> {
    match parse_duration(text).map_err(|error| error.to_string())? {
        interval if interval < SHORTEST_INTERVAL => Err("that is too short; give 100ms or more".to_owned()),
        interval => Ok(interval),
    }
}

pub(crate) async fn top(routers: Routers, arguments: Arguments) -> Result {
    let mut filter = ApplicationFilter::default();
    filter.users.extend(arguments.user.iter().cloned());
    filter.queues.extend(arguments.queue.iter().cloned());
    filter.kinds.extend(arguments.kind.iter().cloned());
    let scope = [("user", &arguments.user), ("queue", &arguments.queue), ("type", &arguments.kind)];
    let scope = scope.iter().filter(|(_, values)| !values.is_empty());
    let scope = scope.map(|(name, values)| format!("{name} {}", values.join(","))).collect();

    let source = Source::connect(routers, filter).await?;
    let view = View::new(source.snapshot().await?, arguments.sort, scope);
    let most = frame::Size {
        rows: arguments.rows.map_or(usize::MAX, usize::from),
        columns: arguments.columns.map_or(usize::MAX, usize::from),
    };
    if arguments.json {
        output::print_json(&json::Top::new(&view))
    } else if arguments.once || !terminal::is_interactive() {
        output::print(&frame::plain(&view, most))
    } else {
        live::show(&source, view, arguments.interval, most).await
    }
}
