//! Three clients work through the injector's Kafka proxy.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{
    DescribeClusterRequest, FetchRequest, MetadataRequest, RequestHeader, ResponseHeader,
};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use serde_json::{Value, json};
use thymus_testbed::{
    Brokers, Certificates, JavaClient, Process, Python, Sdks, Thymus, kafka_proxy_config,
    wait_until,
};

const LIMIT: Duration = Duration::from_secs(180);
const TOPICS: [&str; 3] = ["java", "python", "node"];

fn create_topics(bootstrap: &str, topics: &[&str], copies: i32) {
    let mut client = ClientConfig::new();
    let admin: AdminClient<_> = client.set("bootstrap.servers", bootstrap).create().unwrap();
    let topic = |name| NewTopic::new(name, 3, TopicReplication::Fixed(copies));
    let topics = Vec::from_iter(topics.iter().copied().map(topic));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let created = runtime.block_on(admin.create_topics(&topics, &AdminOptions::new()));
    assert!(created.unwrap().iter().all(Result::is_ok));
}

fn injector(kafka: &Value, proxy: &Value) -> Thymus {
    let config = json!({"kafka": kafka, "chaos": {"enabled": true, "kafka_proxy": proxy}});
    Thymus::serve(Path::new(env!("CARGO_BIN_EXE_thymus")), "chaos", &config).unwrap()
}

struct Clients {
    folder: tempfile::TempDir,
    processes: [Process; 3],
}

impl Clients {
    /// Starts them with the settings that each has for the proxy.
    fn start(java: &str, python: &Value, node: &Value) -> Self {
        let source = |name| {
            PathBuf::from_iter([
                env!("CARGO_MANIFEST_DIR"),
                "../../tests/soak/short/clients",
                name,
            ])
        };
        let (folder, sdks) = (tempfile::tempdir().unwrap(), Sdks::install().unwrap());
        let properties = folder.path().join("properties");
        std::fs::write(&properties, java).unwrap();
        let mut commands = [
            JavaClient::V4
                .command(&source("Client.java"), folder.path())
                .unwrap(),
            Python::install().unwrap().command(),
            Command::new(&sdks.node),
        ];
        commands[0].arg(properties);
        commands[1].arg(source("client.py")).arg(python.to_string());
        commands[2].arg(source("client.cjs")).arg(node.to_string());
        commands[2].env("NODE_PATH", &sdks.node_modules);
        let processes = std::array::from_fn(|at| {
            let command = commands[at]
                .arg(TOPICS[at])
                .arg(folder.path().join("go-on"));
            Process::spawn(TOPICS[at], command).unwrap()
        });
        Self { folder, processes }
    }

    /// Waits until each has read its 48 records, and Java's two consumers `java` each.
    fn have_read(&mut self, round: u8, java: u8) {
        let counts = [format!("{java}, {java}"), "48".into(), "48".into()];
        for (process, counts) in self.processes.iter_mut().zip(counts) {
            let line = format!("round {round} read");
            process.wait_for_log(&line, LIMIT).unwrap();
            assert!(
                process.log().contains(&format!("{line} [{counts}]")),
                "{}",
                process.log()
            );
        }
    }

    fn go_on(&self) {
        std::fs::write(self.folder.path().join("go-on"), "").unwrap();
    }
}

fn ask<R: Request>(port: i32, request: &R, version: i16) -> R::Response {
    let header = RequestHeader::default().with_request_api_key(R::KEY);
    let mut frame = Vec::new();
    header
        .with_request_api_version(version)
        .encode(&mut frame, R::header_version(version))
        .unwrap();
    request.encode(&mut frame, version).unwrap();
    let (mut socket, mut length) = (
        TcpStream::connect(("127.0.0.1", port as u16)).unwrap(),
        [0; 4],
    );
    socket
        .write_all(&[&(frame.len() as u32).to_be_bytes()[..], &frame].concat())
        .unwrap();
    socket.read_exact(&mut length).unwrap();
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut reply).unwrap();
    let reply = &mut &reply[..];
    ResponseHeader::decode(reply, R::Response::header_version(version)).unwrap();
    R::Response::decode(reply, version).unwrap()
}

/// A client would work just as well if it were told a broker's own address, so this asks directly.
fn assert_every_address_is_the_proxys(listen: &str) {
    let first: i32 = listen.rsplit(':').next().unwrap().parse().unwrap();
    let port_of = |id: i32| first + 1 + id % 3;
    let metadata = ask(first, &MetadataRequest::default().with_topics(None), 12);
    assert_eq!(metadata.brokers.len(), 3);
    assert!(
        metadata
            .brokers
            .iter()
            .all(|it| it.port == port_of(it.node_id.0))
    );
    let described = ask(first, &DescribeClusterRequest::default(), 0).brokers;
    assert!(
        described.len() == 3
            && described
                .iter()
                .all(|it| it.port == port_of(it.broker_id.0))
    );

    // A broker that is asked for a partition which it lacks names the leader.
    let mut topics = metadata.topics.iter();
    let topic = topics
        .find(|it| it.name.as_ref().unwrap().as_str() == "single")
        .unwrap();
    let (partition, leader) = (
        topic.partitions[0].partition_index,
        topic.partitions[0].leader_id.0,
    );
    let wanted = FetchTopic::default()
        .with_topic_id(topic.topic_id)
        .with_partitions(vec![FetchPartition::default().with_partition(partition)]);
    let named = ask(
        port_of(leader + 1),
        &FetchRequest::default().with_topics(vec![wanted]),
        16,
    )
    .node_endpoints;
    assert_eq!(
        Vec::from_iter(named.iter().map(|it| it.port)),
        [port_of(leader)]
    );
}

#[test]
fn clients_work_through_an_idle_proxy_across_a_brokers_death() {
    let _turn = crate::turn();
    let mut cluster = Brokers::start().unwrap();
    let (proxy, bootstrap) = (kafka_proxy_config(3).unwrap(), cluster.bootstrap());
    let _injector = injector(
        &json!({"bootstrap_servers": bootstrap, "replication_factor": 3, "partitions": 1}),
        &proxy,
    );
    create_topics(&bootstrap, &TOPICS, 3);
    create_topics(&bootstrap, &["single"], 1);
    let listen = proxy["listen"].as_str().unwrap();
    let mut clients = Clients::start(
        &format!("bootstrap.servers={listen}"),
        &json!({"bootstrap.servers": listen}),
        &json!({"brokers": [listen]}),
    );
    clients.have_read(1, 48);
    assert_every_address_is_the_proxys(listen);
    cluster.brokers[0].kill();
    clients.go_on();
    clients.have_read(2, 48);
}

/// Runs `go_on` once the clients have logged in by SCRAM over TLS, and have read their first round.
fn with_secured_clients(go_on: impl FnOnce(&mut Brokers, &Thymus, &mut Clients)) {
    let _turn = crate::turn();
    let (certs, password) = (
        Certificates::generate().unwrap(),
        format!("p{}", fastrand::u64(..)),
    );
    let mut cluster = Brokers::start_secured(&[("shop", &password)], &certs).unwrap();
    let kafka = &cluster.brokers[0];
    let all = "--add --allow-principal User:shop --operation All --topic * --group * --transactional-id *";
    kafka.add_acls([all]).unwrap();
    create_topics(&kafka.bootstrap(), &TOPICS, 3);
    let mut login = json!({
        "security.protocol": "SASL_SSL", "ssl.ca.location": certs.ca(),
        "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "shop", "sasl.password": password,
    });
    let mut proxy = kafka_proxy_config(3).unwrap();
    proxy["tls"] = json!({"certificate_file": certs.certificate(), "key_file": certs.key()});
    let injector = injector(
        &json!({"bootstrap_servers": kafka.secure_bootstrap(), "properties": login, "partitions": 1}),
        &proxy,
    );

    let listen = proxy["listen"].as_str().unwrap();
    let java = format!(
        "bootstrap.servers={listen}\nsecurity.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n\
         ssl.truststore.type=PEM\nssl.truststore.location={}\n\
         sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \
         username=\"shop\" password=\"{password}\";",
        certs.ca().display()
    );
    let sasl = json!({"mechanism": "scram-sha-512", "username": "shop", "password": password});
    let node = json!({"brokers": [listen], "ssl": {"ca": std::fs::read_to_string(certs.ca()).unwrap()}, "sasl": sasl});
    login["bootstrap.servers"] = json!(listen);
    let mut clients = Clients::start(&java, &login, &node);
    clients.have_read(1, 48);
    go_on(&mut cluster, &injector, &mut clients);
}

#[test]
fn clients_log_in_by_scram_over_tls_across_a_brokers_death() {
    with_secured_clients(|cluster, _, clients| {
        cluster.brokers[1].kill();
        clients.go_on();
        clients.have_read(2, 48);
    });
}

/// No broker dies here, since the count of duplicates is exact only if nothing is fetched again.
#[test]
fn javas_client_gets_its_duplicates_over_tls() {
    with_secured_clients(|_, injector, clients| {
        thymus_http::install_crypto();
        let fault =
            json!({"topic": "java", "fault": "duplicate", "percent": 100, "duration": "10m"});
        let http = reqwest::blocking::Client::builder().no_proxy();
        let (http, url) = (http.build().unwrap(), injector.url("/v1/experiments"));
        let experiment = json!({"steps": [{"kafka": fault}]});
        let started = http.post(&url).json(&experiment).send().unwrap();
        assert_eq!(started.status(), 200);
        let is_in_effect = || {
            let running: Value = http.get(&url).send().unwrap().json().unwrap();
            running["experiments"][0]["steps"][0]["state"] == "running"
        };
        wait_until("the fault", LIMIT, is_in_effect).unwrap();
        clients.go_on();
        clients.have_read(2, 96);
    });
}
