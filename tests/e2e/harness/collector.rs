//! Takes spans over OTLP, by gRPC or HTTP, on one port.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest as Export, ExportTraceServiceResponse as Exported,
};
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use serde_json::{Value, json};

use super::serve;

#[derive(Clone)]
pub struct Collector {
    port: u16,
    exports: Arc<Mutex<Vec<Export>>>,
}

impl Collector {
    pub fn start() -> Self {
        let this = Self {
            port: thymus_testbed::free_port().unwrap(),
            exports: Arc::default(),
        };
        let exports = this.exports.clone();
        let http = move |body: Bytes| async move {
            exports.lock().unwrap().push(Export::decode(body).unwrap());
        };
        let grpc = tonic::service::Routes::new(TraceServiceServer::new(this.clone()));
        let routes = grpc.into_axum_router();
        serve(
            this.port,
            routes.route("/v1/traces", axum::routing::post(http)),
        );
        this
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// A `telemetry` section that sends spans here, and logs all that can be logged.
    pub fn telemetry(&self, protocol: &str) -> Value {
        let url = self.url();
        json!({"telemetry": {"otlp_endpoint": url, "otlp_protocol": protocol, "log_level": "debug"}})
    }

    pub fn spans(&self) -> Vec<Span> {
        let exports = self.exports.lock().unwrap().clone().into_iter();
        exports
            .flat_map(|export| export.resource_spans)
            .flat_map(|resource| resource.scope_spans)
            .flat_map(|scope| scope.spans)
            .collect()
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<Export>,
    ) -> Result<tonic::Response<Exported>, tonic::Status> {
        self.exports.lock().unwrap().push(request.into_inner());
        Ok(Exported::default().into())
    }
}
