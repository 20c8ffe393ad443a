//! Messages between the two processes, through shared memory.
//!
//! A receiver spins for a moment and then sleeps on a socket, which the sender rings only then. So
//! a quick answer costs no system call, an idle side costs no CPU, and a dead peer is an error.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Write},
    mem,
    sync::atomic::Ordering::{Relaxed, SeqCst},
    thread,
    time::{Duration, Instant},
};

use crate::{
    native::os::{SharedWords, Socket},
    protocol::{Wire, layout::CHANNEL_BYTES},
};

/// How long a receiver spins before it sleeps. Waking it takes about as long.
const SPIN: Duration = Duration::from_micros(60);
/// If the last message came within this time, the next is likely to, so it spins for this long.
const LONG_SPIN: Duration = Duration::from_micros(1500);
/// A yield that takes longer has given the CPU to another process for a whole slice. A sleeper is
/// woken sooner than that, so the next so many messages are awaited with no spin.
const SLOW_YIELD: Duration = Duration::from_millis(1);
const SLEEPS_WHEN_CROWDED: u64 = 200;
/// A kernel may clear the flag that has the host woken, so the host looks by itself this often.
const NAP: Duration = Duration::from_millis(100);

/// Words of the header, each kind on a cache line of its own. A side has a count of the messages
/// that it has sent, with the length of the last, and a flag that says it is asleep.
const SENT: usize = 0;
const LENGTH: usize = 1;
const ASLEEP: usize = 8;
const INTERRUPT: usize = 32;
const MESSAGE: usize = 40;

/// Which end of the channel this is. The values are where its words of the header start.
#[allow(missing_docs, reason = "the names say it")]
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Host = 0,
    Worker = 16,
}

/// The flag by which any thread of the host cuts an `Advance` short.
#[derive(Debug)]
pub struct Interrupt(SharedWords);

impl Interrupt {
    /// Maps the flag in the shared file.
    pub fn open(file: &File) -> io::Result<Self> {
        SharedWords::map(file, MESSAGE).map(Self)
    }

    /// Raises or lowers the flag.
    pub fn set(&self, raised: bool) {
        self.0.get()[INTERRUPT].store(raised.into(), SeqCst);
    }

    pub(crate) fn raised(&self) -> bool {
        self.0.get()[INTERRUPT].load(Relaxed) != 0
    }
}

/// One end of the channel. The sides take turns, the host first.
#[derive(Debug)]
pub struct Channel {
    words: SharedWords,
    socket: Socket,
    mine: usize,
    theirs: usize,
    sent: u64,
    received: u64,
    /// The first message for which it spins again.
    spins_from: u64,
    spin: Duration,
    scratch: Vec<u8>,
}

impl Channel {
    /// Opens the channel in the shared file. The host does so before the worker starts.
    pub fn open(file: &File, socket: Socket, side: Side) -> io::Result<Self> {
        let words = SharedWords::map(file, CHANNEL_BYTES as usize / 8)?;
        if matches!(side, Side::Host) {
            words.get()[..MESSAGE].iter().for_each(|word| word.store(0, SeqCst));
        }
        let (mine, theirs) = (side as usize, Side::Worker as usize - side as usize);
        Ok(Self {
            words,
            socket,
            mine,
            theirs,
            sent: 0,
            received: 0,
            spins_from: 0,
            spin: SPIN,
            scratch: Vec::new(),
        })
    }

    /// Sends a message.
    pub fn send(&mut self, message: &impl Wire) -> io::Result<()> {
        self.scratch.clear();
        message.put(&mut self.scratch);
        let length = self.scratch.len();
        self.scratch.resize(length.next_multiple_of(8), 0);
        let words = self.words.get();
        let chunks = self.scratch.as_chunks().0;
        let room = words[MESSAGE..].get(..chunks.len());
        let room = room.ok_or_else(|| io::Error::other("the message is over 256 MiB"))?;
        for (word, chunk) in room.iter().zip(chunks) {
            word.store(u64::from_le_bytes(*chunk), Relaxed);
        }
        words[self.mine + LENGTH].store(length as u64, Relaxed);
        self.sent += 1;
        words[self.mine + SENT].store(self.sent, SeqCst);
        if words[self.theirs + ASLEEP].swap(0, SeqCst) != 0 {
            self.socket.write_all(&[1])?;
        }
        Ok(())
    }

    /// Waits for a message, for `timeout` if that is given.
    pub fn receive<T: Wire>(&mut self, timeout: Option<Duration>) -> io::Result<T> {
        self.received += 1;
        let start = Instant::now();
        self.await_message(start, timeout)?;
        self.spin = if start.elapsed() < LONG_SPIN { LONG_SPIN } else { SPIN };
        let words = self.words.get();
        let length = words[self.theirs + LENGTH].load(Relaxed) as usize;
        let filled = words[MESSAGE..].get(..length.div_ceil(8)).ok_or(ErrorKind::InvalidData)?;
        self.scratch.resize(filled.len() * 8, 0);
        for (chunk, word) in self.scratch.as_chunks_mut().0.iter_mut().zip(filled) {
            *chunk = word.load(Relaxed).to_le_bytes();
        }
        Ok(T::take(&mut &self.scratch[..length]).ok_or(ErrorKind::InvalidData)?)
    }

    fn await_message(&mut self, start: Instant, timeout: Option<Duration>) -> io::Result<()> {
        let words = self.words.get();
        let arrived = || words[self.theirs + SENT].load(SeqCst) == self.received;
        while self.received >= self.spins_from && start.elapsed() < self.spin {
            for _ in 0..32 {
                if arrived() {
                    return Ok(());
                }
                std::hint::spin_loop();
            }
            // The peer may be waiting for this very CPU.
            let before = Instant::now();
            thread::yield_now();
            if before.elapsed() > SLOW_YIELD {
                self.spins_from = self.received + SLEEPS_WHEN_CROWDED;
            }
        }
        let (mut waited, mut last_look) = (Duration::ZERO, start);
        loop {
            words[self.mine + ASLEEP].store(1, SeqCst);
            if arrived() {
                words[self.mine + ASLEEP].store(0, SeqCst);
                return Ok(());
            }
            // A nap that took far too long means that this process was stopped, as by Ctrl-Z.
            let now = Instant::now();
            waited += (now - mem::replace(&mut last_look, now)).min(2 * NAP);
            let left = timeout.map(|timeout| timeout.saturating_sub(waited));
            if left == Some(Duration::ZERO) {
                return Err(ErrorKind::TimedOut.into());
            }
            self.socket.set_read_timeout(left.map(|left| left.min(NAP)))?;
            match (&self.socket).read(&mut [0; 64]) {
                Ok(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Err(e) if !matches!(e.kind(), ErrorKind::Interrupted | ErrorKind::WouldBlock) => {
                    return Err(e);
                }
                _ => {}
            }
        }
    }
}
