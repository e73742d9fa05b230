//! The values of the `route` label. Callers choose the paths that they are made from, so they need a bound.

use std::collections::HashSet;

/// Stands for every route that has no label of its own.
pub(crate) const OTHER: &str = "other";
const LONGEST: usize = 100;

/// Each kind has its own allowance, so that made-up pages cannot crowd out the calls.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Call,
    Page,
}

#[derive(Default)]
pub(crate) struct RouteLabels {
    calls: HashSet<String>,
    pages: HashSet<String>,
}

impl RouteLabels {
    /// A route earns a label of its own once it has proved to exist.
    pub(crate) fn label<'a>(&mut self, kind: Kind, route: &'a str, exists: bool) -> &'a str {
        let (known, most) = match kind {
            Kind::Call => (&mut self.calls, 192),
            Kind::Page => (&mut self.pages, 64),
        };
        let may_join = exists && route.len() <= LONGEST && known.len() < most;
        if known.contains(route) || (may_join && known.insert(route.into())) { route } else { OTHER }
    }
}

/// Whether `path` has the form `/package.Service/Method`.
pub(crate) fn names_a_method(path: &str) -> bool {
    let parts = path.strip_prefix('/').and_then(|path| path.split_once('/'));
    parts.is_some_and(|(service, method)| service.contains('.') && !method.contains('/'))
}

/// A page's path as far as its first id, such as `/ws/v1/cluster/apps/*`.
pub(crate) fn without_ids(path: &str) -> String {
    let is_word = |part: &&str| *part == "v1" || part.bytes().all(|c| c.is_ascii_alphabetic() || c == b'-');
    let words = path.split('/').take_while(is_word).collect::<Vec<_>>().join("/");
    if words.len() < path.len() { format!("{words}/*") } else { words }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_run_out_of_labels_without_taking_those_of_calls() {
        let mut labels = RouteLabels::default();
        assert_eq!(labels.label(Kind::Page, &"/a".repeat(LONGEST), true), OTHER);
        let own = (0..1000).filter(|page| labels.label(Kind::Page, &format!("/{page}"), true) != OTHER);
        assert_eq!(own.count(), 64);
        assert_eq!(labels.label(Kind::Page, "/0", false), "/0");
        assert_eq!(labels.label(Kind::Call, "allocate", true), "allocate");
    }
}
