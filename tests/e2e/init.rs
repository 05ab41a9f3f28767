//! `thymus init`, and what `doctor` makes of its files.

use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use thymus_testbed::Thymus;

use crate::harness::*;

/// `thymus` in `folder`, with no key and no Kafka from this machine's environment.
fn command(folder: &TempDir, args: &str) -> Command {
    let mut command = Thymus::command(program(), folder.path()).unwrap();
    for (name, _) in std::env::vars().filter(|(name, _)| name.ends_with("_API_KEY")) {
        command.env_remove(name);
    }
    command
        .env("KAFKA_BOOTSTRAP_SERVERS", "")
        .current_dir(folder)
        .args(args.split(' '));
    command
}

fn written(folder: &TempDir, name: &str) -> Value {
    yaml(&std::fs::read_to_string(folder.path().join(name)).unwrap())
}

#[test]
fn it_names_keys_without_writing_them_and_replaces_no_file() {
    let (folder, key) = (TempDir::new().unwrap(), fresh_token());
    let run = |args| Ran::of(command(&folder, args).env("ANTHROPIC_API_KEY", &key));
    Ran::of(&mut command(&folder, "init"))
        .exits(2)
        .complains("no model was found");
    let ran = run("init --model openai=gpt-x --model gemini=g --model openrouter=o/r").exits(0);
    let config = written(&folder, "thymus.yaml");
    let variables =
        Vec::from_iter(items(&config["router"]["backends"]).map(|it| it["api_key_env"].text()));
    assert_eq!(
        variables,
        [
            "OPENAI_API_KEY",
            "ANTHROPIC_API_KEY",
            "GEMINI_API_KEY",
            "OPENROUTER_API_KEY"
        ]
    );
    assert_lacks(&format!("{config}{}", ran.out), &[&key, "export ANTHROPIC"]);
    run("route --prompt Hi --config thymus.yaml").exits(0);
    for (args, why) in [
        ("init", "--force"),
        ("init --force --model nobody=x", "PROVIDER=MODEL"),
        (
            "init --force --kafka a:1 --kafka-login scram",
            "--kafka-user",
        ),
        ("init --helm", "--kafka HOST:PORT"),
    ] {
        run(args).exits(2).complains(why);
    }
    assert_eq!(written(&folder, "thymus.yaml"), config);
}

#[test]
fn doctor_fails_end_to_end_on_a_model_that_is_listed_and_does_not_answer() {
    let (bus, model) = (Bus::in_memory(), Model::start());
    let config = bus.config(model.alone());
    thymus(&config, "doctor --end-to-end")
        .exits(0)
        .prints("ok    end to end: kafka");
    model.script(|_| Reply::Error(403, "no".into()));
    thymus(&config, "doctor").exits(0);
    thymus(&config, "doctor --end-to-end")
        .exits(1)
        .prints("FAIL  end to end: backend home");
    let newer = json!({"kafka": {"properties": {"group.protocol": "consumer"}}});
    let mut config = with(config, newer);
    config["kafka"]["properties"]
        .as_object_mut()
        .unwrap()
        .remove("session.timeout.ms");
    thymus(&config, "doctor").exits(1).prints("needs Kafka 4");
}

mod outside {
    use thymus_testbed::{Certificates, Kafka, Python};

    use super::*;

    #[test]
    fn answers_at_a_terminal_give_a_config_that_works_on_real_kafka_and_ollama() {
        let (folder, certs, password) = (
            TempDir::new().unwrap(),
            Certificates::generate().unwrap(),
            fresh_token(),
        );
        let kafka = Kafka::start_secured(&[("shop", &password)], &certs).unwrap();
        kafka
            .add_acls(["--add --allow-principal User:shop --operation All --topic * --group *"])
            .unwrap();
        std::fs::write(folder.path().join("kafka-password"), password).unwrap();
        let (ollama, init) = (
            ollama(),
            command(
                &folder,
                &format!("init --kafka-ca {}", certs.ca().display()),
            ),
        );
        // The second answer is the next choice after no login.
        let answers = json!([
            ["brokers", format!("{}\r", kafka.secure_bootstrap())],
            ["log in?", "j\r"],
            ["client id", "shop\r"],
            ["Ollama", "\r"]
        ]);
        let mut terminal = Python::install().unwrap().command();
        for (name, value) in init.get_envs() {
            match value {
                Some(value) => terminal.env(name, value),
                None => terminal.env_remove(name),
            };
        }
        terminal
            .arg(in_repository("tests/e2e/python/terminal.py"))
            .arg(answers.to_string());
        terminal
            .arg(program())
            .args(init.get_args())
            .current_dir(&folder)
            .env("OLLAMA_HOST", ollama.url());
        Ran::of(&mut terminal)
            .exits(0)
            .prints("thymus doctor --config thymus.yaml --end-to-end");
        let proven = Ran::of(&mut command(
            &folder,
            "doctor --config thymus.yaml --end-to-end",
        ))
        .exits(0);
        assert_holds_all(
            &proven.out,
            &["ok    end to end: kafka", "ok    end to end: backend"],
        );
    }

    #[test]
    fn its_values_render_with_each_login() {
        let folder = TempDir::new().unwrap();
        for (flags, expected) in [
            (
                "b-1.a.c2.kafka.eu-west-1.amazonaws.com:9098",
                json!({"oauth.aws_region": "eu-west-1"}),
            ),
            (
                "a.confluent.cloud:9092 --kafka-user key",
                json!({"oauth": null}),
            ),
            (
                "a:1 --kafka-login oauth --kafka-user id --kafka-token-url https://a.example/token",
                json!({"oauth.client_secret_file": "/etc/thymus/kafka-sasl/password"}),
            ),
        ] {
            let args = format!("init --helm --force --model openai=gpt-x --kafka {flags}");
            Ran::of(&mut command(&folder, &args))
                .exits(0)
                .prints("kubectl create secret generic thymus-api-keys");
            let kafka = Chart::offline()
                .render(&written(&folder, "values.yaml"))
                .config("config")["kafka"]
                .take();
            assert_has(&kafka, expected);
            assert_eq!(kafka["properties"]["security.protocol"], "SASL_SSL");
            assert_eq!(
                kafka["properties"]["sasl.mechanism"] == "PLAIN",
                flags.contains("confluent")
            );
        }
    }
}
