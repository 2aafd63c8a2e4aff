//! One client's requests, each from its head to its answer.

use std::cell::Cell;
use std::io::{self, ErrorKind};
use std::rc::Rc;
use std::sync::Arc;

use hyper::body::{Body, Incoming};
use hyper::header::{ACCEPT_ENCODING, AUTHORIZATION, HOST, HeaderValue, TE, TRANSFER_ENCODING};
use hyper::upgrade::OnUpgrade;
use hyper::{Request, Response, StatusCode, Version};
use hyper_util::rt::TokioIo;
use stockade_policy::Denial;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::answer::{Answer, Tell};
use super::far::{Failure, Far, MOST_BUFFERED};
use super::upload::Upload;
use super::vet::{is_for_websocket, target_of, tidy, vet};
use crate::egress::opening::{Masker, Needles, Opening, swapped};

pub(super) struct Exchange {
    far: Far,
    /// The client's end and the server's, once they have agreed on a WebSocket.
    upgrades: Cell<Option<(OnUpgrade, OnUpgrade)>>,
}

impl Exchange {
    pub fn new(far: Far) -> Exchange {
        let upgrades = Cell::default();
        Exchange { far, upgrades }
    }

    pub async fn answer(
        self: Rc<Self>,
        request: Request<Incoming>,
    ) -> hyper::Result<Response<Answer>> {
        let mut request = request.map(|it| Upload(Some(it)));
        let has_upload = !request.body().is_end_stream();
        let upgrade = is_for_websocket(&request).then(|| hyper::upgrade::on(&mut request));
        let sent = match self.prepare(&mut request) {
            Ok(has_secret) => self.far.send(request, has_secret).await,
            Err(error) => Err(Failure::Unsent(error)),
        };
        let mut response = match sent {
            Ok(response) => response,
            Err(Failure::Unsent(error)) => return Ok(Answer::refusal(&error)),
            Err(Failure::Broken(error)) => return Err(error),
        };
        let is_chunked = response.headers().contains_key(TRANSFER_ENCODING);
        if !self.far.is_second && !is_chunked && response.body().size_hint().exact().is_none() {
            // It ends with its connection. In chunks it would look whole however that ended.
            *response.version_mut() = Version::HTTP_10;
        }
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            self.upgrades
                .set(upgrade.map(|it| (it, hyper::upgrade::on(&mut response))));
        }
        let mut response = Answer::relayed(response, self.search());
        // At such a head curl ends its upload short of its length. HTTP/2 then resets the stream,
        // and with it whatever of the answer has not left.
        if self.far.is_second && has_upload && response.status().as_u16() >= 300 {
            response.body_mut().gather().await;
        }
        Ok(response)
    }

    /// Returns whether it now holds a secret.
    fn prepare(&self, request: &mut Request<Upload>) -> io::Result<bool> {
        let Far { shared, to, .. } = &self.far;
        let opening = shared.gate.opening.as_ref().ok_or(ErrorKind::Unsupported)?;
        vet(request, to, &shared.gate.rules()).map_err(|denial| {
            match opening.is_registry(to) && !denial.recovery_args.is_empty() {
                true => shared.deny(Denial::new("request", denial.subject, &[]).with_recovery(
                    "--registries only reads; to write, drop it and give a token with --secret",
                )),
                false => shared.deny(denial),
            }
        })?;
        let scheme = if self.far.name.is_some() {
            "https"
        } else {
            "http"
        };
        tidy(request, to, scheme, self.far.is_second).ok_or(ErrorKind::InvalidData)?;
        let has_secret = self.add_secrets(opening, request)?;
        if opening.secrets.iter().any(|it| it.is_for(to)) {
            // A compressed answer could not be searched.
            if request
                .headers()
                .get_all(TE)
                .iter()
                .any(|it| it != "trailers")
            {
                request.headers_mut().remove(TE);
            }
            request
                .headers_mut()
                .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        Ok(has_secret)
    }

    fn add_secrets(&self, opening: &Opening, request: &mut Request<Upload>) -> io::Result<bool> {
        let (to, method) = (&self.far.to, request.method().as_str());
        // Its whole purpose is an echo.
        if method.eq_ignore_ascii_case("TRACE") {
            return Ok(false);
        }
        let secret = |bytes: &[u8]| {
            let mut value = HeaderValue::from_bytes(bytes)
                .map_err(|_| io::Error::other("a token is not text"))?;
            value.set_sensitive(true);
            io::Result::Ok(value)
        };
        let path = target_of(request).split('?').next().unwrap_or_default();
        let mut login = opening
            .login_for(to, method, path)
            .filter(|_| !is_for_websocket(request));
        let own = Vec::from_iter(
            opening
                .secrets
                .iter()
                .filter(|it| it.is_variable && it.is_for(to)),
        );
        let mut has_secret = false;
        for (name, value) in request
            .headers_mut()
            .iter_mut()
            .filter(|(name, _)| **name != HOST)
        {
            if let Some(bytes) = swapped(value.as_bytes(), &own) {
                (*value, has_secret) = (secret(&bytes)?, true);
                login = login.filter(|_| name != AUTHORIZATION);
            }
        }
        let gate = &self.far.shared.gate;
        if let Some(stray) = opening.stray_rule.as_ref().filter(|_| has_secret)
            && gate.rules().requests_to(to).next().is_none()
        {
            gate.journal().note(format!(
                "no rule narrowed the secret that went to {to}; the rule for {stray} does not"
            ));
        }
        if let Some(login) = login {
            request
                .headers_mut()
                .insert(AUTHORIZATION, secret(login.as_bytes())?);
        }
        Ok(has_secret || login.is_some())
    }

    /// A server that has had a secret may give it back in any answer.
    fn search(&self) -> Option<(Arc<Needles>, Tell)> {
        let (gate, to) = (self.far.shared.gate.clone(), self.far.to.clone());
        let opening = gate
            .opening
            .as_ref()
            .filter(|it| it.secrets.iter().any(|it| it.is_for(&to)))?;
        let note = format!("an answer from {to} held a secret, which was replaced by asterisks");
        Some((
            opening.needles(),
            Box::new(move || gate.journal().note(note.clone())),
        ))
    }

    pub async fn carry_websocket(&self) -> io::Result<()> {
        let Some((client, server)) = self.upgrades.take() else {
            return Ok(());
        };
        let (client, server) = tokio::try_join!(client, server).map_err(io::Error::other)?;
        let (mut from_client, mut to_client) = tokio::io::split(TokioIo::new(client));
        let (mut from_server, mut to_server) = tokio::io::split(TokioIo::new(server));
        let upload = async {
            tokio::io::copy(&mut from_client, &mut to_server).await?;
            to_server.shutdown().await
        };
        let download = async {
            let mut mask = self
                .search()
                .map(|(needles, tell)| (Masker::new(needles), tell));
            let mut room = vec![0; MOST_BUFFERED / 4];
            while let count @ 1.. = from_server.read(&mut room).await? {
                if let Some((masker, tell)) = &mut mask {
                    let masked = [masker.push(&room[..count]), masker.flush()].concat();
                    room[..count].copy_from_slice(&masked);
                    std::mem::take(&mut masker.has_masked).then(tell);
                }
                to_client.write_all(&room[..count]).await?;
                to_client.flush().await?;
            }
            to_client.shutdown().await
        };
        tokio::try_join!(upload, download).map(drop)
    }

    pub fn refuse_other_protocol(&self) -> io::Error {
        let denial = Denial::new(
            "request",
            format!("what is not HTTP, to {}", self.far.to),
            &[],
        );
        let recovery =
            "a destination with a secret or a rule takes only HTTP; grant it with --net alone";
        self.far.shared.deny(denial.with_recovery(recovery))
    }
}
