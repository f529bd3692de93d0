//! Tests of whole models, and the schemas that they share with the tests of `grammar`.

mod architectures;
mod decision;
mod folders;
mod prefix_cache;
mod real_model;
pub(crate) mod schemas;
