//! Reads rows from files as people save them.
