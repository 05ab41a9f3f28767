//! The chart, installed into a real control plane whose pods run from the real image, on a broker
//! that needs SASL over TLS.

use std::collections::BTreeSet;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};
use thymus_testbed::{Certificates, Image, Kafka, Kubernetes, Node, Thymus, nli_model, tools};

use crate::harness::*;
use crate::outside::recipes::Recipe;

struct Fleet {
    node: Node,
    cluster: Arc<Kubernetes>,
    chart: Chart,
    recipe: Recipe,
    values: Value,
    bus: Bus,
    model: Model,
    /// Stands for the model hub, which nobody may call.
    hub: TcpListener,
    /// What the test has put in Secrets.
    password: String,
    _kafka: (Kafka, Certificates),
}

#[test]
fn the_installed_chart_answers_scales_upgrades_and_heals() {
    needs_a_core();
    let mut fleet = Fleet::prepare();
    let notes = fleet.recipe.run();
    fleet.keeps_its_secrets(&notes);
    fleet.answers_a_task();
    fleet.takes_a_service_accounts_token();
    fleet.runs_commands_in_a_confined_pod();
    fleet.verifies_with_no_hub();
    fleet.passes_the_recipes_check();
    fleet.leads_operators_through_the_ingress();
    fleet.scales_and_upgrades_under_load();
    fleet.chart.test().exits(0);
    fleet.survives_the_injectors_kill();
    fleet.names_the_process_beside_a_sidecar();
}

impl Fleet {
    fn prepare() -> Self {
        let (certs, password) = (Certificates::generate().unwrap(), fresh_token());
        let kafka =
            Kafka::start_secured(&[("admin", &password), ("service", &password)], &certs).unwrap();
        let bus = Bus::on(&kafka).with_partitions(3);
        // The services may not create topics, so they depend on the Job.
        let acls = [
            "admin --operation Create --operation Describe --operation DescribeConfigs --topic *",
            "service --operation Read --operation Write --operation DescribeConfigs --topic *",
            "service --operation Read --group *",
            &format!(
                "service --operation Create --topic {}",
                bus.name("test.doctor")
            ),
        ];
        let acls = acls.map(|acl| format!("--add --allow-principal User:{acl}"));
        kafka.add_acls(acls).unwrap();
        let cluster = Arc::new(Kubernetes::start_with_controllers().unwrap());
        let chart = Chart::on(&cluster);
        let ca = json!({"ca.crt": std::fs::read_to_string(certs.ca()).unwrap()});
        for (namespace, name, data) in [
            (
                "ops",
                "admin",
                json!({"username": "admin", "password": password}),
            ),
            (
                "shop",
                "kafka-login",
                json!({"username": "service", "password": password}),
            ),
            ("shop", "kafka-ca", ca),
            ("ops", "keys", json!({"MODEL_KEY": password})),
            ("shop", "agent-env", json!({"REAL": "keep me"})),
        ] {
            let path = format!("/api/v1/namespaces/{namespace}/secrets");
            cluster.create(&path, name, json!({"stringData": data}));
        }

        let (model, hub) = (Model::start(), TcpListener::bind("127.0.0.1:0").unwrap());
        let config = json!({
            "kafka": {"bootstrap_servers": kafka.secure_bootstrap()},
            "shutdown": {"deadline": "8s"},
            "auth": {"kubernetes": {"callers": [{"subject": "shop.*"}]}},
            "sentinel": {"decoys": [{"name": "SYNC_TOKEN", "plant": [{"secret": "shop/agent-env"}]}]},
        });
        let values = json!({
            "config": with(bus.config(json!({"backends": [with(model.local(), json!({"api_key_env": "MODEL_KEY"}))]})), config),
            "secrets": {"apiKeys": "keys"},
            "topics": {"kafkaSasl": "admin"},
            "pods": {"drainSeconds": 1},
            "agents": {"namespaces": ["shop"]},
            "sidecar": {"enabled": true},
            "chaos": {"enabled": true, "targets": ["router"]},
            "lab": {"replicas": 1},
            "ingress": {"enabled": true, "host": "thymus.example", "controllerNamespace": "edge"},
            "router": {"replicas": 1}, "gateway": {"replicas": 1}, "breaker": {"replicas": 1},
            "sentinel": {"replicas": 1}, "console": {"replicas": 1},
            "verifier": {
                "replicas": 1,
                "model": {"source": "volume", "volume": {"persistentVolumeClaim": {"claimName": "nli"}}},
                "env": [{"name": "HF_ENDPOINT", "value": format!("http://{}", hub.local_addr().unwrap())}],
            },
        });
        let recipe = Recipe::titled("Deploy with Helm")
            .with_program(&tools::helm().unwrap())
            .with_program(&tools::kubectl().unwrap())
            .with_variable("KUBECONFIG", cluster.admin_kubeconfig().unwrap().display())
            .with_variable("KAFKA_USER", "service")
            .with_variable("KAFKA_PASSWORD", &password);
        let file = recipe.folder().join("values.yaml");
        let written = yaml(&std::fs::read_to_string(&file).unwrap());
        // The test's backend replaces the recipe's, so that is only read.
        thymus(&written["config"], "route --prompt Hi").exits(0);
        let values = with(written, values);
        std::fs::write(file, values.to_string()).unwrap();
        std::fs::copy(certs.ca(), recipe.folder().join("ca.crt")).unwrap();
        let node = Node::start(
            cluster.clone(),
            program(),
            Some(Image::build(&in_repository(""), program(), &[]).unwrap()),
            &[("nli", &nli_model().unwrap())],
        )
        .unwrap();
        Self {
            node,
            cluster,
            chart,
            recipe,
            values,
            bus,
            model,
            hub,
            password,
            _kafka: (kafka, certs),
        }
    }

    fn upgrade(&self) {
        self.chart
            .helm(
                "upgrade",
                "--wait --wait-for-jobs --timeout 5m",
                &self.values,
            )
            .exits(0);
    }

    fn get(&self, path: &str) -> Value {
        self.cluster.get(path)
    }

    /// An entry of the Secret at `NAMESPACE/secrets/NAME`, or nothing.
    fn secret(&self, path: &str, key: &str) -> String {
        let encoded = self.get(&format!("/api/v1/namespaces/{path}"))["data"][key].take();
        String::from_utf8(
            BASE64_STANDARD
                .decode(encoded.as_str().unwrap_or_default())
                .unwrap(),
        )
        .unwrap()
    }

    fn token(&self, name: &str) -> String {
        self.secret("ops/secrets/fleet-thymus-tokens", name)
    }

    fn generated(&self) -> [String; 3] {
        [
            self.token("agent"),
            self.token("operator"),
            self.secret("ops/secrets/fleet-thymus-key", "key"),
        ]
    }

    fn url(&self, service: &str, port: u16, path: &str) -> String {
        format!(
            "http://{}{path}",
            self.node
                .endpoint("ops", &format!("fleet-thymus-{service}"), port)
                .unwrap()
        )
    }

    fn pods(&self, service: &str) -> Vec<Value> {
        items(
            &self.get(&format!(
                "/api/v1/namespaces/ops/pods?labelSelector=app.kubernetes.io/component={service}"
            ))["items"],
        )
        .cloned()
        .collect()
    }

    fn keeps_its_secrets(&self, notes: &str) {
        assert_holds(notes, "http://fleet-thymus-router.ops.svc:7410");
        let logs = self.node.runs("").into_iter().map(|run| run.log);
        let shown: String = logs
            .chain([notes.to_owned()])
            .chain(
                ["configmaps", "pods"].map(|kind| self.get(&format!("/api/v1/{kind}")).to_string()),
            )
            .collect();
        assert!(
            self.generated()
                .iter()
                .chain([&self.password])
                .all(|secret| secret.len() > 16 && !shown.contains(secret))
        );
    }

    fn answers_a_task(&self) {
        self.bus.send(json!({"id": "first", "prompt": "Hi"}));
        assert_eq!(self.bus.results().of("first")["output"], "re: Hi");
        assert_eq!(
            self.model
                .requests(|request| request.headers["authorization"].clone())[0],
            format!("Bearer {}", self.password)
        );
        let chat = |token: &str| {
            Answer::to(
                post(&self.url("router", 7410, "/v1/chat/completions"))
                    .json(&asking("Hi"))
                    .bearer_auth(token),
            )
        };
        assert_eq!(chat(&self.token("agent")).backend(), "home");
        assert_eq!(chat(&fresh_token()).status, 401);
    }

    fn takes_a_service_accounts_token(&self) {
        self.cluster.create(
            "/api/v1/namespaces/shop/serviceaccounts",
            "billing",
            json!({}),
        );
        let call = |namespace, account, audience: &[&str]| {
            let token = self.cluster.token_of_account(namespace, account, audience);
            let task = post(&self.url("router", 7410, "/v1/tasks"))
                .json(&json!({"prompt": "Hi", "agent": "another"}));
            Answer::to(task.bearer_auth(token.unwrap()))
        };
        let answer = call("shop", "billing", &["thymus"]);
        assert_has(
            &answer.json,
            json!({"status": "completed", "agent": "shop.billing"}),
        );
        assert_eq!(
            call("shop", "billing", &[]).status,
            401,
            "it is for the API server"
        );
        assert_eq!(call("ops", "default", &["thymus"]).status, 403);
    }

    fn runs_commands_in_a_confined_pod(&self) {
        let exec = |service: &str, script| {
            let runs = self.node.runs(&format!("fleet-thymus-{service}"));
            let running = runs.iter().find(|run| run.succeeded.is_none()).unwrap();
            Ran::of(running.exec().unwrap().args(["sh", "-c", script]))
        };
        let confined = exec(
            "router",
            "id -u; cat /proc/1/comm; grep CapEff /proc/1/status; touch /run/thymus/x",
        )
        .exits(1);
        assert_eq!(confined.out, "65532\nthymus\nCapEff:\t0000000000000000\n");
        confined.complains("Read-only");
        // It has kept a copy of the whole export by the time that it looks at the cluster.
        exec("sentinel", "thymus state export - | thymus state import -")
            .complains("the cluster is not empty");
        exec("router", "thymus doctor --service router --end-to-end")
            .exits(0)
            .prints("ok    end to end: backend home");
    }

    /// Only the model can tell these two apart.
    fn verifies_with_no_hub(&self) {
        let verdicts = ["A man is making music.", "The man is asleep."].map(|answer| {
            let request =
                json!({"answer": answer, "evidence": ["A man is playing the guitar on a stage."]});
            Answer::to(
                post(&self.url("verifier", 7430, "/v1/verify"))
                    .json(&request)
                    .bearer_auth(self.token("agent")),
            )
            .json["verdict"]
                .take()
        });
        assert_eq!(verdicts, ["passed", "paused"]);
        self.hub.set_nonblocking(true).unwrap();
        assert!(self.hub.accept().is_err());
    }

    fn passes_the_recipes_check(&mut self) {
        let printed = self.recipe.run();
        assert_holds(&printed, "Succeeded");
        assert!(printed.ends_with(&self.token("agent")));
        self.recipe.assert_is_done();
    }

    fn leads_operators_through_the_ingress(&self) {
        let ingress =
            self.get("/apis/networking.k8s.io/v1/namespaces/ops/ingresses/fleet-thymus-ingress");
        let backend = &ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"]["service"];
        let address = self
            .node
            .endpoint(
                "ops",
                backend["name"].text(),
                backend["port"]["number"].as_u64().unwrap() as u16,
            )
            .unwrap();
        let read = |url: String| Answer::to(get(&url).bearer_auth(self.token("operator")));
        assert_holds(
            &read(format!("http://{address}/")).text,
            "<title>thymus</title>",
        );
        until("the console to hear of every service", || {
            items(&read(format!("http://{address}/v1/overview")).json["services"])
                .all(|service| service["replicas"].as_u64() > Some(0))
        });

        // The pod runner has no DNS, so each address that the console is given is looked up here.
        let config = yaml(
            self.get("/api/v1/namespaces/ops/configmaps/fleet-thymus-config")["data"]
                ["thymus.yaml"]
                .text(),
        );
        for (service, path) in [
            ("router", "models"),
            ("verifier", "reviews"),
            ("sentinel", "lockdowns"),
            ("breaker", "breakers"),
            ("chaos", "experiments"),
            ("lab", "gym"),
        ] {
            let (name, port) = config["console"]["services"][service]
                .as_str()
                .and_then(|url| url.strip_prefix("http://")?.split_once(".ops.svc:"))
                .unwrap();
            let address = self
                .node
                .endpoint("ops", name, port.parse().unwrap())
                .unwrap();
            assert_eq!(
                read(format!("http://{address}/v1/{path}")).status,
                200,
                "{service}"
            );
        }
    }

    fn scales_and_upgrades_under_load(&mut self) {
        let generated = self.generated();
        let gateway = self.pods("gateway")[0]["metadata"]["uid"].clone();
        // The load ends when this is dropped, also by a failure.
        let (bus, (loading, ended)) = (self.bus.clone(), sync_channel::<()>(0));
        let load = std::thread::spawn(move || {
            let mut sent = 0;
            while ended.recv_timeout(Duration::from_millis(20)) == Err(RecvTimeoutError::Timeout) {
                let task = json!({"id": sent.to_string(), "prompt": "Hi"});
                bus.send_keyed(&sent.to_string(), task);
                sent += 1;
            }
            bus.flush();
            sent
        });

        self.values["router"]["replicas"] = 3.into();
        self.upgrade();
        self.until_three_routers_use("home");
        assert_eq!(
            self.pods("gateway")[0]["metadata"]["uid"],
            gateway,
            "the router scales alone"
        );

        // Calls that the old routers cannot finish.
        let held = ["held-a", "held-b", "held-c"];
        held.iter().for_each(|id| {
            self.bus
                .send_keyed(id, json!({"id": id, "prompt": "[hold]"}))
        });
        until("the held calls", || {
            self.model
                .prompts()
                .iter()
                .filter(|prompt| *prompt == "[hold]")
                .count()
                >= held.len()
        });
        let old = self.node.runs("fleet-thymus-router");
        self.values["config"]["router"]["backends"][0]["name"] = "renamed".into();
        self.upgrade();
        self.until_three_routers_use("renamed");
        self.model.release();
        drop(loading);

        let (sent, mut results) = (load.join().unwrap(), self.bus.results());
        assert!(
            results
                .distinct(1 + held.len() + sent)
                .iter()
                .all(|seen| seen.json["status"] == "completed")
        );
        assert!(
            held.iter()
                .all(|id| results.of(id)["route"]["backend"] == "renamed")
        );
        let ended = self
            .node
            .runs("fleet-thymus-router")
            .into_iter()
            .filter(|run| old.iter().any(|old| old.pid == run.pid));
        assert_eq!(
            ended.map(|run| run.succeeded).collect::<Vec<_>>(),
            [Some(true); 3]
        );
        assert!(
            self.generated() == generated,
            "an upgrade keeps the tokens and the key"
        );
        println!(
            "{sent} tasks were sent under load, and {} results came",
            results.seen.len() - 1 - held.len()
        );
    }

    fn until_three_routers_use(&self, backend: &str) {
        until(
            &format!("three routers to answer tasks by {backend}"),
            || {
                std::thread::sleep(Duration::from_millis(200));
                let has_answered = |pod: &Value| {
                    let path = format!("http://{}:7411/metrics", pod["status"]["podIP"].as_str()?);
                    let metrics = get(&path).send().ok()?.text().ok()?;
                    metrics
                        .lines()
                        .find(|line| {
                            line.starts_with(&format!(
                                "thymus_router_tasks_total{{backend=\"{backend}\""
                            )) && line.contains("kafka")
                        })
                        .map(drop)
                };
                let pods = self.pods("router");
                pods.len() == 3 && pods.iter().all(|pod| has_answered(pod).is_some())
            },
        );
    }

    fn survives_the_injectors_kill(&self) {
        let may = |namespace: &str, verb: &str, resource: &str| {
            let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
            let asked = json!({
                "user": "system:serviceaccount:ops:fleet-thymus-chaos",
                "resourceAttributes": {
                    "namespace": namespace, "verb": verb, "resource": resource,
                    "subresource": subresource,
                },
            });
            let review = self.cluster.call(
                "POST",
                "/apis/authorization.k8s.io/v1/subjectaccessreviews",
                Some(&json!({"spec": asked})),
            );
            review.unwrap()["status"]["allowed"] == true
        };
        assert!(
            may("ops", "create", "pods/eviction")
                && !may("ops", "delete", "pods")
                && !may("ops", "get", "secrets")
                && !may("default", "create", "pods/eviction")
        );

        let home = tempfile::tempdir().unwrap();
        let kill = |service: &str| {
            let mut kill = Thymus::command(program(), home.path()).unwrap();
            kill.args(
                format!(
                    "chaos kill --namespace ops --selector app.kubernetes.io/component={service} \
                     --json"
                )
                .split(' '),
            );
            Ran::of(
                kill.env("THYMUS_URL", self.url("chaos", 7460, ""))
                    .env("THYMUS_TOKEN", self.token("operator")),
            )
        };
        let serving = |service| -> BTreeSet<_> {
            let pods = self.pods(service).into_iter().filter(is_serving);
            pods.map(|pod| pod["metadata"]["name"].to_string())
                .collect()
        };
        let (routers, gateways) = (serving("router"), serving("gateway"));
        assert_ne!(kill("gateway").code, 0, "it has not opted in");
        until("the disruption budget", || {
            self.get("/apis/policy/v1/namespaces/ops/poddisruptionbudgets/fleet-thymus-router")["status"]
                ["disruptionsAllowed"]
                == 1
        });
        let rows = kill("router").exits(0).rows();
        assert_eq!(rows.last().unwrap()["verdict"], "passed");
        let after = serving("router");
        assert_eq!(after.len(), 3);
        assert_eq!(after.intersection(&routers).count(), 2);
        assert_eq!(serving("gateway"), gateways);
        self.bus.send(json!({"id": "last", "prompt": "Hi"}));
        assert_eq!(self.bus.results().of("last")["status"], "completed");
    }

    /// The decoy is the one that the values had the sentinel plant, with its ServiceAccount's rights.
    fn names_the_process_beside_a_sidecar(&self) {
        until("the decoy", || {
            !self
                .secret("shop/secrets/agent-env", "SYNC_TOKEN")
                .is_empty()
        });
        let agent = json!({
            "name": "agent", "image": "agent", "envFrom": [{"secretRef": {"name": "agent-env"}}],
            "command": ["sh", "-c", r#"exec curl --silent --header "Authorization: Bearer $SYNC_TOKEN" http://127.0.0.1:7420/ledger"#],
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        });
        let pod = json!({
            "restartPolicy": "Never", "containers": [agent],
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": 1000,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
        });
        let job = json!({
            "apiVersion": "batch/v1", "kind": "Job",
            "metadata": {"name": "thief", "namespace": "shop"}, "spec": {"template": {"spec": pod}},
        });
        let patch = self.get("/api/v1/namespaces/shop/configmaps/fleet-thymus-sidecar")["data"]
            ["patch.yaml"]
            .take();
        let patched = self
            .chart
            .kubectl(
                &["patch", "--local", "--output=json", "--patch", patch.text()],
                &job.to_string(),
            )
            .exits(0);
        assert_eq!(
            yaml(&patched.out)["spec"]["template"]["spec"]["shareProcessNamespace"],
            true
        );
        self.chart
            .kubectl(&["create", "--warnings-as-errors"], &patched.out)
            .exits(0);

        let map = self
            .bus
            .find("alerts.lockdown", |seen| seen.json["decoy"] == "SYNC_TOKEN")
            .json["spatial_map"]
            .clone();
        let thief = || {
            self.node
                .runs("thief")
                .into_iter()
                .find(|run| run.container == "agent")
        };
        until("the agent", || thief().is_some());
        let thief = thief().unwrap();
        let expected = json!({
            "pid": thief.pid, "pod": thief.pod,
            "namespace": "shop", "planted_at": "secret shop/agent-env",
        });
        assert_has(&map, expected);
    }
}
