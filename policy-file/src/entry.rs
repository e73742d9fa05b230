//! One key and its value, which knows its line.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;
use std::path::Path;
use std::str::FromStr;

use steelwool_config_file::{ConfigError, unknown_key};
use steelwool_model::bursting::Money;
use toml::de::{DeTable, DeValue};

use crate::Result;

#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub(crate) path: &'a Path,
    pub(crate) text: &'a str,
}

#[derive(Clone)]
pub(crate) struct Entry<'a> {
    source: Source<'a>,
    span: Range<usize>,
    pub(crate) key: &'a str,
    pub(crate) value: &'a DeValue<'a>,
    /// Whether it is a table in braces.
    pub(crate) is_inline: bool,
}

impl<'a> Source<'a> {
    /// In the order of the file, so that the first fault is the one reported.
    pub(crate) fn entries(self, table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
        let entries = table.iter().map(|(key, value)| Entry {
            source: self,
            span: key.span(),
            key: key.get_ref(),
            value: value.get_ref(),
            is_inline: self.text.as_bytes().get(value.span().start) == Some(&b'{'),
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.span.start);
        entries
    }
}

impl<'a> Entry<'a> {
    pub(crate) fn error(&self, message: impl Display) -> ConfigError {
        ConfigError::at(self.source.path, self.source.text, Some(self.span.clone()), &message.to_string())
    }

    pub(crate) fn unknown<'k>(&self, known: impl IntoIterator<Item = &'k str>) -> ConfigError {
        self.error(unknown_key(self.key, known))
    }

    pub(crate) fn expected(&self, form: &str) -> ConfigError {
        self.error(format!("`{}` takes {form}", self.key))
    }

    /// `None` if it is no table.
    pub(crate) fn keys(&self) -> Option<Vec<Self>> {
        self.value.as_table().map(|table| self.source.entries(table))
    }

    pub(crate) fn table(&self, form: &str) -> Result<Vec<Self>> {
        self.keys().ok_or_else(|| self.expected(form))
    }

    /// Each keeps the list's key, and has its own line.
    pub(crate) fn items(&self, form: &str) -> Result<Vec<Self>> {
        let items = self.value.as_array().ok_or_else(|| self.expected(form))?.iter();
        Ok(items.map(|item| Self { span: item.span(), value: item.get_ref(), ..self.clone() }).collect())
    }

    pub(crate) fn text(&self, form: &str) -> Result<&'a str> {
        self.value.as_str().map(str::trim).ok_or_else(|| self.expected(form))
    }

    pub(crate) fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    fn integer(&self) -> Option<i64> {
        self.value.as_integer().and_then(|it| i64::from_str_radix(it.as_str(), it.radix()).ok())
    }

    pub(crate) fn whole(&self) -> Result<u32> {
        let whole = self.integer().and_then(|it| it.try_into().ok());
        whole.ok_or_else(|| self.expected(&format!("a whole number from 0 to {}, without quotes", u32::MAX)))
    }

    pub(crate) fn number(&self) -> Result<f64> {
        let float = || self.value.as_float()?.as_str().parse().ok();
        let number = self.integer().map(|it| it as f64).or_else(float);
        number.ok_or_else(|| self.expected("a number, without quotes"))
    }

    pub(crate) fn money(&self) -> Result<Money> {
        let number = self
            .number()
            .map_err(|_| self.expected("an amount such as 12.50, without quotes or a currency"))?;
        Money::from_f64(number).map_err(|error| self.error(error))
    }

    pub(crate) fn name<T: FromStr<Err: Display>>(&self, text: &str) -> Result<T> {
        text.parse().map_err(|error| self.error(error))
    }

    /// `read` is given each item and its text.
    pub(crate) fn set<T: Ord>(&self, read: impl Fn(&Self, &str) -> Result<T>) -> Result<BTreeSet<T>> {
        const FORM: &str = "a list of names in quotes, such as [\"a\", \"b\"]";
        let item = |item: &Self| match item.text(FORM)? {
            "" => Err(item.error(format!("`{}` has an empty name; remove it", self.key))),
            text if text.contains(',') => Err(item.expected(FORM)),
            text => read(item, text),
        };
        self.items(FORM)?.iter().map(item).collect()
    }

    /// An empty filter would pass everything, which is the opposite of how it reads.
    pub(crate) fn filter<T: Ord>(&self, read: impl Fn(&Self, &str) -> Result<T>) -> Result<BTreeSet<T>> {
        let empty =
            || self.error(format!("`{}` is empty; name at least one, or leave the key out", self.key));
        Some(self.set(read)?).filter(|set| !set.is_empty()).ok_or_else(empty)
    }
}

/// For [`Entry::set`]: sites and tags are in lower case.
pub(crate) fn folded(_: &Entry<'_>, text: &str) -> Result<String> {
    Ok(text.to_lowercase())
}
