//! Starts the real parts for tests, benchmarks and the demo.
