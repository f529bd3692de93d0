pub(super) mod awkward;
mod folders;
mod real;
