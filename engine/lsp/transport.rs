//! The protocol's messages on standard input and output, with a limit on their size.

use std::error::Error;
use std::io::{self, BufRead, Read};
use std::thread;

use lsp_server::{Connection, Message};

/// Sixteen times the largest rule file, which leaves room for JSON's escapes.
const MAX_MESSAGE_BYTES: u64 = 64 << 20;
const MAX_HEADER_BYTES: u64 = 4096;

/// Runs `serve` on a connection to the client. An error in reading a message takes precedence over its result.
pub fn with_stdio_connection(
    serve: impl FnOnce(&Connection) -> Result<(), Box<dyn Error>>,
) -> Result<(), Box<dyn Error>> {
    let (connection, Connection { sender, receiver }) = Connection::memory();
    let (error_sender, error_receiver) = std::sync::mpsc::channel();
    // The reader is not joined, since it blocks for as long as the client keeps standard input open.
    thread::spawn(move || {
        let mut stdin = io::stdin().lock();
        loop {
            match read_message(&mut stdin) {
                Ok(Some(message)) => _ = sender.send(message),
                Ok(None) => return,
                Err(error) => {
                    _ = error_sender.send(error);
                    return;
                }
            }
        }
    });
    let writer =
        thread::spawn(move || receiver.iter().try_for_each(|message| message.write(&mut io::stdout())));
    let result = serve(&connection);
    drop(connection);
    writer.join().expect("writing a message doesn't panic")?;
    error_receiver.try_recv().map_or(result, |error| Err(error.into()))
}

/// Checks the header before `lsp_server` reads it, as that allocates whatever `Content-Length` asks for.
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let mut header = String::new();
    let mut limited_input = input.by_ref().take(MAX_HEADER_BYTES);
    while !header.ends_with("\n\r\n") && limited_input.read_line(&mut header)? > 0 {}
    if limited_input.limit() == 0 {
        return Err(io::Error::other(format!(
            "a message header exceeds the limit of {MAX_HEADER_BYTES} bytes"
        )));
    }
    for (name, value) in header.lines().filter_map(|line| line.split_once(": ")) {
        if name.eq_ignore_ascii_case("Content-Length")
            && !value.parse().is_ok_and(|length: u64| length <= MAX_MESSAGE_BYTES)
        {
            return Err(io::Error::other(format!(
                "`Content-Length: {value}` is not a length within the limit of {} MiB",
                MAX_MESSAGE_BYTES >> 20
            )));
        }
    }
    Message::read(&mut header.as_bytes().chain(input))
}
