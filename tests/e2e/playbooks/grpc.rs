//! Playbooks for gRPC calls.

use futures_util::stream::BoxStream;
use tonic_health::pb::health_client::HealthClient;
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse};

use super::*;

/// Fails twice for each answer: before its headers in `check`, and in its trailers in `watch`.
#[derive(Clone, Default)]
struct Flaky(Arc<AtomicU32>);

impl Flaky {
    fn answer(&self) -> Result<HealthCheckResponse, tonic::Status> {
        match self.0.fetch_add(1, SeqCst) % 3 {
            2 => Ok(HealthCheckResponse { status: 1 }),
            _ => Err(tonic::Status::unavailable("it is warming up")),
        }
    }
}

#[tonic::async_trait]
impl Health for Flaky {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, tonic::Status>>;

    async fn check(
        &self,
        _: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<HealthCheckResponse>, tonic::Status> {
        self.answer().map(Into::into)
    }

    async fn watch(
        &self,
        _: tonic::Request<HealthCheckRequest>,
    ) -> Result<tonic::Response<Self::WatchStream>, tonic::Status> {
        Ok(tonic::Response::new(Box::pin(futures_util::stream::iter(
            [self.answer()],
        ))))
    }
}

#[test]
fn a_unary_grpc_call_is_retried_if_that_is_safe() {
    let flaky = Flaky::default();
    let url =
        host(tonic::service::Routes::new(HealthServer::new(flaky.clone())).into_axum_router());
    let components = json!([{"name": "reads", "url": url}, {"name": "writes", "url": url}]);
    let rule = json!({"id": "again", "when": {"status": 503}, "then": {"strategy": "retry", "max_retries": 2, "delay": "10ms"}});
    let site = Site::new(components, json!([rule]))
        .with(json!({"gateway": {"read_only": ["POST reads/*"]}}));
    let gateway = site.start("gateway");
    let mut client = HealthClient::new(crate::grpc::connect(&gateway));
    let to = |component: &str| {
        let mut request = tonic::Request::new(HealthCheckRequest::default());
        request
            .metadata_mut()
            .insert("x-thymus-component", component.parse().unwrap());
        request
    };
    assert_eq!(rpc(client.check(to("reads"))).status, 1);
    let mut stream = rpc(client.watch(to("reads")));
    assert_eq!(
        RUNTIME.block_on(stream.message()).unwrap().unwrap().status,
        1
    );
    assert_eq!(
        rpc_error(client.check(to("writes"))).message(),
        "it is warming up"
    );
    assert_eq!(flaky.0.load(SeqCst), 7);
}
