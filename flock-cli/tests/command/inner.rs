//! A definition whose agent has another definition as its body.

use crate::model::Model;
use crate::project::Project;
use crate::reuse::{NOTHING, tickets};

const OUTER: &str = "
inputs = 'Ticket'
outputs = 'Reply'
agents.desk = { consumes = 'Ticket', publishes = 'Reply', workflow = 'parts/desk.toml' }
";

const INNER: &str = "
inputs = 'Ticket'
outputs = 'Reply'
types = { Ticket = 'text', Draft = 'text', Reply = 'text' }
agents.writer = { description = 'Writes #w.', consumes = 'Ticket', publishes = 'Draft', context = 'none' }
agents.editor = { consumes = { types = 'Draft', where.text.not = 'x' }, publishes = 'Reply', context = 'none' }
";

#[test]
fn its_results_are_reused_until_the_inner_file_changes_in_what_it_does() {
    let model = Model::start();
    let project = Project::of(OUTER).with_model(&model);
    let run = |inner: &str, expected: &str| {
        project.write("parts/desk.toml", inner);
        project.run(&tickets("a")).gives(&[expected]);
        model.take_requests()
    };
    assert_eq!(run(INNER, "1: #a #w").len(), 2);
    assert_eq!(run(&format!("# A comment\n{INNER}"), "1: #a #w"), NOTHING);
    assert_eq!(run(&INNER.replace("#w", "#v"), "1: #a #v").len(), 2);
    assert_eq!(run(&INNER.replace("'x'", "'y'"), "1: #a #w").len(), 2);
    assert_eq!(run(&INNER.replace("Draft = 'text'", "Draft = 'text | Short'"), "1: #a #w").len(), 2);
    assert_eq!(run(INNER, "1: #a #w"), NOTHING);
}

#[test]
fn a_mistake_in_the_inner_file_is_shown_with_its_line() {
    let project = Project::of(OUTER);
    project.write("parts/desk.toml", INNER);
    project.flock("check", "").says(0, &[]);
    project.write("parts/desk.toml", INNER.replace("publishes = 'Draft'", "publishes = 'Daft'"));
    project.flock("check", "").says(1, &["parts/desk.toml:5: agents.writer.publishes: there is no type `Daft`"]);
}
