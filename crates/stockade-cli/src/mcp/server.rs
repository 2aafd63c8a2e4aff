//! Translates between MCP's tool requests and the exec tool's calls.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, CustomRequest,
    CustomResult, ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams,
    ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use stockade::{Cancellation, ExecTool, ToolCall, ToolDefinition, ToolResult};
use tokio::sync::mpsc;

use super::elicitation;
use crate::asking::Inbox;

const TOOL_NAMES: &[&str] = &["exec", "job", "changes"];

/// These give the model all of `structuredContent` in place of the text.
const READERS_OF_FIELDS: &[&str] = &["claude-code", "codex-mcp-client"];

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Results {
    Compact,
    Full,
}

pub struct Server {
    tool: Arc<ExecTool>,
    results: Option<Results>,
    inbox: Option<Arc<Mutex<Inbox>>>,
}

impl Server {
    pub fn new(tool: Arc<ExecTool>, results: Option<Results>, inbox: Option<Inbox>) -> Server {
        let inbox = inbox.map(|it| Arc::new(it.into()));
        Server {
            tool,
            results,
            inbox,
        }
    }

    fn is_compact(&self, context: &RequestContext<RoleServer>) -> bool {
        let by_name = || {
            context
                .client_info()
                .is_some_and(|it| READERS_OF_FIELDS.contains(&&*it.name))
        };
        self.results
            .map_or_else(by_name, |it| it == Results::Compact)
    }

    /// Runs the call on a thread of its own, and passes on its progress and its cancellation.
    async fn call(
        &self,
        call: ToolCall,
        context: &RequestContext<RoleServer>,
    ) -> Result<ToolResult, ErrorData> {
        let cancellation = Cancellation::new();
        let (tell, mut news) = mpsc::channel(1);
        let observer = move |waited: Duration, line: &str| {
            let _ = tell.try_send((waited, line.to_owned()));
        };
        let call = call.cancellation(&cancellation).progress(observer);
        let tool = self.tool.clone();
        let mut answer = tokio::task::spawn_blocking(move || tool.call(&call));
        let relay_progress = async {
            while let Some((waited, line)) = news.recv().await {
                if let Some(token) = context.meta.get_progress_token() {
                    let mut progress = ProgressNotificationParam::new(token, waited.as_secs_f64());
                    progress.message = (!line.is_empty()).then_some(line);
                    let _ = context.peer.notify_progress(progress).await;
                }
            }
            std::future::pending().await
        };
        let answered = tokio::select! {
            answered = &mut answer => answered,
            never = relay_progress => never,
            never = elicitation::relay(self.inbox.as_ref(), context) => match never {},
            () = context.ct.cancelled() => {
                cancellation.cancel();
                answer.await
            }
        };
        answered.map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let this = Implementation::new("stockade", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(this)
            .with_instructions(
                "Run commands, builds, tests and servers with exec, which confines them in a \
                 sandbox. Its description says what is guaranteed and whether writes persist.",
            )
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let is_compact = self.is_compact(&context);
        let tools = self
            .tool
            .definitions()
            .iter()
            .map(|it| describe(it, is_compact));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        // The specification makes an unknown tool a protocol error, and bad arguments a result.
        if !TOOL_NAMES.contains(&&*request.name) {
            let refusal = stockade::SandboxError::invalid_args(
                format!("call the tool '{:.80}'", request.name),
                "there is none of that name",
                format!("call one of {}", TOOL_NAMES.join(", ")),
            );
            let document = serde_json::to_value(&refusal).ok();
            return Err(ErrorData::invalid_params(refusal.to_string(), document));
        }
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        let is_compact = self.is_compact(&context);
        let call = ToolCall::new(request.name, arguments).compact(is_compact);
        let answer = self.call(call, &context).await?;
        let mut result = CallToolResult::success(vec![ContentBlock::text(answer.text)]);
        result.structured_content = (!is_compact).then_some(answer.structured);
        result.is_error = Some(answer.is_error);
        Ok(result.into())
    }

    /// A `tools/call` whose parameters have the wrong types arrives here too.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match request.method.as_str() {
            "tools/call" => {
                let message = "tools/call takes a string `name` and an object `arguments`";
                ErrorData::invalid_params(message, None)
            }
            other => {
                let message = format!("there is no method '{other:.80}'");
                ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None)
            }
        })
    }
}

/// A tool with an output schema must give fields.
fn describe(tool: &ToolDefinition, is_compact: bool) -> Tool {
    let object = |schema: &Value| Arc::new(schema.as_object().cloned().unwrap_or_default());
    let hints = ToolAnnotations::with_title(tool.title)
        .read_only(false)
        .idempotent(false)
        .destructive(tool.destructive)
        .open_world(tool.open_world);
    let mut described = Tool::new(
        tool.name,
        tool.description.clone(),
        object(&tool.input_schema),
    )
    .with_title(tool.title)
    .with_annotations(hints);
    described.output_schema = (!is_compact).then(|| object(&tool.output_schema));
    described
}
