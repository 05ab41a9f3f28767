//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::commands::{
    agent, backtest, breaker, chaos, dev, doctor, gym, honey, incident, init, lockdown, overrule,
    ready, review, route, run, send, serve, state, topics, train, verify, watch,
};

/// The immune system for fleets of AI agents that talk over Kafka.
#[derive(Parser)]
#[command(
    name = "thymus",
    version,
    after_help = "Example:\n  thymus dev\n  thymus run -- python agent.py\n  thymus send --prompt 'Say hello'\n\nExit status: 0 on success, 1 if a task or a check failed, 2 for a wrong call."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

/// What every command takes.
#[derive(Args, Clone)]
#[command(next_help_heading = "Options for all commands")]
pub struct Options {
    /// The YAML config. Variables such as THYMUS_KAFKA__FORMAT override it
    #[arg(long, global = true, env = "THYMUS_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The Kafka brokers, in place of kafka.bootstrap_servers
    #[arg(long, global = true, value_name = "HOST:PORT")]
    pub kafka: Option<String>,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a first config, or Helm values
    ///
    /// It looks for Ollama, for providers' keys in their usual variables, and for Kafka. In a
    /// terminal it asks about what no flag has settled. It writes the names of secrets, and never a
    /// secret.
    #[command(
        after_help = "Examples:\n  thymus init\n  thymus init --helm --yes --kafka kafka.kafka.svc:9093 --kafka-login scram"
    )]
    Init(init::Args),
    /// Run all services in one process, on an in-memory broker unless --kafka is given
    ///
    /// It prints a line with `ready` and the addresses. Chaos is on, unless the config says
    /// otherwise. With no router.backends, it uses the models of the Ollama at OLLAMA_HOST (by
    /// default 127.0.0.1:11434), and looks again every 3 seconds. If there is none, it starts
    /// anyway and says what to do.
    #[command(after_help = "Example:\n  thymus dev --config thymus.yaml --kafka localhost:9092")]
    Dev(dev::Args),
    /// Run an agent under thymus, with no change to its code
    ///
    /// Its model calls go to the router, and its other HTTP and HTTPS calls to the gateway. It uses a
    /// running `thymus dev`, or the console at THYMUS_URL with the token in THYMUS_TOKEN or in
    /// the file THYMUS_TOKEN_FILE. Signals
    /// are passed on, and the exit status is the agent's. A summary of its calls goes to standard
    /// error.
    #[command(
        after_help = "Examples:\n  thymus run -- python agent.py\n  thymus run --agent billing --learn -- node agent.js"
    )]
    Run(run::Args),
    /// Run one service
    #[command(after_help = "Example:\n  thymus serve router --config thymus.yaml")]
    Serve(serve::Args),
    /// Sign in through your company's provider
    ///
    /// It prints a page to open, on any machine. Later commands for the same console then carry your
    /// name, unless THYMUS_TOKEN or THYMUS_TOKEN_FILE is set. `thymus run` never lends it to an agent.
    #[command(after_help = "Example:\n  THYMUS_URL=https://thymus.example.com thymus login")]
    Login,
    /// Forget the sign-in on this machine
    #[command(after_help = "Example:\n  thymus logout")]
    Logout,
    /// Publish tasks and wait for their results
    ///
    /// It prints each result as it comes. A bad row gets a `rejected` result that names its line,
    /// and the other rows go on. Tasks of one `session` get one record key, so they run in order.
    /// Without --wait-for-review, a `paused` result ends the wait and counts as a failure. With
    /// --topic and --config, results are also read from the agent's own result topic.
    #[command(
        after_help = "Examples:\n  thymus send --prompt 'Say hello'\n  thymus send tasks.csv --json > results.jsonl"
    )]
    Send(send::Args),
    /// Print any topic, decoded
    ///
    /// It reads from the beginning, joins no group and commits nothing. Dead letters always have
    /// their envelope.
    #[command(after_help = "Example:\n  thymus watch thymus.dead-letters --exit-at-end")]
    Watch(watch::Args),
    /// Say where tasks would go, with no broker and no model
    ///
    /// It needs no API key, and consults no session or budget. Each row has `id`, `sensitive`,
    /// `locality`, `tier`, `complexity`, `backend` and `reasons`. With no backends configured, both
    /// localities and both tiers count as present.
    #[command(after_help = "Example:\n  thymus route tasks.jsonl --json")]
    Route(route::Args),
    /// Tools for the router
    #[command(
        subcommand,
        after_help = "Example:\n  thymus router train outcomes.jsonl --out complexity.model"
    )]
    Router(RouterCommand),
    /// Score answers against their evidence, with no broker
    ///
    /// It prints each request's verdict, and needs no config. The shadow model joins if
    /// verifier.shadow is set. It exits with 1 if any answer pauses or any row is refused. The file
    /// that --out writes is for verifier.weights.
    #[command(
        after_help = "Examples:\n  thymus verify answers.jsonl\n  thymus verify labelled.csv --labels --out weights.json"
    )]
    Verify(verify::Args),
    /// List, show and decide the answers that wait for a person
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus review list\n  thymus review approve 4f1c…"
    )]
    Review(review::Command),
    /// List, open, close or fail over the fleet's breakers
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus breaker list\n  thymus breaker failover ledger us-east-2 --reason 'the region is down'"
    )]
    Breaker(breaker::Command),
    /// Make, plant, show, rotate or watch decoy credentials
    ///
    /// These commands need an operator's token. `rotate` exits with 1 if a place could not be
    /// replanted. A retired decoy is rotated again once it is planted again.
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus honey reveal HONEY_TEST_KEY\n  thymus honey plant SYNC_TOKEN --file .env"
    )]
    Honey(honey::Command),
    /// Show, engage, drill or lift lockdowns
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus lockdown status\n  thymus lockdown lift --reason 'the pod was replaced'"
    )]
    Lockdown(lockdown::Command),
    /// Break things on purpose: one fault, or an experiment
    ///
    /// `noise`, `lag`, `kill`, `http` and `run` wait for the verdict unless --detach is given. An
    /// interrupt stops the experiment.
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus chaos noise --topic thymus.test.orders --count 1000 --seed 7\n  thymus chaos run stress-test\n  thymus chaos stop --all"
    )]
    Chaos(chaos::Command),
    /// List, work on and close incidents, and export the failure museum
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus incident list\n  thymus incident close INC-7 --root-cause 'a full disk' --prevention 'an alert at 80%'"
    )]
    Incident(incident::Command),
    /// Overrule thymus on a task, a rule, a budget, an agent or a breaker
    #[command(
        after_help = "Examples:\n  thymus override list\n  thymus override top-up billing 50 --reason 'the quarter closes'"
    )]
    Override(overrule::Args),
    /// Serve the `resilience` MCP server on standard input and output
    ///
    /// It passes each call on to a console.
    #[command(
        after_help = "Example:\n  THYMUS_URL=https://thymus.example.com THYMUS_TOKEN=… thymus mcp"
    )]
    Mcp,
    /// Stress an agent, and find where it breaks
    ///
    /// `run`, `replay`, `improve`, `compare` and `pass-k` need no broker and no service. `improve`
    /// files its playbook in dev, and fails if it finds no significant gain.
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus gym run examples/gym/order-pipeline.yaml --seed 7\n  thymus gym compare saved.json today.json"
    )]
    Gym(gym::Command),
    /// Score an agent against ground truth, with its tools mocked
    ///
    /// Each command that prints a score exits with 1 unless the score shows an IQ above 95%. All
    /// but `run` need a lab. `export` prints CSV, or JSON Lines with --json.
    #[command(
        subcommand,
        after_help = "Example:\n  thymus backtest run examples/backtest/banking.yaml"
    )]
    Backtest(backtest::Command),
    /// Sandbox and promote agents, set their autonomy, and decide their actions
    ///
    /// `list` prints each agent's mode, version and level. `audit` prints its latest 200 calls.
    #[command(after_help = "Examples:\n  thymus agent register billing 2\n  thymus agent actions")]
    Agent(agent::Args),
    /// Try, file, compare, promote and roll back playbooks
    ///
    /// `match` prints each row's `id`, `rule` and `similarity`. The last two are null and 0 if no
    /// rule matches, and the similarity is 1 for a rule with no `like`. `promote` exits with 1 if
    /// the gate refuses. All but `match` and `import` need a lab.
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus playbook match general examples/playbooks/errors.csv\n  thymus playbook add examples/playbooks/shop.yaml\n  thymus playbook promote shop@1 --to production"
    )]
    Playbook(crate::commands::playbook::Command),
    /// Turn logs into a scenario, replay it, and find the playbook that would have prevented it
    ///
    /// `import` prints what it read and what it could not. `synthesize` prints the results before
    /// and after, and exits with 1 if no playbook would have helped.
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus twin import outage.har --out outage.json\n  thymus twin replay outage.json --speed 10\n  thymus twin synthesize outage.json"
    )]
    Twin(crate::commands::twin::Command),
    /// Print or create the topics, or print the ACLs that the services need
    ///
    /// With `kafka.format: avro`, `create` first registers the schemas, or warns that it could not.
    /// `acls` also covers each agent in router.result_topics.
    #[command(
        after_help = "Examples:\n  thymus topics create --kafka localhost:9092\n  thymus topics acls --service router --principal User:router"
    )]
    Topics(topics::Args),
    /// Back all state up to a file, or restore it onto an empty cluster
    ///
    /// These commands talk to Kafka, and not to a service. `export` prints how many records each
    /// topic had.
    #[command(
        subcommand,
        after_help = "Examples:\n  thymus state export backup.jsonl\n  thymus state import backup.jsonl --kafka new-kafka:9092"
    )]
    State(state::Command),
    /// Check the set-up, and say how to fix it
    ///
    /// It checks the config, components, rules, decoys, tokens, certificate, broker, topics, schema
    /// registry, each backend and the shadow model. Without --end-to-end it changes nothing, and
    /// has no model generate text.
    #[command(after_help = "Example:\n  thymus doctor --config thymus.yaml")]
    Doctor(doctor::Args),
    /// Say whether a running service is ready, and if not, what it waits for
    ///
    /// It prints what the service's /readyz says, and exits with 1 unless the service is ready.
    #[command(after_help = "Example:\n  thymus ready router")]
    Ready(ready::Args),
}

#[derive(Subcommand)]
pub enum RouterCommand {
    /// Learn from your own outcomes which prompts need the large model
    ///
    /// It prints the curve of quality against cost, on rows that it set aside.
    #[command(after_help = "Example:\n  thymus router train outcomes.jsonl --out complexity.model")]
    Train(train::Args),
}

#[cfg(test)]
mod tests {
    use std::path::Path;
    use std::sync::LazyLock;

    use clap::CommandFactory;
    use regex::Regex;

    use super::*;

    const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

    /// The words of each `thymus` command in `script`, also behind `sudo`, `exec`, a pipe or `$(`.
    fn calls(script: &str) -> Vec<Vec<String>> {
        const PIECE: &str = r#"'[^'\n]*'|"[^"\n]*"|[^\s'"|&;<>)#]+"#;
        const BEFORE: &str = r"^\s*(?:\$ )?(?:\w+=\S+ )*|\$\(|[|&;] |sudo |-- |compose exec \w+ ";
        static WORD: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(&format!("(?:{PIECE})+")).unwrap());
        static CALL: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(&format!("(?m)(?:{BEFORE})(thymus(?: +(?:{PIECE})+)+)")).unwrap()
        });
        let words = |line: &str| {
            let words = WORD.find_iter(line);
            words
                .map(|it| it.as_str().replace(['\'', '"'], ""))
                .collect()
        };
        CALL.captures_iter(&script.replace("\\\n", " "))
            .map(|found| words(&found[1]))
            .collect()
    }

    /// Fails unless each command parses, and each path of the repository's that it names exists.
    fn check(place: &str, script: &str) -> usize {
        let calls = calls(script);
        for words in &calls {
            let call = words.join(" ");
            if let Err(error) = Cli::try_parse_from(words) {
                assert!(!error.use_stderr(), "{place}: {call}\n{error}");
            }
            for word in words {
                let top = word.split_once('/').map_or("", |(top, _)| top);
                let is_ours = !["", ".", ".."].contains(&top) && Path::new(ROOT).join(top).is_dir();
                assert!(
                    !is_ours || Path::new(ROOT).join(word).exists(),
                    "{place}: {call}\nthere is no {word}"
                );
            }
        }
        calls.len()
    }

    #[test]
    fn commands_are_found_wherever_a_shell_would_run_them() {
        let script = "A=1 thymus send -p 'a | b' \\\n  --json > out # thymus no\n\
                      curl \"$(thymus honey reveal X)\" | thymus route -\nhelm test thymus -n ops";
        let found: Vec<_> = calls(script).iter().map(|it| it.join(",")).collect();
        assert_eq!(
            found,
            [
                "thymus,send,-p,a | b,--json",
                "thymus,honey,reveal,X",
                "thymus,route,-"
            ]
        );
    }

    #[test]
    fn every_command_in_the_docs_parses() {
        let mut paths = vec![
            Path::new(ROOT).join("docs"),
            Path::new(ROOT).join("README.md"),
        ];
        let mut count = 0;
        while let Some(page) = paths.pop() {
            if page.is_dir() {
                paths.extend(page.read_dir().unwrap().map(|entry| entry.unwrap().path()));
            }
            if page.extension().is_none_or(|it| it != "md") {
                continue;
            }
            let text = std::fs::read_to_string(&page).unwrap();
            let blocks = text.split("\n```").skip(1).step_by(2);
            for script in blocks.filter_map(|block| block.strip_prefix("sh\n")) {
                count += check(&page.display().to_string(), script);
            }
        }
        assert!(count > 80, "only {count} commands were found");
    }

    #[test]
    fn every_help_has_an_example_of_its_own_command_that_parses() {
        let mut commands = vec![Cli::command()];
        while let Some(command) = commands.pop() {
            let name = command.get_name();
            let help = command.get_after_help().map(ToString::to_string);
            let help = help.unwrap_or_default();
            check(name, &help);
            assert!(
                help.contains("Example") && calls(&help).concat().iter().any(|word| word == name),
                "{name} has no example"
            );
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
