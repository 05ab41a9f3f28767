//! Hands librdkafka an OAuth token with its extensions, which Confluent Cloud needs and the
//! `rdkafka` crate cannot pass. This one call is all of thymus's unsafe code.

use std::collections::BTreeMap;
use std::ffi::CString;

use anyhow::{Result, ensure};
use rdkafka::ClientContext;
use rdkafka::bindings::rd_kafka_oauthbearer_set_token;
use rdkafka::client::Client;
use rdkafka::types::RDKafkaRespErr;

/// Makes `client` use `token` for its logins from now on. `end` is in milliseconds since 1970.
pub fn set_token(
    client: &Client<impl ClientContext>,
    token: &str,
    end: i64,
    extensions: &BTreeMap<String, String>,
) -> Result<()> {
    let token = CString::new(token)?;
    let words = extensions.iter().flat_map(|(name, value)| [name, value]);
    let words = words.map(|word| CString::new(word.as_str()));
    let words = words.collect::<Result<Vec<_>, _>>()?;
    let mut pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
    // Its text can quote the token, so it is not read.
    let mut error = [0; 256];
    // SAFETY: The client is borrowed, and so alive. Each string ends in a NUL and outlives the
    // call, which copies it. The two arrays have the lengths that are given.
    let outcome = unsafe {
        rd_kafka_oauthbearer_set_token(
            client.native_ptr(),
            token.as_ptr(),
            end,
            c"thymus".as_ptr(),
            pointers.as_mut_ptr(),
            pointers.len(),
            error.as_mut_ptr(),
            error.len(),
        )
    };
    ensure!(
        outcome == RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR,
        "librdkafka refused the token, which has expired or is not printable ASCII"
    );
    Ok(())
}
