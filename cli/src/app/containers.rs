//! An application's live containers, with what they use beside what they asked for.

use std::collections::BTreeMap;
use std::time::Duration;

use steelwool_client::Client;
use steelwool_model::units::{format_duration, format_memory};
use steelwool_model::{
    ApplicationId, ApplicationReport, ContainerReport, Measurement, Measurements, NodeId, Resources, abridge,
};

use crate::failure::Result;
use crate::output::{ago, counted, printable, span, table};

/// Longer than a Router waits for nodes.
const PATIENCE: Duration = Duration::from_secs(8);
const MAX_NODE_LIST: usize = 400;

#[derive(Default)]
pub(crate) struct Containers {
    pub(crate) each: Vec<(ContainerReport, Option<Measurement>)>,
    pub(crate) unanswered: Vec<NodeId>,
    /// Why no node was heard from.
    pub(crate) failure: Option<String>,
}

/// Of measured containers only, so that what is used and what was asked for can be compared.
#[derive(Default)]
pub(crate) struct Total {
    pub(crate) containers: u64,
    pub(crate) asked: Resources,
    pub(crate) memory_bytes: u64,
    pub(crate) peak_memory_bytes: u64,
    pub(crate) millicores: u64,
    pub(crate) cpu_time: Duration,
}

impl Containers {
    pub(super) async fn fetch(client: &Client, report: &ApplicationReport) -> Result<Self> {
        let Some(number) = report.attempt else { return Ok(Self::default()) };
        let listed = client.gather_containers(report.id.attempt(number)).await?;
        if let Some(gap) = listed.gap() {
            crate::output::say(&format!("warning: {gap}; the containers there are left out"));
        }
        let reports = listed.found;
        let measured =
            if reports.is_empty() { Ok(Measurements::default()) } else { measure(client, report.id).await };
        Ok(Self::join(reports, measured))
    }

    fn join(reports: Vec<ContainerReport>, measured: Result<Measurements, String>) -> Self {
        let failure = measured.as_ref().err().cloned();
        let Measurements { containers, unanswered } = measured.unwrap_or_default();
        let mut by_id: BTreeMap<_, _> = containers.into_iter().map(|one| (one.container, one)).collect();
        let pair = |report: ContainerReport| {
            let measurement = by_id.remove(&report.id);
            (report, measurement)
        };
        Self { each: reports.into_iter().map(pair).collect(), unanswered, failure }
    }

    pub(crate) fn total(&self) -> Total {
        let mut total = Total::default();
        for (report, used) in self.each.iter().filter_map(|(report, used)| Some((report, used.as_ref()?))) {
            total.add(&report.size, used);
        }
        total
    }

    pub(super) fn render(&self) -> String {
        let mut rows: Vec<_> = self.each.iter().map(|(report, used)| row(report, used.as_ref())).collect();
        let total = self.total();
        if total.containers > 1 {
            let [memory, peak, cpu, cpu_time] = total.cells();
            let name = format!("Total of {} measured", total.containers);
            rows.push([
                name,
                String::new(),
                String::new(),
                String::new(),
                memory,
                peak,
                cpu,
                cpu_time,
                String::new(),
            ]);
        }
        let other = if rows.iter().all(|[.., other]| other.is_empty()) { "" } else { "OTHER" };
        let heading =
            ["CONTAINER", "SUBCLUSTER", "NODE", "GRANTED", "MEMORY", "PEAK", "CORES", "CPU TIME", other];
        let table = table(heading, rows);
        let gap = self.gap().map(|why| printable(&why));
        table.lines().map(str::trim_end).chain(gap.as_deref()).flat_map(|line| [line, "\n"]).collect()
    }

    fn gap(&self) -> Option<String> {
        if let Some(failure) = &self.failure {
            return Some(format!("Nothing was measured: {failure}"));
        }
        let names: Vec<_> = self.unanswered.iter().map(NodeId::as_str).collect();
        let (count, list) = (counted(names.len() as u64, "node"), abridge(&names.join(", "), MAX_NODE_LIST));
        (!names.is_empty()).then(|| format!("{count} did not answer, so some use is not known: {list}"))
    }
}

/// The rest of the status is worth showing without it, so it is tried only once, and not for long.
async fn measure(client: &Client, id: ApplicationId) -> Result<Measurements, String> {
    let client = client.clone().with_patience(Duration::ZERO);
    match tokio::time::timeout(PATIENCE, client.measure(id)).await {
        Ok(answer) => answer.map_err(|error| error.to_string()),
        Err(_) => Err(format!("the Router gave no answer within {}", format_duration(PATIENCE))),
    }
}

impl Total {
    fn add(&mut self, asked: &Resources, used: &Measurement) {
        self.containers += 1;
        self.asked = &self.asked + asked;
        self.memory_bytes = self.memory_bytes.saturating_add(used.memory_bytes);
        self.peak_memory_bytes = self.peak_memory_bytes.saturating_add(used.peak_memory_bytes);
        self.millicores += u64::from(used.millicores);
        self.cpu_time = self.cpu_time.saturating_add(used.cpu_time);
    }

    fn cells(&self) -> [String; 4] {
        let memory = |bytes: u64| format_memory(bytes.div_ceil(1 << 20));
        [
            format!("{} of {}", memory(self.memory_bytes), format_memory(self.asked.memory_mib)),
            memory(self.peak_memory_bytes),
            format!("{:.2} of {}", self.millicores as f64 / 1000.0, self.asked.vcores),
            span(self.cpu_time),
        ]
    }
}

fn row(report: &ContainerReport, used: Option<&Measurement>) -> [String; 9] {
    let size = &report.size;
    let [memory, peak, cpu, cpu_time] = match used {
        Some(used) => {
            let mut alone = Total::default();
            alone.add(size, used);
            alone.cells()
        }
        None => [
            format!("- of {}", format_memory(size.memory_mib)),
            "-".into(),
            format!("- of {}", size.vcores),
            "-".into(),
        ],
    };
    let gpus =
        used.filter(|used| !used.gpus.is_empty()).map(|used| format!("on GPU {}", used.gpus.join(",")));
    let other: Vec<_> = size.others().map(|(name, _)| size.describe(name)).chain(gpus).collect();
    [
        report.id.to_string(),
        report.subcluster.to_string(),
        report.node.to_string(),
        ago(report.granted_at),
        memory,
        peak,
        cpu,
        cpu_time,
        other.join(", "),
    ]
}

#[cfg(test)]
mod tests {
    use steelwool_model::{ResourceName, Timestamp};

    use super::*;

    fn report(number: u32, size: Resources) -> ContainerReport {
        ContainerReport {
            id: format!("container_1_0001_01_{number}").parse().unwrap(),
            subcluster: "sc1".parse().unwrap(),
            node: format!("host:{number}").parse().unwrap(),
            node_web_address: String::new(),
            size,
            priority: 0,
            granted_at: Timestamp(1),
        }
    }

    fn used(report: &ContainerReport, gpus: &[&str]) -> Measurement {
        Measurement {
            container: report.id,
            at: Timestamp(2),
            memory_bytes: 100 << 20,
            peak_memory_bytes: 300 << 20,
            millicores: 750,
            cpu_time: Duration::from_secs(45),
            tasks: 3,
            gpus: gpus.iter().map(|gpu| (*gpu).to_owned()).collect(),
        }
    }

    /// Each line's words, from the figures on.
    fn figures(containers: &Containers) -> Vec<String> {
        let line = |line: &str| {
            let rest = line.split_once(" ago ").map_or(line, |(_, rest)| rest);
            rest.split_whitespace().collect::<Vec<_>>().join(" ")
        };
        containers.render().lines().skip(1).map(line).collect()
    }

    #[test]
    fn totals_leave_out_what_was_not_measured() {
        let (size, gpu) = (Resources::new(512, 1), ResourceName::from_short("gpu").unwrap());
        let with_gpus = Resources::new(1536, 2).with(&gpu, 2);
        let reports = vec![report(1, size.clone()), report(2, with_gpus.clone()), report(3, size)];
        let containers = vec![used(&reports[0], &[]), used(&reports[1], &["1", "3"])];
        let measured = Measurements { containers, unanswered: vec![reports[2].node.clone()] };
        assert_eq!(
            figures(&Containers::join(reports, Ok(measured))),
            [
                "100 MiB of 512 MiB 300 MiB 0.75 of 1 45s",
                &format!(
                    "100 MiB of 1536 MiB 300 MiB 0.75 of 2 45s {}, on GPU 1,3",
                    with_gpus.describe(&gpu)
                ),
                "- of 512 MiB - - of 1 -",
                "Total of 2 measured 200 MiB of 2 GiB 600 MiB 1.50 of 3 1m30s",
                "1 node did not answer, so some use is not known: host:3",
            ]
        );
    }

    #[test]
    fn a_failed_call_leaves_the_sizes() {
        let containers =
            Containers::join(vec![report(1, Resources::new(512, 1))], Err("it is\x1b down".into()));
        assert_eq!(
            figures(&containers),
            ["- of 512 MiB - - of 1 -", "Nothing was measured: it is\\u{1b} down"]
        );
    }
}
