//! A project with skills.

use crate::reuse::{NOTHING, ONE_BY_ONE, desk, tickets};

#[test]
fn a_changed_skill_has_its_records_run_again() {
    let (project, model) = desk(&format!("{ONE_BY_ONE}\nskills = ['tone']"));
    project.flock("check", "").says(1, &["uses the skill \"tone\", which is missing"]);
    let project = project.edit("[types]", "skills = 'skills'\n[types]");
    project.write("skills/tone/SKILL.md", "---\nname: tone\ndescription: 'Be #kind'\n---\nSee the #words.");
    project.write("skills/tone/words.md", "please");
    project.run(&tickets("a")).gives(&["1: #a #kind"]);
    assert_eq!(model.take_requests(), ["#a #kind"]);
    project.run(&tickets("a")).gives(&["1: #a #kind"]);
    assert_eq!(model.take_requests(), NOTHING);

    project.write("skills/tone/words.md", "thanks");
    project.run(&tickets("a")).gives(&["1: #a #kind"]);
    assert_eq!(model.take_requests(), ["#a #kind"]);
    project.write("skills/tone/SKILL.md", "---\nname: tone\n---");
    project.flock("check", "").says(1, &["flock.toml:1: skills: ", "needs a `description`"]);
}
