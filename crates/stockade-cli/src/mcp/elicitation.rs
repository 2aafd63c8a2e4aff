//! Has the client put a sandbox's questions to its user. The model sees neither them nor the answers.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rmcp::model::{ClientResult, ElicitationAction, ServerRequest};
use rmcp::service::{PeerRequestOptions, RequestContext};
use rmcp::{Peer, RoleServer};
use serde_json::json;
use stockade::Question;
use tokio::task::spawn_blocking;

use crate::asking::{Answer, Inbox, LOOK_EVERY};

/// A server may ask only in the course of a call. The answer may come after the call's own.
pub async fn relay(
    inbox: Option<&Arc<Mutex<Inbox>>>,
    context: &RequestContext<RoleServer>,
) -> Infallible {
    let offered = context.client_capabilities().and_then(|it| it.elicitation);
    let Some(inbox) = inbox.filter(|_| offered.is_some_and(|it| it.supports_form())) else {
        return std::future::pending().await;
    };
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let inbox = inbox.clone();
        let taken =
            spawn_blocking(move || inbox.lock().map(|mut it| it.take()).unwrap_or_default());
        for question in taken.await.unwrap_or_default() {
            put(&context.peer, question).await;
        }
    }
}

async fn put(peer: &Peer<RoleServer>, question: Question) -> Option<()> {
    let remember =
        json!({"type": "boolean", "title": "Remember for this workspace", "default": false});
    let request = json!({"method": "elicitation/create", "params": {
        "mode": "form",
        "message": format!("Let commands in the sandbox reach {}? They could send it anything that they can read.", question.destination),
        "requestedSchema": {"type": "object", "properties": {"remember": remember}},
    }});
    let request: ServerRequest = serde_json::from_value(request).ok()?;
    let options = PeerRequestOptions::with_timeout(Duration::from_secs(question.seconds_left + 1));
    let sent = peer.send_request_with_option(request, options).await.ok()?;
    tokio::spawn(async move {
        let answer = match sent.await_response().await {
            Ok(ClientResult::ElicitResult(result)) => match result.action {
                ElicitationAction::Accept
                    if result.content.is_some_and(|it| it["remember"] == true) =>
                {
                    Answer::Always
                }
                ElicitationAction::Accept => Answer::Yes,
                ElicitationAction::Decline => Answer::No,
                _ => Answer::Unanswered,
            },
            _ => Answer::Unanswered,
        };
        let _ = spawn_blocking(move || answer.give(&question)).await;
    });
    Some(())
}
