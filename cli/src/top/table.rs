//! Tables that give up columns to fit a width.

use super::line::{Line, Style, cut, width};
use crate::output::printable;

const GAP: &str = "  ";
/// Text is cut down to this before any column is given up.
const NARROWEST: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    /// Of no use unless it is whole.
    Word,
    Text,
}

/// A heading, what is under it, and its worth. The column that is worth least is given up first.
pub(super) type Column = (&'static str, Kind, u8);

/// The heading, then a line for each row.
pub(super) fn table<const N: usize>(
    columns: [Column; N],
    rows: impl IntoIterator<Item = (Style, [String; N])>,
    room: usize,
) -> Vec<Line> {
    let heading = (Style::Heading, columns.map(|(heading, ..)| heading.to_owned()));
    let rows = rows.into_iter().map(|(style, cells)| (style, cells.map(|cell| printable(&cell))));
    let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
    let wanted = std::array::from_fn(|at| rows.iter().map(|(_, row)| width(&row[at])).max().unwrap_or(0));
    let widths = fit(columns, wanted, room);
    let line = |(style, row): &(Style, [String; N])| {
        let cell = |&(at, room): &(usize, usize)| {
            let text = cut(&row[at], room);
            let padding = " ".repeat(room - width(&text));
            if columns[at].1 == Kind::Number { padding + &text } else { text + &padding }
        };
        Line::new(*style, &widths.iter().map(cell).collect::<Vec<_>>().join(GAP))
    };
    rows.iter().map(line).collect()
}

/// The index and the width of each column that stays.
fn fit<const N: usize>(columns: [Column; N], wanted: [usize; N], room: usize) -> Vec<(usize, usize)> {
    let least = |at: usize| if columns[at].1 == Kind::Text { wanted[at].min(NARROWEST) } else { wanted[at] };
    let mut kept: Vec<_> = (0..N).map(|at| (at, least(at))).collect();
    let taken = |kept: &[(usize, usize)]| {
        kept.iter().map(|(_, width)| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
    };
    while kept.len() > 1 && taken(&kept) > room {
        let cheapest = kept.iter().map(|(at, _)| *at).min_by_key(|at| columns[*at].2);
        kept.retain(|(at, _)| Some(*at) != cheapest);
    }
    for _ in taken(&kept)..room {
        match kept.iter_mut().filter(|(at, width)| *width < wanted[*at]).min_by_key(|(_, width)| *width) {
            Some((_, width)) => *width += 1,
            None => break,
        }
    }
    kept
}
