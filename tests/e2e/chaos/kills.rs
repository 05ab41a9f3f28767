//! Evictions on a real control plane, and kills on a scripted Docker engine.

use std::sync::{Arc, Mutex};

use axum::extract::{Path, RawQuery};
use thymus_testbed::{Kubernetes, Node};

use super::*;

#[test]
fn a_labelled_compose_container_is_killed_and_waited_for() {
    let folder = tempfile::tempdir().unwrap();
    let killed = Arc::new(Mutex::new(Vec::<(String, u32)>::new()));
    let socket = folder.path().join("engine.sock");
    let seen = killed.clone();
    let noted = killed.clone();
    let list = move || {
        let container = |(id, service, opt_in): (&str, &str, &str)| {
            // After a kill, its health check passes at the third look, and a `frail` one's never does.
            let looks = seen
                .lock()
                .unwrap()
                .iter_mut()
                .find(|(killed, _)| killed == id)
                .map(|(_, looks)| std::mem::replace(looks, *looks + 1));
            let health = if looks.is_some_and(|looks| looks < 2 || service == "frail") {
                "health: starting"
            } else {
                "healthy"
            };
            let labels = json!({
                "com.docker.compose.project": "shop", "com.docker.compose.service": service,
                "com.docker.compose.oneoff": "False", "thymus.chaos": opt_in,
            });
            json!({
                "Id": id, "Names": [format!("/shop-{id}")], "Labels": labels, "State": "running",
                "Status": format!("Up 2 seconds ({health})"),
            })
        };
        let all = [
            ("web1", "web", "no"),
            ("web2", "web", "true"),
            ("db1", "db", "true"),
            ("frail1", "frail", "true"),
            ("frail2", "frail", "true"),
        ];
        std::future::ready(axum::Json(all.map(container)))
    };
    let restart = move |Path(id): Path<String>, RawQuery(query): RawQuery| {
        assert_eq!(query.as_deref(), Some("signal=SIGKILL&t=0"));
        noted.lock().unwrap().push((id, 0));
        std::future::ready(axum::http::StatusCode::NO_CONTENT)
    };
    let routes = axum::Router::new()
        .route("/containers/json", axum::routing::get(list))
        .route("/containers/{id}/restart", axum::routing::post(restart));
    let chaos = Chaos::start(|_| json!({"chaos": {"docker_socket": socket}}));
    chaos.refuses("kill --workload web", "no Docker engine answers");
    let listener = RUNTIME
        .block_on(async { tokio::net::UnixListener::bind(&socket) })
        .unwrap();
    RUNTIME.spawn(async { axum::serve(listener, routes).await });

    chaos.refuses("kill --workload db", "last replica");
    chaos.ok("kill --workload web --dry-run");
    let report = chaos.report("kill --selector com.docker.compose.service=web", 0);
    assert_eq!(report["blast_radius"]["killed"], json!(["shop-web2"]));
    assert_eq!(*killed.lock().unwrap(), [("web2".to_owned(), 3)]);
    let report = chaos.report("kill --workload frail --within 1s", 1);
    assert_holds(&report["reason"], "did not come back");
}

mod outside {
    use super::*;

    #[test]
    fn only_a_labelled_pod_is_evicted_within_its_budget_and_its_replacement_is_verified() {
        needs_a_core();
        let cluster = Arc::new(Kubernetes::start_with_controllers().unwrap());
        let works = tempfile::NamedTempFile::new().unwrap();
        let _node = Node::start(cluster.clone(), program(), None, &[]).unwrap();
        let create = |group: &str, kind: &str, name: &str, rest: Value| {
            let path = format!("/apis/{group}/v1/namespaces/shop/{kind}");
            cluster.create(&path, name, rest);
        };
        cluster.create("/api/v1/namespaces", "shop", json!({}));
        for (app, replicas, opt_in) in [
            ("web", 3, "true"),
            ("db", 2, "no"),
            ("lone", 1, "true"),
            ("guarded", 2, "true"),
        ] {
            let container = json!({
                "name": "main", "image": "none", "command": ["sleep", "600"],
                "readinessProbe": {"exec": {"command": ["test", "-e", works.path()]}},
            });
            let pod = json!({
                "metadata": {"labels": {"app": app, "tier": "shop", "thymus.chaos": opt_in}},
                "spec": {"containers": [container], "automountServiceAccountToken": false},
            });
            create(
                "apps",
                "deployments",
                app,
                json!({"spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": pod}}),
            );
        }
        create(
            "policy",
            "poddisruptionbudgets",
            "guarded",
            json!({"spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "guarded"}}}}),
        );
        let ready = || {
            let all = cluster.get("/api/v1/namespaces/shop/pods");
            let serving = all["items"].list().iter().filter(|pod| is_serving(pod));
            Vec::from_iter(serving.map(|pod| pod["metadata"]["name"].clone()))
        };
        until("the pods", || ready().len() == 8);
        let before = ready();
        let chaos = Chaos::on(
            Bus::shared(),
            |_| json!({"kubernetes": {"kubeconfig": cluster.kubeconfig().unwrap(), "namespaces": ["shop"]}}),
        );

        chaos.refuses("kill --workload web", "allow `list` on pods");
        let rules = [("pods", "list"), ("pods/eviction", "create")].map(
            |(resource, verb)| json!({"apiGroups": [""], "resources": [resource], "verbs": [verb]}),
        );
        let object = json!({"rules": rules});
        create("rbac.authorization.k8s.io", "roles", "chaos", object);
        create(
            "rbac.authorization.k8s.io",
            "rolebindings",
            "chaos",
            json!({
                "roleRef": {"kind": "Role", "name": "chaos"},
                "subjects": [{"kind": "User", "name": Kubernetes::USER}],
            }),
        );
        until("the role", || {
            chaos.run("kill --workload web --dry-run").code == 0
        });
        for (args, why) in [
            ("--selector app=db", "thymus.chaos=true"),
            (
                "--selector tier=shop",
                "Deployment/guarded and Deployment/lone and Deployment/web",
            ),
            ("--selector app=lone", "last replica"),
            ("--selector app=web --count 3", "last replica"),
            ("--selector app=guarded", "disruption budget"),
            ("--namespace default", "kubernetes.namespaces"),
        ] {
            chaos.refuses(&format!("kill {args}"), why);
        }
        let rehearsed = chaos.report("kill --selector app=web --seed 3 --dry-run", 0);
        assert_eq!(ready(), before);

        let report = chaos.report("kill --selector app=web --seed 3", 0);
        let (killed, after) = (&report["steps"][0]["killed"][0], ready());
        assert_holds(&rehearsed["steps"][0]["step"], killed["name"].text());
        let only_in = |these: &[Value], those: &[Value]| {
            Vec::from_iter(these.iter().filter(|name| !those.contains(name)).cloned())
        };
        assert_eq!(only_in(&before, &after), [killed["name"].clone()]);
        assert_eq!(only_in(&after, &before), [killed["replacement"].clone()]);
        assert!(
            killed["ready_seconds"].float() > 0.0
                && killed["ready_seconds"] == report["recovery_seconds"]
        );
        let scheduled = chaos.report(
            "kill --selector tier=shop --workload web --times 2 --every 1s",
            0,
        );
        assert_eq!(scheduled["blast_radius"]["killed"].list().len(), 2);

        drop(works);
        let failed = chaos.report("kill --workload web --times 2 --every 1s --within 3s", 1);
        assert_holds(&failed["reason"], "Deployment/web did not come back");
        assert_eq!((&failed["verdict"], ready().len()), (&json!("failed"), 7));
    }
}
