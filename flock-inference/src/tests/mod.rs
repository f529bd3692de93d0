pub(crate) mod awkward;
mod folders;
mod real;
