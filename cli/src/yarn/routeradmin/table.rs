//! The boxed tables of `routeradmin`.

use crate::yarn::java::length;

pub(super) fn table<const N: usize>(
    title: &str,
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let (heading, rows) = (heading.map(String::from), Vec::from_iter(rows));
    let widest = |column: usize| rows.iter().chain([&heading]).map(|row| length(&row[column])).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0) + 2);
    let whole = widths.iter().sum::<usize>() + N - 1;

    let rule = format!("+{}+\n", widths.map(|width| "-".repeat(width)).join("+"));
    let line = |row: &[String; N]| {
        row.iter().zip(widths).fold("|".to_owned(), |line, (cell, width)| line + &centred(cell, width) + "|")
            + "\n"
    };
    let top = format!("+{}+\n|{}|\n{rule}{}{rule}", "-".repeat(whole), centred(title, whole), line(&heading));
    let bottom = if rows.is_empty() { "" } else { &rule };
    top + &rows.iter().map(line).collect::<String>() + bottom
}

fn centred(text: &str, width: usize) -> String {
    let spare = width.saturating_sub(length(text));
    " ".repeat(spare / 2) + text + &" ".repeat(spare - spare / 2)
}
