//! The `thymus` command.

fn main() {}
