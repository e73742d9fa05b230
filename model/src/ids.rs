//! Numeric ids, in Hadoop's text forms.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::{Error, Result};

/// `application_1766635200000_0001`
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ApplicationId {
    /// Drawn from the store by the Router that issued the id, once per start.
    pub timestamp: u64,
    pub number: u32,
}

/// `appattempt_1766635200000_0001_000001`: one run of an application's master. The first is number 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    pub application: ApplicationId,
    pub number: u32,
}

/// `container_e02_1766635200000_0001_01_000007`
///
/// Hadoop's epoch bits hold the granting subcluster's number, so ids from different subclusters never
/// collide and a release needs no look-up to be routed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ContainerId {
    pub attempt: AttemptId,
    /// The subcluster's number above a 40-bit sequence, as on Hadoop's wire.
    pub number: u64,
}

/// Assigned by the store each time a subcluster is formed, from 1, and never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct SubclusterNumber(pub u32);

/// Counts the homes that an application has been sent to, from 1. A higher generation fences a lower one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Generation(pub u32);

impl ApplicationId {
    pub fn attempt(self, number: u32) -> AttemptId {
        AttemptId { application: self, number }
    }
}

impl ContainerId {
    const SEQUENCE_BITS: u32 = 40;
    const SEQUENCE_MASK: u64 = (1 << Self::SEQUENCE_BITS) - 1;

    pub fn new(attempt: AttemptId, subcluster: SubclusterNumber, sequence: u64) -> Self {
        let number = (u64::from(subcluster.0) << Self::SEQUENCE_BITS) | (sequence & Self::SEQUENCE_MASK);
        Self { attempt, number }
    }

    pub fn application(self) -> ApplicationId {
        self.attempt.application
    }

    pub fn subcluster(self) -> SubclusterNumber {
        SubclusterNumber((self.number >> Self::SEQUENCE_BITS) as u32)
    }

    pub fn sequence(self) -> u64 {
        self.number & Self::SEQUENCE_MASK
    }

    /// Whether this container runs the ApplicationMaster. As in Hadoop, sequence 1 is kept for that.
    pub fn is_master(self) -> bool {
        self.sequence() == 1
    }
}

impl SubclusterNumber {
    /// The highest epoch that Hadoop's clients can read back from a container id's text.
    pub const MAX: Self = Self((1 << 23) - 1);
}

impl Generation {
    pub const FIRST: Self = Self(1);
    /// Nobody knows how many attempts a lost home started, so generations and attempts both skip to a multiple
    /// of this. That keeps the ids of attempts and containers from repeating.
    pub const LEAP: u32 = 10_000;

    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// While it is between a home that was lost and the next.
    pub fn after_loss(self) -> Self {
        Self(self.attempts_skipped().saturating_add(Self::LEAP))
    }

    /// One less than the number of its first attempt.
    pub fn attempts_skipped(self) -> u32 {
        self.0 - self.homes_tried()
    }

    /// Since it was submitted, or last lost its home.
    pub fn homes_tried(self) -> u32 {
        self.0 % Self::LEAP
    }
}

impl fmt::Display for SubclusterNumber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for ApplicationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "application_{}_{:04}", self.timestamp, self.number)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ApplicationId { timestamp, number } = self.application;
        write!(f, "appattempt_{timestamp}_{number:04}_{:06}", self.number)
    }
}

impl fmt::Display for ContainerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("container_")?;
        if self.subcluster().0 != 0 {
            write!(f, "e{:02}_", self.subcluster().0)?;
        }
        let ApplicationId { timestamp, number } = self.application();
        write!(f, "{timestamp}_{number:04}_{:02}_{:06}", self.attempt.number, self.sequence())
    }
}

/// Exactly `N` unsigned decimal numbers joined by underscores.
fn numbers<const N: usize>(text: &str) -> Option<[u64; N]> {
    let parse = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit()).then(|| part.parse().ok())?;
    text.split('_').map(parse).collect::<Option<Vec<u64>>>()?.try_into().ok()
}

/// Hadoop's wire and SQL both hold these as signed numbers.
fn application(timestamp: u64, number: u64) -> Option<ApplicationId> {
    i64::try_from(timestamp).ok()?;
    Some(ApplicationId { timestamp, number: small(number)? })
}

fn small(number: u64) -> Option<u32> {
    i32::try_from(number).ok().map(i32::unsigned_abs)
}

fn malformed(text: &str, what: &str, example: &str) -> Error {
    Error::invalid(format!("{text:?} is not {what} id; one looks like {example}"))
}

impl FromStr for ApplicationId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let [timestamp, number] = numbers(text.strip_prefix("application_")?)?;
            application(timestamp, number)
        };
        parse().ok_or_else(|| malformed(text, "an application", "application_1766635200000_0001"))
    }
}

impl FromStr for AttemptId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let [timestamp, number, attempt] = numbers(text.strip_prefix("appattempt_")?)?;
            Some(application(timestamp, number)?.attempt(small(attempt)?))
        };
        parse().ok_or_else(|| malformed(text, "an attempt", "appattempt_1766635200000_0001_000001"))
    }
}

impl FromStr for ContainerId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let rest = text.strip_prefix("container_")?;
            let [epoch, timestamp, number, attempt, sequence] = match rest.strip_prefix('e') {
                Some(rest) => numbers(rest)?,
                None => numbers(&format!("0_{rest}"))?,
            };
            let subcluster = Some(SubclusterNumber(small(epoch)?)).filter(|n| *n <= SubclusterNumber::MAX)?;
            let attempt = application(timestamp, number)?.attempt(small(attempt)?);
            (sequence <= Self::SEQUENCE_MASK).then(|| Self::new(attempt, subcluster, sequence))
        };
        parse().ok_or_else(|| malformed(text, "a container", "container_e02_1766635200000_0001_01_000007"))
    }
}

/// Ids are text for people and in JSON, and a pair of numbers in stored records.
macro_rules! text_or_pair {
    ($id:ident { $outer:ident, $inner:ident }) => {
        impl fmt::Debug for $id {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $id {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if serializer.is_human_readable() {
                    serializer.collect_str(self)
                } else {
                    (self.$outer, self.$inner).serialize(serializer)
                }
            }
        }

        impl<'de> Deserialize<'de> for $id {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                if deserializer.is_human_readable() {
                    String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
                } else {
                    Deserialize::deserialize(deserializer).map(|($outer, $inner)| Self { $outer, $inner })
                }
            }
        }
    };
}

text_or_pair!(ApplicationId { timestamp, number });
text_or_pair!(AttemptId { application, number });
text_or_pair!(ContainerId { attempt, number });
