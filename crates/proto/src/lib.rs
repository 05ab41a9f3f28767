//! The gRPC APIs, generated from proto/.
