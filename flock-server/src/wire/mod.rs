//! The JSON of the API. Its doc comments are the descriptions in the OpenAPI document.

pub(crate) mod artifact;
pub(crate) mod call;
pub(crate) mod filter;
pub(crate) mod inbox;
pub(crate) mod preview;
pub(crate) mod run;
