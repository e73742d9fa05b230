//! `yarn node`.

use steelwool_model::{Label, NodeId, NodeReport, NodeState, Timestamp};

use super::options::{Options, Syntax, Takes};
use super::{Context, java, print, refuse};
use crate::failure::Result;

const SYNTAX: Syntax = Syntax {
    command: "node",
    options: &[
        ("list", Takes::Nothing, "List the running nodes of all subclusters"),
        ("all", Takes::Nothing, "With -list: nodes in any state"),
        ("states", Takes::Many("State"), "With -list: nodes in these states"),
        ("showDetails", Takes::Nothing, "With -list: their resources too"),
        ("status", Takes::One("Node ID"), "Show a node"),
    ],
    unsupported: &[],
};

const STATES: [&str; 8] =
    ["NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONED", "LOST", "REBOOTED", "DECOMMISSIONING", "SHUTDOWN"];
const WIDTHS: [usize; 4] = [16, 15, 17, 28];

pub(super) async fn execute(context: &Context, words: &[String]) -> Result {
    // This one option may be in any case.
    let lower =
        |word: &String| if word.eq_ignore_ascii_case("-all") { "-all".to_owned() } else { word.clone() };
    let options = SYNTAX.parse(&words.iter().map(lower).collect::<Vec<_>>())?;
    if let Some(text) = options.value("status") {
        options.only(&["status"])?;
        let id: NodeId = text.parse()?;
        let nodes = context.connect().await?.gather_nodes().await?;
        if let Some(node) = nodes.found.iter().find(|node| node.info.id == id) {
            return print(&status(node));
        }
        nodes.rule_out(format_args!("node {id}"))?;
        print(&format!("Could not find the node report for node id : {text}\n"))
    } else if options.has("list") {
        let states = wanted_states(&options)?;
        let mut nodes = context.connect().await?.nodes().await?;
        nodes.retain(|node| states.is_empty() || states.contains(&state(node)));
        print(&list(&nodes, options.has("showDetails")))
    } else {
        options.help()
    }
}

/// None stands for all.
fn wanted_states(options: &Options) -> Result<Vec<&'static str>> {
    if options.has("all") {
        return Ok(Vec::new());
    }
    if !options.has("states") {
        return Ok(vec!["RUNNING"]);
    }
    let known = |name: &str| match STATES.into_iter().find(|state| state.eq_ignore_ascii_case(name)) {
        Some(state) => Ok(state),
        None => refuse(&format!(
            "The node state {name} is invalid.\nThe valid node state can be one of the following: {}.\n",
            STATES.join(",")
        )),
    };
    options.values("states").map(known).collect()
}

/// To Hadoop a silent node is running until it expires.
fn state(node: &NodeReport) -> &'static str {
    match node.state {
        NodeState::Silent => "RUNNING",
        state => state.as_str(),
    }
}

fn label(node: &NodeReport) -> &str {
    node.info.label.as_ref().map_or("", Label::as_str)
}

fn list(nodes: &[NodeReport], with_details: bool) -> String {
    let mut text = format!("Total Nodes:{}\n", nodes.len());
    text +=
        &java::row(WIDTHS, ["Node-Id", "Node-State", "Node-Http-Address", "Number-of-Running-Containers"]);
    for node in nodes {
        let containers = node.containers.to_string();
        text += &java::row(WIDTHS, [node.info.id.as_str(), state(node), &node.info.web_address, &containers]);
        if with_details {
            text += "Detailed Node Information :\n";
            text += &java::fields(&[
                ("Configured Resources", &java::resources(&node.info.capacity)),
                ("Allocated Resources", &java::resources(&node.used)),
                ("Resource Utilization by Node", &""),
                ("Resource Utilization by Containers", &""),
                ("Node-Labels", &label(node)),
            ]);
        }
    }
    text
}

fn status(node: &NodeReport) -> String {
    let (used, capacity) = (&node.used, &node.info.capacity);
    let fields = java::fields(&[
        ("Node-Id", &node.info.id),
        ("Rack", &node.info.rack),
        ("Node-State", &state(node)),
        ("Node-Http-Address", &node.info.web_address),
        ("Last-Health-Update", &health_date(node.last_heard.unwrap_or_default())),
        ("Health-Report", &node.health_report()),
        ("Containers", &node.containers),
        ("Memory-Used", &format!("{}MB", used.memory_mib)),
        ("Memory-Capacity", &format!("{}MB", capacity.memory_mib)),
        ("CPU-Used", &format!("{} vcores", used.vcores)),
        ("CPU-Capacity", &format!("{} vcores", capacity.vcores)),
        ("Node-Labels", &label(node)),
        ("Node Attributes", &""),
        ("Resource Utilization by Node", &""),
        ("Resource Utilization by Containers", &""),
    ]);
    format!("Node Report : \n{fields}\n")
}

/// Java's `E dd/MMM/yy hh:mm:ss:SSzz`, as for a zone that has no name.
fn health_date(time: Timestamp) -> String {
    let time = java::local(time);
    let zone = if time.offset().local_minus_utc() == 0 { "UTC" } else { "GMT%:z" };
    format!(
        "{}:{:02}{}",
        time.format("%a %d/%b/%y %I:%M:%S"),
        time.timestamp_subsec_millis(),
        time.format(zone)
    )
}
