//! Serves the HUD's files from the binary. They hold no data, so they need no token.

use axum::Router;
use axum::routing::get;
use http::header;

macro_rules! files {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("../../hud/", $path)))),+] };
}

const FILES: &[(&str, &str)] = files!["index.html",];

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
