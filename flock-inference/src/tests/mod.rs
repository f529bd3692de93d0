pub(crate) mod awkward;
mod deciding;
mod folders;
mod real;
