//! Reading many applications at once. No query here touches a submission.

use std::collections::{BTreeMap, BTreeSet};

use steelwool_model::{
    ApplicationFilter, ApplicationId, ApplicationReport, ApplicationState, Error, Result, SubclusterNumber,
    Usage,
};

use crate::Store;
use crate::applications::{REPORT_COLUMNS, USAGE, read_report};
use crate::database::Statement;

/// Both of these keep a statement well within either database's limit on parameters.
const MAX_FILTER_VALUES: usize = 1000;
const IDS_PER_QUERY: usize = 256;

/// With more values than this, one walk through the history is cheaper than one for each.
const MAX_WALKS: usize = 32;

const TAGGED: &str = "application_tags t CROSS JOIN applications a
                      WHERE a.id_timestamp = t.id_timestamp AND a.id_number = t.id_number AND";
const SECONDARIES: &str = "presences p ON p.id_timestamp = a.id_timestamp AND p.id_number = a.id_number
                           AND p.generation = a.generation AND p.secondary_usage IS NOT NULL";

#[derive(Clone, Debug, PartialEq)]
pub struct Listed {
    /// The last one known. Its usage includes that of `secondaries`.
    pub report: ApplicationReport,
    pub home: SubclusterNumber,
    /// What it used in each secondary where it has ended.
    pub secondaries: BTreeMap<SubclusterNumber, Usage>,
}

/// All the applications in the store, at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// How many have ended in each state.
    pub ended: BTreeMap<ApplicationState, u64>,
    /// The others, each with its last known state.
    pub live: Vec<(ApplicationId, ApplicationState)>,
}

impl Store {
    /// The applications whose last known reports match, newest first.
    ///
    /// The store knows an application that is running only as `ACCEPTED`.
    pub async fn list(&self, filter: &ApplicationFilter) -> Result<Vec<Listed>> {
        let mut select = Statement::new("");
        push_page(filter, &mut select)?;

        // An application has one row for each of its secondaries, and they are adjacent.
        let mut all: Vec<Listed> = Vec::new();
        for row in self.database.read(&select).await? {
            if all.last().map(|last| last.report.id) != Some(row.id()?) {
                let home = SubclusterNumber(row.number("home")?);
                all.push(Listed { report: read_report(&row)?, home, secondaries: BTreeMap::new() });
            }
            if let (Some(listed), Some(usage)) =
                (all.last_mut(), row.optional_record("secondary_usage", USAGE)?)
            {
                listed.report.usage += &usage;
                listed.secondaries.insert(SubclusterNumber(row.number("subcluster")?), usage);
            }
        }
        Ok(all)
    }

    /// Reads no report. It is one statement, so an application that ends meanwhile still counts once.
    pub async fn census(&self) -> Result<Census> {
        let (ended, live): (Vec<ApplicationState>, Vec<_>) =
            ApplicationState::ALL.iter().partition(|state| state.has_ended());
        let mut select = Statement::new("");
        let [ended, live] =
            [ended, live].map(|states| select.parameters(states.into_iter().map(ApplicationState::as_str)));
        select.push(&format!(
            "SELECT state, id_timestamp, id_number, 1 AS total FROM applications WHERE state IN ({live})
             UNION ALL
             SELECT state, 0, 0, count(*) FROM applications WHERE state IN ({ended}) GROUP BY state"
        ));
        let mut census = Census::default();
        for row in self.database.read(&select).await? {
            let state: ApplicationState = row.parse("state")?;
            if state.has_ended() {
                census.ended.insert(state, row.number("total")?);
            } else {
                census.live.push((row.id()?, state));
            }
        }
        Ok(census)
    }

    /// [`Listed::secondaries`] for each of these applications. One that has none is left out.
    pub async fn secondary_usage(
        &self,
        ids: &[ApplicationId],
    ) -> Result<BTreeMap<ApplicationId, BTreeMap<SubclusterNumber, Usage>>> {
        let distinct = Vec::from_iter(BTreeSet::from_iter(ids));
        let mut usage = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ids in distinct.chunks(IDS_PER_QUERY) {
            let mut select = Statement::new("");
            let pairs: Vec<_> = ids.iter().map(|id| select.id_parameters(**id)).collect();
            select.push(&format!(
                "WITH wanted (id_timestamp, id_number) AS (VALUES {})
                 SELECT a.id_timestamp, a.id_number, p.subcluster, p.secondary_usage FROM wanted w
                 JOIN applications a ON a.id_timestamp = w.id_timestamp AND a.id_number = w.id_number
                 JOIN {SECONDARIES}",
                pairs.join(", ")
            ));
            for row in self.database.read(&select).await? {
                let subcluster = SubclusterNumber(row.number("subcluster")?);
                usage.entry(row.id()?).or_default().insert(subcluster, row.record("secondary_usage", USAGE)?);
            }
        }
        Ok(usage)
    }
}

/// The part of a filter whose index is walked.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lead {
    Tag,
    User,
    Queue,
    Kind,
}

/// The likeliest to be rare comes first. Gives its column, and the values wanted there.
fn lead(filter: &ApplicationFilter) -> Option<(Lead, &'static str, BTreeSet<String>)> {
    let lower = |texts: &BTreeSet<String>| texts.iter().map(|text| text.to_lowercase()).collect();
    // The leaves beneath a parent have any names.
    let has_parent = filter.queues.iter().any(|name| name.ends_with('.'));
    // However a queue is spelled, the spelling ends in its short name, so one index serves them all.
    let ends = filter.queues.iter().filter_map(|name| name.rsplit('.').next());
    let ends = ends.filter(|_| !has_parent).map(str::to_owned).collect();
    let leads: [(_, _, BTreeSet<String>); 4] = [
        (Lead::Tag, "t.tag", lower(&filter.tags)),
        (Lead::User, "user_name", filter.users.clone()),
        (Lead::Queue, "queue_name", ends),
        (Lead::Kind, "kind", lower(&filter.kinds)),
    ];
    leads.into_iter().find(|(.., values)| (1..=MAX_WALKS).contains(&values.len()))
}

fn newest_first(table: &str) -> String {
    format!("ORDER BY {table}.submitted_at DESC, {table}.id_timestamp DESC, {table}.id_number DESC")
}

/// Writes the query for a list.
///
/// An index is in order only within one value, so each value gets a walk of its own, which stops at the limit.
pub(crate) fn push_page(filter: &ApplicationFilter, select: &mut Statement) -> Result<()> {
    let (lead, starts) = match lead(filter) {
        Some((lead, column, values)) => {
            let start = |value: String| format!("{column} = {}", select.parameter(value));
            (Some(lead), values.into_iter().map(start).collect())
        }
        None => (None, vec!["TRUE".to_owned()]),
    };
    // SQLite keeps the order of a CROSS JOIN.
    let (walked, tables) = match lead {
        Some(Lead::Tag) => ("t", TAGGED),
        _ => ("a", "applications a WHERE"),
    };
    let conditions = conditions(filter, lead, walked, select)?;
    let limit = select.parameter(filter.limit.unwrap_or(usize::MAX));
    let (walk_order, order) = (newest_first(walked), newest_first("a"));
    let walk = |start: &String| {
        format!(
            "SELECT a.id_timestamp, a.id_number, home, generation, a.submitted_at, {REPORT_COLUMNS}
             FROM {tables} {start} AND {conditions} {walk_order} LIMIT {limit}"
        )
    };
    let page = match &starts[..] {
        [only] => walk(only),
        several => {
            let walks: Vec<_> =
                several.iter().map(|start| format!("SELECT * FROM ({}) w", walk(start))).collect();
            // Only tags can lead to one application twice.
            let union = walks.join(if lead == Some(Lead::Tag) { " UNION " } else { " UNION ALL " });
            format!("SELECT * FROM ({union}) a {order} LIMIT {limit}")
        }
    };
    select.push(&format!(
        "SELECT a.*, p.subcluster, p.secondary_usage FROM ({page}) a LEFT JOIN {SECONDARIES} {order}"
    ));
    Ok(())
}

/// [`ApplicationFilter::matches`] in SQL, less what the walk of `lead` over the table `walked` sees to.
fn conditions(
    filter: &ApplicationFilter,
    lead: Option<Lead>,
    walked: &str,
    select: &mut Statement,
) -> Result<String> {
    let ApplicationFilter {
        states,
        users,
        queues,
        kinds,
        tags,
        final_statuses,
        name,
        submitted,
        finished,
        after,
        ..
    } = filter;
    let values = users.len() + queues.len() + kinds.len() + tags.len();
    if values > MAX_FILTER_VALUES {
        return Err(Error::invalid(format!(
            "the filter has {values} values; use at most {MAX_FILTER_VALUES}"
        )));
    }
    let mut all = vec!["TRUE".to_owned()];
    if !states.is_empty() {
        all.push(format!("state IN ({})", select.parameters(states.iter().map(|state| state.as_str()))));
    }
    if !users.is_empty() && lead != Some(Lead::User) {
        all.push(format!("user_name IN ({})", select.parameters(users.iter().map(String::as_str))));
    }
    if !queues.is_empty() {
        let names = select.parameters(queues.iter().map(String::as_str));
        let paths = select.parameters(queues.iter().map(|name| format!("root.{name}")));
        let named = format!("queue_name IN ({names}) OR queue IN ({names}, {paths})");
        // A CASE is flat, where a long chain of ORs would pass SQLite's limit on depth. It also keeps
        // PostgreSQL from counting this test on top of the walk's, expecting few rows, and sorting them all.
        let beneath: String = (queues.iter().filter(|name| name.ends_with('.')))
            .map(|prefix| {
                let (length, prefix) = (prefix.chars().count(), select.parameter(prefix.as_str()));
                format!(" WHEN substr(queue, 1, {length}) = {prefix} THEN TRUE")
            })
            .collect();
        all.push(format!("CASE WHEN {named} THEN TRUE{beneath} ELSE FALSE END"));
    }
    if !kinds.is_empty() && lead != Some(Lead::Kind) {
        all.push(format!("kind IN ({})", select.parameters(kinds.iter().map(|kind| kind.to_lowercase()))));
    }
    if !tags.is_empty() && lead != Some(Lead::Tag) {
        let tags = select.parameters(tags.iter().map(|tag| tag.to_lowercase()));
        all.push(format!(
            "(a.id_timestamp, a.id_number) IN (SELECT id_timestamp, id_number FROM application_tags WHERE tag IN ({tags}))"
        ));
    }
    if !final_statuses.is_empty() {
        let statuses = select.parameters(final_statuses.iter().map(|status| status.as_str()));
        all.push(format!("final_status IN ({statuses})"));
    }
    if let Some(name) = name {
        all.push(format!("name = {}", select.parameter(name.as_str())));
    }
    if let Some((at, id)) = *after {
        let (at, timestamp) = (select.parameter(at), select.parameter(id.timestamp.cast_signed()));
        let position = format!("({walked}.submitted_at, {walked}.id_timestamp, {walked}.id_number)");
        all.push(format!("{position} < ({at}, {timestamp}, {})", select.parameter(id.number)));
    }
    for (column, range) in [(&*format!("{walked}.submitted_at"), submitted), ("finished_at", finished)] {
        if let Some(range) = range {
            let (first, last) = (select.parameter(*range.start()), select.parameter(*range.end()));
            all.push(format!("{column} BETWEEN {first} AND {last}"));
        }
    }
    Ok(all.join(" AND "))
}
