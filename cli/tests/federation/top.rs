//! `steelwool top`, on a pseudo-terminal and in a pipe.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};

use rustix::fs::{Mode, OFlags};
use rustix::process::Signal;
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, LocalModes, Winsize};
use serde_json::json;

use crate::harness::{Running, Sandbox, closed_port, until};

struct Session {
    top: Running,
    keyboard: File,
    /// The command's end of the terminal.
    line: File,
    written: Arc<Mutex<Vec<u8>>>,
}

impl Session {
    fn start(command: &mut Command) -> Self {
        let keyboard = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
        pty::unlockpt(&keyboard).unwrap();
        let name = pty::ptsname(&keyboard, Vec::new()).unwrap();
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let line = File::from(rustix::fs::open(name, flags, Mode::empty()).unwrap());
        set_size(&line, 24, 80);
        let (keyboard, written) = (File::from(keyboard), Arc::new(Mutex::new(Vec::new())));
        let (mut output, sink) = (keyboard.try_clone().unwrap(), Arc::clone(&written));
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                sink.lock().unwrap().extend(&bytes[..count]);
            }
        });
        command.env("TERM", "xterm").stdin(line.try_clone().unwrap());
        let top = Running::start_with(command, |_| line.try_clone().unwrap().into());
        Self { top, keyboard, line, written }
    }

    fn written(&self) -> String {
        String::from_utf8_lossy(&self.written.lock().unwrap()).into_owned()
    }

    /// The rows that have been drawn since the screen was last cleared.
    fn screen(&self) -> String {
        let (written, mut rows, mut row) = (self.written(), BTreeMap::<u16, String>::new(), 0);
        for sequence in written.split("\x1b[").skip(1) {
            let Some(end) = sequence.find(|c: char| c.is_ascii_alphabetic()) else { continue };
            match sequence.split_at(end + 1).0 {
                "2J" => (rows, row) = (BTreeMap::new(), 0),
                "2K" => drop(rows.remove(&row)),
                code => row = code.strip_suffix(";1H").map_or(row, |number| number.parse().unwrap()),
            }
            rows.entry(row).or_default().push_str(&sequence[end + 1..]);
        }
        rows.remove(&0);
        rows.into_values().map(|row| row + "\n").collect()
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        until(&format!("the screen shows {text:?}"), || self.screen().contains(text));
    }

    fn press(&self, keys: &str) {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
    }

    #[track_caller]
    fn ends_with_the_terminal_restored(self, end: impl FnOnce(&Self)) {
        let is_cooked = |line| {
            termios::tcgetattr(line).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON)
        };
        self.shows("? help");
        assert!(!is_cooked(&self.line));
        end(&self);
        until("the screen is given back", || self.written().ends_with("\x1b[?25h\x1b[?1049l"));
        self.top.wait().succeeds();
        assert!(is_cooked(&self.line));
    }
}

fn set_size(terminal: &File, ws_row: u16, ws_col: u16) {
    termios::tcsetwinsize(terminal, Winsize { ws_row, ws_col, ws_xpixel: 0, ws_ypixel: 0 }).unwrap();
}

/// Two subclusters of one node. The first job fills both and wants more, and the second gets only its master.
fn busy_federation() -> (Sandbox, [String; 2]) {
    let sandbox = Sandbox::up("--nodes 1 --node-memory 2g --node-vcores 2");
    let first = sandbox.detach("-n 5 --memory 512m --name wide\x1b[31m", "gate end");
    until("both subclusters are full", || {
        let total = &sandbox.json("top")["total"];
        total["used"]["vcores"] == 4 && total["waiting"]["vcores"].as_u64() > Some(0)
    });
    let second = sandbox.run_as("other", "run --detach --name late -- true").succeeds();
    (sandbox, [first, second.trim_end().to_owned()])
}

#[test]
fn on_a_terminal_it_follows_keys_sizes_and_failures_and_always_restores_it() {
    let (sandbox, [first, second]) = busy_federation();
    let top = || sandbox.command_with_signals("--default-signal", "top --interval 200ms");
    let session = Session::start(top().env_remove("NO_COLOR"));
    session.shows(&format!("{first}  RUNNING"));
    session.shows(r"wide\u{1b}[31m");
    session.press("\x1b[B");
    session.shows(&format!("{second}  RUNNING"));
    session.shows("for 1 container");
    session.press("/other\r");
    session.shows("1-1 of 1 by memory, /other");
    session.press("?");
    session.shows("Reverse the order");
    session.press("\x1b");
    session.shows("SUBCLUSTER");

    set_size(&session.line, 8, 40);
    session.top.signal(Signal::WINCH);
    until("it is redrawn smaller", || {
        let screen = session.screen();
        screen.lines().count() == 8 && screen.lines().all(|line| line.len() <= 40)
    });
    set_size(&session.line, 24, 80);
    session.top.signal(Signal::WINCH);

    sandbox.daemon("sc2-rm1").kill();
    session.shows("no answer from subcluster sc2");
    sandbox.daemon("router1").kill();
    session.shows("no Router is reachable");
    sandbox.run("up --detach").succeeds();
    until("it recovers", || !["Not updated", "Incomplete"].iter().any(|it| session.screen().contains(it)));
    assert!(session.written().contains("\x1b[1;31m"));
    session.ends_with_the_terminal_restored(|it| it.press("q"));

    Session::start(&mut sandbox.command("yarn top -delay 1"))
        .ends_with_the_terminal_restored(|it| it.press("\x03"));
    for signal in [Signal::TERM, Signal::HUP] {
        Session::start(top().env("NO_COLOR", "1")).ends_with_the_terminal_restored(|it| {
            assert!(!it.written().contains("\x1b[33m"), "a full bar is yellow unless colours are off");
            it.top.signal(signal);
        });
    }
    let mut under_nohup = sandbox.command_with_signals("--ignore-signal=HUP", "top");
    Session::start(&mut under_nohup).ends_with_the_terminal_restored(|it| {
        it.top.signal(Signal::HUP);
        it.press("?");
        it.shows("Reverse the order");
        it.press("\x03");
    });
}

#[test]
fn in_a_pipe_it_prints_one_frame_or_one_snapshot() {
    let (sandbox, [first, second]) = busy_federation();
    let frame = sandbox.run("top").succeeds();
    for part in ["2 nodes, 2 applications", "100%  4 of 4", "\nsc2  ", "\ndefault  ", &first, &second] {
        assert!(frame.contains(part) && !frame.contains('\x1b'), "no {part:?} in\n{frame}");
    }
    let listed = |line: &str| {
        let frame = sandbox.run(line).succeeds();
        [&first, &second].map(|id| frame.contains(id))
    };
    assert_eq!(listed("top --user other"), [false, true]);
    assert_eq!(listed("top --queue elsewhere"), [false, false]);
    assert_eq!(listed("yarn top -users tester,nobody -queues default"), [true, false]);
    assert_eq!(listed("yarn top -types SPARK"), [false, false]);
    let cut = sandbox.run("yarn top -rows 6 -cols 30").succeeds();
    assert!(cut.lines().count() == 6 && cut.lines().all(|line| line.len() <= 30), "{cut}");

    let snapshot = sandbox.json("top");
    assert_eq!(snapshot["total"]["capacity"], json!({"memory_mib": 4096, "vcores": 4}));
    assert_eq!([&snapshot["missing"], &snapshot["queues"][0]["path"]], [&json!([]), &json!("root.default")]);
    assert_eq!([0, 1].map(|at| snapshot["applications"][at]["id"].clone()), [first, second]);

    sandbox.run("top --interval 1ms").fails(2, &["100ms"]);
    sandbox.run("yarn top -delay 0").fails_in_one_line(1, &["-delay 0"]);
    let nobody = closed_port();
    sandbox
        .run(&format!("top --router {}", nobody.local_addr().unwrap()))
        .fails_in_one_line(3, &["no Router"]);
}
