pub(crate) mod awkward;
mod decision;
mod folders;
mod real;
