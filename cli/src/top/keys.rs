//! From a terminal's bytes to keys.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Key {
    Character(char),
    Up,
    Down,
    PageUp,
    PageDown,
    Home,
    End,
    Enter,
    Escape,
    Backspace,
    Interrupt,
    Suspend,
}

/// A terminal sends each key in one write, so an escape that ends `bytes` is the key of that name.
pub(super) fn parse(bytes: &[u8]) -> Vec<Key> {
    let text = String::from_utf8_lossy(bytes);
    let (mut rest, mut keys) = (text.chars().peekable(), Vec::new());
    while let Some(first) = rest.next() {
        keys.extend(match first {
            '\x1b' if rest.next_if(|c| matches!(c, '[' | 'O')).is_some() => {
                let number: String =
                    std::iter::from_fn(|| rest.next_if(|c| (' '..='?').contains(c))).collect();
                rest.next_if(|c| !c.is_control()).and_then(|last| sequence(&number, last))
            }
            '\x1b' => Some(Key::Escape),
            '\r' | '\n' => Some(Key::Enter),
            '\x7f' | '\x08' => Some(Key::Backspace),
            '\x03' => Some(Key::Interrupt),
            '\x1a' => Some(Key::Suspend),
            other => (!other.is_control()).then_some(Key::Character(other)),
        });
    }
    keys
}

fn sequence(number: &str, last: char) -> Option<Key> {
    match (number, last) {
        (_, 'A') => Some(Key::Up),
        (_, 'B') => Some(Key::Down),
        ("5", '~') => Some(Key::PageUp),
        ("6", '~') => Some(Key::PageDown),
        (_, 'H') | ("1" | "7", '~') => Some(Key::Home),
        (_, 'F') | ("4" | "8", '~') => Some(Key::End),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Key::*;
    use super::*;

    #[test]
    fn sequences_are_read_whole_and_unknown_ones_type_nothing() {
        let keys = parse("\x1b[A\x1bOB\x1b[6~\x1b[1;5C\x1b[15~é\x01\x7f\x1b[\x03\x1b".as_bytes());
        assert_eq!(keys, [Up, Down, PageDown, Character('é'), Backspace, Interrupt, Escape]);
    }
}
