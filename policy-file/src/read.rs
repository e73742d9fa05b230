//! From TOML to policies.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use steelwool_config_file::{ConfigError, is_slip, parse_table};
use steelwool_model::routing::{Policies, Profile, QueuePolicy, Rule, Settings};
use steelwool_model::{QueuePath, SubclusterName, UserName};

use crate::elastic::{self, ELASTIC};
use crate::entry::{Entry, Source, folded};
use crate::idle::{Place, idle_keys};
use crate::keys::{BURST_BUDGET, HOME_WEIGHTS, RESTART_AFTER, RULES, SETTINGS, SPLIT_WEIGHTS, setting_names};
use crate::{Loaded, Result};

/// In the order in which they are read, since the later ones name the sites and tags of the first.
const SECTIONS: [&str; 3] = ["subclusters", "distances", "queues"];
const MATCHERS: [&str; 3] = ["users", "types", "tags"];

/// `path` is the file that errors and warnings name.
pub fn parse(text: &str, path: &Path) -> Result<Loaded> {
    let table = parse_table(text, path)?;
    let sections = Source { path, text }.entries(table.get_ref());
    if let Some(stray) = sections.iter().find(|entry| !SECTIONS.contains(&entry.key)) {
        return Err(misplaced(stray).unwrap_or_else(|| stray.unknown(SECTIONS)));
    }
    let [subclusters, distances, queues] = SECTIONS.map(|name| sections.iter().find(|it| it.key == name));
    let within = |section: Option<&_>, form| section.map_or(Ok(Vec::new()), |it| Entry::table(it, form));

    let mut reader = Reader::default();
    for entry in within(subclusters, "a table for each, headed like [subclusters.east1]")? {
        let name: SubclusterName = entry.name(entry.key)?;
        reader.policies.subclusters.insert(name.clone(), profile(&name, &entry)?);
    }
    reader.trial.subclusters = reader.policies.subclusters.clone();
    for entry in within(distances, "a table, headed [distances]")? {
        reader.distances(&entry)?;
    }
    reader.places.extend(distances.map(|entry| (Place::Distances, entry.clone())));
    for entry in within(queues, "a table for each, headed like [queues.root]")? {
        if let Some(error) = misplaced(&entry).filter(|_| !is_child(&entry)) {
            return Err(error);
        }
        reader.queue(QueuePath::spelled(entry.key).map_err(|error| entry.error(error))?, &entry)?;
    }

    let Reader { policies, places, .. } = reader;
    let idle = idle_keys(&policies).into_iter();
    let mut warnings: Vec<_> = idle.filter_map(|(place, why)| Some(places.get(&place)?.error(why))).collect();
    warnings.sort_by_key(|warning| warning.line);
    Ok(Loaded { policies, warnings: warnings.iter().map(ToString::to_string).collect() })
}

fn misplaced(entry: &Entry<'_>) -> Option<ConfigError> {
    let is_of_a_queue = setting_names().chain([RULES]).any(|name| name == entry.key);
    is_of_a_queue
        .then(|| entry.error(format!("`{}` is a queue's key; put it under [queues.root]", entry.key)))
}

fn profile(name: &SubclusterName, entry: &Entry<'_>) -> Result<Profile> {
    let mut profile = Profile::default();
    for key in entry.table("a table, headed like [subclusters.east1]")? {
        match key.key {
            "site" => profile.site = key.text("a name in quotes")?.to_lowercase(),
            "tags" => profile.tags = key.set(folded)?,
            "cost" => profile.cost = key.whole()?,
            ELASTIC => profile.elastic = Some(elastic::read(&key)?),
            _ => return Err(key.unknown(["site", "tags", "cost", ELASTIC])),
        }
        let alone = Policies { subclusters: [(name.clone(), profile.clone())].into(), ..Policies::default() };
        alone.validate().map_err(|error| key.error(error))?;
    }
    Ok(profile)
}

/// A table in a queue's is a queue beneath it, unless it is meant as weights or as rules.
fn is_child(entry: &Entry<'_>) -> bool {
    let Some(keys) = entry.keys() else { return false };
    let is_weight = |key: &Entry<'_>| {
        (key.value.is_integer() || key.value.is_float())
            && !setting_names().any(|name| is_slip(key.key, name))
    };
    let has_weights = entry.is_inline && !keys.is_empty() && keys.iter().all(is_weight);
    let is_weights = [HOME_WEIGHTS, SPLIT_WEIGHTS].iter().any(|name| is_slip(entry.key, name));
    entry.key != RULES && !is_weights && !has_weights
}

#[derive(Default)]
struct Reader<'a> {
    policies: Policies,
    /// The subclusters and one more thing at a time, so that what the model refuses has a line.
    trial: Policies,
    places: BTreeMap<Place, Entry<'a>>,
}

impl<'a> Reader<'a> {
    fn distances(&mut self, from: &Entry<'a>) -> Result<()> {
        for to in from.table("a table of sites and distances, such as { west = 70 }")? {
            let (one, other, distance) = (from.key.to_lowercase(), to.key.to_lowercase(), to.whole()?);
            if one == other && distance == 0 {
                continue;
            } else if one == other {
                return Err(to.error(format!("the site {one:?} is at distance 0 from itself; remove this")));
            }
            let pair = if one < other { (one, other) } else { (other, one) };
            self.trial.distances = [(pair.clone(), distance)].into();
            self.trial.validate().map_err(|error| to.error(error))?;
            if let Some(earlier) = self.policies.distances.insert(pair.clone(), distance)
                && earlier != distance
            {
                let (one, other) = pair;
                return Err(to.error(format!(
                    "the distance between {one:?} and {other:?} is {distance} here and {earlier} above; keep one"
                )));
            }
        }
        Ok(())
    }

    fn queue(&mut self, path: QueuePath, entry: &Entry<'a>) -> Result<()> {
        let (children, own): (Vec<_>, Vec<_>) =
            entry.table("a table of policies, headed like [queues.etl]")?.into_iter().partition(is_child);
        // A table that only leads to others, as in [queues.root.etl], says nothing of its own queue.
        if children.is_empty() || !own.is_empty() {
            let policy = self.policy(&path, &own)?;
            if self.policies.queues.insert(path.clone(), policy).is_some() {
                return Err(
                    entry.error(format!("queue {path} has two tables, under two spellings; join them"))
                );
            }
        }
        for child in children {
            // Queue files nest in this way, so people will write it here too.
            let named = child.keys().filter(|_| child.key == "queues").unwrap_or_else(|| vec![child]);
            for child in named {
                self.queue(child.name(&format!("{path}.{}", child.key))?, &child)?;
            }
        }
        Ok(())
    }

    fn policy(&mut self, path: &QueuePath, keys: &[Entry<'a>]) -> Result<QueuePolicy> {
        let mut policy = QueuePolicy::default();
        for key in keys {
            if key.key == RULES {
                let rules =
                    key.items("a list; head each rule with double brackets, as in [[queues.root.rules]]")?;
                let rules = rules.iter().enumerate().map(|(index, rule)| self.rule(path, index, rule));
                policy.rules = rules.collect::<Result<_>>()?;
            } else if MATCHERS.contains(&key.key) {
                let or = if key.key == "tags" { ", or confine the queue with `subcluster-tags`" } else { "" };
                let message =
                    format!("`{}` is a rule's key; put it under [[queues.NAME.rules]]{or}", key.key);
                return Err(key.error(message));
            } else {
                self.setting(path, None, &mut policy.settings, key)?;
            }
        }
        Ok(policy)
    }

    fn rule(&mut self, path: &QueuePath, index: usize, entry: &Entry<'a>) -> Result<Rule> {
        let mut rule = Rule::default();
        for key in entry.table("a list of tables, each headed like [[queues.root.rules]]")? {
            match key.key {
                "users" => rule.users = key.filter(|it, text| Ok(it.name::<UserName>(text)?.to_string()))?,
                "types" => rule.kinds = key.filter(|_, text| Ok(text.to_owned()))?,
                "tags" => rule.tags = key.filter(folded)?,
                RESTART_AFTER | BURST_BUDGET => {
                    return Err(
                        key.error(format!("a rule cannot have `{}`; move it up to the queue", key.key))
                    );
                }
                _ => self.setting(path, Some(index), &mut rule.settings, &key)?,
            }
        }
        if [&rule.users, &rule.kinds, &rule.tags].into_iter().all(BTreeSet::is_empty) {
            return Err(entry.error(
                "this rule matches every application; give it `users`, `types` or `tags`, or move its keys to the queue",
            ));
        }
        self.places.insert(Place::Rule(path.clone(), index), entry.clone());
        Ok(rule)
    }

    fn setting(
        &mut self,
        path: &QueuePath,
        rule: Option<usize>,
        settings: &mut Settings,
        entry: &Entry<'a>,
    ) -> Result<()> {
        let others = if rule.is_some() { &MATCHERS[..] } else { &[RULES] };
        let key = SETTINGS.iter().find(|key| key.name == entry.key);
        let key = key.ok_or_else(|| entry.unknown(setting_names().chain(others.iter().copied())))?;
        (key.read)(settings, entry)?;
        let alone = QueuePolicy { settings: settings.clone(), rules: Vec::new() };
        self.trial.queues = [(path.clone(), alone)].into();
        self.trial.validate().map_err(|error| entry.error(error))?;
        self.places.insert(Place::Key(path.clone(), rule, key.name), entry.clone());
        Ok(())
    }
}
