//! Writes out the reader's program at each stage of the tutorial, as a module.

#[expect(dead_code, reason = "the consoles are for the tests")]
mod page;

use std::error::Error;
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../docs/tutorial.md");
    let mut code = String::new();
    let mut mains = Vec::new();
    for (index, stage) in page::stages().iter().enumerate() {
        let program = stage.items.join("\n\n");
        code += "#[allow(clippy::items_after_test_module, reason = \"items stand in the page's order\")]\n";
        code += &format!("mod stage_{index} {{\n{program}\n\npub(crate) const MAIN: super::Main = main;\n}}\n\n");
        mains.push(format!("stage_{index}::MAIN"));
    }
    code += "type Main = fn() -> Result<(), flock::BoxError>;\n";
    code += &format!("const MAINS: &[Main] = &[{}];\n", mains.join(", "));
    Ok(std::fs::write(Path::new(&std::env::var("OUT_DIR")?).join("stages.rs"), code)?)
}
