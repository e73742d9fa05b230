//! An elastic subcluster's table, read and written.

use std::time::Duration;

use steelwool_model::bursting::{Elastic, Money, Shape};
use steelwool_model::units::{format_duration, parse_duration, parse_memory};
use steelwool_model::{ResourceName, Resources, SubclusterName};

use crate::Result;
use crate::entry::Entry;
use crate::write::{Section, amount, inline_table, key, present, quoted};

pub(crate) const ELASTIC: &str = "elastic";
const KEYS: [&str; 11] = [
    "provider",
    "max-nodes",
    "shapes",
    "grow-after",
    "idle-after",
    "boot-timeout",
    "wind-down",
    "max-growth",
    "max-shrinkage",
    "max-price",
    "budget",
];
const SHAPE_KEYS: [&str; 7] = ["name", "memory", "vcores", "price", "resources", "label", "spot"];

pub(crate) fn read(entry: &Entry<'_>) -> Result<Elastic> {
    let (keys, mut it) =
        (entry.table("a table, headed like [subclusters.cloud.elastic]")?, Elastic::new("", Vec::new(), 0));
    for key in &keys {
        match key.key {
            "provider" => key.text("a name in quotes")?.clone_into(&mut it.provider),
            "max-nodes" => it.max_nodes = key.whole()?,
            "shapes" => {
                let form = "a list; head each shape with double brackets, as in [[subclusters.cloud.elastic.shapes]]";
                it.shapes = key.items(form)?.iter().map(shape).collect::<Result<_>>()?;
            }
            "grow-after" => it.grow_after = time(key)?,
            "idle-after" => it.idle_after = time(key)?,
            "boot-timeout" => it.boot_timeout = time(key)?,
            "wind-down" => it.wind_down = time(key)?,
            "max-growth" => it.max_growth = key.whole()?,
            "max-shrinkage" => it.max_shrinkage = key.whole()?,
            "max-price" => it.max_price = Some(key.money()?),
            "budget" => it.budget = Some(key.money()?),
            _ => return Err(key.unknown(KEYS)),
        }
    }
    require(entry, &keys, &KEYS[..3], "an elastic subcluster").map(|()| it)
}

fn shape(entry: &Entry<'_>) -> Result<Shape> {
    let keys = entry.table("a list of tables, each headed like [[subclusters.cloud.elastic.shapes]]")?;
    let mut it =
        Shape { name: String::new(), size: Resources::ZERO, label: None, price: Money(0), spot: false };
    for key in &keys {
        match key.key {
            "name" => key.text("a name in quotes")?.clone_into(&mut it.name),
            "memory" => {
                let size = key.text("a size in quotes, such as \"32g\"")?;
                it.size.memory_mib = parse_memory(size).map_err(|error| key.error(error))?;
            }
            "vcores" => it.size.vcores = key.whole()?,
            "price" => it.price = key.money()?,
            "resources" => {
                for other in key.table("a table of resources and numbers, such as { gpu = 4 }")? {
                    let name = ResourceName::from_short(other.key).map_err(|error| other.error(error))?;
                    if [ResourceName::memory(), ResourceName::vcores()].contains(&&name) {
                        return Err(other.error("memory and vcores have keys of their own; move this up"));
                    }
                    it.size.set(&name, other.whole()?.into());
                }
            }
            "label" => it.label = Some(key.name(key.text("a name in quotes")?)?),
            "spot" => it.spot = key.flag()?,
            _ => return Err(key.unknown(SHAPE_KEYS)),
        }
    }
    require(entry, &keys, &SHAPE_KEYS[..4], "a shape").map(|()| it)
}

/// No default is safe for what bounds a bill.
fn require(table: &Entry<'_>, keys: &[Entry<'_>], needed: &[&str], what: &str) -> Result<()> {
    let missing = needed.iter().find(|name| keys.iter().all(|key| key.key != **name));
    missing.map_or(Ok(()), |name| Err(table.error(format!("{what} needs `{name}`; add it"))))
}

fn time(entry: &Entry<'_>) -> Result<Duration> {
    parse_duration(entry.text("a time in quotes, such as \"2m\"")?).map_err(|error| entry.error(error))
}

pub(crate) fn sections(name: &SubclusterName, it: &Elastic) -> Vec<Section> {
    let table = format!("subclusters.{}.{ELASTIC}", key(name.as_str()));
    let time = |time| Some(quoted(&format_duration(time)));
    let own = Section {
        heading: format!("[{table}]"),
        subject: format!("subcluster {name}, elastic"),
        pairs: present([
            ("provider", Some(quoted(&it.provider))),
            ("max-nodes", Some(it.max_nodes.to_string())),
            ("max-price", it.max_price.map(amount)),
            ("budget", it.budget.map(amount)),
            ("max-growth", Some(it.max_growth.to_string())),
            ("max-shrinkage", Some(it.max_shrinkage.to_string())),
            ("grow-after", time(it.grow_after)),
            ("idle-after", time(it.idle_after)),
            ("boot-timeout", time(it.boot_timeout)),
            ("wind-down", time(it.wind_down)),
        ]),
    };
    let shape = |(number, it): (u32, &Shape)| {
        let others = it.size.others().map(|(name, count)| (name, count as f64)).collect();
        Section {
            heading: format!("[[{table}.shapes]]"),
            subject: format!("subcluster {name}, shape {number}"),
            pairs: present([
                ("name", Some(quoted(&it.name))),
                ("memory", Some(format!("\"{}m\"", it.size.memory_mib))),
                ("vcores", Some(it.size.vcores.to_string())),
                ("resources", it.size.has_others().then(|| inline_table(&others))),
                ("label", it.label.as_ref().map(|label| quoted(label.as_str()))),
                ("price", Some(amount(it.price))),
                ("spot", it.spot.then(|| "true".to_owned())),
            ]),
        }
    };
    [own].into_iter().chain((1..).zip(&it.shapes).map(shape)).collect()
}
