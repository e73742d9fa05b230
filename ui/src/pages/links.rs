//! The pages' addresses.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};

use crate::visit::address;

type Parameters<'a> = &'a [(&'a str, &'a str)];

pub(super) fn segment(text: &str) -> PercentEncode<'_> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b':');
    utf8_percent_encode(text, ESCAPED)
}

pub(super) fn applications(filters: Parameters<'_>) -> String {
    address("/applications", filters.iter().copied())
}

pub(super) fn application(id: &str) -> String {
    format!("/applications/{}", segment(id))
}

pub(super) fn log(application_id: &str, place: Parameters<'_>) -> String {
    address(&format!("{}/logs", application(application_id)), place.iter().copied())
}

pub(super) fn queue(path: &str) -> String {
    address("/queues", [("queue", path)])
}

pub(super) fn nodes(filters: Parameters<'_>) -> String {
    address("/nodes", filters.iter().copied())
}

pub(super) fn node(subcluster: &str, id: &str) -> String {
    format!("/nodes/{}/{}", segment(subcluster), segment(id))
}

pub(super) fn subcluster(name: &str) -> String {
    format!("/subclusters#subcluster-{}", segment(name))
}
