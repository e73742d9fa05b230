//! A folder to run `steelwool` in, and ways to wait for what it does.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::net::{AddressFamily, SocketType};
use rustix::process::{Pid, Signal};
use serde::Deserialize;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

/// Only a hang takes this long, even in a debug build on a busy machine.
pub(crate) const LIMIT: Duration = Duration::from_secs(90);

/// One subcluster of one node, for tests that need no more.
pub(crate) const SMALL: &str = "--subclusters 1 --nodes 1";

#[track_caller]
pub(crate) fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < LIMIT, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub(crate) fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, || condition().then_some(()));
}

/// The working and temporary folder of every command that a test runs. Dropping it stops its federation.
pub(crate) struct Sandbox {
    _temporary: TempDir,
    root: PathBuf,
}

/// An entry of `cluster.json`.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Daemon {
    pub(crate) role: String,
    pub(crate) id: String,
    pub(crate) subcluster: Option<String>,
    pub(crate) pid: i32,
    pub(crate) web: String,
}

/// A task's record of its own start.
#[derive(Debug)]
pub(crate) struct Start {
    pub(crate) index: u32,
    pub(crate) subcluster: String,
    pub(crate) pid: i32,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let temporary = tempfile::Builder::new().prefix("steelwool-test-").tempdir().unwrap();
        let root = temporary.path().canonicalize().unwrap();
        fs::create_dir(root.join("tmp")).unwrap();
        Self { _temporary: temporary, root }
    }

    /// With a federation that was started with these options.
    pub(crate) fn up(options: &str) -> Self {
        Self::with_files(options, &[])
    }

    /// Like [`Sandbox::up`], with these queues.
    pub(crate) fn with_queues(options: &str, queues: &str) -> Self {
        Self::with_files(&format!("{options} --queues queues.toml"), &[("queues.toml", queues)])
    }

    /// Like [`Sandbox::up`], with these files for the options to name.
    pub(crate) fn with_files(options: &str, files: &[(&str, &str)]) -> Self {
        let sandbox = Self::new();
        files.iter().for_each(|(name, content)| sandbox.write(name, content));
        sandbox.run(&format!("up --detach --random-ports {options}")).succeeds();
        sandbox
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn write(&self, name: &str, content: &str) {
        fs::write(self.path(name), content).unwrap();
    }

    /// `steelwool` with the words of `line`, in a process group of its own, as a shell would start it.
    pub(crate) fn command(&self, line: &str) -> Command {
        self.confined(Command::new(env!("CARGO_BIN_EXE_steelwool")), line)
    }

    /// With signals as that option of `env` sets them, whatever the tests inherited from `nohup` or a shell.
    pub(crate) fn command_with_signals(&self, option: &str, line: &str) -> Command {
        let mut command = Command::new("env");
        command.args([option, env!("CARGO_BIN_EXE_steelwool")]);
        self.confined(command, line)
    }

    fn confined(&self, mut command: Command, line: &str) -> Command {
        command.args(line.split_whitespace()).current_dir(&self.root).env("TMPDIR", self.path("tmp"));
        for variable in
            ["STEELWOOL_ROUTER", "STEELWOOL_DIR", "STEELWOOL_LOG", "HADOOP_CONF_DIR", "YARN_CONF_DIR"]
        {
            command.env_remove(variable);
        }
        command.env("HADOOP_USER_NAME", "tester").stdin(Stdio::null()).process_group(0);
        command
    }

    pub(crate) fn start(&self, line: &str, more: &[&OsStr]) -> Running {
        Running::start(self.command(line).args(more))
    }

    #[track_caller]
    pub(crate) fn run(&self, line: &str) -> Ended {
        self.start(line, &[]).wait()
    }

    #[track_caller]
    pub(crate) fn run_as(&self, user: &str, line: &str) -> Ended {
        Running::start(self.command(line).env("HADOOP_USER_NAME", user)).wait()
    }

    #[track_caller]
    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.run(&format!("{line} --json")).succeeds()).unwrap()
    }

    /// Runs a shell script as a job. Each task first records its start, and may call `gate NAME` to wait until
    /// the test writes that file.
    pub(crate) fn job(&self, options: &str, script: &str) -> Running {
        let prelude = r#"
            I=$STEELWOOL_TASK_INDEX
            gate() { while [ -d "$SANDBOX" ] && [ ! -e "$SANDBOX/$1" ]; do sleep 0.1; done; }
            echo "$I $STEELWOOL_SUBCLUSTER $$" >> "$SANDBOX/starts"
        "#;
        let words = ["--env", &format!("SANDBOX={}", self.root.display()), "--", "sh", "-c"];
        Running::start(self.command(&format!("run {options}")).args(words).arg(format!("{prelude}{script}")))
    }

    /// Like [`Sandbox::job`], but returns the application's id at once.
    pub(crate) fn detach(&self, options: &str, script: &str) -> String {
        self.job(&format!("--detach {options}"), script).wait().succeeds().trim_end().to_owned()
    }

    /// In order of index.
    pub(crate) fn starts(&self) -> Vec<Start> {
        let parse = |line: &str| {
            let [index, subcluster, pid] = line.split(' ').collect::<Vec<_>>().try_into().unwrap();
            Start {
                index: index.parse().unwrap(),
                subcluster: subcluster.to_owned(),
                pid: pid.parse().unwrap(),
            }
        };
        let text = fs::read_to_string(self.path("starts")).unwrap_or_default();
        let mut starts: Vec<_> = text.lines().map(parse).collect();
        starts.sort_by_key(|start| start.index);
        starts
    }

    #[track_caller]
    pub(crate) fn await_starts(&self, count: usize) -> Vec<Start> {
        eventually(&format!("{count} tasks start"), || Some(self.starts()).filter(|all| all.len() >= count))
    }

    /// All that a thread dump leaves of a container with no JVM.
    pub(crate) fn await_process_list(&self, application: &str, container: &str) {
        let logs = format!("app logs {application} --container {container}");
        until("its processes are listed", || self.run(&logs).fails(0, &[]).stderr.contains("COMMAND"));
    }

    pub(crate) fn started_indexes(&self) -> Vec<u32> {
        self.starts().iter().map(|start| start.index).collect()
    }

    /// The status of the application that was submitted last.
    pub(crate) fn latest(&self) -> Value {
        self.json(&format!("app status {}", self.json("app list")[0]["id"].as_str().unwrap()))
    }

    pub(crate) fn daemons(&self) -> Vec<Daemon> {
        let mut cluster: Value =
            serde_json::from_slice(&fs::read(self.path(".steelwool/cluster.json")).unwrap()).unwrap();
        serde_json::from_value(cluster["daemons"].take()).unwrap()
    }

    pub(crate) fn daemon(&self, id: &str) -> Daemon {
        self.daemons().into_iter().find(|daemon| daemon.id == id).unwrap()
    }

    /// The id and command line of each process that works in the sandbox, or has one of its files open.
    pub(crate) fn processes(&self) -> Vec<(i32, String)> {
        let is_inside =
            |link: PathBuf| fs::read_link(link).is_ok_and(|target| target.starts_with(&self.root));
        let describe = |folder: PathBuf| {
            let pid = folder.file_name()?.to_str()?.parse().ok()?;
            let is_a_test = fs::read_link(folder.join("exe")).ok()? == std::env::current_exe().unwrap();
            let mut open = fs::read_dir(folder.join("fd")).ok()?.flatten().map(|entry| entry.path());
            if is_a_test || !(is_inside(folder.join("cwd")) || open.any(is_inside)) {
                return None;
            }
            Some((pid, String::from_utf8_lossy(&fs::read(folder.join("cmdline")).ok()?).replace('\0', " ")))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(|entry| describe(entry.path())).collect()
    }

    pub(crate) fn temporary_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.path("tmp")).unwrap().map(|entry| entry.unwrap().path()).collect()
    }

    fn show_logs(&self) {
        for entry in fs::read_dir(self.path(".steelwool")).into_iter().flatten().flatten() {
            if let Ok(log) = fs::read_to_string(entry.path().join("daemon.log")) {
                let lines: Vec<_> = log.lines().collect();
                println!(
                    "--- {:?}\n{}",
                    entry.file_name(),
                    lines[lines.len().saturating_sub(25)..].join("\n")
                );
            }
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.show_logs();
        }
        let _ = self.command("down").output();
    }
}

impl Daemon {
    /// `kill -9`.
    pub(crate) fn kill(&self) {
        kill(self.pid);
    }

    pub(crate) fn address(&self) -> &str {
        self.web.strip_prefix("http://").unwrap()
    }

    /// The status code and the body.
    pub(crate) fn get(&self, path: &str) -> (u16, String) {
        let mut connection = TcpStream::connect(self.address()).unwrap();
        connection.set_read_timeout(Some(LIMIT)).unwrap();
        connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).unwrap();
        let mut answer = String::new();
        connection.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }
}

/// Bound but not listening: connections are refused, and nothing else can take the port.
pub(crate) fn closed_port() -> TcpListener {
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::STREAM, None).unwrap();
    rustix::net::bind(&socket, &"127.0.0.1:0".parse::<SocketAddr>().unwrap()).unwrap();
    socket.into()
}

pub(crate) fn kill(pid: i32) {
    rustix::process::kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    until("a killed process is gone", || !is_alive(pid));
}

/// A zombie counts as dead once its other threads have gone too.
pub(crate) fn is_alive(pid: i32) -> bool {
    let status = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("status"));
    status.is_ok_and(|status| !(status.contains("State:\tZ") && status.contains("Threads:\t1\n")))
}

/// A command under way. Dropping it kills it.
pub(crate) struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::start_with(command, |file| file.into())
    }

    /// `choose` may replace the file that standard output goes to.
    pub(crate) fn start_with(command: &mut Command, choose: impl FnOnce(File) -> Stdio) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdout(choose(stdout.reopen().unwrap())).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub(crate) fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub(crate) fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    /// Signals the whole process group, as a terminal does.
    pub(crate) fn signal(&self, signal: Signal) {
        rustix::process::kill_process_group(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub(crate) fn wait(mut self) -> Ended {
        let status = eventually("the command exits", || self.child.try_wait().unwrap());
        Ended { code: status.code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("--- a command's output\n{}{}", self.stdout(), self.stderr());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub(crate) struct Ended {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ended {
    /// Returns standard output.
    #[track_caller]
    pub(crate) fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Checks the exit status, and that standard error holds each of `words`.
    #[track_caller]
    pub(crate) fn fails(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        for word in words {
            assert!(self.stderr.contains(word), "no {word:?} in {self:#?}");
        }
        self
    }

    /// Like [`Ended::fails`], with one line on standard error as the only output.
    #[track_caller]
    pub(crate) fn fails_in_one_line(self, code: i32, words: &[&str]) {
        let ended = self.fails(code, words);
        assert!(ended.stdout.is_empty() && ended.stderr.lines().count() == 1, "{ended:#?}");
    }
}

pub(crate) fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}
