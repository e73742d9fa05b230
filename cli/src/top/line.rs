//! A line of styled text. All text comes through here, so none of it can steer the terminal or overflow it.

use unicode_width::UnicodeWidthChar;

use crate::output::printable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    Heading,
    Selected,
    Good,
    Warning,
    Bad,
}

impl Style {
    /// `NO_COLOR` leaves bold and reverse video, without which no row could be seen to be selected.
    fn code(self, colour: bool) -> Option<&'static str> {
        match (self, colour) {
            (Self::Plain, _) | (Self::Good | Self::Warning, false) => None,
            (Self::Heading, _) | (Self::Bad, false) => Some("1"),
            (Self::Selected, _) => Some("7"),
            (Self::Good, true) => Some("32"),
            (Self::Warning, true) => Some("33"),
            (Self::Bad, true) => Some("1;31"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Line(Vec<(Style, String)>);

impl Line {
    pub(super) fn new(style: Style, text: &str) -> Self {
        Self::default().and(style, text)
    }

    pub(super) fn and(mut self, style: Style, text: &str) -> Self {
        self.0.push((style, printable(text)));
        self
    }

    pub(super) fn cut(mut self, mut room: usize) -> Self {
        for (_, text) in &mut self.0 {
            *text = cut(text, room);
            room -= width(text);
        }
        self
    }

    pub(super) fn text(&self) -> String {
        self.0.iter().map(|(_, text)| text.as_str()).collect::<String>().trim_end().to_owned()
    }

    pub(super) fn painted(&self, colour: bool) -> String {
        let paint = |(style, text): &(Style, String)| match style.code(colour) {
            Some(code) => format!("\x1b[{code}m{text}\x1b[m"),
            None => text.clone(),
        };
        self.0.iter().map(paint).collect()
    }
}

/// In a terminal's cells.
pub(super) fn width(text: &str) -> usize {
    text.chars().map(|c| c.width().unwrap_or(0)).sum()
}

/// Ends in `~` if it had to be shortened.
pub(super) fn cut(text: &str, room: usize) -> String {
    if width(text) <= room {
        return text.to_owned();
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < room
    };
    text.chars().take_while(fits).chain((room > 0).then_some('~')).collect()
}

/// Breaks between words. One that is longer than `room` gets a line to itself.
pub(super) fn wrap(text: &str, room: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split_whitespace().map(printable) {
        match lines.last_mut().filter(|line| width(line) + 1 + width(&word) <= room) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word),
        }
    }
    lines
}
