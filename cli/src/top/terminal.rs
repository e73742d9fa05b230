//! Taking the terminal over, and giving it back as it was.

use std::io::{self, IsTerminal, Read, Write};

use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::sync::mpsc;

use super::frame::Size;
use super::keys::{self, Key};
use super::line::Line;

/// The alternate screen, with no cursor. Lines do not wrap, in case the terminal makes a character wider than we do.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
const LEAVE: &str = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";

pub(super) fn is_interactive() -> bool {
    io::stdin().is_terminal()
        && io::stdout().is_terminal()
        && std::env::var_os("TERM").is_none_or(|it| it != "dumb")
}

/// Dropping it restores the terminal.
pub(super) struct Terminal {
    found: Termios,
    colour: bool,
    /// What each row shows.
    drawn: Vec<String>,
}

impl Terminal {
    pub(super) fn take() -> io::Result<Self> {
        let colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut terminal = Self { found: tcgetattr(io::stdin())?, colour, drawn: Vec::new() };
        terminal.enter()?;
        Ok(terminal)
    }

    /// One that does not know its size is taken to be 80 by 24.
    pub(super) fn size(&self) -> Size {
        let known = tcgetwinsize(io::stdout()).ok().filter(|size| size.ws_row > 0 && size.ws_col > 0);
        known.map_or(Size { rows: 24, columns: 80 }, |it| Size {
            rows: it.ws_row.into(),
            columns: it.ws_col.into(),
        })
    }

    /// Writes only the rows that have changed, so that text can be selected for copying.
    pub(super) fn draw(&mut self, lines: &[Line]) -> io::Result<()> {
        let mut text = String::from(if self.drawn.is_empty() { "\x1b[2J" } else { "" });
        let rows: Vec<_> = lines.iter().map(|line| line.painted(self.colour)).collect();
        for (at, row) in rows.iter().enumerate().filter(|(at, row)| self.drawn.get(*at) != Some(row)) {
            text += &format!("\x1b[{};1H\x1b[2K{row}", at + 1);
        }
        self.drawn = rows;
        write(&text)
    }

    /// Has the next frame drawn whole.
    pub(super) fn forget(&mut self) {
        self.drawn.clear();
    }

    /// Does what Ctrl-Z would, and returns once the shell has resumed the command.
    pub(super) fn suspend(&mut self) -> io::Result<()> {
        self.leave();
        kill_current_process_group(Signal::TSTP)?;
        self.enter()
    }

    fn enter(&mut self) -> io::Result<()> {
        let mut raw = self.found.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        self.forget();
        write(ENTER)
    }

    fn leave(&self) {
        // These fail only if the terminal has gone.
        let _ = write(LEAVE);
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.found);
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.leave();
    }
}

fn write(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

/// The channel closes when the terminal goes. Its thread ends with the process, since a read cannot be cancelled.
pub(super) fn read_keys() -> io::Result<mpsc::Receiver<Vec<Key>>> {
    let (sender, keys) = mpsc::channel(16);
    std::thread::Builder::new().name("keys".into()).spawn(move || {
        let mut bytes = [0; 4096];
        loop {
            match io::stdin().read(&mut bytes) {
                Ok(count @ 1..) if sender.blocking_send(keys::parse(&bytes[..count])).is_ok() => {}
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    })?;
    Ok(keys)
}
