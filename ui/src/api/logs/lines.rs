//! Turning a log's bytes into text to show, and finding lines in them.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A longer line is searched in pieces.
const LONGEST_LINE: usize = 64 * 1024;

/// Without the terminal's colours and control characters, and with U+FFFD for what is not UTF-8.
pub(super) fn readable(bytes: &[u8]) -> String {
    static COLOURS: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").ok());
    let mut text = String::from_utf8_lossy(bytes).into_owned();
    if let Some(colours) = COLOURS.as_ref().filter(|_| text.contains('\x1b')) {
        text = colours.replace_all(&text, "").into_owned();
    }
    // A progress bar draws each of its lines over the last.
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    text.retain(|c| !c.is_control() || c == '\n' || c == '\t');
    text
}

/// The length without a last character whose other bytes are still to come.
pub(super) fn whole_characters(bytes: &[u8]) -> usize {
    let is_cut = |at: &usize| {
        str::from_utf8(&bytes[*at..]).is_err_and(|it| it.valid_up_to() == 0 && it.error_len().is_none())
    };
    (bytes.len().saturating_sub(3)..bytes.len()).find(is_cut).unwrap_or(bytes.len())
}

/// Takes one file's chunks, and gives its lines with their offsets.
#[derive(Default)]
pub(super) struct Splitter {
    start: u64,
    unfinished: Vec<u8>,
}

impl Splitter {
    pub(super) fn feed(&mut self, mut offset: u64, chunk: &[u8], mut line: impl FnMut(u64, &[u8])) {
        for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
            if self.unfinished.is_empty() {
                self.start = offset;
            }
            offset = offset.saturating_add(piece.len() as u64);
            self.unfinished.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= LONGEST_LINE {
                self.finish(&mut line);
            }
        }
    }

    pub(super) fn finish(&mut self, mut line: impl FnMut(u64, &[u8])) {
        if !self.unfinished.is_empty() {
            line(self.start, &self.unfinished);
            self.unfinished.clear();
        }
    }
}

/// The part of a line around the first place where `wanted` occurs, in any case of its ASCII letters.
pub(super) fn excerpt(line: &[u8], wanted: &str) -> Option<String> {
    const AROUND: usize = 300;
    let wanted = wanted.as_bytes();
    let at = line.windows(wanted.len().max(1)).position(|window| window.eq_ignore_ascii_case(wanted))?;
    let (start, end) = (at.saturating_sub(AROUND), line.len().min(at + wanted.len() + AROUND));
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    Some(format!("{}{}{}", dots(start > 0), readable(&line[start..end]).trim_end(), dots(end < line.len())))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::TestRunner;

    use super::*;

    #[test]
    fn lines_and_their_offsets_do_not_depend_on_the_chunks() {
        let check = |chunks: Vec<String>| {
            let (mut splitter, mut found, mut offset) = (Splitter::default(), Vec::new(), 0);
            for chunk in &chunks {
                splitter.feed(offset, chunk.as_bytes(), |at, line| found.push((at as usize, line.to_vec())));
                offset += chunk.len() as u64;
            }
            splitter.finish(|at, line| found.push((at as usize, line.to_vec())));
            let whole = chunks.concat();
            let lines = whole
                .split_inclusive('\n')
                .map(|line| (line.as_ptr() as usize - whole.as_ptr() as usize, line.into()));
            prop_assert_eq!(found, Vec::from_iter(lines));
            Ok(())
        };
        TestRunner::deterministic().run(&vec("[aé\n]{0,6}", 0..6), check).unwrap();
    }

    #[test]
    fn text_is_made_readable_and_never_cut_within_a_character() {
        assert_eq!(readable(b"\x1b[1;31mred\x1b[0m\r\n\0\xff\t<b>"), "red\n\u{fffd}\t<b>");
        assert_eq!(readable(b"10%\r20%\r\n"), "10%\n20%\n");
        let text = "a🧶".as_bytes();
        assert_eq!([1, 2, 4, 5].map(|length| whole_characters(&text[..length])), [1, 1, 1, 5]);
        assert_eq!(whole_characters(b"a\xff"), 2);
    }

    #[test]
    fn an_excerpt_is_around_the_match() {
        assert_eq!(excerpt(b"an ERROR here\n", "error").as_deref(), Some("an ERROR here"));
        assert_eq!(excerpt(b"fine\n", "error"), None);
        let long = excerpt(format!("{0}needle{0}", "x".repeat(1000)).as_bytes(), "needle").unwrap();
        assert_eq!(long, format!("…{0}needle{0}…", "x".repeat(300)));
    }
}
