//! An HTTP file server that can be told to misbehave.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

#[derive(Clone)]
pub enum Reply {
    Body(Vec<u8>),
    /// Announces the whole body and sends half.
    Truncated(Vec<u8>),
    /// Honours a range, and sends at most so many bytes of it.
    Ranged(Vec<u8>, usize),
    Status(u16),
}

#[derive(Default)]
struct State {
    replies: HashMap<String, Vec<Reply>>,
    requests: Vec<String>,
    headers: Vec<String>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = server.state.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(answer(stream, state.clone()));
            }
        });
        server
    }

    pub fn file(&self, path: &str, body: impl Into<Vec<u8>>) {
        self.script(path, [Reply::Body(body.into())]);
    }

    /// Gives the replies in order, and then the last one for ever.
    pub fn script(&self, path: &str, replies: impl Into<Vec<Reply>>) {
        self.state.lock().unwrap().replies.insert(path.into(), replies.into());
    }

    /// The values that a header has had since the last call.
    pub fn header(&self, name: &str) -> Vec<String> {
        let headers = std::mem::take(&mut self.state.lock().unwrap().headers);
        headers.iter().filter_map(|header| Some(header.strip_prefix(name)?.strip_prefix(": ")?.into())).collect()
    }

    /// The paths asked for since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

async fn answer(mut stream: TcpStream, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut lines = BufReader::new(&mut stream).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    let mut headers = Vec::new();
    while let Some(header) = lines.next_line().await?.filter(|header| !header.is_empty()) {
        headers.push(header);
    }
    let from = headers.iter().find_map(|header| header.strip_prefix("range: bytes=")?.strip_suffix('-')?.parse().ok());
    let path = request.split(' ').nth(1).unwrap_or_default();
    let reply = {
        let mut state = state.lock().unwrap();
        state.requests.push(path.into());
        state.headers.extend(headers);
        match state.replies.get_mut(path) {
            Some(replies) if replies.len() > 1 => replies.remove(0),
            Some(replies) => replies[0].clone(),
            None => Reply::Status(404),
        }
    };
    let (status, length, body) = match &reply {
        Reply::Body(body) => (200, body.len(), &body[..]),
        Reply::Truncated(body) => (200, body.len(), &body[..body.len() / 2]),
        Reply::Ranged(body, most) => match body.get(from.unwrap_or(0)..).filter(|rest| !rest.is_empty()) {
            Some(rest) => (from.map_or(200, |_| 206), rest.len(), &rest[..rest.len().min(*most)]),
            None => (416, 0, &[][..]),
        },
        Reply::Status(status) => (*status, 0, &[][..]),
    };
    let head = format!("HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
    stream.write_all(&[head.as_bytes(), body].concat()).await
}
