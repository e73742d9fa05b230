//! `yarn top`: Hadoop's options for `steelwool top`.

use super::Context;
use super::options::{Options, Syntax, Takes};
use crate::failure::{Failure, Result};
use crate::top::{self, Arguments, Order};

const SYNTAX: Syntax = Syntax {
    command: "top",
    options: &[
        ("queues", Takes::Many("QUEUE"), "Only the applications in these queues"),
        ("users", Takes::Many("USER"), "Only the applications of these users"),
        ("types", Takes::Many("TYPE"), "Only the applications of these types"),
        ("delay", Takes::One("SECONDS"), "The time between refreshes, 3 by default"),
        ("rows", Takes::One("N"), "Use at most so many lines"),
        ("cols", Takes::One("N"), "Use at most so many columns"),
    ],
    unsupported: &[],
};

pub(super) async fn execute(context: &Context, words: &[String]) -> Result {
    let options = SYNTAX.parse(words)?;
    if options.has("help") {
        return options.help();
    }
    let values = |name| options.values(name).map(str::to_owned).collect();
    let arguments = Arguments {
        interval: std::time::Duration::from_secs(positive(&options, "delay")?.unwrap_or(3).into()),
        user: values("users"),
        queue: values("queues"),
        kind: values("types"),
        sort: Order::default(),
        rows: positive(&options, "rows")?,
        columns: positive(&options, "cols")?,
        once: false,
        json: false,
    };
    top::top(context.client_routers()?, arguments).await
}

fn positive(options: &Options, name: &str) -> Result<Option<u16>> {
    let parse = |text: &str| {
        let number = text.parse().ok().filter(|number| *number > 0);
        number.ok_or_else(|| {
            Failure::failed(format!("-{name} {text} is not a number from 1 to 65535; correct it"))
        })
    };
    options.value(name).map(parse).transpose()
}
