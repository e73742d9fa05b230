//! Numbers and times as people read them.

use std::time::Duration;

use chrono::DateTime;
use steelwool_model::Timestamp;

/// "12,345".
pub(crate) fn number(value: impl Into<u64>) -> String {
    let digits = value.into().to_string();
    let comma = |at: usize| (at > 0 && (digits.len() - at).is_multiple_of(3)).then_some(',');
    digits.char_indices().flat_map(|(at, digit)| comma(at).into_iter().chain([digit])).collect()
}

/// "1 node", "2 nodes".
pub(crate) fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count => format!("{} {noun}s", number(count)),
    }
}

/// To about three digits: "512 B", "1.5 GiB".
pub(crate) fn bytes(bytes: f64) -> String {
    const UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    let power = (1..UNITS.len()).take_while(|power| bytes >= 1024_f64.powi(*power as i32)).count();
    let amount = bytes / 1024_f64.powi(power as i32);
    let decimals = usize::from(amount < 100.0) + usize::from(amount < 10.0);
    let text = format!("{amount:.decimals$}");
    let text = if decimals > 0 { text.trim_end_matches('0').trim_end_matches('.') } else { &text };
    format!("{text} {}", UNITS[power])
}

pub(crate) fn memory(mib: u64) -> String {
    if mib == 0 { "0".to_owned() } else { bytes(mib as f64 * f64::from(1 << 20)) }
}

/// In its two largest units: "850ms", "3m 20s", "2d 4h".
pub(crate) fn span(time: Duration) -> String {
    let two = |large: u64, unit: char, small: u64, next: char| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{next}"),
    };
    match time.as_secs() {
        0 => format!("{}ms", time.as_millis()),
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => two(seconds / 60, 'm', seconds % 60, 's'),
        seconds @ ..86_400 => two(seconds / 3600, 'h', seconds / 60 % 60, 'm'),
        seconds => two(seconds / 86_400, 'd', seconds / 3600 % 24, 'h'),
    }
}

/// In its largest unit: "3m ago".
pub(crate) fn ago(time: Duration) -> String {
    match time.as_secs() {
        0 => "just now".to_owned(),
        _ => format!("{} ago", span(time).split(' ').next().unwrap_or_default()),
    }
}

pub(crate) fn utc(at: Timestamp, format: &str) -> String {
    let time = i64::try_from(at.0).ok().and_then(DateTime::from_timestamp_millis);
    time.map(|time| time.format(format).to_string()).unwrap_or_default()
}

/// Makes a sentence of a message.
pub(crate) fn capitalised(text: &str) -> String {
    let mut rest = text.chars();
    rest.next().into_iter().flat_map(char::to_uppercase).chain(rest).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_short_and_rounded() {
        assert_eq!([0_u64, 999, 1000, 1_234_567].map(number), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!(
            [0, 100, 1023, 1536, 10_342, 102_400, 3 << 20].map(memory),
            ["0", "100 MiB", "1023 MiB", "1.5 GiB", "10.1 GiB", "100 GiB", "3 TiB"]
        );
        assert!(memory(u64::MAX).ends_with(" EiB"));
        assert_eq!(
            [850, 59_999, 60_000, 200_000, 3_660_000, 187_200_000].map(|it| span(Duration::from_millis(it))),
            ["850ms", "59s", "1m", "3m 20s", "1h 1m", "2d 4h"]
        );
        assert_eq!(
            (ago(Duration::from_secs(200)), utc(Timestamp(u64::MAX), "%F")),
            ("3m ago".into(), String::new())
        );
    }
}
