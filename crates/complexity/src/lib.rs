//! Estimates whether a prompt needs a large model.
