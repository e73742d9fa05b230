use std::fmt;
use std::iter::Sum;
use std::ops::Add;
use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const ONE: u64 = 1_000_000_000;

/// In billionths of whatever currency the prices are in. Arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Money(pub u64);

impl Money {
    /// What this price per hour comes to.
    #[must_use]
    pub fn over(self, time: Duration) -> Self {
        self.part(time.as_millis(), 3_600_000)
    }

    #[must_use]
    pub fn part(self, numerator: u128, denominator: u128) -> Self {
        let part = u128::from(self.0).saturating_mul(numerator).checked_div(denominator).unwrap_or(0);
        Self(part.try_into().unwrap_or(u64::MAX))
    }

    pub fn as_f64(self) -> f64 {
        self.0 as f64 / ONE as f64
    }

    pub fn from_f64(amount: f64) -> Result<Self> {
        if !(0.0..=1e10).contains(&amount) {
            return Err(Error::invalid(format!(
                "{amount} is not an amount of money from 0 to 10,000,000,000; correct it"
            )));
        }
        Ok(Self((amount * ONE as f64).round() as u64))
    }
}

impl Add for Money {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Money {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self(0), Add::add)
    }
}

impl FromStr for Money {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed =
            |_| Error::invalid(format!("{text:?} is not an amount of money; write 12.50, with no currency"));
        Self::from_f64(text.trim().parse().map_err(malformed)?)
    }
}

/// With two decimals, or four where those say more of a small amount.
impl fmt::Display for Money {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = if self.0 < ONE && !self.0.is_multiple_of(ONE / 100) { 4 } else { 2 };
        f.pad(&format!("{:.decimals$}", self.as_f64()))
    }
}
