//! `stockade mcp`: the library's exec tool, served on standard input and output.

mod backlog;
mod elicitation;
mod lines;
mod server;
mod transport;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use stockade::{ExecTool, ExecToolBuilder, SandboxError, Status};
use stockade_policy::parse_duration;
use tokio::sync::oneshot;

use crate::asking::Inbox;
use crate::options::Options;
use server::{Results, Server};
use transport::Stdio;

/// How long calls have to finish once the client has closed its end. A client sends a signal soon
/// after, but one that pipes its requests in still wants the answers.
const GRACE: Duration = Duration::from_secs(1);

#[derive(clap::Args, Debug)]
#[command(
    mut_arg("json", |arg| arg.hide(true)),
    mut_arg("receipt", |arg| arg.hide(true)),
    mut_arg("quiet", |arg| arg.hide(true)),
    mut_arg("max_output", |arg| arg.help("Show this much output in each result [default: 16K]")),
    mut_arg("timeout", |arg| arg.help("Allow no command longer than this [default: 10m, or what a call asks for]"))
)]
pub struct Arguments {
    /// Let the agent run commands on the host, unconfined
    #[arg(long)]
    allow_host: bool,
    /// Let the agent apply its drafts, except for sensitive files
    #[arg(long)]
    allow_apply: bool,
    /// Answer with a handle when a command has run this long [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    background_after: Option<Duration>,
    /// Refuse a command while this many are running [default: 128]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    max_jobs: Option<u16>,
    /// Answer with short text alone, or with every field too [default: compact for Claude Code and Codex]
    #[arg(long, value_name = "FORM")]
    results: Option<Results>,
    #[command(flatten)]
    pub options: Options,
}

/// Serves until the client goes or a signal comes, and returns the exit status.
pub fn run(arguments: &Arguments) -> Result<u8, SandboxError> {
    let tool = Arc::new(tool(arguments)?);
    let inbox = Inbox::of(&arguments.options, &arguments.options.grant()?);
    let signalled = ending_signal().map_err(cannot_serve)?;
    let runtime = (tokio::runtime::Builder::new_current_thread().enable_time())
        .build()
        .map_err(cannot_serve)?;
    let (transport, connection) = Stdio::open().map_err(cannot_serve)?;
    let served = runtime.block_on(async {
        let serving = async {
            match Server::new(tool.clone(), arguments.results, inbox)
                .serve(transport)
                .await
            {
                Ok(service) => service.waiting().await.map(|_| 0).map_err(cannot_serve),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(0),
                Err(error) => Err(cannot_serve(error)),
            }
        };
        let abandoned = async {
            connection.hung_up().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            served = serving => served,
            () = abandoned => Ok(0),
            Ok(signal) = signalled => Ok(Status::Signalled { signal }.exit_status()),
        }
    });
    tool.close();
    runtime.shutdown_timeout(GRACE);
    connection.flush_within(GRACE);
    served
}

fn tool(arguments: &Arguments) -> Result<ExecTool, SandboxError> {
    let options = &arguments.options;
    if options.json || options.receipt.is_some() {
        let subject = "--json and --receipt are for one run, and every result goes to the client";
        return Err(SandboxError::invalid_args(
            "serve MCP",
            subject,
            "drop them",
        ));
    }
    let grant = options.grant()?;
    let boxed = crate::boxes::named_by(options, &grant)?;
    let builder = ExecTool::builder(options.sandbox()?, grant);
    let mut builder = (boxed.into_iter().fold(builder, ExecToolBuilder::in_box))
        .apply_each(options.apply)
        .allow_host(arguments.allow_host)
        .allow_apply(arguments.allow_apply);
    if let Some(patience) = arguments.background_after {
        builder = builder.background_after(patience);
    }
    if let Some(count) = arguments.max_jobs {
        builder = builder.max_jobs(count.into());
    }
    if let Some(limit) = options.timeout {
        builder = builder.timeout(limit);
    }
    if let Some(bytes) = options.max_output {
        builder = builder.max_output(bytes.try_into().unwrap_or(usize::MAX));
    }
    builder.build()
}

/// Gives the first signal that asks the server to end.
fn ending_signal() -> io::Result<oneshot::Receiver<i32>> {
    let (sender, receiver) = oneshot::channel();
    crate::signals::on_ending(move |signal| _ = sender.send(signal))?;
    Ok(receiver)
}

fn cannot_serve(error: impl std::fmt::Display) -> SandboxError {
    let recovery = "have an MCP client start it, as a stdio server";
    SandboxError::setup("serve MCP", format!("{:.300}", error.to_string()), recovery)
}
