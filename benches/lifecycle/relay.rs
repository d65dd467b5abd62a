//! A TCP relay that puts a server at a distance.
//!
//! It uses threads of its own: tokio's timer has steps of 1 ms, and the load would hold up a task.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

pub struct Relay {
    pub address: SocketAddr,
    closed: Arc<AtomicBool>,
}

impl Relay {
    /// Bytes take half of `round_trip` in each direction.
    pub fn start(server: Vec<SocketAddr>, round_trip: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let relay = Self { address: listener.local_addr()?, closed: Arc::default() };
        let closed = relay.closed.clone();
        thread::spawn(move || {
            for client in listener.incoming().take_while(|_| !closed.load(Ordering::SeqCst)) {
                if let Err(error) = client.and_then(|client| join(client, &server, round_trip / 2)) {
                    eprintln!("the relay dropped a connection: {error}");
                }
            }
        });
        Ok(relay)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.closed.store(true, Ordering::SeqCst);
        // Only a connection wakes the thread that accepts them.
        let _ = TcpStream::connect(self.address);
    }
}

fn join(client: TcpStream, server: &[SocketAddr], delay: Duration) -> io::Result<()> {
    let server = TcpStream::connect(server)?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    forward(client.try_clone()?, server.try_clone()?, delay);
    forward(server, client, delay);
    Ok(())
}

/// Reading goes on while earlier bytes wait, so the delay does not limit the bandwidth.
fn forward(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    let (sender, waiting) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 * 1024];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..length].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in waiting {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Write);
    });
}
