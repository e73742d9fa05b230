//! Statements and rows, in the few types that both databases treat alike.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, AssertSqlSafe, Row as _};
use steelwool_model::stored::Format;
use steelwool_model::{ApplicationId, Error, Result, Timestamp};

/// SQL with its parameters, which can be run more than once. The text is always ours: data goes in parameters.
pub(crate) struct Statement {
    sql: Cow<'static, str>,
    values: Vec<Value>,
}

/// A NULL has a type, since PostgreSQL prepares a statement for the types of its first use.
pub(crate) enum Value {
    Number(Option<i64>),
    Text(String),
    Bytes(Option<Vec<u8>>),
}

impl Statement {
    pub(crate) fn new(sql: impl Into<Cow<'static, str>>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    pub(crate) fn bind(mut self, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self
    }

    /// Binds two parameters.
    pub(crate) fn bind_id(self, id: ApplicationId) -> Self {
        self.bind(id.timestamp.cast_signed()).bind(id.number)
    }

    pub(crate) fn push(&mut self, sql: &str) {
        self.sql.to_mut().push_str(sql);
    }

    /// Binds a value and gives its placeholder.
    pub(crate) fn parameter(&mut self, value: impl Into<Value>) -> String {
        self.values.push(value.into());
        format!("${}", self.values.len())
    }

    pub(crate) fn parameters(&mut self, values: impl Iterator<Item = impl Into<Value>>) -> String {
        values.map(|value| self.parameter(value)).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn id_parameters(&mut self, id: ApplicationId) -> String {
        format!("({}, {})", self.parameter(id.timestamp.cast_signed()), self.parameter(id.number))
    }

    pub(super) async fn run(&self, connection: &mut AnyConnection) -> sqlx::Result<Vec<Row>> {
        let query = sqlx::query(AssertSqlSafe(&*self.sql));
        let query = self.values.iter().fold(query, |query, value| match value {
            Value::Number(number) => query.bind(*number),
            Value::Text(text) => query.bind(text.as_str()),
            Value::Bytes(bytes) => query.bind(bytes.as_deref()),
        });
        // Always to the end: a write that returns rows commits, or fails to, only after the last of them.
        Ok(query.fetch_all(connection).await?.into_iter().map(Row).collect())
    }
}

macro_rules! values {
    ($($source:ty: |$name:ident| $value:expr,)+) => {
        $(impl From<$source> for Value {
            fn from($name: $source) -> Self {
                $value
            }
        })+
    };
}

values! {
    i64: |number| Self::Number(Some(number)),
    u32: |number| Self::Number(Some(number.into())),
    Option<u32>: |number| Self::Number(number.map(i64::from)),
    u64: |number| i64::try_from(number).unwrap_or(i64::MAX).into(),
    usize: |number| i64::try_from(number).unwrap_or(i64::MAX).into(),
    Timestamp: |time| time.0.into(),
    // PostgreSQL's text cannot hold NUL. Free text is in text columns only to be compared, so an escape will do.
    &str: |text| Self::Text(text.replace('\\', r"\\").replace('\0', r"\0")),
    String: |text| text.as_str().into(),
    Vec<u8>: |bytes| Self::Bytes(Some(bytes)),
    Option<Vec<u8>>: |bytes| Self::Bytes(bytes),
}

pub(crate) struct Row(AnyRow);

impl Row {
    pub(crate) fn number<T: TryFrom<i64, Error: Display>>(&self, column: &str) -> Result<T> {
        let number: i64 = self.0.try_get(column).map_err(|error| damaged(column, error))?;
        T::try_from(number).map_err(|error| damaged(column, error))
    }

    pub(crate) fn parse<T: FromStr<Err: Display>>(&self, column: &str) -> Result<T> {
        let text: &str = self.0.try_get(column).map_err(|error| damaged(column, error))?;
        text.parse().map_err(|error| damaged(column, error))
    }

    pub(crate) fn id(&self) -> Result<ApplicationId> {
        let timestamp = self.number::<i64>("id_timestamp")?.cast_unsigned();
        Ok(ApplicationId { timestamp, number: self.number("id_number")? })
    }

    pub(crate) fn optional_record<T: DeserializeOwned>(
        &self,
        column: &str,
        format: Format,
    ) -> Result<Option<T>> {
        let bytes: Option<&[u8]> = self.0.try_get(column).map_err(|error| damaged(column, error))?;
        bytes
            .map(|bytes| format.decode(bytes))
            .transpose()
            .map_err(|error| Error::internal(error.to_string()))
    }

    pub(crate) fn record<T: DeserializeOwned>(&self, column: &str, format: Format) -> Result<T> {
        self.optional_record(column, format)?.ok_or_else(|| damaged(column, "it is NULL"))
    }
}

/// The row of a statement that always gives one.
pub(crate) fn only(mut rows: Vec<Row>) -> Result<Row> {
    rows.pop().ok_or_else(|| {
        Error::internal("one of the store's single-row tables is empty; restore it from a backup")
    })
}

fn damaged(column: &str, cause: impl Display) -> Error {
    Error::internal(format!("the store's column `{column}` is damaged: {cause}"))
}
