//! The verdict on an application, and the standard suite.

use thymus_testbed::{Process, Python};

use super::*;

#[test]
fn a_run_that_could_prove_nothing_does_not_pass() {
    let proxied = Proxied::on(
        Bus::in_memory(),
        |bus| json!({"chaos": {"topics": [bus.name("orders")]}}),
    );
    let bus = &proxied.chaos.bus;
    bus.create("invoices", 1, &[]);
    let verify = json!({"input": bus.name("orders"), "output": bus.name("invoices"), "field": "id", "quiet": "100ms", "within": "100ms"});
    let sends = with(verify.clone(), json!({"send": {"id": 1}}));
    let fault =
        json!({"kafka": {"topic": bus.name("orders"), "fault": "duplicate", "duration": "200ms"}});
    for (verify, step, why) in [
        (&verify, json!({"wait": "100ms"}), "no input came"),
        (&sends, fault, "nothing came through the proxy"),
        (&sends, json!({"wait": "1s"}), "lost, 0 doubled"),
    ] {
        let file = temp_file(json!({"name": "try", "verify": verify, "steps": [step]}));
        let report = proxied
            .chaos
            .report(&format!("run {}", file.path().display()), 1);
        assert_holds(&report["reason"], why);
    }
}

mod outside {
    use super::*;

    const QUICKLY: &str = "--field id --duration 3s --quiet 1500ms --within 10s --json";

    /// The example in one `style`, on topics of its own.
    fn invoicer(style: &str) -> (Proxied, Process) {
        let proxied = Proxied::on(
            Bus::shared(),
            |bus| json!({"chaos": {"topics": [bus.name("*")]}}),
        );
        let bus = &proxied.chaos.bus;
        bus.create("invoices", 1, &[]);
        let mut python = Python::install().unwrap().command();
        python.arg(in_repository("examples/invoicer.py"));
        python.args([
            &proxied.address,
            &bus.name("orders"),
            &bus.name("invoices"),
            style,
        ]);
        let mut process = Process::spawn(style, &mut python).unwrap();
        process.wait_for_log("assigned", LIMIT).unwrap();
        (proxied, process)
    }

    fn suite(proxied: &Proxied, args: &str, code: i32) -> Vec<Value> {
        let group = "--input @orders --output @invoices --group @invoices";
        let args = format!(r#"suite {group} --send {{"id":"order"}} {QUICKLY} {args}"#);
        proxied.chaos.run(&args).exits(code).rows()
    }

    fn has(report: &Value, what: &str) -> bool {
        report["delivery"][what]
            .as_u64()
            .unwrap_or_else(|| panic!("{report}"))
            > 0
    }

    #[test]
    fn three_consumers_are_told_apart_on_any_seed() {
        let seed = fastrand::u32(..);
        let tell = |style: &str, code, expected: [(bool, bool); 2]| {
            let (proxied, _invoicer) = invoicer(style);
            let reports = suite(
                &proxied,
                &format!("--only duplicate,broker-error --seed {seed}"),
                code,
            );
            let found = Vec::from_iter(
                reports
                    .iter()
                    .map(|it| (has(it, "lost"), has(it, "doubled"))),
            );
            assert_eq!(found, expected, "{style}, seed {seed}: {reports:?}");
            proxied
        };
        let (none, lost, doubled) = ((false, false), (true, false), (false, true));
        std::thread::scope(|threads| {
            threads.spawn(|| tell("commits-early", 1, [none, lost]));
            threads.spawn(|| tell("repeats", 1, [doubled, none]));
            let (proxied, _invoicer) = invoicer("right");
            let junit = temp_file("");
            let half = |cases| {
                suite(
                    &proxied,
                    &format!(
                        "--only {cases} --seed {seed} --junit {}",
                        junit.path().display()
                    ),
                    0,
                )
            };
            half("duplicate,rebalance,lost-commit,broker-error");
            half("leader-election,lost-ack,disconnect,latency");
            let xml = std::fs::read_to_string(&junit).unwrap();
            assert_holds_all(&xml, &[r#"<testsuite name="lost-ack""#, r#"failures="0""#]);
        });
    }

    #[test]
    fn each_doubled_record_names_its_step_and_the_run_shrinks_to_that_step() {
        let (proxied, _invoicer) = invoicer("repeats");
        let [orders, invoices] = ["orders", "invoices"].map(|it| proxied.chaos.bus.name(it));
        let verify = json!({"input": orders, "output": invoices, "field": "id", "send": {"id": 0}, "quiet": "1s"});
        let duplicate = json!({"kafka": {"fault": "duplicate", "topic": orders, "percent": 50.0, "duration": "1s 900ms"}});
        let latency = json!({"kafka": {"fault": "latency", "topic": invoices, "latency": "10ms", "duration": "1s"}});
        let file =
            temp_file(json!({"name": "try", "verify": verify, "steps": [latency, duplicate]}));
        let rows = proxied
            .chaos
            .run(&format!("run {} --shrink --json", file.path().display()))
            .exits(1)
            .rows();
        let (delivery, findings) = (
            &rows[0]["delivery"],
            rows[0]["delivery"]["findings"].as_array().unwrap(),
        );
        assert_eq!(delivery["doubled"], findings.len());
        assert_has(
            findings.last().unwrap(),
            json!({"what": "doubled", "steps": [2]}),
        );
        assert_eq!(rows[1]["smallest"]["steps"], json!([duplicate]));
    }

    #[test]
    fn the_router_passes_the_suite() {
        let proxied = Proxied::on(
            Bus::shared(),
            |bus| json!({"chaos": {"topics": [bus.name("router.tasks")]}}),
        );
        let kafka = json!({"bootstrap_servers": proxied.address, "properties": {"heartbeat.interval.ms": "500"}});
        let _router = start(
            "router",
            &with(proxied.chaos.config.clone(), json!({"kafka": kafka})),
        );
        let topics = "--input @router.tasks --output @router.results --group @router";
        for cases in [
            "duplicate,rebalance,lost-commit,broker-error",
            "leader-election,lost-ack,disconnect,latency",
        ] {
            let args = format!(
                r#"suite {topics} --send {{"id":"task","prompt":"Hello"}} {QUICKLY} --only {cases}"#
            );
            assert_eq!(proxied.chaos.run(&args).exits(0).rows().len(), 4);
        }
    }
}
