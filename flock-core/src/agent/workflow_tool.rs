//! `tools(Inner)`: a workflow that an agent's model may call.

use std::sync::Arc;

use heck::ToSnakeCase;
use serde_json::Value as Json;

use super::behavior::Behavior;
use super::callee::Callee;
use super::tool::read_checked;
use crate::data::schema::{ToolInput, tool_result};
use crate::data::types::Value;
use crate::spec::WorkflowSpec;
use crate::{BoxError, Ctx, Tool};

impl Behavior {
    /// Adds one tool for each input type of the workflow.
    pub(crate) fn add_workflow_tools(&mut self, callee: Callee) {
        let workflow = callee.workflow;
        self.tools.extend(workflow.inputs.iter().map(|info| tool(workflow, ToolInput::new(info))));
        self.add_callee(callee);
    }
}

fn tool(workflow: &'static WorkflowSpec, input: ToolInput) -> Tool {
    let name = match workflow.inputs {
        [_] => workflow.name.to_snake_case(),
        _ => format!("{}_{}", workflow.name.to_snake_case(), input.name()),
    };
    let description = format!("{}\n\n{}", workflow.doc, input.description());
    let parameters = input.schema().clone();
    let input = Arc::new(input);
    let checked = input.clone();
    let mut tool = Tool::new(&name, description.trim(), parameters, move |ctx, arguments| {
        call(ctx, workflow, read_input(&input, arguments))
    });
    tool.takes_arguments = Some(Arc::new(move |arguments| read_input(&checked, arguments.clone()).is_ok()));
    // The inner agents descend from the run's inputs, and may read them.
    tool.takes_ctx = true;
    tool
}

fn read_input(input: &ToolInput, arguments: Json) -> Result<Value, BoxError> {
    let info = input.info();
    Ok(Value { info, payload: read_checked(info, &input.value_in(arguments)?)? })
}

async fn call(ctx: Ctx, workflow: &'static WorkflowSpec, input: Result<Value, BoxError>) -> Result<Json, BoxError> {
    let outputs = ctx.call_observed_workflow(workflow, vec![input?]).await?;
    Ok(tool_result(workflow.outputs, &outputs)?)
}
