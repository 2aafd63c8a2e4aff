//! A bare MCP client, which can also send what no real one would.

use std::fmt;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Invocation, World, eventually};

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Client {
    server: Child,
    messages: Receiver<Value>,
    /// What has come and has not been asked for yet.
    pub unread: Vec<Value>,
    next_id: u64,
}

/// A tool's result. Indexing reads its structured content.
pub struct Answer {
    pub structured: Value,
    pub text: String,
    pub is_error: bool,
}

pub fn shell(text: &str) -> Value {
    json!({"arm": {"shell": {"text": text}}})
}

/// `arguments` with the fields of `more`.
pub fn with(mut arguments: Value, more: Value) -> Value {
    let fields = arguments.as_object_mut().unwrap();
    fields.extend(more.as_object().unwrap().clone());
    arguments
}

impl Client {
    /// A server that is patient enough for no test's quick command to become a job.
    pub fn start(world: &World, options: &[&str]) -> Client {
        Client::of(
            world
                .stockade(&["mcp", "--background-after", "50s"])
                .args(options),
        )
    }

    /// A server that makes a job of anything that waits.
    pub fn hasty(world: &World, options: &[&str]) -> Client {
        Client::of(
            world
                .stockade(&["mcp", "--background-after", "1ms"])
                .args(options),
        )
    }

    pub fn of(server: Invocation) -> Client {
        Client::named(server, "test", json!({}))
    }

    pub fn named(server: Invocation, name: &str, capabilities: Value) -> Client {
        let mut command = server.into_command();
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = piped.spawn().unwrap();
        let lines = BufReader::new(server.stdout.take().unwrap()).lines();
        let (sender, messages) = channel();
        let parse = |line: String| serde_json::from_str(&line).expect("only JSON is on stdout");
        std::thread::spawn(move || {
            (lines.map_while(Result::ok)).try_for_each(|it| sender.send(parse(it)))
        });
        let mut client = Client {
            server,
            messages,
            unread: Vec::new(),
            next_id: 0,
        };
        let us = json!({"name": name, "version": "0"});
        let hello = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": us});
        let greeting = client.request("initialize", hello);
        assert_eq!(greeting["result"]["serverInfo"]["name"], "stockade");
        client.notify("notifications/initialized", json!({}));
        client
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        let input = self.server.stdin.as_mut().unwrap();
        input.write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    /// Sends a request, and returns its id without waiting.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        let id = self.next_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send_line(request.to_string());
        id
    }

    #[track_caller]
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(at);
            }
            let message = self.messages.recv_timeout(PATIENCE);
            self.unread.push(message.expect("the server answers"));
        }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id)
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn answer(&mut self, id: u64) -> Answer {
        let message = self.receive(|message| message["id"] == id);
        let result = &message["result"];
        assert!(result.is_object(), "{message:#}");
        Answer {
            structured: result["structuredContent"].clone(),
            text: result["content"][0]["text"].as_str().unwrap().into(),
            is_error: result["isError"] == true,
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        let id = self.begin(tool, arguments);
        self.answer(id)
    }

    /// Runs a command to its end, through the job tool if need be, and joins its standard output.
    #[track_caller]
    pub fn exec(&mut self, arguments: Value) -> Answer {
        let mut answer = self.call("exec", arguments);
        while answer["status"] == "backgrounded" {
            let so_far = answer.stdout().to_owned();
            answer = self.job("wait", &answer.handle());
            if !answer.is_error {
                answer.structured["stdout"] = (so_far + answer.stdout()).into();
            }
        }
        answer
    }

    #[track_caller]
    pub fn sh(&mut self, line: &str) -> Answer {
        self.exec(shell(line))
    }

    /// Starts a job, waits until it has printed `sign`, and returns its handle.
    #[track_caller]
    pub fn background(&mut self, arguments: Value, sign: &str) -> String {
        let first = self.call("exec", arguments);
        assert_eq!(first["status"], "backgrounded", "{first}");
        self.read_until(&first.handle(), first.stdout(), sign);
        first.handle()
    }

    /// Reads a job's output, which starts with `so_far`, until it holds `sign`.
    #[track_caller]
    pub fn read_until(&mut self, handle: &str, so_far: &str, sign: &str) -> String {
        let mut seen = so_far.to_owned();
        let look = json!({"action": "wait", "handle": handle, "timeout_ms": 0});
        eventually(&format!("{handle} prints {sign:?}"), || {
            if !seen.contains(sign) {
                seen += self.call("job", look.clone()).stdout();
            }
            seen.contains(sign)
        });
        seen
    }

    #[track_caller]
    pub fn job(&mut self, action: &str, handle: &str) -> Answer {
        self.call("job", json!({"action": action, "handle": handle}))
    }

    #[track_caller]
    pub fn changes(&mut self, action: &str) -> Answer {
        self.call("changes", json!({"action": action}))
    }

    pub fn tools(&mut self) -> Vec<Value> {
        let listed = self.request("tools/list", json!({}));
        listed["result"]["tools"].as_array().unwrap().clone()
    }

    pub fn description(&mut self) -> String {
        self.tools()[0]["description"].as_str().unwrap().into()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.server), signal).unwrap();
    }

    pub fn hang_up(&mut self) {
        drop(self.server.stdin.take());
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        eventually("the server ends", || {
            self.server.try_wait().unwrap().is_some()
        });
        self.server.wait().unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.hang_up();
        if std::thread::panicking() {
            let _ = self.server.kill();
        }
        self.await_exit();
    }
}

impl Answer {
    #[track_caller]
    pub fn stdout(&self) -> &str {
        (self["stdout"].as_str()).unwrap_or_else(|| panic!("no output: {self}"))
    }

    #[track_caller]
    pub fn handle(&self) -> String {
        let handle = self["handle"].as_str();
        handle.unwrap_or_else(|| panic!("no handle: {self}")).into()
    }

    #[track_caller]
    pub fn prints(self, stdout: &str) -> Answer {
        assert_eq!(
            (self.stdout(), &self["exit_code"]),
            (stdout, &json!(0)),
            "{self}"
        );
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Answer {
        assert!(self.text.contains(words), "{words:?} is not in {self}");
        self
    }

    #[track_caller]
    pub fn refused(self, code: &str) -> Answer {
        assert!(self.is_error && self["error"]["code"] == code, "{self}");
        assert_ne!(self["error"]["recovery"].as_str().unwrap(), "");
        self.says(code)
    }
}

impl std::ops::Index<&str> for Answer {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.structured[field]
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.4000}\n{:.4000}",
            self.text,
            self.structured.to_string()
        )
    }
}
