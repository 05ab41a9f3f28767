//! The sovereign router: picks a model by privacy, cost and complexity, and calls it.
