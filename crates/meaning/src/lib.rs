//! Finds which example an error means the same as.
