//! Serves the HUD's files from the binary. They hold no data, so they need no token.

use axum::Router;
use axum::routing::get;
use http::header;

macro_rules! files {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("../../hud/", $path)))),+] };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "ask.js",
    "autonomy.js",
    "banners.js",
    "calls.js",
    "charts.js",
    "confirm.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "index.html",
    "list.js",
    "main.js",
    "map.js",
    "orders.js",
    "pages/agent.js",
    "pages/agents.js",
    "pages/approvals.js",
    "pages/canaries.js",
    "pages/chaos.js",
    "pages/component.js",
    "pages/connect.js",
    "pages/decoys.js",
    "pages/heatmap.js",
    "pages/incident.js",
    "pages/incidents.js",
    "pages/kafka-faults.js",
    "pages/lab.js",
    "pages/letters.js",
    "pages/overrides.js",
    "pages/overview.js",
    "pages/playbook.js",
    "pages/playbooks.js",
    "pages/privacy.js",
    "pages/replays.js",
    "pages/reviews.js",
    "pages/spend.js",
    "pages/trace.js",
    "parts.js",
    "playbooks/advice.js",
    "playbooks/recoveries.js",
    "playbooks/stages.js",
    "playbooks/version.js",
    "problems.js",
    "scenario.js",
    "shell.js",
    "sign-in.js",
    "spatial.js",
    "state.js",
    "style/drawings.css",
    "style/parts.css",
    "style/shell.css",
    "style/theme.css",
];

pub(super) fn routes() -> Router {
    FILES.iter().fold(Router::new(), |routes, &(path, text)| {
        let (route, kind) = match path.rsplit('.').next() {
            Some("html") => ("/".to_owned(), "text/html; charset=utf-8"),
            Some("css") => (format!("/hud/{path}"), "text/css; charset=utf-8"),
            Some("svg") => (format!("/hud/{path}"), "image/svg+xml"),
            _ => (format!("/hud/{path}"), "text/javascript; charset=utf-8"),
        };
        routes.route(
            &route,
            get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }),
        )
    })
}
