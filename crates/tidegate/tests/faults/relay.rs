//! A TCP relay between tidegate and a test's own server, which misbehaves on request.

use std::io::{Read, Result, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

/// What becomes of whatever tidegate sends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    None,
    Delay(Duration),
    /// It is kept until the fault ends.
    Hang,
    /// Connections that were made before this moment hang for good, as when a server fails over to another address.
    Sever(Instant),
    /// The next `PATCH` turns this into [`Fault::Holding`].
    HoldNextWrite,
    /// One request is kept until the fault ends, and all others pass.
    Holding,
    Reset,
    /// The rest answer it themselves, as a Redis gone wrong.
    Trickle,
    Garbage,
    Flood,
}

pub struct Relay {
    pub port: u16,
    fault: Arc<Mutex<Fault>>,
}

impl Relay {
    pub fn to(server: u16) -> Self {
        let (port, fault) = (tidegate_testkit::free_port(), Arc::new(Mutex::new(Fault::None)));
        let (listener, shared) = (TcpListener::bind(("127.0.0.1", port)).unwrap(), fault.clone());
        spawn(move || {
            for client in listener.incoming().flatten() {
                let fault = shared.clone();
                spawn(move || (carry(&client, server, &fault), client.shutdown(Shutdown::Both)));
            }
        });
        Self { port, fault }
    }

    pub fn set(&self, fault: Fault) {
        *self.fault.lock().unwrap() = fault;
    }

    pub fn fault(&self) -> Fault {
        *self.fault.lock().unwrap()
    }
}

fn carry(mut client: &TcpStream, server: u16, fault: &Mutex<Fault>) -> Result<()> {
    let (mut server, made) = (TcpStream::connect(("127.0.0.1", server))?, Instant::now());
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut replies, mut back) = (server.try_clone()?, client.try_clone()?);
    spawn(move || std::io::copy(&mut replies, &mut back).and(back.shutdown(Shutdown::Write)));
    let (now, mut buffer) = (|| *fault.lock().unwrap(), [0; 16 << 10]);
    let outlast = |fault| {
        while now() == fault {
            sleep(Duration::from_millis(20));
        }
    };
    while let Ok(size @ 1..) = client.read(&mut buffer) {
        match now() {
            Fault::Delay(delay) => sleep(delay),
            Fault::Hang => outlast(Fault::Hang),
            Fault::HoldNextWrite if buffer.starts_with(b"PATCH") => {
                *fault.lock().unwrap() = Fault::Holding;
                outlast(Fault::Holding);
            }
            Fault::Sever(at) if made < at => continue,
            Fault::Reset => break,
            Fault::Garbage => return client.write_all(b"\xff\x00<html>\r\n"),
            Fault::Trickle => return endless(client, b"x", Duration::from_millis(100)),
            Fault::Flood => return endless(client, &[b'x'; 1 << 16], Duration::ZERO),
            Fault::None | Fault::Sever(_) | Fault::HoldNextWrite | Fault::Holding => {}
        }
        server.write_all(&buffer[..size])?;
    }
    // Time for the server to act on a request whose sender has gone.
    sleep(Duration::from_secs(1));
    server.shutdown(Shutdown::Both)
}

fn endless(mut client: &TcpStream, chunk: &[u8], pause: Duration) -> Result<()> {
    client.write_all(b"$4000000000\r\n")?;
    loop {
        client.write_all(chunk)?;
        sleep(pause);
    }
}
