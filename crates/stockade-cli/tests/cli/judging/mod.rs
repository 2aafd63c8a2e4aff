//! What graders need: limits, input, drafts to start from, fetching, interactors and hidden tests.

mod fetch;
mod from;
mod hidden;
mod input;
mod interactor;
mod limits;
mod verdicts;
