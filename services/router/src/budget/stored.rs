//! The totals that earlier releases stored still open whole.

#[path = "../../../../tests/stored/samples.rs"]
mod samples;

#[test]
fn totals_open_whole() {
    samples::check::<super::ledger::Total>("router.spend");
}
