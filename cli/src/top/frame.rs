//! Sharing a screen's lines among the sections.

use steelwool_model::Timestamp;

use super::line::{Line, Style, wrap};
use super::sections;
use super::view::{Mode, View};

/// The list keeps this many lines, with its heading, before anything else gets more than its least.
const LEAST_LIST: usize = 4;

const HELP: &str = "\
m v c a w    Sort by memory, vcores, containers, age or waiting containers
r            Reverse the order
Up Down j k  Select. If the application waits, the reason is shown below
PgUp PgDn    Scroll; Home and End, or g and G, go to either end
/            Filter by id, user, queue, home, state, type or name
Esc          Clear that filter
q Ctrl-C     Quit

CONT, MEM and CPU are the containers, memory and vcores that it holds.
WAIT counts the containers that it has asked for and not yet got.
NODES such as 3/4 means that one is silent or unhealthy.

Press any key to go back.";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) columns: usize,
}

/// Everything, for a pipe or a file.
pub(super) fn plain(view: &View, Size { rows, columns }: Size) -> String {
    let snapshot = view.snapshot();
    let parts = [
        sections::totals(snapshot, columns.min(80)).into_iter().chain(sections::gap(snapshot)).collect(),
        sections::subclusters(snapshot, usize::MAX, columns),
        sections::queues(snapshot, usize::MAX, columns),
        sections::applications(view, 0..view.applications().len(), None, columns),
    ];
    let parts: Vec<Vec<Line>> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(&Line::default()).into_iter().take(rows).map(|line| line.cut(columns).text() + "\n").collect()
}

/// Exactly `size.rows` lines, none wider than `size.columns`.
pub(super) fn screen(view: &mut View, size: Size, now: Timestamp) -> Vec<Line> {
    let mut lines = match view.mode {
        Mode::Help => HELP.lines().map(|line| Line::new(Style::Plain, line)).collect(),
        Mode::Browsing | Mode::Typing => dashboard(view, size, now),
    };
    lines.resize(size.rows, Line::default());
    lines.into_iter().map(|line| line.cut(size.columns)).collect()
}

fn dashboard(view: &mut View, Size { rows, columns }: Size, now: Timestamp) -> Vec<Line> {
    let snapshot = view.snapshot();
    let age = sections::whole_seconds(now.since(snapshot.at));
    let trouble =
        view.trouble.iter().map(|it| Line::new(Style::Bad, &format!("Not updated for {age}: {it}")));
    let mut lines: Vec<_> = trouble.chain(sections::gap(snapshot)).collect();

    // It has the same height whatever is selected, so that moving the cursor does not shift the rest.
    let detail_rows = if rows < 10 { 0 } else { (rows / 6).clamp(2, 6) };
    let spare = |lines: &[Line]| rows.saturating_sub(lines.len() + LEAST_LIST + detail_rows + 1);
    lines.splice(..0, sections::totals(snapshot, columns).into_iter().take(spare(&lines)));

    // Each table ends with an empty line, and together they leave the list a part of what is spare.
    let for_tables = spare(&lines).saturating_sub(1);
    let for_tables = for_tables.min(rows / 2);
    let for_queues =
        if snapshot.queues.is_empty() { 0 } else { (snapshot.queues.len() + 2).min(for_tables / 2) };
    let subclusters = sections::subclusters(snapshot, (for_tables - for_queues).saturating_sub(1), columns);
    let queues = sections::queues(snapshot, for_tables.saturating_sub(subclusters.len() + 2), columns);
    lines.extend((spare(&lines) > 0).then(Line::default));
    for table in [subclusters, queues].into_iter().filter(|table| !table.is_empty()) {
        lines.extend(table.into_iter().chain([Line::default()]));
    }

    let list_end = rows.saturating_sub(detail_rows + 1).max(lines.len());
    let window = view.scroll((list_end - lines.len()).saturating_sub(1));
    lines.extend(sections::applications(view, window.clone(), view.selected().map(|it| it.id), columns));
    lines.resize(list_end, Line::default());
    lines.extend(detail(view, detail_rows, columns));
    lines.push(footer(view, window));
    lines
}

/// The selected application, and why it waits, in exactly `rows` lines.
fn detail(view: &View, rows: usize, columns: usize) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(it) = view.selected() {
        let about = format!("  {} in {}  {}", view.snapshot().state_of(it), it.home, it.name);
        lines.push(Line::new(Style::Heading, &it.id.to_string()).and(Style::Plain, &about));
        let reasons = view.reasons.iter().filter(|(id, _)| Some(*id) == view.waiter());
        let mut wrapped: Vec<_> = reasons.flat_map(|(_, it)| it).flat_map(|it| wrap(it, columns)).collect();
        if wrapped.len() >= rows && rows > 1 {
            // The last line is cut, and so shows that there is more.
            let rest = wrapped.split_off(rows - 2).join(" ");
            wrapped.push(rest);
        }
        lines.extend(wrapped.iter().map(|text| Line::new(Style::Warning, text)));
    }
    lines.resize(rows, Line::default());
    lines
}

fn footer(view: &View, window: std::ops::Range<usize>) -> Line {
    if view.mode == Mode::Typing {
        let typed = Line::new(Style::Plain, &format!("/{}", view.search)).and(Style::Selected, " ");
        return typed.and(Style::Plain, "  Enter keeps it, Esc clears it");
    }
    let (first, all) = ((window.start + 1).min(window.end), view.applications().len());
    let reversed = if view.is_reversed { ", reversed" } else { "" };
    let mut parts = vec![format!("{first}-{} of {all} by {}{reversed}", window.end, view.order.name())];
    parts.extend(view.scope.iter().cloned());
    parts.extend((!view.search.is_empty()).then(|| format!("/{}", view.search)));
    Line::new(Style::Selected, &format!(" {} ", parts.join(", "))).and(Style::Plain, "  ? help  q quit")
}
