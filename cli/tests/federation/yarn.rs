//! `steelwool yarn`. The interoperability tests compare it with Hadoop's own classes.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use crate::harness::{Running, SMALL, Sandbox, until};

const NO_SUCH: &str = "application_1600000000000_0007";

#[track_caller]
fn yarn(sandbox: &Sandbox, line: &str) -> String {
    sandbox.run(&format!("yarn {line}")).succeeds()
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}

/// The id of the one task of the latest application, and its node's.
fn task(sandbox: &Sandbox) -> (String, String) {
    sandbox.await_starts(1);
    let status = sandbox.latest();
    let task = status["containers"].as_array().unwrap().iter().find(|container| container["master"] == false);
    ["id", "node"].map(|field| task.unwrap()[field].as_str().unwrap().to_owned()).into()
}

#[test]
fn applications_attempts_and_containers_are_shown_and_ended() {
    let sandbox = Sandbox::up(SMALL);
    let id = sandbox.detach("--name nightly", "gate never");
    let (container, node) = task(&sandbox);
    let attempt = format!("{}_000001", id.replace("application", "appattempt"));

    let list = yarn(&sandbox, "application -list");
    let lines: Vec<_> = list.lines().collect();
    assert_eq!(
        lines[0],
        "Total number of applications (application-types: [], states: [SUBMITTED, ACCEPTED, RUNNING] and tags: []):1"
    );
    assert!(lines[2].starts_with(&format!("{id}\t             nightly\t")), "{list}");
    for filter in ["-appStates NEW", "-appStates finished,killed", "-appTypes spark", "-appTags red"] {
        assert_holds(&yarn(&sandbox, &format!("app -list {filter}")), &["):0\n"]);
    }
    assert_holds(
        &yarn(&sandbox, &format!("app -appId {id} -updateLifetime 3600")),
        &["Successfully updated LIFETIME"],
    );
    let status = yarn(&sandbox, &format!("application -status {id}"));
    assert_holds(&status, &["\tUser : tester\n", "\tState : RUNNING\n", "\tRemainingTime : 35"]);

    assert_holds(&yarn(&sandbox, &format!("applicationattempt -list {id}")), &["attempts :1\n", &attempt]);
    assert_holds(&yarn(&sandbox, &format!("applicationattempt -status {attempt}")), &["\tState : RUNNING\n"]);
    assert_holds(&yarn(&sandbox, &format!("container -list {attempt}")), &["containers :2\n", &container]);
    assert_holds(
        &yarn(&sandbox, &format!("container -status {container}")),
        &[&format!("\tHost : {node}\n")],
    );
    yarn(&sandbox, &format!("container -signal {container}"));
    sandbox.await_process_list(&id, &container);

    let other = sandbox.detach("", "gate never");
    sandbox.await_starts(2);
    yarn(&sandbox, &format!("applicationattempt -fail {attempt}"));
    assert_eq!(
        yarn(&sandbox, &format!("application -kill {id} {NO_SUCH} {other}")),
        format!(
            "Application {id} has already finished \nApplication with id '{NO_SUCH}' doesn't exist in RM.\n\
             Killing application {other}\n"
        )
    );
    assert_holds(&yarn(&sandbox, "app -list -appStates ALL"), &["):2\n", "  FAILED\t", "  KILLED\t"]);
    for line in [
        format!("application -status {NO_SUCH}"),
        format!("application -kill {NO_SUCH}"),
        format!("applicationattempt -status {attempt}9"),
        format!("container -status {container}9"),
    ] {
        assert_holds(&sandbox.run(&format!("yarn {line}")).fails(255, &[]).stdout, &["doesn't exist in RM"]);
    }
}

#[test]
fn nodes_and_queues_are_shown() {
    let sandbox = Sandbox::up(SMALL);
    let node = sandbox.daemon("sc1-nm1").address().to_owned();
    assert_eq!(
        yarn(&sandbox, "node -list -ALL"),
        format!(
            "Total Nodes:1\n         Node-Id\t     Node-State\tNode-Http-Address\tNumber-of-Running-Containers\n \
             {node}\t        RUNNING\t  {node}\t                           0\n"
        )
    );
    assert_holds(
        &yarn(&sandbox, "node -list -showDetails"),
        &["\tConfigured Resources : <memory:4096, vCores:4>\n"],
    );
    assert_holds(&yarn(&sandbox, "node -list -states lost,unhealthy"), &["Total Nodes:0\n"]);
    assert_holds(&yarn(&sandbox, &format!("node -status {node}")), &["\tMemory-Capacity : 4096MB\n"]);
    assert_eq!(
        yarn(&sandbox, "node -status other:1"),
        "Could not find the node report for node id : other:1\n"
    );

    assert_holds(
        &yarn(&sandbox, "queue -status default"),
        &["\nQueue Path : root.default\n\tState : RUNNING\n"],
    );
    assert_eq!(
        yarn(&sandbox, "queue -list all"),
        "\
+-----------------------------------------------------------------------------------------------------------------------+
|                                                  1 queues were found                                                  |
+------------+--------------+---------+----------+------------------+------------------+--------+-----------------------+
| Queue Name |  Queue Path  |  State  | Capacity | Current Capacity | Maximum Capacity | Weight | Maximum Parallel Apps |
+------------+--------------+---------+----------+------------------+------------------+--------+-----------------------+
|  default   | root.default | RUNNING | 100.00%  |       .00%       |     100.00%      | -1.00  |      2147483647       |
+------------+--------------+---------+----------+------------------+------------------+--------+-----------------------+
"
    );
    sandbox.run("yarn queue -status nowhere").fails(255, &[]);
}

const TEAMS: &str = r#"
max-priority = 10
preemption = true

[queues.default]
share = "50%"
labels = []
preemptable = false

[queues.ml]
share = "25%"
labels = ["gpu"]
default-label = "gpu"
max-running = 7

[queues.lab]
share = "25%"
"#;

#[test]
fn an_application_on_a_labelled_node_is_moved_and_given_a_priority() {
    let sandbox = Sandbox::new();
    sandbox.write("queues.toml", TEAMS);
    sandbox.write("node.toml", "rack = '/dc1/r7'\nlabel = 'gpu'\n[resources]\ngpu = 2\n");
    sandbox
        .run(&format!("up --detach --random-ports {SMALL} --queues queues.toml --config node.toml"))
        .succeeds();
    let id = sandbox.detach("--queue lab --label gpu --resource gpu=1", "gate never");
    let (_, node) = task(&sandbox);

    assert_holds(
        &yarn(&sandbox, &format!("node -status {node}")),
        &["\tRack : /dc1/r7\n", "\tNode-Labels : gpu\n"],
    );
    assert_holds(
        &yarn(&sandbox, "node -list -showDetails"),
        &["<memory:4096, vCores:4, yarn.io/gpu: 2>\n", ", yarn.io/gpu: 1>\n", "\tNode-Labels : gpu\n"],
    );
    sandbox.run("node label add ssd").succeeds();
    assert_eq!(
        yarn(&sandbox, "cluster --list-node-labels"),
        "Node Labels: <gpu:exclusivity=true>,<ssd:exclusivity=true>\n"
    );
    assert_holds(
        &yarn(&sandbox, "queue -status ml"),
        &[
            "\tCapacity : 25.00%\n",
            "Apps : 7\n\tDefault Node Label expression : gpu\n\tAccessible Node Labels : gpu\n\tPreemption : enabled\n",
        ],
    );
    assert_holds(&yarn(&sandbox, "queue -status default"), &["Node Labels : \n\tPreemption : disabled\n"]);

    assert_eq!(
        yarn(&sandbox, &format!("application -movetoqueue {id} -queue ml")),
        format!("Moving application {id} to queue ml\nSuccessfully completed move.\n")
    );
    let set_priority = |priority: i32| yarn(&sandbox, &format!("app -appId {id} -updatePriority {priority}"));
    assert_holds(
        &set_priority(-3),
        &[&format!("Successfully updated the application {id} with priority '-3'\n")],
    );
    assert_holds(&set_priority(99), &["to cluster max priority"]);
    let status = || yarn(&sandbox, &format!("application -status {id}"));
    assert_holds(
        &status(),
        &[
            "\tQueue : root.ml\n\tApplication Priority : 10\n",
            "\tApplication Node Label Expression : gpu\n\tAM container Node Label Expression : gpu\n",
        ],
    );
    sandbox.run(&format!("yarn app -appId {id} -changeQueue nowhere")).fails(1, &["nowhere"]);
    yarn(&sandbox, &format!("app -appId {id} -changeQueue lab"));
    assert_holds(&status(), &["\tQueue : root.lab\n"]);

    sandbox.write("queues.toml", &format!("{TEAMS}stopped = true\n"));
    sandbox.run("queue apply queues.toml").succeeds();
    assert_holds(&yarn(&sandbox, "queue -list root"), &["| DRAINING |"]);
    yarn(&sandbox, &format!("app -kill {id}"));
    until("the queue has drained", || yarn(&sandbox, "queue -status lab").contains("\tState : STOPPED\n"));
    assert_holds(&yarn(&sandbox, &format!("app -appId {id} -changeQueue ml")), &["has already finished"]);
    assert_holds(&set_priority(1), &["keeping old priority"]);
}

#[test]
fn a_fair_queue_is_shown_in_that_schedulers_format() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "queues.toml",
        "scheduler = 'fair'\n[queues.default]\n[queues.etl]\nshare = 3\nfloor = { memory = '1g', vcores = 1 }\n",
    );
    sandbox.run(&format!("up --detach --random-ports {SMALL} --queues queues.toml")).succeeds();
    assert_eq!(
        yarn(&sandbox, "queue -status etl"),
        "Queue Information : \nScheduler Name : FairScheduler\nQueue Name : root.etl\n\tWeight : 3.00\n\
         \tState : RUNNING\n\tMinResource : <memory : 1024, vCores:1>\n\tMaxResource : <memory : 4096, vCores:4>\n\
         \tReservedResource : <memory : 0, vCores:0>\n\tSteadyFairShare : <memory : 3072, vCores:3>\n\
         \tQueue Preemption : disabled\n"
    );
}

#[test]
fn logs_are_printed_during_and_after_a_job() {
    let sandbox = Sandbox::up("--nodes 1");
    let id = sandbox.detach("", "echo 0123456789; echo warning >&2; echo > \"$SANDBOX/written\"; gate go");
    let (container, node) = task(&sandbox);
    until("the task has written", || sandbox.path("written").exists());
    let logs = |options: &str| yarn(&sandbox, &format!("logs -applicationId {id} {options}"));
    let title = format!("Container: {container} on {node}\n");

    let running = logs("");
    assert_holds(
        &running,
        &[&title, "LogLength:11\nLogContents:\n0123456789\nEnd of LogType:stdout.This log", "warning"],
    );
    assert!(!logs("-am 1").contains("warning"));
    assert_holds(&logs("-show_application_log_info"), &["Application State: Running.\n", &title]);
    sandbox
        .run(&format!("yarn logs -applicationId {id} -list_nodes"))
        .fails_in_one_line(255, &["has not ended"]);

    sandbox.write("go", "");
    sandbox.run(&format!("app wait {id}")).succeeds();
    for (size, part) in [("4", "0123"), ("-4", "789\n")] {
        let text = yarn(&sandbox, &format!("logs -containerId {container} -log_files stdout -size {size}"));
        let end =
            format!("LogLength:11\nLogContents:\n{part}\nEnd of LogType:stdout\n{}\n\n", "*".repeat(71));
        assert!(text.starts_with(&title) && text.ends_with(&end), "{text}");
    }
    let errors = logs(&format!("-log_files_pattern err$ -nodeAddress {node} -appOwner tester"));
    assert!(errors.contains("warning") && !errors.contains("0123"), "{errors}");
    assert_holds(&logs("-show_container_log_info"), &[&title, &format!("{:>30}\t{:>30}\t", "stdout", 11)]);
    let folder = node.replace(':', "_");
    assert_holds(&logs("-list_nodes"), &[&format!("{folder}\n")]);
    assert_eq!(logs("-out saved"), "");
    let saved = fs::read_to_string(sandbox.path(&format!("saved/{folder}/{container}"))).unwrap();
    assert_eq!(saved, logs(&format!("-containerId {container}")));

    for (options, cause) in
        [("-log_files none", "such a name"), ("-am 2", "has had 1"), ("-nodeAddress a:1", "no node")]
    {
        sandbox.run(&format!("yarn logs -applicationId {id} {options}")).fails_in_one_line(255, &[cause]);
    }
    sandbox
        .run(&format!("yarn logs -applicationId {id} -size_limit_mb 0"))
        .fails_in_one_line(1, &["over 0 MiB"]);
}

#[test]
fn a_link_named_yarn_finds_the_routers_in_hadoops_configuration() {
    let (sandbox, elsewhere) = (Sandbox::up(&format!("{SMALL} --routers 2")), Sandbox::new());
    sandbox.daemon("router1").kill();
    symlink(env!("CARGO_BIN_EXE_steelwool"), elsewhere.path("yarn")).unwrap();
    let folder = sandbox.path(".steelwool/hadoop-conf").display().to_string();
    let run = |line: &str, variable: &str| {
        let mut command = Command::new(elsewhere.path("yarn"));
        command.args(line.split(' ')).current_dir(elsewhere.path("")).env_clear().env(variable, &folder);
        Running::start(&mut command).wait()
    };
    let address = sandbox.daemon("router2").address().to_owned();
    for (line, variable) in [
        ("node -list".to_owned(), "HADOOP_CONF_DIR"),
        ("node -list".to_owned(), "YARN_CONF_DIR"),
        (format!("--config {folder} node -list"), "UNUSED"),
        (format!("node -conf {folder}/yarn-site.xml -list"), "UNUSED"),
        (format!("node -Dyarn.resourcemanager.address={address} -list"), "UNUSED"),
        (format!("node -list --router {address}"), "UNUSED"),
    ] {
        assert_holds(&run(&line, variable).succeeds(), &["Total Nodes:1\n"]);
    }
    run("node -list", "UNUSED").fails_in_one_line(3, &["HADOOP_CONF_DIR"]);
    // What the command line names is never passed over for the federation at hand.
    sandbox.run("yarn --config tmp node -list").fails_in_one_line(2, &["names no Router"]);
}

#[test]
fn some_commands_need_no_federation() {
    let sandbox = Sandbox::new();
    assert!(yarn(&sandbox, "version").starts_with("Hadoop 3.4.2\n"));
    assert_holds(&yarn(&sandbox, "--help"), &["applicationattempt"]);
    assert_holds(&yarn(&sandbox, "logs -help"), &[" -log_files <"]);
    assert_holds(&sandbox.run("yarn application -status").fails(255, &[]).stdout, &["Missing argument"]);
    assert_holds(
        &sandbox.run("yarn app -list -appStates odd").fails(255, &[]).stdout,
        &["state odd is invalid"],
    );
    sandbox.run("yarn application -status banana").fails_in_one_line(1, &["not an application id"]);
    for line in [format!("-movetoqueue {NO_SUCH}"), "-changeQueue b".into(), "-updatePriority 1".into()] {
        assert_holds(
            &sandbox.run(&format!("yarn app {line}")).fails(255, &[]).stdout,
            &["usage: application"],
        );
    }
    sandbox
        .run(&format!("yarn app -appId {NO_SUCH} -updatePriority high"))
        .fails_in_one_line(1, &["no priority"]);
    for line in ["timelineserver", "application -destroy a", "cluster --list-node-attributes"] {
        sandbox.run(&format!("yarn {line}")).fails_in_one_line(1, &["does not support"]);
    }

    fs::create_dir(sandbox.path("lib")).unwrap();
    ["lib/b.jar", "lib/a.jar", "lib/notes"].into_iter().for_each(|name| sandbox.write(name, ""));
    let classpath = |options: &str| {
        let mut command = sandbox.command(&format!("yarn --config tmp classpath {options}"));
        Running::start(command.env_clear().env("HADOOP_CLASSPATH", "lib/*:other.jar")).wait().succeeds()
    };
    assert_eq!(classpath(""), "tmp:lib/*:other.jar\n");
    assert_eq!(classpath("--glob"), "tmp:lib/a.jar:lib/b.jar:other.jar\n");
    classpath("--jar all.jar");
    let mut jar = zip::ZipArchive::new(fs::File::open(sandbox.path("all.jar")).unwrap()).unwrap();
    let manifest = std::io::read_to_string(jar.by_name("META-INF/MANIFEST.MF").unwrap()).unwrap();
    assert_holds(&manifest.replace("\r\n ", ""), &["\r\nClass-Path: file:/", "/tmp/ file:/", "/lib/b.jar "]);
}
